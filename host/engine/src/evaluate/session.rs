//! Answers one call's reads from the cache, within the plugin's declared access.

use std::sync::{Arc, Mutex};

use anyhow::{Context, bail, ensure};
use futures::future::BoxFuture;
use http::Method;
use pintle_cluster::api::JSON;
use pintle_cluster::cache::{Cache, Fields, Health};
use pintle_cluster::discovery::Discovered;
use pintle_cluster::tasks::lock;
use pintle_model::contract::{KindRef, ObjectRef, RemoteList, Reply, Request};
use pintle_model::description::Verb;
use pintle_model::entry::Entry;
use pintle_model::key::{Key, Kind, is_dns_label};
use pintle_model::marks::OwnerId;
use pintle_model::plan::Share;
use pintle_model::selector::Selector;
use pintle_sandbox::{Availability, Reads};
use serde_json::{Value, json};

use super::read_set::{Read, ReadSet};
use super::{Evaluator, Replies};
use crate::outside::Outside;
use crate::plugin::Plugin;
use crate::report::Refusal;

/// The question costs no read, so only so many answers are kept.
const MAX_TRUST_NOTES: usize = 1000;

pub(crate) struct Session {
    pub cache: Cache,
    pub outside: Arc<Outside>,
    pub plugin: Arc<Plugin>,
    /// Or the object under admission.
    pub parent: Key,
    pub owner_id: OwnerId,
    /// Whether reads become subscriptions.
    pub subscribes: bool,
    pub refusals: Vec<Refusal>,
    /// The objects that an earlier write may have changed unseen.
    pub unconfirmed: Vec<Key>,
    /// How the parent's effects went, by their keys.
    pub effects: Vec<(Key, Reply)>,
    /// For a call that waits for its replies, as it cannot be called again.
    pub replies: Option<Replies>,
    pub read_set: Mutex<ReadSet>,
}

impl Session {
    /// A session that subscribes to nothing, and knows of no earlier reconcile.
    pub fn new(evaluator: &Evaluator, plugin: Arc<Plugin>, parent: Key, owner_id: OwnerId) -> Self {
        let (cache, outside) = (evaluator.cache.clone(), evaluator.outside.clone());
        let (subscribes, refusals, unconfirmed, effects, replies, read_set) = Default::default();
        Self {
            cache,
            outside,
            plugin,
            parent,
            owner_id,
            subscribes,
            refusals,
            unconfirmed,
            effects,
            replies,
            read_set,
        }
    }

    pub fn take_read_set(&self) -> ReadSet {
        std::mem::take(&mut lock(&self.read_set))
    }

    fn reader(&self) -> Option<OwnerId> {
        self.subscribes.then_some(self.owner_id)
    }

    /// Waits until the kind can be read. A reconcile may go on with what was last known of one
    /// whose watch has failed, as it then makes nothing but repairs.
    async fn sync(&self, kind: &Kind, namespace: &str) -> anyhow::Result<()> {
        let health = match self.subscribes {
            true => self.cache.current_health(kind, namespace, self.reader()).await,
            // An admission review cannot wait for a watch to come back.
            false => self.cache.health(kind, namespace, None).await,
        };
        let Some(problem) = health.problem(kind, namespace) else { return Ok(()) };
        let is_outage =
            matches!(health, Health::Failing(_)) && self.cache.has_listed(kind, namespace);
        ensure!(self.subscribes && is_outage, problem);
        lock(&self.read_set).uncertain.get_or_insert(problem);
        Ok(())
    }

    /// A call that may have missed an earlier write could mint a password a second time.
    pub(super) fn note_unconfirmed(&self, is_read: impl Fn(&Key) -> bool) {
        if let Some(Key { kind, .. }) = self.unconfirmed.iter().find(|key| is_read(key)) {
            let cause = format!("a write of a {kind} went unanswered, and it cannot be read back");
            lock(&self.read_set).uncertain.get_or_insert(cause);
        }
    }

