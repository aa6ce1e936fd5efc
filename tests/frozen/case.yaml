about: Every function of the contract means what it meant in version 1.0.0.
config: {word: older}
hostNamespace: operators
watchNamespaces: [default]
now: 2030-01-01T00:00:00Z
given:
- {apiVersion: v1, kind: Secret, metadata: {name: remote}, stringData: {value: a kubeconfig}}
steps:
- name: admission denies
  apply:
  - {apiVersion: test.example/v1, kind: Relic, metadata: {name: one}, spec: {do: deny-me}}
  expect: {denied: "spec.do: deny-me", objects: {Relic/one: null}}
- name: admission defaults and warns, and the parent waits
  apply:
  - {apiVersion: test.example/v1, kind: Relic, metadata: {name: one}, spec: {do: default-me}}
  expect:
    warnings: [default-me]
    outcome: {waiting: input is missing}
    children: []
    objects:
      Relic/one: {metadata: {finalizers: [test.example/relic]}, spec: {do: defaulted}}
- name: reads and writes
  apply:
  - &input {apiVersion: v1, kind: ConfigMap, metadata: {name: input, labels: {role: input}}, data: {a: b}}
  patch: {Relic/one: {spec: {legacy: true}}}
  expect:
    outcome: complete
    children: [ConfigMap/minted, ConfigMap/report]
    events: [{object: Relic/one, type: Normal, reason: Reported, message: written}]
    objects:
      Relic/one: {spec: {legacy: null}, status: {refused: []}}
      ConfigMap/minted: {data: {key: {$matches: '^\[(\d+, ){7}\d+\]$'}}}
      ConfigMap/input: {data: {$exactly: {a: b, added: "yes"}}}
      ConfigMap/report:
        metadata: {ownerReferences: [{uid: {$from: Relic/one metadata.uid}, controller: true}]}
        data:
          input: {$yaml: {data: {a: b}, metadata: {labels: null}}}
          listed: "1"
          contributed: {$yaml: {data: {a: null, added: "yes"}}}
          absent: "true"
          config: {$yaml: {word: older}}
          host: operators
          watched: default
          day: "21915"
- name: a restart is silent
  restart: true
  expect: {unchanged: ["*"]}
- name: the timer fires
  advance: 25h
  expect:
    changed: [ConfigMap/report]
    unchanged: [ConfigMap/minted]
    objects: {ConfigMap/report: {data: {day: "21916"}}}
- name: a refusal is told
  refuse: {ConfigMap/report: {code: 403, message: over quota}}
  config: {word: oldest}
  expect:
    objects: {Relic/one: {status: {refused: [403]}}}
- name: it sends
  refuse: {ConfigMap/report: null}
  patch: {Relic/one: {spec: {do: send}}}
  expect:
    sent: {ConfigMap/far/parcel: {data: {from: relic}}}
- name: it keeps
  patch: {Relic/one: {spec: {do: keep}}}
  config: {word: newer}
  expect:
    objects: {ConfigMap/report: {data: {config: {$contains: oldest}}}}
- patch: {Relic/one: {spec: {do: pause}}}
  expect: {outcome: paused, unchanged: ["*"]}
- patch: {Relic/one: {spec: {do: fail}}}
  expect: {outcome: {failed: told to fail}}
- patch: {Relic/one: {spec: {do: refuse}}}
  expect: {outcome: {invalid: told to refuse}}
- name: it removes
  patch: {Relic/one: {spec: {do: null}}}
  delete: [ConfigMap/input]
  expect: {children: [ConfigMap/minted]}
- apply: [*input, {apiVersion: v1, kind: ConfigMap, metadata: {name: hold}}]
  expect: {outcome: complete}
- name: its finalizer holds it
  delete: [Relic/one]
  expect: {outcome: {waiting: hold exists}}
- name: teardown withdraws, and retains
  delete: [ConfigMap/hold]
  expect:
    children: [ConfigMap/minted]
    objects: {Relic/one: null, ConfigMap/input: {data: {added: null}}}
