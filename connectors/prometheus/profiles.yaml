# The built-in profiles; docs/connecting.md explains the keys and the $placeholders.
# Where two profiles have a signal of the same name for the same entity, the earlier one is read.
# A query runs only if the first metric in it exists. Under the series budget, a profile's last signals go first.

# --- Requests that a service answers

istio:
  title: Istio
  gives: [requests]
  labels:
    namespace: [destination_workload_namespace]
    workload: [destination_workload]
    pod: [pod, kubernetes_pod_name, pod_name]
  apart: [reporter]
  requests: &istio
    total: istio_requests_total
    errors: ['response_code=~"5..|0"', 'grpc_response_status=~"2|4|8|12|13|14|15"']
    duration: istio_request_duration_milliseconds
    milliseconds: true
    where: reporter!="source"

linkerd:
  title: Linkerd
  gives: [requests]
  labels:
    namespace: [namespace]
    workload: [deployment, statefulset, daemonset]
    pod: [pod]
  requests: &linkerd
    total: response_total
    errors: ['classification="failure"']
    duration: response_latency_ms
    milliseconds: true
    where: direction="inbound", target_port!="4191"

otel-http:
  title: OpenTelemetry HTTP
  gives: [requests]
  requests:
    duration: http_server_request_duration_seconds
    errors: ['http_response_status_code=~"5.."']
    where: &no-probes http_route!~"/(metrics|health(z|check|/.*)?|readyz?|livez|readiness|liveness|actuator.*)"

otel-http-old:
  title: OpenTelemetry HTTP, older names
  gives: [requests]
  requests:
    duration: http_server_duration_milliseconds
    milliseconds: true
    errors: ['http_status_code=~"5.."']
    where: *no-probes

micrometer:
  title: Micrometer
  gives: [requests]
  requests:
    duration: http_server_requests_seconds
    errors: ['outcome="SERVER_ERROR"', 'status=~"5.."']
    where: uri!~"/actuator.*"

http:
  title: HTTP servers
  gives: [requests]
  requests:
    total: http_requests_total
    duration: http_request_duration_seconds
    errors: ['code=~"5.."', 'status=~"5..|error"', 'status_code=~"5.."', 'http_status=~"5.."']
    where: >-
      handler!~"/(metrics|health(z|check|/.*)?|readyz?|livez|readiness|liveness|actuator.*)",
      path!~"/(metrics|health(z|check|/.*)?|readyz?|livez|readiness|liveness|actuator.*)"

grpc:
  title: gRPC servers
  gives: [requests]
  requests:
    total: grpc_server_handled_total
    duration: grpc_server_handling_seconds
    errors: ['grpc_code=~"Unknown|DeadlineExceeded|ResourceExhausted|Unimplemented|Internal|Unavailable|DataLoss"']
    where: grpc_type!~".*stream", grpc_service!="grpc.health.v1.Health"

# A collector or Tempo makes these, so `pod` and `namespace` would be the collector's own.
span-metrics:
  title: OpenTelemetry span metrics
  gives: [requests]
  labels: &span-labels
    namespace: [k8s_namespace_name]
    pod: [k8s_pod_name]
    service: [service_name, service]
  requests: &spans
    total: traces_span_metrics_calls_total
    errors: ['status_code="STATUS_CODE_ERROR"']
    duration: traces_span_metrics_duration_milliseconds
    milliseconds: true
    where: span_kind=~"SPAN_KIND_(SERVER|CONSUMER)"

span-metrics-seconds:
  title: OpenTelemetry span metrics, in seconds
  gives: [requests]
  labels: *span-labels
  requests: {<<: *spans, total: null, duration: traces_span_metrics_duration_seconds, milliseconds: false}

span-metrics-old:
  title: OpenTelemetry span metrics, older names
  gives: [requests]
  labels: *span-labels
  requests: {<<: *spans, total: calls_total, duration: duration_milliseconds}

tempo:
  title: Tempo span metrics
  gives: [requests]
  labels: *span-labels
  requests: {<<: *spans, total: traces_spanmetrics_calls_total, duration: traces_spanmetrics_latency, milliseconds: false}

