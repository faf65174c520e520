apiVersion: v1
kind: Service
metadata:
  {{- include "rca-agent.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "rca-agent.labels" . | nindent 4 }}
  ports:
    - {name: http, port: 8790, targetPort: http}
