//! Answers one call's reads from the cache, within the plugin's declared access.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::Context;
use futures::future::BoxFuture;
use http::Method;
use pintle_sandbox::{Availability, Call, ObjectRef, Reads};
use serde_json::{Value, json};

use super::Refusal;
use crate::cache::{Entry, Fields, Health};
use crate::engine::{Moment, Shared};
use crate::key::{Key, Kind, is_dns_label};
use crate::marks::Mark;
use crate::mask::Mask;
use crate::plan::Share;
use crate::plugin::{Plugin, Verb};
use crate::selector::Selector;
use crate::tasks::lock;

pub(crate) struct Session {
    pub engine: Arc<Shared>,
    pub plugin: Arc<Plugin>,
    /// Or the object under admission.
    pub parent: Key,
    pub mark: Mark,
    /// Whether reads become subscriptions.
    pub subscribes: bool,
    pub refusals: Vec<Refusal>,
    pub trail: Mutex<Trail>,
}

/// What a call has been told.
#[derive(Debug, Default)]
pub struct Trail {
    pub reads: Vec<Read>,
    pub mask: Mask,
    pub saw_refusals: bool,
    /// The first version seen of each object; none if it was absent.
    versions: HashMap<Key, Option<String>>,
    /// The versions of Secrets that the mask holds. A copy for each read would have no bound.
    masked: HashSet<(Key, String)>,
}

#[derive(Clone, Debug)]
pub enum Read {
    Get {
        key: Key,
        fields: Fields,
        found: bool,
    },
    /// The empty namespace is all that are watched.
    List {
        kind: Kind,
        namespace: String,
        selector: Selector,
        fields: Fields,
        found: Vec<Key>,
    },
    Availability {
        kind: Kind,
        answer: Availability,
    },
    Allows {
        account: String,
        verb: String,
        object: Key,
        answer: bool,
    },
}

impl Trail {
    /// Whether the call was told about this object.
    pub fn saw(&self, key: &Key) -> bool {
        self.versions.contains_key(key)
    }

    /// Whether the call decided on something other than what is now `live`.
    pub fn is_outdated(&self, key: &Key, live: Option<&Entry>) -> bool {
        let missed = |read: &Read| match (read, live) {
            (Read::List { kind, namespace, selector, .. }, Some(live)) => {
                *kind == key.kind
                    && key.name.is_in(namespace)
                    && selector.matches(|label| live.label(label))
            }
            _ => false,
        };
        match self.versions.get(key) {
            Some(seen) => seen.as_deref() != live.map(Entry::version),
            None => self.reads.iter().any(missed),
        }
    }

    pub fn note(&mut self, key: &Key, entry: Option<&Entry>) {
        self.versions
            .entry(key.clone())
            .or_insert_with(|| entry.map(|entry| entry.version().into()));
        if let Some(entry @ Entry { body: Some(body), .. }) = entry.filter(|_| key.is_secret())
            && self.masked.insert((key.clone(), entry.version().into()))
        {
            self.mask.add(body.json());
        }
    }
}

impl Session {
    pub fn call(self: &Arc<Self>, moment: Moment) -> Call {
        Call {
            reads: self.clone(),
            config: self.plugin.config.clone(),
            host_namespace: self.engine.options.host_namespace.clone(),
            watched_namespaces: self.engine.options.namespaces.clone(),
            now: moment.now,
            seed: moment.seed,
            limits: self.plugin.spec.limits.per_call(),
        }
    }

    pub fn take_trail(&self) -> Trail {
        std::mem::take(&mut lock(&self.trail))
    }

    fn reader(&self) -> Option<Mark> {
        self.subscribes.then_some(self.mark)
    }

    async fn read(
        &self,
        object: &ObjectRef,
        fields: &Fields,
    ) -> anyhow::Result<(Key, Option<Entry>)> {
        let key = self.plugin.locate(Verb::Read, object, &self.parent)?;
        let entry = match key.kind.cluster_scoped || is_dns_label(key.name.namespace()) {
            true => self.engine.cache.get(&key, fields, self.reader()).await?,
            false => None,
        };
        let mut trail = lock(&self.trail);
        trail.note(&key, entry.as_ref());
        trail.reads.push(Read::Get {
            key: key.clone(),
            fields: fields.clone(),
            found: entry.is_some(),
        });
        Ok((key, entry))
    }
}

type Answer<'a, T> = BoxFuture<'a, anyhow::Result<T>>;

