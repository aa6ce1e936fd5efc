about: An Elasticsearch at an allowed host is asked for its version.
include: [_licensed.yaml]
remote: {allow: ["*.example"]}
steps:
- name: a wrong URL
  apply:
  - _atlas.yaml
  - {apiVersion: v1, kind: Secret, metadata: {name: hosted}, stringData: {url: "https://search.example", username: tiles, password: hunter2-hunter2}}
  patch: {ElasticMapsServer/atlas: {spec: {elasticsearchRef: {secretName: hosted}}}}
  http: {"GET https://search.example/": {body: <html>a web shop</html>}}
  expect:
    children: []
    outcome: {waiting: cannot be asked for its version}
    objects: {ElasticMapsServer/atlas: {status: {associationStatus: Failed}}}
- name: a wrong password
  http: {"GET https://search.example/": {status: 401}}
  expect:
    outcome: {waiting: refuses its username and password}
    objects: {ElasticMapsServer/atlas: {status: {associationStatus: Failed}}}
- name: an Elasticsearch that is older than the server
  http: {"GET https://search.example/": {json: {version: {number: 8.19.0}}}}
  expect:
    outcome: {waiting: "waits for Elasticsearch, which runs 8.19.0"}
    objects:
      ElasticMapsServer/atlas: {status: {associationStatus: Established}}
      Deployment/atlas-ems: null
- name: it is upgraded
  http: {"GET https://search.example/": {json: {version: {number: 9.1.0}}}}
  expect: {outcome: complete, objects: {Deployment/atlas-ems: {}}}
- name: a restart of the host shows nowhere
  restart: true
  expect: {unchanged: ["*"]}
- name: an outage leaves the server running
  http: {"GET https://search.example/": {fail: connection refused}}
  expect:
    unchanged: [Deployment/atlas-ems, Secret/*]
    objects: {ElasticMapsServer/atlas: {status: {associationStatus: Failed}}}
- name: a user who may not ask is still a user
  http: {"GET https://search.example/": {status: 403, json: {error: {type: security_exception}}}}
  expect:
    outcome: complete
    unchanged: [Deployment/atlas-ems]
    events: [{reason: AssociationUnchecked}]
- name: a serverless project is never too old
  http: {"GET https://search.example/": {json: {version: {number: 8.11.0, build_flavor: serverless}}}}
  expect: {outcome: complete}
