about: Policies need no tenants, and open the port behind the object store's Service.
include: [_stack.yaml]
steps:
- name: the store is in the cluster
  apply: [{apiVersion: v1, kind: Service, metadata: {name: objects, namespace: storage}, spec: {ports: [{name: api, port: 80, targetPort: s3}]}}]
  patch: {Secret/store: {stringData: {endpoint: "http://objects.storage.svc"}}}
- name: its Service leads nowhere yet
  patch:
    LokiStack/logs: {spec: {managementState: Managed, networkPolicies: {ruleSet: RestrictIngressEgress}, proxy: {httpsProxy: "http://out.example:3128"}}}
  expect:
    outcome: {waiting: EndpointSlice}
    children: []
    objects: {LokiStack/logs: {status: null}}
- name: it has endpoints
  apply:
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata: {name: objects-1, namespace: storage, labels: {kubernetes.io/service-name: objects}}
    addressType: IPv4
    endpoints: []
    ports: [{name: console, port: 9001}, {name: api, port: 9000}]
  expect:
    objects:
      LokiStack/logs: {status: {networkPolicyStatus: {objectStorageAllowedEgressPorts: {$exactly: [3128, 9000]}}}}
      NetworkPolicy/logs-default-deny: {spec: {policyTypes: [Ingress, Egress], ingress: null, egress: null}}
      NetworkPolicy/logs-loki-allow-bucket-egress: {spec: {egress: [{ports: [{port: 3128}, {port: 9000}]}]}}
      NetworkPolicy/logs-gateway-*: null
- name: turned off
  patch: {LokiStack/logs: {spec: {networkPolicies: {ruleSet: None}}}}
  expect: {objects: {NetworkPolicy/*: null}}
