about: The control plane's settings count where the template is silent, and an empty value opts out.
include: [_running.yaml]
steps:
- name: shared settings
  apply: [{apiVersion: topology.openstack.org/v1beta1, kind: Topology, metadata: {name: zones}}]
  patch:
    OpenStackControlPlane/site:
      spec:
        nodeSelector: {pool: infra}
        topologyRef: {name: zones}
        notificationsBusInstance: events
        extraMounts: [{name: shared, extraVol: []}]
      status: {tls: {caBundleSecretName: trusted}}
  expect:
    objects:
      Glance/glance:
        spec:
          secret: passwords
          databaseInstance: openstack
          nodeSelector: {pool: infra}
          topologyRef: {name: zones, namespace: default}
          notificationsBus: {cluster: events}
          extraMounts: [{name: shared}]
          glanceAPIs: {main: {nodeSelector: null, tls: {caBundleSecretName: trusted}}}
- name: its own
  patch:
    OpenStackControlPlane/site:
      spec:
        glance:
          template:
            secret: mine
            nodeSelector: {}
            topologyRef: {}
            notificationBusInstance: images
            extraMounts: [{name: own, extraVol: []}]
  expect:
    objects:
      Glance/glance:
        spec:
          secret: mine
          nodeSelector: null
          topologyRef: null
          notificationBusInstance: null
          notificationsBus: {cluster: images}
          extraMounts: {$exactly: [{name: own, extraVol: []}, {name: shared, extraVol: []}]}
