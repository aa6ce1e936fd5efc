name: what nothing needs
about: An image reaches the Deployment while the Service or the public certificate cannot be written.
include: [_licensed.yaml]
steps:
- apply: [_atlas.yaml]
- name: the Service
  refuse: {Service/*: {code: 403, message: not now}}
  delete: [Service/atlas-ems-http]
  patch: {ElasticMapsServer/atlas: {spec: {image: "maps:2"}}}
  expect: {objects: {Deployment/atlas-ems: {spec: {template: {spec: {containers: [{image: "maps:2"}]}}}}}}
- name: the public certificate
  refuse: {Service/*: null, Secret/atlas-ems-http-certs-public: {code: 403, message: not now}}
  delete: [Secret/atlas-ems-http-certs-public]
  patch: {ElasticMapsServer/atlas: {spec: {image: "maps:3"}}}
  expect: {objects: {Deployment/atlas-ems: {spec: {template: {spec: {containers: [{image: "maps:3"}]}}}}}}
- name: a Secret that is to go
  refuse: {Secret/atlas-ems-http-certs-internal: {code: 403, message: not now}}
  patch: {ElasticMapsServer/atlas: {spec: {image: "maps:4", http: {tls: {selfSignedCertificate: {disabled: true}}}}}}
  expect: {objects: {Deployment/atlas-ems: {spec: {template: {spec: {containers: [{image: "maps:4"}]}}}}}}
---
name: a stuck Service
about: A headless Service that must go, and does not, keeps no image from the Deployment.
include: [_licensed.yaml]
steps:
- apply: [_atlas.yaml]
  patch: {ElasticMapsServer/atlas: {spec: {http: {service: {spec: {clusterIP: None}}}}}}
- patch: {Service/atlas-ems-http: {metadata: {finalizers: [example.com/hold]}}}
- patch: {ElasticMapsServer/atlas: {spec: {image: "maps:2", http: null}}}
  expect:
    outcome: {waiting: must go first}
    objects: {Deployment/atlas-ems: {spec: {template: {spec: {containers: [{image: "maps:2"}]}}}}}
---
name: the settings
about: Neither the Pods nor the Service move to settings that are not there.
include: [_licensed.yaml]
steps:
- apply: [_atlas.yaml]
- refuse: {Secret/atlas-ems-config: {code: 403, message: not now}}
  patch: {ElasticMapsServer/atlas: {spec: {config: {port: 9000}}}}
  expect: {unchanged: [Deployment/*, Service/*]}
