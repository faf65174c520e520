# Proxies: what each answers itself, and its calls to each back end. Then probes and certificates.

ingress-nginx:
  title: ingress-nginx
  gives: [requests, calls]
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
    paired: true

# HAProxy's own exporter says `proxy`; the retired haproxy_exporter says `frontend` and `backend`.
haproxy-frontends:
  title: HAProxy
  gives: [requests]
  requests:
    total: haproxy_frontend_http_responses_total
    errors: ['code="5xx"']
    where: &no-statistics proxy!~"(?i)(.*[-_])?(stats|metrics|prometheus)([-_].*)?"
  signals:
    up: min by($by)(last_over_time(haproxy_up[$recent]))
    connections: sum by($by)(last_over_time(haproxy_frontend_current_sessions[$recent]))
    connections_used_ratio: >-
      max by($by)(last_over_time(haproxy_process_current_connections[$recent]))
      / max by($by)(last_over_time(haproxy_process_max_connections[$recent]) > 0)
    busy_ratio: 1 - min by($by)(last_over_time(haproxy_process_idle_time_percent[$recent])) / 100
  changes:
    # A reload starts a new process, so the two look the same.
    reload:
      kind: config
      detail: reloaded or restarted
      query: >-
        max by($by)(haproxy_process_start_time_seconds
        > last_over_time(haproxy_process_start_time_seconds[5m] offset $step))
    version: {kind: rollout, query: haproxy_process_build_info, versions: [version]}

haproxy-backends:
  title: HAProxy's back ends
  gives: [calls]
  labels: {namespace: *namespace, service: *service, server: [proxy, backend]}
  requests:
    total: haproxy_backend_http_responses_total
    errors: ['code="5xx"']
    where: *no-statistics
  signals:
    # HAProxy gives only the mean of the last 1,024 requests.
    latency_seconds:
      - >-
        avg by($by)(last_over_time(
        haproxy_backend_response_time_average_seconds{proxy!~"(?i)(.*[-_])?(stats|metrics|prometheus)([-_].*)?"}[$recent]))
      - avg by($by)(last_over_time(haproxy_backend_http_response_time_average_seconds[$recent]))
    # A server that was taken out on purpose is not down. Before version 2.4, the value was the state.
    healthy_servers_ratio:
      - >-
        1 - avg by($by)(last_over_time(haproxy_server_status{state="DOWN"}[$recent])
        or last_over_time(haproxy_server_status{state=""}[$recent]) == bool 0)
      - avg by($by)(last_over_time(haproxy_server_up[$recent]))
    queue_length: >-
      sum by($by)(last_over_time(
      haproxy_backend_current_queue{proxy!~"(?i)(.*[-_])?(stats|metrics|prometheus)([-_].*)?"}[$recent]))
    connection_errors_per_second: >-
      sum by($by)($rate(
      haproxy_backend_connection_errors_total{proxy!~"(?i)(.*[-_])?(stats|metrics|prometheus)([-_].*)?"}[$window]))

# stub_status tells neither status codes nor back ends. NGINX Plus and the VTS module do.
nginx-status:
  title: nginx
  signals:
    up:
      - min by($by)(last_over_time(nginx_up[$recent]))
      - min by($by)(last_over_time(nginxplus_up[$recent]))
    requests_per_second:
      - sum by($by)($rate(nginx_http_requests_total[$window]))
      - sum by($by)($rate(nginxplus_http_requests_total[$window]))
      - sum by($by)($rate(nginx_vts_server_requests_total{host="*", code!="total"}[$window]))
    requests_in_flight:
      - sum by($by)(last_over_time(nginx_connections_writing[$recent]))
      - sum by($by)(last_over_time(nginxplus_http_requests_current[$recent]))
    rejected_connections_per_second: >-
      sum by($by)($rate(nginx_connections_accepted[$window]) - $rate(nginx_connections_handled[$window]))

nginx-plus-upstreams:
  title: NGINX Plus's back ends
  gives: [calls]
  labels: &upstream-labels {namespace: *namespace, service: *service, server: [upstream]}
  requests:
    total: nginxplus_upstream_server_responses
    errors: ['code="5xx"']
  signals:
    latency_seconds: avg by($by)(last_over_time(nginxplus_upstream_server_response_time[$recent])) / 1000

nginx-vts-upstreams:
  title: nginx's back ends (VTS)
  gives: [calls]
  labels: *upstream-labels
  requests:
    total: nginx_vts_upstream_requests_total
    errors: ['code="5xx"']
    where: code!="total", upstream!="::nogroups"
  signals:
    latency_seconds: >-
      sum by($by)($rate(nginx_vts_upstream_response_seconds_total{upstream!="::nogroups"}[$window]))
      / sum by($by)($rate(nginx_vts_upstream_requests_total{code!="total"}[$window]))

