# Databases, caches and brokers. Their own `up` can be 0 while the exporter's is 1.

postgresql:
  title: PostgreSQL
  labels: &exporter-labels {namespace: *namespace, pod: *pod, exporter: *service, instance: *instance}
  signals:
    up: min by($by)(last_over_time(pg_up[$recent]))
    transactions_per_second: sum by($by)($rate(pg_stat_database_xact_commit[$window]))
    transaction_duration_seconds: max by($by)(last_over_time(pg_stat_activity_max_tx_duration[$recent]))
    connections: sum by($by)(last_over_time(pg_stat_activity_count[$recent]))
    locks: sum by($by)(last_over_time(pg_locks_count[$recent]))
    rollbacks_per_second: sum by($by)($rate(pg_stat_database_xact_rollback[$window]))
    deadlocks_per_second: sum by($by)($rate(pg_stat_database_deadlocks[$window]))
    disk_blocks_read_per_second: sum by($by)($rate(pg_stat_database_blks_read[$window]))
    replication_lag_seconds:
      - max by($by)(last_over_time(pg_replication_lag_seconds[$recent]))
      - max by($by)(last_over_time(pg_replication_lag[$recent]))
    data_disk_bytes: sum by($by)(last_over_time(pg_database_size_bytes[$recent]))
  changes:
    restart:
      kind: restart
      query: >-
        max by($by)(pg_postmaster_start_time_seconds
        > last_over_time(pg_postmaster_start_time_seconds[5m] offset $step) + 1)
    version: {kind: rollout, query: pg_static, versions: [short_version]}

# prometheus-community's exporter has two spellings, and Spreaker's a third. The console counts as a database.
pgbouncer-pools:
  title: PgBouncer
  labels: *exporter-labels
  constants: {server_system: postgresql}
  role: own
  signals:
    up: min by($by)(last_over_time(pgbouncer_up[$recent]))
    queries_per_second:
      - sum by($by)($rate(pgbouncer_stats_totals_queries_pooled_total{database!="pgbouncer"}[$window]))
      - sum by($by)($rate(pgbouncer_stats_queries_pooled_total{database!="pgbouncer"}[$window]))
      - sum by($by)($rate(pgbouncer_stats_queries_total{database!="pgbouncer"}[$window]))
    query_latency_seconds:
      - >-
        sum by($by)($rate(pgbouncer_stats_totals_queries_duration_seconds_total{database!="pgbouncer"}[$window]))
        / sum by($by)($rate(pgbouncer_stats_totals_queries_pooled_total{database!="pgbouncer"}[$window]))
      - >-
        sum by($by)($rate(pgbouncer_stats_queries_duration_seconds_total{database!="pgbouncer"}[$window]))
        / sum by($by)($rate(pgbouncer_stats_queries_pooled_total{database!="pgbouncer"}[$window]))
      - >-
        sum by($by)($rate(pgbouncer_stats_queries_duration_microseconds_total{database!="pgbouncer"}[$window]))
        / sum by($by)($rate(pgbouncer_stats_queries_total{database!="pgbouncer"}[$window])) / 1e6
      - >-
        sum by($by)($rate(pgbouncer_stats_queries_duration_microseconds{database!="pgbouncer"}[$window]))
        / sum by($by)($rate(pgbouncer_stats_queries_total{database!="pgbouncer"}[$window])) / 1e6
    pool_pending: sum by($by)(last_over_time(pgbouncer_pools_client_waiting_connections[$recent]))
    pool_longest_wait_seconds: max by($by)(last_over_time(pgbouncer_pools_client_maxwait_seconds[$recent]))
    pool_in_use: sum by($by)(last_over_time(pgbouncer_pools_server_active_connections[$recent]))
  changes:
    version: {kind: rollout, query: pgbouncer_version_info, versions: [version]}

