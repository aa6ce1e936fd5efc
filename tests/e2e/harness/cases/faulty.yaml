# Faulty plugins, which the free checks must catch. Each `about` is text of the failure.
name: a child flaps
about: "last changed data.token from"
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - get: {as: c, kind: ConfigMap, name: c}
      - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {token: $random}}
  expect: {outcome: complete}
---
name: a status flaps
about: "last changed status.token from"
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - status: {token: $random}
  expect: {outcome: complete}
---
name: two parents fight
about: "last changed data.owner"
given: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {}}]
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - get: {as: c, kind: ConfigMap, name: c}
      - amend: [{kind: ConfigMap, name: c}, {data: {owner: p}}]
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: q}
    spec:
      steps:
      - get: {as: c, kind: ConfigMap, name: c}
      - amend: [{kind: ConfigMap, name: c}, {data: {owner: q}}]
  expect: {outcome: complete}
---
name: a value is minted on every reconcile
about: "one more reconcile should write nothing, and it changed ConfigMap/c: data.token"
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {token: $random}}
  expect: {outcome: complete}
---
name: the time is written
about: "no timer is due, and it would change ConfigMap/c: data.at"
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {at: $now}}
  expect: {outcome: complete}
---
name: a built-in kind lacks the field
about: ".spec.replicaz: field not declared in schema"
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - child:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: d}
          spec:
            replicaz: 2
            selector: {matchLabels: {a: b}}
            template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
  expect: {outcome: complete}
---
name: a field has the wrong type
about: ".spec.replicas: expected"
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - child:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: d}
          spec:
            replicas: two
            selector: {matchLabels: {a: b}}
            template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
  expect: {outcome: complete}
---
name: a mount has no volume
about: "volumeMounts[0].name: Not found"
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - child:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: d}
          spec:
            selector: {matchLabels: {a: b}}
            template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, volumeMounts: [{name: v, mountPath: /v}]}]}}
  expect: {outcome: complete}
---
name: a custom child breaks its CRD
about: "spec.size: Invalid value"
serve: [_widgets.yaml]
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - child: {apiVersion: test.example/v1, kind: Widget, metadata: {name: w}, spec: {size: 10}}
  expect: {outcome: complete}
---
name: the CRD lacks a status field
about: "status.phaze"
serve: [_strict-marionettes.yaml]
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Marionette
    metadata: {name: p}
    spec:
      steps:
      - status: {phaze: up}
  expect: {outcome: complete}
---
name: a read is not declared
about: "does not declare the access `read` to Pod"
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - get: {as: x, kind: Pod, name: x}
  expect: {children: []}
---
name: a write is not declared
about: "does not declare the access `own` to Pod"
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - child: {apiVersion: v1, kind: Pod, metadata: {name: x}}
  expect: {children: []}
---
name: a write leaves the namespace
about: "and not in namespace other"
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - child: {apiVersion: v1, kind: Secret, metadata: {name: x, namespace: other}}
  expect: {children: []}
---
name: it panics
about: "oh no"
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - panic: oh no
  expect: {outcome: failed}
