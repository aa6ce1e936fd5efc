name: our agent
about: What a mutating webhook adds to an agent stays, and brings no write.
steps:
- apply: [_traces.yaml, _shop.yaml]
- name: additions of every sort
  apply:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: shop, annotations: {sidecar.jaegertracing.io/inject: "true"}}
    spec:
      selector: {matchLabels: {app: shop}}
      template:
        metadata: {labels: {app: shop}}
        spec:
          volumes: [{name: policy, emptyDir: {}}]
          containers:
          - {name: web, image: "shop:1"}
          - name: jaeger-agent
            command: [/policy/launch]
            env: [{name: REGION, value: north}]
            envFrom: [{configMapRef: {name: policy}}]
            ports: [{containerPort: 9999}]
            resources: {limits: {memory: 1Gi}}
            securityContext: {runAsNonRoot: true}
            volumeMounts: [{name: policy, mountPath: /policy}]
  expect: {unchanged: [Deployment/shop]}
- restart: true
  expect: {unchanged: [Deployment/shop]}
- name: the agent still follows its instance
  patch: {Jaeger/traces: {spec: {agent: {options: {log-level: debug}}}}}
  expect:
    objects:
      Deployment/shop:
        spec: {template: {spec: {containers: [{args: [--log-level=debug], resources: {limits: {memory: 1Gi}}}]}}}
---
name: an inherited agent
about: An agent that others share is replaced once, however often a webhook adds to it again.
given: [_traces.yaml]
steps:
- name: the former operator's agent, with a limit
  manager: jaeger-operator
  apply:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: shop
      labels: {sidecar.jaegertracing.io/injected: traces}
      annotations: {sidecar.jaegertracing.io/inject: traces}
    spec:
      selector: {matchLabels: {app: shop}}
      template:
        metadata: {labels: {app: shop}}
        spec:
          containers:
          - {name: web, image: web}
          - {name: jaeger-agent, image: old, resources: {limits: {memory: 1Gi}}}
  expect:
    objects: {Deployment/shop: {spec: {template: {spec: {containers: [{name: jaeger-agent, resources: {$not: {limits: {$any: true}}}}]}}}}}
- name: the limit comes back
  apply:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: shop}
    spec: {template: {spec: {containers: [{name: jaeger-agent, resources: {limits: {memory: 1Gi}}}]}}}
  expect: {unchanged: [Deployment/shop]}
- restart: true
  expect: {unchanged: [Deployment/shop]}
- name: the note goes with the agent
  delete: [Jaeger/traces]
  expect:
    objects:
      Deployment/shop:
        metadata: {annotations: {sidecar.jaegertracing.io/replaced: null}}
        spec: {template: {spec: {containers: {$length: 1}}}}
