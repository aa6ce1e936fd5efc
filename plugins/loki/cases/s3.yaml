about: Each form of an S3 address reaches Loki, and no entry that it cannot use.
include: [_stack.yaml]
steps:
- name: create
  patch: {LokiStack/logs: {spec: {managementState: Managed}}}
  expect: {outcome: complete}
- name: FIPS
  patch: {Secret/store: {stringData: {endpoint: "https://s3-fips.us-gov-west-1.amazonaws.com", region: us-gov-west-1}}}
  expect:
    outcome: complete
    objects: {ConfigMap/logs-config: {data: {config.yaml: {$yaml: {common: {storage: {object_store: {s3: {endpoint: s3-fips.us-gov-west-1.amazonaws.com, bucket_lookup_type: null}}}}}}}}}
- name: dual-stack, with its port spelled out
  patch: {Secret/store: {stringData: {endpoint: "https://s3.dualstack.eu-west-1.amazonaws.com:443", region: eu-west-1}}}
  expect:
    outcome: complete
    objects: {ConfigMap/logs-config: {data: {config.yaml: {$yaml: {common: {storage: {object_store: {s3: {endpoint: s3.dualstack.eu-west-1.amazonaws.com, bucket_lookup_type: null}}}}}}}}}
- name: the older form with a dash
  patch: {Secret/store: {stringData: {endpoint: "https://s3-eu-west-1.amazonaws.com", region: eu-west-1}}}
  expect:
    outcome: complete
    objects: {ConfigMap/logs-config: {data: {config.yaml: {$yaml: {common: {storage: {object_store: {s3: {endpoint: s3-eu-west-1.amazonaws.com, bucket_lookup_type: null}}}}}}}}}
- name: global
  patch: {Secret/store: {stringData: {endpoint: "https://s3.amazonaws.com", region: eu-west-1}}}
  expect:
    outcome: complete
    objects: {ConfigMap/logs-config: {data: {config.yaml: {$yaml: {common: {storage: {object_store: {s3: {endpoint: s3.amazonaws.com, bucket_lookup_type: null}}}}}}}}}
- name: China
  patch: {Secret/store: {stringData: {endpoint: "https://s3.cn-north-1.amazonaws.com.cn", region: cn-north-1}}}
  expect:
    outcome: complete
    objects: {ConfigMap/logs-config: {data: {config.yaml: {$yaml: {common: {storage: {object_store: {s3: {endpoint: s3.cn-north-1.amazonaws.com.cn, bucket_lookup_type: null}}}}}}}}}
- name: another store behind a load balancer at AWS
  patch: {Secret/store: {stringData: {endpoint: "http://store-1.eu-west-1.elb.amazonaws.com"}}}
  expect:
    outcome: complete
    objects: {ConfigMap/logs-config: {data: {config.yaml: {$yaml: {common: {storage: {object_store: {s3: {endpoint: store-1.eu-west-1.elb.amazonaws.com, bucket_lookup_type: path}}}}}}}}}
- name: entries that were made from files
  patch: {Secret/store: {stringData: {endpoint: "http://objects.example\n", bucketnames: "lines\r\n", access_key_secret: "hunter2-hunter2\n"}}}
  expect:
    outcome: complete
    objects: {ConfigMap/logs-config: {data: {config.yaml: {$yaml: {common: {storage: {object_store: {s3: {endpoint: objects.example, bucket_name: lines}}}}}}}}}
- name: an encryption context on several lines
  patch: {Secret/store: {stringData: {sse_type: SSE-KMS, sse_kms_key_id: logs, sse_kms_encryption_context: "{\n \"a\": \"b\"\n}"}}}
  expect:
    outcome: complete
    objects: {ConfigMap/logs-config: {data: {config.yaml: {$yaml: {common: {storage: {object_store: {s3: {sse: {kms_encryption_context: '{"a":"b"}'}}}}}}}}}}
- name: a context that is no JSON
  patch: {Secret/store: {stringData: {sse_kms_encryption_context: a=b}}}
  expect:
    unchanged: [ConfigMap/*, StatefulSet/*]
    objects: {LokiStack/logs: {status: {conditions: [{reason: InvalidObjectStorageSecret, status: "True", message: {$contains: '"sse_kms_encryption_context"'}}]}}}
- name: several buckets
  patch: {Secret/store: {stringData: {sse_type: "", bucketnames: "lines,more"}}}
  expect:
    unchanged: [ConfigMap/*, StatefulSet/*]
    objects: {LokiStack/logs: {status: {conditions: [{reason: InvalidObjectStorageSecret, status: "True", message: {$contains: '"bucketnames" lists several'}}]}}}
- name: a URL for a bucket
  patch: {Secret/store: {stringData: {bucketnames: "s3://lines"}}}
  expect:
    unchanged: [ConfigMap/*, StatefulSet/*]
    objects: {LokiStack/logs: {status: {conditions: [{reason: InvalidObjectStorageSecret, status: "True", message: {$contains: '"bucketnames" must be'}}]}}}
- name: an endpoint that starts with the bucket
  patch: {Secret/store: {stringData: {bucketnames: objects}}}
  expect:
    unchanged: [ConfigMap/*, StatefulSet/*]
    objects: {LokiStack/logs: {status: {conditions: [{reason: InvalidObjectStorageSecret, status: "True", message: {$contains: '"endpoint" starts with'}}]}}}
- name: a key of two lines
  patch: {Secret/store: {stringData: {bucketnames: lines, access_key_secret: "hunter2\nmore: yaml"}}}
  expect:
    unchanged: [ConfigMap/*, StatefulSet/*]
    objects: {LokiStack/logs: {status: {conditions: [{reason: InvalidObjectStorageSecret, status: "True", message: {$contains: '"access_key_secret"'}}]}}}
- name: a role, in China
  patch: {Secret/store: {stringData: {role_arn: "arn:aws-cn:iam::1:role/x"}}}
  expect:
    outcome: complete
    objects: {ConfigMap/logs-config: {data: {config.yaml: {$yaml: {common: {storage: {object_store: {s3: {endpoint: s3.cn-north-1.amazonaws.com.cn}}}}}}}}}
- name: a role, at a FIPS endpoint
  patch: {Secret/store: {stringData: {endpoint: "https://s3-fips.us-east-1.amazonaws.com", region: us-east-1}}}
  expect:
    outcome: complete
    objects: {ConfigMap/logs-config: {data: {config.yaml: {$yaml: {common: {storage: {object_store: {s3: {endpoint: s3-fips.us-east-1.amazonaws.com}}}}}}}}}
