about: A pool follows the version that the control plane has reached, and never goes back.
include: [../_pooled.yaml]
steps:
- name: the pool is ahead, and still scales
  patch: {MachinePool/dock-workers: {spec: {replicas: 3, template: {spec: {version: v1.34.1}}}}}
  expect:
    outcome: &waits {AzureManagedMachinePool/dock-workers: {waiting: "v1.34.1 waits for the control plane, which runs v1.33.2"}}
    events: [{reason: UpgradeWaits}]
    objects: {ManagedClustersAgentPool/dock-workers: {spec: {orchestratorVersion: 1.33.2, count: 3}}, AzureManagedMachinePool/dock-workers: {status: {ready: true}}}
- name: the control plane is asked to follow
  patch: {AzureManagedControlPlane/pier: {spec: {version: v1.34.1, autoUpgradeProfile: {upgradeChannel: patch}}}}
  expect: {outcome: *waits, unchanged: &agent [ManagedClustersAgentPool/dock-workers]}
- name: it has
  patch: {ManagedCluster/pier: {status: {currentKubernetesVersion: 1.34.1}}}
  expect: {outcome: {AzureManagedMachinePool/dock-workers: complete}, objects: {ManagedClustersAgentPool/dock-workers: {spec: {orchestratorVersion: 1.34.1}}}}
- name: Azure upgrades by itself
  patch: {ManagedCluster/pier: {status: {currentKubernetesVersion: 1.34.10}}}
  expect: {objects: {ManagedClustersAgentPool/dock-workers: {spec: {orchestratorVersion: 1.34.10}}}}
- name: nothing takes it back
  patch:
    MachinePool/dock-workers: {spec: {template: {spec: {version: v1.32.0}}}}
    AzureManagedControlPlane/pier: {spec: {autoUpgradeProfile: {upgradeChannel: none}}, status: {autoUpgradeVersion: null}}
  expect: {unchanged: *agent}
