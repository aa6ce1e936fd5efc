//! One pass over one parent: evaluate, write, tell the user, and decide when to come back.

mod evaluate;
mod execute;
mod fight;
mod memory;
mod session;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use evaluate::History;
pub use evaluate::{Decision, Evaluation};
pub(crate) use evaluate::{consult, evaluate, survey};
use execute::{Execution, Progress};
pub(crate) use memory::Memory;
use pintle_sandbox::{Level, Outcome};
pub(crate) use session::Session;
pub use session::{Read, Trail};
use tokio::time::Instant;
use writer::Writer;
pub(crate) use writer::is_immutable;

use crate::brake::Brake;
use crate::engine::Shared;
use crate::key::Key;
use crate::plan::{Notice, Parent};
use crate::plugin::{Controller, Plugin};
use crate::queue::Ticket;
use crate::tasks::lock;

/// How often a plugin that asked `allows` is called, as no watch can tell when the answer changes.
const REVIEW_MILLISECONDS: u64 = 300_000;
/// A pass that writes, and asks for the next sooner than this, counts as having brought it.
const ECHO_MILLISECONDS: u64 = 500;
/// Conflicts in a row that are retried at once.
const FREE_CONFLICTS: u32 = 8;

/// What came of a pass. Its texts are masked.
#[derive(Clone, Debug)]
pub struct Report {
    pub plugin: String,
    pub revision: String,
    pub controller: Arc<str>,
    pub guest: bool,
    pub parent: Key,
    pub ending: Ending,
    /// The parent's `status.conditions` when the pass began.
    pub conditions: serde_json::Value,
    /// The writes that stand refused.
    pub refusals: Vec<Refusal>,
    /// Each write made, with what it was for: `create`, `update`, `delete`, `status` and so on.
    pub written: Vec<(Key, &'static str)>,
    /// Objects that were found to need no write.
    pub skipped: usize,
    /// None if the plugin was not called.
    pub cpu: Option<Duration>,
    /// In the queue, before the pass began.
    pub waited: Duration,
    pub duration: Duration,
    pub healthy: bool,
    /// When the host will try again by itself, on tokio's clock.
    pub retry: Option<Duration>,
    /// When the plugin wants to be called again, on the engine's clock.
    pub wake_at: Option<u64>,
}

#[derive(Clone, Debug)]
pub enum Ending {
    Answered(Outcome),
    Failed(Failure),
    /// Something changed under the pass, and another follows.
    Stale,
    /// Its passes keep bringing another, so this one was put off.
    Postponed,
    /// The parent no longer exists, or is no longer this controller's.
    Gone,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// The plugin trapped, or went beyond a limit.
    #[error("{0}")]
    Trap(String),
    /// What it returned is malformed or beyond its access.
    #[error("the plugin's output is refused: {0}")]
    Output(String),
    /// A read or a write could not be done.
    #[error("{0}")]
    Cluster(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub key: Key,
    /// The key as it may be shown.
    pub name: String,
    pub code: u16,
    pub message: String,
}

impl Report {
    pub(crate) fn new(
        plugin: &Plugin,
        controller: &Controller,
        parent: Key,
        ending: Ending,
    ) -> Self {
        Self {
            plugin: plugin.name().into(),
            revision: plugin.revision.clone(),
            controller: controller.name.clone(),
            guest: controller.guest,
            parent,
            ending,
            conditions: serde_json::Value::Null,
            refusals: Vec::new(),
            written: Vec::new(),
            skipped: 0,
            cpu: None,
            waited: Duration::ZERO,
            duration: Duration::ZERO,
            healthy: false,
            retry: None,
            wake_at: None,
        }
    }

