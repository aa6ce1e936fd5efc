//! Carries out single steps, and tells the cache what came of them.
//!
//! Invariant: every write carries a guard, so it lands only on the state that it was planned for.

use std::collections::HashMap;
use std::sync::Mutex;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::{Value, json};
use tracing::Instrument;

use crate::api::ApiError;
use crate::cache::{Cache, Entry, Fields};
use crate::json::{self, Index};
use crate::key::Key;
use crate::marks::{self, APPLIED_ANNOTATION};
use crate::mask::Mask;
use crate::plan::{Action, Digest, Parent, Step, Update, Verified, hash_of};
use crate::plugin::Plugin;
use crate::queue::Ticket;
use crate::tasks::lock;

/// No live object has this version, so an apply with it can only create.
const MUST_NOT_EXIST: &str = "1";

pub(super) struct Writer<'a> {
    pub cache: &'a Cache,
    pub plugin: &'a Plugin,
    pub parent: &'a Parent,
    pub ticket: &'a Ticket,
    pub sender: &'a crate::engine::Sender,
    /// A rollback is held, so nothing of this parent's may be deleted or recreated.
    pub spared: bool,
    pub mask: &'a Mask,
    pub ledger: Mutex<Ledger>,
}

/// What a pass has done so far.
#[derive(Default)]
pub(super) struct Ledger {
    /// The entries that our own writes have brought, whose versions guard the next write.
    pub latest: HashMap<Key, Entry>,
    pub written: Vec<(Key, &'static str)>,
    pub proofs: Vec<(Key, Verified)>,
}

/// Why a step did not bring about what it should.
#[derive(Debug)]
pub(super) enum Setback {
    /// It would be refused again.
    Refused { code: u16, message: String },
    /// The object is on its way out, and its going will wake the parent.
    Awaited,
    /// The object is not as it was when the step was planned.
    Stale,
    /// It may or may not have happened.
    Failed(String),
}

type Done<T = ()> = Result<T, Setback>;

impl Writer<'_> {
    pub async fn perform(&self, Step { key, guard, action }: &Step) -> Done {
        let (uid, version) = guard.as_ref().map_or(("", ""), |(uid, version)| (uid, version));
        match action {
            Action::Unchanged(_) => Ok(()),
            Action::Await => Err(Setback::Awaited),
            Action::Refuse { code, message } => {
                Err(Setback::Refused { code: *code, message: message.clone() })
            }
            Action::Create { object, .. } => self.create(key, object).await,
            Action::Update(update) => self.update(key, uid, version, update).await,
            Action::Claim(patch) => {
                self.check_parent_stays().await?;
                self.merge("adopt", key, "", version, patch).await
            }
            Action::Amend(patch) => self.merge("amend", key, "", version, patch).await,
            Action::Contribute { fields, .. } => {
                let manager = self.parent.mark.manager(self.plugin.name());
                let applied = self
                    .apply_past_empty_maps("contribute", key, &manager, fields, uid, Some(version))
                    .await?;
                self.prove(key, hash_of(fields), applied);
                Ok(())
            }
            Action::Withdraw => {
                let manager = self.parent.mark.manager(self.plugin.name());
                self.apply("withdraw", key, &manager, &key.stub(), Some(uid), None).await?;
                Ok(())
            }
            Action::Delete => self.delete(key, uid).await,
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
        let Update { object, prepare, adopts, recreate, .. } = update;
        if *adopts {
            self.check_parent_stays().await?;
        }
        if let Some(patch) = prepare {
            self.merge("adopt", key, "", version, patch).await?;
        }
        let manager = marks::signature(self.plugin.name());
        let apply =
            || self.apply_past_empty_maps("update", key, &manager, object, uid, Some(version));
        let applied = match apply().await {
            // Nobody owns the numbers that the server defaulted, so no apply can remove them.
            Err(error)
                if error.causes.iter().any(|(field, _)| field == "spec.strategy.rollingUpdate")
                    && object["spec"]["strategy"]["type"] == "Recreate" =>
            {
                let patch =
                    json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}});
                self.merge("update", key, "", version, &patch).await?;
                apply().await?
            }
            Err(error) if *recreate && !self.spared && is_immutable(&error) => {
                self.delete(key, uid).await?;
                return if self.cache.peek(key).is_some() {
                    Err(Setback::Awaited)
                } else {
                    self.create(key, object).await
                };
            }
            applied => applied?,
        };
        self.prove(key, applied_hash(object), applied);
        Ok(())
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
        let (entry, reply) = self.record(verb, key, &reply, true)?;
        Ok(Applied { entry, held: Digest::new(reply.root(), manager) })
    }

    async fn delete(&self, key: &Key, uid: &str) -> Done {
        let reply = match self.traced("delete", key, self.cache.api().delete(key, uid)).await {
            Err(error) if error.code == 404 => Default::default(),
            reply => reply?,
        };
        self.cache.deleted(key, uid, &reply, Some(self.parent.mark));
        lock(&self.ledger).written.push((key.clone(), "delete"));
        Ok(())
    }

    async fn send(&self, key: &Key, secret: &Key, entry: &str, object: &Value) -> Done {
        let found = self.cache.get(secret, &Fields::ALL, Some(self.parent.mark)).await;
        let body = found
            .map_err(|error| Setback::Failed(format!("{error:#}")))?
            .and_then(|found| found.body);
        let value = body.and_then(|body| body.value().ok()).unwrap_or_default();
        let Some(kubeconfig) =
            value["data"][entry].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok())
        else {
            return Err(Setback::Refused {
                code: 404,
                message: format!("{secret} has no key {entry}"),
            });
        };
        self.cache.api().check_fence()?;
        self.ticket.queue.park(&self.ticket.job);
        let parcel = crate::engine::Parcel {
            kubeconfig,
            allow: self.plugin.spec.remote.allow.clone(),
            manager: marks::signature(self.plugin.name()),
            key: key.clone(),
            object: object.clone(),
        };
        match self.traced("send", key, (self.sender)(parcel)).await {
            Ok(wrote) => lock(&self.ledger).written.extend(wrote.then(|| (key.clone(), "send"))),
            Err(error) => {
                return Err(Setback::Refused { code: error.code, message: error.message });
            }
        }
        Ok(())
    }

    /// Watches of two kinds are not ordered. If the parent has just been deleted with its children
    /// orphaned, giving one its reference back would get it deleted after all.
    async fn check_parent_stays(&self) -> Done {
        let live = self
            .cache
            .fetch(&self.parent.key)
            .await
            .map_err(|error| Setback::Failed(format!("{error:#}")))?;
        live.filter(|live| live.uid() == self.parent.uid() && !live.terminating)
            .map(drop)
            .ok_or(Setback::Stale)
    }

    fn version(&self, key: &Key, planned: &str) -> String {
        lock(&self.ledger).latest.get(key).map_or(planned, Entry::version).into()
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
        let entry = self.cache.wrote(&key.kind, reply.root(), checked.then_some(self.parent.mark));
        let entry = entry.map_err(unreadable)?;
        let mut ledger = lock(&self.ledger);
        ledger.latest.insert(key.clone(), entry.clone());
        ledger.written.push((key.clone(), verb));
        Ok((entry, reply))
    }

    fn prove(&self, key: &Key, intent: [u8; 8], Applied { entry, held }: Applied) {
        lock(&self.ledger).proofs.push((key.clone(), Verified::new(intent, &entry, held)));
    }

    async fn traced<T>(&self, verb: &str, key: &Key, write: impl Future<Output = T>) -> T {
        write
            .instrument(tracing::debug_span!(target: crate::TRACE, "write", verb, object = self.mask.name(key)))
            .await
    }
}

