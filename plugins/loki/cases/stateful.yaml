name: bad-image
about: Pods that are stuck on a former template are replaced, which no StatefulSet does.
play: true
include: [_stack.yaml]
steps:
- patch: {LokiStack/logs: {spec: {managementState: Managed}}}
  expect: {healthy: true}
- name: Pods that are stuck on the current template stay
  config: {images: {loki: "example.com/loki:typo"}}
  pods: [{image: "*:typo", state: unpullable}]
  expect: {healthy: false, effects: []}
- name: the image is put right
  config: {images: null}
  expect:
    healthy: true
    # The three sets do not wait for one another, so their Pods go in any order.
    effects: [Pod/logs-*-0, Pod/logs-*-0, Pod/logs-*-0]
    objects:
      Pod/logs-compactor-0: {metadata: {uid: {$changed: true}}}
      Pod/logs-index-gateway-0: {metadata: {uid: {$changed: true}}}
      Pod/logs-ingester-0: {metadata: {uid: {$changed: true}}}
    events: [{reason: ReplacingPod}]
---
name: only-stuck-and-outdated
about: A ready Pod is left to its StatefulSet, and one that is only slow gets a quarter of an hour.
play: true
include: [_stack.yaml]
steps:
- patch: {LokiStack/logs: {spec: {managementState: Managed, template: {ingester: {replicas: 3}}}}}
- name: one ingester crashes, and another replays its WAL
  pods:
  - {name: logs-ingester-0, state: unready, existing: true}
  - {name: logs-ingester-2, state: crashing, existing: true}
  expect: {healthy: false, effects: []}
- name: an edit makes them outdated
  patch: {LokiStack/logs: {spec: {limits: {global: {queries: {queryTimeout: 2m}}}}}}
  advance: 14m
  expect:
    effects: [Pod/logs-ingester-2]
    objects: {Pod/logs-ingester-1: {metadata: {uid: {$changed: false}}}}
- name: the slow one is given up on
  advance: timer
  expect: {healthy: true, effects: [Pod/logs-ingester-0]}
---
name: claims-grow
about: A larger size grows the claims where the class allows it, and holds nothing back where not.
play: true
include: [_stack.yaml]
given:
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: standard}, provisioner: example.com/disk}
steps:
- patch: {LokiStack/logs: {spec: {managementState: Managed}}}
- name: the class does not allow it
  patch: {LokiStack/logs: {spec: {size: 1x.pico}}}
  expect:
    healthy: true
    events: [{type: Warning, reason: ClaimNotGrown, message: wal-logs-ingester-0 cannot grow to 150Gi}]
    objects:
      PersistentVolumeClaim/wal-logs-ingester-0: {spec: {resources: {requests: {storage: 10Gi}}}}
      PersistentVolumeClaim/wal-logs-ingester-1: {spec: {resources: {requests: {storage: 150Gi}}}}
- name: now it does
  patch: {StorageClass/standard: {allowVolumeExpansion: true}}
  restart: true
  expect:
    effects: []
    objects:
      PersistentVolumeClaim/wal-*: {spec: {resources: {requests: {storage: 150Gi}}}}
      PersistentVolumeClaim/storage-logs-index-gateway-*: {spec: {resources: {requests: {storage: 50Gi}}}}
      PersistentVolumeClaim/storage-logs-ingester-*: {spec: {resources: {requests: {storage: 10Gi}}}}
