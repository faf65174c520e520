{{- define "rca-agent.name" -}}
{{ contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "rca-agent.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "rca-agent.metadata" -}}
name: {{ include "rca-agent.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "rca-agent.labels" . | nindent 2 }}
{{- end }}

{{- define "rca-agent.tokenSecret" -}}
{{ .Values.tokenSecret | default (include "rca-agent.name" .) }}
{{- end }}

{{- define "rca-agent.scheme" -}}
{{ if dig "daemon" "tls_cert_file" "" .Values.config }}https{{ else }}http{{ end }}
{{- end }}
