//! What a preflight found. Every text in it is masked.

use std::collections::BTreeSet;
use std::fmt;

use pintle_model::entry::Entry;
use pintle_model::key::Key;
use serde::{Deserialize, Serialize};

use super::{Depth, Field, Preflight};

/// How many things a message names.
pub(super) const NAMED: usize = 3;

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
    /// The stored values that installing its CRDs would drop.
    pub pruned: Vec<String>,
    /// The namespaces whose trust some parent relies on, and that the revision does not trust.
    pub untrusted: BTreeSet<String>,
    /// What could not be looked at, besides single parents.
    pub gaps: Vec<String>,
    /// The parents that are not unchanged.
    pub parents: Vec<Finding>,
    /// Some revision has served a parent before, or may have.
    #[serde(skip)]
    pub(crate) is_upgrade: bool,
    #[serde(skip)]
    pub(crate) affected: Vec<Affected>,
    /// The parents that rely on the `untrusted` namespaces.
    #[serde(skip)]
    pub(crate) cut_off: Vec<Entry>,
}

/// A parent that has been served, and whose objects the new revision would change.
#[derive(Debug)]
pub(crate) struct Affected {
    pub key: Key,
    pub entry: Entry,
    pub is_healthy: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Counts {
    pub unchanged_parents: usize,
    pub changed_parents: usize,
    pub failing_parents: usize,
    pub unchecked_parents: usize,
    pub skipped_parents: usize,

    pub created: usize,
    pub updated: usize,
    pub deleted: usize,
    pub recreated: usize,
    /// Those of the deleted and recreated that the plugin calls routine.
    pub routine: usize,
    pub restarts: usize,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.unchanged_parents += other.unchanged_parents;
        self.changed_parents += other.changed_parents;
        self.failing_parents += other.failing_parents;
        self.unchecked_parents += other.unchecked_parents;
        self.skipped_parents += other.skipped_parents;
        self.created += other.created;
        self.updated += other.updated;
        self.deleted += other.deleted;
        self.recreated += other.recreated;
        self.routine += other.routine;
        self.restarts += other.restarts;
    }
}

impl Counts {
    /// The objects that count against the deletion budget and the brake.
    pub fn lost(&self) -> usize {
        (self.deleted + self.recreated).saturating_sub(self.routine)
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    #[serde(flatten, serialize_with = "identify")]
    pub parent: Key,
    pub verdict: Verdict,
    /// Why it is failing, unchecked or skipped, or what it would wait for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    pub changes: Vec<Change>,
    /// The former operator's children that the plugin does not want, and that stay.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_behind: Vec<String>,
    /// What the new revision says of the parent, and the old one does not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<String>,
    /// The new revision fails on it or waits, and no user has paused it.
    #[serde(skip)]
    pub stops_short: bool,
    #[serde(skip)]
    pub(super) is_served: bool,
    #[serde(skip)]
    pub(super) relies_on: BTreeSet<String>,
    /// The parent, and whether it is healthy as it stands.
    #[serde(skip)]
    pub(super) before: Option<(Entry, bool)>,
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
    /// The plugin does not get as far as its objects, so a change to them would not be seen.
    Skipped,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub action: Verb,
    #[serde(flatten, serialize_with = "identify")]
    pub object: Key,
    /// As `object`, and not masked: it must never be shown.
    #[serde(skip)]
    pub key: Key,
    /// Whether a workload's Pods would be replaced.
    pub restarts: bool,
    /// Whether the plugin calls it routine to delete the object.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub routine: bool,
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Create,
    Update,
    Delete,
    Recreate,
    Evict,
    /// An effect.
    Request,
    /// To another cluster.
    Send,
    /// The parent's own.
    Status,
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
            pruned: Vec::new(),
            untrusted: BTreeSet::new(),
            gaps: Vec::new(),
            parents: Vec::new(),
            is_upgrade: old.is_some(),
            affected: Vec::new(),
            cut_off: Vec::new(),
        }
    }

    /// Takes in the report on another host's parents.
    pub fn absorb(&mut self, other: Self) {
        self.counts += other.counts;
        self.is_upgrade |= other.is_upgrade;
        self.parents.extend(other.parents);
        self.untrusted.extend(other.untrusted);
        for (ours, theirs) in [
            (&mut self.more_access, other.more_access),
            (&mut self.unserved, other.unserved),
            (&mut self.pruned, other.pruned),
            (&mut self.gaps, other.gaps),
        ] {
            ours.retain(|it| !theirs.contains(it));
            ours.extend(theirs);
        }
    }

    pub(super) fn note_gap(&mut self, gap: String) {
        if !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
    }

    pub(super) fn note_reliance(&mut self, finding: &mut Finding) {
        if let Some((entry, is_healthy)) =
            finding.before.as_mut().filter(|_| !finding.relies_on.is_empty())
        {
            self.cut_off.push(entry.clone());
            // It cannot show that the revision is good.
            *is_healthy = false;
        }
        self.untrusted.append(&mut finding.relies_on);
    }

    pub(super) fn add(&mut self, mut finding: Finding, depth: Depth) {
        let counts = &mut self.counts;
        *match finding.verdict {
            Verdict::Unchanged => &mut counts.unchanged_parents,
            Verdict::Changed => &mut counts.changed_parents,
            Verdict::Failing => &mut counts.failing_parents,
            Verdict::Unchecked => &mut counts.unchecked_parents,
            Verdict::Skipped => &mut counts.skipped_parents,
        } += 1;
        let count =
            |verb: Verb| finding.changes.iter().filter(|change| change.action == verb).count();
        counts.created += count(Verb::Create);
        counts.updated += count(Verb::Update) + count(Verb::Send) + count(Verb::Request);
        counts.deleted += count(Verb::Delete) + count(Verb::Evict);
        counts.recreated += count(Verb::Recreate);
        counts.routine += finding.changes.iter().filter(|change| change.routine).count();
        counts.restarts += finding.changes.iter().filter(|change| change.restarts).count();
        if depth == Depth::Fields {
            return self.parents.extend((finding.verdict != Verdict::Unchanged).then_some(finding));
        }
        let is_changed = finding.changes.iter().any(|change| change.action != Verb::Status);
        if let Some((entry, is_healthy)) =
            finding.before.take().filter(|_| is_changed && finding.is_served)
        {
            self.affected.push(Affected { key: finding.parent.clone(), entry, is_healthy });
        }
        finding.changes.retain(Change::loses);
        if (finding.is_served && matches!(finding.verdict, Verdict::Failing | Verdict::Unchecked))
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

impl Finding {
    pub(super) fn new(parent: Key, is_served: bool) -> Self {
        let (cause, changes, left_behind, events, stops_short, relies_on, before) =
            Default::default();
        let verdict = Verdict::Unchanged;
        Self {
            parent,
            verdict,
            cause,
            changes,
            left_behind,
            events,
            stops_short,
            is_served,
            relies_on,
            before,
        }
    }

    pub fn was_healthy(&self) -> bool {
        self.before.as_ref().is_some_and(|(_, is_healthy)| *is_healthy)
    }
}

impl Change {
    pub(super) fn deletes(&self) -> bool {
        matches!(self.action, Verb::Delete | Verb::Recreate | Verb::Evict)
    }

    pub(super) fn loses(&self) -> bool {
        self.deletes() && !self.routine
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
        if self.skipped_parents > 0 {
            write!(f, ", {} skipped", self.skipped_parents)?;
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
