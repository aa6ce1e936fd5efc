about: A Glance is made, becomes ready and is disabled, and other services' status is left alone.
include: [_running.yaml]
steps:
- name: others report
  patch:
    OpenStackControlPlane/site:
      spec: {nova: {enabled: true, anything: goes}}
      status:
        conditions: [{type: NovaReady, status: "True", message: fine}, {type: Ready, status: Unknown}]
        containerImages: {novaAPIImage: nova}
  expect:
    unchanged: [Glance/glance]
    objects:
      Glance/glance:
        metadata: {annotations: {glance.openstack.org/wsgi: "true", glance.openstack.org/location-api: "false"}}
        spec:
          containerImage: images.test/glance:15
          keystoneEndpoint: main
          storage: {external: true, storageClass: standard}
          glanceAPIs:
            main:
              apiTimeout: 60
              override:
                service:
                  public:
                    metadata:
                      labels: {$exactly: {osctlplane: "", osctlplane-service: glance, tlGlanceAPI: glance-main-split}}
      OpenStackControlPlane/site:
        spec: {glance: {template: {apiTimeout: null}}}
        status:
          conditions: [{type: OpenStackControlPlaneGlanceReady, status: "False", reason: Requested, severity: Info}]
          containerImages: {glanceAPIImage: null}
- name: the gravest and latest trouble is shown
  patch:
    Glance/glance:
      status:
        conditions:
        - {type: A, status: Unknown, message: unknown, lastTransitionTime: "2030-01-01T00:09:00Z"}
        - {type: B, status: "False", severity: Warning, message: older, lastTransitionTime: "2030-01-01T00:01:00Z"}
        - {type: C, status: "False", severity: Warning, reason: NoPool, message: newer, lastTransitionTime: "2030-01-01T00:02:00Z"}
        - {type: D, status: "False", severity: Info, message: milder, lastTransitionTime: "2030-01-01T00:08:00Z"}
  expect:
    objects:
      OpenStackControlPlane/site:
        status: {conditions: [{type: OpenStackControlPlaneGlanceReady, status: "False", reason: NoPool, severity: Warning, message: "Glance: newer"}]}
- name: ready
  patch: {Glance/glance: {status: {conditions: null}}}
  ready: [Glance/glance]
  expect:
    objects:
      OpenStackControlPlane/site:
        status:
          conditions: [{type: OpenStackControlPlaneGlanceReady, status: "True", severity: null}]
          containerImages: {glanceAPIImage: "images.test/glance:15", novaAPIImage: nova}
- name: an edit makes that stale
  patch: {OpenStackControlPlane/site: {spec: {glance: {template: {preserveJobs: true}}}}}
  expect:
    objects:
      OpenStackControlPlane/site: {status: {conditions: [{type: OpenStackControlPlaneGlanceReady, status: "False", reason: Requested}]}}
- name: disable
  patch: {OpenStackControlPlane/site: {spec: {glance: {enabled: false}}}}
  expect:
    outcome: complete
    children: []
    objects:
      OpenStackControlPlane/site:
        status:
          conditions: {$exactly: [{type: Ready, status: Unknown}, {type: NovaReady, status: "True", message: fine}]}
          containerImages: {$exactly: {novaAPIImage: nova}}
