about: A stack comes up, is resized, and goes.
include: [_stack.yaml]
steps:
- name: create
  patch: {LokiStack/logs: {spec: {managementState: Managed}}}
  expect:
    outcome: complete
    healthy: false
    children: [ConfigMap/logs-config, ServiceAccount/logs, Service/logs-*, PodDisruptionBudget/logs-*, Deployment/logs-*, StatefulSet/logs-*]
    objects:
      StatefulSet/logs-ruler: null
      Deployment/logs-gateway: null
      ConfigMap/logs-config:
        data:
          config.yaml:
            $yaml:
              common: {storage: {object_store: {s3: {endpoint: "objects.example:9000", secret_access_key: "${AWS_ACCESS_KEY_SECRET}"}}}}
              limits_config: {discover_service_name: {$exactly: []}, max_global_streams_per_user: 0}
              distributor: null
      LokiStack/logs:
        status:
          storage: {credentialMode: static, schemas: [{version: v13}]}
          conditions:
            $not: [{type: Ready, status: "True"}]
- name: with no Pods it is pending
  ready: [StatefulSet/*, Deployment/*]
  expect:
    healthy: false
    objects:
      LokiStack/logs:
        status:
          conditions:
          - {type: Pending, status: "True", message: {$contains: "no Pod yet: compactor, distributor"}}
          - {reason: InsufficientIngesterReplicas, status: "True"}
- name: one component is ready, and the others have no Pod
  apply:
  - &pod
    apiVersion: v1
    kind: Pod
    metadata:
      name: logs-index-gateway-0
      labels: &labels
        app.kubernetes.io/name: lokistack
        app.kubernetes.io/instance: logs
        app.kubernetes.io/component: index-gateway
        app.kubernetes.io/managed-by: lokistack-controller
        app.kubernetes.io/created-by: lokistack-controller
    spec: {containers: [{name: loki, image: loki}]}
    status: {phase: Running}
  expect:
    unchanged: [StatefulSet/*, Deployment/*]
    objects:
      LokiStack/logs:
        status:
          components: {indexGateway: {Ready: [logs-index-gateway-0]}}
          conditions: [{type: Pending, status: "True", message: {$contains: "distributor, ingester"}}]
# A condition that has ended keeps its last message, so the last Pod gets ready in a step of its own.
- name: all but one are ready
  apply:
  - {<<: *pod, metadata: {name: logs-compactor-0, labels: {<<: *labels, app.kubernetes.io/component: compactor}}}
  - {<<: *pod, metadata: {name: logs-distributor-0, labels: {<<: *labels, app.kubernetes.io/component: distributor}}}
  - {<<: *pod, metadata: {name: logs-ingester-0, labels: {<<: *labels, app.kubernetes.io/component: ingester}}}
  - {<<: *pod, metadata: {name: logs-querier-0, labels: {<<: *labels, app.kubernetes.io/component: querier}}}
  - {<<: *pod, metadata: {name: logs-query-frontend-0, labels: {<<: *labels, app.kubernetes.io/component: query-frontend}}, status: {phase: Pending}}
  expect: {healthy: false}
- name: all are ready
  patch: {Pod/logs-query-frontend-0: {status: {phase: Running}}}
  expect:
    healthy: true
    objects:
      LokiStack/logs: {status: {conditions: [{type: Pending, status: "False"}, {type: Ready, status: "True"}]}}
- name: a Pod's Node is lost
  patch: {Pod/logs-index-gateway-0: {status: {phase: Unknown}}}
  expect:
    healthy: false
    objects:
      LokiStack/logs:
        status:
          components: {indexGateway: {Ready: null, Unknown: [logs-index-gateway-0]}}
          conditions: [{type: Pending, status: "True"}, {type: Ready, status: "False"}]
- name: a larger size, on another class
  patch: {LokiStack/logs: {spec: {size: 1x.small, storageClassName: fast, template: {compactor: {replicas: 3}}}}}
  expect:
    objects:
      StatefulSet/*: {spec: {volumeClaimTemplates: [{spec: {storageClassName: standard}}]}}
      StatefulSet/logs-compactor: {metadata: {uid: {$changed: false}}, spec: {replicas: 1}}
      StatefulSet/logs-ingester: {spec: {replicas: 3, template: {spec: {containers: [{resources: {requests: {cpu: 2500m}}}]}}}}
      LokiStack/logs:
        status:
          conditions:
          - {reason: InsufficientIngesterReplicas, status: "False"}
          - type: Warning
            reason: ClaimTemplatesKept
            status: "True"
            message: {$contains: 'not spec.storageClassName "fast"'}
    events: [{reason: IneffectiveField, message: spec.template.compactor.replicas}]
- name: the old class fits again, and the old size no longer does
  patch: {LokiStack/logs: {spec: {size: 1x.demo, storageClassName: standard}}}
  expect:
    objects:
      StatefulSet/*: {metadata: {uid: {$changed: false}}, spec: {volumeClaimTemplates: {$changed: false}}}
      LokiStack/logs:
        status: {conditions: [{reason: ClaimTemplatesKept, status: "True", message: {$contains: "logs-ingester keeps 150Gi, not the 10Gi of spec.size"}}]}
- name: a restart writes nothing
  restart: true
  expect: {unchanged: ["*"]}
- name: a refused child stops no other
  refuse: {Deployment/logs-querier: {code: 403, message: over quota}}
  patch: {LokiStack/logs: {spec: {template: {querier: {replicas: 9}, distributor: {replicas: 4}}}}}
  expect:
    objects:
      Deployment/logs-distributor: {spec: {replicas: 4}}
      LokiStack/logs: {status: {conditions: [{reason: ChildRefused, status: "True", message: {$contains: over quota}}]}}
- name: delete
  refuse: {Deployment/logs-querier: null}
  delete: [LokiStack/logs]
  expect: {children: []}
