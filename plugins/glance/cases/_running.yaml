include: [_cluster.yaml]
steps:
- name: create
  apply: [_in/version.yaml, _in/plane.yaml]
  expect: {outcome: complete, children: [Glance/glance]}
