# The ingester and the querier of a running stack, with a hash and a config that are the stock operator's.
# The restart lets the plugin see all of that at once, as it does when a take-over resumes it.
steps:
- name: as the stock operator has it
  restart: true
  patch:
    ConfigMap/logs-config:
      metadata: &unmarked {labels: {pintle.dev/owner: null}}
      data: {runtime-config.yaml: "---\noverrides:\n"}
    StatefulSet/logs-ingester:
      metadata: *unmarked
      spec:
        template:
          metadata: &hashed {annotations: {loki.grafana.com/config-hash: theirs}}
          spec: {securityContext: null}
    Deployment/logs-querier: {metadata: *unmarked, spec: {template: {metadata: *hashed}}}
  expect:
    outcome: complete
    objects:
      ConfigMap/logs-config: {metadata: {labels: {pintle.dev/owner: {$any: true}}}, data: {runtime-config.yaml: "---\noverrides:\n"}}
      StatefulSet/logs-ingester: {spec: {template: {metadata: *hashed, spec: {securityContext: {fsGroup: null}}}}}
      Deployment/logs-querier: {spec: {template: {metadata: *hashed}}}
