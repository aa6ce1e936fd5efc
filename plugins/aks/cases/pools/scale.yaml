name: running
about: The MachinePool's replicas scale a pool, and follow it while it autoscales.
include: [../_pooled.yaml]
steps:
- name: by hand
  patch: {MachinePool/dock-workers: {spec: {replicas: 0}}}
  expect: {objects: {ManagedClustersAgentPool/dock-workers: {spec: {count: 0}}}}
- name: the autoscaler is asked for
  patch: {AzureManagedMachinePool/dock-workers: {spec: {scaling: {minSize: 1, maxSize: 9}}}}
  expect:
    unchanged: &machines [MachinePool/dock-workers]
    objects: {ManagedClustersAgentPool/dock-workers: {spec: &autoscaled {enableAutoScaling: true, minCount: 1, maxCount: 9, count: null}}}
- name: Azure is at work
  patch:
    ManagedClustersAgentPool/dock-workers:
      status: {enableAutoScaling: true, count: 4, conditions: [{type: Ready, status: "False", reason: Reconciling}]}
  expect: {unchanged: *machines}
- name: it has scaled
  patch: {ManagedClustersAgentPool/dock-workers: {status: {count: 5}}}
  ready: [ManagedClustersAgentPool/dock-workers]
  expect:
    objects:
      MachinePool/dock-workers: {metadata: {annotations: {cluster.x-k8s.io/replicas-managed-by: "true"}}, spec: {replicas: 5}}
      AzureManagedMachinePool/dock-workers: {status: {replicas: 5}}
      ManagedClustersAgentPool/dock-workers: {spec: *autoscaled}
- name: a move loses the status
  patch: {ManagedClustersAgentPool/dock-workers: {status: {count: null, enableAutoScaling: null, conditions: null}}}
  expect: {unchanged: [ManagedClustersAgentPool/dock-workers, MachinePool/dock-workers]}
- name: ASO has looked again
  patch: {ManagedClustersAgentPool/dock-workers: {status: {count: 5, enableAutoScaling: true}}}
  ready: [ManagedClustersAgentPool/dock-workers]
- name: by hand again, before Azure has heard of it
  patch: {AzureManagedMachinePool/dock-workers: {spec: {scaling: null}}}
- patch: {MachinePool/dock-workers: {spec: {replicas: 3}}}
  expect: {unchanged: *machines, objects: {ManagedClustersAgentPool/dock-workers: {spec: {count: 3, enableAutoScaling: false, minCount: null}}}}
- name: it has
  patch: {ManagedClustersAgentPool/dock-workers: {status: {count: 3, enableAutoScaling: false}}}
  expect:
    objects: {MachinePool/dock-workers: {metadata: {annotations: {cluster.x-k8s.io/replicas-managed-by: null}}, spec: {replicas: 3}}}
---
name: new
about: A new pool starts within its autoscaler's range.
include: [../_running.yaml]
steps:
- apply: [../_in/workers.yaml]
  patch: {AzureManagedMachinePool/dock-workers: {spec: {scaling: {minSize: 3, maxSize: 9}}}}
  expect: {objects: {ManagedClustersAgentPool/dock-workers: {spec: {count: 3}}}}
