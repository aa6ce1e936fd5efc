//! Fills in what a record only reports: health, the brake, and watches that fail.

use std::collections::BTreeSet;
use std::time::Duration;

use pintle_engine::Engine;
use tokio::time::Instant;

use super::canary::members;
use super::order::Order;
use super::record::Record;
use super::resource;
use super::revisions::Running;

/// How often health, the brake and whatever failed are looked at.
pub(super) const TICK: Duration = Duration::from_secs(2);

pub(super) struct Observer {
    engine: Engine,
    /// When health was last counted. Before that, not every parent had been reconciled.
    counted: Option<Instant>,
}

impl Observer {
    pub fn new(engine: Engine) -> Self {
        Self { engine, counted: None }
    }

    /// Health is counted once in a [`TICK`], unless the rollout has `moved`.
    pub async fn fill_in(
        &mut self,
        draft: &mut Record,
        order: &Order,
        running: &Running,
        moved: bool,
    ) {
        let engine = &self.engine;
        draft.namespaces.clone_from(&engine.options().namespaces);
        draft.observed_generation = order.generation;
        draft.running = running.stable.is_some();
        let own = resource::kind();
        let kinds: BTreeSet<_> =
            running.plugins().flat_map(|it| it.kinds()).chain([&own]).collect();
        draft.failing_watches =
            kinds.into_iter().filter_map(|it| engine.cache().failure(it)).collect();
        let Some(stable) = running.stable.as_ref().map(|stable| &stable.plugin) else {
            (draft.brake, draft.healthy_parents) = (None, 0);
            return;
        };
        if let Some(runtime) = engine.runtime(stable.name()) {
            runtime.brake().refresh(stable, order.uid.is_some()).await;
            draft.brake = runtime.brake().engaged();
        }
        if order.uid.is_none() || self.counted.is_some_and(|it| !moved && it.elapsed() < TICK) {
            return;
        }
        // Parents that cannot be listed are still there, and not known to be healthy.
        let Ok(mut members) = members(engine, stable).await else {
            draft.healthy_parents = 0;
            return;
        };
        members
            .retain(|member| stable.controller(&member.job.controller).is_some_and(|it| !it.guest));
        // A restart must not show as a fleet that fell ill.
        if self.counted.is_some()
            || draft.parents == 0
            || members.iter().all(|it| it.standing.is_some())
        {
            draft.parents = members.len();
            draft.healthy_parents =
                members.iter().flat_map(|member| &member.standing).filter(|it| it.healthy).count();
            self.counted = Some(Instant::now());
        }
    }
}
