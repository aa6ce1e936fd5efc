{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "pintle.metadata" (list $ (include "pintle.name" $)) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "pintle.selector" $ | nindent 6 }}
  policyTypes: [Ingress]
  {{- $rules := list }}
  {{- /* A rule with no peers would let everyone in. */}}
  {{- if and $.Values.metrics.enabled .metricsFrom }}
    {{- $rules = append $rules (dict "ports" (list (dict "port" $.Values.metrics.port)) "from" .metricsFrom) }}
  {{- end }}
  {{- if $.Values.webhook.enabled }}
    {{- $rule := dict "ports" (list (dict "port" $.Values.webhook.port)) }}
    {{- with .webhookFrom }}{{ $_ := set $rule "from" . }}{{ end }}
    {{- $rules = append $rules $rule }}
  {{- end }}
  {{- with $rules }}
  ingress:
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
{{- end }}
