//! The CronJobs that derive service dependencies, and that roll over and delete indices.

use pintle_sdk::build::{Meta, Workload, cron_job, meta, non_empty};
use pintle_sdk::duration::SignedDuration;
use pintle_sdk::k8s::api::batch::v1::{CronJob, CronJobSpec};
use pintle_sdk::prelude::*;

use super::script::Script;
use crate::config::Image;
use crate::instance::{Backend, Instance, or};
use crate::openshift::trust;
use crate::spec::Common;
use crate::workload;

pub const DEFAULT_KEYSPACE: &str = "jaeger_v1_test";

/// Kubernetes adds eleven characters to name each Job.
const NAME_MAX: usize = 52;
const NIGHTLY: &str = "55 23 * * *";

pub fn add(
    instance: &Instance,
    read_ttl: Option<SignedDuration>,
    desired: &mut Desired,
) -> Result<(), Halt> {
    let is_elasticsearch = instance.storage == Backend::Elasticsearch;
    if (is_elasticsearch || instance.storage == Backend::Cassandra)
        && dependencies_enabled(instance)
    {
        desired.child(dependencies(instance)?);
    }
    if is_elasticsearch && instance.spec.storage.es_index_cleaner.enabled != Some(false) {
        desired.child(index_cleaner(instance)?);
    }
    if uses_aliases(instance) {
        let conditions = instance.spec.storage.es_rollover.conditions.clone();
        desired.child(alias_job(instance, "rollover", &[("CONDITIONS", conditions)])?);
        let span = read_ttl.map(whole_units).map_or_else(Vec::new, |(count, unit)| {
            vec![("UNIT", unit.into()), ("UNIT_COUNT", count.to_string())]
        });
        desired.child(alias_job(instance, "lookback", &span)?);
    }
    Ok(())
}

/// By default it is off wherever Spark could not connect: with no address, or with TLS settings.
pub fn dependencies_enabled(instance: &Instance) -> bool {
    let flags = &instance.flags.storage;
    let has_tls = flags.is_true("es.tls")
        || flags.is_true("es.tls.skip-host-verify")
        || !flags.text("es.tls.ca").is_empty();
    instance.spec.storage.dependencies.enabled.unwrap_or(match instance.storage {
        Backend::Elasticsearch => flags.has("es.server-urls") && !has_tls,
        backend => backend == Backend::Cassandra,
    })
}

pub fn uses_aliases(instance: &Instance) -> bool {
    instance.storage == Backend::Elasticsearch && instance.flags.storage.is_true("es.use-aliases")
}

fn dependencies(instance: &Instance) -> Result<CronJob, Halt> {
    let spec = &instance.spec.storage.dependencies;
    let settings = Common {
        volumes: spec.common.volumes.clone(),
        volume_mounts: spec.common.volume_mounts.clone(),
        ..instance.merged(&spec.common)
    };
    let mut script = Script::new(instance, settings);
    script.set("STORAGE", instance.storage.name());
    script.set("SPARK_MASTER", &spec.spark_master);
    script.set("JAVA_OPTS", &spec.java_opts);
    if instance.storage == Backend::Cassandra {
        script.set("CASSANDRA_KEYSPACE", DEFAULT_KEYSPACE);
        script.pass(&[
            ("cassandra.servers", "CASSANDRA_CONTACT_POINTS"),
            ("cassandra.keyspace", "CASSANDRA_KEYSPACE"),
            ("cassandra.username", "CASSANDRA_USERNAME"),
            ("cassandra.password", "CASSANDRA_PASSWORD"),
            ("cassandra.tls", "CASSANDRA_USE_SSL"),
            ("cassandra.local-dc", "CASSANDRA_LOCAL_DC"),
        ]);
        script
            .set("CASSANDRA_CLIENT_AUTH_ENABLED", &spec.cassandra_client_auth_enabled.to_string());
    } else {
        script.pass(&[
            ("es.server-urls", "ES_NODES"),
            ("es.index-prefix", "ES_INDEX_PREFIX"),
            ("es.index-date-separator", "ES_INDEX_DATE_SEPARATOR"),
            ("es.username", "ES_USERNAME"),
            ("es.password", "ES_PASSWORD"),
            ("es.use-aliases", "ES_USE_ALIASES"),
        ]);
        let switch = |on: Option<bool>| on.map(|on| on.to_string()).unwrap_or_default();
        script.set("ES_TIME_RANGE", &spec.elasticsearch_time_range);
        script.set("ES_NODES_WAN_ONLY", &switch(spec.elasticsearch_nodes_wan_only));
        script.set("ES_CLIENT_NODE_ONLY", &switch(spec.elasticsearch_client_node_only));
    }
    let meta = instance
        .meta(&instance.fitted("-spark-dependencies", NAME_MAX), "spark-dependencies")
        .labels(&script.process.settings.labels);
    let plan = Plan {
        image: instance.config.image(Image::Dependencies, &spec.image),
        schedule: or(&spec.schedule, NIGHTLY),
        history: spec.successful_jobs_history_limit,
        ttl: spec.ttl_seconds_after_finished,
        retries: spec.backoff_limit,
    };
    Ok(plan.cron_job(instance, meta, &script).with(forbid_overlap).build()?)
}

