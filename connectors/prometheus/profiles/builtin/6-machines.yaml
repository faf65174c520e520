# Machines.

node:
  title: node_exporter
  gives: [machines]
  labels:
    node: [node, kubernetes_node]
    machine: [instance]
  signals:
    cpu_ratio: 1 - avg by($by)($rate(node_cpu_seconds_total{mode="idle"}[$window]))
    memory_ratio: >-
      1 - max by($by)(last_over_time(node_memory_MemAvailable_bytes[$recent]))
      / max by($by)(last_over_time(node_memory_MemTotal_bytes[$recent]))
    # A machine that refuses the scrape at once is running, and only its exporter is not.
    up: >-
      0 * max by($by)(last_over_time(node_memory_MemTotal_bytes[1h]))
      + min by($by)(last_over_time(up[$recent]) unless (up == 0 and scrape_duration_seconds < 0.5))
    disk_busy_ratio: max by($by)($rate(node_disk_io_time_seconds_total{device!~"loop.*|ram.*"}[$window]))
    filesystem_used_ratio: >-
      max by($by)(1 - last_over_time(node_filesystem_avail_bytes{fstype!~"tmpfs|overlay|squashfs|ramfs|erofs|iso9660"}[$recent])
      / last_over_time(node_filesystem_size_bytes[$recent]))
    filesystem_inodes_used_ratio: >-
      max by($by)(1 - last_over_time(node_filesystem_files_free{fstype!~"tmpfs|overlay|squashfs|ramfs|erofs|iso9660"}[$recent])
      / (last_over_time(node_filesystem_files[$recent]) > 0))
    cpu_pressure_ratio: max by($by)($rate(node_pressure_cpu_waiting_seconds_total[$window]))
    memory_pressure_ratio: max by($by)($rate(node_pressure_memory_stalled_seconds_total[$window]))
    io_pressure_ratio: max by($by)($rate(node_pressure_io_stalled_seconds_total[$window]))
    cpu_steal_ratio: avg by($by)($rate(node_cpu_seconds_total{mode="steal"}[$window]))
    iowait_ratio: avg by($by)($rate(node_cpu_seconds_total{mode="iowait"}[$window]))
    network_receive_bytes_per_second: >-
      sum by($by)($rate(node_network_receive_bytes_total{device!~"lo|veth.*|cali.*|lxc.*|docker.*|br-.*"}[$window]))
    network_transmit_bytes_per_second: >-
      sum by($by)($rate(node_network_transmit_bytes_total{device!~"lo|veth.*|cali.*|lxc.*|docker.*|br-.*"}[$window]))
    network_dropped_per_second: >-
      sum by($by)($rate(node_network_receive_drop_total{device!~"lo|veth.*|cali.*|lxc.*|docker.*|br-.*"}[$window]))
    tcp_retransmits_per_second: max by($by)($rate(node_netstat_Tcp_RetransSegs[$window]))
    tcp_listen_overflows_per_second: max by($by)($rate(node_netstat_TcpExt_ListenOverflows[$window]))
    conntrack_used_ratio: >-
      max by($by)(last_over_time(node_nf_conntrack_entries[$recent]) / last_over_time(node_nf_conntrack_entries_limit[$recent]))
  changes:
    oom:
      kind: oom_kill
      detail: the kernel killed a process
      query: max by($by)(node_vmstat_oom_kill > last_over_time(node_vmstat_oom_kill[5m] offset $step))
      unless: kube_pod_container_status_restarts_total
    reboot:
      kind: restart
      detail: reboot
      query: max by($by)(node_boot_time_seconds > last_over_time(node_boot_time_seconds[15m] offset $step) + 10)

