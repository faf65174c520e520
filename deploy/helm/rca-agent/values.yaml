image:
  repository: "" # required: where you pushed the image built from deploy/docker/Dockerfile
  tag: "" # by default the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# The Prometheus to read. Required unless `config` lists sources.
prometheus: ""

# Any settings of config.yaml.
config:
  daemon:
    budget:
      cpus: 1
      memory: 2GiB # at most resources.limits.memory; docs/how-to/scale.md says how many series it holds

resources:
  requests: {cpu: 250m, memory: 1Gi}
  limits: {cpu: 2, memory: 2Gi}

# A Secret with the key `token`, and if you like `send-token` and `read-token`.
# By default one with all three is generated, and kept across upgrades.
tokenSecret: ""

# For secrets and certificates that `config` refers to.
env: []
volumes: []
volumeMounts: []

storage:
  # By default 4Gi, or on an upgrade what it was, since a StatefulSet's cannot change.
  # Keep it well above daemon.retention.size and cases_size together, which are 1GiB each, plus the cached
  # window, which takes about a tenth of daemon.budget.memory and is dropped when under 256MiB are free.
  size: ""
  className: "" # by default the cluster's

# Read calls and changes from the API server. It needs an account of its own, which gets a role to list and watch.
# The role is for the whole cluster, or for each of config.kubernetes.namespaces.
kubernetes:
  read: false

# For that, or for the daemon's workload identity. Dask's pods do not get it.
serviceAccount:
  create: false
  name: "" # by default the release's if it is created, and else the namespace's default account
  annotations: {} # such as eks.amazonaws.com/role-arn
  mountToken: false # only for a Prometheus that takes Kubernetes' own tokens

# Laid over the chart's own: user, group and fsGroup 10001, or on OpenShift those that it assigns.
podSecurityContext: {}

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {} # what your Prometheus selects, such as release: kube-prometheus-stack
  tokenKey: "" # by default read-token, or token if tokenSecret is set
  tlsConfig: {} # how to trust the daemon, if it serves HTTPS
prometheusRule:
  rules: "" # --set-file prometheusRule.rules=deploy/prometheus/rules.yml
  labels: {}

# Learn graphs on a Dask cluster. Its only guard is a NetworkPolicy, so your network must enforce those.
dask:
  workers: 0
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {cpu: 1, memory: 1Gi}

nodeSelector: {}
tolerations: []
