about: A bad Secret leaves the running stack alone; a good one of any provider restarts it.
include: [_stack.yaml]
steps:
- name: create
  patch: {LokiStack/logs: {spec: {managementState: Managed}}}
  expect: {outcome: complete}
- name: the Secret breaks
  patch: {Secret/store: {stringData: {endpoint: "https://s3.eu-west-1.amazonaws.com", region: eu-north-1}}}
  expect:
    unchanged: [ConfigMap/*, Deployment/*, StatefulSet/*, Service/*]
    events: [{type: Warning, reason: InvalidObjectStorageSecret}]
    objects:
      LokiStack/logs:
        status:
          storage: {credentialMode: null, schemas: [{version: v13}]}
          networkPolicyStatus: null
          conditions: [{type: Degraded, status: "True", message: {$contains: '"endpoint"'}}, {type: Pending, status: "False"}]
- name: an edit waits
  patch: {LokiStack/logs: {spec: {template: {querier: {replicas: 2}}}}}
  expect: {unchanged: [Deployment/*]}
- name: a role brings token credentials, and the endpoint no longer matters
  patch: {Secret/store: {stringData: {role_arn: "arn:aws:iam::1:role/x", audience: mine}}}
  expect:
    objects:
      LokiStack/logs: {status: {storage: {credentialMode: token}}}
      Deployment/logs-querier:
        spec:
          replicas: 2
          template:
            metadata: {annotations: {loki.grafana.com/object-store-hash: {$changed: true}}}
            spec: {volumes: [{projected: {sources: [{serviceAccountToken: {audience: mine}}]}}]}
- name: a Secret that is named as one of our volumes
  apply:
  - apiVersion: v1
    kind: Secret
    metadata: {name: config}
    stringData: {container: lines, account_name: acme, account_key: a2V5a2V5, environment: AzureGlobal, endpoint_suffix: blob.core.chinacloudapi.cn}
- name: Azure
  patch: {LokiStack/logs: {spec: {storage: {secret: {name: config, type: azure}}}}}
  expect:
    outcome: complete
    objects:
      ConfigMap/logs-config: {data: {config.yaml: {$yaml: {common: {storage: {object_store: {s3: null, azure: {endpoint_suffix: blob.core.chinacloudapi.cn}}}}}}}}
      StatefulSet/logs-ingester: {spec: {template: {spec: {volumes: [{name: storage-secret, secret: {secretName: config}}]}}}}
- name: a CA that is missing
  patch: {LokiStack/logs: {spec: {storage: {tls: {caName: roots}}}}}
  expect:
    objects:
      LokiStack/logs: {status: {conditions: [{reason: MissingObjectStorageCAConfigMap, status: "True"}]}}
- name: credentials from OpenShift's operator
  patch: {LokiStack/logs: {spec: {storage: {secret: {credentialMode: token-cco}}}}}
  expect:
    objects:
      LokiStack/logs: {status: {conditions: [{reason: MissingTokenCCOAuthenticationSecret, status: "True"}]}}
