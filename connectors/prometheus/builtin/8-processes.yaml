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
    # Micrometer's, as a share of all cores.
    cpu_ratio: max by($by)(last_over_time(process_cpu_usage[$recent]))
    memory_bytes:
      - max by($by)(last_over_time(process_resident_memory_bytes[$recent]))
      - max by($by)(last_over_time(process_memory_usage_bytes[$recent]))
    open_fds:
      - max by($by)(last_over_time(process_open_fds[$recent]))
      - max by($by)(last_over_time(process_files_open_files[$recent]))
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
    threads:
      - sum by($by)(last_over_time(jvm_threads_live_threads[$recent]))
      - sum by($by)(last_over_time(jvm_thread_count[$recent]))
      - sum by($by)(last_over_time(jvm_threads_current[$recent]))

up:
  title: Scrape targets
  signals:
    up: >-
      min by($by)(last_over_time(up[$recent]) unless on(job, instance) last_over_time(node_memory_MemTotal_bytes[1h]))
