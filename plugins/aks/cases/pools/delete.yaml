name: a pool
about: A pool is released once ASO has deleted it, and needs no MachinePool for that.
include: [../_pooled.yaml]
steps:
- name: ASO holds it
  patch: {ManagedClustersAgentPool/dock-workers: {metadata: {finalizers: [serviceoperator.azure.com/finalizer]}}}
- name: delete
  delete: [MachinePool/dock-workers]
  expect:
    outcome: {AzureManagedControlPlane/pier: complete}
    objects:
      ManagedClustersAgentPool/dock-workers: {metadata: {deletionTimestamp: {$any: true}, annotations: {serviceoperator.azure.com/reconcile-policy: manage}}}
      AzureManagedMachinePool/dock-workers: {status: {ready: false, conditions: [{type: AgentPoolsReady, reason: Deleting}]}}
- name: it has gone
  patch: {ManagedClustersAgentPool/dock-workers: {metadata: {finalizers: null}}}
  expect: {objects: {AzureManagedMachinePool/dock-workers: null}}
---
name: the last System pool
about: The last System pool stays until another is ready.
include: [../_pooled.yaml]
steps:
- patch: {AzureManagedMachinePool/dock-workers: {spec: {mode: System}}}
- name: the other is not ready
  delete: [AzureManagedMachinePool/dock-workers]
  expect:
    events: [{type: Warning, reason: LastSystemPool}]
    unchanged: &agent [ManagedClustersAgentPool/dock-workers]
- name: it is being made
  patch:
    MachinePool/first: {metadata: {ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: dock, uid: {$from: Cluster/dock metadata.uid}}]}}
  expect: {unchanged: *agent}
- name: it is ready
  ready: [ManagedClustersAgentPool/first]
  expect: {objects: {AzureManagedMachinePool/dock-workers: null, ManagedClustersAgentPool/dock-workers: null}}
---
name: the whole cluster
about: When the Cluster is deleted, a pool is released at once and its object goes with the ManagedCluster.
include: [../_pooled.yaml]
steps:
- name: ASO gives the object its second owner
  patch:
    Cluster/dock: {metadata: {finalizers: [cluster.cluster.x-k8s.io]}}
    AzureManagedMachinePool/dock-workers: {spec: {mode: System}}
  apply:
  - apiVersion: containerservice.azure.com/v1api20250801
    kind: ManagedClustersAgentPool
    metadata:
      name: dock-workers
      ownerReferences: [{apiVersion: containerservice.azure.com/v1api20250801, kind: ManagedCluster, name: pier}]
- delete: [Cluster/dock]
- name: Cluster API deletes the pool
  delete: [AzureManagedMachinePool/dock-workers]
  expect: {objects: {AzureManagedMachinePool/dock-workers: null, ManagedClustersAgentPool/dock-workers: {metadata: {deletionTimestamp: null}}}}
- name: and then the control plane
  delete: [AzureManagedControlPlane/pier]
  expect: {objects: {ManagedCluster/*: null, ManagedClustersAgentPool/*: null}}
---
name: before it was served
about: A first pool that is deleted before the control plane is initialized does not stay in Azure.
include: [../_networked.yaml]
steps:
- apply: [../_in/workers.yaml]
  ready: [VirtualNetworksSubnet/pier-pier]
- name: Azure has made it with the cluster
  patch: {ManagedCluster/pier: {status: {agentPoolProfiles: [{name: first}, {name: workers}]}}}
- name: delete
  delete: [AzureManagedMachinePool/dock-workers]
  expect:
    objects:
      ManagedClustersAgentPool/dock-workers:
        metadata: {deletionTimestamp: null, annotations: {serviceoperator.azure.com/reconcile-policy: skip}}
        spec: {azureName: workers, owner: {name: pier}}
- name: ASO has read it
  patch: {ManagedClustersAgentPool/dock-workers: {metadata: {finalizers: [serviceoperator.azure.com/finalizer]}}}
  ready: [ManagedClustersAgentPool/dock-workers]
  expect:
    objects: {ManagedClustersAgentPool/dock-workers: {metadata: {deletionTimestamp: {$any: true}, annotations: {serviceoperator.azure.com/reconcile-policy: manage}}}}
- name: and deleted it
  patch: {ManagedClustersAgentPool/dock-workers: {metadata: {finalizers: null}}}
  expect: {objects: {AzureManagedMachinePool/dock-workers: null, ManagedClustersAgentPool/dock-workers: null}}
