about: A paused pool parks its object before it unblocks a move, is not deleted, and resumes.
include: [../_pooled.yaml]
steps:
- name: its object cannot be parked
  refuse: {ManagedClustersAgentPool/dock-workers: {code: 403, message: locked}}
  patch: {AzureManagedMachinePool/dock-workers: {metadata: {annotations: {cluster.x-k8s.io/paused: ""}}}}
  expect:
    objects: {AzureManagedMachinePool/dock-workers: &blocks {metadata: {annotations: {clusterctl.cluster.x-k8s.io/block-move: "true"}}}}
- name: now it can
  refuse: {ManagedClustersAgentPool/dock-workers: null}
  restart: true
  expect:
    objects:
      AzureManagedMachinePool/dock-workers: {metadata: {annotations: {clusterctl.cluster.x-k8s.io/block-move: null}}}
      ManagedClustersAgentPool/dock-workers: &parked
        metadata:
          deletionTimestamp: null
          annotations: {serviceoperator.azure.com/reconcile-policy: skip, sigs.k8s.io/cluster-api-provider-azure-pre-pause-reconcile-policy: manage}
- name: an edit waits
  patch: {MachinePool/dock-workers: {spec: {replicas: 3}}}
  expect: {unchanged: ["*"]}
- name: resume
  patch: {AzureManagedMachinePool/dock-workers: {metadata: {annotations: {cluster.x-k8s.io/paused: null}}}}
  expect:
    objects:
      AzureManagedMachinePool/dock-workers: *blocks
      ManagedClustersAgentPool/dock-workers:
        metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: manage, sigs.k8s.io/cluster-api-provider-azure-pre-pause-reconcile-policy: null}}
        spec: {count: 3}
- name: the Cluster is paused
  patch: {Cluster/dock: {spec: {paused: true}}}
- name: deleted meanwhile
  delete: [AzureManagedMachinePool/dock-workers]
  expect: {outcome: {AzureManagedMachinePool/dock-workers: paused}, objects: {ManagedClustersAgentPool/dock-workers: *parked}}
- name: ASO holds its object
  patch: {ManagedClustersAgentPool/dock-workers: {metadata: {finalizers: [serviceoperator.azure.com/finalizer]}}}
- name: the resume deletes it in Azure too
  patch: {Cluster/dock: {spec: {paused: false}}}
  expect:
    objects:
      ManagedClustersAgentPool/dock-workers:
        metadata: {deletionTimestamp: {$any: true}, annotations: {serviceoperator.azure.com/reconcile-policy: manage}}
