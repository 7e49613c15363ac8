{{- $header := dict "apiVersion" "prune-guard.dev/v1alpha1" "kind" "Policy" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: prune-guard-policy
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "prune-guard.labels" . | nindent 4 }}
data:
  policy.yaml: |
    {{- merge (deepCopy (.Values.policy | default dict)) $header | toYaml | nindent 4 }}
