# An AKS cluster with one pool. The plugin writes its group, network, subnet and ManagedCluster. With
# no Azure Service Operator nothing builds that, so the control plane's reason stays Creating, and the
# pool waits for it.
#
# Cluster API sets the owner references itself: leave them out where it runs. Where it does not,
# each needs its owner's uid, which the demo fills in.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureClusterIdentity
metadata:
  name: platform
spec:
  type: WorkloadIdentity
  tenantID: 00000000-0000-0000-0000-000000000001
  clientID: 00000000-0000-0000-0000-000000000002
  allowedNamespaces: {}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: harbour
spec:
  clusterNetwork:
    services: {cidrBlocks: [172.20.0.0/16]}
  controlPlaneRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedControlPlane, name: harbour}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedCluster, name: harbour}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: harbour-system
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: harbour}]
spec:
  clusterName: harbour
  replicas: 3
  template:
    spec:
      clusterName: harbour
      version: v1.33.2
      bootstrap: {dataSecretName: ""}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedMachinePool, name: harbour-system}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePool
metadata:
  name: harbour-system
  labels: {cluster.x-k8s.io/cluster-name: harbour}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, name: harbour-system}]
spec:
  name: system
  mode: System
  sku: Standard_D4s_v5
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedCluster
metadata:
  name: harbour
  labels: {cluster.x-k8s.io/cluster-name: harbour}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: harbour}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedControlPlane
metadata:
  name: harbour
  labels: {cluster.x-k8s.io/cluster-name: harbour}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: harbour}]
spec:
  version: v1.33.2
  location: northeurope
  subscriptionID: 00000000-0000-0000-0000-000000000003
  resourceGroupName: harbour
  identityRef: {name: platform}
