# Alerts about rca-agent itself, scraped as job "rca-agent". None is worth waking someone.
groups:
  - name: rca-agent
    rules:
      - alert: RcaAgentDown
        expr: up{job="rca-agent"} == 0 or absent(up{job="rca-agent"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: rca-agent cannot be scraped. Check that it runs and that Prometheus sends its token.
      - alert: RcaAgentRefusingRequests
        expr: rate(rca_agent_http_responses_total{code=~"401|413|5.."}[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: rca-agent keeps answering {{ $labels.code }}. Check the sender's token, max_body and free disk.
      - alert: RcaAgentDataStale
        expr: rca_agent_data_age_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: rca-agent has had no new samples for 15 minutes. Its status page says why.
      - alert: RcaAgentNeedsAttention
        expr: rca_agent_problems > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: rca-agent has had a problem for 30 minutes. Its status page names it, with the remedy.
      - alert: RcaAgentGraphStale
        expr: rca_agent_graph_age_seconds > 2 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: rca-agent has learned no graph for two hours. Raise its budget or read fewer series.
      - alert: RcaAgentTaskFailing
        expr: increase(rca_agent_job_failures_total[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: rca-agent's {{ $labels.task }} task keeps failing. Its log says why.
      - alert: RcaAgentBacklog
        expr: min_over_time(rca_agent_queue_length[15m]) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Incidents wait for rca-agent's analysis. Check that it reaches Prometheus and has CPU.
      - alert: RcaAgentDroppingSeries
        expr: rca_agent_dropped_series > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: rca-agent leaves out series, so it may miss a cause. Raise daemon.budget.memory.
      - alert: RcaAgentConfigRejected
        expr: rca_agent_config_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: rca-agent refused its new settings and runs on the old ones. Fix them before it restarts.
      - alert: RcaAgentNotificationsStuck
        expr: rca_agent_notifications_pending > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: rca-agent cannot deliver to {{ $labels.channel }}. Its status page has the error.
      - alert: RcaAgentRouteBroken
        # Silent where no Watchdog alert has ever arrived.
        expr: time() - (rca_agent_watchdog_timestamp_seconds > 0) > 3 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The Watchdog alert no longer reaches rca-agent. Check Alertmanager's route.
