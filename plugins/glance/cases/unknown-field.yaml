about: A field that a newer CRD has and the plugin lacks is refused by name.
serve: [OpenStackVersion, Glance, _in/schemaless-crd.yaml]
given: [_in/version.yaml, _in/plane.yaml]
steps:
- expect: {children: [Glance/glance]}
- patch: {OpenStackControlPlane/site: {spec: {glance: {template: {glanceAPIs: {main: {turbo: true}}}}}}}
  expect:
    unchanged: [Glance/glance]
    outcome: {invalid: spec.glance.template.glanceAPIs.main.turbo}
    objects:
      OpenStackControlPlane/site: {status: {conditions: [{type: OpenStackControlPlaneGlanceReady, status: "False", message: {$contains: turbo}}]}}
