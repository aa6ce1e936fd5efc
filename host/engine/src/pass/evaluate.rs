//! The half of a pass that writes nothing: call the plugin, look at what is live, and plan.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures::{StreamExt, TryStreamExt};
use pintle_sandbox::{Fault, Level, Outcome, Write};
use tracing::Instrument;

use super::session::{Session, Trail};
use super::{Failure, Refusal};
use crate::cache::{Cache, Fields, Health};
use crate::engine::{Moment, Shared};
use crate::key::Key;
use crate::marks::{self, Mark, Note};
use crate::plan::{self, Author, Intent, Live, Parent, Plan, Proofs, Scene, Want};
use crate::plugin::{Controller, Plugin, Verb};

const FETCHES_AT_ONCE: usize = 4;

/// What a plugin would do for one parent. Texts are masked; objects are not.
#[derive(Debug)]
pub struct Evaluation<T = Decision> {
    pub trail: Trail,
    pub logs: Vec<(Level, String)>,
    /// None if the plugin was not called.
    pub cpu: Option<Duration>,
    pub result: Result<T, Failure>,
}

#[derive(Debug)]
pub struct Decision {
    pub outcome: Outcome,
    pub intent: Intent,
    pub scene: Scene,
    pub plan: Plan,
}

/// What earlier passes have left, for a pass that will write.
#[derive(Clone, Copy)]
pub(crate) struct History<'a> {
    pub proofs: &'a Proofs,
    pub refusals: &'a [Refusal],
}

/// With a history, every read subscribes the parent.
pub(crate) async fn evaluate(
    engine: &Arc<Shared>,
    plugin: &Arc<Plugin>,
    controller: &Controller,
    parent: &Parent,
    moment: Moment,
    history: Option<History<'_>>,
) -> Evaluation {
    let Evaluation { trail, logs, cpu, result } =
        consult(engine, plugin, controller, parent, moment, history).await;
    let (author, none) = (engine.author(plugin, controller, parent), Proofs::new());
    let (proofs, reader) =
        history.map_or((&none, None), |history| (history.proofs, Some(parent.mark)));
    let decide = async {
        let (outcome, intent) = result?;
        let scene = survey(&engine.cache, author, &intent, proofs, reader).await;
        let scene =
            scene.map_err(|error| Failure::Cluster(trail.mask.apply(&format!("{error:#}"))))?;
        let plan = Plan::new(author, &intent, &outcome, &scene, proofs);
        Ok(Decision { outcome, intent, scene, plan })
    };
    let result = decide.await;
    Evaluation { trail, logs, cpu, result }
}

/// The plugin's answer alone, with no look at the objects that it names.
pub(crate) async fn consult(
    engine: &Arc<Shared>,
    plugin: &Arc<Plugin>,
    controller: &Controller,
    parent: &Parent,
    moment: Moment,
    history: Option<History<'_>>,
) -> Evaluation<(Outcome, Intent)> {
    let session = Arc::new(Session {
        engine: engine.clone(),
        plugin: plugin.clone(),
        parent: parent.key.clone(),
        mark: parent.mark,
        subscribes: history.is_some(),
        refusals: history.as_ref().map(|history| history.refusals.to_vec()).unwrap_or_default(),
        trail: Default::default(),
    });
    let author = engine.author(plugin, controller, parent);
    let (result, logs, cpu) = match errand(author) {
        Errand::Call { finalizing } => {
            let call = plugin.component.reconcile(
                session.call(moment),
                controller.name.to_string(),
                parent.json.clone(),
                finalizing,
            );
            let finished =
                call.instrument(tracing::debug_span!(target: crate::TRACE, "call")).await;
            (finished.result.map_err(Failure::from), finished.logs, Some(finished.cpu))
        }
        Errand::Answer(outcome) => (Ok((Vec::new(), outcome)), Vec::new(), None),
    };
    let mut trail = session.take_trail();
    trail.note(&parent.key, Some(&parent.entry));
    for write in result.iter().flat_map(|(writes, _)| writes) {
        secret_in(write).into_iter().for_each(|secret| trail.mask.add(secret.clone()));
    }

    let mut result = result.and_then(|(writes, outcome)| {
        let intent = Intent::parse(author, writes);
        Ok((outcome, intent.map_err(|error| Failure::Output(format!("{error:#}")))?))
    });

    let mask = |text: &mut String| *text = crate::json::shorten(&trail.mask.apply(text), 4096);
    match &mut result {
        Ok((outcome, intent)) => {
            if let Outcome::Waiting(text) | Outcome::Failed(text) | Outcome::Invalid(text) = outcome
            {
                mask(text);
            }
            intent.events.truncate(crate::events::MAX_PER_PASS);
            intent
                .events
                .iter_mut()
                .flat_map(|event| [&mut event.reason, &mut event.message])
                .for_each(mask);
        }
        Err(Failure::Trap(text) | Failure::Output(text) | Failure::Cluster(text)) => mask(text),
    }
    let mut logs = logs;
    logs.iter_mut().for_each(|(_, line)| mask(line));
    Evaluation { trail, logs, cpu, result }
}

enum Errand {
    Call {
        finalizing: bool,
    },
    /// The plugin is not needed.
    Answer(Outcome),
}

