about: The sample gets as far as it can with no glance-operator.
serve: [../samples/1-stand-ins.yaml]
steps:
- apply: [../samples/2-control-plane.yaml]
  expect:
    outcome: complete
    objects:
      Glance/glance: {spec: {glanceAPIs: {main: {type: single, replicas: 2}}}}
