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
