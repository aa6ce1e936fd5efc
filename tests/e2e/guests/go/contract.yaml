# Each import of the contract, from the probe in plugins/sdk-go/testdata.
name: reads
config: {count: 2}
trustedNamespaces: [default]
watchNamespaces: [default, other]
serverVersion: v1.33.1
forbid: [Secret]
given:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: near, labels: {pick: me}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: other, labels: {pick: me}}, data: {a: "1", b: "2"}}
- {apiVersion: v1, kind: Node, metadata: {name: node}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: get}, rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: get}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: get}
  subjects: [{kind: ServiceAccount, name: reader, namespace: default}]
steps:
- apply: [{apiVersion: test.example/v1, kind: Probe, metadata: {name: p}, spec: {act: read}}]
  expect:
    objects:
      Probe/p:
        status:
          $exactly:
            data: {a: "1"}
            counts: [1, 2, 1, 0]
            isAbsent: true
            allows: [true, false]
            trusted: [true, false]
            forbidden: [true, false]
            host: pintle-system
            watched: [default, other]
            version: v1.33.1
            config: {greeting: hello, count: 2}
- config: {count: -1}
  expect: {denied: "count: it cannot be negative"}
- config: {cuont: 1}
  expect: {denied: cuont}
---
name: writes
given:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {theirs: "1"}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: amended}, data: {old: "1", other: "2"}}
steps:
- apply: [{apiVersion: test.example/v1, kind: Probe, metadata: {name: p}, spec: {act: generate}}]
- name: a refusal holds the second wave
  refuse: {ConfigMap/first: {code: 403, message: over quota}}
  patch: {Probe/p: {spec: {act: write}}}
  expect:
    children: [Secret/generated]
    events: [{type: Warning, reason: Odd, message: "a stray \uFFFD byte"}]
    objects:
      Probe/p: {status: {refused: {$matches: "^ConfigMap default/first 403 .*over quota"}}}
- refuse: {ConfigMap/first: null}
  expect:
    children: [Secret/generated, ConfigMap/first, ConfigMap/second]
    healthy: false
    gauges: {"level{a=x,b=y}": 2.5}
    objects:
      ConfigMap/first: {metadata: {ownerReferences: null}}
      ConfigMap/theirs: {data: {theirs: "1", ours: "1"}}
      ConfigMap/amended: {data: {$exactly: {other: "2"}}}
      Probe/p: {status: {$exactly: {contributed: {ours: "1"}}}}
- advance: timer
- name: teardown
  delete: [Probe/p]
  expect: {outcome: {waiting: farewell}, objects: {ConfigMap/farewell: {}}}
- patch: {ConfigMap/farewell: {data: {done: "yes"}}}
  expect: {objects: {Probe/p: null, ConfigMap/first: {}}}
---
name: requests
play: true
remote: {allow: [api.example.com]}
given: [{apiVersion: v1, kind: Secret, metadata: {name: kubeconfig}, stringData: {value: any, token: hunter2}}]
http:
  GET https://api.example.com/health: {status: 503, body: busy}
  GET https://api.example.com/down: {fail: connection refused}
  POST Pod/db-0/query ping: {body: pong}
  PUT https://api.example.com/users/a hello: {status: 201, body: made}
  LIST Node with pool=a: {json: [{metadata: {name: a-0}}]}
steps:
- apply: [{apiVersion: test.example/v1, kind: Probe, metadata: {name: p}, spec: {act: request}}]
  expect:
    effects: [Effect/user]
    sent: {ConfigMap/there/sent: {}}
    objects:
      Probe/p:
        status:
          answered: 503 busy
          failed: {$contains: connection refused}
          forbidden: {$contains: not allowed}
          posted: 200 pong
          effect: 201 made
          remote: a-0
---
name: stateful
play: true
given: [{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: growing}, provisioner: test, allowVolumeExpansion: true}]
steps:
- apply: [{apiVersion: test.example/v1, kind: Probe, metadata: {name: p}, spec: {act: stateful}}]
- patch: {Pod/db-0: {metadata: {labels: {go: evict}}}}
  expect: {effects: [Pod/db-0]}
- patch: {Pod/db-0: {metadata: {labels: {go: delete}}}}
  expect: {effects: [Pod/db-0]}
- patch: {Probe/p: {spec: {act: grow}}}
  expect:
    objects:
      Pod/db-0: {metadata: {uid: {$changed: false}}}
      StatefulSet/db: {metadata: {uid: {$changed: true}}}
      PersistentVolumeClaim/data-db-0: {spec: {resources: {requests: {storage: 2Gi}}}}
- patch: {Probe/p: {spec: {act: give up}}}
  expect: {outcome: paused, objects: {Probe/p: {metadata: {finalizers: null}}, StatefulSet/db: {}}}
---
name: crashes
steps:
- apply: [{apiVersion: test.example/v1, kind: Probe, metadata: {name: a}, spec: {act: panic}}]
  expect:
    outcome: {failed: "index out of range [0] with length 0 at acts.go:"}
    events: [{object: Probe/a, type: Warning, message: "index out of range [0] with length 0 at acts.go:"}]
- apply: [{apiVersion: test.example/v1, kind: Probe, metadata: {name: b}, spec: {act: panic in a goroutine}}]
  expect:
    outcome: {Probe/a: {failed: index}, Probe/b: {failed: "panic: elsewhere"}}
    events: [{object: Probe/b, message: "acts.go:"}]
- apply: [{apiVersion: test.example/v1, kind: Probe, metadata: {name: c}, spec: {act: fatal}}]
  expect:
    outcome: {Probe/a: {failed: index}, Probe/b: {failed: elsewhere}, Probe/c: {failed: last words}}
