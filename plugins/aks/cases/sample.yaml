about: The sample gets as far as it can with no Azure.
serve: [../samples/1-stand-ins.yaml]
steps:
- apply: [../samples/2-cluster.yaml]
  expect:
    objects:
      ManagedCluster/harbour: {spec: {agentPoolProfiles: [{name: system, count: 3}]}}
      AzureManagedCluster/harbour: {status: {ready: true}}
      AzureManagedControlPlane/harbour: {status: {conditions: [{type: Ready, status: "False", reason: Creating}]}}
