//! The writes that leave this cluster's API server: objects for another cluster, and effects.

use pintle_model::contract::Reply;
use pintle_model::key::Key;
use pintle_model::marks;
use pintle_model::outside::Request;
use serde_json::Value;

use super::{Done, Setback, Writer};
use crate::options::Parcel;
use crate::outside::Router;
use crate::reconcile::effects::setback_of;

impl Writer<'_> {
    pub(super) async fn send(&self, key: &Key, secret: &Key, entry: &str, object: &Value) -> Done {
        let Ok(kubeconfig) = self.router().kubeconfig(secret, entry).await.map_err(unread)? else {
            return Err(Setback::Refused {
                code: 404,
                message: format!("{secret} has no key {entry}"),
            });
        };
        self.leave()?;
        let parcel = Parcel {
            kubeconfig,
            allow: self.plugin.spec.remote.allow.clone(),
            manager: marks::signature(self.plugin.name()),
            key: key.clone(),
            object: object.clone(),
        };
        let sent = self.traced("send", key, (self.sender)(parcel)).await;
        let wrote = sent.map_err(|it| Setback::Refused { code: it.code, message: it.message })?;
        self.ledger().written.extend(wrote.then(|| (key.clone(), "send")));
        Ok(())
    }

    pub(super) async fn request(&self, key: &Key, request: &Request) -> Done {
        let mut router = self.router();
        let mut reply = match router.route(request.clone()).await.map_err(unread)? {
            Ok(outbound) => {
                self.leave()?;
                self.ledger().has_disturbed = true;
                self.traced("request", key, self.outside.make(&outbound, Some(key))).await
            }
            Err(reply) => reply,
        };
        // The call need not have read the credentials, and a server may quote them in an error.
        if let Reply::Answered { status: ..200 | 300.., body } = &mut reply {
            let mut mask = self.mask.clone();
            let secrets = router.seen.iter().filter(|(key, ..)| key.is_secret());
            secrets
                .filter_map(|(.., it)| it.as_ref()?.body.as_ref())
                .for_each(|it| mask.add(it.json()));
            *body = mask.apply(&String::from_utf8_lossy(body)).as_bytes().into();
        }
        let (setback, mut ledger) = (setback_of(&reply), self.ledger());
        ledger.written.extend(setback.is_none().then(|| (key.clone(), "request")));
        ledger.replies.push((key.clone(), reply));
        setback.map_or(Ok(()), Err)
    }

    fn router(&self) -> Router<'_> {
        let Self { cache, plugin, parent, .. } = *self;
        Router { cache, plugin, parent: parent.owner_id, subscribes: true, seen: Vec::new() }
    }

    /// Only the leader may, and a server that is slow must not keep a worker from other parents.
    fn leave(&self) -> Done {
        self.cache.api().check_gate().map_err(|error| Setback::Declined(error.message))?;
        self.ticket.queue.park(&self.ticket.job);
        Ok(())
    }
}

fn unread(error: anyhow::Error) -> Setback {
    Setback::Declined(format!("{error:#}"))
}
