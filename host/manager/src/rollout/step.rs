//! Judges one step of a rollout by how its parents stand. It does no I/O.

use pintle_engine::{Job, Standing};
use pintle_model::entry::Entry;
use pintle_model::key::Key;
use pintle_model::share::{Share, percentile};
use pintle_model::spec::{self, Reach};

use super::record::Step;
use crate::preflight::Affected;

/// A parent, with how it stood after its last reconcile.
pub(super) struct Member {
    pub job: Job,
    pub key: Key,
    pub entry: Entry,
    pub standing: Option<Standing>,
}

impl Member {
    pub fn tag(&self) -> String {
        tag(&self.entry)
    }

    pub fn is_in(&self, share: &Share) -> bool {
        share.contains(&self.key, &self.entry)
    }

    pub fn under(&self, revision: &str) -> Option<&Standing> {
        self.standing
            .as_ref()
            .filter(|standing| standing.revision == revision && standing.uid == self.entry.uid())
    }
}

/// Short, as a record may hold thousands. Two that clash are merely both excused.
pub(super) fn tag(parent: &Entry) -> String {
    parent.uid().chars().take(8).collect()
}

/// The parents that keep a step from being done.
#[derive(Default)]
pub(super) struct Tally<'a> {
    pub failing: Vec<(&'a Member, &'a str)>,
    /// They were healthy, and are not again.
    pub unhealthy: Vec<&'a Member>,
    /// The candidate has not had its say on them.
    pub unseen: Vec<&'a Member>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Wait,
    Done,
    Reject(String),
}

impl Step {
    /// The step before the first, which has no parent.
    pub(super) fn before(
        steps: &[spec::Step],
        affected: &[Affected],
        recovering: Option<&Self>,
    ) -> Self {
        let reserved: Vec<_> = steps.iter().filter_map(spec::Step::group).cloned().collect();
        let witnesses = affected.iter().filter(|Affected { key, entry, is_healthy }| {
            (*is_healthy || recovering.is_some_and(|it| it.owes_health(key, entry)))
                && !reserved.iter().any(|group| group.contains(key, entry))
        });
        let witness = witnesses.map(|it| percentile(it.entry.uid())).min();
        Self { share: Share { reserved, ..Share::default() }, witness, ..Self::default() }
    }

    /// Whether the parent was well when this step took it in.
    fn owes_health(&self, key: &Key, parent: &Entry) -> bool {
        let tag = tag(parent);
        self.share.contains(key, parent)
            && !self.unhealthy.contains(&tag)
            && !self.failing.contains(&tag)
    }

    pub(super) fn tally<'a>(&self, revision: &str, members: &'a [Member]) -> Tally<'a> {
        let mut tally = Tally::default();
        for member in members.iter().filter(|member| member.is_in(&self.share)) {
            match member.under(revision) {
                _ if self.failing.contains(&member.tag()) => {}
                Some(
                    Standing { paused: true, .. } | Standing { namespace_terminating: true, .. },
                ) => {}
                Some(Standing { problem: Some(problem), .. }) => {
                    tally.failing.push((member, problem))
                }
                None | Some(Standing { provisional: true, .. }) => tally.unseen.push(member),
                Some(_) if self.unhealthy.contains(&member.tag()) => {}
                Some(Standing { unknown: true, .. }) => tally.unseen.push(member),
                Some(Standing { healthy: false, .. }) => tally.unhealthy.push(member),
                Some(_) => {}
            }
        }
        tally
    }

    /// The index of the first of the `steps` that is still to come, and the share that it leads to.
    ///
    /// A step proves nothing unless it changes a healthy parent. So where the first percentage
    /// would have none, the one that reaches such a parent stops there at first.
    pub(super) fn next(&self, steps: &[spec::Step]) -> (usize, Share) {
        let (mut share, mut is_first) = (self.share.clone(), true);
        for (index, step) in steps.iter().enumerate() {
            match &step.reach {
                Reach::Group(group) if !share.groups.contains(group) => {
                    share.reserved.retain(|other| other != group);
                    share.groups.push(group.clone());
                    return (index, share);
                }
                Reach::Group(_) => {}
                &Reach::Percent(percent) if percent > share.percent => {
                    let ahead = self
                        .witness
                        .filter(|it| !is_first && (share.percent..percent).contains(it));
                    share.percent = ahead.map_or(percent, |witness| witness + 1);
                    return (index, share);
                }
                Reach::Percent(_) => is_first = false,
            }
        }
        // Groups that have left the spec since the rollout began.
        (steps.len(), Share::all())
    }

    /// Notes which of the parents that are about to join are not well under `baseline`.
    pub(super) fn excuse_the_ill(
        &mut self,
        joining: &[&Member],
        baseline: &str,
        recovering: Option<&Self>,
    ) {
        let is_owed =
            |it: &Member| recovering.is_some_and(|step| step.owes_health(&it.key, &it.entry));
        for member in joining.iter().filter(|member| !is_owed(member)) {
            match member.under(baseline) {
                Some(Standing { problem: Some(_), .. }) => self.failing.insert(member.tag()),
                Some(Standing { healthy: true, .. } | Standing { unknown: true, .. }) => false,
                _ => self.unhealthy.insert(member.tag()),
            };
        }
    }
}

