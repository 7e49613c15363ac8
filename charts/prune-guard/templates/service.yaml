{{- if not .Values.webhook.url }}
apiVersion: v1
kind: Service
{{ include "prune-guard.metadata" (list . "") }}
spec:
  selector:
    {{- include "prune-guard.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook, protocol: TCP}
    - {name: admin, port: {{ int .Values.adminPort }}, targetPort: admin, protocol: TCP}
{{- end }}
