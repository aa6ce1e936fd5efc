name: a Route that serves
about: An image reaches the Glance while a change that leaves the URL as it is stands refused.
include: [_running.yaml]
steps:
- apply: [_in/services.yaml]
  patch: {OpenStackControlPlane/site: {spec: {tls: {ingress: {enabled: false}, podLevel: {enabled: false}}}}}
- patch: {Route/glance-main-public: {status: {ingress: [{host: picked.test}]}}}
  expect: {outcome: complete}
- refuse: {Route/*: {code: 403, message: not now}}
  patch:
    OpenStackControlPlane/site: {spec: {glance: {apiOverrides: {main: {route: {metadata: {labels: {shard: north}}}}}}}}
    OpenStackVersion/site: {status: {containerImages: {glanceAPIImage: "images.test/glance:16"}}}
  expect:
    outcome: {waiting: not now}
    objects:
      Glance/glance: {spec: {containerImage: "images.test/glance:16"}}
      OpenStackControlPlane/site: {status: {conditions: [{type: OpenStackControlPlaneExposeGlanceReady, status: "False", message: {$contains: not now}}]}}
---
name: a Certificate that is issued
about: An image reaches the Glance while a change of a Certificate whose Secret is there stands refused.
include: [_running.yaml]
steps:
- apply:
  - _in/services.yaml
  - _in/issuers.yaml
  - _in/issued.yaml
  - {apiVersion: v1, kind: Secret, metadata: {name: combined-ca-bundle}, stringData: {internal-ca-bundle.pem: OUR-CAS}}
  patch: {OpenStackControlPlane/site: {spec: {tls: {ingress: {enabled: false}}}}}
- patch: {Route/glance-main-public: {status: {ingress: [{host: picked.test}]}}}
  expect: {outcome: complete}
- refuse: {Certificate/*: {code: 403, message: not now}}
  patch:
    OpenStackControlPlane/site: {spec: {tls: {podLevel: {internal: {cert: {duration: 48h}}}}}}
    OpenStackVersion/site: {status: {containerImages: {glanceAPIImage: "images.test/glance:16"}}}
  expect:
    outcome: {waiting: not now}
    objects: {Glance/glance: {spec: {containerImage: "images.test/glance:16"}}}