windows:
  title: windows_exporter
  gives: [machines]
  labels:
    node: [node, kubernetes_node]
    machine: [instance]
  signals:
    cpu_ratio: 1 - avg by($by)($rate(windows_cpu_time_total{mode="idle"}[$window]))
    memory_ratio:
      - >-
        1 - max by($by)(last_over_time(windows_memory_physical_free_bytes[$recent]))
        / max by($by)(last_over_time(windows_memory_physical_total_bytes[$recent]))
      - >-
        1 - max by($by)(last_over_time(windows_os_physical_memory_free_bytes[$recent]))
        / max by($by)(last_over_time(windows_cs_physical_memory_bytes[$recent]))
    disk_busy_ratio: 1 - min by($by)($rate(windows_logical_disk_idle_seconds_total[$window]))
    filesystem_used_ratio: >-
      max by($by)(1 - last_over_time(windows_logical_disk_free_bytes{volume!~"HarddiskVolume.*"}[$recent])
      / last_over_time(windows_logical_disk_size_bytes[$recent]))
    network_receive_bytes_per_second: sum by($by)($rate(windows_net_bytes_received_total[$window]))
    network_transmit_bytes_per_second: sum by($by)($rate(windows_net_bytes_sent_total[$window]))

# Python's SDK has these names too, once for each application. It writes `1` where the collector writes `cpu0`.
otel-host:
  title: OpenTelemetry's hostmetrics
  gives: [machines]
  labels:
    machine: [k8s_node_name, host_name, exported_instance, instance]
  signals:
    cpu_ratio: >-
      1 - sum by($by)($rate(system_cpu_time_seconds_total{state="idle"}[$window]))
      / sum by($by)($rate(system_cpu_time_seconds_total[$window]))
      unless max by($by)(system_cpu_time_seconds_total{cpu=~"[0-9]+"})
    memory_ratio: >-
      sum by($by)(last_over_time(system_memory_usage_bytes{state="used"}[$recent]))
      / sum by($by)(last_over_time(system_memory_usage_bytes{state=~"used|free|cached|buffered"}[$recent]))
      unless max by($by)(system_cpu_time_seconds_total{cpu=~"[0-9]+"})
    disk_busy_ratio: >-
      max by($by)($rate(system_disk_io_time_seconds_total{device!~"loop.*|ram.*"}[$window]))
      unless max by($by)(system_cpu_time_seconds_total{cpu=~"[0-9]+"})
    filesystem_used_ratio: >-
      max by($by)(sum by($by, mountpoint)(last_over_time(system_filesystem_usage_bytes{state="used", mode!="ro"}[$recent]))
      / sum by($by, mountpoint)(last_over_time(system_filesystem_usage_bytes{state=~"used|free"}[$recent])))
      unless max by($by)(system_cpu_time_seconds_total{cpu=~"[0-9]+"})
    network_receive_bytes_per_second: >-
      sum by($by)($rate(system_network_io_bytes_total{direction="receive", device!~"lo|veth.*"}[$window]))
      unless max by($by)(system_cpu_time_seconds_total{cpu=~"[0-9]+"})
    network_transmit_bytes_per_second: >-
      sum by($by)($rate(system_network_io_bytes_total{direction="transmit", device!~"lo|veth.*"}[$window]))
      unless max by($by)(system_cpu_time_seconds_total{cpu=~"[0-9]+"})

dcgm:
  title: NVIDIA's DCGM exporter
  labels:
    node: [node, kubernetes_node, k8s_node_name, Hostname, hostname] # its host name may be its pod's
  signals:
    gpu_ratio: max by($by)(last_over_time(DCGM_FI_DEV_GPU_UTIL[$recent])) / 100
    gpu_memory_ratio: >-
      max by($by)(last_over_time(DCGM_FI_DEV_FB_USED[$recent])
      / (last_over_time(DCGM_FI_DEV_FB_USED[$recent]) + last_over_time(DCGM_FI_DEV_FB_FREE[$recent])))
    # The value is the code of the last error. The low ones are mostly an application's.
    gpus_with_errors: sum by($by)(last_over_time(DCGM_FI_DEV_XID_ERRORS[$recent]) > bool 45)
