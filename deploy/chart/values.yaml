# The plugins to run. Each one that is enabled gets its RBAC, and takes over its kinds at once, so
# stop the operator that it replaces first. Any key beside `enabled` is a field of the Plugin's
# spec, such as `config` or `rollout`, and is merged over the bundle's. A change is checked first,
# goes out in steps, and is rolled back if it fails: follow it with `pintle rollout status NAME`.
#
# A name that is not in the bundle lets a Plugin resource of that name run. Grant its access with
# `pintle rbac`.
plugins:
  aks: {enabled: false}
  glance: {enabled: false}
  jaeger: {enabled: false}
  loki: {enabled: false}
  maps: {enabled: false}
# The namespaces whose parents may reach into others, and get cluster-wide rights: a list of names,
# or "*". It is for each plugin that has no `trustedNamespaces` of its own.
trustedNamespaces: []

image:
  # Where you pushed the image built from deploy/Containerfile.
  repository: pintle
  # Default: the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads; the others wait with a warm cache. All answer webhooks.
replicas: 2
# Empty is all namespaces.
watchNamespaces: []
# Create missing CRDs and update those that Pintle created. Another's is never replaced.
installCRDs: true
# The host's identity, and the name of its Lease. Default: the name of the Deployment.
operatorName: ""

rbac:
  create: true
  # With false there are only Roles, in watchNamespaces and the release's namespace. That needs
  # installCRDs and webhook.enabled to be false, and leaves out Plugin resources.
  clusterWide: true
serviceAccount:
  create: true
  # Default: the name of the Deployment.
  name: ""
  annotations: {}

# Of the three listeners. Use "[::]" where Pods have IPv6 addresses.
listenAddress: 0.0.0.0
webhook:
  enabled: true
  port: 9443
  # For an API server that cannot reach Services: the URL at which it can reach the host.
  url: ""
health:
  port: 8081
metrics:
  enabled: true
  port: 8080
  # HTTPS, and only for a token whose user may get /metrics, as the ClusterRole NAME-metrics-reader allows.
  secure: true
  # These two are created only where the Prometheus Operator's kinds are served.
  serviceMonitor: {enabled: true, interval: 30s, labels: {}}
  rules: {enabled: true, labels: {}}
  # A ConfigMap with the Grafana dashboard. Grafana's sidecar finds it by this label.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}, annotations: {}}
# Lets nothing reach the Pods but these, and the kubelet's probes. Each is a list of a NetworkPolicy's peers.
networkPolicy:
  enabled: false
  metricsFrom:
  - namespaceSelector: {matchLabels: {metrics: enabled}}
  # The API server's addresses, as an ipBlock. Empty is anyone.
  webhookFrom: []
log:
  level: info
  format: json
tracing:
  # An OTLP/HTTP receiver, such as http://collector.observability:4318. OTEL_EXPORTER_OTLP_ENDPOINT works too.
  endpoint: ""

# The host needs little. The limit leaves room to compile a plugin that is swapped in.
resources:
  requests: {cpu: 50m, memory: 96Mi}
  limits: {memory: 1Gi}
# Holds the compiled code of plugins that are not in the image.
cacheSize: 1Gi
podDisruptionBudget:
  enabled: true

# Set runAsUser and runAsGroup to null where the platform assigns them, as OpenShift does.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
# Default: prefer a different node for each replica.
affinity: {}
priorityClassName: ""
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
fullnameOverride: ""
# False leaves out the labels that name Helm, for manifests that are applied without it.
helmLabels: true
# For a parent chart's `condition: pintle.enabled`. This chart does not read it.
enabled: true
