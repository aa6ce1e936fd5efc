# A running stack with a gateway, a ruler, policies and monitoring.
include: [_stack.yaml]
serve: [ServiceMonitor, PrometheusRule]
config: {featureGates: {serviceMonitors: true, lokiStackAlerts: true}}
given:
- {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {clientID: storefront, clientSecret: first-secret}}
steps:
- name: create
  patch:
    LokiStack/logs:
      spec:
        managementState: Managed
        networkPolicies: {ruleSet: RestrictIngressEgress}
        rules: {enabled: true, selector: {}}
        tenants:
          mode: dynamic
          authentication: [{tenantName: shop, tenantId: "007", oidc: {issuerURL: "https://id.example", secret: {name: login}}}]
          authorization: {opa: {url: "https://opa.example"}}
  expect: {outcome: complete}
