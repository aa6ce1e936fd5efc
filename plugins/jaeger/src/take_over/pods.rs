//! Which of jaeger-operator's Pods can go on running.

use pintle_sdk::k8s::api::apps::v1::{DaemonSet, Deployment};
use pintle_sdk::k8s::api::core::v1::ConfigMap;
use pintle_sdk::prelude::*;
use pintle_sdk::take_over::{Files, Product, Running, Template, without_cluster_domain};

use crate::instance::Instance;
use crate::live::{count, items, text};
use crate::openshift::trust::CA_FOLDERS;
use crate::sampling::RELOAD_FLAG;

/// What the plugin adds, and a Pod that is ready does without.
const ADDED_FLAGS: [&str; 2] = [RELOAD_FLAG, "query.enable-tracing"];
const ADDED_VARIABLES: [&str; 3] =
    [CA_FOLDERS, "OTEL_TRACES_SAMPLER", "OTEL_EXPORTER_OTLP_ENDPOINT"];

pub fn keep_pods(
    instance: &Instance,
    deployments: &[Deployment],
    daemon_set: Option<&DaemonSet>,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<(), Halt> {
    let collector = [instance.name.to_owned(), instance.named("-collector")];
    let deployments = deployments.iter().map(|it| (Deployment::KIND, it.name()));
    for (kind, name) in deployments.chain(daemon_set.map(|it| (DaemonSet::KIND, it.name()))) {
        // The stock operator's collector reads its strategies only when it starts.
        let samples = collector.iter().any(|it| it == name);
        let files = samples.then(|| (ConfigMap::KIND, instance.named("-sampling-configuration")));
        let running = Running {
            workloads: vec![(kind, name.into())],
            files: files.into_iter().collect(),
            content: Files::Ours,
        };
        running.keep(
            &Stock { namespace: instance.namespace, kind, observed },
            observed,
            desired,
        )?;
    }
    Ok(())
}

struct Stock<'a> {
    namespace: &'a str,
    kind: Kind,
    observed: &'a Observed<'a>,
}

impl Product for Stock<'_> {
    fn excuse(&self, live: &mut Template, wanted: &mut Template) {
        for field in ["fsGroup", "fsGroupChangePolicy"] {
            wanted.remove_unless_in(live, &format!("/spec/securityContext/{field}"));
        }
        for container in wanted.containers() {
            for variable in ADDED_VARIABLES {
                wanted.remove_unless_in(live, &format!("{container}/env/{variable}"));
            }
            let args = format!("{container}/args");
            retain_shared(wanted, live, &args, |flag| ADDED_FLAGS.contains(&flag));
            // An all-in-one that is ready has no use for these, or does not mind them.
            if container.ends_with("/jaeger") {
                retain_shared(live, wanted, &args, |flag| flag.starts_with("reporter.grpc.tls."));
            }
        }
        for template in [live, wanted] {
            without_cluster_domain(&mut template.0);
            for container in template.containers() {
                // The others only inform, as the Services go by numbers.
                template.retain(&format!("{container}/ports"), |port| port["hostPort"].is_number());
                let args = template
                    .0
                    .pointer_mut(&format!("{container}/args"))
                    .and_then(Value::as_array_mut);
                args.into_iter().flatten().for_each(|arg| self.shorten_host(arg));
            }
        }
    }

    fn meaning(&self, _: &str, _: &str, content: &[u8]) -> Value {
        serde_json::from_slice(content).unwrap_or_else(|_| String::from_utf8_lossy(content).into())
    }

    /// The plugin cannot see Pods. Where none is ready, a restart costs nothing, and may mend them.
    fn fault(&self, live: &Value, is_adopted: bool) -> Result<Option<String>, Halt> {
        if is_adopted {
            return Ok(None);
        }
        let (name, observed) =
            (text(&live["metadata"]["name"]), self.observed.fields(&["/status"]));
        let status = &observed.get_as::<Value>(self.kind, name)?.unwrap_or_default()["status"];
        let sum = |fields: [&str; 2]| fields.map(|field| count(&status[field])).iter().sum::<i64>();
        let is_down = sum(["replicas", "currentNumberScheduled"]) > 0
            && sum(["readyReplicas", "numberReady"]) == 0;
        Ok(is_down.then(|| "none of its Pods is ready".into()))
    }
}

impl Stock<'_> {
    /// The stock operator's agents dial `NAME.NAMESPACE`, and ours `NAME.NAMESPACE.svc`.
    fn shorten_host(&self, arg: &mut Value) {
        let namespace = self.namespace;
        *arg = text(arg).replace(&format!(".{namespace}.svc:"), &format!(".{namespace}:")).into();
    }
}

/// Of the flags that are `optional`, keeps those that the `other` template has too.
fn retain_shared(
    template: &mut Template,
    other: &Template,
    args: &str,
    optional: fn(&str) -> bool,
) {
    let theirs = other.0.pointer(args).map(items).unwrap_or_default();
    template.retain(args, |arg| {
        !optional(flag_of(arg)) || theirs.iter().any(|it| flag_of(it) == flag_of(arg))
    });
}

fn flag_of(arg: &Value) -> &str {
    text(arg).trim_start_matches('-').split('=').next().unwrap_or_default()
}
