//! Runs `ElasticMapsServer` objects, in place of Elastic Cloud on Kubernetes (ECK) or beside it.
//!
//! [`pass`] gives the order of the work. Each of its steps has a module.

mod association;
mod config;
mod deployment;
mod eck;
mod licence;
mod marks;
mod pass;
mod secrets;
mod service;
mod settings;
mod spec;
mod status;
mod take_over;
mod tls;
mod validate;

use pintle_sdk::k8s::api::apps::v1::Deployment;
use pintle_sdk::k8s::api::core::v1::{Pod, Secret, Service};
use pintle_sdk::prelude::*;
use pintle_sdk::request::Requests;

use crate::association::ELASTICSEARCH;
use crate::config::Config;
use crate::spec::ElasticMapsServer;

pub fn plugin() -> Plugin {
    let server = Controller::new("server", pass::reconcile)
        .guard(eck::ours)
        .on_unreadable(pass::unreadable)
        .status_despite_refusals()
        .reports_readiness();
    Plugin::new("maps", env!("CARGO_PKG_VERSION"))
        .controller(server)
        .access([
            Access::to::<ElasticMapsServer>().amend(),
            Access::to::<Deployment>().own(),
            Access::to::<Pod>().read(),
            Access::to::<Service>().own(),
            Access::to::<Service>().read().any_namespace(),
            // Licences are anywhere, and a server's account is kept beside its Elasticsearch.
            Access::to::<Secret>().own().any_namespace().controlled_by(ELASTICSEARCH),
            Access::to_kind(ELASTICSEARCH).read().review().any_namespace(),
            Access::to_kind(deployment::SECURITY_CONTEXT_CONSTRAINTS).read(),
        ])
        .requests([Requests::to_hosts()])
        .admit(Access::to::<ElasticMapsServer>(), validate::admit)
        .former_manager("elastic-operator")
        .former_operator(take_over::operator())
        .checked_config(Config::faults)
        .crd(spec::definition)
}

pintle_sdk::export!(plugin);
