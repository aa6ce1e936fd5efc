//! Admission: a plugin defaults and checks an object before the API server stores it.
//!
//! A call is never queued with reconciles, and subscribes to nothing.

mod hook;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
pub use hook::Hook;
use pintle_model::json;
use pintle_model::key::{Key, group_of};
use pintle_model::marks::{OwnerId, PREFIX};
use pintle_sandbox::Level;
use serde_json::{Value, json};

use crate::evaluate::{Evaluator, Read, Session};
use crate::plugin::Plugin;

/// How long the kinds that a review has read stay watched, so that the next waits for no list.
const LINGER: Duration = Duration::from_secs(600);
/// Of denials, and of warnings, in one verdict.
const MAX_TEXTS: usize = 32;
const MAX_TEXT_BYTES: usize = 2048;

/// What plugins say of one object. Texts are masked.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    /// The object with its defaults, if they change it.
    pub object: Option<Value>,
    /// Any refuses the object.
    pub denials: Vec<String>,
    pub warnings: Vec<String>,
}

/// The API server asks twice, as another webhook may change the object in between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Mutate,
    Validate,
}

impl Phase {
    pub const BOTH: [Self; 2] = [Self::Mutate, Self::Validate];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
        }
    }
}

/// Admits an object as an API server with these plugins' webhooks would. `old` is what it replaces.
pub async fn admit(
    evaluator: &Evaluator,
    plugins: &[Arc<Plugin>],
    object: &Value,
    old: Option<&Value>,
) -> Verdict {
    let (mut request, mut all) = (request(object, old), Verdict::default());
    for phase in Phase::BOTH {
        for plugin in plugins {
            let (verdict, _) = review(evaluator, plugin, phase, &request).await;
            let fresh = |warning: &String| !all.warnings.contains(warning);
            let warnings: Vec<_> = verdict.warnings.into_iter().filter(fresh).collect();
            all.warnings.extend(warnings);
            if !verdict.denials.is_empty() {
                return Verdict { object: None, denials: verdict.denials, ..all };
            }
            if let Some(defaulted) = verdict.object {
                request["object"] = defaulted.clone();
                all.object = Some(defaulted);
            }
        }
    }
    all
}

/// One plugin's answer to an AdmissionRequest, and whether that stands in for a failure.
pub async fn review(
    evaluator: &Evaluator,
    plugin: &Arc<Plugin>,
    phase: Phase,
    request: &Value,
) -> (Verdict, bool) {
    let hook = Hook::all(plugin, evaluator.options()).find(|hook| hook.covers(request));
    let Some(hook) = hook else { return (Verdict::default(), false) };
    let key = hook.kind.key(json::text(&request["namespace"]), json::text(&request["name"]));
    let asked = ask(evaluator, plugin, phase, &key, request);
    let late = || anyhow::anyhow!("it gave no answer within {:?}", hook.deadline());
    match tokio::time::timeout(hook.deadline(), asked).await.unwrap_or_else(|_| Err(late())) {
        Ok(verdict) => (verdict, false),
        Err(error) => {
            tracing::warn!(plugin = plugin.name(), object = %key, "admission failed: {error:#}");
            let cause =
                vec![line(&format!("plugin {} could not check it: {error:#}", plugin.name()))];
            let (denials, warnings) =
                if hook.own { (cause, Vec::new()) } else { (Vec::new(), cause) };
            (Verdict { object: None, denials, warnings }, true)
        }
    }
}