envoy-listeners:
  title: Envoy
  gives: [requests]
  requests:
    total: envoy_http_downstream_rq_xx
    errors: ['envoy_response_code_class="5"']
    duration: envoy_http_downstream_rq_time
    paired: true
    milliseconds: true
    where: envoy_http_conn_manager_prefix!~"admin|stats|agent|.*(ready|stats)-http"

envoy-clusters:
  title: Envoy's clusters
  gives: [calls]
  labels: {namespace: *namespace, service: *service, server: [envoy_cluster_name]}
  requests:
    total: envoy_cluster_upstream_rq_xx
    errors: ['envoy_response_code_class="5"']
    duration: envoy_cluster_upstream_rq_time
    paired: true
    milliseconds: true
    where: envoy_cluster_name!~"([xsa]ds|inbound|prometheus_stats|local_app|local_agent).*|agent|contour"
  signals:
    connection_errors_per_second: >-
      sum by($by)($rate(envoy_cluster_upstream_cx_connect_fail{
      envoy_cluster_name!~"([xsa]ds|inbound|prometheus_stats|local_app|local_agent).*|agent|contour"}[$window]))

# Traefik's own `service` label names the back end.
traefik-entrypoints:
  title: Traefik
  gives: [requests]
  requests: &traefik
    total: traefik_entrypoint_requests_total
    errors: ['code=~"5.."']
    duration: traefik_entrypoint_request_duration_seconds
    paired: true
    where: entrypoint!~"metrics|traefik", protocol!~"websocket|sse"
  changes:
    reload:
      kind: config
      detail: configuration reloaded
      query: max by($by)(traefik_config_reloads_total > last_over_time(traefik_config_reloads_total[5m] offset $step))

traefik-services:
  title: Traefik's services
  gives: [calls]
  labels:
    namespace: *namespace
    pod: [pod]
    service: [app, app_kubernetes_io_name, job]
    server: [exported_service, service]
  requests:
    <<: *traefik
    total: traefik_service_requests_total
    duration: traefik_service_request_duration_seconds
    where: service!~".*@internal", exported_service!~".*@internal", protocol!~"websocket|sse"

# The series belong to what is probed. The prober is nobody.
blackbox-probes:
  title: Blackbox probes
  labels: {namespace: *namespace, pod: *pod, service: *service, instance: *instance, probe: [target, instance]}
  signals:
    probe_success: min by($by)(last_over_time(probe_success[$recent]))
    probe_duration_seconds: max by($by)(last_over_time(probe_duration_seconds[$recent]))
    # A handshake that fails gives no expiry, so the last one that was seen counts.
    certificate_valid:
      role: own
      query: >-
        (min by($by)(last_over_time(probe_ssl_earliest_cert_expiry[6h])) > bool time())
        and min by($by)(last_over_time(probe_success[$recent]))

# A certificate belongs to the site that it is for. Of several the newest counts, as a replaced one may still be listed.
ingress-nginx-certificates:
  title: ingress-nginx's certificates
  labels: {namespace: [exported_namespace, namespace], site: [host]}
  signals:
    certificate_valid: >-
      max by($by)(last_over_time(nginx_ingress_controller_ssl_expire_time_seconds{host!="_"}[$recent])) > bool time()

traefik-certificates:
  title: Traefik's certificates
  labels: {site: [cn, sans]}
  signals:
    certificate_valid: max by($by)(last_over_time(traefik_tls_certs_not_after[$recent])) > bool time()

# It names no host, so ingress-nginx says it better. The time is 0 until a certificate is first issued.
cert-manager:
  title: cert-manager
  labels: {namespace: [exported_namespace, namespace], site: [name]}
  signals:
    certificate_valid: >-
      (max by($by)(last_over_time(certmanager_certificate_expiration_timestamp_seconds[$recent]) > 0) > bool time())
      unless on(cluster, name)
      label_replace(nginx_ingress_controller_ssl_expire_time_seconds, "name", "$1", "secret_name", "(.+)")

# Kubernetes's own clients have names such as `system:node:n1`, which are no sites.
x509:
  title: x509-certificate-exporter
  labels: {namespace: [secret_namespace], site: [subject_CN, secret_name]}
  signals:
    certificate_valid: max by($by)(last_over_time(x509_cert_not_after{subject_CN!~"system:.*"}[$recent])) > bool time()
