//! Decides a rollout's next move. It does no I/O.

use super::record::{Candidate, Detour, Hold, Record, Release, State, UNDONE};
use super::revisions::Baseline;

/// All that is known besides the record.
#[derive(Clone, Copy, Default)]
pub(super) struct Facts<'a> {
    /// What the spec asks for, if that can run.
    pub asked: Option<&'a Release>,
    /// What is to run in its place.
    pub instead: Option<&'a Release>,
    pub approvals: &'a [String],
    /// The revision that a user has asked to undo.
    pub undo: Option<&'a str>,
    pub baseline: Baseline,
    /// Whether a hold that may pass by itself is due another look.
    pub due: bool,
}

impl<'a> Facts<'a> {
    fn target(self) -> Option<&'a Release> {
        self.instead.or(self.asked)
    }

    fn lifts(self, hold: &Hold) -> bool {
        self.approvals.contains(&hold.approval)
    }
}

/// The moves that need a look at the cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Move {
    Rest,
    Preflight,
    /// See how the step's parents stand.
    Watch,
    /// Count what the stable revision would delete of the parents that it has taken back.
    CountRollback,
}

/// Makes the record be about what is asked for now, so that it never speaks for an earlier spec.
pub(super) fn align(record: &mut Record, facts: Facts) {
    if facts.baseline == Baseline::Unknown {
        return;
    }
    // The facts are those of before the undo.
    if undo(record, facts) {
        return;
    }
    divert(record, facts);
    let Some(target) = facts.target() else { return };
    if let Some(Candidate { release, state: State::RollingOut { .. } }) = &mut record.candidate {
        if release.revision == target.revision {
            return release.clone_from(target);
        }
        record.roll_back(None);
    }
    if record.stable.as_ref().is_some_and(|stable| stable.revision == target.revision) {
        // Perhaps with other limits, or from another source.
        record.stable = Some(target.clone());
        record.candidate = record.detour.take().map(|Detour { rejected, cause, .. }| Candidate {
            release: rejected,
            state: State::Rejected { cause },
        });
        return;
    }
    let stands =
        record.candidate.as_ref().is_some_and(|Candidate { release, state }| match state {
            State::Rejected { .. } => record.bars(release, target),
            State::Held { hold } => {
                let is_approved = facts.lifts(hold) || facts.approvals.contains(&target.revision);
                // With nothing to compare with, a second look would miss what the first one found.
                let is_blind = hold.compared && facts.baseline != Baseline::Stable;
                !is_approved
                    && (release == target || (is_blind && release.revision == target.revision))
            }
            State::Preflight | State::RollingOut { .. } => release == target,
        });
    if !stands {
        record.candidate = Some(Candidate { release: target.clone(), state: State::Preflight });
        record.preflight = None;
    }
}

/// Rejects the candidate, or begins a detour from the stable revision to the one before it.
fn undo(record: &mut Record, facts: Facts) -> bool {
    let is_meant = |release: &Release| facts.undo == Some(&release.revision);
    if record.detour.is_some() || record.rejected().is_some() {
        return false;
    }
    if record.candidate.as_ref().is_some_and(|candidate| is_meant(&candidate.release)) {
        record.roll_back(Some(UNDONE.into()));
        return true;
    }
    let stable =
        record.stable.clone().filter(|stable| is_meant(stable) && record.candidate.is_none());
    let Some((rejected, to)) = stable.zip(record.previous.clone()) else { return false };
    record.candidate = Some(Candidate { release: to.clone(), state: State::Preflight });
    record.detour = Some(Detour { rejected, cause: UNDONE.into(), to });
    true
}

