# For `python -m lab replay --config`: as if no profile knew the stacks' own software.
# Those of the platform stay: scrape targets, probes, processes, machines, containers and Kubernetes's objects.
# A pattern that matched the metrics themselves, as hotrod_* would, would hide them from the second look too.
sources:
  - exclude: [
      haproxy-*, flask-http, postgresql, pgbouncer-pools, redis,  # classic
      nginx-*, rabbitmq-*, mysql, collectd-memcached,             # queue
      otel-http*, otel-rpc*, otel-db-*,                           # deep
      hotrod_*/*, go,                                             # hotrod
      traefik-*, coredns,                                         # kubernetes, with postgresql and redis
    ]
