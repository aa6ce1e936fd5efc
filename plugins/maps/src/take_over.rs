//! Taking servers over from an ECK that keeps running: its settings, and its Pods.

use pintle_sdk::k8s::api::apps::v1::Deployment;
use pintle_sdk::k8s::api::core::v1::Secret;
use pintle_sdk::prelude::*;
use pintle_sdk::take_over::{
    Files, FormerOperator, Found, Plan, Product, Running, Template, is_inherited,
};
use pintle_sdk::yaml;

use crate::eck::{MANAGED, PAUSE};
use crate::pass::Pass;
use crate::secrets::{CA_CRT, TLS_KEY};
use crate::{settings, tls};

/// The key in the config, and ECK's flag.
const TEXTS: [(&str, &str); 7] = [
    ("containerRegistry", "container-registry"),
    ("containerRepository", "container-repository"),
    ("containerSuffix", "container-suffix"),
    ("caValidity", "ca-cert-validity"),
    ("caRotateBefore", "ca-cert-rotate-before"),
    ("certValidity", "cert-validity"),
    ("certRotateBefore", "cert-rotate-before"),
];
/// These concern ECK's own process, or the kinds that it goes on serving.
const STILL_ECKS: [&str; 23] = [
    "auto-port-forward",
    "debug-http-listen",
    "disable-config-watch",
    "disable-telemetry",
    "distribution-channel",
    "elastic-apm-*",
    "elasticsearch-*",
    "enable-leader-election",
    "enable-tracing",
    "enable-webhook",
    "exposed-node-labels",
    "kube-client-*",
    "log-verbosity",
    "manage-webhook-certs",
    "max-concurrent-reconciles",
    "metrics-*",
    "namespace*",
    "operator-image",
    "password-*",
    "restrict-watched-resources",
    "telemetry-interval",
    "validate-storage-class",
    "webhook-*",
];

pub fn operator() -> FormerOperator {
    let images =
        &["eck-operator", "eck-operator-ubi", "eck-operator-fips", "eck-operator-ubi-fips"];
    FormerOperator::new("ECK", images, plan).keeps_running()
}

fn plan(Found { operator, parents, .. }: &Found) -> Result<Plan, String> {
    let mut settings = operator.settings();
    settings.read_file("config")?;
    let mut get = |flag: &str| settings.get(flag, &[&flag.to_uppercase().replace('-', "_")]);
    let switch = |value: Option<String>| value?.to_lowercase().parse::<bool>().ok();
    let mut config = Value::from_iter(TEXTS.map(|(key, flag)| (key, get(flag))));
    if switch(get("ubi-only")) == Some(true) {
        config["containerSuffix"] = "-ubi".into();
    }
    config["besideEck"] = true.into();
    config["eckNamespace"] = get("operator-namespace").unwrap_or(operator.namespace.clone()).into();
    config["enforceRbacOnRefs"] = switch(get("enforce-rbac-on-refs")).into();
    config["setDefaultSecurityContext"] = switch(get("set-default-security-context")).into();
    if let Some(family) = get("ip-family") {
        config["ipFamily"] =
            if family.eq_ignore_ascii_case("ipv6") { "IPv6" } else { "IPv4" }.into();
    }
    settings.ignore(&STILL_ECKS);

    let mut plan = Plan::new(config, settings);
    for (place, server) in parents.iter().enumerate() {
        let annotations = &server.object["metadata"]["annotations"];
        if annotations[MANAGED] != "false" || server.served {
            plan.hand_over(place, MANAGED, "false");
        } else if annotations[PAUSE] != "true" {
            // Somebody has taken it away from ECK, and does not expect the plugin to run it.
            plan.annotate(place, PAUSE, "true");
        }
    }
    Ok(plan)
}

/// For the end of a pass, wherever that has stopped.
pub fn keep_pods(Pass { server, observed, .. }: Pass, desired: &mut Desired) -> Result<(), Halt> {
    let name = server.child_name("");
    if !is_inherited(Deployment::KIND, &name, observed)? {
        return Ok(());
    }
    const VOLUMES: &str = "/spec/template/spec/volumes";
    let live: Value =
        observed.fields(&[VOLUMES]).get_as(Deployment::KIND, &name)?.unwrap_or_default();
    let volumes = live.pointer(VOLUMES).and_then(Value::as_array).into_iter().flatten();
    let secrets = volumes.filter_map(|volume| volume["secret"]["secretName"].as_str());
    let running = Running {
        workloads: vec![(Deployment::KIND, name)],
        files: secrets.map(|name| (Secret::KIND, name.into())).collect(),
        content: Files::Ours,
    };
    running.keep(&Eck, observed, desired)
}

struct Eck;

impl Product for Eck {
    fn excuse(&self, _: &mut Template, wanted: &mut Template) {
        wanted.remove("/metadata/annotations/maps.k8s.elastic.co~1config-hash");
    }

    fn meaning(&self, object: &str, entry: &str, content: &[u8]) -> Value {
        let text = String::from_utf8_lossy(content);
        match entry {
            settings::FILE => yaml::parse(&text).unwrap_or_else(|_| text.into()),
            // The server reads no CA there, and a key goes with its certificate.
            CA_CRT | TLS_KEY if object.ends_with(tls::INTERNAL) => Value::Null,
            _ => text.into(),
        }
    }
}
