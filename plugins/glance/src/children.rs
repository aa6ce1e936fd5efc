//! The children of one call: what is asked for, what was refused, and what is left over.
//!
//! A control plane also controls other services' objects of the same kinds. Those are never touched.

use std::collections::BTreeSet;

use pintle_sdk::Refusal;
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pintle_sdk::prelude::*;

use crate::api::OpenStackControlPlane;
use crate::credential;
use crate::peers::{CERTIFICATE, Glance, KeystoneApplicationCredential, Route};

pub struct Children<'a> {
    observed: Observed<'a>,
    desired: &'a mut Desired,
    wanted: BTreeSet<ObjectRef>,
    /// The updates that stand refused, by kind.
    refused: Vec<(Kind, Halt)>,
}

impl<'a> Children<'a> {
    pub fn new(observed: &Observed<'a>, desired: &'a mut Desired) -> Self {
        Self { observed: *observed, desired, wanted: BTreeSet::new(), refused: Vec::new() }
    }

    /// Asks for a child, given its metadata and spec. Waits if the cluster lacks the kind or has
    /// refused the last attempt, so that nothing is built on a write that did not happen.
    pub fn write(&mut self, kind: Kind, name: &str, object: Value) -> Result<(), Halt> {
        let object = self.want(kind, name, object)?;
        self.desired.child(object);
        self.refusal(kind, name).map_or(Ok(()), |refusal| Err(waiting_for(&refusal)))
    }

    /// As [`Self::write`], for a child that has already given what the Glance names. It is written
    /// beside the Glance, which does not wait for it unless the name may be someone else's.
    pub fn update(&mut self, kind: Kind, name: &str, object: Value) -> Result<(), Halt> {
        let live = self.observed.fields(&["/metadata/labels"]).get_as::<Identity>(kind, name)?;
        let is_marked = |live: Identity| {
            live.metadata.labels.iter().flatten().any(|(key, _)| key.starts_with("pintle.dev/"))
        };
        let refusal = self.refusal(kind, name);
        if !live.is_none_or(is_marked) || refusal.as_ref().is_some_and(|it| it.code == 409) {
            return self.write(kind, name, object);
        }
        let object = self.want(kind, name, object)?;
        self.desired.in_last_wave(|last| last.child(object));
        self.refused.extend(refusal.map(|refusal| (kind, waiting_for(&refusal))));
        Ok(())
    }

    /// The updates that stand refused, each with its kind.
    pub fn refused_updates(&self) -> &[(Kind, Halt)] {
        &self.refused
    }

    fn want(&mut self, kind: Kind, name: &str, mut object: Value) -> Result<Value, Halt> {
        let Kind { api_version, kind: kind_name, .. } = kind;
        if !self.observed.is_served(kind) {
            let cause =
                format!("{kind_name} {name} is needed, but the cluster has no {api_version}");
            return Err(Halt::Waiting(cause));
        }
        object["apiVersion"] = json!(api_version);
        object["kind"] = json!(kind_name);
        object["metadata"]["name"] = json!(name);
        self.wanted.insert(kind.named(name));
        Ok(object)
    }

    fn refusal(&self, kind: Kind, name: &str) -> Option<Refusal> {
        let mut refusals = self.observed.refusals().into_iter();
        refusals.find(|each| each.object.kind == kind.kind && each.object.name == name)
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
        let glances: Vec<_> = glances.iter().filter(|it| plane.controls(&it.metadata)).collect();
        let is_credential = |name: &str| {
            let mut names = glances.iter().map(|glance| glance.name()).chain(["glance"]);
            names.any(|glance| name == credential::name(glance))
        };
        let mut ours = self.left_over(plane, Route::KIND, is_for_a_glance_service)?;
        ours.extend(self.left_over(plane, CERTIFICATE, is_for_a_glance_service)?);
        ours.extend(self.left_over(plane, KeystoneApplicationCredential::KIND, is_credential)?);
        let glances = glances.iter().map(|glance| Glance::KIND.named(glance.name()));
        let glances = glances.filter(|glance| !self.wanted.contains(glance)).collect();

        // A credential is known by its Glance's name, so that must outlast it, across a crash too.
        for wave in [ours, glances].into_iter().filter(|wave| !wave.is_empty()) {
            self.desired.next_wave();
            wave.into_iter().for_each(|object| self.desired.remove(object));
        }
        Ok(self.desired.complete())
    }

    /// Names cost no request, so only an object that may have to go is asked for its owners.
    fn left_over(
        &self,
        plane: &OpenStackControlPlane,
        kind: Kind,
        is_ours: impl Fn(&str) -> bool,
    ) -> Result<Vec<ObjectRef>, Halt> {
        let all = self.observed.fields(&["/metadata/name"]).list_as::<Identity>(kind, "")?;
        let owners = self.observed.fields(&["/metadata/ownerReferences"]);
        let mut left_over = Vec::new();
        for object in all.into_iter().filter_map(|each| Some(kind.named(each.metadata.name?))) {
            if is_ours(&object.name) && !self.wanted.contains(&object) {
                let live = owners.get_as::<Identity>(kind, &object.name)?;
                left_over.extend(live.filter(|it| plane.controls(&it.metadata)).map(|_| object));
            }
        }
        Ok(left_over)
    }
}

#[derive(Deserialize)]
struct Identity {
    metadata: ObjectMeta,
}

fn waiting_for(Refusal { object, message, .. }: &Refusal) -> Halt {
    Halt::waiting(format!("{} {} was refused: {message}", object.kind, object.name))
}

/// glance-operator calls its Services `glance-API-ENDPOINT`, whatever the Glance's name.
fn is_for_a_glance_service(name: &str) -> bool {
    let endings = ["-public", "-public-route", "-public-svc", "-internal-svc"];
    name.starts_with("glance-") && endings.iter().any(|ending| name.ends_with(ending))
}
