# For `promtool test rules`: a healthy daemon raises nothing, and each kind of trouble raises its own alert.
rule_files: [../../deploy/prometheus/rules.yml]
tests:
  - name: healthy
    interval: 1m
    input_series:
      - {series: 'up{job="rca-agent"}', values: 1x240}
      - {series: 'rca_agent_http_responses_total{code="200"}', values: 0+5x240}
      - {series: 'rca_agent_http_responses_total{code="503"}', values: 0x229 1x10}
      - {series: rca_agent_data_age_seconds, values: 30x240}
      - {series: rca_agent_problems, values: 0x220 1x19}
      - {series: rca_agent_graph_age_seconds, values: 600x240}
      - {series: 'rca_agent_job_failures_total{task="refresh"}', values: 0x229 1x10}
      - {series: rca_agent_queue_length, values: 0x232 500x7}
      - {series: rca_agent_dropped_series, values: 0x240}
      - {series: rca_agent_config_reload_successful, values: 1x240}
      - {series: 'rca_agent_notifications_pending{channel="slack"}', values: 0x232 1x7}
      - {series: rca_agent_watchdog_timestamp_seconds, values: 0x240}
    promql_expr_test:
      - {eval_time: 4h, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
  - name: never scraped
    promql_expr_test:
      - eval_time: 10m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="RcaAgentDown"}', value: 1}]
  - name: everything wrong
    interval: 1m
    input_series:
      - {series: 'up{job="rca-agent"}', values: 0x240}
      - {series: 'rca_agent_http_responses_total{code="503"}', values: 0+5x240}
      - {series: rca_agent_data_age_seconds, values: 0+60x240}
      - {series: rca_agent_problems, values: 1x240}
      - {series: rca_agent_graph_age_seconds, values: 0+60x240}
      - {series: 'rca_agent_job_failures_total{task="refresh"}', values: 0+2x240}
      - {series: rca_agent_queue_length, values: 50x240}
      - {series: rca_agent_dropped_series, values: 900x240}
      - {series: rca_agent_config_reload_successful, values: 0x240}
      - {series: 'rca_agent_notifications_pending{channel="slack"}', values: 1x240}
      - {series: rca_agent_watchdog_timestamp_seconds, values: 60x240}
    promql_expr_test:
      - eval_time: 4h
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="RcaAgentDown"}', value: 1}
          - {labels: '{alertname="RcaAgentRefusingRequests"}', value: 1}
          - {labels: '{alertname="RcaAgentDataStale"}', value: 1}
          - {labels: '{alertname="RcaAgentNeedsAttention"}', value: 1}
          - {labels: '{alertname="RcaAgentGraphStale"}', value: 1}
          - {labels: '{alertname="RcaAgentTaskFailing"}', value: 1}
          - {labels: '{alertname="RcaAgentBacklog"}', value: 1}
          - {labels: '{alertname="RcaAgentDroppingSeries"}', value: 1}
          - {labels: '{alertname="RcaAgentConfigRejected"}', value: 1}
          - {labels: '{alertname="RcaAgentNotificationsStuck"}', value: 1}
          - {labels: '{alertname="RcaAgentRouteBroken"}', value: 1}
