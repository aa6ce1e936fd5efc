//! What a preflight found, and whether that holds a revision. Every text in it is masked.

use std::fmt;

use pintle_model::json;
use pintle_model::key::Key;
use serde::{Deserialize, Serialize};

use super::{Depth, Field, Preflight};

/// How many things a message names.
const NAMED: usize = 3;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub plugin: String,
    pub version: String,
    pub revision: String,
    /// The revision that it ran beside.
    pub old_revision: Option<String>,
    pub counts: Counts,
    pub more_access: Vec<String>,
    /// The CRDs, versions and fields that the revision needs and the cluster lacks.
    pub unserved: Vec<String>,
    /// What could not be looked at, besides single parents.
    pub gaps: Vec<String>,
    /// The parents that are not unchanged.
    pub parents: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Counts {
    pub unchanged_parents: usize,
    pub changed_parents: usize,
    pub failing_parents: usize,
    pub unchecked_parents: usize,

    pub created: usize,
    pub updated: usize,
    pub deleted: usize,
    pub recreated: usize,
    pub restarts: usize,
}

impl Counts {
    /// The objects that count against the deletion budget and the brake.
    pub fn lost(&self) -> usize {
        self.deleted + self.recreated
    }
}

#[derive(Debug, Serialize)]
pub struct Finding {
    #[serde(flatten, serialize_with = "identify")]
    pub parent: Key,
    pub verdict: Verdict,
    /// Why it is failing or unchecked, or what it would start to wait for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Unchanged,
    Changed,
    /// The new revision fails, and the old one does not.
    Failing,
    /// The cluster did not answer a read.
    Unchecked,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub action: Verb,
    #[serde(flatten, serialize_with = "identify")]
    pub object: Key,
    /// Whether a workload's Pods would be replaced.
    pub restarts: bool,
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Create,
    Update,
    Delete,
    Recreate,
    /// To another cluster.
    Send,
    /// The parent's own.
    Status,
}

/// Why a revision may not go ahead unasked.
#[derive(Debug, PartialEq)]
pub struct Objection {
    pub reason: &'static str,
    pub message: String,
    /// It may end with no change to the spec.
    pub passing: bool,
}

impl Report {
    pub(super) fn new(Preflight { old, new, .. }: &Preflight) -> Self {
        Self {
            plugin: new.name().into(),
            version: new.description.version.clone(),
            revision: new.revision.clone(),
            old_revision: old.as_ref().map(|old| old.revision.clone()),
            counts: Counts::default(),
            more_access: Vec::new(),
            unserved: Vec::new(),
            gaps: Vec::new(),
            parents: Vec::new(),
        }
    }

    /// What a host would hold the revision for, access aside. With no old revision, which goes on
    /// serving meanwhile, only deletions are worse than running nothing.
    pub fn objection(&self, deletion_budget: u32) -> Option<Objection> {
        let failing = self.first(Verdict::Failing).map(|first| {
            let message = format!(
                "it fails on {} where the running revision does not ({first})",
                plural(self.counts.failing_parents, "parent")
            );
            Objection { reason: "Fails", message, passing: false }
        });
        let unserved = (!self.unserved.is_empty()).then(|| {
            let message = format!(
                "it needs what the cluster does not serve ({}), which `pintle crds` prints",
                some_of(&self.unserved, self.unserved.len())
            );
            Objection { reason: "CrdOutdated", message, passing: true }
        });
        let compared = [failing, unserved, self.incomplete()]
            .into_iter()
            .filter(|_| self.old_revision.is_some());
        [self.deletions(deletion_budget)].into_iter().chain(compared).flatten().reduce(
            |all, next| Objection {
                message: format!("{}; {}", all.message, next.message),
                passing: all.passing && next.passing,
                ..all
            },
        )
    }

    pub(crate) fn objection_to_rollback(&self, deletion_budget: u32) -> Option<Objection> {
        self.deletions(deletion_budget).or_else(|| self.incomplete())
    }

    fn deletions(&self, budget: u32) -> Option<Objection> {
        let count = self.counts.lost();
        let lost = self
            .parents
            .iter()
            .flat_map(|finding| &finding.changes)
            .filter(|change| change.loses());
        let lost: Vec<_> = lost.take(NAMED).map(|change| change.object.to_string()).collect();
        (count > budget as usize).then(|| {
            let (objects, lost) = (plural(count, "object"), some_of(&lost, count));
            let message = format!("it would delete or recreate {objects} ({lost}), and the deletion budget is {budget}");
            Objection { reason: "Deletes", message, passing: false }
        })
    }

