//! Leaves a former operator's Pods running until a real change comes.
//!
//! A workload keeps its live Pod template if that means the same as the plugin's. It then gets a label
//! with a digest of the plugin's template, and loses the live one when that digest changes.
//!
//! Invariant: a file vouches for the Pods that mount it only while it has never had another meaning
//! from the plugin. So it gets the same label, in the write that adopts it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::template::{Template, difference};
use crate::value::text;
use crate::{Desired, Halt, Kind, Observed, hash};

const OWNER: &str = "pintle.dev/owner";
const KEPT_FOR: &str = "take-over.pintle.dev/kept-for";
const TEMPLATE: &str = "/spec/template";
/// Where a ConfigMap or a Secret has its entries.
const MAPS: [&str; 2] = ["data", "binaryData"];

/// What only a plugin knows of its Pods and their files.
pub trait Product {
    /// Takes out of the two templates what is no reason for a restart: the hash of a file, or an
    /// improvement that a running Pod does not need.
    fn excuse(&self, live: &mut Template, wanted: &mut Template);

    /// What an entry of a ConfigMap or a Secret means to the Pods. Null if it means nothing to them.
    fn meaning(&self, object: &str, entry: &str, content: &[u8]) -> Value;

    /// Why the Pods must be replaced even so, such as a crash or a leak. `live` has the workload's
    /// name, labels and template. `is_adopted` is false until the host has first written it.
    fn fault(&self, _live: &Value, _is_adopted: bool) -> Result<Option<String>, Halt> {
        Ok(None)
    }
}

/// Some workloads, and the files that they read when they start.
#[derive(Debug, Default)]
pub struct Running {
    pub workloads: Vec<(Kind, String)>,
    /// ConfigMaps and Secrets. Those that the call has not asked for are passed over.
    pub files: Vec<(Kind, String)>,
    pub content: Files,
}

/// What the files hold while a template is kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Files {
    /// What the former operator wrote, so that a Pod which is made again still starts.
    #[default]
    Theirs,
    /// What the plugin asks for, which the former templates are known to start with.
    Ours,
}

/// How an object that exists stands to the plugin.
enum Standing {
    /// The host has yet to write it.
    Former,
    /// For the plugin's version with this digest.
    Kept(String),
    Ours,
}

/// A child that the call asks for, and its place among the writes.
struct Asked {
    place: usize,
    object: Value,
}

impl Running {
    /// Puts the live templates, and their files, in place of those that the call has asked for, where
    /// they can stay. Call it after asking, and also when the call halts between files and workloads.
    pub fn keep(
        &self,
        product: &dyn Product,
        observed: &Observed,
        desired: &mut Desired,
    ) -> Result<(), Halt> {
        let mut inherited = Vec::new();
        for (kind, name) in &self.workloads {
            match Standing::of(*kind, name, observed)? {
                Standing::Ours => {}
                standing => inherited.push((*kind, name, standing)),
            }
        }
        if inherited.is_empty() {
            return Ok(());
        }
        let files = self.kept_files(product, observed, desired)?;
        let (mut are_files_needed, mut replaced) = (false, Vec::new());
        for (kind, name, standing) in inherited {
            let Some(wanted) = Asked::find(kind, name, desired) else {
                are_files_needed = true;
                continue;
            };
            let fields = ["/metadata/labels", TEMPLATE];
            let Some(live) = observed.fields(&fields).get_as(kind, name)? else { continue };
            let kept = kept_template(wanted, &live, &standing, product)?;
            match files.as_ref().map_err(String::clone).and(kept) {
                Ok(kept) => {
                    are_files_needed = true;
                    kept.replace(desired);
                }
                Err(cause) => replaced.push(format!(
                    "{} {name} does not keep its former Pod template, as {cause}",
                    kind.kind
                )),
            }
        }
        let files = files.into_iter().flatten().filter(|_| are_files_needed);
        files.for_each(|file| file.replace(desired));
        replaced.into_iter().for_each(|message| desired.event("TemplateReplaced", message));
        Ok(())
    }

