//! One run of a case: each step acts, lets the host settle, and checks.

mod act;
mod check;
mod free;
mod latent;
mod ready;
mod values;
mod versions;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, bail};
use pintle_cluster::clock::Clock;
use pintle_model::spec::Spec;

use self::write::Manner;
use crate::case::{Case, Step};
use crate::cluster::Cluster;
use crate::harness::Harness;
use crate::host::{Disturbance, Host, Journal, outcome};
use crate::name::{Id, Objects};
use crate::subject::Subject;

#[derive(Clone, Copy)]
pub struct Mode<'a> {
    pub seed: u64,
    pub disturbance: Disturbance,
    /// Whether expectations and the free checks apply.
    pub checked: bool,
    /// How the steps ended undisturbed. A run that is given these has only so many.
    pub calm: Option<&'a [Still]>,
}

impl Mode<'_> {
    pub fn plain(seed: u64) -> Self {
        Self { seed, disturbance: Disturbance::None, checked: false, calm: None }
    }
}

/// How things stood at the end of a step.
pub struct Still {
    pub objects: Objects,
    pub sent: Objects,
    /// What the host wrote to in the step.
    pub written: BTreeSet<Id>,
    pub writes: usize,
    /// The word for each parent's last reconcile.
    pub outcomes: BTreeMap<Id, &'static str>,
    /// The parents whose status is the plugin's.
    pub parents: BTreeSet<Id>,
}

pub struct Run<'a> {
    pub case: &'a Case,
    pub cluster: Cluster,
    pub host: Host,
    harness: &'a Harness,
    subject: Arc<Subject>,
    spec: Spec,
    clock: Clock,
    /// Whether the host may start before it has heard of all that the step has done.
    races: bool,
    /// What admission and the server have said of the step's own writes.
    denials: Vec<String>,
    warnings: Vec<String>,
}

impl Harness {
    /// One run in memory.
    pub(crate) fn play(&self, case: &Case, mode: Mode) -> anyhow::Result<Vec<Still>> {
        self.in_memory(mode.seed, async |cluster| Run::play(self, case, cluster, mode).await)
    }
}

impl<'a> Run<'a> {
    pub async fn play(
        harness: &'a Harness,
        case: &'a Case,
        cluster: Cluster,
        mode: Mode<'_>,
    ) -> anyhow::Result<Vec<Still>> {
        let mut run =
            Self::start(harness, case, cluster, Some(mode.seed), mode.disturbance).await?;
        let mut stills = Vec::new();
        for (i, step) in
            case.steps.iter().enumerate().take(mode.calm.map_or(usize::MAX, <[_]>::len))
        {
            // A result that is not complete leaves things as they were, so there the order in which
            // the host learns of a step's actions rightly matters.
            let completes =
                |calm: &[Still]| calm[i].outcomes.values().all(|word| *word == "complete");
            run.races = mode.disturbance.delays() && mode.calm.is_some_and(completes);
            stills.push(run.step(step, mode.checked).await.with_context(|| step.title(i))?);
        }
        Ok(stills)
    }

    /// Sets the stage. With no seed, the plugin's randomness is the system's.
    pub async fn start(
        harness: &'a Harness,
        case: &'a Case,
        cluster: Cluster,
        seed: Option<u64>,
        disturbance: Disturbance,
    ) -> anyhow::Result<Self> {
        let (subject, mut spec) =
            (harness.subject.clone(), act::configure(&harness.spec, &case.config));
        spec.trusted_namespaces =
            case.trusted_namespaces.clone().unwrap_or(spec.trusted_namespaces);
        spec.overrides = case.overrides.clone().unwrap_or(spec.overrides);
        spec.remote = case.remote.clone().unwrap_or(spec.remote);
        let plugin = subject.plugin(&spec).await.context("config")?;
        let clock =
            Clock::manual(case.now.as_millisecond().try_into().context("now is before 1970")?);
        cluster.set_time(clock.now());
        futures::future::try_join_all(subject.crds.iter().map(|crd| cluster.serve(crd))).await?;
        act::serve(&cluster, &subject, &case.serve).await?;
        for namespace in BTreeSet::from(["default", &case.namespace]) {
            cluster
                .ensure_namespace(namespace)
                .await
                .with_context(|| format!("namespace {namespace}"))?;
        }
        let forbid = case.forbid.iter().map(|name| {
            act::declared(&subject, name)?;
            name.decode()
        });
        let mut journal =
            Journal::new(&case.namespace, forbid.collect::<anyhow::Result<_>>()?, disturbance);
        (journal.answers, journal.server_version) =
            (case.http.clone(), case.server_version.clone());
        let options = pintle_engine::Options {
            host_namespace: case.host_namespace.clone(),
            namespaces: case.watch_namespaces.clone(),
            clock: clock.clone(),
            seed,
            ..Default::default()
        };
        let mut host = Host::start(cluster.clone(), plugin, journal, options)?;
        host.player = case.play.then(Default::default);
        let (denials, warnings) = Default::default();
        let mut run = Self {
            case,
            cluster,
            host,
            harness,
            subject,
            spec,
            clock,
            races: false,
            denials,
            warnings,
        };
        run.apply_all(&case.given, Manner::default()).await?;
        run.host.catch_up().await?;
        Ok(run)
    }

    pub async fn step(&mut self, step: &Step, checked: bool) -> anyhow::Result<Still> {
        let before = (self.host.objects.clone(), self.host.journal().sent.clone());
        self.host.journal().step = Default::default();
        (self.denials, self.warnings) = Default::default();
        self.act(step).await?;
        if !self.races {
            self.host.catch_up().await?;
        }
        self.host.settle().await?;
        let still = self.still();
        if checked {
            let mut faults = self.offences(step.expect.as_ref());
            if let Some(expect) = &step.expect {
                faults.extend(self.unmet(expect, &still, &before.0, &before.1).await?);
            }
            faults.extend(self.conversion_losses().await);
            if faults.is_empty() {
                faults = self.restlessness().await?;
            } else {
                faults.extend(self.explanations(&faults));
            }
            if !faults.is_empty() {
                bail!("\n{}", faults.join("\n"));
            }
        }
        Ok(still)
    }

    pub fn still(&self) -> Still {
        let journal = self.host.journal();
        let changed = journal.step.writes.iter().filter(|write| write.changed);
        let reports = || journal.reports.iter().map(|((id, _), last)| (id.clone(), &last.report));
        Still {
            objects: self.host.objects.clone(),
            sent: journal.sent.clone(),
            written: changed.map(|write| write.id.clone()).collect(),
            writes: journal.step.writes.len(),
            outcomes: reports().map(|(id, report)| (id, outcome(report).0)).collect(),
            parents: reports().filter(|(_, report)| !report.guest).map(|(id, _)| id).collect(),
        }
    }

    /// A parent that stopped short is the likeliest cause of whatever is wrong.
    fn explanations(&self, faults: &[String]) -> Vec<String> {
        let journal = self.host.journal();
        let notes = journal.reports.iter().filter_map(|((id, _), last)| {
            let (word, message) = outcome(&last.report);
            let told = faults.iter().any(|fault| fault.contains(&message));
            (!told).then(|| format!("note: {} is {word}: {message}", self.label(id)))
        });
        let unanswered =
            journal.step.unanswered.iter().map(|it| format!("note: `http` has no answer to {it}"));
        notes.take(5).chain(unanswered.take(5)).collect()
    }

    fn label(&self, id: &Id) -> String {
        id.label(&self.case.namespace)
    }
}
