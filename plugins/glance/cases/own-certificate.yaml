name: secret-then-inline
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
---
name: one-source
about: A Route's certificate, key and CA all come from one place, whatever was there before.
include: [_running.yaml]
given:
- {apiVersion: v1, kind: Secret, metadata: {name: combined-ca-bundle}, stringData: {internal-ca-bundle.pem: OUR-CAS}}
- {apiVersion: v1, kind: Secret, metadata: {name: cert-glance-main-public-route}, stringData: {tls.crt: ISSUED, tls.key: ISSUED-KEY, ca.crt: ISSUER}}
- {apiVersion: v1, kind: Secret, metadata: {name: bought}, stringData: {tls.crt: BOUGHT, tls.key: BOUGHT-KEY, ca.crt: SELLER}}
steps:
- name: issued
  apply: [_in/services.yaml, _in/issuers.yaml, _in/issued.yaml]
  patch: {OpenStackControlPlane/site: {spec: {glance: {apiOverrides: {main: {route: {spec: {host: images.test}}}}}}}}
  expect:
    objects: {Route/glance-main-public: {spec: {tls: {certificate: ISSUED, caCertificate: ISSUER}}}}
- name: inline with no CA
  patch:
    OpenStackControlPlane/site:
      spec: {glance: {apiOverrides: {main: {route: {spec: {tls: {termination: reencrypt, certificate: C, key: K, caCertificate: ""}}}}}}}
  expect: &inline
    outcome: complete
    objects:
      Certificate/*-route: null
      Route/glance-main-public:
        spec:
          tls: {$exactly: {termination: reencrypt, insecureEdgeTerminationPolicy: Redirect, certificate: C, key: K, destinationCACertificate: OUR-CAS}}
      OpenStackControlPlane/site: {status: {conditions: {$not: [{type: OpenStackControlPlaneCustomTLSReadyCondition}]}}}
- name: a Secret beside it lends no CA
  patch: {OpenStackControlPlane/site: {spec: {glance: {apiOverrides: {main: {tls: {secretName: bought}}}}}}}
  expect:
    <<: *inline
    events: [{type: Warning, reason: RouteTLS, message: main.tls.secretName has no effect}]
- name: nor is that Secret waited for
  patch: {OpenStackControlPlane/site: {spec: {glance: {apiOverrides: {main: {tls: {secretName: absent}}}}}}}
  expect: *inline
- name: the Secret alone
  patch: {OpenStackControlPlane/site: {spec: {glance: {apiOverrides: {main: {tls: {secretName: bought}, route: {spec: {tls: null}}}}}}}}
  expect:
    objects: {Route/glance-main-public: {spec: {tls: {certificate: BOUGHT, key: BOUGHT-KEY, caCertificate: SELLER}}}}
- name: it loses its CA
  patch: {Secret/bought: {data: {ca.crt: null}}}
  expect:
    objects: {Route/glance-main-public: {spec: {tls: {certificate: BOUGHT, caCertificate: null, destinationCACertificate: OUR-CAS}}}}
- name: it gains one again
  patch: {Secret/bought: {stringData: {ca.crt: SELLER}}}
- name: an issued one with no CA does not get the user's
  patch:
    Secret/cert-glance-main-public-route: {data: {ca.crt: null}}
    OpenStackControlPlane/site: {spec: {glance: {apiOverrides: {main: {tls: null}}}}}
  expect:
    objects: {Route/glance-main-public: {spec: {tls: {certificate: ISSUED, key: ISSUED-KEY, caCertificate: null}}}}
---
name: nothing-awaited
about: With the user's certificate and destination CA, no Issuer, issued Secret or bundle is needed for the Route.
include: [_running.yaml]
steps:
- name: re-encrypt
  apply: [_in/services.yaml, _in/issuers.yaml, _in/issued.yaml]
  patch:
    OpenStackControlPlane/site:
      spec:
        glance:
          apiOverrides:
            main: {route: {spec: {host: images.test, tls: {termination: reencrypt, certificate: C, key: K, destinationCACertificate: D}}}}
  expect:
    outcome: complete
    events: []
    children: [Glance/glance, Route/glance-main-public, Certificate/*-svc]
    objects:
      Route/glance-main-public:
        spec:
          tls: {$exactly: {termination: reencrypt, insecureEdgeTerminationPolicy: Redirect, certificate: C, key: K, destinationCACertificate: D}}
      Glance/glance: {spec: {glanceAPIs: {main: {override: {service: {public: {endpointURL: "https://images.test"}}}}}}}
- name: edge gets no destination CA, which OpenShift would refuse
  patch:
    OpenStackControlPlane/site:
      spec: {glance: {apiOverrides: {main: {route: {spec: {tls: {termination: edge, destinationCACertificate: null}}}}}}}
  expect:
    outcome: complete
    events: [{type: Warning, reason: RouteTLS, message: use reencrypt}]
    objects:
      Route/glance-main-public:
        spec: {tls: {$exactly: {termination: edge, insecureEdgeTerminationPolicy: Redirect, certificate: C, key: K}}}
---
name: taken-over
about: The issued CA that the stock operator put beside the user's certificate goes, and its Certificate too.
include: [_cluster.yaml]
given: [_in/plane.yaml, _in/services.yaml]
steps:
- name: what the stock operator left
  manager: manager
  patch:
    OpenStackControlPlane/site:
      spec:
        tls: {podLevel: {enabled: false}}
        glance: {apiOverrides: {main: {route: {spec: {host: images.test, tls: {termination: edge, certificate: C, key: K}}}}}}
  apply:
  - apiVersion: route.openshift.io/v1
    kind: Route
    metadata: {name: glance-main-public, ownerReferences: &owner [{apiVersion: core.openstack.org/v1beta1, kind: OpenStackControlPlane, name: site, controller: true}]}
    spec: {host: images.test, tls: {termination: edge, certificate: C, key: K, caCertificate: ISSUER}}
  - {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: glance-main-public-route, ownerReferences: *owner}}
- name: the hold ends
  apply: [_in/version.yaml]
  expect:
    outcome: complete
    objects:
      Certificate/*: null
      Route/glance-main-public: {spec: {tls: {certificate: C, caCertificate: null}}}
---
name: admission
about: What OpenShift would refuse of a Route's TLS is refused by name, and what may not work draws a warning.
include: [_running.yaml]
steps:
- patch:
    OpenStackControlPlane/site:
      spec: {glance: {apiOverrides: {main: {route: {spec: {tls: {termination: passthrough, certificate: C, key: K}}}}}}}
  expect: {denied: main.route.spec.tls.termination}
- patch:
    OpenStackControlPlane/site:
      spec: {glance: {apiOverrides: {main: {route: {spec: {tls: {termination: reencrypt, certificate: C, key: K, externalCertificate: {name: bought}}}}}}}}
  expect: {denied: [tls.externalCertificate, main.tls.secretName]}
- patch:
    OpenStackControlPlane/site:
      spec: {glance: {apiOverrides: {main: {route: {spec: {tls: {termination: edge, certificate: C, key: K, destinationCACertificate: D}}}}}}}
  expect: {denied: tls.destinationCACertificate}
- patch:
    OpenStackControlPlane/site:
      spec:
        tls: {podLevel: {enabled: false}}
        glance: {apiOverrides: {main: {tls: {secretName: bought}, route: {spec: {tls: {termination: reencrypt, certificate: C, key: K}}}}}}
  expect: {warnings: [use edge, secretName has no effect, split is deprecated]}