    fn incomplete(&self) -> Option<Objection> {
        let cause = self.gaps.first().cloned().or_else(|| self.first(Verdict::Unchecked))?;
        Some(Objection {
            reason: "Unchecked",
            message: format!("it could not be checked in full ({cause})"),
            passing: true,
        })
    }

    fn first(&self, verdict: Verdict) -> Option<String> {
        let Finding { parent, cause, .. } =
            self.parents.iter().find(|finding| finding.verdict == verdict)?;
        Some(format!("{parent}: {}", json::shorten(cause.as_deref()?, 500)))
    }

    pub(super) fn note_gap(&mut self, gap: String) {
        if !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
    }

    pub(super) fn add(&mut self, mut finding: Finding, depth: Depth) {
        let counts = &mut self.counts;
        *match finding.verdict {
            Verdict::Unchanged => &mut counts.unchanged_parents,
            Verdict::Changed => &mut counts.changed_parents,
            Verdict::Failing => &mut counts.failing_parents,
            Verdict::Unchecked => &mut counts.unchecked_parents,
        } += 1;
        let count =
            |verb: Verb| finding.changes.iter().filter(|change| change.action == verb).count();
        counts.created += count(Verb::Create);
        counts.updated += count(Verb::Update) + count(Verb::Send);
        counts.deleted += count(Verb::Delete);
        counts.recreated += count(Verb::Recreate);

        counts.restarts += finding.changes.iter().filter(|change| change.restarts).count();
        if depth == Depth::Fields {
            return self.parents.extend((finding.verdict != Verdict::Unchanged).then_some(finding));
        }
        finding.changes.retain(Change::loses);
        if matches!(finding.verdict, Verdict::Failing | Verdict::Unchecked)
            || !finding.changes.is_empty()
        {
            // The first by name, so that a second run words its message the same.
            let verdict = finding.verdict;
            self.parents.insert(
                self.parents.partition_point(|other| other.parent < finding.parent),
                finding,
            );
            let mut seen = 0;
            self.parents.retain(|other| {
                seen += usize::from(other.verdict == verdict);
                other.verdict != verdict || seen <= NAMED
            });
        }
    }

    pub(super) fn sorted(mut self) -> Self {
        self.parents.sort_by(|a, b| a.parent.cmp(&b.parent));
        self
    }
}

impl Objection {
    pub fn to_access(more: &[String]) -> Option<Self> {
        let message = format!("it asks for more access ({})", more.join(", "));
        (!more.is_empty()).then(|| Self {
            reason: "MoreAccess",
            message: json::shorten(&message, 2000),
            passing: false,
        })
    }

    pub(crate) fn to_unknown_access() -> Self {
        let message =
            "the revision before it cannot be loaded, so it may ask for more access than that had"
                .into();
        Self { reason: "MoreAccess", message, passing: false }
    }
}

impl Change {
    fn loses(&self) -> bool {
        matches!(self.action, Verb::Delete | Verb::Recreate)
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            unchanged_parents,
            changed_parents,
            failing_parents,
            created,
            updated,
            deleted,
            recreated,
            restarts,
            ..
        } = self;
        write!(
            f,
            "parents: {unchanged_parents} unchanged, {changed_parents} changed, {failing_parents} failing"
        )?;
        if self.unchecked_parents > 0 {
            write!(f, ", {} unchecked", self.unchecked_parents)?;
        }
        write!(
            f,
            "; objects: {created} created, {updated} updated, {deleted} deleted, {recreated} recreated"
        )?;
        write!(f, "; workloads that restart: {restarts}")
    }
}

fn identify<S: serde::Serializer>(key: &Key, serializer: S) -> Result<S::Ok, S::Error> {
    let (kind, name) = (&key.kind, &key.name);
    let parts = [
        ("apiVersion", &*kind.api_version),
        ("kind", &kind.kind),
        ("namespace", name.namespace()),
        ("name", name.name()),
    ];
    serializer.collect_map(parts.into_iter().filter(|(_, value)| !value.is_empty()))
}

fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn some_of(names: &[String], total: usize) -> String {
    let named = &names[..names.len().min(NAMED)];
    let rest = if total > named.len() {
        format!(" and {} more", total - named.len())
    } else {
        String::new()
    };
    named.join(", ") + &rest
}
