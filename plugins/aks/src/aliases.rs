//! Keeps apart Azure resources whose objects would have the same name.
//!
//! An object is named after its resource, so two clusters in a namespace may want one name for two
//! resources, such as a network `main` in each one's group. The second gets a name that ends in a
//! digest of the resource's ID, by which a third that wants the same resource finds it.

use pintle_sdk::names;
use pintle_sdk::prelude::*;

use crate::aso::{Live, Step};
use crate::control_plane::Plane;
use crate::objects::{self, Wanted};
use crate::resource_id::{PLACE, ResourceId};

/// Each with its step and the name that was taken.
#[derive(Default)]
pub struct Aliases(Vec<(Step, String, String)>);

impl Aliases {
    /// `plane` has none yet. A ManagedCluster never gets one: its pools and its user know it by the
    /// control plane's name.
    pub fn choose(plane: &Plane, observed: &Observed) -> Result<Self, Halt> {
        let observed = &observed.fields(&PLACE);
        let mut aliases = Vec::new();
        for step in Step::ALL.into_iter().filter(|step| *step != Step::Cluster) {
            for wanted in objects::wanted(step, plane) {
                let alias = format!("{}-{}", wanted.name, names::cut(&wanted.id.digest(), 8));
                if is_needed(step, &wanted, &alias, plane, observed)? {
                    aliases.push((step, wanted.name, alias));
                }
            }
        }
        Ok(Self(aliases))
    }

    pub fn of(&self, step: Step, name: String) -> String {
        let found = self.0.iter().find(|(of, taken, _)| *of == step && *taken == name);
        found.map_or(name, |(.., alias)| alias.clone())
    }
}

fn is_needed(
    step: Step,
    wanted: &Wanted,
    alias: &str,
    plane: &Plane,
    observed: &Observed,
) -> Result<bool, Halt> {
    let live = observed.get_as::<Live>(plane.kind(step), &wanted.name)?;
    if live.as_ref().is_some_and(|live| plane.parent.controls(&live.metadata)) {
        return Ok(false);
    }
    // An owner can never change, so the name by which our objects know theirs must stay.
    let is_owner = |name: &str, of: &[Step]| -> Result<bool, Halt> {
        for dependent in of {
            let built = dependent.controlled(plane.parent, observed, &plane.selector())?;
            if built.iter().any(|live| live.owner() == Some(name)) {
                return Ok(true);
            }
        }
        Ok(false)
    };
    if observed.exists(plane.kind(step), alias) || is_owner(alias, step.dependents())? {
        return Ok(true);
    }
    let Some(live) = live else { return Ok(false) };
    let holds_cluster = step == Step::Groups && is_owner(&wanted.name, &[Step::Cluster])?;
    Ok(!holds_cluster && !ResourceId::of(step, &live, observed)?.is(&wanted.id))
}
