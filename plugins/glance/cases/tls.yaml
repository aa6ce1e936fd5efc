about: Certificates, then a re-encrypting Route, then the Glance; and nothing is undone by a lost Secret.
include: [_running.yaml]
steps:
- name: no Issuers
  apply: [_in/services.yaml]
  expect: {outcome: {waiting: Issuer rootca-internal does not exist}, children: [Glance/glance]}
- name: Issuers
  apply: [_in/issuers.yaml]
  patch: {OpenStackControlPlane/site: {spec: {tls: {podLevel: {internal: {cert: {duration: 48h, renewBefore: 12h}}}}}}}
  expect:
    children: [Glance/glance, Certificate/glance-main-public-svc, Certificate/glance-main-internal-svc]
    objects:
      Certificate/glance-main-public-svc: {spec: {issuerRef: {name: rootca-public}, duration: 43800h}}
      Certificate/glance-main-internal-svc:
        spec:
          secretName: cert-glance-main-internal-svc
          issuerRef: {name: rootca-internal}
          duration: 48h
          renewBefore: 12h
          dnsNames:
            $exactly: ["*.pods.test", glance-main-internal.default.svc, glance-main-internal.default.svc.cluster.local, images.test]
- name: issued
  apply: [_in/issued.yaml]
  expect: {outcome: {waiting: has no host}, objects: {Certificate/*-route: null}}
- name: a host
  patch: {Route/glance-main-public: {spec: {host: images.test}}}
  expect:
    objects:
      Certificate/glance-main-public-route: {spec: {dnsNames: [images.test]}}
      OpenStackControlPlane/site: {status: {conditions: [{type: OpenStackControlPlaneExposeGlanceReady, status: "False", message: {$contains: cert-glance-main-public-route}}]}}
- name: its certificate, with a wish for backups
  apply:
  - apiVersion: v1
    kind: Secret
    metadata: {name: cert-glance-main-public-route, annotations: {backup.openstack.org/restore-order: "10"}}
    stringData: {tls.crt: ROUTE-CERT, tls.key: ROUTE-KEY}
  expect:
    outcome: {waiting: combined-ca-bundle}
    unchanged: [Glance/glance]
    objects:
      Route/glance-main-public: {spec: {tls: null}}
      Certificate/glance-main-public-route:
        spec: {secretTemplate: {labels: {backup.openstack.org/restore: "true", backup.openstack.org/restore-order: "10"}}}
- name: the CAs
  apply: [{apiVersion: v1, kind: Secret, metadata: {name: combined-ca-bundle}, stringData: {internal-ca-bundle.pem: OUR-CAS}}]
  expect:
    outcome: complete
    objects:
      Route/glance-main-public:
        spec: {tls: {termination: reencrypt, certificate: ROUTE-CERT, key: ROUTE-KEY, destinationCACertificate: OUR-CAS}}
      Glance/glance:
        spec:
          glanceAPIs:
            main:
              override: {service: {public: {endpointURL: "https://images.test"}}}
              tls:
                caBundleSecretName: combined-ca-bundle
                api:
                  public: {secretName: cert-glance-main-public-svc}
                  internal: {secretName: cert-glance-main-internal-svc}
- name: the Route's Secret is lost
  delete: [Secret/cert-glance-main-public-route]
  expect: {outcome: waiting, unchanged: [Glance/glance, Route/glance-main-public]}
- name: a Service is lost
  delete: [Service/glance-main-internal]
  expect:
    outcome: complete
    children: [Glance/glance, Route/glance-main-public, Certificate/glance-main-public-svc, Certificate/glance-main-public-route]
    objects:
      Glance/glance: {spec: {glanceAPIs: {main: {tls: {api: {internal: {secretName: cert-glance-main-internal-svc}}}}}}}
- name: TLS off
  patch: {OpenStackControlPlane/site: {spec: {tls: {ingress: {enabled: false}, podLevel: {enabled: false}}}}}
  expect:
    children: [Glance/glance, Route/glance-main-public]
    objects: {Glance/glance: {spec: {glanceAPIs: {main: {tls: {api: null}}}}}}
