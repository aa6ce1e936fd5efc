{{- if .Values.webhook.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "pintle.metadata" (list . (include "pintle.webhook" .)) | nindent 2 }}
spec:
  selector:
    {{- include "pintle.selector" . | nindent 4 }}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
---
# The host keeps its certificate here.
apiVersion: v1
kind: Secret
metadata:
  {{- include "pintle.metadata" (list . (printf "%s-tls" (include "pintle.webhook" .))) | nindent 2 }}
{{- range list "Mutating" "Validating" }}
---
# The host fills in the webhooks. The object is here so that uninstalling removes it.
apiVersion: admissionregistration.k8s.io/v1
kind: {{ . }}WebhookConfiguration
metadata:
  name: {{ include "pintle.webhook" $ | quote }}
  labels:
    {{- include "pintle.labels" $ | nindent 4 }}
{{- end }}
{{- end }}