fn index_cleaner(instance: &Instance) -> Result<CronJob, Halt> {
    let spec = &instance.spec.storage.es_index_cleaner;
    let days = spec.number_of_days.unwrap_or(7).to_string();
    let mut script = Script::for_elasticsearch(instance, &spec.common, &days);
    script.set("ROLLOVER", if uses_aliases(instance) { "true" } else { "" });
    trust::mount_trusted(instance, &mut script.process);
    let meta = instance
        .meta(&instance.fitted("-es-index-cleaner", NAME_MAX), "cronjob-es-index-cleaner")
        .labels(&script.process.settings.labels);
    let plan = Plan {
        image: instance.config.image(Image::IndexCleaner, &spec.image),
        schedule: or(&spec.schedule, NIGHTLY),
        history: spec.successful_jobs_history_limit,
        ttl: spec.ttl_seconds_after_finished,
        retries: spec.backoff_limit,
    };
    let mut cleaner = plan
        .cron_job(instance, meta, &script)
        .pod(|pod| pod.priority_class_name = non_empty(spec.priority_class_name.clone()))
        .build()?;
    // Unlike the others, it carries its Pods' annotations itself.
    let job = cleaner.spec.as_ref().and_then(|spec| spec.job_template.spec.as_ref());
    let pod = job.and_then(|job| job.template.metadata.as_ref());
    cleaner.metadata.annotations = pod.and_then(|pod| pod.annotations.clone());
    Ok(cleaner)
}

/// `rollover` moves the write alias to a new index, and `lookback` takes old ones off the read alias.
fn alias_job(
    instance: &Instance,
    action: &str,
    variables: &[(&'static str, String)],
) -> Result<CronJob, Halt> {
    let spec = &instance.spec.storage.es_rollover;
    let mut script = Script::for_elasticsearch(instance, &spec.common, action);
    variables.iter().for_each(|(variable, value)| script.set(variable, value));
    trust::mount_trusted(instance, &mut script.process);
    let plan = Plan {
        image: instance.config.image(Image::Rollover, &spec.image),
        schedule: or(&spec.schedule, "0 0 * * *"),
        history: spec.successful_jobs_history_limit,
        ttl: spec.ttl_seconds_after_finished,
        retries: spec.backoff_limit,
    };
    // The Pods have only the user's labels, and the CronJob only ours.
    let name = instance.fitted(&format!("-es-{action}"), NAME_MAX);
    let mut cron_job = plan
        .cron_job(instance, meta(&name).labels(&script.process.settings.labels), &script)
        .with(forbid_overlap)
        .job(|job| job.parallelism = (action == "rollover").then_some(1))
        .restart_policy("OnFailure")
        .build()?;
    cron_job.metadata.labels = Some(instance.labels(&name, &format!("cronjob-es-{action}")));
    Ok(cron_job)
}

/// The settings that all the CronJobs take.
struct Plan<'a> {
    image: String,
    schedule: &'a str,
    history: Option<i32>,
    ttl: Option<i32>,
    retries: Option<i32>,
}

impl Plan<'_> {
    fn cron_job(self, instance: &Instance, meta: Meta, script: &Script) -> Workload<CronJobSpec> {
        let container = instance.config.with_proxy(script.container(&meta.name, self.image));
        script
            .process
            .pod(cron_job(meta, self.schedule), &workload::annotations(None))
            .container(container)
            .with(|spec| spec.successful_jobs_history_limit = self.history)
            .job(|job| {
                job.parallelism = Some(1);
                job.ttl_seconds_after_finished = self.ttl;
                job.backoff_limit = self.retries;
            })
    }
}

fn forbid_overlap(spec: &mut CronJobSpec) {
    spec.concurrency_policy = Some("Forbid".into());
}

/// In the largest unit that gives a whole count.
fn whole_units(time: SignedDuration) -> (i128, &'static str) {
    const SECOND: i128 = 1_000_000_000;
    let nanoseconds = time.as_nanos();
    for (length, unit) in [(3600 * SECOND, "hours"), (60 * SECOND, "minutes")] {
        if nanoseconds % length == 0 {
            return (nanoseconds / length, unit);
        }
    }
    ((nanoseconds + SECOND / 2).div_euclid(SECOND), "seconds")
}
