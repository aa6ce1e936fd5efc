serve: [Cluster, MachinePool, ResourceGroup, VirtualNetwork, VirtualNetworksSubnet, ManagedCluster,
  ManagedClustersAgentPool, PrivateEndpoint, FleetsMember, Extension]
