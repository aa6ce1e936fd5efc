//! The children that a spec may turn out not to fit.
//!
//! They are all built before any is asked for, and at admission too. So an invalid spec is refused
//! there, and where it was stored anyway it changes nothing that runs.

use pintle_sdk::k8s::api::apps::v1::{DaemonSet, Deployment};
use pintle_sdk::k8s::api::batch::v1::{CronJob, Job};
use pintle_sdk::k8s::api::core::v1::Service;
use pintle_sdk::prelude::*;

use crate::files::Files;
use crate::instance::Instance;
use crate::storage::{cron_jobs, setup_job};
use crate::{agent, restarts, servers, services};

pub struct Children {
    pub setup_job: Option<Job>,
    pub files: Files,
    pub cron_jobs: Vec<CronJob>,
    /// One for each of the instance's servers, in their order.
    pub deployments: Vec<Deployment>,
    pub services: Vec<Service>,
    pub daemon_set: Option<DaemonSet>,
}

impl Children {
    pub fn of(instance: &Instance, observed: &Observed) -> Result<Self, Halt> {
        let files = Files::of(instance)?;
        let deployments = servers::deployments(instance, &files, observed)?;
        let daemon_set =
            agent::is_on_every_node(instance).then(|| agent::daemon_set(instance, observed));
        Ok(Self {
            setup_job: setup_job::of(instance)?,
            cron_jobs: cron_jobs::all(instance)?,
            services: services::all(instance, &deployments)?,
            daemon_set: daemon_set.transpose()?,
            files,
            deployments,
        })
    }

    /// Has the long-lived Pods restart when a Secret or a ConfigMap that they read changes.
    pub fn follow_inputs(&mut self, observed: &Observed) -> Result<(), Halt> {
        for Deployment { metadata, spec, .. } in &mut self.deployments {
            let template = &mut spec.get_or_insert_default().template;
            restarts::follow_inputs(Deployment::KIND, metadata, template, observed)?;
        }
        if let Some(DaemonSet { metadata, spec, .. }) = &mut self.daemon_set {
            let template = &mut spec.get_or_insert_default().template;
            restarts::follow_inputs(DaemonSet::KIND, metadata, template, observed)?;
        }
        Ok(())
    }
}