    /// What went wrong, each with the reason of its Event.
    pub fn problems(&self) -> Vec<(&'static str, String)> {
        let ending = match &self.ending {
            Ending::Answered(Outcome::Invalid(cause)) => Some(("Invalid", cause.clone())),
            Ending::Answered(Outcome::Failed(cause)) | Ending::Failed(Failure::Cluster(cause)) => {
                Some(("ReconcileFailed", cause.clone()))
            }
            Ending::Failed(failure) => Some(("PluginFailed", failure.to_string())),
            _ => None,
        };
        let refused = self
            .refusals
            .iter()
            .map(|Refusal { name, message, .. }| ("WriteRefused", format!("{name}: {message}")));
        ending.into_iter().chain(refused).collect()
    }
}

pub(crate) struct Pass<'a> {
    pub engine: &'a Arc<Shared>,
    pub plugin: &'a Arc<Plugin>,
    pub controller: &'a Controller,
    pub parent: &'a Parent,
    pub ticket: &'a Ticket,
    pub brake: &'a Brake,
}

impl Pass<'_> {
    pub async fn run(&self, memory: &mut Memory) -> Report {
        let Self { engine, plugin, controller, parent, ticket, .. } = *self;
        let mut report = Report::new(plugin, controller, parent.key.clone(), Ending::Postponed);
        report.conditions = parent.status["conditions"].clone();
        let generation = parent.metadata["generation"].as_u64();
        if std::mem::replace(&mut memory.generation, generation)
            .is_some_and(|old| Some(old) != generation)
        {
            memory.edited = Some((Instant::now(), plugin.revision.clone()));
        }
        if memory.left.as_ref().is_none_or(|(substance, revision)| {
            *substance != parent.entry.substance || *revision != plugin.revision
        }) {
            (memory.echoes, memory.failures) = Default::default();
        }
        if let Some(pause) = memory.echo_pause() {
            report.retry = Some(pause);
            return report;
        }

        let moment = engine.moment();
        let history = History { proofs: &memory.proofs, refusals: &memory.refusals };
        let evaluation = ticket.compute(Box::pin(async {
            engine.cache.resubscribe(parent.mark, Some(ticket.clone()));
            evaluate(engine, plugin, controller, parent, moment, Some(history)).await
        }));
        let Evaluation { trail, logs, cpu, result } = evaluation.await;
        logs.iter().for_each(|(level, line)| self.log(*level, line));
        report.cpu = cpu;
        memory.left = Some((parent.entry.substance, plugin.revision.clone()));
        let mut notices = match result {
            Ok(decision) => {
                let reviews = trail
                    .reads
                    .iter()
                    .any(|read| matches!(read, Read::Allows { .. }))
                    .then_some(REVIEW_MILLISECONDS);
                let delay = decision.intent.wake_after.into_iter().chain(reviews).min();
                // Even a plugin that asks for no delay at all leaves the others some time.
                report.wake_at = delay.map(|delay| moment.now.saturating_add(delay.max(100)));
                self.write(decision, &trail, memory, &mut report).await
            }
            Err(failure) => {
                report.ending = Ending::Failed(failure);
                Vec::new()
            }
        };

        let stale = matches!(report.ending, Ending::Stale);
        let failed =
            matches!(report.ending, Ending::Failed(_) | Ending::Answered(Outcome::Failed(_)));
        // A name that is taken, or a kind that is absent, is subscribed to. Other refusals can pass unseen.
        let refused = report.refusals.iter().any(|refusal| refusal.code != 409);
        memory.conflicts = if stale { memory.conflicts + 1 } else { 0 };
        if failed || refused || memory.conflicts > FREE_CONFLICTS {
            report.retry = report.retry.into_iter().chain([memory.backoff()]).min();
            memory.failures += 1;
        } else if stale {
            report.retry = Some(Duration::ZERO);
        } else {
            memory.failures = 0;
        }
        let again = report.retry == Some(Duration::ZERO) && !stale;
        let soon =
            report.wake_at.is_some_and(|at| at <= moment.now.saturating_add(ECHO_MILLISECONDS));
        match report
            .written
            .last()
            .filter(|_| soon || ticket.queue.is_wanted(&ticket.job))
            .map(|(key, _)| key)
            .or(again.then_some(&parent.key))
        {
            Some(key) if memory.echo() => {
                let message = format!(
                    "each pass changes {key} and so brings another; passes are now slowed down"
                );
                notices.push(Notice { warning: true, reason: "Unsettled".into(), message });
            }
            None if !stale => memory.echoes = Default::default(),
            _ => {}
        }

        let problems = report.problems().into_iter().take(crate::events::MAX_PER_PASS);
        notices.extend(problems.map(|(reason, message)| Notice {
            warning: true,
            reason: reason.into(),
            message,
        }));
        let partial = stale || matches!(report.ending, Ending::Failed(_));
        for Notice { warning, reason, message } in
            engine.events.tell(plugin.name(), parent, notices, partial, &mut memory.told)
        {
            self.log(
                if warning { Level::Warn } else { Level::Debug },
                &format!("{reason}: {message}"),
            );
        }
        report
    }

    async fn write(
        &self,
        decision: Decision,
        trail: &Trail,
        memory: &mut Memory,
        report: &mut Report,
    ) -> Vec<Notice> {
        let Self { engine, plugin, parent, ticket, brake, .. } = *self;
        let writer = Writer {
            cache: &engine.cache,
            plugin,
            parent,
            ticket,
            sender: &engine.options.sender,
            mask: &trail.mask,
            spared: !parent.entry.terminating && brake.spares(plugin, parent.uid()),
            ledger: Default::default(),
        };
        let progress =
            Execution { writer: &writer, brake, trail, memory, progress: Progress::default() }
                .run(&decision)
                .await;
        let ledger = std::mem::take(&mut *lock(&writer.ledger));
        if let Some(entry) = ledger.latest.get(&parent.key) {
            memory.left = Some((entry.substance, plugin.revision.clone()));
        }
        for (key, verb) in &ledger.written {
            self.log(
                if *verb == "status" { Level::Debug } else { Level::Info },
                &format!("{verb} {key}"),
            );
        }

        let Decision { outcome, intent, .. } = decision;
        let whole = progress.is_whole();
        report.healthy = whole && intent.healthy.unwrap_or(matches!(outcome, Outcome::Complete));
        (report.written, report.skipped, report.retry) =
            (ledger.written, progress.skipped, progress.deferred);
        report.ending = match progress.failure {
            Some(cause) => Ending::Failed(Failure::Cluster(cause)),
            None if progress.stale => Ending::Stale,
            None => {
                memory.refusals = progress.refusals;
                report.refusals.clone_from(&memory.refusals);
                match progress.awaited.first() {
                    Some(key) if matches!(outcome, Outcome::Complete) => {
                        Ending::Answered(Outcome::Waiting(format!("{key} is being deleted")))
                    }
                    _ => Ending::Answered(outcome),
                }
            }
        };
        if let Ending::Answered(Outcome::Waiting(what)) = &report.ending {
            self.log(Level::Debug, &format!("waiting: {what}"));
        }
        intent.events.into_iter().chain(progress.notices).collect()
    }

    fn log(&self, level: Level, line: &str) {
        let (plugin, parent) = (self.plugin.name(), &self.parent.key);
        // Escaped, so that nobody's text can pass for a line of the log.
        let line =
            if line.contains(char::is_control) { &line.escape_debug().to_string() } else { line };
        match level {
            Level::Debug => tracing::debug!(plugin, %parent, "{line}"),
            Level::Info => tracing::info!(plugin, %parent, "{line}"),
            Level::Warn => tracing::warn!(plugin, %parent, "{line}"),
            Level::Error => tracing::error!(plugin, %parent, "{line}"),
        }
    }
}
