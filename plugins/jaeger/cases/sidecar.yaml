name: life
about: An agent comes with its instance, follows it, and goes with all that it brought.
steps:
- name: no instance yet
  apply: [_shop.yaml]
  expect: {unchanged: ["*"]}
- name: the only instance
  apply: [_traces.yaml]
  expect:
    objects:
      Deployment/shop:
        metadata:
          labels: {sidecar.jaegertracing.io/injected: traces}
          annotations: {prometheus.io/port: "14271"}
        spec:
          template:
            spec:
              containers:
              - {name: web, env: [{name: JAEGER_SERVICE_NAME, value: shop.default}, {name: JAEGER_PROPAGATION}]}
              - name: jaeger-agent
                args:
                - --reporter.grpc.host-port=dns:///traces-collector-headless.default.svc:14250
                - {$contains: "container.name=web,deployment.name=shop"}
- name: a second instance takes no agent away
  apply: [{apiVersion: jaegertracing.io/v1, kind: Jaeger, metadata: {name: second}, spec: {}}]
  restart: true
  expect: {unchanged: [Deployment/shop]}
- name: the admin port moves
  patch: {Jaeger/traces: {spec: {agent: {options: {admin.http.host-port: ":15000"}}}}}
  expect:
    objects:
      Deployment/shop:
        metadata: {annotations: {prometheus.io/port: "15000"}}
        spec: {template: {spec: {containers: [{name: jaeger-agent, ports: {$not: [{containerPort: 14271}]}}]}}}
- name: the annotation names the other
  patch: {Deployment/shop: {metadata: {annotations: {sidecar.jaegertracing.io/inject: second}}}}
  expect:
    objects:
      Deployment/shop: {metadata: {labels: {sidecar.jaegertracing.io/injected: second}}}
- name: that one goes
  delete: [Jaeger/second]
  expect:
    objects:
      Deployment/shop:
        metadata: {labels: {sidecar.jaegertracing.io/injected: null}, annotations: {prometheus.io/scrape: null}}
        spec: {template: {spec: {containers: {$length: 1, $not: [{env: {$any: true}}]}}}}
---
name: namespace
about: A Namespace asks for all its Deployments, but for those that say no or bring their own.
given:
- {apiVersion: jaegertracing.io/v1, kind: Jaeger, metadata: {name: traces, namespace: tracing}, spec: {}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {JAEGER_PROPAGATION: b3}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: plain, annotations: {prometheus.io/port: "80"}}
  spec:
    selector: {matchLabels: {app: a}}
    template:
      metadata: {labels: {app: a, app.kubernetes.io/name: named}}
      spec:
        containers:
        - {name: web, image: web, ports: [{containerPort: 14271}], envFrom: [{configMapRef: {name: settings}}]}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: declines, annotations: {sidecar.jaegertracing.io/inject: "False"}}
  spec:
    selector: {matchLabels: {app: b}}
    template: {metadata: {labels: {app: b}}, spec: {containers: [{name: web, image: web}]}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: own-agent}
  spec:
    selector: {matchLabels: {app: c}}
    template: {metadata: {labels: {app: c}}, spec: {containers: [{name: jaeger-agent, image: own}]}}
steps:
- name: the instance's namespace is not trusted
  trustedNamespaces: [default]
  patch: {Namespace/default: {metadata: {annotations: {sidecar.jaegertracing.io/inject: traces}}}}
  expect:
    unchanged: [Deployment/*]
    events: [{object: Deployment/plain, reason: NamespaceNotTrusted}]
- name: it is
  trustedNamespaces: "*"
  expect:
    unchanged: [Deployment/declines, Deployment/own-agent]
    objects:
      Deployment/plain:
        metadata: {annotations: {prometheus.io/port: "80", prometheus.io/scrape: "true"}}
        spec:
          template:
            spec:
              containers:
              - {name: web, env: {$exactly: [{name: JAEGER_SERVICE_NAME, value: named.default}]}}
              - {name: jaeger-agent, readinessProbe: null}
---
name: namespaces-forbidden
about: Where Namespaces may not be listed, a Deployment's own annotation still works.
forbid: [Namespace]
steps:
- apply: [_traces.yaml, _shop.yaml]
  expect:
    objects:
      Deployment/shop: {spec: {template: {spec: {containers: [{name: jaeger-agent}]}}}}
---
name: admission
about: A new Deployment is stored with its agent, and is admitted when its instance is broken.
given: [_traces.yaml]
steps:
- name: the agent is there though the controller cannot write
  admission: true
  refuse: {Deployment/shop: {code: 403, message: not now}}
  apply: [_shop.yaml]
  expect:
    objects:
      Deployment/shop:
        metadata: {labels: {sidecar.jaegertracing.io/injected: traces}}
        spec: {template: {spec: {containers: [{name: web, env: {$length: 2}}, {name: jaeger-agent}]}}}
- name: the instance breaks
  refuse: {Deployment/shop: null}
  delete: [Deployment/shop]
  patch: {Jaeger/traces: {spec: {agent: {options: {agent.tags: [1]}}}}}
- admission: true
  apply: [_shop.yaml]
  expect:
    outcome: {Deployment/shop: {invalid: spec.agent.options.agent.tags}}
    objects:
      Deployment/shop: {spec: {template: {spec: {containers: {$length: 1}}}}}
---
name: namespaces-withheld
about: Not knowing what a Namespace asks for takes no agent away.
forbid: [Namespace]
steps:
- apply: [_traces.yaml, _shop.yaml]
- patch: {Deployment/shop: {metadata: {annotations: {sidecar.jaegertracing.io/inject: null}}}}
  expect: {unchanged: [Deployment/shop]}
- name: the Deployment says no itself
  patch: {Deployment/shop: {metadata: {annotations: {sidecar.jaegertracing.io/inject: "false"}}}}
  expect: {objects: {Deployment/shop: {spec: {template: {spec: {containers: {$length: 1}}}}}}}
---
name: namesake
about: An application whose Jaeger is deleted does not go to another team's of the same name.
given:
- {apiVersion: jaegertracing.io/v1, kind: Jaeger, metadata: {name: traces, namespace: bank}, spec: {agent: {image: "bank/agent:1"}}}
steps:
- apply: [_traces.yaml, _shop.yaml]
  expect: {objects: {Deployment/shop: {spec: {template: {spec: {containers: [{name: jaeger-agent, image: {$not: "bank/agent:1"}}]}}}}}}
- delete: [Jaeger/traces]
  expect:
    events: [{object: Deployment/shop, reason: NamespaceNotTrusted}]
    objects: {Deployment/shop: {spec: {template: {spec: {containers: {$length: 1}}}}}}
