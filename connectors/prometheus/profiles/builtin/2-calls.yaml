# Calls between services, as meshes, traces and clients see them.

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
  requests: {<<: *istio, where: "", errors: ['response_code=~"5..|0"', 'grpc_response_status=~"2|4|8|12|13|14|15"']}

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
    paired: true

otel-http-calls:
  title: OpenTelemetry HTTP clients
  gives: [calls]
  labels: &client-labels
    namespace: &namespace [k8s_namespace_name, exported_namespace, namespace, kubernetes_namespace]
    service: &service [service_name, service, application, app, app_kubernetes_io_name, exported_job, job]
    server: [peer_service, server_address, net_peer_name, client_name, clientName]
    server_port: [server_port, net_peer_port]
  requests:
    duration: http_client_request_duration_seconds
    errors: ['http_response_status_code=~"5.."', 'error_type!~"4..|"']

otel-http-calls-old:
  title: OpenTelemetry HTTP clients, older names
  gives: [calls]
  labels: *client-labels
  requests:
    duration: http_client_duration_milliseconds
    milliseconds: true
    errors: ['http_status_code=~"5.."']

otel-rpc-calls:
  title: OpenTelemetry RPC clients
  gives: [calls]
  labels: *client-labels
  requests:
    duration: rpc_client_call_duration_seconds
    errors:
      - rpc_response_status_code=~"UNKNOWN|DEADLINE_EXCEEDED|RESOURCE_EXHAUSTED|UNIMPLEMENTED|INTERNAL|UNAVAILABLE|DATA_LOSS"

otel-rpc-calls-old:
  title: OpenTelemetry RPC clients, older names
  gives: [calls]
  labels: {<<: *client-labels, server_hint: [rpc_service]}
  requests:
    duration: rpc_client_duration_milliseconds
    milliseconds: true
    errors: ['rpc_grpc_status_code=~"2|4|8|12|13|14|15"']
    prefix: rpc_client_

micrometer-calls:
  title: Micrometer HTTP clients
  gives: [calls]
  labels: *client-labels
  requests:
    duration: http_client_requests_seconds
    errors: ['outcome="SERVER_ERROR"', 'status=~"5..|IO_ERROR|CLIENT_ERROR"']

grpc-calls:
  title: gRPC clients
  labels: {namespace: *namespace, service: *service, server_hint: [grpc_service]}
  requests:
    total: grpc_client_handled_total
    duration: grpc_client_handling_seconds
    errors:
      - grpc_code=~"(?i)unknown|deadline_?exceeded|resource_?exhausted|unimplemented|internal|unavailable|data_?loss"
    where: *unary
    prefix: grpc_client_

grpc-otel-calls:
  title: gRPC's own metrics, clients
  gives: [calls]
  labels: {namespace: *namespace, service: *service, server: [grpc_target]}
  requests:
    duration: grpc_client_attempt_duration_seconds
    errors: ['grpc_status=~"UNKNOWN|DEADLINE_EXCEEDED|RESOURCE_EXHAUSTED|UNIMPLEMENTED|INTERNAL|UNAVAILABLE|DATA_LOSS"']
    where: grpc_method!~"grpc.health.*"

otel-db-calls:
  title: OpenTelemetry database clients
  labels: {<<: *client-labels, server_hint: [db_namespace], server_system: [db_system_name, db_system]}
  requests:
    duration: db_client_operation_duration_seconds
    errors: ['error_type!=""']
    prefix: db_

# --- Pools of connections. A pool is its owner's, and also shows that the owner calls a database.

hikaricp-pools:
  title: HikariCP
  labels: &pool-labels
    namespace: *namespace
    pod: &pod [k8s_pod_name, exported_pod, pod, kubernetes_pod_name, pod_name]
    service: *service
    instance: &instance [exported_instance, instance]
    server_hint: [pool, db_name, db_client_connection_pool_name, pool_name]
  constants: &of-a-database {server_system: database}
  keep: [pool]
  role: own
  signals:
    pool_pending: sum by($by)(last_over_time(hikaricp_connections_pending[$recent]))
    pool_in_use: sum by($by)(last_over_time(hikaricp_connections_active[$recent]))
    pool_used_ratio: >-
      max by($by)(last_over_time(hikaricp_connections_active[$recent]))
      / max by($by)(last_over_time(hikaricp_connections_max[$recent]) > 0)
    pool_wait_ratio: sum by($by)($rate(hikaricp_connections_acquire_seconds_sum[$window]))
    pool_timeouts_per_second: sum by($by)($rate(hikaricp_connections_timeout_total[$window]))

go-sql-pools:
  title: Go's database/sql
  labels: *pool-labels
  constants: *of-a-database
  keep: [db_name]
  role: own
  signals:
    pool_in_use:
      - sum by($by)(last_over_time(go_sql_in_use_connections[$recent]))
      - sum by($by)(last_over_time(go_sql_stats_connections_in_use[$recent]))
    # A maximum of 0 means no limit.
    pool_used_ratio:
      - >-
        sum by($by)(last_over_time(go_sql_in_use_connections[$recent]))
        / sum by($by)(last_over_time(go_sql_max_open_connections[$recent]) > 0)
      - >-
        sum by($by)(last_over_time(go_sql_stats_connections_in_use[$recent]))
        / sum by($by)(last_over_time(go_sql_stats_connections_max_open[$recent]) > 0)
    pool_wait_ratio:
      - sum by($by)($rate(go_sql_wait_duration_seconds_total[$window]))
      - sum by($by)($rate(go_sql_stats_connections_blocked_seconds[$window]))

otel-db-pools:
  title: OpenTelemetry connection pools
  labels: *pool-labels
  constants: *of-a-database
  keep: [db_client_connection_pool_name, pool_name]
  role: own
  signals:
    pool_pending:
      - sum by($by)(last_over_time(db_client_connection_pending_requests[$recent]))
      - sum by($by)(last_over_time(db_client_connections_pending_requests[$recent]))
    pool_in_use:
      - sum by($by)(last_over_time(db_client_connection_count{db_client_connection_state="used"}[$recent]))
      - sum by($by)(last_over_time(db_client_connections_usage{state="used"}[$recent]))
    pool_used_ratio:
      - >-
        sum by($by)(last_over_time(db_client_connection_count{db_client_connection_state="used"}[$recent]))
        / sum by($by)(last_over_time(db_client_connection_max[$recent]) > 0)
      - >-
        sum by($by)(last_over_time(db_client_connections_usage{state="used"}[$recent]))
        / sum by($by)(last_over_time(db_client_connections_max[$recent]) > 0)
