# A second cluster, in the first one's group. Cases patch it in the step that applies it.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: yard}
spec: {controlPlaneRef: {name: slip}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, metadata: {name: yard}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePool
metadata:
  name: yard
  labels: {cluster.x-k8s.io/cluster-name: yard}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, name: yard}]
spec: {mode: System, sku: Standard_D4s_v5}
---
apiVersion: v1
kind: Secret
metadata: {name: yard-aso-kubeconfig}
stringData:
  value: |
    current-context: admin
    contexts: [{name: admin, context: {cluster: slip, user: admin}}]
    clusters: [{name: slip, cluster: {server: "https://slip.azmk8s.io", certificate-authority-data: dGhlIENB}}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedControlPlane
metadata:
  name: slip
  labels: {cluster.x-k8s.io/cluster-name: yard}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: yard}]
spec: {version: v1.33.2, location: northeurope, subscriptionID: sub, resourceGroupName: Quay_1, identityRef: {name: robot}}
