about: With no webhook, a bad spec changes nothing and shows in the condition.
include: [_running.yaml]
steps:
- patch: {OpenStackControlPlane/site: {spec: {glance: {template: {keystoneEndpoint: gone, preserveJobs: true}}}}}
  expect:
    outcome: {invalid: spec.glance.template.keystoneEndpoint}
    unchanged: [Glance/glance]
    objects:
      OpenStackControlPlane/site: {status: {conditions: [{type: OpenStackControlPlaneGlanceReady, status: "False", reason: Error, severity: Warning}]}}
- name: a shared fault keeps even a disabled Glance
  patch: {OpenStackControlPlane/site: {spec: {notificationsBus: {cluster: events, user: all}, glance: {enabled: false}}}}
  expect: {outcome: {invalid: spec.notificationsBus.user}, children: [Glance/glance]}
