name: sampling
about: New strategies reach the running process, and only leaving the default ones restarts it.
given: [_traces.yaml]
steps:
- patch: {Jaeger/traces: {spec: {sampling: {options: {default_strategy: {type: probabilistic, param: 0.5}}}}}}
  expect:
    objects:
      Deployment/traces: {spec: {template: {spec: {containers: [{args: [--sampling.strategies-reload-interval=10s]}]}}}}
- patch: {Jaeger/traces: {spec: {sampling: {options: {default_strategy: {param: 0.1}}}}}}
  expect: {changed: [ConfigMap/traces-sampling-configuration], unchanged: [Deployment/*]}
- name: the user turns reloading off
  patch: {Jaeger/traces: {spec: {allInOne: {options: {sampling.strategies-reload-interval: 0s}}}}}
- patch: {Jaeger/traces: {spec: {sampling: {options: {default_strategy: {param: 0.2}}}}}}
  expect:
    objects: {Deployment/traces: {spec: {template: {$changed: true}}}}
---
name: adaptive-sampling
about: A collector that samples adaptively gets no strategies file, whose flag it then lacks.
given:
- {apiVersion: v1, kind: Secret, metadata: {name: settings}, stringData: {SAMPLING_CONFIG_TYPE: adaptive}}
steps:
- apply: [_traces.yaml]
  patch: {Jaeger/traces: {spec: {storage: {secretName: settings}, allInOne: {options: {sampling.delay: 1m}}}}}
  expect:
    objects:
      Deployment/traces: {spec: {template: {spec: {containers: [{args: {$exactly: [--sampling.delay=1m]}}]}}}}
---
name: inputs
about: A changed Secret or certificate restarts the Pods that read it at start, and nothing else does.
given:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: ca}, data: {crt: first}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: notes}, data: {text: first}}
steps:
- apply: [_production.yaml]
  patch:
    Jaeger/traces:
      spec:
        storage: {secretName: login}
        query: {options: {es.tls.ca: /ca/crt}}
        volumes: [{name: ca, configMap: {name: ca}}, {name: notes, configMap: {name: notes}}]
        volumeMounts: [{name: ca, mountPath: /ca}, {name: notes, mountPath: /notes}]
- name: the Secret appears
  apply: [{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {ES_PASSWORD: first}}]
  expect:
    objects: {Deployment/*: {spec: {$changed: false}}}
- name: it changes
  apply: [{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {ES_PASSWORD: second}}]
  expect:
    objects: {Deployment/*: {spec: {template: {$changed: true}}}}
- name: a file that no flag names changes
  patch: {ConfigMap/notes: {data: {text: second}}}
  expect: {unchanged: [Deployment/*]}
- name: the query's CA changes
  patch: {ConfigMap/ca: {data: {crt: second}}}
  expect:
    unchanged: [Deployment/traces-collector]
    objects: {Deployment/traces-query: {spec: {template: {$changed: true}}}}
- name: the Secret goes, and a new Pod could not start
  delete: [Secret/login]
  expect: {unchanged: [Deployment/*]}
