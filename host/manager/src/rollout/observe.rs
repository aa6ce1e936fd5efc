//! Fills in what a record only reports: health, pauses, the brake, and watches that fail.

use std::collections::BTreeSet;
use std::time::Duration;

use pintle_engine::{Engine, Plugin, Routing};
use tokio::time::Instant;

use super::canary::members;
use super::record::{Observed, Record};
use super::resource;
use super::revisions::Running;
use super::step::Member;

/// How often health, the brake and whatever failed are looked at.
pub(super) const TICK: Duration = Duration::from_secs(2);
/// How many paused parents the status names.
const NAMED: usize = 5;

pub(super) struct Observer {
    engine: Engine,
    /// When health was last counted. Before that, not every parent had been reconciled.
    counted: Option<Instant>,
}

impl Observer {
    pub fn new(engine: Engine) -> Self {
        Self { engine, counted: None }
    }

    /// Health is counted once in a [`TICK`], unless the rollout has `moved`, and only if there is
    /// a Plugin to show it in.
    pub async fn fill_in(
        &mut self,
        draft: &mut Record,
        running: &Running,
        is_shown: bool,
        moved: bool,
    ) {
        let engine = &self.engine;
        draft.running = running.main().is_some();
        let own = resource::kind();
        let kinds: BTreeSet<_> =
            running.plugins().flat_map(|it| it.kinds()).chain([&own]).collect();
        draft.observed.failing_watches =
            kinds.into_iter().filter_map(|it| engine.cache().failure(it)).collect();
        let Some(main) = running.main() else {
            (draft.brake, draft.observed.healthy_parents) = (None, 0);
            return;
        };
        if let Some(runtime) = engine.runtime(main.name()) {
            runtime.brake().refresh(main, is_shown || draft.brake.is_some()).await;
            draft.brake = runtime.brake().engaged();
        }
        let is_fresh = self.counted.is_some_and(|it| !moved && it.elapsed() < TICK);
        if is_fresh || draft.suspended || !(is_shown || draft.recovering.is_some()) {
            return;
        }
        // Parents that cannot be listed are still there, and not known to be healthy.
        let Ok(members) = members(engine, main).await else {
            draft.observed.healthy_parents = 0;
            return;
        };
        let baseline = if running.stable.is_some() { &main.revision } else { Routing::LIVE };
        if draft.rolling().is_none() {
            draft.recovering.take_if(|step| step.tally(baseline, &members).len() == 0);
        }
        // A restart must not show as a fleet that fell ill.
        if self.counted.is_some()
            || draft.observed.parents == 0
            || members.iter().all(|it| it.standing.is_some())
        {
            count(&mut draft.observed, main, &members);
            self.counted = Some(Instant::now());
        }
    }
}

fn count(observed: &mut Observed, plugin: &Plugin, members: &[Member]) {
    let is_paused = |member: &&Member| member.standing.as_ref().is_some_and(|it| it.paused);
    let (paused, mut active): (Vec<_>, Vec<_>) = members.iter().partition(is_paused);
    active.retain(|member| plugin.controller(&member.job.controller).is_some_and(|it| !it.guest));
    observed.parents = active.len();
    observed.healthy_parents =
        active.iter().flat_map(|it| &it.standing).filter(|it| it.healthy).count();
    observed.paused_parents = paused.len();
    observed.paused = paused.iter().take(NAMED).map(|member| member.key.to_string()).collect();
}
