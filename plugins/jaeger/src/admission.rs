//! What is refused at `kubectl apply`, and what only draws a warning.

use pintle_sdk::duration;
use pintle_sdk::prelude::*;

use crate::instance::{Backend, Instance, Strategy};
use crate::spec::{Common, Jaeger};

pub fn admit(
    review: &Review<Jaeger>,
    observed: &Observed,
    verdict: &mut Verdict,
) -> Result<(), Halt> {
    let config = observed.config()?;
    let instance = Instance::resolve(&review.object, &config, observed)?;
    if let Err(fault) = instance.read_ttl() {
        verdict.warn(format!("{fault}; the instance is Failed until then"));
    }
    warnings(&instance).into_iter().for_each(|warning| verdict.warn(warning));
    Ok(())
}

/// Fields that do not do what they say. The former operator accepts them, so they cannot be refused.
pub fn warnings(instance: &Instance) -> Vec<String> {
    let mut warnings = fallbacks(instance);
    let unused = unused(instance).into_iter().filter(|(_, is_set)| *is_set);
    warnings.extend(unused.map(|(field, _)| format!("spec.{field} has no effect; remove it")));
    if instance.strategy != Strategy::AllInOne {
        warnings.extend(unselectable(instance));
    }
    warnings
}

fn fallbacks(instance: &Instance) -> Vec<String> {
    let (strategy, storage) = (&instance.spec.strategy, &instance.spec.storage);
    let mut warnings = Vec::new();
    if Backend::parse(&storage.type_).is_none() {
        warnings.push(format!(
            "spec.storage.type: {:?} is unknown, so spans are kept in memory; use badger, \
             elasticsearch, cassandra, kafka or grpc-plugin",
            storage.type_
        ));
    }
    match Strategy::parse(strategy) {
        None => warnings.push(format!(
            "spec.strategy: {strategy:?} is unknown, so allInOne is used; use that, production or \
             streaming"
        )),
        Some(wanted) if wanted != instance.strategy => warnings.push(format!(
            "spec.strategy: {strategy} cannot run on {} storage, so allInOne is used; change \
             spec.storage.type",
            instance.storage.name()
        )),
        Some(_) => {}
    }
    let schema = &storage.cassandra_create_schema;
    for (field, text) in [("traceTTL", &schema.trace_ttl), ("timeout", &schema.timeout)] {
        if let (false, Err(fault)) = (text.is_empty(), duration::parse(text)) {
            let field = format!("spec.storage.cassandraCreateSchema.{field}");
            warnings.push(format!("{field}: {fault}; the default is used until then"));
        }
    }
    warnings
}

fn unused(instance: &Instance) -> [(&'static str, bool); 17] {
    let spec = instance.spec;
    let (storage, ingress) = (&spec.storage, &spec.ingress.common);
    let has_probe = |common: &Common| common.liveness_probe.is_some();
    [
        ("allInOne.config", !spec.all_in_one.config.0.is_empty()),
        ("collector.config", !spec.collector.config.0.is_empty()),
        ("ingester.config", !spec.ingester.config.0.is_empty()),
        ("agent.config", !spec.agent.config.0.is_empty()),
        ("livenessProbe", has_probe(&spec.common)),
        ("ingress.livenessProbe", has_probe(ingress)),
        ("ingress.affinity", ingress.affinity.is_some()),
        ("ingress.tolerations", !ingress.tolerations.is_empty()),
        ("ingress.securityContext", ingress.security_context.is_some()),
        ("ingress.serviceAccount", !ingress.service_account.is_empty()),
        ("ingress.volumes", !ingress.volumes.is_empty()),
        ("ingress.volumeMounts", !ingress.volume_mounts.is_empty()),
        ("ingress.imagePullSecrets", !ingress.image_pull_secrets.is_empty()),
        ("storage.dependencies.livenessProbe", has_probe(&storage.dependencies.common)),
        ("storage.esIndexCleaner.livenessProbe", has_probe(&storage.es_index_cleaner.common)),
        ("storage.esRollover.livenessProbe", has_probe(&storage.es_rollover.common)),
        (
            "storage.cassandraCreateSchema.ttlSecondsAfterFinished",
            storage.cassandra_create_schema.ttl_seconds_after_finished.is_some(),
        ),
    ]
}

/// The collector's and the query's Services select by the standard labels, whatever the Pods have.
fn unselectable(instance: &Instance) -> Vec<String> {
    let spec = instance.spec;
    let mut warnings = Vec::new();
    for (component, own) in [("collector", &spec.collector.common), ("query", &spec.query.common)] {
        let standard = instance.labels(&instance.named(&format!("-{component}")), component);
        for (key, value) in instance.merged(own).labels {
            if standard.get(&key).is_some_and(|selected| *selected != value) {
                warnings.push(format!(
                    "the label {key} in spec.labels or spec.{component}.labels hides the \
                     {component}'s Pods from its Service; remove it"
                ));
            }
        }
    }
    warnings
}
