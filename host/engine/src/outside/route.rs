//! Finds where a request goes, and with which credentials.
//!
//! Invariant: a Pod or a Service is dialled only if it is the parent's.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pintle_cluster::cache::{Cache, Fields};
use pintle_cluster::remote::{Credentials, Exchange, Outbound};
use pintle_model::contract::Reply;
use pintle_model::definition::Definition;
use pintle_model::entry::Entry;
use pintle_model::key::Key;
use pintle_model::marks::OwnerId;
use pintle_model::outside::{Request, is_allowed, peer_address};
use serde_json::Value;

/// What decides whether and where a Pod or a Service is dialled.
const PEER: [&str; 9] = [
    "/metadata/uid",
    "/metadata/labels",
    "/metadata/ownerReferences",
    "/spec/hostNetwork",
    "/spec/selector",
    "/spec/ports",
    "/spec/clusterIP",
    "/status/phase",
    "/status/podIP",
];

pub(crate) struct Router<'a> {
    pub cache: &'a Cache,
    pub plugin: &'a Definition,
    pub parent: OwnerId,
    /// Whether the parent is to be woken when the route changes.
    pub subscribes: bool,
    /// All that it has looked at.
    pub seen: Vec<(Key, Fields, Option<Entry>)>,
}

/// The inner error is the reply, as nothing can be sent. The outer one is the cluster's.
type Routed<T> = anyhow::Result<Result<T, Reply>>;

impl Router<'_> {
    pub async fn route(&mut self, request: Request) -> Routed<Outbound> {
        let allow = self.plugin.spec.remote.allow.clone();
        let (mut address, mut uid) = Default::default();
        if let Some(key) = &request.via {
            let Some((entry, peer)) =
                self.read(key, Fields::new(PEER.map(String::from).into())?).await?
            else {
                return failed(format!("{key} does not exist"));
            };
            if !self.controls(key, &entry, &peer).await? {
                return failed(format!("{key} is not this parent's"));
            }
            match peer_address(key, &peer, request.port()) {
                Ok(found) => (address, uid) = (Some(found), entry.uid().into()),
                Err(cause) => return failed(cause),
            }
        } else if !is_allowed(&allow, request.host()) {
            let cause = format!("{} is not in the Plugin's spec.remote.allow", request.host());
            return Ok(Err(Reply::NotAllowed(cause)));
        }
        let mut credentials = Credentials::default();
        if let Some(key) = &request.credentials {
            match self.read(key, Fields::ALL).await? {
                Some((_, secret)) => credentials = Credentials::of(&secret),
                None => return failed(format!("{key} does not exist")),
            }
        }
        Ok(Ok(Outbound::Http(Exchange { request, address, uid, credentials, allow }.into())))
    }

    pub async fn kubeconfig(&mut self, secret: &Key, entry: &str) -> Routed<Vec<u8>> {
        let (_, found) = self.read(secret, Fields::ALL).await?.unzip();
        let text = found.as_ref().and_then(|secret| secret["data"][entry].as_str());
        match text.and_then(|text| BASE64_STANDARD.decode(text).ok()) {
            Some(kubeconfig) => Ok(Ok(kubeconfig)),
            None => failed(format!("{secret} has no key {entry}")),
        }
    }

    async fn controls(&mut self, key: &Key, entry: &Entry, peer: &Value) -> anyhow::Result<bool> {
        if entry.owner() == Some(self.parent) {
            return Ok(true);
        }
        let workload = self.plugin.workload_of(key, peer).filter(|_| key.kind.is("", "Pod"));
        let Some(workload) = workload else { return Ok(false) };
        let live = self.read(&workload.key, Fields::identity()).await?;
        Ok(live.is_some_and(|(live, _)| workload.is_child(&live, self.parent)))
    }

    async fn read(&mut self, key: &Key, fields: Fields) -> anyhow::Result<Option<(Entry, Value)>> {
        let entry = self.cache.get(key, &fields, self.subscribes.then_some(self.parent)).await?;
        let json = entry.as_ref().map(|entry| fields.answer(key, entry)).transpose()?;
        self.seen.push((key.clone(), fields, entry.clone()));
        Ok(entry.zip(json.map(|json| serde_json::from_slice(&json)).transpose()?))
    }
}

fn failed<T>(cause: String) -> Routed<T> {
    Ok(Err(Reply::Failed(cause)))
}
