//! TLS between agents and the collector, and the CA bundles that OpenShift fills in.
//!
//! Off OpenShift there are no bundles, and TLS only where the user sets it up.

use pintle_sdk::build::{config_map, secret};
use pintle_sdk::k8s::api::apps::v1::Deployment;
use pintle_sdk::k8s::api::core::v1::ConfigMap;
use pintle_sdk::names::{label_value, service_host};
use pintle_sdk::prelude::*;

use crate::instance::Instance;
use crate::live::{self, text};
use crate::sidecar::{INJECTED, choice};
use crate::workload::Process;
use crate::{agent, services};

/// Both bundles are mounted below it.
pub const ROOT: &str = "/etc/pki/ca-trust";
pub const TRUSTED_FOLDER: &str = "/etc/pki/ca-trust/extracted/pem";
/// The variable in which Go looks for folders of CAs, with colons between them.
pub const CA_FOLDERS: &str = "SSL_CERT_DIR";

const COLLECTOR_TLS: &str = "collector.grpc.tls.enabled";

struct Bundle {
    suffix: &'static str,
    folder: &'static str,
    key: &'static str,
    file: &'static str,
}

/// The CAs that the cluster trusts.
const TRUSTED: Bundle = Bundle {
    suffix: "-trusted-ca",
    folder: TRUSTED_FOLDER,
    key: "ca-bundle.crt",
    file: "tls-ca-bundle.pem",
};

/// The CA of the Services' certificates.
const SERVICE: Bundle = Bundle {
    suffix: "-service-ca",
    folder: "/etc/pki/ca-trust/source/service-ca",
    key: "service-ca.crt",
    file: "service-ca.crt",
};

impl Bundle {
    /// A mount of the user's takes its place.
    fn is_wanted(&self, instance: &Instance) -> bool {
        let mut mounts = instance.top.volume_mounts.iter();
        instance.openshift && !mounts.any(|mount| mount.mount_path.starts_with(self.folder))
    }

    fn mount(&self, instance: &Instance, process: &mut Process) {
        let name = instance.dns_name(self.suffix);
        let mut of_user = process.settings.volume_mounts.iter();
        let is_mounted = of_user.any(|mount| mount.name == name || mount.mount_path == self.folder)
            || process.mounts.iter().any(|(folder, _)| *folder == self.folder);
        if self.is_wanted(instance) && !is_mounted {
            let mount = config_map(instance.named(self.suffix)).named(name);
            process.mounts.push((self.folder, mount.item(self.key, self.file).read_only()));
        }
    }
}

pub fn mount_trusted(instance: &Instance, process: &mut Process) {
    TRUSTED.mount(instance, process);
}

/// For one of Jaeger's programs that dials a storage. Its image is Alpine, where Go would not look
/// in that folder.
pub fn use_trusted(instance: &Instance, process: &mut Process) {
    TRUSTED.mount(instance, process);
    if instance.openshift {
        process.set_env(CA_FOLDERS, TRUSTED_FOLDER);
    }
}

pub fn mount_both(instance: &Instance, process: &mut Process) {
    TRUSTED.mount(instance, process);
    SERVICE.mount(instance, process);
}

pub fn is_bundle_of(instance: &str, config_map: &str) -> bool {
    config_map
        .strip_prefix(instance)
        .is_some_and(|end| [TRUSTED.suffix, SERVICE.suffix].contains(&end))
}

