about: A plain Route takes the user's overrides, and its URL reaches the Glance only while it works.
include: [_running.yaml]
steps:
- name: Services
  apply: [_in/services.yaml]
  patch: {OpenStackControlPlane/site: {spec: {tls: {ingress: {enabled: false}, podLevel: {enabled: false}}}}}
  expect:
    unchanged: [Glance/glance]
    objects:
      Route/glance-main-public:
        metadata:
          annotations: {haproxy.router.openshift.io/timeout: 60s, api.glance.openstack.org/timeout: 60s}
          ownerReferences: [{kind: OpenStackControlPlane, controller: true}, {kind: Glance, controller: null}]
        spec: {$exactly: {to: {kind: Service, name: glance-main-public}, port: {targetPort: glance-main-public}}}
      OpenStackControlPlane/site: {status: {conditions: [{type: OpenStackControlPlaneExposeGlanceReady, status: Unknown}]}}
- name: the router picks a host
  patch: {Route/glance-main-public: {status: {ingress: [{host: picked.test}]}}}
  expect:
    objects:
      Glance/glance: {spec: {glanceAPIs: {main: {override: {service: {public: {endpointURL: "http://picked.test"}}}}}}}
      OpenStackControlPlane/site: {status: {conditions: [{type: OpenStackControlPlaneExposeGlanceReady, status: "True"}]}}
- name: overrides that are refused
  refuse: {Route/glance-main-public: {code: 403, message: no custom hosts}}
  patch:
    OpenStackControlPlane/site:
      spec:
        glance:
          apiOverrides:
            main:
              route:
                metadata: {labels: {shard: ""}, annotations: {haproxy.router.openshift.io/timeout: 5m}}
                spec: {host: chosen.test, to: {kind: "", weight: 7}}
  expect:
    unchanged: [Glance/glance]
    objects:
      OpenStackControlPlane/site: {status: {conditions: [{type: OpenStackControlPlaneExposeGlanceReady, status: "False", message: {$contains: no custom hosts}}]}}
- name: allowed, but not admitted
  refuse: {Route/glance-main-public: null}
  patch:
    Route/glance-main-public:
      status: {ingress: [{host: chosen.test, conditions: [{type: Admitted, status: "False", message: taken}]}]}
  expect:
    outcome: {waiting: "is not admitted: taken"}
    unchanged: [Glance/glance]
    objects:
      Route/glance-main-public:
        metadata:
          labels: {shard: ""}
          annotations: {haproxy.router.openshift.io/timeout: 5m, api.glance.openstack.org/timeout: null}
        spec: {host: chosen.test, to: {kind: Service, name: glance-main-public, weight: 7}}
- name: the other Service goes
  delete: [Service/glance-main-internal]
  expect:
    outcome: complete
    unchanged: [Route/glance-main-public]
    children: [Glance/glance, Route/glance-main-public]
    objects: {Glance/glance: {spec: {glanceAPIs: {main: {override: {service: {public: {endpointURL: null}}}}}}}}
- name: its own Service goes
  delete: [Service/glance-main-public]
  expect: {children: [Glance/glance]}
