groups:
- name: lab
  rules:
  - expr: histogram_quantile(0.95, sum by (job, le) (rate(hotrod_frontend_request_latency_bucket{job="frontend"}[20s])))
    record: job:request_latency_seconds:p95
  - alert: HighLatency
    expr: job:request_latency_seconds:p95 > 1.2
    for: 6s
    labels:
      severity: critical
  - expr: (sum(rate(hotrod_frontend_http_requests_total{job="frontend",status_code="5xx"}[10s]))
      or vector(0)) / sum(rate(hotrod_frontend_http_requests_total{job="frontend"}[10s]))
    labels:
      sloth_id: frontend-availability
      sloth_service: frontend
      sloth_slo: availability
      sloth_window: 10s
    record: slo:sli_error:ratio_rate10s
  - expr: (sum(rate(hotrod_frontend_http_requests_total{job="frontend",status_code="5xx"}[20s]))
      or vector(0)) / sum(rate(hotrod_frontend_http_requests_total{job="frontend"}[20s]))
    labels:
      sloth_id: frontend-availability
      sloth_service: frontend
      sloth_slo: availability
      sloth_window: 20s
    record: slo:sli_error:ratio_rate20s
  - expr: (sum(rate(hotrod_frontend_http_requests_total{job="frontend",status_code="5xx"}[30s]))
      or vector(0)) / sum(rate(hotrod_frontend_http_requests_total{job="frontend"}[30s]))
    labels:
      sloth_id: frontend-availability
      sloth_service: frontend
      sloth_slo: availability
      sloth_window: 30s
    record: slo:sli_error:ratio_rate30s
  - expr: (sum(rate(hotrod_frontend_http_requests_total{job="frontend",status_code="5xx"}[1m]))
      or vector(0)) / sum(rate(hotrod_frontend_http_requests_total{job="frontend"}[1m]))
    labels:
      sloth_id: frontend-availability
      sloth_service: frontend
      sloth_slo: availability
      sloth_window: 1m
    record: slo:sli_error:ratio_rate1m
  - alert: ErrorBudgetBurn
    expr: (max(slo:sli_error:ratio_rate10s{sloth_id="frontend-availability"} > (14.4
      * 0.005)) without (sloth_window) and max(slo:sli_error:ratio_rate30s{sloth_id="frontend-availability"}
      > (14.4 * 0.005)) without (sloth_window)) or (max(slo:sli_error:ratio_rate20s{sloth_id="frontend-availability"}
      > (6 * 0.005)) without (sloth_window) and max(slo:sli_error:ratio_rate1m{sloth_id="frontend-availability"}
      > (6 * 0.005)) without (sloth_window))
    for: 4s
    labels:
      severity: critical
  - alert: ProbeFailed
    expr: probe_success == 0
    for: 10s
    labels:
      severity: critical
  - alert: TargetDown
    expr: up{job=~"frontend|customer|driver|route"} == 0
    for: 16s
    labels:
      severity: warning