impl Reads for Session {
    fn get(&self, object: ObjectRef, fields: Vec<String>) -> Answer<'_, Option<Vec<u8>>> {
        Box::pin(async move {
            let fields = Fields::new(fields)?;
            let (key, entry) = self.read(&object, &fields).await?;
            entry.map(|entry| fields.answer(&key, &entry)).transpose()
        })
    }

    fn list(
        &self,
        kind: pintle_sandbox::Kind,
        namespace: Option<String>,
        selector: String,
        fields: Vec<String>,
    ) -> Answer<'_, Vec<Vec<u8>>> {
        Box::pin(async move {
            let (selector, fields): (Selector, _) = (selector.parse()?, Fields::new(fields)?);
            let namespace = namespace.unwrap_or_default();
            let kind = self
                .plugin
                .permit(Verb::Read, &kind.api_version, &kind.kind, &namespace, &self.parent)?
                .clone();
            let namespace = if kind.cluster_scoped { String::new() } else { namespace };
            let found = match namespace.is_empty() || is_dns_label(&namespace) {
                true => {
                    self.engine
                        .cache
                        .list(&kind, &namespace, &selector, &fields, self.reader())
                        .await?
                }
                false => Vec::new(),
            };
            let answers = found.iter().map(|(key, entry)| fields.answer(key, entry)).collect();
            let mut trail = lock(&self.trail);
            found.iter().for_each(|(key, entry)| trail.note(key, Some(entry)));
            let found = found.into_iter().map(|(key, _)| key).collect();
            trail.reads.push(Read::List { kind, namespace, selector, fields, found });
            answers
        })
    }

    fn contributed(&self, object: ObjectRef) -> Answer<'_, Option<Vec<u8>>> {
        Box::pin(async move {
            let (key, entry) = self.read(&object, &Fields::ALL).await?;
            let Some(body) = entry.and_then(|entry| entry.body) else { return Ok(None) };
            let live = body.value().with_context(|| format!("reading {key}"))?;
            let share = Share::new(&live, &self.mark.manager(self.plugin.name()));
            Ok(share.exclusive().map(|fields| fields.to_string().into()))
        })
    }

    fn availability(&self, kind: pintle_sandbox::Kind) -> Answer<'_, Availability> {
        Box::pin(async move {
            let namespace = self.parent.name.namespace();
            let kind = self
                .plugin
                .permit(Verb::Read, &kind.api_version, &kind.kind, namespace, &self.parent)?
                .clone();
            let answer = match self.engine.cache.health(&kind, namespace, self.reader()).await {
                Health::Ready => Availability::Available,
                Health::NotServed => Availability::NotServed,
                Health::Forbidden => Availability::Forbidden,
                unknown => anyhow::bail!(unknown.problem(&kind, namespace).unwrap_or_default()),
            };
            lock(&self.trail).reads.push(Read::Availability { kind, answer });
            Ok(answer)
        })
    }

    fn allows(&self, account: ObjectRef, verb: String, object: ObjectRef) -> Answer<'_, bool> {
        Box::pin(async move {
            let object = self.plugin.locate(Verb::Review, &object, &self.parent)?;
            let namespace = account.namespace.as_deref().unwrap_or(self.parent.name.namespace());
            let account = format!("system:serviceaccount:{namespace}:{}", account.name);
            let review = json!({
                "apiVersion": "authorization.k8s.io/v1",
                "kind": "SubjectAccessReview",
                "spec": {
                    "user": account,
                    "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{namespace}")],
                    "resourceAttributes": {
                        "verb": verb,
                        "group": object.kind.group(),
                        "resource": object.kind.plural,
                        "namespace": object.name.namespace(),
                        "name": object.name.name(),
                    },
                },
            });
            let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
            let reply = self.engine.cache.api().request(
                Method::POST,
                path,
                crate::api::JSON,
                review.to_string().into(),
            );
            let reply = reply
                .await
                .with_context(|| format!("asking whether {account} may {verb} {object}"))?;
            let answer = serde_json::from_slice::<Value>(&reply)?["status"]["allowed"] == true;
            lock(&self.trail).reads.push(Read::Allows { account, verb, object, answer });
            Ok(answer)
        })
    }

    fn refusals(&self) -> Vec<pintle_sandbox::Refusal> {
        lock(&self.trail).saw_refusals = true;
        let convert = |Refusal { key, code, message, .. }: &Refusal| pintle_sandbox::Refusal {
            object: ObjectRef {
                kind: pintle_sandbox::Kind {
                    api_version: key.kind.api_version.clone(),
                    kind: key.kind.kind.clone(),
                },
                namespace: (!key.kind.cluster_scoped).then(|| key.name.namespace().into()),
                name: key.name.name().into(),
            },
            code: *code,
            message: message.clone(),
        };
        self.refusals.iter().map(convert).collect()
    }
}