mysql:
  title: MySQL and MariaDB
  labels: *exporter-labels
  signals:
    up: min by($by)(last_over_time(mysql_up[$recent]))
    queries_per_second: sum by($by)($rate(mysql_global_status_queries[$window]))
    slow_queries_per_second: sum by($by)($rate(mysql_global_status_slow_queries[$window]))
    threads_running: max by($by)(last_over_time(mysql_global_status_threads_running[$recent]))
    connections: max by($by)(last_over_time(mysql_global_status_threads_connected[$recent]))
    row_locks_waited_per_second: sum by($by)($rate(mysql_global_status_innodb_row_lock_waits[$window]))
    row_locks_waiting: max by($by)(last_over_time(mysql_global_status_innodb_row_lock_current_waits[$recent]))
    rejected_connections_per_second: sum by($by)($rate(mysql_global_status_connection_errors_total[$window]))
    replication_lag_seconds:
      - max by($by)(last_over_time(mysql_slave_status_seconds_behind_source[$recent]))
      - max by($by)(last_over_time(mysql_slave_status_seconds_behind_master[$recent]))
  changes:
    restart:
      kind: restart
      query: max by($by)(mysql_global_status_uptime < last_over_time(mysql_global_status_uptime[5m] offset $step))
    version: {kind: rollout, query: mysql_version_info, versions: [version]}

redis:
  title: Redis
  labels: *exporter-labels
  signals:
    up: min by($by)(last_over_time(redis_up[$recent]))
    commands_per_second: sum by($by)($rate(redis_commands_processed_total[$window]))
    command_latency_seconds: >-
      sum by($by)($rate(redis_commands_duration_seconds_total[$window])) / sum by($by)($rate(redis_commands_total[$window]))
    data_memory_bytes: max by($by)(last_over_time(redis_memory_used_bytes[$recent]))
    blocked_clients: max by($by)(last_over_time(redis_blocked_clients[$recent]))
    rejected_connections_per_second: sum by($by)($rate(redis_rejected_connections_total[$window]))
    memory_evicted_keys_per_second: sum by($by)($rate(redis_evicted_keys_total[$window]))
    keyspace_misses_per_second: sum by($by)($rate(redis_keyspace_misses_total[$window]))
    connections: max by($by)(last_over_time(redis_connected_clients[$recent]))
    cpu_cores: sum by($by)($rate(redis_cpu_user_seconds_total[$window]) + $rate(redis_cpu_sys_seconds_total[$window]))
  changes:
    restart:
      kind: restart
      query: max by($by)(redis_uptime_in_seconds < last_over_time(redis_uptime_in_seconds[5m] offset $step))
    version: {kind: rollout, query: redis_instance_info, versions: [redis_version]}

memcached-stats:
  title: memcached
  labels: *exporter-labels
  signals:
    up: min by($by)(last_over_time(memcached_up[$recent]))
    commands_per_second: sum by($by)($rate(memcached_commands_total[$window]))
    keyspace_misses_per_second: sum by($by)($rate(memcached_commands_total{command="get", status="miss"}[$window]))
    data_memory_bytes: max by($by)(last_over_time(memcached_current_bytes[$recent]))
    memory_evicted_keys_per_second: sum by($by)($rate(memcached_items_evicted_total[$window]))
    connections: max by($by)(last_over_time(memcached_current_connections[$recent]))
  changes:
    restart:
      kind: restart
      query: max by($by)(memcached_uptime_seconds < last_over_time(memcached_uptime_seconds[5m] offset $step))
    version: {kind: rollout, query: memcached_version, versions: [version]}