# --- Calls between services

# Both ends report a call. Only the source sees a dead destination, and only the destination a caller without a proxy.
istio-calls:
  title: Istio calls
  gives: [calls]
  labels: &istio-call-labels
    namespace: [source_workload_namespace]
    workload: [source_workload]
    server: [destination_workload, destination_service_name]
    server_namespace: [destination_workload_namespace, destination_service_namespace]
  apart: [reporter]
  requests: {<<: *istio, where: ""}

istio-tcp:
  title: Istio TCP connections
  gives: [calls]
  labels: *istio-call-labels
  apart: [reporter]
  signals:
    network_sent_bytes_per_second: sum by($by)($rate(istio_tcp_sent_bytes_total[$window]))

linkerd-calls:
  title: Linkerd calls
  gives: [calls]
  labels:
    namespace: [namespace]
    workload: [deployment, statefulset, daemonset]
    server: [dst_deployment, dst_statefulset, dst_daemonset, dst_service]
    server_namespace: [dst_namespace]
  requests: {<<: *linkerd, where: direction="outbound"}

service-graph:
  title: Service graph (OpenTelemetry or Tempo)
  gives: [calls]
  labels:
    namespace: [client_k8s_namespace_name]
    service: [client]
    server: [server]
    server_namespace: [server_k8s_namespace_name]
  requests:
    total: traces_service_graph_request_total
    failed: traces_service_graph_request_failed_total
    duration: traces_service_graph_request_client_seconds

ingress-nginx:
  title: ingress-nginx
  gives: [requests]
  labels:
    namespace: [controller_namespace]
    pod: [controller_pod]
    service: [job]
    server: [exported_service, service]
    server_namespace: [exported_namespace, namespace]
  requests:
    total: nginx_ingress_controller_requests
    errors: ['status=~"5.."']
    duration: nginx_ingress_controller_request_duration_seconds

otel-http-calls:
  title: OpenTelemetry HTTP clients
  gives: [calls]
  labels: &client-labels
    namespace: [k8s_namespace_name, exported_namespace, namespace, kubernetes_namespace]
    service: [service_name, service, application, app, app_kubernetes_io_name, exported_job, job]
    server: [server_address, client_name, clientName]
  requests:
    duration: http_client_request_duration_seconds
    errors: ['http_response_status_code=~"5.."', 'error_type!~"4..|"']

micrometer-calls:
  title: Micrometer HTTP clients
  gives: [calls]
  labels: *client-labels
  requests:
    duration: http_client_requests_seconds
    errors: ['outcome="SERVER_ERROR"', 'status=~"5..|IO_ERROR|CLIENT_ERROR"']

# --- Containers

