{{- /* The metadata of a monitoring object. Takes a list: the root context, a suffix and more labels. */}}
{{- define "prune-guard.monitoringMetadata" -}}
metadata:
  name: {{ include "prune-guard.name" (first .) }}{{ index . 1 }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels:
    {{- merge (include "prune-guard.labels" (first .) | fromYaml) (last .) | toYaml | nindent 4 }}
{{- end }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
{{- if $.Values.webhook.url }}
{{- fail "monitoring.serviceMonitor needs the chart's Service, and with webhook.url there is none" }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "prune-guard.monitoringMetadata" (list $ "" .labels) }}
spec:
  selector:
    matchLabels:
      {{- include "prune-guard.selector" $ | nindent 6 }}
  endpoints:
    - {port: admin, path: /metrics, interval: {{ .interval | quote }}}
{{- end }}
{{- end }}
{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
{{- $rules := $.Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{- $page := .runbookUrl }}
{{- range (first $rules.groups).rules }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $page (lower .alert)) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "prune-guard.monitoringMetadata" (list $ "" .labels) }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "prune-guard.monitoringMetadata" (list $ "-dashboard" .labels) }}
data:
  prune-guard.json: |
    {{- $.Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
