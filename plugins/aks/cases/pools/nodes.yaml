about: Only a whole answer of the cluster changes the list of Nodes, and the pool scales without one.
include: [../_pooled.yaml]
steps:
- name: the cluster cannot be reached
  http:
    LIST Node with kubernetes.azure.com/agentpool=workers: {fail: connection refused}
  patch: {MachinePool/dock-workers: {spec: {replicas: 3}}}
  expect:
    events: [{type: Warning, reason: NodesNotListed, message: connection refused}]
    objects:
      ManagedClustersAgentPool/dock-workers: {spec: {count: 3}}
      AzureManagedMachinePool/dock-workers:
        spec: &kept {providerIDList: {$exactly: ["azure:///a", "azure:///b"]}}
        status: {ready: true, conditions: [{type: NodesListed, status: "False", reason: Failed}]}
- name: nor by a new host
  restart: true
  expect: {objects: {AzureManagedMachinePool/dock-workers: {spec: *kept}}}
- name: the kubeconfig is missing
  refuse: {Secret/dock-kubeconfig: {code: 403, message: locked}}
  delete: [Secret/dock-kubeconfig]
  expect: {objects: {AzureManagedMachinePool/dock-workers: {spec: *kept}}}
- name: a Node has no ID yet
  refuse: {Secret/dock-kubeconfig: null}
  restart: true
  http:
    LIST Node with kubernetes.azure.com/agentpool=workers:
      json: [{metadata: {name: a}, spec: {providerID: "azure:///a"}}, {metadata: {name: c}}]
  expect:
    objects:
      AzureManagedMachinePool/dock-workers: {spec: *kept, status: {conditions: [{type: NodesListed, message: Node c has no providerID yet}]}}
- name: it has one
  http:
    LIST Node with kubernetes.azure.com/agentpool=workers:
      json: [{metadata: {name: a}, spec: {providerID: "azure:///a"}}, {metadata: {name: c}, spec: {providerID: "azure:///c"}}]
  expect: {objects: {AzureManagedMachinePool/dock-workers: {spec: {providerIDList: {$exactly: ["azure:///a", "azure:///c"]}}}}}
- name: scaled to nothing
  http:
    LIST Node with kubernetes.azure.com/agentpool=workers: {json: []}
  expect: {objects: {AzureManagedMachinePool/dock-workers: {spec: {providerIDList: []}}}}