fn errand(Author { plugin, controller, parent, protected }: Author) -> Errand {
    let declared = controller.finalizer.as_ref().is_some_and(|name| parent.has_finalizer(name));
    let noted = Note::read(&parent.metadata, plugin.name())
        .finalizer
        .is_some_and(|name| parent.has_finalizer(&name));
    let held =
        !controller.guest && (noted || parent.has_finalizer(&marks::signature(plugin.name())));
    match (parent.entry.terminating, protected == Some(parent.key.name.namespace())) {
        (true, false) if declared => Errand::Call { finalizing: true },
        (true, _) if held => Errand::Answer(Outcome::Complete),
        (false, false) => Errand::Call { finalizing: false },
        (false, true) if !controller.guest => Errand::Answer(Outcome::Invalid(
            "it is in the host's own namespace; move it, or start the host with --allow-own-namespace".into(),
        )),
        _ => Errand::Answer(Outcome::Paused),
    }
}

/// Looked for before the output is checked, as an error about the output may quote it.
fn secret_in(write: &Write) -> Option<&Vec<u8>> {
    #[derive(serde::Deserialize)]
    struct Head<'a> {
        #[serde(borrow)]
        kind: std::borrow::Cow<'a, str>,
    }

    match write {
        Write::Amend(object, patch) => (object.kind.kind == "Secret").then_some(patch),
        Write::Child(json, _) | Write::Contribute(json) | Write::Send { object: json, .. } => {
            serde_json::from_slice::<Head>(json)
                .is_ok_and(|head| head.kind == "Secret")
                .then_some(json)
        }
        _ => None,
    }
}

pub(crate) async fn survey(
    cache: &Cache,
    author: Author<'_>,
    intent: &Intent,
    proofs: &Proofs,
    reader: Option<Mark>,
) -> anyhow::Result<Scene> {
    let Author { plugin, parent, .. } = author;
    let mut scene = Scene::default();
    let mut wanted: Vec<(Key, bool)> = Vec::new();
    for wish in intent.wishes().filter(|wish| !matches!(wish.want, Want::Keep | Want::Send { .. }))
    {
        let (key, namespace) = (&wish.key, wish.key.name.namespace());
        let mut health = cache.health(&key.kind, namespace, None).await;
        // Our own children wake us anyway. Any other object must be subscribed to before it is looked at.
        if health != Health::Ready
            || cache.peek(key).is_none_or(|entry| entry.owner() != Some(parent.mark))
        {
            let fields = if matches!(wish.want, Want::Child(_)) && cache.peek(key).is_none() {
                None
            } else {
                Some(Fields::ALL)
            };
            fields.iter().for_each(|fields| cache.subscribe(key, fields, reader));
            health = cache.watch(&key.kind, namespace, reader);
        }
        match health {
            Health::Ready => wanted.extend(cache.peek(key).map(|entry| {
                let needs_body = plan::needs_body(wish, &entry, proofs);
                scene.live.entry(key.clone()).or_insert(Live { entry, object: None });
                (key.clone(), needs_body)
            })),
            Health::NotServed => {
                _ = scene
                    .barred
                    .insert(key.clone(), (404, format!("this cluster does not serve {}", key.kind)))
            }
            Health::Forbidden => {
                _ = scene.barred.insert(
                    key.clone(),
                    (403, health.problem(&key.kind, namespace).unwrap_or_default()),
                )
            }
            _ => anyhow::bail!(health.problem(&key.kind, namespace).unwrap_or_default()),
        }
    }

    let cold: Vec<_> = wanted
        .into_iter()
        .filter(|(_, needs_body)| *needs_body)
        .map(|(key, _)| (scene.live[&key].entry.clone(), key))
        .collect();
    let load = |(entry, key): (crate::cache::Entry, Key)| async move {
        let entry = if entry.body.is_some() { Some(entry) } else { cache.fetch(&key).await? };
        let object = entry
            .as_ref()
            .and_then(|entry| entry.body.as_ref())
            .map(|body| body.value())
            .transpose();
        let object = object.with_context(|| format!("reading {key}"))?;
        anyhow::Ok((key, entry.map(|entry| Live { entry, object })))
    };
    let loaded: Vec<_> = futures::stream::iter(cold)
        .map(load)
        .buffer_unordered(FETCHES_AT_ONCE)
        .try_collect()
        .await?;
    for (key, live) in loaded {
        match live {
            Some(live) => scene.live.insert(key, live),
            None => scene.live.remove(&key),
        };
    }

    let search = Note::read(&parent.metadata, plugin.name()).search;
    // Only the children beside the parent can tell that it was deleted with `orphan`.
    if parent.entry.terminating && !search.is_empty() {
        let home = parent.key.name.namespace();
        for kind in plugin.access(Verb::Own).map(|access| &access.kind) {
            let health = cache.health(kind, home, reader).await;
            if let Some(problem) =
                health.problem(kind, home).filter(|_| health != Health::Forbidden)
            {
                anyhow::bail!("teardown cannot begin: {problem}");
            }
        }
    }
    for (kind, namespace) in search {
        // Anyone who can edit the parent can edit its note, so it must not start just any watch.
        if plugin.kinds().any(|declared| *declared == kind)
            && let Err(error) = cache.sync(&kind, &namespace, reader).await
        {
            scene.unsearched = Some(error.to_string());
        }
    }
    scene.tied = cache.tied(parent.mark);
    // What this version does not declare, it does not delete either.
    scene.tied.retain(|(key, _)| {
        plugin.description.access.iter().any(|access| access.writes() && access.kind == key.kind)
    });
    Ok(scene)
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unanswered(_) => Self::Cluster(fault.to_string()),
            _ => Self::Trap(fault.to_string()),
        }
    }
}
