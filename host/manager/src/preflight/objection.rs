//! Whether what a preflight found holds a revision.

use pintle_model::json;

use super::report::{Finding, NAMED, Report, Verdict};

/// Why a revision may not go ahead unasked.
#[derive(Debug, PartialEq)]
pub struct Objection {
    pub reason: &'static str,
    pub message: String,
    /// It may end with no change to the spec.
    pub passing: bool,
}

impl Objection {
    pub const MORE_ACCESS: &str = "MoreAccess";

    pub fn to_access(more: &[String]) -> Option<Self> {
        let message = format!("it asks for more access ({})", more.join(", "));
        (!more.is_empty()).then(|| Self {
            reason: Self::MORE_ACCESS,
            message: json::shorten(&message, 2000),
            passing: false,
        })
    }

    pub(crate) fn to_unknown_access() -> Self {
        let message =
            "the revision before it cannot be loaded, so it may ask for more access than that had"
                .into();
        Self { reason: Self::MORE_ACCESS, message, passing: false }
    }
}

impl Report {
    /// What a host would hold the revision for, access aside. At a first install, only a loss is
    /// worse than running nothing.
    pub fn objection(&self, deletion_budget: u32) -> Option<Objection> {
        let pruned = (!self.pruned.is_empty()).then(|| {
            let values = some_of(&self.pruned, self.pruned.len());
            let message = format!(
                "its CRDs would drop stored values for good ({values}); move or remove those first"
            );
            Objection { reason: "CrdPrunes", message, passing: true }
        });
        let failing = self.first(Verdict::Failing).map(|first| {
            let parents = plural(self.counts.failing_parents, "parent");
            let compared = if self.old_revision.is_some() {
                " where the running revision does not"
            } else {
                ""
            };
            let message = format!("it fails on {parents}{compared} ({first})");
            Objection { reason: "Fails", message, passing: false }
        });
        let unserved = (self.old_revision.is_some() && !self.unserved.is_empty()).then(|| {
            let message = format!(
                "it needs what the cluster does not serve ({}), which `pintle crds` prints",
                some_of(&self.unserved, self.unserved.len())
            );
            Objection { reason: "CrdOutdated", message, passing: true }
        });
        let incomplete = self.incomplete().filter(|_| self.is_upgrade);
        let all = [
            self.distrust(),
            self.deletions(deletion_budget),
            pruned,
            failing,
            unserved,
            incomplete,
        ];
        all.into_iter().flatten().reduce(|all, next| Objection {
            message: format!("{}; {}", all.message, next.message),
            passing: all.passing && next.passing,
            ..all
        })
    }

    pub(crate) fn objection_to_rollback(&self, deletion_budget: u32) -> Option<Objection> {
        self.deletions(deletion_budget).or_else(|| self.incomplete())
    }

    fn distrust(&self) -> Option<Objection> {
        let names = json::shorten(&Vec::from_iter(self.untrusted.iter().cloned()).join(", "), 2000);
        let message = format!(
            "it would cut off parents that reach beyond their own namespace; to keep them as they \
             are, add these to spec.trustedNamespaces: {names}"
        );
        (!names.is_empty()).then_some(Objection { reason: "Untrusted", message, passing: true })
    }

    pub fn deletions(&self, budget: u32) -> Option<Objection> {
        let count = self.counts.lost();
        let lost = self.parents.iter().flat_map(|it| &it.changes).filter(|change| change.loses());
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

    /// A parent that has never been served has nothing to lose.
    fn first(&self, verdict: Verdict) -> Option<String> {
        let Finding { parent, cause, .. } =
            self.parents.iter().find(|finding| finding.verdict == verdict && finding.is_served)?;
        Some(format!("{parent}: {}", json::shorten(cause.as_deref()?, 500)))
    }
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
