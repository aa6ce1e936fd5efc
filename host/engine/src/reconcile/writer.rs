//! Carries out single steps, and tells the cache what came of them.
//!
//! Invariant: every write carries a guard, so it lands only on the state that it was planned for.

mod pods;
mod remote;

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use bytes::Bytes;
use pintle_cluster::api::ApiError;
use pintle_cluster::cache::Cache;
use pintle_cluster::tasks::lock;
use pintle_model::contract::Reply;
use pintle_model::entry::Entry;
use pintle_model::json::{self, Index};
use pintle_model::key::Key;
use pintle_model::marks::{self, APPLIED_ANNOTATION, OWNER_LABEL, hash_of};
use pintle_model::mask::Mask;
use pintle_model::plan::{self, Action, Digest, Parent, Step, Update, Verified};
use serde_json::{Value, json};
use tracing::Instrument;

use super::guarded::Guarded;
use super::setback::{Setback, is_immutable};
use crate::options::Sender;
use crate::outside::Outside;
use crate::plugin::Plugin;
use crate::queue::Ticket;

/// No live object has this version, so an apply with it can only create.
const MUST_NOT_EXIST: &str = "1";

pub(super) struct Writer<'a> {
    pub cache: &'a Cache,
    pub plugin: &'a Plugin,
    pub parent: &'a Parent,
    pub ticket: &'a Ticket,
    pub sender: &'a Sender,
    pub outside: &'a Outside,
    pub mask: &'a Mask,
    pub ledger: Mutex<Ledger>,
}

