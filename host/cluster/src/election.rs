//! Leader election by Lease. It moves the engine's [`WriteGate`](crate::gate::WriteGate).
//!
//! Invariant: the leader may write for two thirds of the lease's time from when it *sent* its last
//! good renewal, and a standby waits the whole time from when it *saw* that renewal. Each counts on
//! its own clock, so the clocks need not agree.

use std::time::Duration;

use http::Method;
use pintle_model::json;
use pintle_model::key::{Key, Kind};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use crate::api::{Api, ApiError, JSON};
use crate::watch::Watch;

const RETRY: Duration = Duration::from_millis(500);
/// How long a reluctant host leaves a free Lease to the others.
const DEFERENCE: Duration = Duration::from_secs(3);

pub struct Election {
    api: Api,
    key: Key,
    candidate: String,
    duration: Duration,
}

/// The Lease as last seen. Deleting it does not end its holder's time.
#[derive(Default)]
struct Sighting {
    version: String,
    holder: String,
    expiry: Option<Instant>,
}

impl Election {
    /// Shuts the write gate. `candidate` must be unique.
    pub fn new(
        api: Api,
        namespace: &str,
        lease: &str,
        candidate: String,
        duration: Duration,
    ) -> Self {
        let leases = Kind::namespaced("coordination.k8s.io/v1", "Lease", "leases");
        let key = leases.key(namespace, lease);
        api.gate().shut();
        Self { api, key, candidate, duration }
    }

    pub fn lease(&self) -> &str {
        self.key.name.name()
    }

    /// Leads whenever it can. A host that loses the Lease becomes a standby again.
    /// `elected` is called each time that it begins to lead. While it `is_reluctant`, it leads only
    /// if no other host will.
    pub async fn run(&self, elected: impl Fn(), is_reluctant: impl Fn() -> bool) -> ! {
        let (mut seen, mut held, mut led, mut complaint) = (Sighting::default(), None, false, None);
        loop {
            let turn = self.turn(&mut seen, &mut held, &mut led, &elected, is_reluctant()).await;
            self.notice_loss(&mut led);
            match turn {
                Ok(()) => complaint = None,
                // Someone else wrote first, and the next turn finds out who.
                Err(error) if error.code == 409 => sleep(RETRY / 10).await,
                Err(ApiError { message, .. }) => {
                    if complaint.as_ref() != Some(&message) {
                        tracing::warn!("cannot take or renew {}: {message}", self.key);
                    }
                    complaint = Some(message);
                    sleep(RETRY).await;
                }
            }
        }
    }

    /// Shuts the write gate and frees the Lease, so that a standby need not wait. [`Self::run`] must
    /// have been dropped.
    pub async fn resign(&self) {
        self.api.gate().shut();
        loop {
            let ours = |lease: &Value| lease["spec"]["holderIdentity"] == *self.candidate;
            let Some(mut lease) = self.read().await.ok().flatten().filter(ours) else { return };
            lease["spec"]["holderIdentity"] = "".into();
            match self.write(&lease).await {
                // A renewal was still on its way.
                Err(error) if error.code == 409 => {}
                Err(error) => return tracing::warn!("cannot free {}: {error}", self.key),
                Ok(_) => return tracing::info!("freed {}", self.key),
            }
        }
    }

    /// Takes or renews the Lease, or waits while it is another's.
    async fn turn(
        &self,
        seen: &mut Sighting,
        held: &mut Option<Value>,
        led: &mut bool,
        elected: &impl Fn(),
        is_reluctant: bool,
    ) -> Result<(), ApiError> {
        let gate = self.api.gate();
        let lease = match held.take() {
            Some(lease) => Some(lease),
            None => self.read().await?,
        };
        lease.iter().for_each(|lease| self.see(seen, lease));
        if let Some(expiry) = self.taken_until(seen) {
            gate.shut();
            self.notice_loss(led);
            // Without the watch, this is polling.
            if let Err(error) = self.follow(seen, expiry).await {
                tracing::debug!("watching {}: {error}", self.key);
                sleep_until(expiry.min(Instant::now() + RETRY)).await;
            }
            return Ok(());
        }

        if is_reluctant && !*led {
            // If another takes it meanwhile, the write conflicts.
            sleep(DEFERENCE).await;
        }
        let sent = Instant::now();
        *held = Some(self.write(&self.claim(lease)).await?);
        self.notice_loss(led);
        gate.open_until((sent + self.duration * 2 / 3).into_std());
        if !std::mem::replace(led, true) {
            tracing::info!("leading as {}, by {}", self.candidate, self.key);
            elected();
        }
        sleep_until(sent + self.duration * 2 / 15).await;
        Ok(())
    }

