about: The Services' Certificates follow the cluster's domain.
include: [_running.yaml]
steps:
- name: the default
  apply: [_in/services.yaml, _in/issuers.yaml]
  expect:
    objects:
      Certificate/glance-main-public-svc:
        spec: {dnsNames: {$exactly: [glance-main-public.default.svc, glance-main-public.default.svc.cluster.local]}}
- name: another
  config: {clusterDomain: k8s.example}
  expect:
    objects:
      Certificate/glance-main-public-svc:
        spec: {dnsNames: {$exactly: [glance-main-public.default.svc, glance-main-public.default.svc.k8s.example]}}
      Certificate/glance-main-internal-svc: {spec: {dnsNames: [glance-main-internal.default.svc.k8s.example]}}
- name: no domain
  config: {clusterDomain: k8s.example.}
  expect: {denied: [clusterDomain, is not a DNS domain]}
