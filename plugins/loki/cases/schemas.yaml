name: upgrade
about: The status has a schema before the config does, and one in force never changes.
include: [_stack.yaml]
steps:
- name: create on v12
  patch: {LokiStack/logs: {spec: {managementState: Managed, storage: {schemas: [{version: v12, effectiveDate: "2025-01-01"}]}}}}
  expect:
    objects:
      ConfigMap/logs-config: {data: {config.yaml: {$yaml: {storage_config: {tsdb_shipper: null, boltdb_shipper: {$any: true}}}}}}
      LokiStack/logs: {status: {conditions: [{reason: StorageNeedsSchemaUpdate, status: "True"}]}}
- name: v13 is planned, and recorded though the config is refused
  refuse: {ConfigMap/logs-config: {code: 403, message: not now}}
  patch:
    LokiStack/logs:
      spec:
        storage:
          schemas:
          - {version: v13, effectiveDate: "2030-01-03"}
          - {version: v12, effectiveDate: "2025-01-01"}
          - {version: v13, effectiveDate: "2030-01-05"}
  expect:
    unchanged: [StatefulSet/*, Deployment/*]
    objects:
      LokiStack/logs: {status: {storage: {schemas: {$exactly: [{version: v12, effectiveDate: "2025-01-01"}, {version: v13, effectiveDate: "2030-01-03"}]}}}}
- name: the config follows
  refuse: {ConfigMap/logs-config: null}
  restart: true
  expect:
    objects:
      ConfigMap/logs-config:
        data: {config.yaml: {$yaml: {schema_config: {configs: {$length: 2}}, limits_config: {allow_structured_metadata: false}}}}
- name: its day comes
  advance: 49h
  expect:
    objects:
      ConfigMap/logs-config: {data: {config.yaml: {$yaml: {limits_config: {allow_structured_metadata: true}}}}}
- name: the day of an entry that repeats it changes nothing
  advance: 3d
  restart: true
  expect: {outcome: complete, unchanged: ["*"]}
- name: a schema in force cannot move
  patch: {LokiStack/logs: {spec: {storage: {schemas: [{version: v12, effectiveDate: "2025-01-01"}, {version: v13, effectiveDate: "2030-02-01"}]}}}}
  expect:
    unchanged: [ConfigMap/*, StatefulSet/*]
    objects:
      LokiStack/logs:
        status:
          storage: {schemas: {$changed: false}}
          conditions: [{reason: InvalidObjectStorageSchema, status: "True", message: {$contains: v13 from 2030-01-03}}]
- name: nor once the status and the config are lost
  patch: {LokiStack/logs: {status: {storage: null}}}
  delete: [ConfigMap/logs-config]
  expect: {outcome: {waiting: v13 from 2030-01-03}, objects: {ConfigMap/logs-config: null}}
- name: the spec is mended
  patch: {LokiStack/logs: {spec: {storage: {schemas: [{version: v12, effectiveDate: "2025-01-01"}, {version: v13, effectiveDate: "2030-01-03"}]}}}}
  expect: {outcome: complete, objects: {LokiStack/logs: {metadata: {annotations: {loki.grafana.com/recorded-schemas: null}}}}}
- name: with no status, the config is the record
  patch: {LokiStack/logs: {spec: {storage: {schemas: [{version: v13, effectiveDate: "2025-01-01"}]}}, status: {storage: null}}}
  expect: {outcome: {waiting: v12 from 2025-01-01}, unchanged: [ConfigMap/*]}
---
name: first
about: A stack whose only schema is in the future starts by itself, two hours before that day.
include: [_stack.yaml]
steps:
- patch: {LokiStack/logs: {spec: {managementState: Managed, storage: {schemas: [{version: v13, effectiveDate: "2030-01-02"}]}}}}
  expect: {outcome: {waiting: none is in force}, children: []}
- advance: 22h
  expect: {outcome: complete}
