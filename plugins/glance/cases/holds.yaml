about: Each hold names itself, and keeps back changes and even disabling.
include: [_running.yaml]
steps:
- name: no version
  delete: [OpenStackVersion/site]
  expect: {outcome: {waiting: OpenStackVersion default/site does not exist}}
- name: an edit waits
  patch: {OpenStackControlPlane/site: {spec: {glance: {template: {serviceUser: images}}}}}
  expect: {unchanged: [Glance/glance]}
- name: ready again
  apply: [_in/version.yaml]
  expect: {outcome: complete}
- name: deployed
  ready: [Glance/glance]
  patch: {OpenStackControlPlane/site: {status: {deployedVersion: 18.0.15}}}
- name: a minor update begins
  patch:
    OpenStackVersion/site:
      spec: {targetVersion: 18.0.16}
      status:
        containerImages: {glanceAPIImage: "images.test/glance:16"}
        conditions:
        - {type: Initialized, status: "True"}
        - {type: MinorUpdateOVNControlplane, status: "True"}
        - {type: MinorUpdateOVNDataplane, status: "True"}
        - {type: MinorUpdateKeystone, status: "True"}
  expect:
    unchanged: [Glance/glance]
    objects:
      OpenStackControlPlane/site:
        status:
          conditions: [{type: OpenStackControlPlaneGlanceReady, status: Unknown, reason: Init, message: {$contains: MinorUpdateRabbitMQ}}]
          containerImages: {glanceAPIImage: "images.test/glance:15"}
- name: it reaches Glance
  patch:
    OpenStackVersion/site:
      status:
        conditions:
        - {type: Initialized, status: "True"}
        - {type: MinorUpdateOVNControlplane, status: "True"}
        - {type: MinorUpdateOVNDataplane, status: "True"}
        - {type: MinorUpdateRabbitMQ, status: "True"}
        - {type: MinorUpdateMariaDB, status: "True"}
        - {type: MinorUpdateMemcached, status: "True"}
        - {type: MinorUpdateKeystone, status: "True"}
  expect:
    objects:
      Glance/glance: {spec: {containerImage: "images.test/glance:16"}}
      OpenStackControlPlane/site: {status: {containerImages: {glanceAPIImage: "images.test/glance:15"}}}
- name: a missing Topology
  patch: {OpenStackControlPlane/site: {spec: {topologyRef: {name: zones}}}}
  expect: {outcome: {waiting: Topology zones does not exist}, unchanged: [Glance/glance]}
- name: the infrastructure stage, and disabled
  patch:
    OpenStackControlPlane/site:
      metadata: {annotations: {core.openstack.org/deployment-stage: infrastructure-only}}
      spec: {topologyRef: null, glance: {enabled: false}}
  expect:
    outcome: {waiting: infrastructure-only}
    children: [Glance/glance]
    objects: {OpenStackControlPlane/site: {status: {conditions: {$length: 1, $not: [{type: Ready, status: "True"}]}}}}
- name: lifted
  patch: {OpenStackControlPlane/site: {metadata: {annotations: null}}}
  expect: {outcome: complete, children: []}
