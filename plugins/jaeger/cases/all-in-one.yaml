name: defaults
about: An empty spec gets one Pod with its Services, is claimed, and stays quiet.
steps:
- name: create
  apply: [_traces.yaml]
  expect:
    outcome: complete
    healthy: false
    events: []
    children:
    - ServiceAccount/traces
    - ConfigMap/traces-sampling-configuration
    - Deployment/traces
    - Service/traces-collector
    - Service/traces-collector-headless
    - Service/traces-query
    - Ingress/traces-query
    objects:
      Jaeger/traces:
        metadata: {labels: {jaegertracing.io/operated-by: pintle-system.jaeger-operator}, finalizers: null}
        spec: {$exactly: {}}
        status: {phase: Running, version: 1.65.0}
      Deployment/traces:
        spec:
          strategy: {type: Recreate}
          template:
            spec:
              containers:
              - image: jaegertracing/all-in-one:1.65.0
                args: {$exactly: [--sampling.strategies-file=/etc/jaeger/sampling/sampling.json]}
                env: [{name: SPAN_STORAGE_TYPE, value: memory}, {name: COLLECTOR_OTLP_ENABLED, value: "true"}]
      Ingress/traces-query: {spec: {defaultBackend: {service: {name: traces-query}}, rules: null}}
- name: the Pod comes up
  ready: [Deployment/traces]
  expect: {objects: {Jaeger/traces: {status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}}}}
- name: the host restarts
  restart: true
  expect: {unchanged: ["*"], healthy: true}
- name: a new image has only the old Pod
  patch: {Jaeger/traces: {spec: {allInOne: {image: "example/broken:1"}}}}
  expect:
    healthy: false
    objects: {Jaeger/traces: {status: {observedGeneration: 2, conditions: [{type: Ready, status: "False", message: {$contains: Deployment traces}}]}}}
- name: drift
  patch: {Service/traces-query: {spec: {type: NodePort}}}
  delete: [ConfigMap/traces-sampling-configuration]
  expect:
    objects:
      Service/traces-query: {spec: {type: ClusterIP}}
      ConfigMap/traces-sampling-configuration: {data: {sampling: {$yaml: {default_strategy: {param: 1}}}}}
- name: delete
  delete: [Jaeger/traces]
  expect: {children: []}
---
name: options
about: Options become flags, and the ports, files and Ingress follow them.
steps:
- apply:
  - apiVersion: jaegertracing.io/v1
    kind: Jaeger
    metadata: {name: traces}
    spec:
      allInOne:
        options:
          admin.http.host-port: ":15000"
          collector: {otlp.enabled: false, grpc.tls: {cert: /tls/crt, key: /tls/key}, queue-size: 10000000}
          query: {base-path: /ui, additional-headers: ["a: 1", "b: 2"]}
          sampling.strategies-file: /own.json
      storage: {type: badger, options: {badger.consistency: true, es.username: unused}}
      ui: {options: {tracking: {gaID: "007"}}}
      ingress: {hosts: [a.example, b.example], secretName: tls}
  expect:
    objects:
      ConfigMap/traces-sampling-configuration: null
      ConfigMap/traces-ui-configuration:
        data: {ui: {$yaml: {$exactly: {dependencies: {menuEnabled: false}, tracking: {gaID: "007"}}}}}
      Deployment/traces:
        spec:
          template:
            metadata: {annotations: {prometheus.io/port: "15000"}}
            spec:
              containers:
              - readinessProbe: {httpGet: {port: 15000}}
                ports: {$not: [{name: grpc-otlp}]}
                args:
                  $exactly:
                  - --admin.http.host-port=:15000
                  - --badger.consistency=true
                  - --collector.grpc.tls.cert=/tls/crt
                  - --collector.grpc.tls.enabled=true
                  - --collector.grpc.tls.key=/tls/key
                  - --collector.otlp.enabled=false
                  - --collector.queue-size=10000000
                  - "--query.additional-headers=a: 1"
                  - "--query.additional-headers=b: 2"
                  - --query.base-path=/ui
                  - --query.ui-config=/etc/config/ui.json
                  - --sampling.strategies-file=/own.json
                  - --sampling.strategies-reload-interval=10s
      Ingress/traces-query:
        spec:
          tls: [{secretName: tls}]
          rules: [{host: a.example, http: {paths: [{path: /ui}]}}, {host: b.example}]
---
name: long-name
about: A long name with dots is cut to fit where it must be, and every child is accepted.
steps:
- apply:
  - apiVersion: jaegertracing.io/v1
    kind: Jaeger
    metadata: {name: a.very-long-name-that-goes-on-and-on-and-on.and-on-and-on-and-on-and-on}
    spec: {storage: {type: elasticsearch, options: {es.server-urls: "http://es:9200"}}}
  expect:
    outcome: complete
    objects:
      Service/a-very-long-name-that-goes-on-and-on-and-on--collector-headless: {$any: true}
      CronJob/a.very-long-name-that-goes-on-and-o-es-index-cleaner: {$any: true}
      Deployment/*:
        metadata: {labels: {app.kubernetes.io/instance: a.very-long-name-that-goes-on-and-on-and-on.and-on-and-on-and-o}}
---
name: config
about: The config gives images, a proxy and the documentation link.
config:
  identity: tracing
  documentationUrl: https://wiki.example
  proxy: {httpsProxy: "http://proxy:3128"}
  images: {allInOne: mirror.example/one, agent: "mirror.example:5000/agent:2"}
steps:
- apply: [_traces.yaml]
  patch: {Jaeger/traces: {spec: {agent: {strategy: daemonset, hostNetwork: true}}}}
  expect:
    objects:
      Jaeger/traces: {metadata: {labels: {jaegertracing.io/operated-by: tracing}}}
      ConfigMap/traces-ui-configuration:
        data: {ui: {$yaml: {menu: [{label: About, items: [{url: "https://wiki.example"}]}]}}}
      Deployment/traces:
        spec:
          template:
            spec:
              containers:
              - image: mirror.example/one:1.65.0
                env: [{name: HTTPS_PROXY, value: "http://proxy:3128"}, {name: https_proxy}]
      DaemonSet/traces-agent-daemonset:
        spec:
          template:
            spec:
              dnsPolicy: ClusterFirstWithHostNet
              containers: [{image: "mirror.example:5000/agent:2", ports: [{hostPort: 6831}]}]
