groups:
- name: lab
  rules:
  - expr: histogram_quantile(0.95, sum by (job, le) (rate(http_server_request_duration_seconds_bucket{job="gateway"}[20s])))
    record: job:request_latency_seconds:p95
  - alert: HighLatency
    expr: job:request_latency_seconds:p95 > 0.518
    for: 6s
    labels:
      severity: critical
  - expr: (sum(rate(http_server_request_duration_seconds_count{job="gateway",http_response_status_code=~"5.."}[10s]))
      or vector(0)) / sum(rate(http_server_request_duration_seconds_count{job="gateway"}[10s]))
    labels:
      sloth_id: gateway-availability
      sloth_service: gateway
      sloth_slo: availability
      sloth_window: 10s
    record: slo:sli_error:ratio_rate10s
  - expr: (sum(rate(http_server_request_duration_seconds_count{job="gateway",http_response_status_code=~"5.."}[20s]))
      or vector(0)) / sum(rate(http_server_request_duration_seconds_count{job="gateway"}[20s]))
    labels:
      sloth_id: gateway-availability
      sloth_service: gateway
      sloth_slo: availability
      sloth_window: 20s
    record: slo:sli_error:ratio_rate20s
  - expr: (sum(rate(http_server_request_duration_seconds_count{job="gateway",http_response_status_code=~"5.."}[30s]))
      or vector(0)) / sum(rate(http_server_request_duration_seconds_count{job="gateway"}[30s]))
    labels:
      sloth_id: gateway-availability
      sloth_service: gateway
      sloth_slo: availability
      sloth_window: 30s
    record: slo:sli_error:ratio_rate30s
  - expr: (sum(rate(http_server_request_duration_seconds_count{job="gateway",http_response_status_code=~"5.."}[1m]))
      or vector(0)) / sum(rate(http_server_request_duration_seconds_count{job="gateway"}[1m]))
    labels:
      sloth_id: gateway-availability
      sloth_service: gateway
      sloth_slo: availability
      sloth_window: 1m
    record: slo:sli_error:ratio_rate1m
  - alert: ErrorBudgetBurn
    expr: (max(slo:sli_error:ratio_rate10s{sloth_id="gateway-availability"} > (14.4
      * 0.005)) without (sloth_window) and max(slo:sli_error:ratio_rate30s{sloth_id="gateway-availability"}
      > (14.4 * 0.005)) without (sloth_window)) or (max(slo:sli_error:ratio_rate20s{sloth_id="gateway-availability"}
      > (6 * 0.005)) without (sloth_window) and max(slo:sli_error:ratio_rate1m{sloth_id="gateway-availability"}
      > (6 * 0.005)) without (sloth_window))
    for: 4s
    labels:
      severity: critical
  - alert: TargetDown
    expr: up{job=~".+"} == 0
    for: 16s
    labels:
      severity: warning
