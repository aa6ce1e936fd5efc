# A running cluster with a second pool, which has two Nodes.
include: [_running.yaml]
http:
  LIST Node with kubernetes.azure.com/agentpool=*: {json: []}
steps:
- name: a pool is added
  apply: [_in/workers.yaml]
- name: Azure has made it
  patch: {ManagedClustersAgentPool/dock-workers: {status: {count: 2}}}
  ready: [ManagedClustersAgentPool/dock-workers]
  http:
    LIST Node with kubernetes.azure.com/agentpool=workers:
      json: [{metadata: {name: b}, spec: {providerID: "azure:///b"}}, {metadata: {name: a}, spec: {providerID: "azure:///a"}}]
  expect:
    outcome: {AzureManagedMachinePool/dock-workers: complete}
    objects:
      AzureManagedMachinePool/dock-workers:
        spec: {providerIDList: {$exactly: ["azure:///a", "azure:///b"]}}
        status:
          ready: true
          replicas: 2
          conditions: [{type: Ready, status: "True"}, {type: AgentPoolsReady, status: "True"}, {type: NodesListed, status: "True"}]
