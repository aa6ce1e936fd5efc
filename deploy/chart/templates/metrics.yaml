{{- $name := include "pintle.name" . }}
{{- with .Values.metrics }}
{{- if .enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "pintle.metadata" (list $ (printf "%s-metrics" $name)) | nindent 2 }}
    app.kubernetes.io/component: metrics
spec:
  selector:
    {{- include "pintle.selector" $ | nindent 4 }}
  ports:
  - {name: metrics, port: {{ .port }}, targetPort: metrics}
{{- if and .serviceMonitor.enabled ($.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/ServiceMonitor") }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "pintle.metadata" (list $ $name) | nindent 2 }}
    {{- with .serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "pintle.selector" $ | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
  # A parent's series carry the parent's namespace, which must not give way to the host's.
  - {port: metrics, interval: {{ .serviceMonitor.interval | quote }}, honorLabels: true}
{{- end }}
{{- if and .rules.enabled ($.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PrometheusRule") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "pintle.metadata" (list $ $name) | nindent 2 }}
    {{- with .rules.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- $.Files.Get "alerts.yaml" | replace "job=\"pintle-metrics\"" (printf "job=\"%s-metrics\"" $name) | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
