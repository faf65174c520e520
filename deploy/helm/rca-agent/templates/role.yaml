{{- if (.Values.kubernetes).read }}
{{- if eq (include "rca-agent.serviceAccount" .) "default" }}
{{- fail "other pods share the default account, so it is given no role: --set serviceAccount.create=true" }}
{{- end }}
{{- range dig "kubernetes" "namespaces" list .Values.config | default (list "") }}
{{- $kind := empty . | ternary "ClusterRole" "Role" }}
{{- $name := printf "%s-%s" $.Release.Namespace (include "rca-agent.name" $) }}
{{- $metadata := dict "name" $name "labels" (include "rca-agent.labels" $ | fromYaml) }}
{{- if . }}{{ $metadata = set $metadata "namespace" (toString .) }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ toJson $metadata }}
rules:
  - {apiGroups: [""], resources: [{{ if not . }}nodes, {{ end }}pods, services, configmaps, events], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "rca-agent.serviceAccount" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
{{- end }}