/// Keeps a rejection on record while another revision takes the candidate's place, and ends a
/// detour once the spec asks for something else.
fn divert(record: &mut Record, facts: Facts) {
    match (&record.detour, record.rejected(), facts.instead) {
        (Some(_), _, None) if facts.asked.is_some() => record.detour = None,
        (None, Some((rejected, cause)), Some(to)) if !record.bars(rejected, to) => {
            let (rejected, cause) = (rejected.clone(), cause.into());
            record.detour = Some(Detour { rejected, cause, to: to.clone() });
        }
        _ => {}
    }
}

/// For a record that has been aligned.
pub(super) fn next(record: &Record, facts: Facts) -> Move {
    if facts.baseline == Baseline::Unknown || record.suspended {
        return Move::Rest;
    }
    if record.rolling().is_some() {
        return Move::Watch;
    }
    let has_stable = facts.baseline == Baseline::Stable;
    if let Some(rollback) = &record.rollback
        && rollback.hold.as_ref().is_none_or(|hold| (facts.due && has_stable) || facts.lifts(hold))
    {
        return Move::CountRollback;
    }
    let candidate = record.candidate.as_ref().filter(|it| Some(&it.release) == facts.target());
    match candidate.map(|candidate| &candidate.state) {
        Some(State::Preflight) => Move::Preflight,
        Some(State::Held { hold }) if hold.compared && !has_stable => Move::Rest,
        Some(State::Held { hold })
            if (facts.due && hold.passing) || (has_stable && !hold.compared) =>
        {
            Move::Preflight
        }
        _ => Move::Rest,
    }
}

#[cfg(test)]
mod tests {
    use pintle_model::share::Share;
    use serde_json::json;

    use super::super::phase::Phase::{self, *};
    use super::super::record::Step;
    use super::*;

    /// A revision is named for its component and its config, as in `a1`.
    fn release(revision: &str) -> Release {
        let mut release = Release { revision: revision.into(), ..Release::default() };
        release.spec.config.insert("number".into(), json!(revision[1..]));
        release
    }

    fn with(revision: &str, state: State) -> Record {
        let candidate = Some(Candidate { release: release(revision), state });
        Record { stable: Some(release("a1")), candidate, ..Record::default() }
    }

