about: A Pod learns its zone from its Node, and the stack says when no Node has one.
include: [_stack.yaml]
steps:
- name: a Pod is pending
  apply:
  - {apiVersion: v1, kind: Node, metadata: {name: loki-zones, labels: {example.com/hall: east}}}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: logs-ingester-0
      annotations: {loki.grafana.com/availability-zone-labels: "example.com/hall,example.com/rack"}
      labels:
        loki.grafana.com/zone-aware: enabled
        app.kubernetes.io/name: lokistack
        app.kubernetes.io/instance: logs
        app.kubernetes.io/component: ingester
        app.kubernetes.io/managed-by: lokistack-controller
        app.kubernetes.io/created-by: lokistack-controller
    spec: {nodeName: loki-zones, containers: [{name: loki, image: loki}]}
    status: {phase: Pending}
- name: no Node has both labels
  patch:
    LokiStack/logs: {spec: {managementState: Managed, replication: {zones: [{topologyKey: example.com/hall}, {topologyKey: example.com/rack}]}}}
  expect:
    unchanged: [Pod/*]
    objects:
      LokiStack/logs: {status: {storage: {credentialMode: static}, conditions: [{reason: ReasonZoneAwareNodesMissing, status: "True"}]}}
      StatefulSet/logs-compactor: {spec: {template: {spec: {volumes: {$not: [{name: zone}]}, topologySpreadConstraints: null}}}}
      StatefulSet/logs-ingester:
        spec:
          template:
            spec:
              topologySpreadConstraints: {$length: 2}
              # The image has no shell, so the kubelet does the waiting.
              initContainers: null
              containers: [{volumeMounts: [{name: zone, subPathExpr: $(INSTANCE_AVAILABILITY_ZONE)}]}]
- name: the Node gets the other
  patch: {Node/loki-zones: {metadata: {labels: {example.com/rack: r4}}}}
  expect:
    objects:
      Pod/logs-ingester-0: {metadata: {annotations: {loki.grafana.com/availability-zone: east_r4}}}
      LokiStack/logs: {status: {conditions: [{type: Pending, status: "True"}]}}
- name: the Pod keeps its zone when the label goes
  patch: {Node/loki-zones: {metadata: {labels: {example.com/rack: null}}}}
  expect: {unchanged: [Pod/*]}
