# Databases, caches and brokers. Their own `up` can be 0 while the exporter's is 1.

postgresql:
  title: PostgreSQL
  labels: &exporter-labels {namespace: *namespace, pod: *pod, exporter: *service, instance: *instance}
  signals:
    up: min by($by)(last_over_time(pg_up[$recent]))
    transactions_per_second: sum by($by)($rate(pg_stat_database_xact_commit[$window]))
    # A vacuum or a replica's stream runs long without keeping anyone waiting.
    transaction_duration_seconds: >-
      max by($by)(last_over_time(pg_stat_activity_max_tx_duration{backend_type=~"client backend|"}[$recent]))
    connections: sum by($by)(last_over_time(pg_stat_activity_count[$recent]))
    connections_used_ratio: >-
      sum by($by)(last_over_time(pg_stat_activity_count[$recent]))
      / max by($by)(last_over_time(pg_settings_max_connections[$recent]) > 0)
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
    # The exporter gives the time of the start only with --collector.postmaster. A crash resets every database.
    crash:
      kind: restart
      detail: its statistics began anew, as after a crash
      unless: pg_postmaster_start_time_seconds
      query: >-
        min by($by)(pg_stat_database_xact_commit
        < bool (last_over_time(pg_stat_database_xact_commit[5m] offset $step) > 0)) == 1
    version: {kind: rollout, query: pg_static, versions: [short_version]}

# Its exporter runs within the database's pod.
cloudnative-pg:
  title: CloudNativePG
  signals:
    # It comes first to set the pace, since the results of queries are kept for 30 s.
    transactions_per_second: sum by($by)($rate(cnpg_pg_stat_database_xact_commit[$window]))
    up: min by($by)(last_over_time(cnpg_collector_up[$recent]))
    transaction_duration_seconds: >-
      max by($by)(last_over_time(cnpg_backends_max_tx_duration_seconds{usename!~"streaming_replica|"}[$recent]))
    connections: sum by($by)(last_over_time(cnpg_backends_total[$recent]))
    connections_used_ratio: >-
      sum by($by)(last_over_time(cnpg_backends_total[$recent]))
      / max by($by)(last_over_time(cnpg_pg_settings_setting{name="max_connections"}[$recent]) > 0)
    blocked_clients: sum by($by)(last_over_time(cnpg_backends_waiting_total[$recent]))
    rollbacks_per_second: sum by($by)($rate(cnpg_pg_stat_database_xact_rollback[$window]))
    deadlocks_per_second: sum by($by)($rate(cnpg_pg_stat_database_deadlocks[$window]))
    replication_lag_seconds: max by($by)(last_over_time(cnpg_pg_replication_lag[$recent]))
    data_disk_bytes: sum by($by)(last_over_time(cnpg_pg_database_size_bytes[$recent]))
  changes:
    restart:
      kind: restart
      query: >-
        max by($by)(cnpg_pg_postmaster_start_time > last_over_time(cnpg_pg_postmaster_start_time[5m] offset $step) + 1)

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
    # The fullest pool. What clients call a database is `name` in the list of databases.
    pool_used_ratio: >-
      max by($by)(max by($by, database)(last_over_time(pgbouncer_pools_server_active_connections{database!="pgbouncer"}[$recent]))
      / max by($by, database)(label_replace(pgbouncer_databases_pool_size > 0, "database", "$1", "name", "(.+)")))
    connections_used_ratio: >-
      sum by($by)(last_over_time(pgbouncer_pools_client_active_connections[$recent])
      + last_over_time(pgbouncer_pools_client_waiting_connections[$recent]))
      / max by($by)(last_over_time(pgbouncer_config_max_client_connections[$recent]) > 0)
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
    connections_used_ratio: >-
      max by($by)(last_over_time(mysql_global_status_threads_connected[$recent]))
      / max by($by)(last_over_time(mysql_global_variables_max_connections[$recent]) > 0)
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

