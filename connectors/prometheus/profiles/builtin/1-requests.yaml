# Requests that a service answers.
#
# The files of this folder are read as one, in the order of their names; docs/reference/profiles.md explains the keys.
# Where two profiles have a signal of the same name for the same entity, the earlier one is read.
# A query runs only if the first metric in it exists. Under the series budget, a profile's last signals go first.
# gRPC's failures are those that OpenTelemetry holds against a server. A caller also counts being throttled.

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
    errors: ['response_code=~"5..|0"', 'grpc_response_status=~"2|4|12|13|14|15"']
    duration: istio_request_duration_milliseconds
    paired: true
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
    paired: true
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

flask-http:
  title: Flask
  gives: [requests]
  requests:
    duration: flask_http_request_duration_seconds
    errors: ['status=~"5.."']
    where: >-
      path!~"/(metrics|health(z|check|/.*)?|readyz?|livez|readiness|liveness)",
      endpoint!~"health(z|_?check)?|readyz?|livez|readiness|liveness"

django:
  title: Django
  gives: [requests]
  requests:
    total: django_http_responses_total_by_status_view_method_total
    duration: django_http_requests_latency_seconds_by_view_method
    errors: ['status=~"5.."']
    where: view!~"prometheus-django-metrics|.*health.*"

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
    # Go writes DeadlineExceeded; Python and Java write DEADLINE_EXCEEDED.
    errors: ['grpc_code=~"(?i)unknown|deadline_?exceeded|unimplemented|internal|unavailable|data_?loss"']
    where: &unary grpc_type!~"(?i).*stream(ing)?", grpc_service!="grpc.health.v1.Health"

grpc-otel:
  title: gRPC's own metrics
  gives: [requests]
  requests:
    duration: grpc_server_call_duration_seconds
    errors: ['grpc_status=~"UNKNOWN|DEADLINE_EXCEEDED|UNIMPLEMENTED|INTERNAL|UNAVAILABLE|DATA_LOSS"']
    where: grpc_method!~"grpc.health.*"

otel-rpc:
  title: OpenTelemetry RPC
  gives: [requests]
  requests:
    duration: rpc_server_call_duration_seconds
    errors: ['rpc_response_status_code=~"UNKNOWN|DEADLINE_EXCEEDED|UNIMPLEMENTED|INTERNAL|UNAVAILABLE|DATA_LOSS"']
    where: rpc_method!~"grpc.health.*"

otel-rpc-old:
  title: OpenTelemetry RPC, older names
  gives: [requests]
  requests:
    duration: rpc_server_duration_milliseconds
    milliseconds: true
    errors: ['rpc_grpc_status_code=~"2|4|12|13|14|15"']
    where: rpc_service!="grpc.health.v1.Health"

coredns:
  title: CoreDNS
  requests:
    total: coredns_dns_responses_total
    duration: coredns_dns_request_duration_seconds
    errors: ['rcode="SERVFAIL"']
    paired: true

# A watch or a shell lasts as long as its client likes. The buckets are too many to read.
apiserver:
  title: Kubernetes's API server
  requests:
    total: apiserver_request_total
    errors: ['code=~"5..|429"']
    where: verb!~"WATCH|CONNECT", subresource!~"log|exec|attach|portforward|proxy|/(ready|live|health)z"
  signals:
    latency_seconds: >-
      sum by($by)($rate(apiserver_request_duration_seconds_sum{verb!~"WATCH|CONNECT", subresource=~"|status"}[$window]))
      / (sum by($by)($rate(apiserver_request_duration_seconds_count{verb!~"WATCH|CONNECT", subresource=~"|status"}[$window])) > 0)

vllm:
  title: vLLM
  gives: [requests]
  requests:
    total: vllm:request_success_total
    duration: vllm:e2e_request_latency_seconds
    errors: ['finished_reason="error"']
    paired: true
  signals:
    queue_length: sum by($by)(last_over_time(vllm:num_requests_waiting[$recent]))
    first_token_latency_seconds: >-
      sum by($by)($rate(vllm:time_to_first_token_seconds_sum[$window]))
      / (sum by($by)($rate(vllm:time_to_first_token_seconds_count[$window])) > 0)
    kv_cache_used_ratio:
      - max by($by)(last_over_time(vllm:kv_cache_usage_perc[$recent]))
      - max by($by)(last_over_time(vllm:gpu_cache_usage_perc[$recent]))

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
    errors: ['status_code="STATUS_CODE_ERROR"', 'otel_status_code="ERROR"']
    duration: traces_span_metrics_duration_milliseconds
    paired: true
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
