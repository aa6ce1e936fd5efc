about: A running Glance keeps its name unless the user chooses another, and goes only once that exists.
include: [_running.yaml]
steps:
- name: unique names keep the running one
  patch: {OpenStackControlPlane/site: {spec: {glance: {uniquePodNames: true}}}}
  expect: {children: [Glance/glance], unchanged: [Glance/glance]}
- name: the new name is refused
  refuse: {Glance/glance-north: {code: 403, message: over quota}}
  patch: {OpenStackControlPlane/site: {spec: {glance: {serviceName: glance-north}}}}
  expect:
    children: [Glance/glance]
    objects:
      OpenStackControlPlane/site:
        status: {conditions: [{type: OpenStackControlPlaneGlanceReady, status: "False", reason: Error, message: {$contains: over quota}}]}
- name: and then allowed
  refuse: {Glance/glance-north: null}
  expect: {outcome: complete, children: [Glance/glance-north]}
- name: with none running, the UID names it
  patch: {OpenStackControlPlane/site: {spec: {glance: {enabled: false, serviceName: null}}}}
  expect: {children: []}
- patch: {OpenStackControlPlane/site: {spec: {glance: {enabled: true}}}}
  expect:
    objects: {Glance/*: {metadata: {name: {$matches: "^glance-[0-9a-f]{5}$"}}}}