    #[test]
    fn moves_as_the_record_and_the_spec_call_for() {
        let [a0, a1, a2, a3, b1, b2, c1] = ["a0", "a1", "a2", "a3", "b1", "b2", "c1"].map(release);
        let (mut retried, mut budgeted) = (a2.clone(), a2.clone());
        (retried.spec.rollout.attempt, budgeted.spec.rollout.deletion_budget) = (1, 1);
        let hold = Hold { approval: "a2".into(), compared: true, ..Hold::default() };
        let blank = Record::default();
        let running =
            Record { stable: Some(a1.clone()), previous: Some(a0.clone()), ..blank.clone() };
        let held = with("a2", State::Held { hold: hold.clone() });
        let passing = with("a2", State::Held { hold: Hold { passing: true, ..hold.clone() } });
        let uncompared = with("a2", State::Held { hold: Hold { compared: false, ..hold } });
        let step = Step { share: Share { percent: 10, ..Share::default() }, ..Step::default() };
        let rolling = with("a2", State::RollingOut { step });
        let suspended = Record { suspended: true, ..rolling.clone() };
        let bad_config = with("a2", State::Rejected { cause: "it trapped".into() });
        let bad_component = with("b1", State::Rejected { cause: "it trapped".into() });
        let mut leaving = rolling.clone();
        leaving.roll_back(Some("it trapped".into()));
        let mut left = leaving.clone();
        left.rollback.as_mut().unwrap().hold =
            Some(Hold { approval: "a2".into(), ..Hold::default() });
        let detour = Some(Detour { rejected: a2.clone(), cause: UNDONE.into(), to: a1.clone() });
        let undone = Record { detour, ..running.clone() };

        let asks =
            |asked| Facts { asked: Some(asked), baseline: Baseline::Stable, ..Facts::default() };
        let approvals = &["a2".to_owned()][..];
        let (due, approved) = (Facts { due: true, ..asks(&a2) }, Facts { approvals, ..asks(&a2) });
        let alone = Facts { baseline: Baseline::LiveObjects, ..asks(&budgeted) };
        let broken = Facts { asked: None, ..asks(&a2) };
        let unknown = Facts { baseline: Baseline::Unknown, ..asks(&a3) };
        let undoing = |revision, asked| Facts { undo: Some(revision), ..asks(asked) };
        let cases: &[(&str, &Record, Facts, Phase, Move)] = &[
            ("at rest", &running, asks(&a1), Running, Move::Rest),
            ("a first install", &blank, alone, Preflight, Move::Preflight),
            ("an upgrade", &running, asks(&a2), Preflight, Move::Preflight),
            ("a spec that cannot run", &running, broken, Running, Move::Rest),
            ("held", &held, due, Held, Move::Rest),
            ("held and edited", &held, asks(&budgeted), Preflight, Move::Preflight),
            ("held and approved", &held, approved, Preflight, Move::Preflight),
            ("held and reverted", &held, asks(&a1), Running, Move::Rest),
            ("held, with the old one gone", &held, alone, Held, Move::Rest),
            ("that, approved", &held, Facts { approvals, ..alone }, Preflight, Move::Preflight),
            ("held for a CRD", &passing, asks(&a2), Held, Move::Rest),
            ("that, later", &passing, due, Held, Move::Preflight),
            ("held, with the old one back", &uncompared, asks(&a2), Held, Move::Preflight),
            ("rolling", &rolling, asks(&a2), RollingOut, Move::Watch),
            ("rolling, with a broken spec", &rolling, broken, RollingOut, Move::Watch),
            ("rolling, with another budget", &rolling, asks(&budgeted), RollingOut, Move::Watch),
            ("rolling, with the old one gone", &rolling, alone, RollingOut, Move::Watch),
            ("rolling, with the archive down", &rolling, unknown, RollingOut, Move::Rest),
            ("rolling and suspended", &suspended, asks(&a2), Suspended, Move::Rest),
            ("rolling and reverted", &rolling, asks(&a1), RollingBack, Move::CountRollback),
            ("rolling and replaced", &rolling, asks(&a3), Preflight, Move::CountRollback),
            ("rolling and undone", &rolling, undoing("a2", &a2), RollingBack, Move::CountRollback),
            ("rejected", &bad_config, asks(&budgeted), RolledBack, Move::Rest),
            ("rejected and tried again", &bad_config, asks(&retried), Preflight, Move::Preflight),
            ("a bad config on a new component", &bad_config, asks(&b2), RolledBack, Move::Rest),
            ("a bad component, mended", &bad_component, asks(&c1), Preflight, Move::Preflight),
            (
                "a bad config, with the old one gone",
                &bad_config,
                Facts { instead: Some(&b1), ..alone },
                Preflight,
                Move::Preflight,
            ),
            ("a held rollback", &left, asks(&a2), RollbackHeld, Move::Rest),
            ("that, approved", &left, approved, RollbackHeld, Move::CountRollback),
            ("that, with a fix", &left, asks(&a3), Preflight, Move::Preflight),
            ("undone at rest", &running, undoing("a1", &a1), Preflight, Move::Rest),
            ("an undo that is out of date", &running, undoing("a0", &a1), Running, Move::Rest),
            (
                "at the end of an undo",
                &undone,
                Facts { instead: Some(&a1), ..asks(&a2) },
                RolledBack,
                Move::Rest,
            ),
        ];
        for &(case, record, facts, phase, expected) in cases {
            let mut record = record.clone();
            align(&mut record, facts);
            assert_eq!((record.phases()[0].0, next(&record, facts)), (phase, expected), "{case}");
            let stored = serde_json::to_string(&record).unwrap();
            assert_eq!(serde_json::from_str::<Record>(&stored).unwrap(), record, "{case}");
        }
    }
}
