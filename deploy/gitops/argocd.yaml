# Health checks for Argo CD. The one for parents suits the kind of any plugin, under any CRD.
#
#   kubectl patch configmap argocd-cm --namespace argocd --patch-file deploy/gitops/argocd.yaml
data:
  resource.customizations.health.loki.grafana.com_LokiStack: &parent |
    local generation = obj.metadata.generation
    local annotations = obj.metadata.annotations or {}
    local status = obj.status or {}
    local paused = annotations["pintle.dev/paused"]
    if paused ~= nil and paused ~= "false" and paused ~= "False" and paused ~= "FALSE" then
      return {status = "Suspended", message = "It has the annotation pintle.dev/paused"}
    end
    for state, health in pairs({Ready = "Healthy", Progressing = "Progressing", Failed = "Degraded"}) do
      if annotations["pintle.dev/health"] == state .. "/" .. generation then
        return {status = health, message = annotations["pintle.dev/health-message"]}
      end
    end
    local ready, failure
    for _, condition in ipairs(status.conditions or {}) do
      if (condition.observedGeneration or status.observedGeneration) == generation then
        local kind = condition.type
        if kind == "Ready" then
          ready = condition
        elseif condition.status == "True" and (kind == "Stalled" or kind == "Degraded" or kind == "Failed") then
          failure = condition
        end
      end
    end
    if ready == nil then
      return {status = "Progressing", message = "No host has reported on generation " .. generation}
    elseif failure ~= nil then
      return {status = "Degraded", message = failure.message}
    end
    return {status = ready.status == "True" and "Healthy" or "Progressing", message = ready.message}
  resource.customizations.health.loki.grafana.com_AlertingRule: *parent
  resource.customizations.health.loki.grafana.com_RecordingRule: *parent
  resource.customizations.health.loki.grafana.com_RulerConfig: *parent
  resource.customizations.health.jaegertracing.io_Jaeger: *parent
  resource.customizations.health.maps.k8s.elastic.co_ElasticMapsServer: *parent
  resource.customizations.health.core.openstack.org_OpenStackControlPlane: *parent
  resource.customizations.health.infrastructure.cluster.x-k8s.io_AzureManagedControlPlane: *parent
  resource.customizations.health.infrastructure.cluster.x-k8s.io_AzureManagedCluster: *parent
  resource.customizations.health.infrastructure.cluster.x-k8s.io_AzureManagedMachinePool: *parent
  resource.customizations.health.pintle.dev_Plugin: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "No host has taken up this spec yet"}
    end
    local holds = {}
    for _, condition in ipairs(status.conditions or {}) do
      holds[condition.type] = condition.status == "True"
    end
    local health = "Progressing"
    if holds.Stalled or holds.Braked then
      health = "Degraded"
    elseif holds.Held or holds.Suspended then
      health = "Suspended"
    elseif holds.Ready then
      health = "Healthy"
    end
    return {status = health, message = status.message}
