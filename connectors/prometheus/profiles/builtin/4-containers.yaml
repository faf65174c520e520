# Containers, as cAdvisor and OpenTelemetry's collector see them.

# container="" is the pod's total and "POD" its pause container. The inner max drops what a restart leaves behind.
# Some runtimes give nothing but the total.
cadvisor:
  title: cAdvisor on Kubernetes
  process: true
  gives: [containers]
  labels: &cadvisor-labels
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

# Of each pod, the container that is nearest to its limit. kube-prometheus drops cAdvisor's own `container_spec_*`.
pod-limits:
  title: Limits of pods
  process: true
  labels: *cadvisor-labels
  apart: [job]
  signals:
    memory_limit_used_ratio:
      - >-
        max by($by)(last_over_time(container_memory_working_set_bytes{pod!="", container!~"POD|"}[$recent])
        / on(cluster, namespace, pod, container) group_left()
        max by(cluster, namespace, pod, container)(kube_pod_container_resource_limits{resource="memory"} > 0))
      - >-
        max by($by)(last_over_time(container_memory_working_set_bytes{pod!="", container!~"POD|"}[$recent])
        / (container_spec_memory_limit_bytes{pod!=""} > 0))
    cpu_limit_used_ratio:
      - >-
        max by($by)(sum without(cpu)($rate(container_cpu_usage_seconds_total{pod!="", container!~"POD|"}[$window]))
        / on(cluster, namespace, pod, container) group_left()
        max by(cluster, namespace, pod, container)(kube_pod_container_resource_limits{resource="cpu"} > 0))
      - >-
        max by($by)(sum without(cpu)($rate(container_cpu_usage_seconds_total{pod!="", container!~"POD|"}[$window]))
        / (container_spec_cpu_quota{pod!=""} / container_spec_cpu_period{pod!=""} > 0))

otel-pods:
  title: OpenTelemetry's kubeletstats
  process: true
  gives: [containers]
  labels: {namespace: [k8s_namespace_name], pod: [k8s_pod_name], runs_on: [k8s_node_name]}
  signals:
    cpu_cores: max by($by)($rate(k8s_pod_cpu_time_seconds_total[$window]))
    memory_bytes: max by($by)(last_over_time(k8s_pod_memory_working_set_bytes[$recent]))
    network_receive_bytes_per_second: sum by($by)($rate(k8s_pod_network_io_bytes_total{direction="receive"}[$window]))
    network_transmit_bytes_per_second: sum by($by)($rate(k8s_pod_network_io_bytes_total{direction="transmit"}[$window]))

# Without kube-state-metrics, a rollout still shows in the pods' names.
# Old pods are dropped first, as the server pays at every step for each series that an operator passes on.
pod-names:
  title: Rollouts, from the names of pods
  process: true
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
  process: true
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
    memory_limit_used_ratio: >-
      max by($by)(last_over_time(container_memory_working_set_bytes{name!="", pod=""}[$recent]))
      / max by($by)(container_spec_memory_limit_bytes{name!="", pod=""} > 0)
    cpu_limit_used_ratio: >-
      sum by($by)($rate(container_cpu_usage_seconds_total{name!="", pod=""}[$window]))
      / max by($by)(container_spec_cpu_quota{name!="", pod=""} / container_spec_cpu_period{name!="", pod=""} > 0)
  changes:
    # Most releases give the time of creation as the start, which `docker restart` leaves. Its counters begin anew.
    reset:
      kind: restart
      query: >-
        max by($by)(container_cpu_usage_seconds_total{name!="", pod=""}
        < last_over_time(container_cpu_usage_seconds_total{name!="", pod=""}[5m] offset $step))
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
