about: A control plane without the filter's label is not touched.
include: [_cluster.yaml]
config: {watchFilter: blue}
steps:
- name: another operator's
  apply: [_in/identity.yaml, _in/cluster.yaml, _in/plane.yaml]
  expect: {outcome: paused, unchanged: ["*"]}
- name: ours
  patch: {AzureManagedControlPlane/pier: {metadata: {labels: {cluster.x-k8s.io/watch-filter: blue}}}}
  expect: {children: [Secret/dock-aso-secret, ResourceGroup/quay-1]}
