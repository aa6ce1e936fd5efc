//! `CASE.expected.yaml`: the whole of each object that the host has written, step by step.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail, ensure};
use pintle_cluster::bounded;
use pintle_manager::yaml;
use pintle_model::json::merge_diff;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::case::Case;
use crate::harness::Harness;
use crate::name::{Name, Objects};
use crate::object::{check_size, join, members, take};
use crate::pattern::{self, State, essence};
use crate::run::{Mode, Still};

const HEADER: &str =
    "# Written by `pintle test --update`. Each step shows what has changed since the last.\n";
const FIX: &str = "run `pintle test --update`";

/// One document of the file. Its states are merge patches on the previous step's.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Page {
    step: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    outcomes: State,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    objects: State,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    sent: State,
}

/// A step's outcomes, objects and sent objects.
type States = [State; 3];

/// Writes the file. Returns whether it changed.
pub fn update(harness: &Harness, case: &Case, seed: u64, stills: &[Still]) -> anyhow::Result<bool> {
    let Some(names) = &case.snapshot else { return Ok(false) };
    let others = harness.play(case, Mode::plain(crate::roll(seed)))?;
    let (mut text, mut last) = (HEADER.to_owned(), States::default());
    for (i, (one, other)) in
        states(case, names, stills).iter().zip(states(case, names, &others)).enumerate()
    {
        let now: States = std::array::from_fn(|part| pattern::generalise(&one[part], &other[part]));
        let [outcomes, objects, sent] = std::array::from_fn(|part| {
            let mut patch = merge_diff(&to_value(&last[part]), &to_value(&now[part]));
            std::mem::take(pintle_model::json::object(&mut patch)).into_iter().collect()
        });
        text.push_str(if i == 0 { "" } else { "---\n" });
        // Key by key, as the writer would sort them.
        let page =
            serde_json::to_value(Page { step: case.steps[i].title(i), outcomes, objects, sent })?;
        for key in ["step", "outcomes", "objects", "sent"]
            .into_iter()
            .filter(|key| page.get(key).is_some())
        {
            text.push_str(&yaml::to_string(&serde_json::json!({key: page[key]})));
        }
        last = now;
    }
    let path = &case.snapshot_file;
    // A file that means the same stays as it is, whatever its quotes and line ends. One that cannot
    // be read is what this command is there to replace.
    let pages = |bytes: &[u8]| {
        let documents = yaml::documents(&path.display().to_string(), bytes)?;
        anyhow::Ok(documents.into_iter().map(|it| it.value).collect::<Vec<_>>())
    };
    let new =
        pages(text.as_bytes()).context("the objects are too many to keep; narrow `snapshot`")?;
    if bounded::read(path, yaml::MAX_BYTES).is_ok_and(|old| pages(&old).is_ok_and(|old| old == new))
    {
        return Ok(false);
    }
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(true)
}

/// `defaulted` is for a run on a real server.
pub fn compare(case: &Case, stills: &[Still], defaulted: bool) -> anyhow::Result<()> {
    let Some(names) = &case.snapshot else { return Ok(()) };
    let path = &case.snapshot_file;
    ensure!(
        path.try_exists().with_context(|| format!("cannot read {}", path.display()))?,
        "there is no {}; {FIX} to write it, or give a step an `expect`",
        path.display()
    );
    let pages = yaml::read(path)?;
    ensure!(
        pages.len() == stills.len(),
        "{} has {} steps and the case has {}; {FIX}",
        path.display(),
        pages.len(),
        stills.len()
    );
    let mut expected = States::default();
    for (i, (document, found)) in pages.iter().zip(states(case, names, stills)).enumerate() {
        for part in ["outcomes", "objects", "sent"] {
            for (name, object) in members(&document.value[part]) {
                check_size(object).map_err(|fault| document.error(&join(part, name), fault))?;
            }
        }
        let Page { outcomes, objects, sent, .. } = document.decode()?;
        let mut faults = Vec::new();
        for ((expected, patch), (found, what)) in expected
            .iter_mut()
            .zip([outcomes, objects, sent])
            .zip(found.iter().zip(["the outcome of ", "", "the sent "]))
        {
            let mut whole = to_value(expected);
            json_patch::merge(&mut whole, &to_value(&patch));
            *expected = serde_json::from_value(whole)?;
            faults.extend(
                pattern::compare(expected, found, defaulted)
                    .iter()
                    .map(|fault| format!("{what}{}", fault.replacen(" : ", ": ", 1))),
            );
        }
        if !faults.is_empty() {
            bail!(
                "{}: differs from {}; if that is meant, {FIX}\n{}",
                case.steps[i].title(i),
                document.locate(""),
                faults.join("\n")
            );
        }
    }
    Ok(())
}

fn states(case: &Case, names: &[Name], stills: &[Still]) -> Vec<States> {
    let (home, mut written) = (&case.namespace, BTreeSet::new());
    let states = stills.iter().map(|still| {
        written.extend(&still.written);
        let state = |objects: &Objects| -> State {
            let kept = objects.iter().filter(|(id, _)| {
                written.contains(id) && names.iter().any(|name| name.matches(id, home))
            });
            let kept = kept.map(|(id, object)| {
                let mut object = essence(object);
                // Any other status is the case's own doing, or the server's.
                if !still.parents.contains(id) {
                    take(&mut object, "status");
                }
                (id.label(home), object)
            });
            kept.collect()
        };
        let outcomes = still.outcomes.iter().map(|(id, word)| (id.label(home), Value::from(*word)));
        [outcomes.collect(), state(&still.objects), state(&still.sent)]
    });
    states.collect()
}

fn to_value(state: &State) -> Value {
    state.clone().into_iter().collect()
}
