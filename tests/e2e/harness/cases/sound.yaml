# Every action and expectation. These pass in memory, with --faults and with --cluster.
name: children
serve: [_widgets.yaml]
steps:
- name: it waits
  apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - require: {as: login, kind: Secret, name: login}
      - createOnly: {apiVersion: v1, kind: Secret, metadata: {name: minted}, stringData: {token: $random}}
      - child: {apiVersion: v1, kind: Secret, metadata: {name: copy}, data: $login/data}
      - child: {apiVersion: test.example/v1, kind: Widget, metadata: {name: w}, spec: {size: 1}}
      - get: {as: w, apiVersion: test.example/v1, kind: Widget, name: w}
      - status: {widget: $w/status/conditions/0/status|unknown}
      - event: served
  expect: {outcome: {waiting: login}, children: [], events: []}
- name: a write is refused
  refuse: {Secret/copy: {message: over quota}}
  apply: [{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hunter2}}]
  expect:
    children: [Secret/minted, Widget/w]
    events: [{type: Warning, message: over quota}, {object: Puppet/p, reason: Scripted}]
    objects: {Widget/w: {spec: {$exactly: {size: 1, colour: red}}}}
- name: and goes through
  refuse: {Secret/copy: null}
  ready: [Widget/w]
  expect:
    changed: [Secret/copy]
    objects:
      Secret/copy: {stringData: {password: {$from: Secret/login stringData.password}}}
      Puppet/p: {status: {widget: "True"}}
- name: drift is repaired, and what others add stays
  patch: {Secret/copy: {stringData: {password: edited, theirs: x}}}
  expect: {objects: {Secret/copy: {stringData: {password: hunter2, theirs: x}}}}
- restart: true
  expect: {unchanged: ["*"]}
- name: another version prunes
  config: {omit: Widget}
  expect: {children: [Secret/*], objects: {Secret/minted: {data: {$changed: false}}}}
- delete: [Puppet/p]
  expect: {children: [], objects: {Secret/login: {}}}
---
name: kinds
forbid: [Namespace]
config: {readNamespaces: true}
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec:
      steps:
      - availability: {as: widgets, apiVersion: test.example/v1, kind: Widget}
      - availability: {as: namespaces, kind: Namespace}
      - status: {widgets: $widgets, namespaces: $namespaces}
  expect: {objects: {Puppet/p: {status: {widgets: NotServed, namespaces: Forbidden}}}}
- serve: [Widget]
  expect: {objects: {Puppet/p: {status: {widgets: Available}}}}
- unserve: [Widget]
  expect: {objects: {Puppet/p: {status: {widgets: NotServed}}}}
---
name: timers
steps:
- apply:
  - {apiVersion: test.example/v1, kind: Puppet, metadata: {name: p}, spec: {steps: [{status: {at: $now}}, {wakeAfter: 1000}]}}
  expect: {objects: {Puppet/p: {status: {at: {$contains: "2030-01-01T00:00:00"}}}}}
- advance: 1h
  expect: {objects: {Puppet/p: {status: {at: {$contains: "2030-01-01T01:00:00"}}}}}
---
name: take-over and teardown
steps:
- manager: former-operator
  apply:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: old, ownerReferences: [{apiVersion: test.example/v1, kind: Marionette, name: m, controller: true}]}
    data: {kept: "1", stale: "1"}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: taken, namespace: other}}
  - apiVersion: test.example/v1
    kind: Marionette
    metadata: {name: m}
    spec:
      steps:
      - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: old}, data: {kept: "2"}}
      - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: other}}
      - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: taken, namespace: other}}
      finalize: [{require: {kind: ConfigMap, name: leave}}]
  expect:
    refused: [ConfigMap/other/taken]
    children: [ConfigMap/other/far]
    objects: {ConfigMap/old: {data: {kept: "2", stale: null}}}
- delete: [Marionette/m]
  expect: {outcome: {waiting: leave}, objects: {Marionette/m: {metadata: {deletionTimestamp: {$any: true}}}}}
- apply: [{apiVersion: v1, kind: ConfigMap, metadata: {name: leave}}]
  expect: {children: [], objects: {Marionette/m: null, ConfigMap/old: null, ConfigMap/other/taken: {}}}
---
name: workloads
steps:
- apply:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: w}
    spec: &spec
      selector: {matchLabels: {a: b}}
      template: {metadata: {labels: {a: b}}, spec: &pod {containers: [{name: c, image: i}]}}
  - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: w}, spec: {<<: *spec, replicas: 2}}
  - {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: w}, spec: *spec}
  - {apiVersion: batch/v1, kind: Job, metadata: {name: w}, spec: {template: {spec: {<<: *pod, restartPolicy: Never}}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: w}, spec: *pod}
  ready: ["*/w"]
  expect:
    objects:
      Deployment/w: {status: {availableReplicas: 1, observedGeneration: {$from: metadata.generation}}}
      StatefulSet/w: {status: {readyReplicas: 2}}
      DaemonSet/w: {status: {numberReady: 1}}
      Job/w: {status: {conditions: [{type: Complete, status: "True"}]}}
      Pod/w: {status: {phase: Running}}
---
name: another cluster
given: [{apiVersion: v1, kind: Secret, metadata: {name: far}, stringData: {value: a kubeconfig}}]
steps:
- refuse: {ConfigMap/note: {code: 502, message: no route}}
  apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec: {steps: [{send: [far, {apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: default}, data: {a: b}}]}]}
  expect: {sent: {ConfigMap/note: null}, events: [{message: no route}]}
- refuse: {ConfigMap/note: null}
  expect: {sent: {ConfigMap/note: {data: {a: b}}}, objects: {ConfigMap/note: null}}
---
name: admission
admission: true
config: {admit: v1}
steps:
- name: a default and a warning
  apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p, annotations: {test.example/admit: '{"warn": "is old", "default": {"spec": {"steps": ["pause"]}}}'}}
  expect: {warnings: [is old], outcome: paused}
- name: the default outlasts the next apply
  apply: [{apiVersion: test.example/v1, kind: Puppet, metadata: {name: p}}]
  expect: {warnings: [], objects: {Puppet/p: {spec: {steps: [pause]}}}}
- name: a denial
  patch: {Puppet/p: {metadata: {annotations: {test.example/admit: '{"steps": [{"invalid": "not today"}]}'}}}}
  expect: {denied: not today, objects: {Puppet/p: {metadata: {$changed: false}}}}
- name: a config that is refused
  config: {colour: red}
  expect: {denied: colour}
---
name: a namespace appears
config: {readNamespaces: true}
steps:
- apply:
  - apiVersion: test.example/v1
    kind: Puppet
    metadata: {name: p}
    spec: {steps: [{require: {kind: Namespace, name: other}}]}
  expect: {outcome: waiting}
- name: on a real server, an earlier case has left it there
  apply: [{apiVersion: v1, kind: Namespace, metadata: {name: other}}]
  expect: {outcome: complete}
---
name: claim templates as a server exports them
given:
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: s}
  spec:
    selector: {matchLabels: {a: b}}
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
    volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: &size {requests: {storage: 1Gi}}, volumeMode: Filesystem}
      status: {phase: Pending}
steps:
- patch:
    StatefulSet/s: {spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: *size}}]}}
- patch:
    StatefulSet/s: {spec: {volumeClaimTemplates: [{metadata: {name: logs}, spec: {accessModes: [ReadWriteOnce], resources: *size}}]}}
  expect: {denied: updates to statefulset spec}
