# Kubernetes objects.
# A change is a sample that differs from the last one a step earlier. Looking five minutes back bridges a failed scrape.

kube-pods:
  title: kube-state-metrics, pods
  process: true
  gives: [changes]
  labels:
    namespace: [exported_namespace, namespace]
    pod: [exported_pod, pod]
  signals:
    # A pod that has run to its end is not Ready, and is well all the same.
    ready: >-
      min by($by)(max without(condition, phase)(last_over_time(kube_pod_status_ready{condition="true"}[$recent])
      or last_over_time(kube_pod_status_phase{phase="Succeeded"}[$recent]) == 1))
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
    ended:
      kind: restart
      detail: ended with $reason
      query: >-
        max by($by, reason)((kube_pod_container_status_last_terminated_reason{reason!="OOMKilled"} == 1)
        and ignoring(reason) (kube_pod_container_status_restarts_total
        > last_over_time(kube_pod_container_status_restarts_total[5m] offset $step)))
    # A pod that is merely starting waits too.
    waiting:
      kind: waiting
      detail: pod $pod in $reason
      query: >-
        max by($by, reason)((kube_pod_container_status_waiting_reason{reason!~"ContainerCreating|PodInitializing"} == 1)
        unless (max_over_time(kube_pod_container_status_waiting_reason[5m] offset $step) == 1))
    init-waiting:
      kind: waiting
      detail: pod $pod in Init:$reason
      query: >-
        max by($by, reason)((kube_pod_init_container_status_waiting_reason{reason!~"ContainerCreating|PodInitializing"} == 1)
        unless (max_over_time(kube_pod_init_container_status_waiting_reason[5m] offset $step) == 1))
    unschedulable:
      kind: waiting
      detail: pod $pod fits on no node
      query: >-
        max by($by)((kube_pod_status_unschedulable == 1)
        unless (max_over_time(kube_pod_status_unschedulable[5m] offset $step) == 1))
    # Newer releases have no series until the reason is set.
    evicted:
      kind: eviction
      detail: pod $pod
      query: >-
        max by($by)(kube_pod_status_reason{reason="Evicted"} == 1)
        and (max by($by)(max_over_time(kube_pod_status_reason{reason="Evicted"}[5m] offset $step))
        or 0 * max by($by)(last_over_time(kube_pod_info[5m] offset $step))) == 0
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
  process: true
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

kube-volumes:
  title: Persistent volumes
  labels:
    namespace: [exported_namespace, namespace]
    claim: [persistentvolumeclaim]
  keep: [persistentvolumeclaim]
  signals:
    volume_used_ratio: >-
      max by($by)(1 - last_over_time(kubelet_volume_stats_available_bytes[$recent])
      / last_over_time(kubelet_volume_stats_capacity_bytes[$recent]))
    volume_inodes_used_ratio: >-
      max by($by)(last_over_time(kubelet_volume_stats_inodes_used[$recent])
      / last_over_time(kubelet_volume_stats_inodes[$recent]))

# An address has a series only while it is listed.
kube-services:
  title: kube-state-metrics, Services
  labels:
    namespace: [exported_namespace, namespace]
    endpoints: [endpointslice, exported_endpoint, endpoint]
  signals:
    has_endpoints:
      - >-
        max by($by)(last_over_time(kube_endpoint_address{ready="true"}[$recent]))
        or 0 * max by($by)(last_over_time(kube_endpoint_info[$recent]))
      - max by($by)(last_over_time(kube_endpoint_address_available[$recent])) > bool 0
      - >-
        max by($by)(last_over_time(kube_endpointslice_endpoints{ready="true"}[$recent]))
        or 0 * max by($by)(last_over_time(kube_endpointslice_info[$recent]))

# One whose minimum is its maximum was never meant to scale.
kube-autoscalers:
  title: kube-state-metrics, autoscalers
  labels:
    namespace: [exported_namespace, namespace]
    autoscaler: [horizontalpodautoscaler]
  signals:
    autoscaler_used_ratio: >-
      max by($by)(last_over_time(kube_horizontalpodautoscaler_status_current_replicas[$recent]))
      / max by($by)(kube_horizontalpodautoscaler_spec_max_replicas > kube_horizontalpodautoscaler_spec_min_replicas)

kube-nodes:
  title: kube-state-metrics, nodes
  labels:
    node: [exported_node, node]
  signals:
    ready: min by($by)(last_over_time(kube_node_status_condition{condition="Ready", status="true"}[$recent]))
    disk_pressure: max by($by)(last_over_time(kube_node_status_condition{condition="DiskPressure", status="true"}[$recent]))
    memory_pressure: >-
      max by($by)(last_over_time(kube_node_status_condition{condition="MemoryPressure", status="true"}[$recent]))
