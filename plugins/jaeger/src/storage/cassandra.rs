//! The Job that creates Cassandra's schema, and the defaults that it shares with the servers.

use pintle_sdk::build::job;
use pintle_sdk::k8s::api::batch::v1::Job;
use pintle_sdk::prelude::*;

use super::script::{Script, first};
use super::setup_job;
use crate::config::Image;
use crate::instance::{Backend, Instance, or, time};
use crate::options::{Flags, address};
use crate::spec::Common;
use crate::workload;

pub const SERVERS: &str = "cassandra.servers";
const DEFAULT_SERVER: &str = "cassandra";

/// Cassandra's limit, which is twenty years.
const TTL_MAX: i64 = 630_720_000;

pub fn has_schema_job(instance: &Instance) -> bool {
    let spec = &instance.spec.storage.cassandra_create_schema;
    instance.storage == Backend::Cassandra && spec.enabled != Some(false)
}

/// Sends a server where the schema Job goes if none is named. Its own default is its own Pod.
pub fn connect_server(instance: &Instance, flags: &mut Flags) {
    let has_other_source =
        !instance.spec.storage.secret_name.is_empty() || flags.has("config-file");
    if has_schema_job(instance) && !has_other_source {
        flags.set_default(SERVERS, DEFAULT_SERVER);
    }
}

pub fn servers(script: &Script) -> String {
    script.option(SERVERS).map_or_else(|| DEFAULT_SERVER.into(), |servers| servers.replace(' ', ""))
}

/// By default, the one that the servers use by default, which changed with 1.64.
pub fn keyspace(instance: &Instance, script: &Script) -> String {
    let default =
        if instance.writer().release.is_at_least(64) { "jaeger_dc1" } else { "jaeger_v1_test" };
    or(&script.option("cassandra.keyspace").unwrap_or_default(), default).to_owned()
}

pub fn schema_job(instance: &Instance) -> Result<Job, Halt> {
    let spec = &instance.spec.storage.cassandra_create_schema;
    let image = instance.config.image(Image::CassandraSchema, &spec.image);
    let trace_ttl = seconds("traceTTL", &spec.trace_ttl, 0)?.unwrap_or(48 * 3600);
    let timeout = seconds("timeout", &spec.timeout, 1)?.unwrap_or(24 * 3600);
    if image.is_known && !["", "prod", "test"].contains(&spec.mode.as_str()) {
        return Err(fault("mode", &format!("{:?} is unknown; use prod or test", spec.mode)));
    }
    // The image's script puts it into a CQL string by way of sed.
    if spec.datacenter.contains(['\'', '/', '&', '\\', '\n']) {
        return Err(fault("datacenter", "write a name with none of ' / & and \\"));
    }

    let settings = Common {
        affinity: spec.affinity.clone(),
        service_account: String::new(),
        ..instance.merged(&instance.spec.collector.common)
    };
    let mut script = Script::new(instance, settings);
    let option = |flag| script.option(flag).unwrap_or_default();
    let (servers, local, port) =
        (servers(&script), option("cassandra.local-dc"), option("cassandra.port"));
    let (host, port) = match address(first(&servers)) {
        Some((host, port)) if !host.is_empty() => (host.trim_matches(['[', ']']), port.to_string()),
        _ => (first(&servers), or(&port, "9042").to_owned()),
    };
    script.set("MODE", or(&spec.mode, "prod"));
    script.set("DATACENTER", or(&spec.datacenter, or(&local, "test")));
    script.set("CQLSH_HOST", host);
    script.set("CQLSH_PORT", &port);
    script.set("KEYSPACE", &keyspace(instance, &script));
    script.set("TRACE_TTL", &trace_ttl.to_string());
    // The script would derive a window of no length from such a TTL, of which 0 means for ever.
    script.set("COMPACTION_WINDOW", if trace_ttl < 60 { "1d" } else { "" });
    if instance.spec.storage.secret_name.is_empty() {
        script.process.set_env("CASSANDRA_USERNAME", "");
        script.process.set_env("CASSANDRA_PASSWORD", "");
    }
    script.pass(&[
        ("cassandra.username", "CASSANDRA_USERNAME"),
        ("cassandra.password", "CASSANDRA_PASSWORD"),
    ]);
    let flags = &instance.writer().flags;
    if flags.is_true("cassandra.tls.enabled") {
        script.set("CQLSH_SSL", "--ssl");
        script.set(
            "SSL_VALIDATE",
            if flags.is_true("cassandra.tls.skip-host-verify") { "false" } else { "" },
        );
        // cqlsh trusts no CA unless it is told of one.
        script.set("SSL_CERTFILE", "/etc/ssl/certs/ca-certificates.crt");
        script.pass_files(&[("cassandra.tls.ca", "SSL_CERTFILE")]);
    }

    let meta =
        setup_job::meta(instance, "-cassandra-schema-job", "cronjob-cassandra-schema", &script);
    let schema = script.container(&meta.name, &image);
    let mut job = script
        .process
        .pod(job(meta), &workload::annotations(None))
        .container(schema)
        .restart_policy("OnFailure")
        .with(|job| job.active_deadline_seconds = Some(timeout))
        .pod(|pod| pod.active_deadline_seconds = Some(320))
        .build()?;
    // The labels are for the Job alone.
    job.spec.get_or_insert_default().template.metadata.get_or_insert_default().labels = None;
    Ok(job)
}

fn seconds(field: &str, text: &str, least: i64) -> Result<Option<i64>, Halt> {
    let time = time(&format!("storage.cassandraCreateSchema.{field}"), text)?;
    // Rounding down could turn a short TTL into none at all.
    match time.map(|time| time.as_secs() + i64::from(time.subsec_nanos() > 0)) {
        Some(seconds) if !(least..=TTL_MAX).contains(&seconds) => {
            Err(fault(field, &format!("give a duration from {least}s to 20y")))
        }
        seconds => Ok(seconds),
    }
}

fn fault(field: &str, fix: &str) -> Halt {
    Halt::invalid(format!("spec.storage.cassandraCreateSchema.{field}: {fix}"))
}
