about: Admission fills in Glance's section and touches no other.
include: [_cluster.yaml]
admission: true
steps:
- name: create
  apply:
  - apiVersion: core.openstack.org/v1beta1
    kind: OpenStackControlPlane
    metadata: {name: site}
    spec:
      secret: passwords
      storageClass: standard
      galera: {templates: {openstack: {replicas: 3}}}
      memcached: {}
      keystone: {}
      notificationsBusInstance: events
      glance: {uniquePodNames: true, apiOverrides: {ghost: {}}}
  expect:
    warnings: []
    objects:
      OpenStackControlPlane/site:
        metadata: {labels: {core.openstack.org/openstackcontrolplane: ""}}
        spec:
          galera: {$exactly: {templates: {openstack: {replicas: 3}}}}
          notificationsBusInstance: null
          notificationsBus: {$exactly: {cluster: events}}
          glance:
            serviceName: {$matches: "^glance-[0-9a-f]{5}$"}
            apiOverrides:
              ghost: null
              default: {route: {metadata: {annotations: {haproxy.router.openshift.io/timeout: 60s}}}}
            template:
              secret: ""
              keystoneEndpoint: default
              customServiceConfig: {$contains: CHANGE_ME}
              dbPurge: {age: 30, schedule: 1 0 * * *}
              glanceAPIs: {default: {replicas: 0, apiTimeout: 60}}
- name: the timeout follows its API, and the name stays
  patch: {OpenStackControlPlane/site: {spec: {glance: {template: {glanceAPIs: {default: {apiTimeout: 5}}}}}}}
  expect:
    warnings: [split is deprecated]
    objects:
      OpenStackControlPlane/site:
        spec:
          glance:
            serviceName: {$changed: false}
            apiOverrides: {default: {route: {metadata: {annotations: {haproxy.router.openshift.io/timeout: 5s}}}}}
