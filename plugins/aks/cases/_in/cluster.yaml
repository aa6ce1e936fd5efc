apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: dock}
spec:
  controlPlaneRef: {name: pier}
  clusterNetwork: {services: {cidrBlocks: [172.20.0.0/16]}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata: {name: first}
spec: {replicas: 2, template: {spec: {version: v1.33.2}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePool
metadata:
  name: first
  labels: {cluster.x-k8s.io/cluster-name: dock}
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, name: first}]
spec: {mode: System, sku: Standard_D4s_v5}