async fn ask(
    evaluator: &Evaluator,
    plugin: &Arc<Plugin>,
    phase: Phase,
    key: &Key,
    request: &Value,
) -> anyhow::Result<Verdict> {
    let controller = plugin.description.controllers.iter().find(|it| it.parent == key.kind);
    let owner_id = OwnerId::new(plugin.name(), controller.map_or("", |it| &it.name), key);
    let cache = evaluator.cache();
    let session = Arc::new(Session::new(evaluator, plugin.clone(), key.clone(), owner_id));
    let call = evaluator.call(&session, &evaluator.moment());
    let finished = plugin.component.admit(call, serde_json::to_vec(request)?).await;

    let read_set = session.take_read_set();
    read_set.reads.iter().filter_map(Read::kind).for_each(|kind| cache.linger(kind, LINGER));
    let mut mask = read_set.mask;
    if key.is_secret() {
        ["object", "oldObject"].iter().for_each(|side| mask.add(request[side].to_string().into()));
        finished.result.iter().flat_map(|it| it.object.clone()).for_each(|secret| mask.add(secret));
    }
    let show = |text: &str| line(&mask.apply(text));
    for (level, text) in &finished.logs {
        let (plugin, text) = (plugin.name(), show(text));
        match level {
            Level::Debug => tracing::debug!(plugin, object = %key, "{text}"),
            Level::Info => tracing::info!(plugin, object = %key, "{text}"),
            Level::Warn | Level::Error => tracing::warn!(plugin, object = %key, "{text}"),
        }
    }
    let checked = finished.result.map_err(anyhow::Error::from).and_then(|mut verdict| {
        // With `generateName` the name comes only after defaulting, and a check may need it.
        if phase == Phase::Mutate && json::is_blank(&request["object"]["metadata"]["name"]) {
            verdict.denials.clear();
        }
        let show_all = |texts: &[String]| texts.iter().take(MAX_TEXTS).map(|it| show(it)).collect();
        let wanted = phase == Phase::Mutate && verdict.denials.is_empty();
        let object = verdict.object.filter(|_| wanted);
        let object = object.map(|json| defaulted(&request["object"], &json)).transpose()?;
        Ok(Verdict {
            object: object.filter(|object| *object != request["object"]),
            denials: show_all(&verdict.denials),
            warnings: show_all(&verdict.warnings),
        })
    });
    checked.map_err(|error| anyhow::anyhow!(show(&format!("{error:#}"))))
}

/// Reads a plugin's defaulted object, which must still be the same object with the same owners.
fn defaulted(given: &Value, json: &[u8]) -> anyhow::Result<Value> {
    let object: Value = serde_json::from_slice(json).context("its defaulted object is not JSON")?;
    let identity =
        ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace", "/metadata/uid"];
    for pointer in identity.into_iter().chain(["/metadata/ownerReferences"]) {
        let [before, after] =
            [given, &object].map(|it| it.pointer(pointer).filter(|it| !json::is_blank(it)));
        ensure!(before == after, "its defaults change {}", pointer[1..].replace('/', "."));
    }
    let marks = |object: &Value| -> Vec<(&str, String, Value)> {
        let metadata = &object["metadata"];
        let maps = ["labels", "annotations"].into_iter().flat_map(|field| {
            json::members(&metadata[field])
                .map(move |(key, value)| (field, key.clone(), value.clone()))
        });
        let finalizers =
            json::strings(&metadata["finalizers"]).map(|it| ("finalizers", it.into(), Value::Null));
        maps.chain(finalizers).filter(|(_, key, _)| key.starts_with(PREFIX)).collect()
    };
    ensure!(
        marks(given) == marks(&object),
        "its defaults change a mark under the host's own {PREFIX}"
    );
    Ok(object)
}

/// The AdmissionRequest that an API server would send.
fn request(object: &Value, old: Option<&Value>) -> Value {
    let api_version = json::text(&object["apiVersion"]);
    let version = api_version.rsplit('/').next();
    json!({
        "uid": "",
        "kind": {"group": group_of(api_version), "version": version, "kind": object["kind"]},
        "name": json::text(&object["metadata"]["name"]),
        "namespace": json::text(&object["metadata"]["namespace"]),
        "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
        "userInfo": {},
        "object": object,
        "oldObject": old,
        "dryRun": false,
    })
}

/// The API server drops a warning that holds a control character.
fn line(text: &str) -> String {
    json::shorten(text, MAX_TEXT_BYTES).replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_may_change_all_but_identity_owners_and_marks() {
        let given =
            json!({"kind": "Site", "metadata": {"name": "a", "labels": {"pintle.dev/owner": "x"}}});
        for (patch, fault) in [
            (json!({"spec": {"replicas": 1}, "metadata": {"labels": {"app": "a"}}}), None),
            (json!({"metadata": {"ownerReferences": []}}), None),
            (json!({"kind": "Other"}), Some("change kind")),
            (json!({"metadata": {"namespace": "b"}}), Some("change metadata.namespace")),
            (json!({"metadata": {"ownerReferences": [{"name": "b"}]}}), Some("ownerReferences")),
            (json!({"metadata": {"labels": null}}), Some("pintle.dev/")),
            (json!({"metadata": {"annotations": {"pintle.dev/site": ""}}}), Some("pintle.dev/")),
            (json!({"metadata": {"finalizers": ["pintle.dev/site"]}}), Some("pintle.dev/")),
        ] {
            let mut object = given.clone();
            json_patch::merge(&mut object, &patch);
            match (defaulted(&given, object.to_string().as_bytes()), fault) {
                (Ok(read), None) => assert_eq!(read, object),
                (Err(error), Some(fault)) => assert!(error.to_string().contains(fault), "{error}"),
                (result, _) => panic!("{patch} gave {result:?}"),
            }
        }
    }
}
