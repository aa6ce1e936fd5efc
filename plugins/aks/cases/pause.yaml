name: pause and resume
about: A pause parks every object before it unblocks a move, and a resume gives each its policy back.
include: [_running.yaml]
steps:
- name: one object cannot be parked
  refuse: {VirtualNetwork/pier: {code: 403, message: locked}}
  patch: {Cluster/dock: {spec: {paused: true}}}
  expect:
    objects:
      AzureManagedControlPlane/pier: {metadata: {annotations: {clusterctl.cluster.x-k8s.io/block-move: "true"}}}
- name: now it can
  refuse: {VirtualNetwork/pier: null}
  restart: true
  expect:
    outcome: paused
    objects:
      AzureManagedControlPlane/pier: {metadata: {annotations: {clusterctl.cluster.x-k8s.io/block-move: null}}}
      VirtualNetwork/pier: &parked
        metadata:
          annotations:
            serviceoperator.azure.com/reconcile-policy: skip
            sigs.k8s.io/cluster-api-provider-azure-pre-pause-reconcile-policy: manage
      ManagedCluster/pier: *parked
- name: an edit waits
  patch: {AzureManagedControlPlane/pier: {spec: {sku: {tier: Paid}}}}
  expect: {unchanged: ["*"]}
- name: resume
  patch: {Cluster/dock: {spec: {paused: false}}}
  expect:
    outcome: {AzureManagedControlPlane/pier: complete}
    objects:
      AzureManagedControlPlane/pier: {metadata: {annotations: {clusterctl.cluster.x-k8s.io/block-move: "true"}}}
      ManagedCluster/pier:
        metadata:
          annotations:
            serviceoperator.azure.com/reconcile-policy: manage
            sigs.k8s.io/cluster-api-provider-azure-pre-pause-reconcile-policy: null
        spec: {sku: {tier: Standard}}
---
name: deleted before the resume
about: Each object is deleted at the policy that it had before the pause.
include: [_held.yaml]
steps:
- {name: pause, patch: {Cluster/dock: {spec: {paused: true}}}}
- {name: delete, delete: [AzureManagedControlPlane/pier]}
- name: resume
  patch: {Cluster/dock: {spec: {paused: false}}}
  expect:
    objects:
      VirtualNetworksSubnet/pier-pier: &deleted
        metadata: {deletionTimestamp: {$any: true}, annotations: {serviceoperator.azure.com/reconcile-policy: manage}}
- name: the subnet has gone
  patch: {VirtualNetworksSubnet/pier-pier: {metadata: {finalizers: null}}}
  expect: {objects: {VirtualNetwork/pier: *deleted}}
---
name: moved away
about: What a move has deleted stays in Azure, even if its Cluster is resumed here.
include: [_held.yaml]
steps:
- {name: pause, patch: {Cluster/dock: {spec: {paused: true}}}}
- name: the move deletes it
  patch: {AzureManagedControlPlane/pier: {metadata: {annotations: {clusterctl.cluster.x-k8s.io/delete-for-move: ""}}}}
  delete: [AzureManagedControlPlane/pier]
- name: resume
  patch: {Cluster/dock: {spec: {paused: false}}}
  expect:
    objects:
      VirtualNetworksSubnet/pier-pier:
        metadata: {deletionTimestamp: {$any: true}, annotations: {serviceoperator.azure.com/reconcile-policy: skip}}
---
name: the paused Cluster goes
about: A pause that nobody has ended keeps the resources in Azure.
include: [_held.yaml]
steps:
- {name: pause, patch: {Cluster/dock: {spec: {paused: true}}}}
- name: delete
  delete: [Cluster/dock]
  expect:
    objects:
      VirtualNetworksSubnet/pier-pier:
        metadata: {deletionTimestamp: {$any: true}, annotations: {serviceoperator.azure.com/reconcile-policy: skip}}