/// Whether an operator has made a bundle for the instance. A user's ConfigMap may have such a name.
pub fn has_bundles(instance: &str, observed: &Observed) -> Result<bool, Halt> {
    for bundle in [TRUSTED, SERVICE] {
        let name = format!("{instance}{}", bundle.suffix);
        let labels = live::field(observed, ConfigMap::KIND, &name, "/metadata/labels")?;
        if labels["app.kubernetes.io/managed-by"] == "jaeger-operator" {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A namespace's bundles go with its last agent, which no edit of the instance explains.
pub fn let_bundles_go(instance: &Instance, desired: &mut Desired) {
    for bundle in [TRUSTED, SERVICE] {
        desired.routine(ConfigMap::KIND, Some(&instance.named(bundle.suffix)));
    }
}

/// Asks for the empty bundles in a namespace.
pub fn add_bundles(instance: &Instance, namespace: &str, desired: &mut Desired) {
    // Their content is OpenShift's, and the former operator's have no owner.
    let policy = Policy::CREATE_ONLY | Policy::ADOPT;
    let meta = |bundle: Bundle, component| {
        instance.meta(&instance.named(bundle.suffix), component).namespace(namespace)
    };
    if TRUSTED.is_wanted(instance) {
        let meta = meta(TRUSTED, "ca-configmap")
            .label("config.openshift.io/inject-trusted-cabundle", "true");
        desired.child_with(meta.config_map([(TRUSTED.key, "")]), policy);
    }
    if SERVICE.is_wanted(instance) {
        let meta = meta(SERVICE, "service-ca-configmap")
            .annotation("service.beta.openshift.io/inject-cabundle", "true");
        desired.child_with(meta.config_map(None::<(&str, &str)>), policy);
    }
}

/// The other namespaces in which the instance has sidecars.
pub fn sidecar_namespaces(instance: &Instance, observed: &Observed) -> Result<Vec<String>, Halt> {
    let selector = format!("{INJECTED}={}", label_value(instance.name));
    let deployments: Vec<Value> =
        observed.everywhere().fields(&["/metadata/name"]).list_as(Deployment::KIND, &selector)?;
    let mut others: Vec<&str> =
        deployments.iter().map(|deployment| text(&deployment["metadata"]["namespace"])).collect();
    others.dedup();
    others.retain(|&namespace| namespace != instance.namespace);

    let mut namespaces = Vec::new();
    for namespace in others {
        // The label may mean a namesake in another namespace.
        let meant = choice::named(instance.name, namespace, observed)?;
        if meant.is_some_and(|meant| meant.namespace == instance.namespace) {
            namespaces.push(namespace.to_owned());
        }
    }
    Ok(namespaces)
}

/// Where OpenShift puts the certificate of the headless collector Service.
pub fn collector_secret(instance: &Instance) -> String {
    format!("{}-tls", services::headless_name(instance))
}

/// Whether the collector serves gRPC over TLS.
pub fn collector_has_tls(instance: &Instance) -> bool {
    let flags = &instance.collector().flags;
    flags.is_true(COLLECTOR_TLS) || instance.openshift && !flags.is_false(COLLECTOR_TLS)
}

/// Whether the user gives the collector a certificate, or may have by a variable or a file.
fn collector_has_own(instance: &Instance) -> bool {
    let (collector, certificate) = (instance.collector(), "collector.grpc.tls.cert");
    collector.flags.has(certificate)
        || collector.flags.has(COLLECTOR_TLS) && collector.may_have(certificate)
}

/// Makes a collector serve gRPC with that certificate, unless the user gives one or turns TLS off.
pub fn serve_tls(instance: &Instance, process: &mut Process) {
    if !instance.openshift || collector_has_own(instance) || !collector_has_tls(instance) {
        return;
    }
    let volume = instance.dns_name("-collector-tls-config-volume");
    let mount = secret(collector_secret(instance)).named(volume).read_only();
    process.mounts.push(("/etc/tls-config", mount));
    process.flags.set(COLLECTOR_TLS, "true");
    process.flags.set("collector.grpc.tls.cert", "/etc/tls-config/tls.crt");
    process.flags.set("collector.grpc.tls.key", "/etc/tls-config/tls.key");
}

/// Makes an agent speak TLS if the collector does, unless the user has decided about that. An agent
/// that may dial the collector by a name which the certificate lacks needs `server_name`.
pub fn report_over_tls(instance: &Instance, process: &mut Process, server_name: bool) {
    let reports_elsewhere = !instance.openshift && instance.agent.flags.has(agent::COLLECTOR_FLAG);
    let is_decided = process.flags.has("reporter.grpc.tls.enabled");
    if is_decided || reports_elsewhere || !collector_has_tls(instance) {
        return;
    }
    process.flags.set("reporter.grpc.tls.enabled", "true");
    if instance.openshift && collector_has_own(instance) {
        // Its issuer is unknown, and a CA in a flag would be the only one trusted.
        process.set_env(CA_FOLDERS, &format!("{TRUSTED_FOLDER}:{}", SERVICE.folder));
    } else if instance.openshift {
        process.flags.set("reporter.grpc.tls.ca", &format!("{}/{}", SERVICE.folder, SERVICE.file));
    }
    if instance.openshift && server_name {
        let name = service_host(&services::headless_name(instance), instance.namespace);
        process.flags.set("reporter.grpc.tls.server-name", &name);
    }
}
