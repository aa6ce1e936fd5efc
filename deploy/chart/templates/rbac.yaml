{{- $name := include "pintle.name" . }}
{{- if not .Values.rbac.clusterWide }}
  {{- if or (not .Values.watchNamespaces) .Values.installCRDs .Values.webhook.enabled }}
    {{- fail "rbac.clusterWide=false needs watchNamespaces, installCRDs=false and webhook.enabled=false" }}
  {{- end }}
{{- end }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "pintle.metadata" (list . (include "pintle.serviceAccount" .)) | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- if .Values.rbac.create }}
  {{- $own := tpl (.Files.Get "host-rules.yaml") . | fromYaml }}
  {{- include "pintle.role" (dict "root" . "name" $name "rules" $own.namespace "namespace" .Release.Namespace) }}
  {{- if .Values.rbac.clusterWide }}
    {{- include "pintle.role" (dict "root" . "name" $name "rules" $own.cluster) }}
    {{- include "pintle.role" (dict "root" . "name" (include "pintle.entries" .) "rules" $own.entries) }}
  {{- end }}

  {{- range $plugin, $file := include "pintle.bundle" . | fromJson }}
    {{- $cluster := list }}
    {{- $namespaced := list }}
    {{- /* The last good revision goes on serving until the new one has passed, so it keeps its rights. */}}
    {{- $stored := lookup "v1" "ConfigMap" $.Release.Namespace (printf "%s-rollout-%s" (include "pintle.operatorName" $) $plugin) }}
    {{- $stable := dig "data" "record" "{}" $stored | fromJson | dig "stable" "spec" "config" dict }}
    {{- range $.Files.Get (printf "rules/%s.yaml" $plugin) | fromYamlArray }}
      {{- $on := include "pintle.isOn" (dict "config" (dig "spec" "config" dict $file) "switches" .when) }}
      {{- $on = or $on (include "pintle.isOn" (dict "config" $stable "switches" .when)) }}
      {{- if and $on (or $.Values.installCRDs (ne .scope "crds")) }}
        {{- if and $.Values.watchNamespaces (eq .scope "namespace") }}
          {{- $namespaced = append $namespaced .rule }}
        {{- else }}
          {{- $cluster = append $cluster .rule }}
        {{- end }}
      {{- end }}
    {{- end }}
    {{- $role := dict "root" $ "name" (printf "%s-%s" $name $plugin) }}
    {{- if $.Values.rbac.clusterWide }}
      {{- include "pintle.role" (merge (dict "rules" (uniq $cluster)) $role) }}
    {{- end }}
    {{- range $.Values.watchNamespaces }}
      {{- include "pintle.role" (merge (dict "rules" (uniq $namespaced) "namespace" .) $role) }}
    {{- end }}
  {{- end }}
{{- end }}
