//! The writes that concern a workload's Pods and claims.

use std::time::Duration;

use pintle_model::contract::Reply;
use pintle_model::key::Key;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Done, Setback, Writer};

/// How long a reconcile waits for a StatefulSet to let go of its Pods.
const ORPHANING: Duration = Duration::from_secs(3);

impl Writer<'_> {
    /// Removes a Pod in one way or another.
    pub(super) async fn disrupt(&self, removal: impl Future<Output = Done>) -> Done {
        let removed = removal.await;
        if matches!(removed, Ok(()) | Err(Setback::Unanswered(_))) {
            self.ledger().has_disturbed = true;
        }
        removed
    }

    pub(super) async fn evict(&self, key: &Key, uid: &str) -> Done {
        if let Err(error) = self.traced("evict", key, self.cache.api().evict(key, uid)).await {
            return Err(match error.causes.iter().find(|it| it.reason == "DisruptionBudget") {
                Some(budget) => Setback::Blocked(budget.message.clone()),
                None => super::gone_is_stale(error),
            });
        }
        self.ledger().written.push((key.clone(), "evict"));
        // The reply holds no Pod, and a call that took this one for ready might evict the next.
        let fetched = self.cache.fetch(key).await;
        fetched.map(drop).map_err(|error| Setback::Unanswered(error.root_cause().to_string()))
    }

    /// Deletes a StatefulSet and leaves its Pods, if the `wanted` one would take them all over.
    pub(super) async fn orphan(&self, key: &Key, uid: &str, version: &str, wanted: &Value) -> Done {
        let live = self.cache.fetch(key).await;
        let live = live.map_err(|error| Setback::Declined(error.root_cause().to_string()))?;
        let live = live.and_then(|live| live.body?.value().ok()).ok_or(Setback::Stale)?;
        let (live, wanted) = (&live["spec"], &wanted["spec"]);
        let fault = if live["selector"] != wanted["selector"] {
            Some("its selector would change")
        } else {
            (wanted["replicas"].is_null() && live["replicas"] != 1)
                .then_some("it has no spec.replicas")
        };
        if let Some(fault) = fault {
            let message = format!("it cannot be recreated around its Pods, as {fault}");
            return Err(Setback::Refused { code: 422, message });
        }
        // The Pods would outlive a parent that is on its way out.
        self.check_parent_stays().await?;
        let version = self.version(key, version);
        let reply = self.traced("orphan", key, self.cache.api().orphan(key, uid, &version)).await;
        self.cache.deleted(
            key,
            uid,
            &reply.map_err(super::gone_is_stale)?,
            Some(self.parent.owner_id),
        );
        self.ledger().written.push((key.clone(), "delete"));
        // The garbage collector is soon done. If the new one follows at once, no call sees none.
        self.ticket.queue.park(&self.ticket.job);
        let deadline = Instant::now() + ORPHANING;
        while self.cache.peek(key).is_some_and(|it| it.uid() == uid) && Instant::now() < deadline {
            sleep(ORPHANING / 100).await;
        }
        Ok(())
    }

    /// A refusal is noted, and holds nothing back: the claim serves on at its size.
    pub(super) async fn grow(&self, key: &Key, version: &str, size: &str) -> Done {
        let patch = json!({"spec": {"resources": {"requests": {"storage": size}}}});
        match self.merge("grow", key, "", version, &patch).await {
            Err(Setback::Refused { message, .. }) => {
                self.ledger().replies.push((key.clone(), Reply::Failed(message)));
                Ok(())
            }
            grown => grown,
        }
    }
}
