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

{{- define "rca-agent.daskLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}-dask
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "rca-agent.scheduler" -}}
tcp://{{ include "rca-agent.name" . }}-scheduler:8786
{{- end }}

{{- define "rca-agent.config" -}}
{{- $config := deepCopy .Values.config }}
{{- if .Values.dask.workers }}
{{- $config = merge $config (dict "cluster" (dict "scheduler" (include "rca-agent.scheduler" .))) }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{- define "rca-agent.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "rca-agent.container" -}}
image: "{{ required "name your image: --set image.repository=REGISTRY/rca-agent" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
