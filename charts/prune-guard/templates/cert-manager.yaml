{{- if and .Values.tls.certManager.enabled (not .Values.webhook.url) }}
{{- $name := include "prune-guard.name" . }}
{{- if not .Values.tls.certManager.issuerRef }}
{{- /* A CA of its own, because a self-signed leaf would change the caBundle at each renewal. */}}
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "prune-guard.metadata" (list . "-self-signed") }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "prune-guard.metadata" (list . "-issuer") }}
spec:
  isCA: true
  commonName: {{ $name }}-issuer
  secretName: {{ $name }}-issuer
  duration: 87600h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "prune-guard.metadata" (list . "-issuer") }}
spec:
  ca: {secretName: {{ $name }}-issuer}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "prune-guard.metadata" (list . "-tls") }}
spec:
  secretName: {{ include "prune-guard.tlsSecret" . }}
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- .Values.tls.certManager.issuerRef | default (dict "kind" "Issuer" "name" (printf "%s-issuer" $name)) | toYaml | nindent 4 }}
{{- end }}