/// An object with preconditions in its metadata.
#[derive(Clone, Copy)]
struct Guarded<'a> {
    object: &'a Value,
    uid: Option<&'a str>,
    version: Option<&'a str>,
}

impl Serialize for Guarded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata<'a> {
            #[serde(flatten)]
            rest: &'a Value,
            #[serde(skip_serializing_if = "Option::is_none")]
            uid: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            resource_version: Option<&'a str>,
        }

        let (Self { object, uid, version }, mut map) = (*self, serializer.serialize_map(None)?);
        for (name, value) in json::members(object) {
            match name.as_str() {
                "metadata" => map.serialize_entry(
                    name,
                    &Metadata { rest: value, uid, resource_version: version },
                )?,
                _ => map.serialize_entry(name, value)?,
            }
        }
        map.end()
    }
}

struct Applied {
    entry: Entry,
    held: Digest,
}

fn applied_hash(object: &Value) -> [u8; 8] {
    let digits = json::text(&object["metadata"]["annotations"][APPLIED_ANNOTATION]);
    u64::from_str_radix(digits, 16).unwrap_or_default().to_be_bytes()
}

/// No code means "immutable". Every cause must say so, or the new object would be refused too.
pub(crate) fn is_immutable(error: &ApiError) -> bool {
    const SIGNS: [&str; 6] = [
        "immutable",
        "updates to statefulset spec for fields other than",
        "may not change once set",
        "cannot change roleRef",
        "can not be less than",
        "pod updates may not change fields",
    ];
    let immutable = |(field, message): &(String, String)| {
        field != "metadata.uid" && SIGNS.iter().any(|sign| message.contains(sign))
    };
    error.code == 422 && !error.causes.is_empty() && error.causes.iter().all(immutable)
}

fn gone_is_stale(error: ApiError) -> Setback {
    if error.code == 404 { Setback::Stale } else { error.into() }
}

impl From<ApiError> for Setback {
    fn from(ApiError { code, message, causes }: ApiError) -> Self {
        // The server answers 500 to a body that does not fit its schema, or that etcd cannot hold.
        const BAD_BODY: [&str; 4] = [
            "failed to create typed patch object",
            "failed to convert new object",
            "request is too large",
            "ResourceExhausted",
        ];
        match code {
            409 => Self::Stale,
            422 if causes.iter().any(|(field, _)| field == "metadata.uid") => Self::Stale,
            500 if BAD_BODY.iter().any(|sign| message.contains(sign)) => {
                Self::Refused { code, message }
            }
            0 | 401 | 408 | 429 | 500.. => Self::Failed(message),
            _ => Self::Refused { code, message },
        }
    }
}
