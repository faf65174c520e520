global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml, host-rules.yml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  - job_name: cadvisor
    static_configs: [{targets: ["cadvisor:8080"]}]
  - job_name: node
    static_configs: [{targets: ["node-exporter:9100"]}]
  - job_name: rca-agent
    authorization:
      credentials_file: /run/secrets/rca_agent_token
    static_configs: [{targets: ["rca-agent:8790"]}]
