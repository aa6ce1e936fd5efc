about: Another controller's Glance is never changed or deleted, and its Services get no Route.
include: [_cluster.yaml]
steps:
- apply:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: other}}
  - apiVersion: glance.openstack.org/v1beta1
    kind: Glance
    metadata: {name: glance, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: other, controller: true}]}
  - _in/services.yaml
  - _in/issuers.yaml
  - _in/version.yaml
- apply: [_in/plane.yaml]
  expect:
    outcome: {invalid: Glance glance belongs to ConfigMap other}
    children: []
    unchanged: [Glance/glance]
- patch: {OpenStackControlPlane/site: {spec: {glance: {enabled: false}}}}
  expect: {outcome: complete, objects: {Glance/glance: {metadata: {name: glance}}}}
