{{/* At most 50 characters, which leaves room for a suffix. */}}
{{- define "pintle.name" -}}
{{- $own := ternary .Release.Name (printf "%s-pintle" .Release.Name) (contains "pintle" .Release.Name) }}
{{- .Values.fullnameOverride | default $own | replace "." "-" | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "pintle.operatorName" -}}
{{- .Values.operatorName | default (include "pintle.name" .) }}
{{- end }}

{{- define "pintle.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "pintle.name" .) }}
{{- end }}

{{/* Of the Service and both configurations; the host derives its Secret's name from it too. */}}
{{- define "pintle.webhook" -}}
{{ include "pintle.name" . }}-webhook
{{- end }}

{{- define "pintle.entries" -}}
{{ include "pintle.name" . }}-entries
{{- end }}

{{/* Prints "true" unless it is turned off. `helm upgrade --reuse-values` leaves a newer value unset. */}}
{{- define "pintle.secureMetrics" -}}
{{- if and .Values.metrics.enabled (dig "secure" true .Values.metrics) }}true{{ end }}
{{- end }}

{{- define "pintle.selector" -}}
app.kubernetes.io/name: pintle
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "pintle.labels" -}}
{{ include "pintle.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- if .Values.helmLabels }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}
{{- end }}

{{/* The metadata of an object in the release's namespace. Takes the root and a name. */}}
{{- define "pintle.metadata" -}}
{{- $root := first . -}}
name: {{ last . | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "pintle.labels" $root | nindent 2 }}
{{- end }}

{{/* A JSON map from each enabled plugin of the bundle to its Plugin file, with the values merged in. */}}
{{- define "pintle.bundle" -}}
{{- $bundle := dict }}
{{- range $name, $values := .Values.plugins }}
  {{- $file := $.Files.Get (printf "plugins/%s.yaml" $name) }}
  {{- $own := omit $values "enabled" }}
  {{- if and $file $values.enabled }}
    {{- if and $.Values.trustedNamespaces (not (hasKey $own "trustedNamespaces")) }}
      {{- $_ := set $own "trustedNamespaces" $.Values.trustedNamespaces }}
    {{- end }}
    {{- $_ := set $bundle $name (mergeOverwrite (fromYaml $file) (dict "spec" (deepCopy $own))) }}
  {{- else if and (not $file) $own }}
    {{- fail (printf "plugins.%s is not in the bundle, so it takes only `enabled`; put the rest in its Plugin resource" $name) }}
  {{- end }}
{{- end }}
{{- toJson $bundle }}
{{- end }}

{{/* Prints "true" if every JSON pointer in .switches leads to something in .config that is not false or empty. */}}
{{- define "pintle.isOn" -}}
{{- $on := true }}
{{- range $pointer := .switches }}
  {{- $value := $.config }}
  {{- range rest (splitList "/" $pointer) }}
    {{- $value = get (ternary $value dict (kindIs "map" $value)) (. | replace "~1" "/" | replace "~0" "~") }}
  {{- end }}
  {{- $on = and $on (or (kindIs "float64" $value) (not (empty $value))) }}
{{- end }}
{{- if $on }}true{{ end }}
{{- end }}

{{/* A role and its binding to the host. Takes root, name, rules and, for a Role, namespace. */}}
{{- define "pintle.role" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := dict "name" .name "labels" (include "pintle.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- if .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
{{- range .rules }}
- {{ toJson . }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name | quote }}}
subjects:
- kind: ServiceAccount
  name: {{ include "pintle.serviceAccount" .root | quote }}
  namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
{{- end }}
