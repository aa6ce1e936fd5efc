about: The annotations follow the version's defaults, else its deployed version.
include: [_running.yaml]
steps:
- patch: {OpenStackVersion/site: {status: {deployedVersion: 18.0.8-1}}}
  expect: {objects: {Glance/glance: {metadata: {annotations: {glance.openstack.org/wsgi: "false"}}}}}
- patch: {OpenStackVersion/site: {status: {deployedVersion: v18.0.9}}}
  expect: {objects: {Glance/glance: {metadata: {annotations: {glance.openstack.org/wsgi: "true"}}}}}
- patch: {OpenStackVersion/site: {status: {deployedVersion: nightly}}}
  expect: {objects: {Glance/glance: {metadata: {annotations: {glance.openstack.org/wsgi: "false"}}}}}
- patch: {OpenStackVersion/site: {status: {serviceDefaults: {glanceWsgi: "true", glanceLocationAPI: "true"}}}}
  expect:
    objects:
      Glance/glance:
        metadata: {annotations: {glance.openstack.org/wsgi: "true", glance.openstack.org/location-api: "true"}}
- patch: {OpenStackVersion/site: {status: {containerImages: null}}}
  expect: {outcome: {waiting: glanceAPIImage}, unchanged: [Glance/glance]}
