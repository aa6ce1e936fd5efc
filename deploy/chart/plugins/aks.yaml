# Written by `cargo xtask manifests`; do not edit.
# Cluster API's AKS clusters and their machine pools.
apiVersion: pintle.dev/v1alpha1
kind: Plugin
metadata:
  name: aks
spec:
  config:
    # If set, only objects whose label cluster.x-k8s.io/watch-filter has this value are served.
    watchFilter: ""
  remote:
    # Where the host may write cluster-info and list Nodes: the API servers of Azure's public cloud.
    allow: ["*.azmk8s.io"]
