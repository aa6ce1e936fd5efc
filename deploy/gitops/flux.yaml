# Health checks for a Flux Kustomization, for parents under a stock CRD. They suit the kind of any
# plugin. A Plugin needs none, and nor does a parent under a CRD that Pintle has installed.
spec:
  wait: true
  healthCheckExprs:
  - apiVersion: loki.grafana.com/v1
    kind: LokiStack
    failed: &failed >-
      [metadata.?annotations[?'pintle.dev/health'].orValue('')].exists(noted,
        noted.endsWith('/' + string(metadata.generation))
          ? noted.startsWith('Failed/')
          : status.?conditions.orValue([]).exists(c,
              c.type in ['Stalled', 'Degraded', 'Failed'] && c.status == 'True'
              && c.?observedGeneration.or(status.?observedGeneration).orValue(-1) == metadata.generation))
    current: &current >-
      [metadata.?annotations[?'pintle.dev/health'].orValue('')].exists(noted,
        noted.endsWith('/' + string(metadata.generation))
          ? noted.startsWith('Ready/')
          : status.?conditions.orValue([]).exists(c,
              c.type == 'Ready' && c.status == 'True'
              && c.?observedGeneration.or(status.?observedGeneration).orValue(-1) == metadata.generation))
  - {apiVersion: loki.grafana.com/v1, kind: AlertingRule, failed: *failed, current: *current}
  - {apiVersion: loki.grafana.com/v1, kind: RecordingRule, failed: *failed, current: *current}
  - {apiVersion: loki.grafana.com/v1, kind: RulerConfig, failed: *failed, current: *current}
  - {apiVersion: jaegertracing.io/v1, kind: Jaeger, failed: *failed, current: *current}
  - {apiVersion: maps.k8s.elastic.co/v1alpha1, kind: ElasticMapsServer, failed: *failed, current: *current}
  - {apiVersion: core.openstack.org/v1beta1, kind: OpenStackControlPlane, failed: *failed, current: *current}
  - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureManagedControlPlane, failed: *failed, current: *current}
  - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureManagedCluster, failed: *failed, current: *current}
  - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureManagedMachinePool, failed: *failed, current: *current}