mongodb:
  title: MongoDB
  labels: *exporter-labels
  signals:
    up: min by($by)(last_over_time(mongodb_up[$recent]))
    commands_per_second:
      - sum by($by)($rate(mongodb_ss_opcounters[$window]))
      - sum by($by)($rate(mongodb_op_counters_total[$window]))
    # Other commands include `hello`, which waits for news of the replica set.
    query_latency_seconds:
      - >-
        sum by($by)($rate(mongodb_ss_opLatencies_latency{op_type=~"reads|writes"}[$window]))
        / (sum by($by)($rate(mongodb_ss_opLatencies_ops{op_type=~"reads|writes"}[$window])) > 0) / 1e6
      - >-
        sum by($by)($rate(mongodb_mongod_op_latencies_latency_total{type=~"read|write"}[$window]))
        / (sum by($by)($rate(mongodb_mongod_op_latencies_ops_total{type=~"read|write"}[$window])) > 0) / 1e6
    blocked_clients: max by($by)(last_over_time(mongodb_ss_globalLock_currentQueue{count_type="total"}[$recent]))
    connections: max by($by)(last_over_time(mongodb_ss_connections{conn_type="current"}[$recent]))
    connections_used_ratio: >-
      sum by($by)(last_over_time(mongodb_ss_connections{conn_type="current"}[$recent]))
      / sum by($by)(last_over_time(mongodb_ss_connections{conn_type=~"current|available"}[$recent]))
  changes:
    restart:
      kind: restart
      query: max by($by)(mongodb_ss_uptime < last_over_time(mongodb_ss_uptime[5m] offset $step))

# Yellow is usual for a single node, so only red counts.
elasticsearch:
  title: Elasticsearch
  labels: *exporter-labels
  signals:
    healthy: 1 - max by($by)(last_over_time(elasticsearch_cluster_health_status{color="red"}[$recent]))
    queries_per_second: sum by($by)($rate(elasticsearch_indices_search_query_total[$window]))
    query_latency_seconds: >-
      sum by($by)($rate(elasticsearch_indices_search_query_time_seconds[$window]))
      / (sum by($by)($rate(elasticsearch_indices_search_query_total[$window])) > 0)
    rejected_tasks_per_second: sum by($by)($rate(elasticsearch_thread_pool_rejected_count[$window]))
    queue_length: sum by($by)(last_over_time(elasticsearch_thread_pool_queue_count[$recent]))
    unassigned_shards: max by($by)(last_over_time(elasticsearch_cluster_health_unassigned_shards[$recent]))
    heap_bytes: max by($by)(last_over_time(elasticsearch_jvm_memory_used_bytes{area="heap"}[$recent]))
    filesystem_used_ratio: >-
      max by($by)(1 - last_over_time(elasticsearch_filesystem_data_available_bytes[$recent])
      / (last_over_time(elasticsearch_filesystem_data_size_bytes[$recent]) > 0))

etcd:
  title: etcd
  signals:
    has_leader: min by($by)(last_over_time(etcd_server_has_leader[$recent]))
    disk_sync_seconds: >-
      sum by($by)($rate(etcd_disk_wal_fsync_duration_seconds_sum[$window]))
      / (sum by($by)($rate(etcd_disk_wal_fsync_duration_seconds_count[$window])) > 0)
    queue_length: max by($by)(last_over_time(etcd_server_proposals_pending[$recent]))
    failed_proposals_per_second: sum by($by)($rate(etcd_server_proposals_failed_total[$window]))
    quota_used_ratio: >-
      max by($by)(last_over_time(etcd_mvcc_db_total_size_in_bytes[$recent])
      / (last_over_time(etcd_server_quota_backend_bytes[$recent]) > 0))

