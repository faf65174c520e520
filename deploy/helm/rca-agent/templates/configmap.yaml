{{- if not (or .Values.prometheus .Values.config.sources) }}
{{- fail "name the Prometheus to read: --set prometheus=http://HOST:9090" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rca-agent.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "rca-agent.config" . | nindent 4 }}
