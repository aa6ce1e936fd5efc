{{- $name := include "pintle.name" . }}
{{- with .Values.metrics }}
{{- if .enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "pintle.metadata" (list $ (printf "%s-metrics" $name)) | nindent 2 }}
    app.kubernetes.io/component: metrics
    pintle.dev/metrics-of: {{ $name | quote }}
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
  # Argo CD may rewrite app.kubernetes.io/instance.
  selector:
    matchLabels:
      pintle.dev/metrics-of: {{ $name | quote }}
  endpoints:
  # A parent's series carry the parent's namespace, which must not give way to the host's.
  - port: metrics
    interval: {{ .serviceMonitor.interval | quote }}
    honorLabels: true
    {{- if include "pintle.secureMetrics" $ }}
    scheme: https
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    tlsConfig: {insecureSkipVerify: true}
    {{- end }}
{{- end }}
{{- if and (include "pintle.secureMetrics" $) $.Values.rbac.create $.Values.rbac.clusterWide }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-metrics-reader
  labels:
    {{- include "pintle.labels" $ | nindent 4 }}
rules:
- {nonResourceURLs: [/metrics], verbs: [get]}
{{- end }}
{{- with .dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "pintle.metadata" (list $ (printf "%s-dashboard" $name)) | nindent 2 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  pintle.json: |
    {{- $.Files.Get "dashboard.json" | trim | nindent 4 }}
{{- end }}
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
