# Something for rca-agent to explain. Add your own rules here.
groups:
  - name: host
    rules:
      - alert: HostBusy
        expr: 1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[1m])) > 0.8
        for: 2m
      - alert: HostLowOnMemory
        expr: 1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes > 0.9
        for: 2m
