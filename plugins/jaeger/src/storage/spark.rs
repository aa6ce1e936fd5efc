//! The CronJob that derives the dependencies between services from the day's spans.

use pintle_sdk::duration;
use pintle_sdk::k8s::api::batch::v1::CronJob;
use pintle_sdk::prelude::*;

use super::cassandra;
use super::cron_jobs::{NAME_MAX, NIGHTLY, Plan, forbid_overlap};
use super::script::Script;
use crate::config::Image;
use crate::instance::{Backend, Instance, or};
use crate::options::address;
use crate::spec::Common;

pub fn is_possible(instance: &Instance) -> bool {
    instance.storage.has_indices() || instance.storage == Backend::Cassandra
}

/// By default it is off wherever Spark could not reach the indices: with no address, or with TLS
/// settings, which Java takes only as key stores.
pub fn is_enabled(instance: &Instance) -> bool {
    let has_address = instance.storage_options.has("es.server-urls");
    let default =
        instance.storage == Backend::Cassandra || has_address && !needs_key_store(instance);
    is_possible(instance) && instance.spec.storage.dependencies.enabled.unwrap_or(default)
}

pub fn needs_key_store(instance: &Instance) -> bool {
    let flag = |name| format!("{}.tls.{name}", instance.storage.prefix());
    let flags = &instance.writer().flags;
    instance.elasticsearch.is_some()
        || flags.is_true(&flag("skip-host-verify"))
        || ["ca", "cert"].into_iter().any(|name| !flags.text(&flag(name)).is_empty())
}

pub fn cron_job(instance: &Instance) -> Result<CronJob, Halt> {
    let spec = &instance.spec.storage.dependencies;
    let settings = Common {
        volumes: spec.common.volumes.clone(),
        volume_mounts: spec.common.volume_mounts.clone(),
        ..instance.merged(&spec.common)
    };
    let mut script = Script::new(instance, settings);
    script.process.allow_temporary_files();
    script.set("STORAGE", instance.storage.name());
    script.set("SPARK_MASTER", &spec.spark_master);
    script.set("JAVA_OPTS", &spec.java_opts);
    match instance.storage {
        Backend::Cassandra => connect_cassandra(instance, &mut script),
        Backend::OpenSearch => connect_indices(instance, &mut script, "OS")?,
        _ => connect_indices(instance, &mut script, "ES")?,
    }
    let build = match (instance.storage, instance.writer().flags.text("es.version")) {
        (Backend::Elasticsearch, "6" | "7") => "elasticsearch7",
        (Backend::Elasticsearch, _) => "elasticsearch8",
        (storage, _) => storage.name(),
    };
    let meta = instance
        .meta(&instance.fitted("-spark-dependencies", NAME_MAX), "spark-dependencies")
        .labels(&script.process.settings.labels);
    let plan = Plan {
        section: "dependencies",
        image: instance.config.image(Image::Dependencies(build), &spec.image),
        schedule: or(&spec.schedule, NIGHTLY),
        history: spec.successful_jobs_history_limit,
        ttl: spec.ttl_seconds_after_finished,
        retries: spec.backoff_limit,
    };
    Ok(plan.cron_job(instance, meta, &script)?.with(forbid_overlap).build()?)
}

fn connect_cassandra(instance: &Instance, script: &mut Script) {
    // Spark has no variable for the port.
    let port = script.option("cassandra.port");
    let with_port = |server: &str| match &port {
        Some(port) if address(server).is_none() => format!("{server}:{port}"),
        _ => server.to_owned(),
    };
    let servers: Vec<String> = cassandra::servers(script).split(',').map(with_port).collect();
    script.set("CASSANDRA_KEYSPACE", &cassandra::keyspace(instance, script));
    script.set("CASSANDRA_CONTACT_POINTS", &servers.join(","));
    script.pass(&[
        ("cassandra.username", "CASSANDRA_USERNAME"),
        ("cassandra.password", "CASSANDRA_PASSWORD"),
        ("cassandra.local-dc", "CASSANDRA_LOCAL_DC"),
    ]);
    pass_switch(instance, script, "cassandra.tls.enabled", "CASSANDRA_USE_SSL");
    let has_certificate = instance.spec.storage.dependencies.cassandra_client_auth_enabled;
    script.set("CASSANDRA_CLIENT_AUTH_ENABLED", &has_certificate.to_string());
}

/// The builds for Elasticsearch and OpenSearch differ in the `start` of their variables.
fn connect_indices(instance: &Instance, script: &mut Script, start: &str) -> Result<(), Halt> {
    let spec = &instance.spec.storage.dependencies;
    let named = |end: &str| format!("{start}_{end}");
    script.set(&named("NODES"), &script.servers());
    script.pass_index_prefix(&named("INDEX_PREFIX"));
    // An empty one counts.
    if let Some(separator) = script.option("es.index-date-separator") {
        script.process.set_env(&named("INDEX_DATE_SEPARATOR"), &separator);
    }
    script.pass(&[("es.username", &named("USERNAME")), ("es.password", &named("PASSWORD"))]);
    script.pass_password_file(&named("PASSWORD"));
    pass_switch(instance, script, "es.use-aliases", &named("USE_ALIASES"));
    let switch = |on: Option<bool>| on.map(|on| on.to_string()).unwrap_or_default();
    script.set(&named("TIME_RANGE"), &time_range(&spec.elasticsearch_time_range)?);
    script.set(&named("NODES_WAN_ONLY"), &switch(spec.elasticsearch_nodes_wan_only));
    script.set(&named("CLIENT_NODE_ONLY"), &switch(spec.elasticsearch_client_node_only));
    if instance.storage == Backend::OpenSearch {
        pass_switch(instance, script, "es.tls.skip-host-verify", "OS_SSL_CERT_ALLOW_SELF_SIGNED");
    }
    Ok(())
}

/// Java knows only one of Go's ways to write true.
fn pass_switch(instance: &Instance, script: &mut Script, flag: &str, variable: &str) {
    match instance.writer().flags.is_true(flag) {
        true => script.set(variable, "true"),
        false => script.pass(&[(flag, variable)]),
    }
}

/// As Elasticsearch's date arithmetic, in which it follows `now-`.
fn time_range(text: &str) -> Result<String, Halt> {
    let is_step = |step: &str| {
        let unit = step.trim_start_matches(|it: char| it.is_ascii_digit());
        unit.len() == 1 && "yMwdhHms".contains(unit)
    };
    if text.is_empty() || text.split(['+', '-', '/']).all(is_step) {
        return Ok(text.to_owned());
    }
    let time = duration::parse_with_days(text).ok().filter(|time| time.as_secs() > 0);
    time.map(|time| format!("{}s", time.as_secs())).ok_or_else(|| {
        Halt::invalid(format!(
            "spec.storage.dependencies.elasticsearchTimeRange: {text:?} is not a range; write one \
             such as 24h"
        ))
    })
}
