//! Passes the kubeconfigs that ASO exports on to Cluster API, and `cluster-info` to the cluster.
//!
//! With no local accounts, a kubeconfig needs a token from Entra, which no plugin can get. The user
//! then keeps Cluster API's Secret fresh, and it is only read here.

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_sdk::build::meta;
use pintle_sdk::k8s::api::core::v1::Secret;
use pintle_sdk::prelude::*;
use pintle_sdk::{secret, yaml};

use crate::api::CLUSTER_NAME;
use crate::control_plane::Plane;

/// The suffixes of the Secrets that ASO exports to, and their key.
pub const ADMIN_EXPORT: &str = "aso-kubeconfig";
pub const USER_EXPORT: &str = "user-aso-kubeconfig";
/// The suffix of the Secret by which Cluster API reaches the cluster.
pub const SECRET: &str = "kubeconfig";
pub const KEY: &str = "value";
pub const PORT: i32 = 443;

pub struct Exports {
    /// Only with local accounts.
    admin: Option<Vec<u8>>,
    /// Only with managed Entra.
    user: Option<Vec<u8>>,
}

impl Exports {
    /// Waits for each that the cluster should have.
    pub fn read(plane: &Plane, observed: &Observed) -> Result<Self, Halt> {
        let read = |suffix| secret::require(&observed.require(&plane.named(suffix))?, KEY);
        let admin = plane.spec.has_local_accounts().then(|| read(ADMIN_EXPORT)).transpose()?;
        let user = plane.spec.has_managed_entra().then(|| read(USER_EXPORT)).transpose()?;
        Ok(Self { admin, user })
    }
}

/// `host` is the API server's name, if Azure has told it.
pub fn publish(
    plane: &Plane,
    host: Option<&str>,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<(), Halt> {
    let Exports { admin, user } = Exports::read(plane, observed)?;
    for (suffix, kubeconfig) in [(SECRET, &admin), ("kubeconfig-user", &user)] {
        if let Some(kubeconfig) = kubeconfig {
            let copy = meta(plane.named(suffix)).label(CLUSTER_NAME, plane.cluster_name);
            desired.child_with(copy.secret([(KEY, kubeconfig)]), Policy::ADOPT);
        }
    }

    let (source, admin) = match admin {
        Some(admin) => (plane.named(ADMIN_EXPORT), admin),
        None => (plane.named(SECRET), provided(plane, observed, desired)?),
    };
    let (server, authority) = current_cluster(&admin).ok_or_else(|| {
        let fault = "is no kubeconfig whose current context has certificate-authority-data";
        Halt::invalid(format!("key {KEY} of Secret {source} {fault}"))
    })?;
    // Azure keeps the CA's key, yet Cluster API wants this entry to be there.
    let live = observed.get::<Secret>(&plane.named("ca"))?;
    let key = live
        .and_then(|live| secret::require(&live, "tls.key").ok())
        .unwrap_or("unavailable".into());
    let ca = meta(plane.named("ca")).secret([("tls.crt", &authority), ("tls.key", &key)]);
    desired.child_with(ca, Policy::ADOPT);

    let cluster = json!({
        "server": host.map_or(server, |host| format!("https://{host}:{PORT}")),
        "certificate-authority-data": BASE64_STANDARD.encode(authority),
    });
    let info = json!({"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "", "cluster": cluster}]});
    let info = meta("cluster-info")
        .namespace("kube-public")
        .config_map([("kubeconfig", yaml::print(&info))]);
    desired.send(&source, KEY, info);
    Ok(())
}

/// Waits for the kubeconfig that the user keeps fresh.
fn provided(plane: &Plane, observed: &Observed, desired: &mut Desired) -> Result<Vec<u8>, Halt> {
    let (name, cluster) = (plane.named(SECRET), plane.cluster_name);
    // It is our child if the cluster had local accounts before.
    desired.keep(ObjectRef::to::<Secret>(&name));
    let labelled =
        observed.get::<Secret>(&name)?.filter(|it| it.label(CLUSTER_NAME) == Some(cluster));
    labelled.and_then(|live| secret::require(&live, KEY).ok()).ok_or_else(|| {
        let need = format!(
            "with spec.disableLocalAccounts, provide the Secret {name}: it needs the label \
             {CLUSTER_NAME}={cluster}, and a kubeconfig with a token under the key {KEY}"
        );
        desired.stop("KubeconfigNeeded", need)
    })
}

/// The server and the CA of the current context.
fn current_cluster(kubeconfig: &[u8]) -> Option<(String, Vec<u8>)> {
    let config = yaml::parse(str::from_utf8(kubeconfig).ok()?).ok()?;
    let find =
        |list: &str, name: &Value| config[list].as_array()?.iter().find(|it| it["name"] == *name);
    let context = &find("contexts", &config["current-context"])?["context"];
    let cluster = &find("clusters", &context["cluster"])?["cluster"];
    let authority = cluster["certificate-authority-data"].as_str().filter(|it| !it.is_empty())?;
    Some((cluster["server"].as_str()?.into(), BASE64_STANDARD.decode(authority).ok()?))
}