# container="" is the pod's total and "POD" its pause container. The inner max drops what a restart leaves behind.
# Some runtimes give nothing but the total.
cadvisor:
  title: cAdvisor on Kubernetes
  gives: [containers]
  labels:
    namespace: [exported_namespace, namespace]
    pod: [exported_pod, pod]
    runs_on: [node, kubernetes_io_hostname, instance]
  apart: [job]
  signals:
    cpu_cores: >-
      sum by($by)(max by($by, container, cpu)(
      $rate(container_cpu_usage_seconds_total{pod!="", container!~"POD|"}[$window])))
      or max by($by)(sum without(cpu)($rate(container_cpu_usage_seconds_total{pod!="", container="", image=""}[$window])))
    memory_bytes: >-
      sum by($by)(max by($by, container)(
      last_over_time(container_memory_working_set_bytes{pod!="", container!~"POD|"}[$recent])))
      or max by($by)(last_over_time(container_memory_working_set_bytes{pod!="", container="", image=""}[$recent]))
    cpu_throttled_ratio: >-
      sum by($by)($rate(container_cpu_cfs_throttled_periods_total{pod!="", container!=""}[$window]))
      / sum by($by)($rate(container_cpu_cfs_periods_total{pod!="", container!=""}[$window]))
    network_receive_bytes_per_second: >-
      sum by($by)(max by($by, interface)($rate(container_network_receive_bytes_total{pod!="", interface!="lo"}[$window])))
    network_transmit_bytes_per_second: >-
      sum by($by)(max by($by, interface)($rate(container_network_transmit_bytes_total{pod!="", interface!="lo"}[$window])))
    disk_write_bytes_per_second: >-
      sum by($by)($rate(container_fs_writes_bytes_total{pod!="", container!~"POD|"}[$window]))
    disk_read_bytes_per_second: >-
      sum by($by)($rate(container_fs_reads_bytes_total{pod!="", container!~"POD|"}[$window]))
    cpu_pressure_ratio: >-
      max by($by)($rate(container_pressure_cpu_waiting_seconds_total{pod!="", container!=""}[$window]))
    memory_rss_bytes: >-
      sum by($by)(max by($by, container)(last_over_time(container_memory_rss{pod!="", container!~"POD|"}[$recent])))
    network_dropped_per_second: >-
      sum by($by)($rate(container_network_receive_packets_dropped_total{pod!="", interface!="lo"}[$window]))
  changes:
    oom:
      kind: oom_kill
      query: >-
        max by($by)(container_oom_events_total{pod!=""}
        > last_over_time(container_oom_events_total{pod!=""}[5m] offset $step))
      unless: kube_pod_container_status_restarts_total

# Without kube-state-metrics, a rollout still shows in the pods' names.
# Old pods are dropped first, as the server pays at every step for each series that an operator passes on.
pod-names:
  title: Rollouts, from the names of pods
  labels:
    namespace: [namespace]
    replicaset: [replicaset]
  changes:
    rollout:
      kind: rollout
      detail: new ReplicaSet $replicaset
      unless: kube_pod_owner
      query: >-
        count by($by, workload)(label_replace(label_replace(
        container_memory_working_set_bytes{container!="", pod=~".+-[a-z0-9]{8,10}-[a-z0-9]{5}"}
        unless last_over_time(container_memory_working_set_bytes{container!=""}[5m] offset $step),
        "replicaset", "$1", "pod", "(.+)-.+"), "workload", "$1", "pod", "(.+)-.+-.+"))
        unless on(cluster, namespace, replicaset) label_replace(
        last_over_time(container_memory_working_set_bytes{container!=""}[5m] offset $step), "replicaset", "$1", "pod", "(.+)-.+")
        and on(cluster, namespace, workload) label_replace(
        last_over_time(container_memory_working_set_bytes{container!=""}[5m] offset $step), "workload", "$1", "pod", "(.+)-.+-.+")

docker:
  title: cAdvisor on Docker
  gives: [containers]
  labels:
    service: [container_label_com_docker_compose_service, container_label_com_docker_swarm_service_name, name]
    container: [name]
    runs_on: [instance]
  signals:
    cpu_cores: sum by($by)($rate(container_cpu_usage_seconds_total{name!="", pod=""}[$window]))
    memory_bytes: max by($by)(last_over_time(container_memory_working_set_bytes{name!="", pod=""}[$recent]))
    cpu_throttled_ratio: >-
      sum by($by)($rate(container_cpu_cfs_throttled_periods_total{name!="", pod=""}[$window]))
      / sum by($by)($rate(container_cpu_cfs_periods_total{name!="", pod=""}[$window]))
    network_receive_bytes_per_second: >-
      sum by($by)($rate(container_network_receive_bytes_total{name!="", pod="", interface!="lo"}[$window]))
    network_transmit_bytes_per_second: >-
      sum by($by)($rate(container_network_transmit_bytes_total{name!="", pod="", interface!="lo"}[$window]))
    disk_write_bytes_per_second: sum by($by)($rate(container_fs_writes_bytes_total{name!="", pod=""}[$window]))
    disk_read_bytes_per_second: sum by($by)($rate(container_fs_reads_bytes_total{name!="", pod=""}[$window]))
  changes:
    restart:
      kind: restart
      query: >-
        max by($by)(container_start_time_seconds{name!="", pod=""})
        > max by($by)(last_over_time(container_start_time_seconds{name!="", pod=""}[5m] offset $step))
    oom:
      kind: oom_kill
      query: >-
        max by($by)(container_oom_events_total{name!="", pod=""}
        > last_over_time(container_oom_events_total{name!="", pod=""}[5m] offset $step))

