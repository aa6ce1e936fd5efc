apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: dock-workers
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: dock}]
spec: {replicas: 2, template: {spec: {version: v1.33.2}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePool
metadata:
  name: dock-workers
  labels: {cluster.x-k8s.io/cluster-name: dock}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, name: dock-workers}]
spec: {name: workers, mode: User, sku: Standard_D8s_v5}
