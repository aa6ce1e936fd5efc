//! A guest for Pintle's own tests. It does what its parent's `spec.steps` say, good or bad.
//!
//! The config can add steps before and after every parent's own, which stands in for another
//! version of a plugin. See [`script`] for the steps.

mod admit;
mod script;

use pintle_sdk::k8s::api::apps::v1::{Deployment, StatefulSet};
use pintle_sdk::k8s::api::batch::v1::Job;
use pintle_sdk::k8s::api::core::v1::{ConfigMap, Namespace, Pod, Secret, Service, ServiceAccount};
use pintle_sdk::k8s::api::rbac::v1::{ClusterRole, Role, RoleBinding};
use pintle_sdk::prelude::*;
use pintle_sdk::request::Requests;
use pintle_sdk::stateful;
use script::Step;

pintle_sdk::export!(plugin);

const INVITE: &str = "test.example/invite";
/// A kind that tests install and remove.
const WIDGET: Kind = Kind::new("test.example/v1", "Widget", "widgets");

custom_resource! {
    struct Puppet: "test.example/v1", "puppets" { spec: Spec, status: Value }
}

custom_resource! {
    struct Marionette: "test.example/v1", "marionettes" { spec: Spec, status: Value }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Spec {
    steps: Vec<Step>,
    /// The steps of a Marionette that is being deleted.
    finalize: Vec<Step>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Config {
    #[schemars(with = "Vec<Value>")]
    before: Vec<Step>,
    #[schemars(with = "Vec<Value>")]
    after: Vec<Step>,
    /// Leaves out the parents' own children of this kind.
    omit: Option<String>,
    /// Switches on admission, which leaves this text in the annotation `test.example/by`.
    admit: Option<String>,
    /// Switches on reading Namespaces.
    #[allow(dead_code, reason = "the host reads it")]
    read_namespaces: bool,
    /// Switches on the guest that must be invited.
    #[allow(dead_code, reason = "the host reads it")]
    invited: bool,
    /// Switches on what concerns Pods, claims and teardown.
    #[allow(dead_code, reason = "the host reads it")]
    stateful: bool,
    /// Switches on requests, and lists in another cluster.
    #[allow(dead_code, reason = "the host reads it")]
    outside: bool,
}

pub fn plugin() -> Plugin {
    let marionette = Controller::new("marionette", |parent: &Marionette, observed, desired| {
        perform(parent.name(), &parent.spec.steps, observed, desired)
    });
    let finalize = |parent: &Marionette, observed: &Observed, desired: &mut Desired| {
        perform(parent.name(), &parent.spec.finalize, observed, desired)
    };
    Plugin::new("puppet", env!("CARGO_PKG_VERSION"))
        .config::<Config>()
        .former_manager("former-operator")
        .controller(Controller::new("puppet", |parent: &Puppet, observed, desired| {
            perform(parent.name(), &parent.spec.steps, observed, desired)
        }))
        .controller(marionette.finalizer("test.example/strings", finalize))
        .controller(Controller::new("guest", guest).guest().selector("test.example/guest"))
        .controller(Controller::new("invited", invited).guest().opt_in(&[INVITE]).when("/invited"))
        .access([
            Access::to::<Puppet>().contribute().amend(),
            Access::to::<ConfigMap>().own().contribute().amend().send().any_namespace(),
            Access::to::<Secret>().own().controlled_by(WIDGET),
            Access::to::<Service>().own().review(),
            Access::to::<ServiceAccount>().contribute(),
            Access::to::<Deployment>().own().contribute(),
            Access::to::<StatefulSet>().own(),
            Access::to::<Job>().own(),
            Access::to::<Role>().own(),
            Access::to::<RoleBinding>().own(),
            Access::to::<ClusterRole>().own(),
            Access::to::<Namespace>().read().when("/readNamespaces"),
            Access::to_kind(WIDGET).own(),
        ])
        .access(stateful::access().map(|access| access.when("/stateful")))
        .access([
            Access::to::<Pod>().evict().when("/stateful"),
            Access::to::<Job>().run().when("/stateful"),
            Access::to::<ConfigMap>().list_remote().when("/outside"),
        ])
        .requests([
            Requests::to_pods().read_paths(&["/query"]).effects().when("/outside"),
            Requests::to_services().when("/outside"),
            Requests::to_hosts().effects().when("/outside"),
        ])
        .gauges([script::GAUGE])
        .server_version()
        .admit(Access::to::<Puppet>().when("/admit"), admit::admit)
        .admit(
            Access::to::<ServiceAccount>().selector("test.example/guest").when("/admit"),
            admit::admit,
        )
        .grants([Grant::new(&["get"], &[""], &["configmaps"])])
        .crd(|| crd(Puppet::KIND))
        .crd(|| crd(Marionette::KIND))
}

fn perform(
    name: &str,
    steps: &[Step],
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    let config: Config = observed.config()?;
    let own = steps.iter().filter(|step| match (step, &config.omit) {
        (Step::Child(object), Some(kind)) => object["kind"] != *kind,
        _ => true,
    });
    script::run(name, config.before.iter().chain(own).chain(&config.after), observed, desired)
}

/// Performs the steps in a ServiceAccount's annotation.
fn guest(
    account: &ServiceAccount,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    let steps = account.annotation("test.example/steps").unwrap_or("[]");
    let steps: Vec<Step> = pintle_sdk::decode(steps.as_bytes()).map_err(Halt::Invalid)?;
    script::run(account.name(), &steps, observed, desired)
}

/// Sets a field of each ServiceAccount that asks for it, or whose Namespace does.
fn invited(
    account: &ServiceAccount,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Complete, Halt> {
    pintle_sdk::log(&format!("invited to {}", account.name()));
    let (home, metadata) =
        (observed.require::<Namespace>(account.namespace())?, json!({"name": account.name()}));
    match account.annotation(INVITE).or(account.label(INVITE)).or(home.annotation(INVITE)) {
        Some("with a child") => desired.child(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})),
        Some(_) => desired.contribute(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata, "automountServiceAccountToken": false})),
        None => {}
    }
    Ok(desired.complete())
}

fn crd(kind: Kind) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.test.example", kind.plural)},
        "spec": {
            "group": "test.example",
            "scope": "Namespaced",
            "names": {"kind": kind.kind, "plural": kind.plural},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    })
}
