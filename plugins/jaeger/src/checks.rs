//! Refuses a spec that Jaeger would exit on, or that would run as something else than it says.
//!
//! What concerns one child is checked where that child is built.

use pintle_sdk::prelude::*;
use pintle_sdk::url::Url;

use crate::config::{AGENT_REPOSITORY, AGENT_VERSION};
use crate::instance::{Backend, Instance, Strategy, time};
use crate::options::switch;
use crate::ports::WITHOUT_AGENT;
use crate::program::Program;
use crate::release;
use crate::storage::badger;

/// The release that stopped running storage plugins.
const WITHOUT_PLUGINS: u32 = 58;

pub fn run(instance: &Instance) -> Result<(), Halt> {
    storage(instance)?;
    strategy(instance)?;
    for program in instance.servers() {
        metrics(program)?;
    }
    let mut faults: Vec<&str> = Vec::new();
    for fault in instance.servers().flat_map(|program| &program.faults) {
        // A storage option has the same fault in each program that gets it.
        let field = |fault: &str| fault.split_once(": ").map(|(field, _)| field.to_owned());
        if !faults.iter().any(|earlier| field(earlier) == field(fault)) {
            faults.push(fault);
        }
    }
    refuse_all(&faults)?;
    instance.servers().try_for_each(|program| certificates(instance, program))?;
    badger::check(instance)?;
    let timeout = instance.spec.ingress.openshift.timeout.as_deref();
    time("ingress.openshift.timeout", timeout.unwrap_or_default())?;
    let strategy = &instance.spec.agent.strategy;
    if !["", "sidecar", "daemonset"].contains(&strategy.to_ascii_lowercase().as_str()) {
        return refuse(format!(
            "spec.agent.strategy: {strategy:?} is unknown; use Sidecar or DaemonSet"
        ));
    }
    agent(instance)
}

/// All that an agent in another Deployment depends on.
pub fn agent(instance: &Instance) -> Result<(), Halt> {
    let release = &instance.agent.release;
    let (repository, tag) = release::split(&release.image);
    if repository.ends_with(AGENT_REPOSITORY)
        && tag.is_some_and(|tag| tag != "latest")
        && release.is_at_least(WITHOUT_AGENT)
    {
        let field =
            if release.is_chosen { "spec.agent.image" } else { "the config's images.agent" };
        return refuse(format!(
            "{field}: there is no {}, as the agent's last release is {AGENT_VERSION}; use that tag",
            release.image
        ));
    }
    refuse_all(&instance.agent.faults.iter().map(String::as_str).collect::<Vec<_>>())
}

fn storage(instance: &Instance) -> Result<(), Halt> {
    let chosen = &instance.spec.storage.type_;
    if Backend::parse(chosen).is_none() {
        return refuse(format!(
            "spec.storage.type: {chosen:?} is unknown; use memory, badger, elasticsearch, \
             opensearch, cassandra, grpc, kafka or blackhole"
        ));
    }
    let is_too_new = |program: &&Program| {
        program.storage == Backend::GrpcPlugin && program.release.is_at_least(WITHOUT_PLUGINS)
    };
    if let Some(program) = instance.servers().find(is_too_new) {
        return refuse(format!(
            "spec.storage.type: {} has no grpc-plugin; run the plugin as a server, and use the \
             type grpc with the option grpc-storage.server",
            program.release.image
        ));
    }
    for option in ["adaptive-sampling", "skip-dependencies"] {
        if instance.storage_options.get(option).is_some_and(|text| switch(text).is_none()) {
            return refuse(format!("spec.storage.options.{option}: write true or false"));
        }
    }
    let writer = instance.writer();
    if instance.storage == Backend::Grpc && !writer.may_have("grpc-storage.server") {
        return refuse(
            "spec.storage.options.grpc-storage.server: give the storage's host and port".into(),
        );
    }
    Ok(())
}

fn strategy(instance: &Instance) -> Result<(), Halt> {
    let chosen = &instance.spec.strategy;
    match Strategy::parse(chosen) {
        None => refuse(format!(
            "spec.strategy: {chosen:?} is unknown; use allInOne, production or streaming"
        )),
        Some(wanted) if wanted != instance.strategy => refuse(format!(
            "spec.strategy: {chosen} cannot run on {} storage, which only one process can use; set \
             spec.storage.type to a shared storage, or the strategy to allInOne",
            instance.storage.name()
        )),
        Some(Strategy::AllInOne) if instance.storage == Backend::Kafka => refuse(
            "spec.storage.type: Jaeger cannot read from kafka, so all-in-one would exit; use the \
             strategy streaming with another storage, or production"
                .into(),
        ),
        Some(_) => Ok(()),
    }
}

fn metrics(program: &Program) -> Result<(), Halt> {
    let Some(metrics) = program.metrics.filter(|_| program.release.is_known) else { return Ok(()) };
    let field = format!("spec.{}.metricsStorage", program.role.section());
    match metrics.prometheus() {
        None if metrics.type_.is_empty() => Ok(()),
        None => refuse(format!("{field}.type: {:?} is unknown; use prometheus", metrics.type_)),
        Some(url) if url.is_empty() || program.variables.is_used_in(url) => Ok(()),
        Some(url) => match Url::parse(url) {
            Ok(_) => Ok(()),
            Err(fault) => refuse(format!("{field}.server-url {fault}")),
        },
    }
}

/// Jaeger starts without one, and then fails every handshake.
fn certificates(instance: &Instance, program: &Program) -> Result<(), Halt> {
    let subjects = program.flags.iter().filter_map(|(flag, _)| flag.strip_suffix(".tls.enabled"));
    for subject in subjects.filter(|_| program.release.is_known) {
        let (enabled, certificate) =
            (format!("{subject}.tls.enabled"), format!("{subject}.tls.cert"));
        let listens = ["admin.", "collector.", "query."].iter().any(|it| subject.starts_with(it));
        let is_given = instance.openshift && subject == "collector.grpc";
        if listens
            && program.flags.is_true(&enabled)
            && !is_given
            && !program.may_have(&certificate)
        {
            let field = program.field(&certificate);
            return refuse(format!(
                "{field}: a server with TLS needs a certificate; give one and its key, or set \
                 {enabled} to false"
            ));
        }
    }
    Ok(())
}

fn refuse(fault: String) -> Result<(), Halt> {
    Err(Halt::Invalid(fault))
}

/// Names the first few, so that the message fits an Event.
fn refuse_all(faults: &[&str]) -> Result<(), Halt> {
    const MOST: usize = 4;
    let named = faults.iter().take(MOST).copied().collect::<Vec<_>>().join(". ");
    match faults.len() {
        0 => Ok(()),
        1..=MOST => refuse(named),
        all => refuse(format!("{named}. {} more options are at fault", all - MOST)),
    }
}
