//! Runs a case again with crashes, late watch events and failed writes. Each step must end as it
//! did undisturbed.
//!
//! A generated value may differ, but it must stay equal to its copies, and stay from one step to
//! the next, wherever it did so undisturbed.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, ensure};
use serde_json::Value;

use crate::case::Case;
use crate::harness::Harness;
use crate::host::Disturbance;
use crate::object::differences;
use crate::pattern::{self, State, essence};
use crate::roll;
use crate::run::{Mode, Still};

/// Returns how many runs it took.
pub fn check(harness: &Harness, case: &Case, seed: u64, calm: &[Still]) -> anyhow::Result<usize> {
    let calm_states = states(case, calm);
    let other_states = states(case, &harness.play(case, Mode::plain(roll(seed)))?);
    let patterns: Vec<State> =
        calm_states.iter().zip(&other_states).map(|(a, b)| pattern::generalise(a, b)).collect();
    let copies = copies(&calm_states, &other_states);

    // A run crashes at the same write of every step, and ends with the last step that gets so far.
    let most = calm.iter().map(|still| still.writes).max().unwrap_or(0);
    let crashes = (1..=most).map(|n| {
        (Disturbance::Crash(n), calm.iter().rposition(|it| it.writes >= n).unwrap_or(0) + 1)
    });
    let seeds = [roll(seed), !roll(seed)].into_iter();
    let others = seeds.flat_map(|seed| [Disturbance::Delay(seed), Disturbance::Fail(seed)]);
    let runs: Vec<_> = crashes.chain(others.map(|disturbance| (disturbance, calm.len()))).collect();
    for &(disturbance, steps) in &runs {
        let run = || {
            let states = states(
                case,
                &harness.play(
                    case,
                    Mode { disturbance, calm: Some(&calm[..steps]), ..Mode::plain(seed) },
                )?,
            );
            for (i, (pattern, state)) in patterns.iter().zip(&states).enumerate() {
                let mut faults = pattern::compare(pattern, state, false);
                faults.extend(copies.iter().filter_map(|places| mismatch(places, &states[..=i])));
                ensure!(
                    faults.is_empty(),
                    "{}: ends differently than undisturbed\n{}",
                    case.steps[i].title(i),
                    faults.join("\n")
                );
            }
            Ok(())
        };
        run().with_context(|| match disturbance {
            Disturbance::Crash(n) => {
                format!("with a crash after write {n} of each step (--seed {seed})")
            }
            Disturbance::Delay(_) => format!("with late watch events (--seed {seed})"),
            _ => format!("with failed writes (--seed {seed})"),
        })?;
    }
    Ok(runs.len())
}

/// A field of an object at the end of a step.
struct Place {
    step: usize,
    object: String,
    field: String,
}

/// The places of each generated value.
fn copies(one: &[State], other: &[State]) -> Vec<Vec<Place>> {
    let (mut groups, mut numbers) = (Vec::<Vec<Place>>::new(), HashMap::new());
    for (step, (one, other)) in one.iter().zip(other).enumerate() {
        for (object, a, b) in one.iter().filter_map(|(name, a)| Some((name, a, other.get(name)?))) {
            for (field, a, b) in
                differences(a, b).into_iter().filter(|(_, a, b)| a.is_string() && b.is_string())
            {
                // A child that had to be made twice has another UID, and is none the worse.
                if !field.ends_with("uid") {
                    let number = *numbers.entry((a, b)).or_insert(groups.len());
                    groups.resize_with(groups.len().max(number + 1), Vec::new);
                    groups[number].push(Place { step, object: object.clone(), field });
                }
            }
        }
    }
    groups
}

fn mismatch(places: &[Place], states: &[State]) -> Option<String> {
    let value = |place: &Place| {
        crate::object::field(states.get(place.step)?.get(&place.object)?, &place.field)
    };
    let (first, rest) = places.split_first()?;
    let odd =
        rest.iter().find(|place| place.step < states.len() && value(place) != value(first))?;
    let when = if odd.step == first.step {
        String::new()
    } else {
        format!(" as of step {}", first.step + 1)
    };
    Some(format!(
        "{} {} is no longer the same as {} {}{when}",
        odd.object, odd.field, first.object, first.field
    ))
}

fn states(case: &Case, stills: &[Still]) -> Vec<State> {
    let state = |still: &Still| {
        let home = &case.namespace;
        let objects =
            still.objects.iter().map(|(id, object)| (id.label(home), timeless(essence(object))));
        let sent = still
            .sent
            .iter()
            .map(|(id, object)| (format!("the sent {}", id.label(home)), essence(object)));
        let outcomes = still.outcomes.iter().map(|(id, word)| {
            (format!("the reconcile of {}", id.label(home)), serde_json::json!({"outcome": word}))
        });
        objects.chain(sent).chain(outcomes).collect::<BTreeMap<_, _>>()
    };
    stills.iter().map(state).collect()
}

/// Without the parts of a status that tell of the way there, which a fault may rightly change.
fn timeless(mut object: Value) -> Value {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(map) => {
                map.retain(|key, _| {
                    !matches!(
                        key.as_str(),
                        "observedGeneration"
                            | "lastTransitionTime"
                            | "currentRevision"
                            | "updateRevision"
                    )
                });
                map.values_mut().for_each(strip);
            }
            Value::Array(items) => items.iter_mut().for_each(strip),
            _ => {}
        }
    }
    object.get_mut("status").into_iter().for_each(strip);
    object
}
