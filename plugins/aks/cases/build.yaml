about: A cluster is built one step after another, and Cluster API is given its endpoint and kubeconfig.
include: [_started.yaml]
steps:
- name: the infrastructure is ready at once
  apply:
  - apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
    kind: AzureManagedCluster
    metadata:
      name: berth
      ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: dock}]
  expect:
    objects:
      AzureManagedCluster/berth: {status: {ready: true}}
      AzureManagedControlPlane/pier:
        metadata:
          annotations: {clusterctl.cluster.x-k8s.io/block-move: "true"}
          finalizers: [azuremanagedcontrolplane.infrastructure.cluster.x-k8s.io]
        spec: {dnsPrefix: null}
        status: {ready: null, conditions: [{type: Ready, status: "False", reason: Creating, severity: Info}]}
      ResourceGroup/quay-1: {spec: {azureName: Quay_1, tags: {Name: Quay_1}}}
- name: Azure has no such group
  patch: {ResourceGroup/quay-1: {status: {conditions: [{type: Ready, status: "False", reason: AzureResourceNotFound}]}}}
  expect:
    events: []
    objects:
      ResourceGroup/quay-1: {metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: manage}}}
      VirtualNetwork/*: null
- name: Azure refuses it
  patch: {ResourceGroup/quay-1: {status: {conditions: [{type: Ready, status: "False", reason: Quota, message: too many}]}}}
  expect:
    events: [{type: Warning, reason: Failed, message: too many}]
    objects:
      AzureManagedControlPlane/pier: {status: {conditions: [{type: Ready, reason: Failed, severity: Error, message: {$contains: too many}}]}}
- name: the group is ready
  ready: [ResourceGroup/quay-1]
  expect:
    objects:
      VirtualNetwork/pier: {spec: {owner: {name: quay-1}, addressSpace: {addressPrefixes: [10.0.0.0/8]}}}
      VirtualNetworksSubnet/*: null
- name: the network is ready
  ready: [VirtualNetwork/pier]
  expect:
    objects:
      VirtualNetworksSubnet/pier-pier: {spec: {addressPrefix: 10.240.0.0/16}}
      ManagedCluster/*: null
- name: the subnet is ready
  ready: [VirtualNetworksSubnet/pier-pier]
  expect:
    objects:
      ManagedCluster/pier:
        metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: manage}}
        spec:
          kubernetesVersion: 1.33.2
          nodeResourceGroup: MC_Quay_1_pier_northeurope
          linuxProfile: null
          networkProfile: {serviceCidr: 172.20.0.0/16, dnsServiceIP: 172.20.0.10}
          agentPoolProfiles: [{name: first, count: 2, mode: System}]
- name: the cluster is ready, with no kubeconfig
  patch:
    ManagedCluster/pier: {status: {fqdn: pier.azmk8s.io, currentKubernetesVersion: 1.33.2, agentPoolProfiles: [{name: first}]}}
  ready: [ManagedCluster/pier]
  expect:
    objects:
      ManagedCluster/pier: {spec: {agentPoolProfiles: null}}
      AzureManagedCluster/berth: {spec: {controlPlaneEndpoint: {host: pier.azmk8s.io, port: 443}}}
      AzureManagedControlPlane/pier: {status: {ready: null, conditions: [{type: ManagedClusterRunning, reason: Failed}]}}
- name: the new cluster cannot be reached
  refuse: {ConfigMap/kube-public/cluster-info: {code: 502, message: no route}}
  apply: [_in/export.yaml]
  expect:
    outcome: {AzureManagedControlPlane/pier: {waiting: no route}}
    objects:
      Secret/dock-kubeconfig: {stringData: {value: {$contains: admin-token}}}
      Secret/dock-ca: {stringData: {tls.crt: the CA}}
      AzureManagedControlPlane/pier: {status: {ready: null}}
- name: now it can
  refuse: {ConfigMap/kube-public/cluster-info: null}
  restart: true
  expect:
    outcome: {AzureManagedControlPlane/pier: complete}
    sent:
      ConfigMap/kube-public/cluster-info:
        data:
          kubeconfig: {$yaml: {clusters: [{name: "", cluster: {server: "https://pier.azmk8s.io:443", certificate-authority-data: dGhlIENB}}]}}
    objects:
      AzureManagedControlPlane/pier: {status: {ready: true, initialized: true, version: v1.33.2, conditions: [{type: Ready, status: "True"}]}}
- name: a restart writes nothing
  restart: true
  expect: {unchanged: ["*"]}
- name: Azure upgrades by itself, and is not taken back
  patch:
    AzureManagedControlPlane/pier: {spec: {autoUpgradeProfile: {upgradeChannel: patch}}}
    ManagedCluster/pier: {status: {currentKubernetesVersion: 1.33.10}}
  expect:
    objects:
      ManagedCluster/pier: {spec: {kubernetesVersion: 1.33.10}}
      AzureManagedControlPlane/pier: {status: {autoUpgradeVersion: v1.33.10}}
- name: a lower one is refused
  patch: {AzureManagedControlPlane/pier: {spec: {version: v1.33.9}}}
  expect: {denied: cannot go below v1.33.10}
