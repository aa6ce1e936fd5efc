name: phase
about: A refused child or a value that cannot be read is Failed, with the version kept, until it is mended.
steps:
- apply: [_traces.yaml]
- name: a refused child
  refuse: {Ingress/traces-query: {code: 403, message: over quota}}
  patch: {Jaeger/traces: {spec: {ingress: {hosts: [a.example]}}}}
  expect:
    events: [{type: Warning, message: over quota}]
    objects: {Jaeger/traces: {status: {phase: Failed, version: 1.65.0}}}
- name: it is let through
  refuse: {Ingress/traces-query: null}
  patch: {Jaeger/traces: {spec: {ingress: {hosts: [b.example]}}}}
  expect:
    objects: {Jaeger/traces: {status: {phase: Running}}}
- name: a bad duration touches no child
  patch: {Jaeger/traces: {spec: {ingress: {enabled: false}, storage: {esRollover: {readTTL: a week}}}}}
  expect:
    outcome: {invalid: spec.storage.esRollover.readTTL}
    unchanged: [Ingress/*]
    objects: {Jaeger/traces: {status: {phase: Failed, message: {$contains: spec.storage.esRollover.readTTL}}}}
- patch: {Jaeger/traces: {status: {version: latest}}}
- name: nor does a bad version
  patch: {Jaeger/traces: {spec: {storage: null}}}
  expect:
    outcome: {invalid: status.version}
    unchanged: [Ingress/*]
    objects: {Jaeger/traces: {status: {phase: Failed, version: latest}}}
- name: a newer version just becomes ours
  patch: {Jaeger/traces: {status: {version: 2.0.0}}}
  expect:
    objects: {Ingress/*: null, Jaeger/traces: {status: {phase: Running, version: 1.65.0, message: null}}}
- name: with no webhook, a bad list is found here
  patch: {Jaeger/traces: {spec: {allInOne: {options: {query.additional-headers: [1]}}}}}
  expect:
    outcome: {invalid: spec.allInOne.options.query.additional-headers}
    objects: {Jaeger/traces: {status: {phase: Failed}}}
---
name: admission
about: What cannot work is refused by its field, and what has no effect draws a warning.
serve: [Elasticsearch]
admission: true
steps:
- apply: [_traces.yaml]
  expect: {warnings: []}
- patch: {Jaeger/traces: {spec: {storage: {options: {memory: {max-traces: [5]}}}}}}
  expect: {denied: spec.storage.options.memory.max-traces}
- patch: {Jaeger/traces: {spec: {storage: {type: elasticsearch, elasticsearch: {doNotProvision: true}}}}}
  expect: {denied: spec.storage.elasticsearch.doNotProvision}
- patch: {Jaeger/traces: {spec: {allInOne: {config: {a: b}}}}}
  expect:
    warnings: [spec.allInOne.config has no effect]
    events: [{type: Warning, reason: IneffectiveField}]