redis:
  title: Redis
  labels: *exporter-labels
  signals:
    up: min by($by)(last_over_time(redis_up[$recent]))
    commands_per_second: sum by($by)($rate(redis_commands_processed_total[$window]))
    command_latency_seconds: >-
      sum by($by)($rate(redis_commands_duration_seconds_total[$window])) / sum by($by)($rate(redis_commands_total[$window]))
    data_memory_bytes: max by($by)(last_over_time(redis_memory_used_bytes[$recent]))
    data_memory_used_ratio: >-
      max by($by)(last_over_time(redis_memory_used_bytes[$recent]))
      / max by($by)(last_over_time(redis_memory_max_bytes[$recent]) > 0)
    blocked_clients: max by($by)(last_over_time(redis_blocked_clients[$recent]))
    rejected_connections_per_second: sum by($by)($rate(redis_rejected_connections_total[$window]))
    memory_evicted_keys_per_second: sum by($by)($rate(redis_evicted_keys_total[$window]))
    cache_miss_ratio: >-
      sum by($by)($rate(redis_keyspace_misses_total[$window]))
      / (sum by($by)($rate(redis_keyspace_misses_total[$window]) + $rate(redis_keyspace_hits_total[$window])) > 0)
    # Redis lists no database that is empty.
    cache_keys: >-
      sum by($by)(last_over_time(redis_db_keys[$recent])) or 0 * max by($by)(last_over_time(redis_memory_used_bytes[$recent]))
    connections: max by($by)(last_over_time(redis_connected_clients[$recent]))
    connections_used_ratio: >-
      max by($by)(last_over_time(redis_connected_clients[$recent]))
      / max by($by)(last_over_time(redis_config_maxclients[$recent]) > 0)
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
    cache_miss_ratio: >-
      sum by($by)($rate(memcached_commands_total{command="get", status="miss"}[$window]))
      / (sum by($by)($rate(memcached_commands_total{command="get"}[$window])) > 0)
    cache_keys: max by($by)(last_over_time(memcached_current_items[$recent]))
    data_memory_bytes: max by($by)(last_over_time(memcached_current_bytes[$recent]))
    memory_evicted_keys_per_second: sum by($by)($rate(memcached_items_evicted_total[$window]))
    connections: max by($by)(last_over_time(memcached_current_connections[$recent]))
    connections_used_ratio: >-
      max by($by)(last_over_time(memcached_current_connections[$recent]))
      / max by($by)(last_over_time(memcached_max_connections[$recent]) > 0)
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
    cache_miss_ratio: >-
      sum by($by)($rate(collectd_memcached_memcached_ops_total{type="misses"}[$window])
      or $rate(collectd_memcached_memcached_ops_total{memcached="misses"}[$window]))
      / (sum by($by)($rate(collectd_memcached_memcached_ops_total{type=~"hits|misses"}[$window])
      or $rate(collectd_memcached_memcached_ops_total{memcached=~"hits|misses"}[$window])) > 0)
    cache_keys: sum by($by)(last_over_time(collectd_memcached_memcached_items[$recent]))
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
    memory_watermark_used_ratio: >-
      max by($by)(last_over_time(rabbitmq_process_resident_memory_bytes[$recent]))
      / max by($by)(last_over_time(rabbitmq_resident_memory_limit_bytes[$recent]) > 0)
    descriptors_used_ratio: >-
      max by($by)(last_over_time(rabbitmq_process_open_fds[$recent]))
      / max by($by)(last_over_time(rabbitmq_process_max_fds[$recent]) > 0)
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

# NATS's Helm chart gives the exporter the prefix `nats`.
nats:
  title: NATS
  labels: *exporter-labels
  signals:
    messages_received_per_second:
      - sum by($by)($rate(gnatsd_varz_in_msgs[$window]))
      - sum by($by)($rate(nats_varz_in_msgs[$window]))
    slow_consumers_per_second:
      - sum by($by)($rate(gnatsd_varz_slow_consumers[$window]))
      - sum by($by)($rate(nats_varz_slow_consumers[$window]))
    connections:
      - max by($by)(last_over_time(gnatsd_varz_connections[$recent]))
      - max by($by)(last_over_time(nats_varz_connections[$recent]))

nats-consumers:
  title: NATS JetStream's consumers
  labels:
    {namespace: *namespace, pod: *pod, service: *service, instance: *instance, server_hint: [consumer_name], queue: [stream_name]}
  keep: [consumer_name, stream_name]
  signals:
    consumer_lag:
      - max by($by)(last_over_time(jetstream_consumer_num_pending[$recent]))
      - max by($by)(last_over_time(nats_consumer_num_pending[$recent]))

# Its counters of tasks are read as any application's are.
celery:
  title: Celery
  signals:
    queue_length: sum by($by)(last_over_time(celery_queue_length[$recent]))
    consumers: sum by($by)(last_over_time(celery_worker_up[$recent]))
