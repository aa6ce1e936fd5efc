//! The Job that creates Cassandra's schema or Elasticsearch's mappings before any server starts.

use pintle_sdk::build::{Meta, job};
use pintle_sdk::duration;
use pintle_sdk::k8s::api::batch::v1::Job;
use pintle_sdk::names::LABEL_MAX;
use pintle_sdk::prelude::*;

use super::cron_jobs::{DEFAULT_KEYSPACE, uses_aliases};
use super::script::{Script, first};
use crate::config::Image;
use crate::instance::{Backend, Instance, or};
use crate::live::{count, items};
use crate::spec::Common;
use crate::workload;

/// Asks for the Job, if the storage needs one, and waits until it has succeeded.
pub fn run(instance: &Instance, observed: &Observed, desired: &mut Desired) -> Result<(), Halt> {
    let schema = &instance.spec.storage.cassandra_create_schema;
    let job = if instance.storage == Backend::Cassandra && schema.enabled != Some(false) {
        cassandra_schema(instance)?
    } else if uses_aliases(instance) {
        elasticsearch_mapping(instance)?
    } else {
        return Ok(());
    };
    desired.child_with(&job, Policy::CREATE_ONLY);

    let name = job.name();
    let progress = observed.fields(&["/status/succeeded", "/status/conditions"]);
    let live: Value = progress.get_as(Job::KIND, name)?.unwrap_or_default();
    if count(&live["status"]["succeeded"]) > 0 {
        return Ok(());
    }
    let has_failed = |it: &Value| it["type"] == "Failed" && it["status"] == "True";
    if items(&live["status"]["conditions"]).iter().any(has_failed) {
        let advice =
            format!("Job {name} has failed; mend the cause, and delete it to run it again");
        desired.warning("JobFailed", advice);
    }
    Err(Halt::waiting(format!("Job {name} has not succeeded")))
}

fn cassandra_schema(instance: &Instance) -> Result<Job, Halt> {
    let (storage, flags) = (&instance.spec.storage, &instance.flags.storage);
    let spec = &storage.cassandra_create_schema;
    let seconds = |text, default| duration::parse(text).map_or(default, |time| time.as_secs());
    let settings = Common {
        affinity: spec.affinity.clone(),
        service_account: String::new(),
        ..instance.merged(&instance.spec.collector.common)
    };
    let script = Script::new(instance, settings);
    let meta = meta(instance, "-cassandra-schema-job", "cronjob-cassandra-schema", &script);
    let mut schema = script
        .container(&meta.name, instance.config.image(Image::CassandraSchema, &spec.image))
        .env("MODE", or(&spec.mode, "prod"))
        .env("DATACENTER", or(&spec.datacenter, "test"))
        .env("CQLSH_HOST", or(first(flags.text("cassandra.servers")), "cassandra"))
        .env("CQLSH_PORT", or(flags.text("cassandra.port"), "9042"))
        .env("KEYSPACE", or(flags.text("cassandra.keyspace"), DEFAULT_KEYSPACE))
        .env("TRACE_TTL", seconds(&spec.trace_ttl, 48 * 3600).to_string());
    if storage.secret_name.is_empty() {
        schema = schema
            .env("CASSANDRA_USERNAME", flags.text("cassandra.username"))
            .env("CASSANDRA_PASSWORD", flags.text("cassandra.password"));
    }
    let mut job = script
        .process
        .pod(job(meta), &workload::annotations(None))
        .container(schema)
        .restart_policy("OnFailure")
        .with(|job| job.active_deadline_seconds = Some(seconds(&spec.timeout, 24 * 3600)))
        .pod(|pod| pod.active_deadline_seconds = Some(320))
        .build()?;
    // The labels are for the Job alone.
    job.spec.get_or_insert_default().template.metadata.get_or_insert_default().labels = None;
    Ok(job)
}

fn elasticsearch_mapping(instance: &Instance) -> Result<Job, Halt> {
    let spec = &instance.spec.storage.es_rollover;
    let mut script = Script::for_elasticsearch(instance, &spec.common, "init");
    script.pass(&[("es.num-shards", "SHARDS"), ("es.num-replicas", "REPLICAS")]);
    let meta =
        meta(instance, "-es-rollover-create-mapping", "job-es-rollover-create-mapping", &script);
    let mapping = script.container(&meta.name, instance.config.image(Image::Rollover, &spec.image));
    let job = script.process.pod(job(meta), &workload::annotations(None));
    Ok(job.container(mapping).restart_policy("OnFailure").build()?)
}

fn meta(instance: &Instance, suffix: &str, component: &str, script: &Script) -> Meta {
    let name = instance.fitted(suffix, LABEL_MAX);
    instance.meta(&name, component).labels(&script.process.settings.labels)
}
