# What the host needs for itself, whichever plugins it runs. templates/rbac.yaml renders this file.
namespace:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "pintle.operatorName" . | quote }}]
  verbs: [get, watch, update]
# The records of rollouts and deletion brakes, and the components of the last good revisions.
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch, delete]}
# The moves of a rollout that has no Plugin.
- {apiGroups: [""], resources: [events], verbs: [get, create, patch]}
# A Plugin's pull Secrets.
- {apiGroups: [""], resources: [secrets], verbs: [get]}
{{- if .Values.webhook.enabled }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "pintle.webhook" . }}-tls]
  verbs: [get, list, watch, update, patch]
{{- end }}

cluster:
- {apiGroups: [pintle.dev], resources: [plugins], verbs: [get, list, watch, patch]}
- {apiGroups: [pintle.dev], resources: [plugins/status], verbs: [patch]}
# The moves of a rollout. Events about a Plugin are in the namespace `default`.
- {apiGroups: [""], resources: [events], verbs: [get, create, patch]}
# To notice at once that a kind has come or gone.
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
{{- if include "pintle.secureMetrics" . }}
# To learn who asks for the metrics, and whether they may.
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}
{{- if .Values.installCRDs }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [plugins.pintle.dev]
  verbs: [create, patch]
{{- end }}
{{- if .Values.webhook.enabled }}
# Without `create`, a host that is shutting down cannot bring back what was uninstalled.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [{{ include "pintle.webhook" . | quote }}]
  verbs: [get, list, watch, patch]
{{- end }}

# The Plugins that report on the bundle. This role owns them, so they go when it does.
entries:
- {apiGroups: [pintle.dev], resources: [plugins], verbs: [create, delete]}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [{{ include "pintle.entries" . | quote }}]
  verbs: [get]
