name: bootstrap
about: Once the cluster has formed, no member can found another.
include: [_running.yaml]
steps:
- expect:
    children: [ConfigMap/db, Service/db, Service/db-peers, PodDisruptionBudget/db, StatefulSet/db]
    gauges: {has_leader: 1, db_size_bytes: 4096, "member_healthy{pod=*}": 1}
    objects:
      ConfigMap/db: {data: {db-2: {$yaml: {data-dir: /data/db-2, initial-cluster-state: existing}}}}
      EtcdCluster/db: {status: {leader: db-1, version: 3.4.16, members: [db-0, db-1, db-2]}}
- name: a restart of the host shows nowhere
  restart: true
  expect: {healthy: true, unchanged: ["*"]}
---
name: scale-up
about: A new member joins as a learner, and gets its vote once etcd finds that it has caught up.
include: [_running.yaml]
steps:
- name: it is added before it has a Pod
  patch: {EtcdCluster/db: {spec: {replicas: 5}}}
  http:
    POST Pod/db-1/v3/cluster/member/add:
      then:
        POST */member/list:
          json:
            members:
            - {ID: "100", name: db-0, peerURLs: ["http://db-0.db-peers.default.svc:2380"]}
            - {ID: "101", name: db-1, peerURLs: ["http://db-1.db-peers.default.svc:2380"]}
            - {ID: "102", name: db-2, peerURLs: ["http://db-2.db-peers.default.svc:2380"]}
            - {ID: "103", peerURLs: ["http://db-3.db-peers.default.svc:2380"], isLearner: true}
  expect:
    healthy: false
    effects: [Effect/add-db-3]
    sent: {Effect/add-db-3: {json: {isLearner: true, peerURLs: ["http://db-3.db-peers.default.svc:2380"]}}}
    objects:
      StatefulSet/db: {spec: {replicas: 4}}
      ConfigMap/db: {data: {db-3: {$yaml: {name: db-3-103, data-dir: /data/db-3-103}}}}
- name: it has started, and is still behind
  patch: {EtcdCluster/db: {spec: {replicas: 4}}}
  http:
    POST Pod/db-3/v3/maintenance/status: {json: {header: {member_id: "103"}, leader: "101", raftTerm: "2", version: 3.4.16, dbSize: "4096"}}
    POST */member/list:
      json:
        members:
        - {ID: "100", name: db-0, peerURLs: ["http://db-0.db-peers.default.svc:2380"]}
        - {ID: "101", name: db-1, peerURLs: ["http://db-1.db-peers.default.svc:2380"]}
        - {ID: "102", name: db-2, peerURLs: ["http://db-2.db-peers.default.svc:2380"]}
        - {ID: "103", name: db-3-103, peerURLs: ["http://db-3.db-peers.default.svc:2380"], isLearner: true}
    POST */member/promote: {status: 400, json: {error: the learner is not in sync}}
  expect: {healthy: false, effects: [], refused: [Effect/promote-103]}
- name: it has caught up
  http:
    POST */member/promote:
      then:
        POST */member/list:
          json:
            members:
            - {ID: "100", name: db-0, peerURLs: ["http://db-0.db-peers.default.svc:2380"]}
            - {ID: "101", name: db-1, peerURLs: ["http://db-1.db-peers.default.svc:2380"]}
            - {ID: "102", name: db-2, peerURLs: ["http://db-2.db-peers.default.svc:2380"]}
            - {ID: "103", name: db-3-103, peerURLs: ["http://db-3.db-peers.default.svc:2380"]}
  expect: {healthy: true, effects: [Effect/promote-103]}
---
name: scale-down
about: One member leaves at a time, and a leader hands over first. The claims stay.
include: [_running.yaml]
steps:
- patch: {EtcdCluster/db: {spec: {replicas: 1}}}
  http:
    'POST Pod/db-1/v3/cluster/member/remove {"ID":"102"}':
      then:
        POST */member/list:
          json:
            members:
            - {ID: "100", name: db-0, peerURLs: ["http://db-0.db-peers.default.svc:2380"]}
            - {ID: "101", name: db-1, peerURLs: ["http://db-1.db-peers.default.svc:2380"]}
    POST Pod/db-1/v3/maintenance/transfer-leadership:
      then:
        POST Pod/db-0/v3/maintenance/status: {json: {header: {member_id: "100"}, leader: "100", raftTerm: "3", version: 3.4.16, dbSize: "4096"}}
        POST Pod/db-1/v3/maintenance/status: {json: {header: {member_id: "101"}, leader: "100", raftTerm: "3", version: 3.4.16, dbSize: "4096"}}
    'POST Pod/db-0/v3/cluster/member/remove {"ID":"101"}':
      then:
        POST */member/list:
          json:
            members:
            - {ID: "100", name: db-0, peerURLs: ["http://db-0.db-peers.default.svc:2380"]}
  expect:
    healthy: true
    effects: [Effect/remove-102, Effect/hand-over-2, Effect/remove-101]
    objects: {Pod/db-1: null, Pod/db-2: null, PersistentVolumeClaim/data-db-2: {}}
---
name: lost-data
about: A member that keeps crashing is replaced by a new one, in a directory of its own.
include: [_running.yaml]
steps:
- name: one that is only slow is left alone
  pods: [{name: db-0, state: unready}]
  http:
    POST Pod/db-0/v3/maintenance/status: {fail: connection refused}
  advance: 1h
  expect: {healthy: false, effects: [], gauges: {"member_healthy{pod=db-0}": 0}}
- name: it crashes
  pods: [{name: db-0, state: crashing}]
  http:
    POST */member/remove:
      then:
        POST */member/list:
          json:
            members:
            - {ID: "101", name: db-1, peerURLs: ["http://db-1.db-peers.default.svc:2380"]}
            - {ID: "102", name: db-2, peerURLs: ["http://db-2.db-peers.default.svc:2380"]}
    POST */member/add:
      then:
        POST */member/list:
          json:
            members:
            - {ID: "101", name: db-1, peerURLs: ["http://db-1.db-peers.default.svc:2380"]}
            - {ID: "102", name: db-2, peerURLs: ["http://db-2.db-peers.default.svc:2380"]}
            - {ID: "200", peerURLs: ["http://db-0.db-peers.default.svc:2380"], isLearner: true}
  expect:
    effects: [Effect/remove-100, Effect/add-db-0]
    objects:
      ConfigMap/db: {data: {db-0: {$yaml: {data-dir: /data/db-0-200, initial-cluster-state: existing}}}}
---
name: lost-quorum
about: With no leader, or with two members in trouble, nothing is done to any.
include: [_running.yaml]
steps:
- name: two Pods crash, and the leader has not noticed yet
  pods: [{name: db-0, state: crashing}, {name: db-2, state: crashing}]
  http:
    POST Pod/db-0/v3/maintenance/status: {fail: connection refused}
    POST Pod/db-2/v3/maintenance/status: {fail: connection refused}
  expect: {healthy: false, effects: []}
- name: nothing answers
  patch: {EtcdCluster/db: {spec: {replicas: 1}}}
  http:
    "*": {fail: connection refused}
  expect: {healthy: false, effects: [], unchanged: [ConfigMap/db, StatefulSet/db]}
- name: no second cluster is founded
  delete: [ConfigMap/db]
  expect: {outcome: {waiting: no ConfigMap that lists the members}, objects: {ConfigMap/db: null}}