# --- Kubernetes objects
# A change is a sample that differs from the last one a step earlier. Looking five minutes back bridges a failed scrape.

kube-pods:
  title: kube-state-metrics, pods
  gives: [changes]
  labels:
    namespace: [exported_namespace, namespace]
    pod: [exported_pod, pod]
  signals:
    ready: >-
      min by($by)(last_over_time(kube_pod_status_ready{condition="true"}[$recent]))
      unless max by($by)(kube_pod_owner{owner_kind="Job"})
  changes:
    restart:
      kind: restart
      detail: pod $pod
      query: >-
        max by($by, container, exported_container)(kube_pod_container_status_restarts_total)
        > max by($by, container, exported_container)(last_over_time(kube_pod_container_status_restarts_total[5m] offset $step))
    # The reason alone stays set long after the kill.
    oom:
      kind: oom_kill
      detail: pod $pod
      query: >-
        max by($by, container, exported_container)(kube_pod_container_status_restarts_total)
        > max by($by, container, exported_container)(last_over_time(kube_pod_container_status_restarts_total[5m] offset $step))
        and max by($by, container, exported_container)(kube_pod_container_status_last_terminated_reason{reason="OOMKilled"} == 1)
    image:
      kind: rollout
      detail: image $image
      query: >-
        count by($by, container, image)(kube_pod_container_info{image!=""}
        unless on(cluster, namespace, exported_namespace, container, exported_container, image)
        last_over_time(kube_pod_container_info[5m] offset $step)
        and on(cluster, namespace, exported_namespace, container, exported_container)
        last_over_time(kube_pod_container_info[5m] offset $step))

kube-workloads:
  title: kube-state-metrics, workloads
  gives: [changes]
  labels:
    namespace: [exported_namespace, namespace]
    workload: [deployment, statefulset, daemonset]
    replicaset: [owner_name]
  changes:
    rollout:
      kind: rollout
      detail: new ReplicaSet $owner_name
      query: >-
        label_replace(count by($by)(kube_pod_owner{owner_kind="ReplicaSet"})
        unless count by($by)(last_over_time(kube_pod_owner{owner_kind="ReplicaSet"}[5m] offset $step)),
        "stem", "$1", "owner_name", "(.+)-.+")
        and ignoring(owner_name) label_replace(count by($by)(last_over_time(kube_pod_owner{owner_kind="ReplicaSet"}[5m] offset $step)),
        "stem", "$1", "owner_name", "(.+)-.+")
    # Not `!=`, which VictoriaMetrics also finds true where one side is missing.
    scaling:
      kind: scaling
      detail: replicas set to $value
      query: >-
        max by($by)(kube_deployment_spec_replicas) and abs(max by($by)(kube_deployment_spec_replicas)
        - max by($by)(last_over_time(kube_deployment_spec_replicas[5m] offset $step))) > 0
    statefulset-scaling:
      kind: scaling
      detail: replicas set to $value
      query: >-
        max by($by)(kube_statefulset_replicas) and abs(max by($by)(kube_statefulset_replicas)
        - max by($by)(last_over_time(kube_statefulset_replicas[5m] offset $step))) > 0
    statefulset-rollout:
      kind: rollout
      detail: new revision $revision
      query: >-
        max by($by, revision)(kube_statefulset_status_update_revision)
        unless max by($by, revision)(last_over_time(kube_statefulset_status_update_revision[5m] offset $step))
        and ignoring(revision) max by($by)(last_over_time(kube_statefulset_status_update_revision[5m] offset $step))
    daemonset-rollout:
      kind: rollout
      detail: generation $value
      query: >-
        max by($by)(kube_daemonset_metadata_generation)
        > max by($by)(last_over_time(kube_daemonset_metadata_generation[5m] offset $step))

