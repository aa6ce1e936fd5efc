//! What each kind of workload adds to its Pod template.

use k8s_openapi::api::apps::v1::{
    DaemonSet, DaemonSetSpec, Deployment, DeploymentSpec, DeploymentStrategy, StatefulSet,
    StatefulSetSpec, StatefulSetUpdateStrategy,
};
use k8s_openapi::api::batch::v1::{CronJob, CronJobSpec, Job, JobSpec};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, PodTemplateSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};

use super::pod::Pod;
use super::{BuildError, Meta, Workload, append};
use crate::Resource;

pub fn deployment(meta: Meta) -> Workload<DeploymentSpec> {
    Workload::new(meta, DeploymentSpec::default())
}

impl Workload<DeploymentSpec> {
    /// None leaves the count to an autoscaler.
    pub fn replicas(self, replicas: impl Into<Option<i32>>) -> Self {
        self.with(|spec| spec.replicas = replicas.into())
    }

    /// `RollingUpdate` or `Recreate`.
    pub fn strategy(self, strategy: &str) -> Self {
        let strategy = DeploymentStrategy { type_: Some(strategy.into()), rolling_update: None };
        self.with(|spec| spec.strategy = Some(strategy))
    }

    pub fn build(self) -> Result<Deployment, BuildError> {
        let (metadata, selector, template) = selecting(self.pod, "Deployment", &[])?;
        let spec = Some(DeploymentSpec { selector, template, ..self.spec });
        Ok(Deployment { metadata, spec, status: None })
    }
}

pub fn stateful_set(meta: Meta) -> Workload<StatefulSetSpec> {
    Workload::new(meta, StatefulSetSpec::default())
}

impl Workload<StatefulSetSpec> {
    /// None leaves the count to an autoscaler.
    pub fn replicas(self, replicas: impl Into<Option<i32>>) -> Self {
        self.with(|spec| spec.replicas = replicas.into())
    }

    /// The headless Service that gives the Pods their DNS names.
    pub fn service_name(self, name: impl Into<String>) -> Self {
        self.with(|spec| spec.service_name = Some(name.into()))
    }

    /// Starts all Pods at once, as those of a quorum need each other to become ready.
    pub fn parallel(self) -> Self {
        self.with(|spec| spec.pod_management_policy = Some("Parallel".into()))
    }

    /// A new template replaces no Pod. The plugin does that, in an order of its own.
    pub fn updated_on_delete(self) -> Self {
        let strategy =
            StatefulSetUpdateStrategy { type_: Some("OnDelete".into()), rolling_update: None };
        self.with(|spec| spec.update_strategy = Some(strategy))
    }

    /// A claim for each Pod, from [`Meta::volume_claim`]. Mount it with [`existing`](super::existing).
    pub fn claim_template(self, claim: PersistentVolumeClaim) -> Self {
        self.with(|spec| append(&mut spec.volume_claim_templates, [claim]))
    }

    pub fn build(self) -> Result<StatefulSet, BuildError> {
        let templates = self.spec.volume_claim_templates.iter().flatten();
        let claims: Vec<&str> = templates.map(Resource::name).collect();
        let (metadata, selector, template) = selecting(self.pod, "StatefulSet", &claims)?;
        let spec = Some(StatefulSetSpec { selector, template, ..self.spec });
        Ok(StatefulSet { metadata, spec, status: None })
    }
}

pub fn daemon_set(meta: Meta) -> Workload<DaemonSetSpec> {
    Workload::new(meta, DaemonSetSpec::default())
}

impl Workload<DaemonSetSpec> {
    pub fn build(self) -> Result<DaemonSet, BuildError> {
        let (metadata, selector, template) = selecting(self.pod, "DaemonSet", &[])?;
        let spec = Some(DaemonSetSpec { selector, template, ..self.spec });
        Ok(DaemonSet { metadata, spec, status: None })
    }
}

/// Its Pods' `restartPolicy` is `Never` unless set.
pub fn job(meta: Meta) -> Workload<JobSpec> {
    Workload::new(meta, JobSpec::default()).restart_policy("Never")
}

impl Workload<JobSpec> {
    pub fn restart_policy(self, policy: &str) -> Self {
        self.pod(|pod| pod.restart_policy = Some(policy.into()))
    }

    pub fn build(self) -> Result<Job, BuildError> {
        let (meta, template) = self.pod.finish("Job", &[])?;
        Ok(Job {
            metadata: meta.build(),
            spec: Some(JobSpec { template, ..self.spec }),
            status: None,
        })
    }
}

/// Its Pods' `restartPolicy` is `Never` unless set.
pub fn cron_job(meta: Meta, schedule: impl Into<String>) -> Workload<CronJobSpec> {
    let spec = CronJobSpec { schedule: schedule.into(), ..CronJobSpec::default() };
    Workload::new(meta, spec).restart_policy("Never")
}

impl Workload<CronJobSpec> {
    pub fn restart_policy(self, policy: &str) -> Self {
        self.pod(|pod| pod.restart_policy = Some(policy.into()))
    }

    /// Sets a field of the Jobs that it starts.
    pub fn job(self, edit: impl FnOnce(&mut JobSpec)) -> Self {
        self.with(|spec| edit(spec.job_template.spec.get_or_insert_default()))
    }

    pub fn build(mut self) -> Result<CronJob, BuildError> {
        let (meta, template) = self.pod.finish("CronJob", &[])?;
        self.spec.job_template.spec.get_or_insert_default().template = template;
        Ok(CronJob { metadata: meta.build(), spec: Some(self.spec), status: None })
    }
}

fn selecting(
    pod: Pod,
    kind: &str,
    claims: &[&str],
) -> Result<(ObjectMeta, LabelSelector, PodTemplateSpec), BuildError> {
    let (meta, template) = pod.finish(kind, claims)?;
    if meta.selector.is_empty() {
        return Err(BuildError::new(kind, &meta, "it has no selector; call Meta::selected_by"));
    }
    let selector = meta.label_selector();
    Ok((meta.build(), selector, template))
}
