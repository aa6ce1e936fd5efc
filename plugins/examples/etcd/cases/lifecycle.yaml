name: upgrade
about: The followers go first. The leader hands over, and goes last.
include: [_running.yaml]
steps:
- patch: {EtcdCluster/db: {spec: {image: example.com/etcd:3.4.23}}}
  http:
    POST Pod/db-1/v3/maintenance/transfer-leadership:
      then:
        POST Pod/db-0/v3/maintenance/status: {json: {header: {member_id: "100"}, leader: "100", raftTerm: "3", version: 3.4.16, dbSize: "4096"}}
        POST Pod/db-1/v3/maintenance/status: {json: {header: {member_id: "101"}, leader: "100", raftTerm: "3", version: 3.4.16, dbSize: "4096"}}
        POST Pod/db-2/v3/maintenance/status: {json: {header: {member_id: "102"}, leader: "100", raftTerm: "3", version: 3.4.16, dbSize: "4096"}}
  expect:
    healthy: true
    effects: [Pod/db-2, Pod/db-0, Effect/hand-over-2, Pod/db-1]
    objects: {Pod/db-*: {spec: {containers: [{image: example.com/etcd:3.4.23}]}}}
---
name: bad-image
about: An upgrade stops at the first member that does not come back, and going back mends it.
include: [_running.yaml]
steps:
- patch: {EtcdCluster/db: {spec: {image: example.com/etcd:typo}}}
  pods: [{image: "*:typo", state: unpullable}]
  expect: {healthy: false, effects: [Pod/db-2]}
- patch: {EtcdCluster/db: {spec: {image: example.com/etcd:3.4.16}}}
  expect: {healthy: true, effects: [Pod/db-2]}
---
name: grow
about: The claims grow, and no Pod restarts.
include: [_running.yaml]
steps:
- patch: {EtcdCluster/db: {spec: {storage: {size: 2Gi}}}}
  expect:
    healthy: true
    effects: []
    objects:
      PersistentVolumeClaim/data-db-*: {spec: {resources: {requests: {storage: 2Gi}}}}
      StatefulSet/db: {spec: {volumeClaimTemplates: [{spec: {resources: {requests: {storage: 2Gi}}}}]}}
      Pod/db-*: {metadata: {uid: {$changed: false}}}
- name: a class that does not allow it holds nothing back
  patch:
    StorageClass/standard: {allowVolumeExpansion: false}
    EtcdCluster/db: {spec: {storage: {size: 3Gi}}}
  expect:
    healthy: true
    events: [{reason: ClaimNotGrown, message: data-db-0 cannot grow to 3Gi}]
    objects: {PersistentVolumeClaim/data-db-*: {spec: {resources: {requests: {storage: 2Gi}}}}}
---
name: backup
about: A cluster stays until its last snapshot is made.
include: [_running.yaml]
steps:
- patch: {EtcdCluster/db: {spec: {backupClaim: snapshots}}}
- name: the Job runs
  delete: [EtcdCluster/db]
  pods: [{name: db-backup-*, state: unready}]
  expect:
    outcome: {waiting: the Job db-backup has not finished}
    objects: {Job/db-backup: {}, StatefulSet/db: {}}
- name: it fails
  pods: [{name: db-backup-*, state: crashing}]
  expect:
    outcome: {invalid: the Job db-backup has failed}
- name: it is tried again
  delete: [Job/db-backup]
  pods: []
  expect:
    objects: {EtcdCluster/db: null, Job/db-backup: null, Pod/*: null, PersistentVolumeClaim/data-db-0: {}}
---
name: old-version
about: A cluster can be written and read at either version.
steps:
- apply:
  - apiVersion: etcd.example.com/v1alpha1
    kind: EtcdCluster
    metadata: {name: db}
    spec: {members: 1, image: example.com/etcd:3.4.16, volumeSize: 1Gi, storageClass: fast}
  expect:
    objects: {EtcdCluster/db: {spec: {replicas: 1, storage: {size: 1Gi, className: fast}}}}
- patch: {EtcdCluster/db: {spec: {storage: {size: 2Gi}}}}
  expect:
    objects: {EtcdCluster/db: {apiVersion: etcd.example.com/v1alpha1, spec: {members: 1, volumeSize: 2Gi}}}
---
name: invalid
steps:
- apply: [../samples/db.yaml]
  patch: {EtcdCluster/db: {spec: {storage: {size: plenty}}}}
  expect: {outcome: {invalid: spec.storage.size}, children: []}