/// What a reconcile has done so far.
#[derive(Default)]
pub(super) struct Ledger {
    /// The entries that our own writes have brought, whose versions guard the next write.
    pub latest: HashMap<Key, Entry>,
    pub written: Vec<(Key, &'static str)>,
    pub proofs: Vec<(Key, Verified)>,
    /// How each effect went, and why a claim would not grow.
    pub replies: Vec<(Key, Reply)>,
    /// An effect or a Pod's removal may have changed what the parent's requests are answered.
    pub has_disturbed: bool,
}

impl Ledger {
    /// Whether a write for this `verb` has moved the object on from `version`, if there was one.
    pub fn moved(&self, key: &Key, verb: &str, version: &str) -> Option<bool> {
        self.written.iter().find(|(written, why)| written == key && *why == verb)?;
        Some(self.latest.get(key)?.version() != version)
    }
}

pub(super) type Done<T = ()> = Result<T, Setback>;

impl Writer<'_> {
    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    /// Performs the steps in order, up to the first that meets a setback.
    pub async fn perform_all<'s>(&self, steps: Vec<&'s Step>) -> Option<(&'s Step, Setback)> {
        for step in steps {
            if let Err(setback) = self.perform(step).await {
                return Some((step, setback));
            }
        }
        None
    }

    /// Deletes and creates the object of an update that has met [`Setback::Immutable`].
    pub async fn recreate(&self, Step { key, guard, action }: &Step) -> Done {
        let (Action::Update(update), Some((uid, version))) = (action, guard) else { return Ok(()) };
        match update.keeps_pods {
            true => self.orphan(key, uid, version, &update.object).await?,
            false => self.delete(key, uid, version).await?,
        }
        match self.cache.peek(key) {
            // Something holds it, which the next plan tells of and waits for.
            Some(_) => Err(Setback::Stale),
            None => self.create(key, &update.object).await,
        }
    }

    async fn perform(&self, Step { key, guard, action }: &Step) -> Done {
        let (uid, version) = guard.as_ref().map_or(("", ""), |(uid, version)| (uid, version));
        match action {
            Action::Unchanged(_) => Ok(()),
            Action::Await { .. } => Err(Setback::Awaited),
            Action::Unknown(cause) => Err(Setback::Declined(cause.clone())),
            Action::Refuse { code, message } => {
                Err(Setback::Refused { code: *code, message: message.clone() })
            }
            Action::Create { object, repair } => {
                if repair.is_some() {
                    self.check_parent_stays().await?;
                }
                self.create(key, object).await
            }
            Action::Update(update) => self.update(key, uid, version, update).await,
            Action::Claim(patch) => {
                self.check_parent_stays().await?;
                self.merge("adopt", key, "", version, patch).await
            }
            Action::Disown(patch) => self.merge("disown", key, "", version, patch).await,
            Action::Amend(patch) => self.merge("amend", key, "", version, patch).await,
            Action::Contribute { fields, .. } => {
                let manager = self.parent.owner_id.manager(self.plugin.name());
                let applied = self
                    .apply_past_empty_maps("contribute", key, &manager, fields, uid, Some(version))
                    .await?;
                self.prove(key, hash_of(fields), applied);
                Ok(())
            }
            Action::Withdraw => {
                let manager = self.parent.owner_id.manager(self.plugin.name());
                self.apply("withdraw", key, &manager, &key.stub(), Some(uid), None).await?;
                Ok(())
            }
            Action::Delete if key.kind.is("", "Pod") => {
                self.disrupt(self.delete(key, uid, version)).await
            }
            Action::Delete => self.delete(key, uid, version).await,
            Action::Evict => self.disrupt(self.evict(key, uid)).await,
            Action::Grow(size) => self.grow(key, version, size).await,
            Action::Request(request) => Box::pin(self.request(key, request)).await,
            Action::Send { secret, entry, object } => self.send(key, secret, entry, object).await,
        }
    }

    /// A merge patch, for `version` or else for the version that our own last write left.
    pub async fn merge(
        &self,
        verb: &'static str,
        key: &Key,
        subresource: &str,
        version: &str,
        patch: &Value,
    ) -> Done {
        let mut patch = patch.clone();
        let version = self.version(key, version);
        json::member(json::object(&mut patch), "metadata")
            .insert("resourceVersion".into(), version.into());
        let (path, manager) = (key.path() + subresource, marks::signature(self.plugin.name()));
        let reply = self.traced(verb, key, self.cache.api().merge(&path, &manager, &patch)).await;
        // The owner is woken, as a patch may have touched what it applies.
        self.record(verb, key, &reply.map_err(gone_is_stale)?, false)?;
        Ok(())
    }

    async fn create(&self, key: &Key, object: &Value) -> Done {
        let manager = marks::signature(self.plugin.name());
        let applied =
            self.apply("create", key, &manager, object, None, Some(MUST_NOT_EXIST)).await?;
        self.prove(key, applied_hash(object), applied);
        Ok(())
    }

    async fn update(&self, key: &Key, uid: &str, version: &str, update: &Update) -> Done {
        let Update { object, prepare, adopts, recreate, restored, untracked, .. } = update;
        let manager = marks::signature(self.plugin.name());
        if *untracked {
            // Any apply has the server record the fields that are there, and the next plan takes them.
            let mut label = key.stub();
            label["metadata"]["labels"] = json!({OWNER_LABEL: self.parent.owner_id.label(key)});
            self.apply("adopt", key, &manager, &label, Some(uid), Some(version)).await?;
            return Err(Setback::Stale);
        }
        if *adopts {
            self.check_parent_stays().await?;
        }
        if let Some(patch) = prepare {
            self.merge("adopt", key, "", version, patch).await?;
        }
        let apply =
            || self.apply_past_empty_maps("update", key, &manager, object, uid, Some(version));
        let applied = match apply().await {
            // Nobody owns the numbers that the server defaulted, so no apply can remove them.
            Err(error)
                if error
                    .causes
                    .iter()
                    .any(|cause| cause.field == "spec.strategy.rollingUpdate")
                    && object["spec"]["strategy"]["type"] == "Recreate" =>
            {
                let patch =
                    json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}});
                self.merge("update", key, "", version, &patch).await?;
                apply().await?
            }
            Err(error) if *recreate && is_immutable(&error) => {
                return Err(self.try_anew(key, &manager, object).await);
            }
            applied => applied?,
        };
        if *restored {
            // It has no proof yet, so the next reconcile looks at the outcome of this.
            let live = serde_json::from_slice(&applied.reply).unwrap_or_default();
            if let Some(patch) = plan::without_heirs(&live, &manager) {
                return self.merge("adopt", key, "", version, &patch).await;
            }
        }
        self.prove(key, applied_hash(object), applied);
        Ok(())
    }

    /// Nothing is deleted for an object that the server would then refuse.
    async fn try_anew(&self, key: &Key, manager: &str, object: &Value) -> Setback {
        let mut object = object.clone();
        if key.kind.is("", "Service") {
            let live = match self.cache.fetch(key).await {
                Ok(live) => live.and_then(|live| live.body?.value().ok()).unwrap_or_default(),
                Err(error) => return Setback::Declined(error.root_cause().to_string()),
            };
            drop_own_node_ports(&mut object, &live);
        }
        match self.cache.api().try_create(key, manager, &object).await {
            Ok(()) => Setback::Immutable,
            Err(error) if error.is_transient() => Setback::Declined(error.message),
            Err(ApiError { code: 409, .. }) => Setback::Stale,
            Err(ApiError { code, message, .. }) => {
                let message =
                    format!("it cannot be changed, and a new one would be refused: {message}");
                Setback::Refused { code, message }
            }
        }
    }

    /// In a custom resource, a map cannot go straight from having keys to being empty.
    async fn apply_past_empty_maps(
        &self,
        verb: &'static str,
        key: &Key,
        manager: &str,
        object: &Value,
        uid: &str,
        version: Option<&str>,
    ) -> Result<Applied, ApiError> {
        match self.apply(verb, key, manager, object, Some(uid), version).await {
            Err(error)
                if error.code == 422
                    && error.message.contains(r#"must be of type object: "null""#) =>
            {
                let mut without = object.clone();
                json::drop_members(&mut without, |value| {
                    value.is_object() && json::is_blank(value)
                });
                self.apply(verb, key, manager, &without, Some(uid), version).await?;
                self.apply(verb, key, manager, object, Some(uid), version).await
            }
            applied => applied,
        }
    }

    async fn apply(
        &self,
        verb: &'static str,
        key: &Key,
        manager: &str,
        object: &Value,
        uid: Option<&str>,
        version: Option<&str>,
    ) -> Result<Applied, ApiError> {
        let version = version
            .map(|version| if uid.is_some() { self.version(key, version) } else { version.into() });
        let object = Guarded { object, uid, version: version.as_deref() };
        let reply = self.traced(verb, key, self.cache.api().apply(key, manager, &object)).await?;
        let (entry, index) = self.record(verb, key, &reply, true)?;
        Ok(Applied { entry, held: Digest::new(index.root(), manager), reply: reply.clone() })
    }

    async fn delete(&self, key: &Key, uid: &str, version: &str) -> Done {
        let version = self.version(key, version);
        let reply =
            match self.traced("delete", key, self.cache.api().delete(key, uid, &version)).await {
                Err(error) if error.code == 404 => Default::default(),
                reply => reply?,
            };
        self.cache.deleted(key, uid, &reply, Some(self.parent.owner_id));
        self.ledger().written.push((key.clone(), "delete"));
        Ok(())
    }

    /// Watches of two kinds are not ordered, so the parent may just have been deleted. A child that
    /// the garbage collector took must then stay away, and one that it orphaned would be deleted
    /// after all if it got its reference back.
    pub async fn check_parent_stays(&self) -> Done {
        let live = self
            .cache
            .fetch(&self.parent.key)
            .await
            .map_err(|error| Setback::Declined(format!("{error:#}")))?;
        live.filter(|live| live.uid() == self.parent.uid() && !live.terminating)
            .map(drop)
            .ok_or(Setback::Stale)
    }

    pub fn version(&self, key: &Key, planned: &str) -> String {
        self.ledger().latest.get(key).map_or(planned, Entry::version).into()
    }

    fn record<'r>(
        &self,
        verb: &'static str,
        key: &Key,
        reply: &'r [u8],
        checked: bool,
    ) -> Result<(Entry, Index<'r>), ApiError> {
        let unreadable = |error| ApiError::unanswered(format!("the server's reply: {error:#}"));
        let reply = Index::new(reply).map_err(unreadable)?;
        let entry =
            self.cache.wrote(&key.kind, reply.root(), checked.then_some(self.parent.owner_id));
        let entry = entry.map_err(unreadable)?;
        let mut ledger = self.ledger();
        ledger.latest.insert(key.clone(), entry.clone());
        ledger.written.push((key.clone(), verb));
        Ok((entry, reply))
    }

    fn prove(&self, key: &Key, intent: [u8; 8], Applied { entry, held, .. }: Applied) {
        self.ledger().proofs.push((key.clone(), Verified::new(intent, &entry, held)));
    }

    pub async fn traced<T>(&self, verb: &str, key: &Key, write: impl Future<Output = T>) -> T {
        write
            .instrument(tracing::debug_span!(target: crate::TRACE, "write", verb, object = self.mask.name(key)))
            .await
    }
}

struct Applied {
    entry: Entry,
    held: Digest,
    reply: Bytes,
}

fn applied_hash(object: &Value) -> [u8; 8] {
    let digits = json::text(&object["metadata"]["annotations"][APPLIED_ANNOTATION]);
    u64::from_str_radix(digits, 16).unwrap_or_default().to_be_bytes()
}

/// The node ports that a Service holds will be free once it has gone, and a dry run finds them taken.
fn drop_own_node_ports(wanted: &mut Value, live: &Value) {
    let held = json::items(&live["spec"]["ports"]).map(|port| &port["nodePort"]);
    let held: Vec<_> = held.chain([&live["spec"]["healthCheckNodePort"]]).collect();
    let free = |holder: &mut Value, field: &str| {
        json::object(holder).retain(|name, port| name != field || !held.contains(&&*port))
    };
    free(&mut wanted["spec"], "healthCheckNodePort");
    let ports = wanted.pointer_mut("/spec/ports").and_then(Value::as_array_mut);
    ports.into_iter().flatten().for_each(|port| free(port, "nodePort"));
}

fn gone_is_stale(error: ApiError) -> Setback {
    if error.code == 404 { Setback::Stale } else { error.into() }
}
