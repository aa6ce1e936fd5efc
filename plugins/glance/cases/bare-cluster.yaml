about: Without TLS, the Route and cert-manager kinds are needed only once a Service asks for a Route.
serve: [OpenStackVersion, Glance]
given: [_in/version.yaml, _in/plane.yaml, _in/services.yaml]
steps:
- name: a LoadBalancer
  patch:
    OpenStackControlPlane/site: {spec: {tls: {ingress: {enabled: false}, podLevel: {enabled: false}}}}
    Service/glance-main-public: {spec: {type: LoadBalancer}}
  expect: {outcome: complete, children: [Glance/glance]}
- name: a Route is asked for
  patch: {Service/glance-main-public: {spec: {type: ClusterIP}}}
  expect:
    outcome: {waiting: the cluster has no route.openshift.io/v1}
    unchanged: [Glance/glance]
- name: the kind arrives
  serve: [Route]
  expect:
    outcome: {waiting: Route glance-main-public has no host}
    children: [Glance/glance, Route/glance-main-public]