    /// The inner error is why they cannot stay.
    fn kept_files(
        &self,
        product: &dyn Product,
        observed: &Observed,
        desired: &Desired,
    ) -> Result<Result<Vec<Asked>, String>, Halt> {
        let mut kept = Vec::new();
        for (kind, name) in &self.files {
            let Some(mut wanted) = Asked::find(*kind, name, desired) else { continue };
            let live: Option<Value> =
                observed.fields(&["/data", "/binaryData"]).get_as(*kind, name)?;
            let Some(live) = live else { return Ok(Err(format!("{} {name} is new", kind.kind))) };
            let ours = meanings(name, &wanted.object, product);
            let digest = digest(&ours);
            if let Some(path) = difference(&meanings(name, &live, product), &ours) {
                return Ok(Err(format!("{} {name} changes at {path}", kind.kind)));
            }
            if !Standing::of(*kind, name, observed)?.allows(&digest) {
                return Ok(Err(format!("{} {name} has changed", kind.kind)));
            }
            if self.content == Files::Theirs {
                wanted.object["stringData"] = Value::Null;
                MAPS.iter().for_each(|map| wanted.object[map] = live[map].clone());
            }
            kept.push(wanted.labelled(digest));
        }
        Ok(Ok(kept))
    }
}

/// Whether an object exists that the host has yet to write.
pub fn is_unadopted(kind: Kind, name: &str, observed: &Observed) -> Result<bool, Halt> {
    Ok(matches!(Standing::of(kind, name, observed)?, Standing::Former))
}

/// Whether a workload may still have the former operator's Pod template.
pub fn is_inherited(kind: Kind, name: &str, observed: &Observed) -> Result<bool, Halt> {
    Ok(!matches!(Standing::of(kind, name, observed)?, Standing::Ours))
}

/// The inner error is why it cannot stay.
fn kept_template(
    mut wanted: Asked,
    live: &Value,
    standing: &Standing,
    product: &dyn Product,
) -> Result<Result<Asked, String>, Halt> {
    let (theirs, ours) = (&live["spec"]["template"], &wanted.object["spec"]["template"]);
    let digest = digest(ours);
    if !standing.allows(&digest) {
        return Ok(Err("a change has come".into()));
    }
    let (mut a, mut b) = (Template::new(theirs), Template::new(ours));
    product.excuse(&mut a, &mut b);
    if let Some(path) = a.difference(b) {
        return Ok(Err(format!("{path} changes")));
    }
    if let Some(fault) = product.fault(live, matches!(standing, Standing::Kept(_)))? {
        return Ok(Err(fault));
    }
    wanted.object["spec"]["template"] = theirs.clone();
    Ok(Ok(wanted.labelled(digest)))
}

impl Standing {
    /// One that is absent will be the plugin's.
    fn of(kind: Kind, name: &str, observed: &Observed) -> Result<Self, Halt> {
        let live: Option<Value> = observed.fields(&["/metadata/labels"]).get_as(kind, name)?;
        let Some(labels) = live.as_ref().map(|live| &live["metadata"]["labels"]) else {
            return Ok(Self::Ours);
        };
        Ok(match (labels[OWNER].is_string(), labels[KEPT_FOR].as_str()) {
            (false, _) => Self::Former,
            (true, Some(digest)) => Self::Kept(digest.into()),
            (true, None) => Self::Ours,
        })
    }

    fn allows(&self, digest: &str) -> bool {
        match self {
            Self::Former => true,
            Self::Kept(noted) => noted == digest,
            Self::Ours => false,
        }
    }
}

impl Asked {
    fn find(kind: Kind, name: &str, desired: &Desired) -> Option<Self> {
        let (place, json) = desired.find_child(kind, name)?;
        Some(Self { place, object: serde_json::from_slice(json).ok()? })
    }

    fn labelled(mut self, digest: String) -> Self {
        self.object["metadata"]["labels"][KEPT_FOR] = digest.into();
        self
    }

    fn replace(self, desired: &mut Desired) {
        desired.replace_child(self.place, self.object.to_string().into_bytes());
    }
}

/// By entry, wherever in the object that is.
fn meanings(name: &str, object: &Value, product: &dyn Product) -> Value {
    let is_secret = object["kind"] == "Secret";
    let maps = [("data", is_secret), ("binaryData", true), ("stringData", false)];
    let entries = maps.iter().flat_map(|(map, is_encoded)| {
        object[map].as_object().into_iter().flatten().map(move |(key, value)| {
            let decoded = is_encoded.then(|| BASE64_STANDARD.decode(text(value)).ok()).flatten();
            (
                key.clone(),
                product.meaning(name, key, decoded.as_deref().unwrap_or(text(value).as_bytes())),
            )
        })
    });
    entries.filter(|(_, meaning)| !meaning.is_null()).collect()
}

fn digest(value: &Value) -> String {
    hash::sha256(value.to_string()).chars().take(32).collect()
}
