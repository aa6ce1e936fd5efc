//! Judges one step of a rollout by how its parents stand. It does no I/O.

use pintle_engine::{Job, Standing, percentile};
use pintle_model::key::Key;

use super::record::Step;

/// A parent, with how it stood after its last reconcile.
pub(super) struct Member {
    pub job: Job,
    pub key: Key,
    pub uid: String,
    pub standing: Option<Standing>,
}

impl Member {
    /// Short, as a status may hold thousands. Two that clash are merely both excused.
    pub fn tag(&self) -> String {
        self.uid.chars().take(8).collect()
    }

    pub fn under(&self, revision: &str) -> Option<&Standing> {
        self.standing
            .as_ref()
            .filter(|standing| standing.revision == revision && standing.uid == self.uid)
    }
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
    pub(super) fn tally<'a>(&self, candidate: &str, members: &'a [Member]) -> Tally<'a> {
        let mut tally = Tally::default();
        for member in members.iter().filter(|member| percentile(&member.uid) < self.percent) {
            match member.under(candidate) {
                _ if self.failing.contains(&member.tag()) => {}
                Some(Standing { problem: Some(problem), .. }) => {
                    tally.failing.push((member, problem))
                }
                None | Some(Standing { provisional: true, .. }) => tally.unseen.push(member),
                Some(Standing { healthy: false, .. })
                    if !self.unhealthy.contains(&member.tag()) =>
                {
                    tally.unhealthy.push(member)
                }
                Some(_) => {}
            }
        }
        tally
    }

    /// The first of the `steps` that takes in more parents, with how those stand under `stable`.
    pub(super) fn widened(&self, steps: &[u8], stable: &str, members: &[Member]) -> Self {
        let outside: Vec<_> = members
            .iter()
            .map(|m| (percentile(&m.uid), m))
            .filter(|(place, _)| *place >= self.percent)
            .collect();
        let first = outside.iter().map(|(place, _)| *place).min().unwrap_or(u8::MAX);
        let percent = steps.iter().copied().find(|percent| *percent > first).unwrap_or(100);
        let mut step = Self { percent, ..self.clone() };
        for (_, member) in outside.iter().filter(|(place, _)| *place < percent) {
            match member.under(stable) {
                Some(Standing { problem: Some(_), .. }) => step.failing.insert(member.tag()),
                Some(Standing { healthy: true, .. } | Standing { unknown: true, .. }) => false,
                _ => step.unhealthy.insert(member.tag()),
            };
        }
        step
    }
}

impl Tally<'_> {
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
    use super::*;
    use pintle_model::key::Kind;

    fn member(place: u8, revision: &str, healthy: bool, problem: Option<&str>) -> Member {
        let uid = (0..).map(|i: u32| i.to_string()).find(|uid| percentile(uid) == place).unwrap();
        let key = Kind::namespaced("a/v1", "Site", "sites").key("n", "s");
        let (revision, problem) = (revision.into(), problem.map(String::from));
        let standing =
            Standing { uid: uid.clone(), revision, healthy, problem, ..Standing::default() };
        Member {
            job: Job { controller: "site".into(), name: key.name.clone() },
            key,
            uid,
            standing: Some(standing),
        }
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
            let outside = || member(60, "old", true, None);
            let step = Step::default().widened(
                &[10],
                "old",
                &[member(3, "old", before.0, before.1), outside()],
            );
            let members = [member(3, revision, after.0, after.1), outside()];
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
        let step = Step { percent: 10, ..Step::default() };
        assert_eq!(step.tally("new", &members).verdict(0, None), Verdict::Wait);
    }

    #[test]
    fn a_parent_that_the_cluster_did_not_answer_for_is_neither_excused_nor_passed() {
        let mut members = [member(3, "old", false, None)];
        members[0].standing.as_mut().unwrap().unknown = true;
        let step = Step::default().widened(&[10], "old", &members);
        members[0].standing.as_mut().unwrap().revision = "new".into();
        assert_eq!(step.tally("new", &members).verdict(0, None), Verdict::Wait);
    }

    #[test]
    fn steps_with_no_parent_are_passed_over() {
        let members = [member(10, "old", true, None), member(20, "old", true, None)];
        let first = Step::default().widened(&[10, 25, 50], "old", &members);
        assert_eq!(
            (first.percent, first.widened(&[10, 25, 50], "old", &members).percent),
            (25, 100)
        );
    }
}
