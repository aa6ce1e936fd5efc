//! Decides a rollout's next move. It does no I/O.

use super::record::{Candidate, Record, Release, State};

/// All that is known besides the record.
#[derive(Clone, Copy, Default)]
pub(super) struct Facts<'a> {
    /// What the spec asks for, if that can run.
    pub wanted: Option<&'a Release>,
    pub generation: u64,
    pub approval: Option<&'a str>,
    /// Whether the record's stable revision is loaded.
    pub has_stable: bool,
    /// Whether a hold that may pass by itself is due another look.
    pub due: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Move {
    Rest,
    /// The wanted revision is the stable one, perhaps with other limits or from another source.
    Keep,
    /// The wanted revision becomes the candidate.
    Propose,
    Preflight,
    /// The candidate that is being rolled out has other limits or steps now.
    Amend,
    /// See how the step's parents stand.
    Watch,
    /// End the rollout with no verdict on its candidate.
    Abandon,
    /// Count what the stable revision would delete of the parents that it has taken back.
    CountRollback,
}

pub(super) fn next(record: &Record, facts: Facts) -> Move {
    let Facts { wanted, generation, approval, has_stable, due } = facts;
    if let Some((candidate, _)) = record.rolling() {
        // A registry may come back. A file that has left the bundle will not.
        let lost =
            !has_stable && record.stable.as_ref().is_none_or(|stable| stable.spec.source.is_none());
        return match wanted {
            Some(wanted) if lost || wanted.revision != candidate.revision => Move::Abandon,
            Some(wanted) if wanted != candidate => Move::Amend,
            _ if has_stable => Move::Watch,
            _ => Move::Rest,
        };
    }
    if let Some(rollback) = record.rollback.as_ref().filter(|_| has_stable)
        && rollback.hold.as_ref().is_none_or(|hold| due || hold.generation != generation)
    {
        return Move::CountRollback;
    }
    let Some(wanted) = wanted else { return Move::Rest };
    if let Some(stable) = record.stable.as_ref().filter(|stable| stable.revision == wanted.revision)
    {
        return if stable == wanted && record.candidate.is_none() {
            Move::Rest
        } else {
            Move::Keep
        };
    }
    let same = |candidate: &&Candidate| candidate.release.revision == wanted.revision;
    let Some(Candidate { release, state }) = record.candidate.as_ref().filter(same) else {
        return Move::Propose;
    };
    match state {
        State::Rejected { .. } if release.spec.rollout.attempt == wanted.spec.rollout.attempt => {
            Move::Rest
        }
        State::Held { hold } => {
            // With nothing to compare with, a second look would miss what the first one found.
            let blind = hold.compared && !has_stable && approval != Some(&hold.approval);
            match hold.generation != generation {
                _ if blind => Move::Rest,
                true => Move::Propose,
                false if (due && hold.passing) || (has_stable && !hold.compared) => Move::Preflight,
                false => Move::Rest,
            }
        }
        State::Preflight => Move::Preflight,
        State::Rejected { .. } | State::RollingOut { .. } => Move::Propose,
    }
}

#[cfg(test)]
mod tests {
    use super::super::record::{Hold, Step};
    use super::*;
    use pintle_model::spec::Source;

    fn release(revision: &str) -> Release {
        Release { revision: revision.into(), ..Release::default() }
    }

    fn with(state: State) -> Record {
        let candidate = Some(Candidate { release: release("new"), state });
        Record { stable: Some(release("old")), candidate, ..Record::default() }
    }

    #[test]
    fn moves_as_the_record_and_the_spec_call_for() {
        let (old, new, third) = (release("old"), release("new"), release("third"));
        let mut retried = new.clone();
        retried.spec.rollout.attempt = 1;
        let hold = Hold { approval: "new".into(), compared: true, ..Hold::default() };
        let running = Record { stable: Some(old.clone()), ..Record::default() };
        let held = with(State::Held { hold: hold.clone() });
        let passing = with(State::Held { hold: Hold { passing: true, ..hold.clone() } });
        let uncompared = with(State::Held { hold: Hold { compared: false, ..hold } });
        let rolling = with(State::RollingOut { step: Step { percent: 10, ..Step::default() } });
        let mut pulled = rolling.clone();
        pulled.stable.as_mut().unwrap().spec.source =
            Some(Source { oci: "a.example/b".into(), pull_secrets: vec![] });
        let rejected = with(State::Rejected { cause: "it trapped".into() });
        let mut leaving = rolling.clone();
        leaving.roll_back(Some("it trapped".into()));
        let mut left = leaving.clone();
        left.rollback.as_mut().unwrap().hold = Some(Hold::default());

        let wants = |wanted| Facts { wanted: Some(wanted), has_stable: true, ..Facts::default() };
        let (edited, due) =
            (Facts { generation: 1, ..wants(&new) }, Facts { due: true, ..wants(&new) });
        let (alone, broken) =
            (Facts { has_stable: false, ..edited }, Facts { wanted: None, ..edited });
        for (case, record, facts, expected) in [
            ("at rest", &running, wants(&old), Move::Rest),
            ("a first install", &Record::default(), alone, Move::Propose),
            ("an upgrade", &running, wants(&new), Move::Propose),
            ("a spec that cannot run", &running, broken, Move::Rest),
            ("a restart in preflight", &with(State::Preflight), wants(&new), Move::Preflight),
            ("held", &held, due, Move::Rest),
            ("held and edited", &held, edited, Move::Propose),
            ("held and reverted", &held, wants(&old), Move::Keep),
            ("held, with the old one gone", &held, alone, Move::Rest),
            ("that, approved", &held, Facts { approval: Some("new"), ..alone }, Move::Propose),
            ("held for a CRD", &passing, wants(&new), Move::Rest),
            ("that, later", &passing, due, Move::Preflight),
            ("held, with the old one back", &uncompared, wants(&new), Move::Preflight),
            ("rolling", &rolling, wants(&new), Move::Watch),
            ("rolling, with a broken spec", &rolling, broken, Move::Watch),
            ("rolling, with other steps", &rolling, wants(&retried), Move::Amend),
            ("rolling and reverted", &rolling, wants(&old), Move::Abandon),
            ("rolling and replaced", &rolling, wants(&third), Move::Abandon),
            ("rolling, with the old file gone", &rolling, alone, Move::Abandon),
            ("rolling, with the registry down", &pulled, alone, Move::Rest),
            ("rejected and edited", &rejected, edited, Move::Rest),
            ("rejected and tried again", &rejected, wants(&retried), Move::Propose),
            ("rolling back", &leaving, wants(&third), Move::CountRollback),
            ("a held rollback", &left, wants(&new), Move::Rest),
            ("that, edited", &left, edited, Move::CountRollback),
            ("that, with a fix", &left, wants(&third), Move::Propose),
        ] {
            assert_eq!(next(record, facts), expected, "{case}");
            let stored = serde_json::to_string(record).unwrap();
            assert_eq!(serde_json::from_str::<Record>(&stored).unwrap(), *record, "{case}");
        }
    }
}
