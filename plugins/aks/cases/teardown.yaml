about: Deletion takes the steps backwards, needs no input, waits while paused and shows a refusal.
include: [_running.yaml]
steps:
- name: deleted while paused
  patch:
    AzureManagedControlPlane/pier: {metadata: {annotations: {cluster.x-k8s.io/paused: ""}}}
    ManagedCluster/pier: {metadata: {finalizers: [serviceoperator.azure.com/finalizer]}}
  delete: [AzureManagedControlPlane/pier, Secret/login, AzureManagedMachinePool/first]
  expect:
    outcome: paused
    objects: {ManagedCluster/pier: {metadata: {deletionTimestamp: null}}}
- name: resume
  patch: {AzureManagedControlPlane/pier: {metadata: {annotations: {cluster.x-k8s.io/paused: null}}}}
  expect:
    unchanged: [VirtualNetworksSubnet/*, VirtualNetwork/*, ResourceGroup/*, Secret/*]
    objects:
      ManagedCluster/pier: {metadata: {deletionTimestamp: {$any: true}, annotations: {serviceoperator.azure.com/reconcile-policy: manage}}}
      AzureManagedControlPlane/pier:
        status:
          conditions:
          - {type: ManagedClusterRunning, status: "False", reason: Deleting, severity: Info}
          - {type: FleetReady, status: "True"}
          - {type: SubnetsReady, status: "True"}
- name: the network's deletion is refused
  refuse: {VirtualNetwork/pier: {code: 403, message: locked}}
  patch: {ManagedCluster/pier: {metadata: {finalizers: null}}}
  expect:
    unchanged: [ResourceGroup/*, AzureClusterIdentity/*]
    objects:
      VirtualNetworksSubnet/*: null
      AzureManagedControlPlane/pier:
        status:
          conditions:
          - {type: SubnetsReady, reason: Deleted}
          - {type: VNetReady, reason: DeletionFailed, severity: Error, message: {$contains: locked}}
          - {type: Ready, reason: DeletionFailed}
- name: the lock is lifted
  refuse: {VirtualNetwork/pier: null}
  restart: true
  expect:
    objects:
      AzureManagedControlPlane/*: null
      ResourceGroup/*: null
      Secret/dock-aso-secret: null
      AzureClusterIdentity/robot: {metadata: {finalizers: []}}
