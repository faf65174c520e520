# Processes, through their client libraries.

process:
  title: Processes
  process: true
  gives: [containers]
  signals:
    cpu_cores:
      - max by($by)($rate(process_cpu_seconds_total[$window]))
      - max by($by)($rate(jvm_cpu_time_seconds_total[$window]))
      - sum by($by)($rate(process_cpu_time_seconds_total[$window]))
      - sum by($by)($rate(dotnet_process_cpu_time_seconds_total[$window]))
    # Micrometer's, as a share of all cores.
    cpu_ratio: max by($by)(last_over_time(process_cpu_usage[$recent]))
    memory_bytes:
      - max by($by)(last_over_time(process_resident_memory_bytes[$recent]))
      - max by($by)(last_over_time(process_memory_usage_bytes[$recent]))
      - max by($by)(last_over_time(dotnet_process_memory_working_set_bytes[$recent]))
    open_fds:
      - max by($by)(last_over_time(process_open_fds[$recent]))
      - max by($by)(last_over_time(process_files_open_files[$recent]))
    descriptors_used_ratio:
      - max by($by)(last_over_time(process_open_fds[$recent]) / (last_over_time(process_max_fds[$recent]) > 0))
      - max by($by)(last_over_time(process_files_open_files[$recent]) / (last_over_time(process_files_max_files[$recent]) > 0))
  changes:
    restart:
      kind: restart
      query: >-
        max by($by)(process_start_time_seconds > last_over_time(process_start_time_seconds[5m] offset $step) + 1
        unless on(cluster, namespace, pod) kube_pod_container_status_restarts_total)

# Micrometer's names, OpenTelemetry's, and those of Prometheus's Java client.
jvm:
  title: JVM
  process: true
  signals:
    heap_bytes:
      - sum by($by)(last_over_time(jvm_memory_used_bytes{area="heap"}[$recent]))
      - sum by($by)(last_over_time(jvm_memory_used_bytes{jvm_memory_type="heap"}[$recent]))
      - sum by($by)(last_over_time(jvm_memory_bytes_used{area="heap"}[$recent]))
    gc_pause_ratio:
      - sum by($by)($rate(jvm_gc_pause_seconds_sum[$window]))
      - sum by($by)($rate(jvm_gc_duration_seconds_sum[$window]))
      - sum by($by)($rate(jvm_gc_collection_seconds_sum[$window]))
      - sum by($by)($rate(jvm_gc_pause_milliseconds_sum[$window])) / 1000
    threads:
      - sum by($by)(last_over_time(jvm_threads_live_threads[$recent]))
      - sum by($by)(last_over_time(jvm_thread_count[$recent]))
      - sum by($by)(last_over_time(jvm_threads_current[$recent]))

# Apart, since only a server that has native histograms knows `histogram_sum`.
jvm-native:
  title: JVM, with native histograms
  process: true
  signals:
    gc_pause_ratio: sum by($by)(histogram_sum(rate(jvm_gc_pause_seconds{quantile=""}[$window])))

go:
  title: Go
  process: true
  signals:
    goroutines:
      - max by($by)(last_over_time(go_goroutines[$recent]))
      - max by($by)(last_over_time(go_goroutine_count[$recent]))

nodejs:
  title: Node.js
  process: true
  signals:
    event_loop_lag_seconds:
      - max by($by)(last_over_time(nodejs_eventloop_lag_p99_seconds[$recent]))
      - max by($by)(last_over_time(nodejs_eventloop_delay_p99_seconds[$recent]))
    heap_bytes: max by($by)(last_over_time(nodejs_heap_size_used_bytes[$recent]))
    gc_pause_ratio: sum by($by)($rate(nodejs_gc_duration_seconds_sum[$window]))

# .NET 9 declares the length of the queue a counter, though it also falls.
dotnet:
  title: .NET
  process: true
  signals:
    gc_pause_ratio: sum by($by)($rate(dotnet_gc_pause_time_seconds_total[$window]))
    thread_pool_queue_length:
      - max by($by)(last_over_time(dotnet_thread_pool_queue_length_total[$recent]))
      - max by($by)(last_over_time(dotnet_thread_pool_queue_length[$recent]))
    heap_bytes: sum by($by)(last_over_time(dotnet_gc_last_collection_heap_size_bytes[$recent]))

# Each group of processes is a service.
process-exporter:
  title: process-exporter
  gives: [containers]
  labels: {workload: [groupname], container: [groupname], runs_on: [instance]}
  signals:
    # Only of those that mostly run, since a group may also be `sh` or `sleep`.
    running: >-
      clamp_max(max by($by)(last_over_time(namedprocess_namegroup_num_procs[$recent])), 1)
      and max by($by)(quantile_over_time(0.5, namedprocess_namegroup_num_procs[1h])) >= 1
    cpu_cores: sum by($by)($rate(namedprocess_namegroup_cpu_seconds_total[$window]))
    memory_bytes: max by($by)(last_over_time(namedprocess_namegroup_memory_bytes{memtype="resident"}[$recent]))
    open_fds: max by($by)(last_over_time(namedprocess_namegroup_open_filedesc[$recent]))
    descriptors_used_ratio: max by($by)(last_over_time(namedprocess_namegroup_worst_fd_ratio[$recent]))

up:
  title: Scrape targets
  process: true
  signals:
    up: >-
      min by($by)(last_over_time(up[$recent]) unless on(job, instance) last_over_time(node_memory_MemTotal_bytes[1h]))

# A scrape that hangs is held up by what the exporter asks. One that fails at once says only that the exporter has stopped.
exporters-up:
  title: Exporters
  exporters: true
  signals:
    up: >-
      min by($by)(last_over_time(up[$recent]) unless (up == 0 and scrape_duration_seconds < 0.5)
      unless on(job, instance) last_over_time(node_memory_MemTotal_bytes[1h]))