    /// Watches until the Lease is free or has run out.
    async fn follow(&self, seen: &mut Sighting, expiry: Instant) -> Result<(), ApiError> {
        let opening = Watch::one(&self.api, &self.key, &seen.version);
        let mut watch = timeout_at(expiry, opening).await.map_err(ApiError::unanswered)??;
        while let Some(expiry) = self.taken_until(seen) {
            let Ok(event) = timeout_at(expiry, watch.next()).await else { break };
            let event = event?.ok_or_else(|| ApiError::unanswered("the watch has ended"))?;
            let lease = serde_json::from_str(event.object().json());
            self.see(seen, &lease.map_err(ApiError::unanswered)?);
        }
        Ok(())
    }

    fn see(&self, seen: &mut Sighting, lease: &Value) {
        let version = json::text(&lease["metadata"]["resourceVersion"]);
        let holder = json::text(&lease["spec"]["holderIdentity"]);
        if version == seen.version {
            return;
        }
        if ![&*seen.holder, &*self.candidate, ""].contains(&holder) {
            tracing::info!("standing by, as {} holds {}", holder.escape_debug(), self.key);
        }
        let seconds = lease["spec"]["leaseDurationSeconds"].as_u64();
        let expiry = Instant::now().checked_add(seconds.map_or(self.duration, Duration::from_secs));
        *seen = Sighting { version: version.into(), holder: holder.into(), expiry };
    }

    /// When another's hold ends, if another holds it.
    fn taken_until(&self, seen: &Sighting) -> Option<Instant> {
        let anothers = !seen.holder.is_empty() && seen.holder != self.candidate;
        seen.expiry.filter(|expiry| anothers && Instant::now() < *expiry)
    }

    fn notice_loss(&self, led: &mut bool) {
        if *led && !self.api.gate().is_open() {
            *led = false;
            tracing::warn!("no longer leading, as {} was not renewed in time", self.key);
        }
    }

    /// The Lease with this host as its holder. Its version, if it has one, guards the write.
    fn claim(&self, lease: Option<Value>) -> Value {
        let now = format!("{:.6}", jiff::Timestamp::now());
        let mut lease = lease.unwrap_or_else(|| self.key.stub());
        let spec = &mut lease["spec"];
        if spec["holderIdentity"] != *self.candidate {
            let transitions = spec["leaseTransitions"].as_u64().map_or(0, |count| count + 1);
            *spec = json!({
                "holderIdentity": self.candidate,
                "acquireTime": now,
                "leaseTransitions": transitions,
            });
        }
        spec["renewTime"] = now.into();
        spec["leaseDurationSeconds"] = self.duration.as_secs().into();
        lease
    }

    async fn read(&self) -> Result<Option<Value>, ApiError> {
        self.promptly(self.api.get_value(&self.key.path())).await
    }

    async fn write(&self, lease: &Value) -> Result<Value, ApiError> {
        let (method, path) = match lease["metadata"]["resourceVersion"].is_null() {
            true => (Method::POST, self.key.kind.path(self.key.name.namespace())),
            false => (Method::PUT, self.key.path()),
        };
        let request = self.api.request(method, &path, JSON, lease.to_string().into());
        serde_json::from_slice(&self.promptly(request).await?).map_err(ApiError::unanswered)
    }

    /// A request that hangs must leave time for another before the write gate shuts.
    async fn promptly<T>(
        &self,
        request: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        let late = |_| Err(ApiError::unanswered("the API server did not answer in time"));
        timeout(self.duration / 3, request).await.unwrap_or_else(late)
    }
}
