apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureClusterIdentity
metadata: {name: platform}
spec: {type: WorkloadIdentity, tenantID: tenant, clientID: client, allowedNamespaces: {}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedControlPlaneTemplate
metadata: {name: standard}
spec:
  template:
    spec: {version: v1.33.2, location: northeurope, subscriptionID: sub, identityRef: {name: platform}, enablePreviewFeatures: true}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureManagedClusterTemplate, metadata: {name: standard}, spec: {template: {spec: {}}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePoolTemplate
metadata: {name: system}
spec: {template: {spec: {mode: System, sku: Standard_D4s_v5}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureManagedMachinePoolTemplate
metadata: {name: workers}
spec: {template: {spec: {mode: User, sku: Standard_D8s_v5, scaling: {minSize: 2, maxSize: 5}}}}
---
# Cluster API wants a bootstrap for each pool, though AKS uses none.
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: unused}
spec: {template: {spec: {format: cloud-config}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: standard}
spec:
  controlPlane:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureManagedControlPlaneTemplate, name: standard}
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureManagedClusterTemplate, name: standard}
  workers:
    machinePools:
    - class: system
      bootstrap: &bootstrap
        templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: unused}
      infrastructure:
        templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureManagedMachinePoolTemplate, name: system}
    - class: workers
      bootstrap: *bootstrap
      infrastructure:
        templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureManagedMachinePoolTemplate, name: workers}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: harbour}
spec:
  topology:
    classRef: {name: standard}
    version: v1.33.2
    workers:
      machinePools:
      - {class: system, name: system, replicas: 1}
      - {class: workers, name: workers}
