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
    up: >-
      0 * max by($by)(last_over_time(node_memory_MemTotal_bytes[1h])) + min by($by)(last_over_time(up[$recent]))
    disk_busy_ratio: max by($by)($rate(node_disk_io_time_seconds_total{device!~"loop.*|ram.*"}[$window]))
    filesystem_used_ratio: >-
      max by($by)(1 - last_over_time(node_filesystem_avail_bytes{fstype!~"tmpfs|overlay|squashfs|ramfs|erofs|iso9660"}[$recent])
      / last_over_time(node_filesystem_size_bytes[$recent]))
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
    conntrack_ratio: >-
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
