{{- if and .Values.podDisruptionBudget.enabled (not .Values.webhook.url) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "prune-guard.metadata" (list . "") }}
spec:
  {{- /* Unlike minAvailable, this never blocks a drain when there is one replica. */}}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "prune-guard.selector" . | nindent 6 }}
{{- end }}
