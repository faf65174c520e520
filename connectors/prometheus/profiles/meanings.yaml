# What each signal is. A name means the same in every profile, unless the profile says otherwise.
# What can run out is named `*_used_ratio`, and has run out at 1.

- {kind: latency, unit: seconds, harmful: up, signals: [
    latency_seconds, command_latency_seconds, query_latency_seconds, first_token_latency_seconds,
    probe_duration_seconds]}
- {kind: latency, unit: seconds, harmful: up, percentile: true, signals: [latency_p95_seconds]}
- {kind: latency, unit: per_second, harmful: up, signals: [slow_queries_per_second]}

- {kind: errors, unit: ratio, harmful: up, signals: [error_ratio]}
- {kind: errors, unit: per_second, harmful: up, signals: [
    connection_errors_per_second, rejected_connections_per_second, rollbacks_per_second, deadlocks_per_second,
    pool_timeouts_per_second, messages_redelivered_per_second, rejected_tasks_per_second,
    failed_proposals_per_second, slow_consumers_per_second]}
- {kind: errors, unit: "", harmful: up, signals: [
    resource_alarms, under_replicated_partitions, unassigned_shards, gpus_with_errors]}
- {kind: success, unit: "", harmful: down, signals: [probe_success]}

- {kind: alive, unit: "", harmful: down, signals: [
    up, ready, running, healthy, has_leader, has_endpoints, certificate_valid, consumers, brokers]}
- {kind: alive, unit: ratio, harmful: down, signals: [healthy_servers_ratio]}

- {kind: traffic, unit: per_second, harmful: both, signals: [
    requests_per_second, transactions_per_second, queries_per_second, commands_per_second,
    messages_received_per_second, messages_delivered_per_second]}

- {kind: cpu, unit: cores, harmful: up, signals: [cpu_cores]}
- {kind: cpu, unit: ratio, harmful: up, signals: [
    cpu_ratio, cpu_throttled_ratio, cpu_pressure_ratio, cpu_steal_ratio, busy_ratio, gpu_ratio, cpu_limit_used_ratio]}

- {kind: memory, unit: bytes, harmful: up, signals: [memory_bytes, memory_rss_bytes, heap_bytes, data_memory_bytes]}
- {kind: memory, unit: ratio, harmful: up, signals: [
    memory_ratio, memory_pressure_ratio, gc_pause_ratio, gpu_memory_ratio, kv_cache_used_ratio,
    memory_limit_used_ratio, memory_watermark_used_ratio, data_memory_used_ratio]}
- {kind: memory, unit: "", harmful: up, signals: [memory_pressure]}
- {kind: memory, unit: per_second, harmful: up, signals: [memory_evicted_keys_per_second]}

- {kind: disk, unit: bytes_per_second, harmful: up, signals: [disk_read_bytes_per_second, disk_write_bytes_per_second]}
- {kind: disk, unit: ratio, harmful: up, signals: [
    disk_busy_ratio, filesystem_used_ratio, io_pressure_ratio, iowait_ratio, volume_used_ratio,
    volume_inodes_used_ratio, filesystem_inodes_used_ratio, quota_used_ratio]}
- {kind: disk, unit: "", harmful: up, signals: [disk_pressure]}
- {kind: disk, unit: seconds, harmful: up, signals: [disk_sync_seconds]}
- {kind: disk, unit: per_second, harmful: up, signals: [disk_blocks_read_per_second]}
- {kind: disk, unit: bytes, harmful: up, signals: [data_disk_bytes]}

- {kind: network, unit: bytes_per_second, harmful: both, signals: [
    network_receive_bytes_per_second, network_transmit_bytes_per_second, network_sent_bytes_per_second]}

- {kind: saturation, unit: "", harmful: up, signals: [
    connections, locks, row_locks_waiting, threads, threads_running, blocked_clients, open_fds, queue_length,
    requests_in_flight, pool_pending, pool_in_use, messages_unacknowledged, consumer_lag, goroutines,
    thread_pool_queue_length]}
- {kind: saturation, unit: per_second, harmful: up, signals: [
    network_dropped_per_second, tcp_retransmits_per_second, tcp_listen_overflows_per_second,
    row_locks_waited_per_second]}
- {kind: saturation, unit: seconds, harmful: up, signals: [
    replication_lag_seconds, pool_longest_wait_seconds, transaction_duration_seconds]}
- {kind: saturation, unit: seconds, harmful: up, percentile: true, signals: [event_loop_lag_seconds]}
- {kind: saturation, unit: ratio, harmful: up, signals: [
    conntrack_used_ratio, descriptors_used_ratio, pool_used_ratio, connections_used_ratio, autoscaler_used_ratio,
    pool_wait_ratio]}

- {kind: unknown, unit: ratio, harmful: up, signals: [cache_miss_ratio]}
- {kind: unknown, unit: "", harmful: down, signals: [cache_keys]}
