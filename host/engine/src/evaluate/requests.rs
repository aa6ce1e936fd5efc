//! Answers one call's reads of what lies beyond the cache.

use std::sync::Arc;

use anyhow::{Context, ensure};
use pintle_cluster::cache::Fields;
use pintle_cluster::remote::{Listing, Outbound};
use pintle_cluster::tasks::lock;
use pintle_model::contract::{self, RemoteList, Reply};
use pintle_model::description::Verb;
use pintle_model::key::{Kind, is_dns_label};
use pintle_model::outside::{self, Purpose, Request};

use super::read_set::Read;
use super::session::Session;
use crate::outside::Router;

/// The replies that some calls share, each asked for once.
#[derive(Clone, Default)]
pub(crate) struct Replies(Arc<tokio::sync::Mutex<Vec<(Outbound, Reply)>>>);

/// As many as two revisions may poll for.
const MAX_SHARED: usize = 128;

impl Session {
    pub(super) async fn request(
        &self,
        request: contract::Request,
        every: u64,
    ) -> anyhow::Result<Reply> {
        let url = match outside::parse_url(&request.url) {
            Ok(url) => url,
            Err(error) => return Ok(Reply::Failed(format!("{error:#}"))),
        };
        let request = Request::new(&self.plugin, &self.parent, Purpose::Read, url, request)?;
        let mut router = self.router()?;
        let outbound = router.route(request.clone()).await?;
        let reply = self.reply(router, outbound, every).await?;
        lock(&self.read_set)
            .reads
            .push(Read::Fetch { request: request.into(), reply: reply.clone() });
        Ok(reply)
    }

    pub(super) async fn list_elsewhere(
        &self,
        list: RemoteList,
        every: u64,
    ) -> anyhow::Result<Reply> {
        let RemoteList { secret, key, kind, namespace, selector, fields } = list;
        let (plugin, home) = (&self.plugin, self.parent.name.namespace());
        let kind =
            plugin.permit(Verb::ListRemote, &kind.api_version, &kind.kind, "", &self.parent)?;
        ensure!(!home.is_empty(), "a cluster-scoped parent has no Secret beside it to list with");
        let namespace = namespace.filter(|_| !kind.cluster_scoped).unwrap_or_default();
        ensure!(namespace.is_empty() || is_dns_label(&namespace), "{namespace:?} is no namespace");
        let (selector, fields) = (selector.parse()?, Fields::new(fields)?);
        let (secret, mut router) = (Kind::secret().key(home, &secret), self.router()?);
        let (kubeconfig, allow) = (Vec::new(), plugin.spec.remote.allow.clone());
        let listing =
            Listing { kubeconfig, allow, kind: kind.clone(), namespace, selector, fields };
        let (list, kubeconfig) = (listing.to_string(), router.kubeconfig(&secret, &key).await?);
        let outbound =
            kubeconfig.map(|kubeconfig| Outbound::List(Listing { kubeconfig, ..listing }));
        let reply = self.reply(router, outbound, every).await?;
        let mut read_set = lock(&self.read_set);
        if let (true, Reply::Answered { body, .. }) = (kind.is("", "Secret"), &reply) {
            let secrets: Vec<serde_json::Value> = serde_json::from_slice(body)?;
            secrets.iter().for_each(|secret| read_set.mask.add(secret.to_string().into()));
        }
        read_set.reads.push(Read::ListRemote { secret, list, reply: reply.clone() });
        Ok(reply)
    }

    fn router(&self) -> anyhow::Result<Router<'_>> {
        // Anyone who may try a write could have the host send requests for an object that is not there.
        ensure!(self.subscribes || self.replies.is_some(), "admission can make no request");
        let Self { cache, plugin, owner_id, subscribes, .. } = self;
        Ok(Router { cache, plugin, parent: *owner_id, subscribes: *subscribes, seen: Vec::new() })
    }

    async fn reply(
        &self,
        Router { seen, .. }: Router<'_>,
        outbound: Result<Outbound, Reply>,
        every: u64,
    ) -> anyhow::Result<Reply> {
        for (key, fields, entry) in seen {
            self.note_unconfirmed(|unconfirmed| *unconfirmed == key);
            let mut read_set = lock(&self.read_set);
            read_set.note(&key, entry.as_ref());
            read_set.reads.push(Read::Get { key, fields, found: entry.is_some() });
        }
        let outbound = match outbound {
            Ok(outbound) => outbound,
            Err(reply) => return Ok(reply),
        };
        let Some(Replies(shared)) = &self.replies else {
            return self.outside.poll(self.owner_id, outbound, every);
        };
        let mut shared = shared.lock().await;
        if !shared.iter().any(|(known, _)| *known == outbound) && shared.len() < MAX_SHARED {
            let reply = self.outside.make(&outbound, None).await;
            shared.push((outbound.clone(), reply));
        }
        let known = shared.iter().find(|(known, _)| *known == outbound);
        Ok(known.context("the plugin asks for too many replies in one call")?.1.clone())
    }
}
