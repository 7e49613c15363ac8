{{- if and .Values.networkPolicy.enabled (not .Values.webhook.url) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "prune-guard.metadata" (list . "") }}
spec:
  podSelector:
    matchLabels:
      {{- include "prune-guard.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $port, $peers := dict "webhook" .Values.networkPolicy.webhookFrom "admin" .Values.networkPolicy.adminFrom }}
    - ports:
        - {port: {{ $port }}, protocol: TCP}
      {{- with $peers }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
