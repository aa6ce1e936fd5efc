# Schemaless stand-ins for the kinds that the sample needs from Cluster API and Azure Service
# Operator. Nothing runs behind them, and nothing reaches Azure. A new group, network or subnet reads
# as ready, as one that you brought would. Do not apply this file to a cluster that has the real CRDs.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusters.cluster.x-k8s.io}
spec:
  group: cluster.x-k8s.io
  names: {kind: Cluster, plural: clusters}
  scope: Namespaced
  versions:
  - name: v1beta2
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: machinepools.cluster.x-k8s.io}
spec:
  group: cluster.x-k8s.io
  names: {kind: MachinePool, plural: machinepools}
  scope: Namespaced
  versions:
  - name: v1beta2
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: resourcegroups.resources.azure.com}
spec:
  group: resources.azure.com
  names: {kind: ResourceGroup, plural: resourcegroups}
  scope: Namespaced
  versions:
  - name: v1api20200601
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            default: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: virtualnetworks.network.azure.com}
spec:
  group: network.azure.com
  names: {kind: VirtualNetwork, plural: virtualnetworks}
  scope: Namespaced
  versions:
  - name: v1api20201101
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            default: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: virtualnetworkssubnets.network.azure.com}
spec:
  group: network.azure.com
  names: {kind: VirtualNetworksSubnet, plural: virtualnetworkssubnets}
  scope: Namespaced
  versions:
  - name: v1api20201101
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            default: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: managedclusters.containerservice.azure.com}
spec:
  group: containerservice.azure.com
  names: {kind: ManagedCluster, plural: managedclusters}
  scope: Namespaced
  versions:
  - name: v1api20250801
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: managedclustersagentpools.containerservice.azure.com}
spec:
  group: containerservice.azure.com
  names: {kind: ManagedClustersAgentPool, plural: managedclustersagentpools}
  scope: Namespaced
  versions:
  - name: v1api20250801
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
