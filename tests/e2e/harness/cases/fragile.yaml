# Plugins that pass undisturbed, and that --faults must catch. Each `about` is text of the failure.
name: one child stands for two
about: "with a crash after write 1 of each step"
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - get: {as: a, kind: ConfigMap, name: a}
      - if: [$a, [pause]]
      - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {}}
      - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {}}
  expect: {children: [ConfigMap/a, ConfigMap/b]}
---
name: a password and its copy are minted together
about: "ConfigMap/b data.password is no longer the same as ConfigMap/a data.password"
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - createOnly: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {password: $random}}
      - createOnly: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {password: $random}}
  expect: {outcome: complete}
---
name: a fallback is frozen
about: "with late watch events"
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - get: {as: s, kind: Secret, name: s}
      - createOnly: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {type: $s/type|none}}
  - {apiVersion: v1, kind: Secret, metadata: {name: s}}
  expect: {outcome: complete}
---
name: the last child stands for all
about: "with failed writes"
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - get: {as: z, kind: ConfigMap, name: z}
      - if: [$z, [pause]]
      - repeat: [12, [{child: {apiVersion: v1, kind: ConfigMap, metadata: {name: "c{i}"}, data: {}}}]]
      - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: z}, data: {}}
  expect: {outcome: paused}
