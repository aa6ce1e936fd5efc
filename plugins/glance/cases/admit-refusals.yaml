about: Each refusal names its field.
include: [_running.yaml]
admission: true
steps:
- patch:
    OpenStackControlPlane/site:
      spec: {memcached: {enabled: false}}
  expect: {denied: spec.memcached.enabled}
- patch:
    OpenStackControlPlane/site:
      spec: {topologyRef: {name: a, namespace: far}}
  expect: {denied: spec.topologyRef.namespace}
- patch:
    OpenStackControlPlane/site:
      spec: {tls: {ingress: {cert: {duration: 90d}}}}
  expect: {denied: spec.tls.ingress.cert.duration}
- patch:
    OpenStackControlPlane/site:
      spec: {glance: {uniquePodNames: true, serviceName: North}}
  expect: {denied: spec.glance.serviceName}
- patch:
    OpenStackControlPlane/site:
      spec: {glance: {apiOverrides: {main: {route: {spec: {tls: {termination: edge, key: K}}}}}}}
  expect: {denied: tls.certificate}
- patch:
    OpenStackControlPlane/site:
      spec: {glance: {template: {notificationBusInstance: events}}}
  expect: {denied: it can only be removed}
- patch:
    OpenStackControlPlane/site:
      spec: {glance: {template: {customServiceConfig: "enabled_backends = a:file"}}}
  expect: {denied: cannot use the file backend}
- patch:
    OpenStackControlPlane/site:
      spec: {glance: {template: {glanceAPIs: {far: {type: edge}}, keystoneEndpoint: far}}}
  expect: {denied: is an edge API}
- patch:
    OpenStackControlPlane/site:
      spec: {glance: {template: {glanceAPIs: {Big: {}}}}}
  expect: {denied: is not a DNS label}
- patch:
    OpenStackControlPlane/site:
      spec: {glance: {template: {glanceAPIs: {xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx: {}}}}}
  expect: {denied: at most 39 characters}
- patch:
    OpenStackControlPlane/site:
      spec: {glance: {template: {glanceAPIs: {main: {type: single}}}}}
  expect: {denied: cannot change from split}
- patch:
    OpenStackControlPlane/site:
      spec: {glance: {template: {glanceAPIs: {main: {topologyRef: {namespace: far}}}}}}
  expect: {denied: main.topologyRef.namespace}
- patch:
    OpenStackControlPlane/site:
      spec: {glance: {template: {glanceAPIs: {main: {override: {service: {admin: {}}}}}}}}
  expect: {denied: override.service.admin}
- patch:
    OpenStackControlPlane/site:
      spec: {glance: {template: {glanceAPIs: {main: {override: {probes: {startupProbes: {type: Exec}}}}}}}}
  expect: {denied: startupProbes.command}
- patch:
    OpenStackControlPlane/site:
      spec: {glance: {template: {glanceAPIs: {main: {override: {probes: {livenessProbes: {path: health}}}}}}}}
  expect: {denied: livenessProbes.path}
- name: a second control plane
  apply:
  - apiVersion: core.openstack.org/v1beta1
    kind: OpenStackControlPlane
    metadata: {name: second}
    spec: {secret: passwords, storageClass: standard}
  expect: {denied: [already has OpenStackControlPlane, already has OpenStackVersion]}
- name: the old bus field, from before admission
  admission: false
  patch: {OpenStackControlPlane/site: {spec: {glance: {template: {notificationBusInstance: events}}}}}
- patch: {OpenStackControlPlane/site: {spec: {glance: {template: {preserveJobs: true}}}}}
  expect: {warnings: [notificationBusInstance is deprecated]}
- patch: {OpenStackControlPlane/site: {spec: {glance: {template: {notificationsBus: {cluster: other}}}}}}
  expect: {denied: differs from notificationsBus.cluster}
