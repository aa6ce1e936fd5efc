name: proxy
about: The UI is behind a Route and an OAuth proxy, and what OpenShift fills in stays.
serve: [Route, ConsoleLink, ImageStream]
config: {oauthProxyImageStream: {namespace: openshift, name: oauth-proxy}}
steps:
- name: in a namespace that is not trusted
  apply: [_traces.yaml]
  patch: {Jaeger/traces: {spec: {ingress: {openshift: {timeout: 90s, delegateUrls: "{}"}}}}}
  expect:
    outcome: complete
    events: [{reason: NamespaceNotTrusted, message: add default to}]
    objects: {ClusterRoleBinding/*: null}
- name: trusted
  trustedNamespaces: [default]
  expect:
    objects:
      Ingress/*: null
      ConsoleLink/*: null
      Route/traces: {spec: {host: null, tls: {termination: reencrypt}}}
      ClusterRoleBinding/default-traces-oauth-proxy-auth-delegator: {subjects: [{name: traces-ui-proxy}]}
      ConfigMap/traces-ui-configuration: {data: {ui: {$yaml: {menu: [{label: Log Out}]}}}}
      Deployment/traces:
        spec:
          template:
            spec:
              serviceAccountName: traces-ui-proxy
              containers:
              - {name: jaeger, args: [--collector.grpc.tls.enabled=true]}
              - {name: jaeger, args: {$not: [{$contains: --reporter.}]}}
              - name: oauth-proxy
                image: quay.io/openshift/origin-oauth-proxy:4.14
                args: [--upstream-timeout=1m30s, {$matches: "^--cookie-secret=[A-Za-z0-9]{22}$"}]
- name: OpenShift fills in the host and a bundle
  manager: openshift
  patch:
    Route/traces: {spec: {host: traces.apps.example}}
    ConfigMap/traces-trusted-ca: {data: {ca-bundle.crt: roots}}
  restart: true
  expect:
    unchanged: [Route/*, ConfigMap/*]
    objects:
      Deployment/traces: {spec: {$changed: false}}
      ConsoleLink/jaeger-default-traces: {spec: {href: "https://traces.apps.example"}}
- name: the ImageStream appears
  apply:
  - apiVersion: image.openshift.io/v1
    kind: ImageStream
    metadata: {name: oauth-proxy, namespace: openshift}
    status: {tags: [{items: [{dockerImageReference: registry.example/proxy:1}]}]}
  expect:
    objects:
      Deployment/traces:
        spec: {template: {spec: {containers: [{image: registry.example/proxy:1, args: {$changed: false}}]}}}
- name: an application elsewhere gets the bundles
  apply:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: shop, namespace: apps, annotations: {sidecar.jaegertracing.io/inject: traces}}
    spec:
      selector: {matchLabels: {app: shop}}
      template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: web, image: web}]}}
  expect:
    objects:
      ConfigMap/apps/traces-service-ca: {$any: true}
      Deployment/apps/shop: {spec: {template: {spec: {volumes: [{name: traces-trusted-ca}, {name: traces-service-ca}]}}}}
- name: delete
  delete: [Jaeger/traces]
  expect:
    children: []
    objects:
      Jaeger/traces: null
      Deployment/apps/shop: {spec: {template: {spec: {volumes: null}}}}
---
name: some-namespaces
about: A host that watches only some namespaces makes nothing cluster-scoped. The redirect names the Route as cut.
serve: [Route, ConsoleLink]
namespace: a-namespace-with-a-name-that-is-so-long-that-little-fits
watchNamespaces: [a-namespace-with-a-name-that-is-so-long-that-little-fits]
steps:
- apply:
  - apiVersion: jaegertracing.io/v1
    kind: Jaeger
    metadata: {name: telemetry}
    spec: {ingress: {hosts: [traces.example], openshift: {delegateUrls: "{}"}}}
  expect:
    outcome: complete
    events: [{type: Warning, reason: NotClusterWide}]
    objects:
      ConsoleLink/*: null
      ClusterRoleBinding/*: null
      Route/teleme: {spec: {host: traces.example}}
      ServiceAccount/telemetry-ui-proxy:
        metadata:
          annotations: {serviceaccounts.openshift.io/oauth-redirectreference.primary: {$yaml: {reference: {name: teleme}}}}
---
name: trust
about: Servers and jobs find the cluster's CAs, servers restart for new ones, and agents use TLS only if the collector does.
serve: [Route]
steps:
- apply: [_production.yaml]
  patch: {Jaeger/traces: {spec: {agent: {strategy: DaemonSet}}}}
  expect:
    objects:
      Deployment/traces-collector:
        spec: {template: {spec: &trusting {containers: [{env: [{name: SSL_CERT_DIR, value: /etc/pki/ca-trust/extracted/pem}]}]}}}
      CronJob/traces-es-index-cleaner: {spec: {jobTemplate: {spec: {template: {spec: *trusting}}}}}
      DaemonSet/traces-agent-daemonset:
        spec: {template: {spec: {containers: [{args: [--reporter.grpc.tls.server-name=traces-collector-headless.default.svc]}]}}}
- manager: openshift
  patch: {ConfigMap/traces-trusted-ca: {data: {ca-bundle.crt: first}}}
- name: the cluster trusts another CA
  manager: openshift
  patch: {ConfigMap/traces-trusted-ca: {data: {ca-bundle.crt: second}}}
  expect:
    unchanged: [DaemonSet/*]
    objects: {Deployment/*: {spec: {template: {$changed: true}}}}
- name: a TLS option keeps OpenShift's certificate
  patch: {Jaeger/traces: {spec: {collector: {options: {collector.grpc.tls.min-version: "1.3"}}}}}
  expect:
    objects:
      Deployment/traces-collector: {spec: {template: {spec: {containers: [{args: [--collector.grpc.tls.cert=/etc/tls-config/tls.crt]}]}}}}
- name: no TLS
  patch: {Jaeger/traces: {spec: {collector: {options: {collector.grpc.tls.enabled: false}}}}}
  expect:
    objects:
      Service/traces-collector: {spec: {ports: [{name: grpc-jaeger}]}}
      DaemonSet/traces-agent-daemonset: {spec: {template: {spec: {containers: [{args: {$not: [{$contains: .tls.}]}}]}}}}
---
name: moved-ui
about: The proxy, the Route and the link follow the UI's port, path and TLS.
serve: [Route, ConsoleLink]
steps:
- apply: [_traces.yaml]
  patch:
    Jaeger/traces:
      spec:
        allInOne: {options: {query: {http-server.host-port: ":8080", base-path: /ui}}}
        ingress: {hosts: [traces.example], options: {https-address: ":9443"}}
  expect:
    objects:
      ConsoleLink/*: {spec: {href: "https://traces.example/ui"}}
      Service/traces-query: {spec: {ports: [{port: 443, targetPort: 9443}]}}
      Deployment/traces:
        spec: {template: {spec: {containers: [{args: ["--upstream=http://localhost:8080"], ports: [{containerPort: 9443}]}]}}}
- patch:
    Jaeger/traces:
      spec: {ingress: {security: none}, allInOne: {options: {query.http.tls: {cert: /tls/crt, key: /tls/key}}}}
  expect:
    objects:
      Route/traces: {spec: {port: {targetPort: https-query}, tls: {termination: passthrough}}}
- patch: {Jaeger/traces: {spec: {ingress: {security: null, openshift: {sar: get pods}}}}}
  expect: {denied: spec.ingress.openshift.sar}
---
name: own-certificates
about: A certificate of the user's is not paired with the key or the CA of one that OpenShift issues.
serve: [Route]
steps:
- name: the collector's
  apply: [_production.yaml]
  patch:
    Jaeger/traces:
      spec: {agent: {strategy: DaemonSet}, collector: {options: {collector.grpc.tls: {cert: /own/crt, key: /own/key}}}}
  expect:
    objects:
      DaemonSet/traces-agent-daemonset:
        spec:
          template:
            spec:
              containers:
              - args: [--reporter.grpc.tls.enabled=true]
                env: [{name: SSL_CERT_DIR, value: "/etc/pki/ca-trust/extracted/pem:/etc/pki/ca-trust/source/service-ca"}]
              - args: {$not: [{$contains: --reporter.grpc.tls.ca}]}
- manager: openshift
  patch: {ConfigMap/traces-trusted-ca: {data: {ca-bundle.crt: first}}}
- name: the cluster comes to trust its CA
  manager: openshift
  patch: {ConfigMap/traces-trusted-ca: {data: {ca-bundle.crt: second}}}
  expect:
    objects: {DaemonSet/*: {spec: {template: {$changed: true}}}}
- name: the proxy's, with no key
  patch: {Jaeger/traces: {spec: {ingress: {options: {tls-cert: /own/crt}}}}}
  expect: {denied: spec.ingress.options.tls-key}
- name: the proxy's, which the router would not trust
  patch: {Jaeger/traces: {spec: {ingress: {options: {tls-cert: /own/crt, tls-key: /own/key}}}}}
  expect:
    objects: {Route/traces: {spec: {tls: {termination: passthrough}}}}