# collectd puts its own host in `instance`. Where the plugin's instance has no name, `memcached` holds the type.
collectd-memcached:
  title: memcached, through collectd
  labels: {<<: *exporter-labels, instance: [instance]}
  signals:
    commands_per_second: sum by($by)($rate(collectd_memcached_memcached_command_total[$window]))
    keyspace_misses_per_second: >-
      sum by($by)($rate(collectd_memcached_memcached_ops_total{type="misses"}[$window])
      or $rate(collectd_memcached_memcached_ops_total{memcached="misses"}[$window]))
    data_memory_bytes: sum by($by)(last_over_time(collectd_memcached_df_used[$recent]))
    memory_evicted_keys_per_second: >-
      sum by($by)($rate(collectd_memcached_memcached_ops_total{type="evictions"}[$window])
      or $rate(collectd_memcached_memcached_ops_total{memcached="evictions"}[$window]))
    connections: sum by($by)(last_over_time(collectd_memcached_memcached_connections[$recent]))
  changes:
    restart:
      kind: restart
      query: max by($by)(collectd_memcached_uptime < last_over_time(collectd_memcached_uptime[5m] offset $step))

# Only the global counters never fall: the others lose the counts of each channel that closes.
rabbitmq-broker:
  title: RabbitMQ
  signals:
    messages_received_per_second: sum by($by)($rate(rabbitmq_global_messages_received_total[$window]))
    messages_delivered_per_second: sum by($by)($rate(rabbitmq_global_messages_delivered_total[$window]))
    resource_alarms: >-
      max by($by)(last_over_time(rabbitmq_alarms_memory_used_watermark[$recent])
      + last_over_time(rabbitmq_alarms_free_disk_space_watermark[$recent]))
    messages_redelivered_per_second: sum by($by)($rate(rabbitmq_global_messages_redelivered_total[$window]))
    memory_bytes: max by($by)(last_over_time(rabbitmq_process_resident_memory_bytes[$recent]))
    connections: max by($by)(last_over_time(rabbitmq_connections[$recent]))
  changes:
    restart:
      kind: restart
      query: >-
        max by($by)(rabbitmq_erlang_uptime_seconds < last_over_time(rabbitmq_erlang_uptime_seconds[5m] offset $step))
    version: {kind: rollout, query: rabbitmq_build_info, versions: [rabbitmq_version]}

# A backlog is the consumer's, as a proxy's queue is its back end's. It stays the broker's if no consumer is known.
rabbitmq-queues:
  title: RabbitMQ's queues
  labels: {namespace: *namespace, pod: *pod, service: *service, instance: *instance, queue: [queue]}
  keep: [queue]
  signals:
    queue_length:
      - sum by($by)(last_over_time(rabbitmq_queue_messages_ready[$recent]))
      - sum by($by)(last_over_time(rabbitmq_detailed_queue_messages_ready[$recent]))
    messages_unacknowledged:
      - sum by($by)(last_over_time(rabbitmq_queue_messages_unacked[$recent]))
      - sum by($by)(last_over_time(rabbitmq_detailed_queue_messages_unacked[$recent]))
    consumers:
      - sum by($by)(last_over_time(rabbitmq_queue_consumers[$recent]))
      - sum by($by)(last_over_time(rabbitmq_detailed_queue_consumers[$recent]))

# The lag is -1 for a partition from which the group has never committed.
kafka-lag:
  title: Kafka's consumer lag
  labels: {<<: *exporter-labels, server_hint: [consumergroup, group], queue: [topic]}
  keep: [consumergroup, group, topic]
  signals:
    consumer_lag:
      - sum by($by)(clamp_min(last_over_time(kafka_consumergroup_lag[$recent]), 0))
      - sum by($by)(last_over_time(kafka_consumergroup_group_lag[$recent]) >= 0)

kafka-brokers:
  title: Kafka
  labels: *exporter-labels
  signals:
    brokers: max by($by)(last_over_time(kafka_brokers[$recent]))
    messages_received_per_second: >-
      sum by($by)($rate(kafka_topic_partition_current_offset{topic!="__consumer_offsets"}[$window]))
    under_replicated_partitions: sum by($by)(last_over_time(kafka_topic_partition_under_replicated_partition[$recent]))