kube-nodes:
  title: kube-state-metrics, nodes
  labels:
    node: [exported_node, node]
  signals:
    ready: min by($by)(last_over_time(kube_node_status_condition{condition="Ready", status="true"}[$recent]))

# --- Machines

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

# --- Databases. Their own `up` can be 0 while the exporter's is 1.

postgresql:
  title: PostgreSQL
  labels: &exporter-labels
    namespace: [namespace, kubernetes_namespace]
    pod: [pod, kubernetes_pod_name]
    exporter: [service, app, job]
    instance: [instance]
  signals:
    up: min by($by)(last_over_time(pg_up[$recent]))
    transactions_per_second: sum by($by)($rate(pg_stat_database_xact_commit[$window]))
    transaction_duration_seconds: max by($by)(last_over_time(pg_stat_activity_max_tx_duration[$recent]))
    connections: sum by($by)(last_over_time(pg_stat_activity_count[$recent]))
    locks: sum by($by)(last_over_time(pg_locks_count[$recent]))
    rollbacks_per_second: sum by($by)($rate(pg_stat_database_xact_rollback[$window]))
    deadlocks_per_second: sum by($by)($rate(pg_stat_database_deadlocks[$window]))
    disk_blocks_read_per_second: sum by($by)($rate(pg_stat_database_blks_read[$window]))
    replication_lag_seconds: max by($by)(last_over_time(pg_replication_lag_seconds[$recent]))

mysql:
  title: MySQL
  labels: *exporter-labels
  signals:
    up: min by($by)(last_over_time(mysql_up[$recent]))
    queries_per_second: sum by($by)($rate(mysql_global_status_queries[$window]))
    slow_queries_per_second: sum by($by)($rate(mysql_global_status_slow_queries[$window]))
    threads_running: max by($by)(last_over_time(mysql_global_status_threads_running[$recent]))
    connections: max by($by)(last_over_time(mysql_global_status_threads_connected[$recent]))
    row_locks_waited_per_second: sum by($by)($rate(mysql_global_status_innodb_row_lock_waits[$window]))
    replication_lag_seconds: max by($by)(last_over_time(mysql_slave_status_seconds_behind_master[$recent]))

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

# --- Processes. On an exporter's target, process_* describes the exporter, so those are left out.

process:
  title: Processes
  gives: [containers]
  signals:
    cpu_cores: >-
      max by($by)($rate(process_cpu_seconds_total[$window])
      unless on(job, instance) {__name__=~"pg_up|mysql_up|redis_up|node_memory_MemTotal_bytes"})
    memory_bytes: >-
      max by($by)(last_over_time(process_resident_memory_bytes[$recent])
      unless on(job, instance) {__name__=~"pg_up|mysql_up|redis_up|node_memory_MemTotal_bytes"})
    open_fds: >-
      max by($by)(last_over_time(process_open_fds[$recent])
      unless on(job, instance) {__name__=~"pg_up|mysql_up|redis_up|node_memory_MemTotal_bytes"})
  changes:
    restart:
      kind: restart
      query: >-
        max by($by)(process_start_time_seconds > last_over_time(process_start_time_seconds[5m] offset $step) + 1
        unless on(job, instance) {__name__=~"pg_up|mysql_up|redis_up|node_memory_MemTotal_bytes"}
        unless on(cluster, namespace, pod) kube_pod_container_status_restarts_total)

jvm:
  title: JVM
  signals:
    heap_bytes: sum by($by)(last_over_time(jvm_memory_used_bytes{area="heap"}[$recent]))
    gc_pause_ratio: sum by($by)($rate(jvm_gc_pause_seconds_sum[$window]))
    pool_pending: sum by($by)(last_over_time(hikaricp_connections_pending[$recent]))

up:
  title: Scrape targets
  signals:
    up: >-
      min by($by)(last_over_time(up[$recent]) unless on(job, instance) last_over_time(node_memory_MemTotal_bytes[1h]))