    async fn read(
        &self,
        object: &ObjectRef,
        fields: &Fields,
    ) -> anyhow::Result<(Key, Option<Entry>)> {
        let key = self.plugin.locate(Verb::Read, object, &self.parent)?;
        self.note_unconfirmed(|unconfirmed| *unconfirmed == key);
        let entry = match key.kind.cluster_scoped || is_dns_label(key.name.namespace()) {
            true => {
                self.cache.subscribe(&key, fields, self.reader());
                self.sync(&key.kind, key.name.namespace()).await?;
                self.cache.get_last_known(&key, fields).await?
            }
            false => None,
        };
        let mut read_set = lock(&self.read_set);
        read_set.note(&key, entry.as_ref());
        read_set.reads.push(Read::Get {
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
        kind: KindRef,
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
            self.note_unconfirmed(|key| key.kind == kind && key.name.is_in(&namespace));
            let found = match namespace.is_empty() || is_dns_label(&namespace) {
                true => {
                    let (cache, reader) = (&self.cache, self.reader());
                    let watched = cache.narrow(&kind, &selector);
                    cache.subscribe_to_list(&watched, &namespace, &selector, &fields, reader);
                    self.sync(&watched, &namespace).await?;
                    cache.list_last_known(&watched, &namespace, &selector, &fields).await?
                }
                false => Vec::new(),
            };
            let answers = found.iter().map(|(key, entry)| fields.answer(key, entry)).collect();
            let mut read_set = lock(&self.read_set);
            found.iter().for_each(|(key, entry)| read_set.note(key, Some(entry)));
            let found = found.into_iter().map(|(key, _)| key).collect();
            read_set.reads.push(Read::List { kind, namespace, selector, fields, found });
            answers
        })
    }

    fn contributed(&self, object: ObjectRef) -> Answer<'_, Option<Vec<u8>>> {
        Box::pin(async move {
            let (key, entry) = self.read(&object, &Fields::ALL).await?;
            let Some(body) = entry.and_then(|entry| entry.body) else { return Ok(None) };
            let live = body.value().with_context(|| format!("reading {key}"))?;
            let share = Share::new(&live, &self.owner_id.manager(self.plugin.name()));
            Ok(share.exclusive().map(|fields| fields.to_string().into()))
        })
    }

    fn availability(&self, kind: KindRef) -> Answer<'_, Availability> {
        Box::pin(async move {
            let namespace = self.parent.name.namespace();
            let kind = self
                .plugin
                .permit(Verb::Read, &kind.api_version, &kind.kind, namespace, &self.parent)?
                .clone();
            let answer = match self.cache.health(&kind, namespace, self.reader()).await {
                Health::Ready => Availability::Available,
                Health::NotServed => Availability::NotServed,
                Health::Forbidden => Availability::Forbidden,
                // Its objects cannot be read for now, which is not what was asked.
                _ if matches!(self.cache.discovered(&kind), Some(Discovered::Served { .. })) => {
                    Availability::Available
                }
                unknown => bail!(unknown.problem(&kind, namespace).unwrap_or_default()),
            };
            lock(&self.read_set).reads.push(Read::Availability { kind, answer });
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
            let reply =
                self.cache.api().request(Method::POST, path, JSON, review.to_string().into());
            let reply = reply
                .await
                .with_context(|| format!("asking whether {account} may {verb} {object}"))?;
            let answer = serde_json::from_slice::<Value>(&reply)?["status"]["allowed"] == true;
            lock(&self.read_set).reads.push(Read::Allows { account, verb, object, answer });
            Ok(answer)
        })
    }

    fn is_trusted(&self, namespace: String) -> bool {
        let (answer, mut read_set) =
            (self.plugin.spec.trusted_namespaces.contains(&namespace), lock(&self.read_set));
        if is_dns_label(&namespace) && read_set.trust.len() < MAX_TRUST_NOTES {
            read_set.trust.insert(namespace, answer);
        }
        answer
    }

    fn fetch(&self, request: Request, every: u64) -> Answer<'_, Reply> {
        Box::pin(self.request(request, every))
    }

    fn list_remote(&self, list: RemoteList, every: u64) -> Answer<'_, Reply> {
        Box::pin(self.list_elsewhere(list, every))
    }

    fn effect(&self, key: String) -> Reply {
        let made = self.effects.iter().find(|(made, _)| made.name.name() == key);
        let reply = made.map_or(Reply::Pending, |(_, reply)| reply.clone());
        lock(&self.read_set).reads.push(Read::Effect { key, reply: reply.clone() });
        reply
    }

    fn server_version(&self) -> Answer<'_, String> {
        Box::pin(async move {
            ensure!(
                self.plugin.description.server_version,
                "the plugin does not declare serverVersion"
            );
            let version = self.outside.server_version().await?;
            lock(&self.read_set).reads.push(Read::ServerVersion(version.clone()));
            Ok(version)
        })
    }

    fn refusals(&self) -> Vec<pintle_sandbox::Refusal> {
        lock(&self.read_set).saw_refusals = true;
        let convert = |Refusal { key, code, message, .. }: &Refusal| pintle_sandbox::Refusal {
            key: key.clone(),
            code: *code,
            message: message.clone(),
        };
        self.refusals.iter().map(convert).collect()
    }
}
