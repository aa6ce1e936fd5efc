about: A change of the cluster's domain renews the leaves under the same CA, and restarts the Pods.
include: [_stack.yaml]
config: {featureGates: {httpEncryption: true, builtInCertManagement: {enabled: true}}}
steps:
- name: the default
  patch: {LokiStack/logs: {spec: {managementState: Managed}}}
  expect:
    objects:
      Secret/logs-querier-http:
        metadata: {annotations: {loki.grafana.com/certificate-hostnames: "logs-querier-http.default.svc,logs-querier-http.default.svc.cluster.local"}}
- name: another
  config: {clusterDomain: k8s.example}
  advance: 1m
  expect:
    unchanged: [Secret/logs-signing-ca]
    objects:
      Secret/logs-*-http: {data: {tls.crt: {$changed: true}}}
      Secret/logs-querier-http:
        metadata: {annotations: {loki.grafana.com/certificate-hostnames: "logs-querier-http.default.svc,logs-querier-http.default.svc.k8s.example"}}
      Deployment/*: {spec: {template: {$changed: true}}}
- name: no domain
  config: {clusterDomain: "a,b"}
  expect: {denied: [clusterDomain, is not a DNS domain]}
