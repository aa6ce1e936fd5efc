about: config, configRef and the plugin's own settings merge in that order, whatever their spelling.
include: [_licensed.yaml]
config: {ipFamily: IPv6}
steps:
- name: inline
  apply: [_atlas.yaml]
  patch: {ElasticMapsServer/atlas: {spec: {config: {host: mine, logging.level: info, ssl.ciphers: [A]}}}}
  expect:
    objects:
      Secret/atlas-ems-config:
        stringData: {elastic-maps-server.yml: {$yaml: {host: "::", logging: {level: info}, ssl: {enabled: true, ciphers: [A]}}}}
- name: spelt otherwise
  patch: {ElasticMapsServer/atlas: {spec: {config: {logging.level: null, logging: {level: info}}}}}
  expect: {unchanged: [Secret/*, Deployment/*]}
- name: configRef is missing
  patch: {ElasticMapsServer/atlas: {spec: {count: 2, configRef: {secretName: more}}}}
  expect: {outcome: {waiting: more does not exist}, unchanged: [Secret/*, Deployment/*]}
- name: it is not a map
  apply:
  - {apiVersion: v1, kind: Secret, metadata: {name: more}, stringData: {elastic-maps-server.yml: "[1]"}}
  expect: {events: [{type: Warning, reason: Unexpected, message: must be a map}], unchanged: [Deployment/*]}
- name: it nests without end
  patch: {Secret/more: {stringData: {elastic-maps-server.yml: "? a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a\n: {b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b.b: 1}"}}}
  expect: {outcome: {waiting: "spec.configRef: nest keys at most 100 deep"}}
- name: merged
  patch: {Secret/more: {stringData: {elastic-maps-server.yml: "{logging.level: warn, ssl: {ciphers: [B, A]}, rules: [{a.b: 1}]}"}}}
  expect:
    changed: [Deployment/atlas-ems]
    objects:
      Secret/atlas-ems-config:
        stringData:
          elastic-maps-server.yml: {$yaml: {logging: {level: warn}, ssl: {ciphers: {$exactly: [A, B, A]}}, rules: [{a: {b: 1}}]}}
