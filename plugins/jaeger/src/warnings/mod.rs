//! What an instance runs in spite of. Each is a warning at admission, and a Warning Event.

mod options;
mod unused;

use pintle_sdk::prelude::*;

use crate::instance::{Backend, Instance};
use crate::program::{Program, Role};
use crate::storage::elasticsearch::ELASTICSEARCH;
use crate::storage::kafka::KAFKA;
use crate::storage::{cassandra, cron_jobs, script, spark};
use crate::workload::holds_path;

/// Each with the reason of its Event.
pub fn all(instance: &Instance, observed: &Observed) -> Result<Vec<(&'static str, String)>, Halt> {
    let ineffective = [unused::fields(instance)?, options::ineffective(instance)?].concat();
    let incomplete = [addresses(instance, observed), jobs(instance)].concat();
    let mut all = Vec::new();
    for (reason, texts) in [
        ("IneffectiveField", ineffective),
        ("IncompleteStorage", incomplete),
        ("UnmountedFile", files(instance)),
    ] {
        for warning in texts.into_iter().map(|text| (reason, text)) {
            if !all.contains(&warning) {
                all.push(warning);
            }
        }
    }
    Ok(all)
}

/// Jaeger exits if such a file is not there, but a webhook may yet mount it.
fn files(instance: &Instance) -> Vec<String> {
    /// What the images, Kubernetes and this plugin bring.
    const PROVIDED: [&str; 6] = [
        "/etc/ssl/",
        "/etc/jaeger/",
        "/etc/config/ui.json",
        "/etc/pki/ca-trust/",
        "/etc/tls-config/",
        "/var/run/secrets/kubernetes.io/",
    ];
    let of_cluster = instance.elasticsearch.as_ref().map(|_| "/certs/");
    let mut warnings = Vec::new();
    for program in instance.servers().chain([&instance.agent]).filter(|it| it.release.is_known) {
        let mounts = instance.merged(program.settings).volume_mounts;
        for (flag, path) in program.files() {
            if !mounts.iter().any(|mount| holds_path(mount, path))
                && !PROVIDED.into_iter().chain(of_cluster).any(|start| path.starts_with(start))
            {
                let (field, section) = (program.field(flag), program.role.section());
                warnings.push(format!(
                    "{field}: nothing is mounted at {path}; add it to spec.{section}.volumeMounts"
                ));
            }
        }
    }
    warnings
}

/// Each of these works only if something that the plugin cannot see is there, such as a mesh's
/// proxy in the Pod, or a Service of the user's own.
fn addresses(instance: &Instance, observed: &Observed) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut need = |program: &Program, flag: &str| {
        if !program.may_have(flag) {
            let field = program.field(flag);
            warnings.push(format!("{field} is not set, so Jaeger looks in its own Pod; set it"));
        }
    };
    for program in instance.servers() {
        match program.storage {
            Backend::Kafka if !instance.provisions_kafka => need(program, "kafka.producer.brokers"),
            Backend::Cassandra
                if !cassandra::has_schema_job(instance)
                    || !instance.spec.storage.secret_name.is_empty() =>
            {
                need(program, cassandra::SERVERS);
            }
            storage if storage.has_indices() && instance.elasticsearch.is_none() => {
                need(program, "es.server-urls");
            }
            _ => {}
        }
        if program.role == Role::Ingester && !instance.provisions_kafka {
            need(program, "kafka.consumer.brokers");
        }
    }
    for (kind, is_wanted, flag) in [
        (ELASTICSEARCH, instance.elasticsearch.is_some(), "es.server-urls"),
        (KAFKA, instance.provisions_kafka, "kafka.producer.brokers and kafka.consumer.brokers"),
    ] {
        if is_wanted && !observed.is_served(kind) {
            warnings.push(format!(
                "this cluster has no operator that could provision the {}; install one, or set \
                 {flag} in spec.storage.options",
                kind.kind
            ));
        }
    }
    if instance.query().is_none() {
        let fact =
            "spec.storage.type: Jaeger cannot read from kafka, so there is no query and no UI";
        warnings.push(fact.into());
    }
    warnings
}

/// What the servers do that the jobs' programs cannot.
fn jobs(instance: &Instance) -> Vec<String> {
    let writer = instance.writer();
    let has = |flag| !writer.flags.text(flag).is_empty();
    let has_aliases = cron_jobs::uses_aliases(instance);
    let has_jobs = instance.storage.has_indices()
        && (has_aliases || cron_jobs::has_cleaner(instance) || spark::is_enabled(instance));
    let has_schema = cassandra::has_schema_job(instance);
    let is_on = |flag| writer.flags.is_true(flag);
    let mut warnings = Vec::new();
    for (flag, applies, advice) in [
        (
            "es.token-file",
            has_jobs && has("es.token-file") && !writer.may_have("es.password"),
            "the jobs cannot log in with a token; give es.username and es.password too, \
             or disable them",
        ),
        (
            "es.password-file",
            has_jobs && has("es.password-file") && script::password_source(instance).is_none(),
            "the jobs cannot read a password from a file; mount it from a Secret, or disable them",
        ),
        (
            "es.use-aliases",
            is_on("es.use-aliases") && !has_aliases,
            "no job creates or moves the aliases; set it in spec.storage.options to have them",
        ),
        (
            "es-archive.use-aliases",
            is_on("es-archive.enabled") && is_on("es-archive.use-aliases"),
            "no job creates the archive's aliases; run jaeger-es-rollover init --archive once",
        ),
        (
            "cassandra.tls.cert",
            has_schema && has("cassandra.tls.cert"),
            "the schema Job shows a client certificate only if a mounted cqlshrc names it",
        ),
        (
            "cassandra-archive.keyspace",
            has_schema && is_on("cassandra-archive.enabled") && has("cassandra-archive.keyspace"),
            "the schema Job creates only the main keyspace; create this one yourself",
        ),
    ] {
        if applies {
            warnings.push(format!("{}: {advice}", writer.field(flag)));
        }
    }
    let java_options = &instance.spec.storage.dependencies.java_opts;
    if spark::is_enabled(instance)
        && spark::needs_key_store(instance)
        && !java_options.contains("Store")
    {
        warnings.push(
            "spec.storage.dependencies.javaOpts: Spark cannot use the storage's TLS options; give \
             it a -Djavax.net.ssl.trustStore, or disable it"
                .into(),
        );
    }
    warnings
}
