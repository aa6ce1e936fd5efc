about: The user's certificate, from a Secret or inline, takes the place of an issued one.
include: [_running.yaml]
steps:
- name: an incomplete Secret
  apply:
  - _in/services.yaml
  - {apiVersion: v1, kind: Secret, metadata: {name: bought}, stringData: {tls.crt: BOUGHT-CERT}}
  patch:
    OpenStackControlPlane/site:
      spec:
        tls: {podLevel: {enabled: false}}
        glance: {apiOverrides: {main: {tls: {secretName: bought}, route: {spec: {host: images.test}}}}}
  expect:
    children: [Glance/glance]
    objects:
      OpenStackControlPlane/site: {status: {conditions: [{type: OpenStackControlPlaneCustomTLSReadyCondition, status: "False", message: {$contains: [bought, tls.key]}}]}}
- name: complete
  patch: {Secret/bought: {stringData: {tls.key: BOUGHT-KEY}}}
  expect:
    children: [Glance/glance, Route/glance-main-public]
    objects:
      Route/glance-main-public:
        spec:
          tls: {$exactly: {termination: edge, insecureEdgeTerminationPolicy: Redirect, certificate: BOUGHT-CERT, key: BOUGHT-KEY}}
      OpenStackControlPlane/site: {status: {conditions: [{type: OpenStackControlPlaneCustomTLSReadyCondition, status: "True"}]}}
- name: inline
  patch:
    OpenStackControlPlane/site:
      spec:
        glance:
          apiOverrides:
            main: {tls: null, route: {spec: {tls: {termination: edge, certificate: C, key: K, caCertificate: A}}}}
  expect:
    children: [Glance/glance, Route/glance-main-public]
    objects:
      Route/glance-main-public: {spec: {tls: {certificate: C, key: K, caCertificate: A, insecureEdgeTerminationPolicy: Redirect}}}
      OpenStackControlPlane/site: {status: {conditions: {$not: [{type: OpenStackControlPlaneCustomTLSReadyCondition}]}}}
