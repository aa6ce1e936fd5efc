serve: [Route, DNS, Proxy, APIServer, ServiceMonitor, PrometheusRule]
config:
  featureGates:
    lokiStackGateway: true
    serviceMonitors: true
    httpEncryption: true
    openshift: {enabled: true, servingCertsService: true, clusterTLSPolicy: true, clusterProxy: true}
given:
- {apiVersion: config.openshift.io/v1, kind: DNS, metadata: {name: cluster}, spec: {baseDomain: ocp.example}}
- {apiVersion: v1, kind: Service, metadata: {name: alertmanager-operated, namespace: openshift-monitoring}, spec: {clusterIP: None}}
