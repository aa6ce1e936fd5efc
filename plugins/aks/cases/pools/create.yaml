name: in order
about: A pool waits for its control plane, is marked, and then looks before it writes to Azure.
include: [../_networked.yaml]
http:
  LIST Node *: {json: []}
steps:
- name: before the control plane
  apply: [../_in/workers.yaml]
  patch:
    AzureManagedMachinePool/dock-workers:
      spec:
        availabilityZones: ["1"]
        spotMaxPrice: 250m
        taints: [{key: spot, value: "yes", effect: NoExecute}]
        kubeletConfig: {containerLogMaxSizeMB: 50, topologyManagerPolicy: single-numa-node}
        linuxOSConfig: {sysctls: {netIpv4TCPkeepaliveIntvl: 9, netIpv4IPLocalPortRange: 32000 60000}, transparentHugePageDefrag: defer+madvise}
        asoManagedClustersAgentPoolPatches:
        - '{"metadata": {"name": "x", "annotations": {"team": "a"}}, "spec": {"osSKU": "AzureLinux"}}'
  ready: [VirtualNetworksSubnet/pier-pier]
  expect:
    outcome: {AzureManagedMachinePool/dock-workers: {waiting: not initialized}}
    objects: {ManagedClustersAgentPool/*: null}
- name: the pool cannot be marked
  refuse: {AzureManagedMachinePool/dock-workers: {code: 403, message: locked}}
  apply: [../_in/export.yaml]
  patch: {ManagedCluster/pier: {status: {fqdn: pier.azmk8s.io, agentPoolProfiles: [{name: first}]}}}
  ready: [ManagedCluster/pier]
  expect: {objects: {ManagedClustersAgentPool/*: null}}
- name: now it can
  refuse: {AzureManagedMachinePool/dock-workers: null}
  restart: true
  expect:
    objects:
      AzureManagedMachinePool/dock-workers:
        metadata:
          finalizers: [azurecluster.infrastructure.cluster.x-k8s.io]
          annotations: {clusterctl.cluster.x-k8s.io/block-move: "true"}
        spec: {subnetName: pier}
        status: {ready: false, conditions: [{type: AgentPoolsReady, reason: Creating}, {type: Ready, reason: Creating}]}
      ManagedClustersAgentPool/dock-workers:
        apiVersion: containerservice.azure.com/v1api20250801
        metadata:
          labels: {cluster.x-k8s.io/cluster-name: dock}
          annotations: {serviceoperator.azure.com/reconcile-policy: skip, serviceoperator.azure.com/credential-from: dock-aso-secret, team: a}
        spec:
          $exactly:
            azureName: workers
            owner: {name: pier}
            mode: User
            type: VirtualMachineScaleSets
            vmSize: Standard_D8s_v5
            orchestratorVersion: 1.33.2
            count: 2
            enableAutoScaling: false
            scaleDownMode: Delete
            spotMaxPrice: 0.25
            availabilityZones: ["1"]
            osType: Linux
            osSKU: AzureLinux
            osDiskType: Managed
            osDiskSizeGB: 0
            nodeTaints: ["spot=yes:NoExecute"]
            kubeletConfig: {containerLogMaxSizeMB: 50, topologyManagerPolicy: single-numa-node}
            linuxOSConfig: {sysctls: {netIpv4TcpkeepaliveIntvl: 9, netIpv4IpLocalPortRange: 32000 60000}, transparentHugePageDefrag: defer+madvise}
            vnetSubnetReference:
              armId: /subscriptions/sub/resourceGroups/Quay_1/providers/Microsoft.Network/virtualNetworks/pier/subnets/pier
- name: Azure has no such pool
  patch: {ManagedClustersAgentPool/dock-workers: {status: {conditions: [{type: Ready, status: "False", reason: AzureResourceNotFound}]}}}
  expect: {objects: {ManagedClustersAgentPool/dock-workers: {metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: manage}}}}}
- name: it is made
  ready: [ManagedClustersAgentPool/dock-workers]
  expect: {objects: {AzureManagedMachinePool/dock-workers: {status: {ready: true}}}}
- name: a later change fails
  patch: {ManagedClustersAgentPool/dock-workers: {status: {conditions: [{type: Ready, status: "False", reason: QuotaExceeded, message: no cores}]}}}
  expect:
    events: [{type: Warning, message: no cores}]
    objects: {AzureManagedMachinePool/dock-workers: {status: {ready: false, conditions: [{type: Ready, reason: Failed, severity: Error}]}}}
---
name: preview
about: A pool follows its control plane into the preview API.
include: [../_running.yaml]
steps:
- patch: {AzureManagedControlPlane/pier: {spec: {enablePreviewFeatures: true}}}
- apply: [../_in/workers.yaml]
  expect:
    objects:
      ManagedClustersAgentPool/dock-workers: {metadata: {managedFields: [{apiVersion: containerservice.azure.com/v20251002preview}]}}
---
name: with no webhook
about: A bad spec or a rename changes nothing in Azure.
include: [../_pooled.yaml]
steps:
- patch: {AzureManagedMachinePool/dock-workers: {spec: {name: others}}}
  expect: {outcome: {AzureManagedMachinePool/dock-workers: {invalid: spec.name cannot change}}, unchanged: &agent [ManagedClustersAgentPool/dock-workers]}
- patch: {AzureManagedMachinePool/dock-workers: {spec: {name: workers, maxPods: 5}}}
  expect: {outcome: {AzureManagedMachinePool/dock-workers: {invalid: spec.maxPods}}, unchanged: *agent}
---
name: one name twice
about: A second pool of the same name in Azure gets no object, so deleting it cannot delete the first.
include: [../_pooled.yaml]
steps:
- patch:
    MachinePool/first: {metadata: {ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: dock, uid: {$from: Cluster/dock metadata.uid}}]}}
    AzureManagedMachinePool/first: {spec: {name: workers}}
    ManagedCluster/pier: {status: {agentPoolProfiles: [{name: workers}]}}
  expect:
    outcome: {AzureManagedMachinePool/first: {waiting: already stands for the pool workers}}
    objects: {ManagedClustersAgentPool/first: null, AzureManagedMachinePool/first: {spec: {providerIDList: null}}}
- delete: [AzureManagedMachinePool/first]
  expect: {unchanged: [ManagedClustersAgentPool/dock-workers], objects: {AzureManagedMachinePool/first: null}}
---
name: the user's own object
about: An object that the pool does not control is only read, and only if it stands for this pool.
include: [../_running.yaml]
http:
  LIST Node *: {json: []}
steps:
- apply:
  - apiVersion: containerservice.azure.com/v1api20250801
    kind: ManagedClustersAgentPool
    metadata: {name: dock-workers}
    spec: {azureName: others, owner: {name: pier}}
    status: {count: 7}
- apply: [../_in/workers.yaml]
  expect:
    outcome: {AzureManagedMachinePool/dock-workers: {waiting: stands for another pool}}
    objects: {AzureManagedMachinePool/dock-workers: {status: {ready: false, replicas: null}}}
- patch: {ManagedClustersAgentPool/dock-workers: {spec: {azureName: workers}}}
  expect: {unchanged: &theirs [ManagedClustersAgentPool/dock-workers], objects: {AzureManagedMachinePool/dock-workers: {status: {ready: true, replicas: 7}}}}
- delete: [AzureManagedMachinePool/dock-workers]
  expect: {unchanged: *theirs, objects: {AzureManagedMachinePool/dock-workers: null}}
