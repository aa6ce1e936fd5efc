about: The stock operator's Glance is adopted and its leftovers go, while other services' objects stay.
include: [_cluster.yaml]
given: [_in/plane.yaml]
steps:
- name: what the stock operator left
  manager: manager
  apply:
  - apiVersion: glance.openstack.org/v1beta1
    kind: Glance
    metadata: {name: glance, finalizers: [openstack.org/glance], ownerReferences: &owner [{apiVersion: core.openstack.org/v1beta1, kind: OpenStackControlPlane, name: site, controller: true}]}
    spec: {containerImage: old, glanceAPIs: {retired: {replicas: 1}}}
  - {apiVersion: glance.openstack.org/v1beta1, kind: Glance, metadata: {name: glance-leak, ownerReferences: *owner}}
  - apiVersion: keystone.openstack.org/v1beta1
    kind: KeystoneApplicationCredential
    metadata: {name: ac-glance-leak, ownerReferences: *owner}
  - apiVersion: keystone.openstack.org/v1beta1
    kind: KeystoneApplicationCredential
    metadata: {name: ac-nova, ownerReferences: *owner}
  - {apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: glance-retired-public, ownerReferences: *owner}}
  - {apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: nova-public, ownerReferences: *owner}}
  - {apiVersion: route.openshift.io/v1, kind: Route, metadata: {name: glance-users-public}}
  - {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: glance-retired-public-svc, ownerReferences: *owner}}
  - {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: glance-cache-svc, ownerReferences: *owner}}
  expect: {outcome: waiting, unchanged: [Glance/*, Route/*, Certificate/*]}
- name: the hold ends
  apply: [_in/version.yaml]
  expect:
    outcome: complete
    objects:
      Glance/glance:
        metadata: {uid: {$changed: false}, finalizers: [openstack.org/glance]}
        spec: {containerImage: "images.test/glance:15", glanceAPIs: {retired: null, main: {type: split}}}
      Glance/glance-leak: null
      KeystoneApplicationCredential/ac-glance-leak: null
      Route/glance-retired-public: null
      Certificate/glance-retired-public-svc: null
      KeystoneApplicationCredential/ac-nova: {}
      Route/nova-public: {}
      Route/glance-users-public: {}
      Certificate/glance-cache-svc: {}