impl Tally<'_> {
    pub fn len(&self) -> usize {
        self.failing.len() + self.unhealthy.len() + self.unseen.len()
    }

    /// `late` is the deadline in seconds, once it has passed.
    pub fn verdict(&self, budget: usize, late: Option<u32>) -> Verdict {
        let Self { failing, unhealthy, unseen } = self;
        let others = |count: usize| {
            if count > 1 { format!(" and {} more", count - 1) } else { String::new() }
        };
        if let Some((member, problem)) = failing.first().filter(|_| failing.len() > budget) {
            return Verdict::Reject(format!(
                "{}{} failed: {problem}",
                member.key,
                others(failing.len())
            ));
        }
        let awaited = unhealthy.len() + unseen.len();
        match (unhealthy.iter().chain(unseen).next(), late) {
            (None, _) => Verdict::Done,
            (Some(_), _)
                if failing.len() + awaited <= budget && (unseen.is_empty() || late.is_some()) =>
            {
                Verdict::Done
            }
            (Some(member), Some(seconds)) => Verdict::Reject(format!(
                "{}{} did not become healthy within {seconds} s",
                member.key,
                others(awaited)
            )),
            (Some(_), None) => Verdict::Wait,
        }
    }
}

#[cfg(test)]
mod tests {
    use pintle_model::json::Index;
    use pintle_model::key::Kind;
    use pintle_model::received::Received;
    use serde_json::{Value, json};

    use super::*;

    fn member(place: u8, revision: &str, healthy: bool, problem: Option<&str>) -> Member {
        let uid = (0..).map(|i: u32| i.to_string()).find(|uid| percentile(uid) == place).unwrap();
        let object = json!({"metadata": {"namespace": "n", "name": "s", "uid": uid, "resourceVersion": "1"}});
        let index = Index::new(object.to_string().into_bytes()).unwrap();
        let kind = Kind::namespaced("a/v1", "Site", "sites");
        let Received { key, entry, .. } = Received::new(&kind, index.root(), false).unwrap();
        let (revision, problem) = (revision.into(), problem.map(String::from));
        let standing = Some(Standing { uid, revision, healthy, problem, ..Standing::default() });
        Member {
            job: Job { controller: "site".into(), name: key.name.clone() },
            key,
            entry,
            standing,
        }
    }

    fn of_ten(joining: &Member, recovering: Option<&Step>) -> Step {
        let mut step = Step { share: Share { percent: 10, ..Share::default() }, ..Step::default() };
        step.excuse_the_ill(&[joining], "old", recovering);
        step
    }

    #[test]
    fn a_step_waits_only_for_what_was_well() {
        let (well, ill, failing) = ((true, None), (false, None), (false, Some("boom")));
        let reject = |cause: &str| Verdict::Reject(format!("Site n/s {cause}"));
        for (before, revision, after, budget, late, expected) in [
            (well, "new", well, 0, None, Verdict::Done),
            (well, "old", well, 0, None, Verdict::Wait),
            (well, "old", well, 1, None, Verdict::Wait),
            (well, "new", ill, 0, None, Verdict::Wait),
            (well, "new", ill, 0, Some(9), reject("did not become healthy within 9 s")),
            (well, "new", ill, 1, None, Verdict::Done),
            (well, "new", failing, 0, None, reject("failed: boom")),
            (well, "new", failing, 1, None, Verdict::Done),
            (ill, "new", ill, 0, None, Verdict::Done),
            (ill, "new", failing, 0, None, reject("failed: boom")),
            (failing, "new", failing, 0, None, Verdict::Done),
        ] {
            let step = of_ten(&member(3, "old", before.0, before.1), None);
            let members = [member(3, revision, after.0, after.1), member(60, "old", true, None)];
            assert_eq!(
                step.tally("new", &members).verdict(budget, late),
                expected,
                "{before:?} {after:?}"
            );
        }
    }

    #[test]
    fn health_from_before_the_writes_does_not_count() {
        let mut members = [member(3, "new", true, None)];
        members[0].standing.as_mut().unwrap().provisional = true;
        let step = of_ten(&member(3, "old", true, None), None);
        assert_eq!(step.tally("new", &members).verdict(0, None), Verdict::Wait);
    }

    #[test]
    fn a_parent_that_the_cluster_did_not_answer_for_is_neither_excused_nor_passed() {
        let mut members = [member(3, "old", false, None)];
        members[0].standing.as_mut().unwrap().unknown = true;
        let step = of_ten(&members[0], None);
        members[0].standing.as_mut().unwrap().revision = "new".into();
        assert_eq!(step.tally("new", &members).verdict(0, None), Verdict::Wait);
    }

    #[test]
    fn a_parent_that_an_earlier_step_made_ill_is_not_excused() {
        let earlier = of_ten(&member(3, "old", true, None), None);
        let step = of_ten(&member(3, "old", false, None), Some(&earlier));
        assert_eq!(
            step.tally("new", &[member(3, "new", false, None)]).verdict(0, None),
            Verdict::Wait
        );
    }

    #[test]
    fn steps_come_in_order_and_the_first_change_is_a_small_one() {
        let shares = |steps: Value, witness| {
            let steps = serde_json::from_value::<spec::Rollout>(json!({"steps": steps}))
                .unwrap()
                .all_steps();
            let (mut step, mut shares) =
                (Step { witness, ..Step::before(&steps, &[], None) }, Vec::new());
            while !step.share.is_all() {
                step.share = step.next(&steps).1;
                shares.push((step.share.percent, step.share.groups.len()));
            }
            shares
        };
        assert_eq!(shares(json!([10, 50]), Some(3)), [(10, 0), (50, 0), (100, 0)]);
        assert_eq!(shares(json!([10, 50]), Some(20)), [(10, 0), (21, 0), (50, 0), (100, 0)]);
        assert_eq!(shares(json!([10, 50]), Some(70)), [(10, 0), (50, 0), (71, 0), (100, 0)]);
        assert_eq!(shares(json!([]), Some(70)), [(100, 0)]);
        let named = json!([{"namespaces": ["staging"]}, 10, {"selector": "team=payments"}]);
        assert_eq!(shares(named, None), [(0, 1), (10, 1), (100, 1), (100, 2)]);
    }
}
