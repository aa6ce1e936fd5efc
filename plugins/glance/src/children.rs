//! The children of one call: what is asked for, what was refused, and what is left over.
//!
//! A control plane also controls other services' objects of the same kinds. Those are never touched.

use std::collections::BTreeSet;

use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pintle_sdk::prelude::*;

use crate::api::OpenStackControlPlane;
use crate::credential;
use crate::peers::{CERTIFICATE, Glance, KeystoneApplicationCredential, Route};

pub struct Children<'a> {
    observed: Observed<'a>,
    desired: &'a mut Desired,
    wanted: BTreeSet<ObjectRef>,
}

impl<'a> Children<'a> {
    pub fn new(observed: &Observed<'a>, desired: &'a mut Desired) -> Self {
        Self { observed: *observed, desired, wanted: BTreeSet::new() }
    }

    /// Asks for a child, given its metadata and spec. Waits if the cluster lacks the kind or has
    /// refused the last attempt, so that nothing is built on a write that did not happen.
    pub fn write(&mut self, kind: Kind, name: &str, mut object: Value) -> Result<(), Halt> {
        let Kind { api_version, kind: kind_name, .. } = kind;
        if !self.observed.is_served(kind) {
            let cause =
                format!("{kind_name} {name} is needed, but the cluster has no {api_version}");
            return Err(Halt::Waiting(cause));
        }
        object["apiVersion"] = json!(api_version);
        object["kind"] = json!(kind_name);
        object["metadata"]["name"] = json!(name);
        self.desired.child(object);
        self.wanted.insert(kind.named(name));

        let mut refusals = self.observed.refusals().into_iter();
        match refusals.find(|each| each.object.kind == kind_name && each.object.name == name) {
            Some(refusal) => {
                Err(Halt::waiting(format!("{kind_name} {name} was refused: {}", refusal.message)))
            }
            None => Ok(()),
        }
    }

    pub fn keep(&mut self, kind: Kind, name: &str) {
        self.desired.keep(kind.named(name));
        self.wanted.insert(kind.named(name));
    }

    pub fn next_wave(&mut self) {
        self.desired.next_wave();
    }

    /// Lets all else of Glance's go. The host prunes what this plugin wrote; what the stock
    /// operator left has no mark of ours, and is known by its controller and its name.
    pub fn complete(
        self,
        plane: &OpenStackControlPlane,
        glances: &[Glance],
    ) -> Result<Complete, Halt> {
        #[derive(Deserialize)]
        struct Identity {
            metadata: ObjectMeta,
        }
        let owners = self.observed.fields(&["/metadata/ownerReferences"]);
        let controlled = |kind: Kind| -> Result<Vec<ObjectRef>, Halt> {
            let all = owners.list_as::<Identity>(kind, "")?.into_iter().map(|each| each.metadata);
            Ok(all
                .filter(|it| plane.controls(it))
                .filter_map(|it| Some(kind.named(it.name?)))
                .collect())
        };
        let glances: Vec<_> = glances.iter().filter(|it| plane.controls(&it.metadata)).collect();

        let mut ours = controlled(Route::KIND)?;
        ours.extend(controlled(CERTIFICATE)?);
        ours.retain(|object| is_for_a_glance_service(&object.name));
        ours.extend(controlled(KeystoneApplicationCredential::KIND)?.into_iter().filter(
            |object| {
                let mut names = glances.iter().map(|glance| glance.name()).chain(["glance"]);
                names.any(|name| object.name == credential::name(name))
            },
        ));

        // A credential is known by its Glance's name, so that must outlast it, across a crash too.
        let glances = glances.iter().map(|glance| Glance::KIND.named(glance.name())).collect();
        for wave in [ours, glances] {
            self.desired.next_wave();
            for object in wave.into_iter().filter(|object| !self.wanted.contains(object)) {
                self.desired.remove(object);
            }
        }
        Ok(self.desired.complete())
    }
}

/// glance-operator calls its Services `glance-API-ENDPOINT`, whatever the Glance's name.
fn is_for_a_glance_service(name: &str) -> bool {
    let endings = ["-public", "-public-route", "-public-svc", "-internal-svc"];
    name.starts_with("glance-") && endings.iter().any(|ending| name.ends_with(ending))
}
