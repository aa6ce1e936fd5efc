about: Limits, retention and OTLP labels, for all tenants and for one. A user's text is never expanded.
include: [_stack.yaml]
steps:
- name: create
  patch:
    LokiStack/logs:
      spec:
        managementState: Managed
        limits:
          global:
            ingestion: {ingestionRate: 9, maxLineSize: 0}
            otlp: {streamLabels: {resourceAttributes: [{name: team}, {name: 'k8s\..*', regex: true}]}}
            retention: {days: 7, streams: [{days: 1, selector: '{path="${HOME}"}'}]}
          tenants:
            "no": {queries: {queryTimeout: 20m, maxVolumeSeries: 5}, otlp: {drop: {resourceAttributes: [{name: pid}]}}}
            plain: {queries: {}}
  expect:
    objects:
      ConfigMap/logs-config:
        data:
          config.yaml:
            $not: {$contains: "${HOME}"}
            $yaml:
              server: {http_server_read_timeout: 2m0s, http_server_write_timeout: 21m0s}
              compactor: {retention_enabled: true, delete_request_store: s3}
              distributor: {otlp_config: {default_resource_attributes_as_index_labels: {$exactly: []}}}
              limits_config: {ingestion_rate_mb: 9, max_line_size: 256000, retention_stream: [{selector: '{path="${HOME}"}', priority: 1}]}
          runtime-config.yaml:
            $yaml:
              overrides:
                plain: {$exactly: {query_timeout: 3m}}
                "no":
                  volume_max_series: 5
                  otlp_config:
                    resource_attributes:
                      attributes_config:
                        $exactly:
                        - {action: drop, attributes: [pid]}
                        - {action: index_label, attributes: [team]}
                        - {action: index_label, regex: 'k8s\..*'}
- name: a timeout is written as Loki reads it
  patch: {LokiStack/logs: {spec: {limits: {global: {queries: {queryTimeout: 1.5m}}, tenants: {plain: {queries: {queryTimeout: 1d}}}}}}}
  expect:
    objects:
      ConfigMap/logs-config:
        data:
          config.yaml: {$yaml: {limits_config: {query_timeout: 1m30s}, server: {http_server_write_timeout: 24h1m0s}}}
          runtime-config.yaml: {$yaml: {overrides: {plain: {query_timeout: 24h}}}}
- name: a timeout that is no duration
  patch: {LokiStack/logs: {spec: {limits: {tenants: {plain: {queries: {queryTimeout: 2 days}}}}}}}
  expect:
    unchanged: [ConfigMap/*]
    objects:
      LokiStack/logs:
        status: {conditions: [{reason: ReasonQueryTimeoutInvalid, status: "True", message: {$contains: tenants.plain.queries}}]}
