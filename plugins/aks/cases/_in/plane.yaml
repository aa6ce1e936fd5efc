apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedControlPlane
metadata:
  name: pier
  labels: {cluster.x-k8s.io/cluster-name: dock}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: dock}]
spec: {version: v1.33.2, location: northeurope, subscriptionID: sub, resourceGroupName: Quay_1, identityRef: {name: robot}}
