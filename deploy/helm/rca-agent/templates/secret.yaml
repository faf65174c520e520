{{- if not .Values.tokenSecret }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace (include "rca-agent.name" .) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "rca-agent.metadata" . | nindent 2 }}
data:
  token: {{ dig "data" "token" (randAlphaNum 40 | b64enc) $existing | quote }}
{{- end }}
