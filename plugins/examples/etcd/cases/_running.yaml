# A cluster of three that has come up, with db-1 as its leader.
play: true
given:
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: standard}, provisioner: example.com/disk, allowVolumeExpansion: true}
steps:
- name: no member answers yet
  apply: [../samples/db.yaml]
  expect:
    healthy: false
    gauges: {has_leader: 0}
    objects:
      ConfigMap/db: {data: {db-2: {$yaml: {name: db-2, initial-cluster-state: new}}}}
- name: a leader is elected
  http:
    POST Pod/db-0/v3/maintenance/status: {json: {header: {member_id: "100"}, leader: "101", raftTerm: "2", version: 3.4.16, dbSize: "4096"}}
    POST Pod/db-1/v3/maintenance/status: {json: {header: {member_id: "101"}, leader: "101", raftTerm: "2", version: 3.4.16, dbSize: "4096"}}
    POST Pod/db-2/v3/maintenance/status: {json: {header: {member_id: "102"}, leader: "101", raftTerm: "2", version: 3.4.16, dbSize: "4096"}}
    POST */member/list:
      json:
        members:
        - {ID: "100", name: db-0, peerURLs: ["http://db-0.db-peers.default.svc:2380"]}
        - {ID: "101", name: db-1, peerURLs: ["http://db-1.db-peers.default.svc:2380"]}
        - {ID: "102", name: db-2, peerURLs: ["http://db-2.db-peers.default.svc:2380"]}
  expect: {healthy: true, effects: []}
