//! Holds a disturbed chapter against the undisturbed ones.

use super::chapter::Chapter;
use super::stage::Stage;
use super::world::{Leaves, World};
use pintle_tests::*;
use std::collections::{BTreeMap, BTreeSet};

/// The path of an object, and a JSON pointer into it.
pub type Place = (String, String);

/// What came of one chapter.
pub struct Outcome {
    before: World,
    after: World,
    writes: usize,
    /// The paths of what the host deleted.
    deleted: BTreeSet<String>,
    /// Every value that a key of a Secret has had.
    values: BTreeMap<Place, BTreeSet<String>>,
}

impl Outcome {
    pub fn new(stage: &mut Stage, before: World) -> Self {
        let after = eventually_some("the API server answers", || stage.world().ok());
        let written = std::mem::take(&mut stage.proxy.state().written);
        let done = || written.iter().filter(|write| write.code < 300);
        let replies = done().filter_map(|it| Some((it.target.path(), it.secret.as_ref()?)));
        let stored = before.0.iter().chain(&after.0).filter(|(_, it)| it["kind"] == "Secret");
        let mut values = BTreeMap::<_, BTreeSet<_>>::new();
        for (path, secret) in replies.chain(stored.map(|(path, it)| (path.clone(), it))) {
            for (key, value) in secret["data"].as_object().into_iter().flatten() {
                let place = (path.clone(), format!("/data/{key}"));
                values.entry(place).or_default().insert(text(value).to_owned());
            }
        }
        stage.secrets.extend(values.iter().map(|(place, values)| (place.clone(), values.clone())));
        let deleted =
            done().filter(|it| it.method == "DELETE").map(|it| it.target.path()).collect();
        Self { writes: done().count(), deleted, values, before, after }
    }

    /// What must hold of any telling. Comparing tellings would miss a fault that all of them have.
    pub fn assert_fits(&self, chapter: Chapter) {
        let Self { before, after, .. } = self;
        let changed =
            self.values.iter().find(|(_, values)| values.len() > 1).map(|(place, _)| place);
        assert!(!chapter.keeps_secrets() || changed.is_none(), "{chapter:?} changed {changed:?}");
        let left = after.0.iter().find(|(_, object)| chapter.removes(object)).map(|(path, _)| path);
        assert!(left.is_none(), "{chapter:?} left {left:?}");
        if matches!(chapter, Chapter::Restart | Chapter::Restore | Chapter::Swap) {
            assert!(self.deleted.is_empty(), "{chapter:?} deleted {:?}", self.deleted);
        }
        for path in before.0.keys().filter(|_| chapter == Chapter::Restart) {
            let [old, new] = [before, after].map(|world| world.metadata(path, "resourceVersion"));
            assert_eq!(old, new, "a restart changed {path}");
        }
    }

    fn kept(&self, path: &str) -> bool {
        let uid = self.before.metadata(path, "uid");
        uid.is_some() && uid == self.after.metadata(path, "uid")
    }
}

pub struct Expected {
    pub writes: usize,
    /// The keys of Secrets whose values are generated.
    pub secret_keys: Vec<Place>,
    leaves: Leaves,
    generated: BTreeSet<Place>,
    tellings: [Outcome; 2],
}

impl Expected {
    pub fn new(chapter: Chapter, first: Outcome, second: Outcome) -> Self {
        let (leaves, other) = (first.after.leaves(), second.after.leaves());
        let mut generated = BTreeSet::new();
        for (place, [a, b]) in differences(&leaves, &other) {
            assert!(
                a.is_some() && b.is_some(),
                "undisturbed, {chapter:?} ends with {a:?} or {b:?} at {place:?}"
            );
            generated.insert(place);
        }
        let secret_keys =
            generated.iter().filter(|it| first.values.contains_key(*it)).cloned().collect();
        Self { writes: first.writes, secret_keys, leaves, generated, tellings: [first, second] }
    }

    pub fn wait_for(&self, stage: &mut Stage, chapter: Chapter) {
        let mut faults = Vec::new();
        poll(PATIENCE, || {
            let world = stage.tend()?;
            faults = self.faults(&world);
            faults.extend(chapter.unfinished(stage, &world));
            faults.is_empty().then_some(())
        });
        assert!(faults.is_empty(), "{chapter:?} ends differently:\n{}", faults.join("\n"));
    }

    pub fn assert_met_by(&self, chapter: Chapter, outcome: &Outcome) {
        let faults = self.faults(&outcome.after);
        assert!(faults.is_empty(), "{chapter:?} did not stay as it ended:\n{}", faults.join("\n"));
        outcome.assert_fits(chapter);
        if chapter.is_a_race() {
            return;
        }
        for path in self.leaves.keys() {
            let may_delete = self.tellings.iter().any(|it| it.deleted.contains(path));
            assert!(may_delete || !outcome.deleted.contains(path), "{chapter:?} deleted {path}");
            let must_keep = self.tellings.iter().all(|it| it.kept(path));
            assert!(!must_keep || outcome.kept(path), "{chapter:?} lost {path} and made it anew");
        }
        for place in &self.secret_keys {
            let count = |outcome: &Outcome| outcome.values.get(place).map_or(0, BTreeSet::len);
            let usual = self.tellings.iter().map(count).max().unwrap_or_default();
            assert!(count(outcome) <= usual, "{chapter:?} generated {place:?} again");
        }
    }

    fn faults(&self, world: &World) -> Vec<String> {
        let leaves = world.leaves();
        let is_fault = |(place, pair): &(Place, [Option<&Value>; 2])| {
            !self.generated.contains(place) || pair.contains(&None)
        };
        let show = |leaf: Option<&Value>| {
            leaf.map_or("absent".into(), |it| format!("{:.200}", it.to_string()))
        };
        let faults = differences(&self.leaves, &leaves).into_iter().filter(is_fault).take(20);
        faults
            .map(|((path, at), [a, b])| format!("  {path} {at} is {}, not {}", show(b), show(a)))
            .collect()
    }
}

/// An object that one side lacks is one difference.
fn differences<'a>(a: &'a Leaves, b: &'a Leaves) -> Vec<(Place, [Option<&'a Value>; 2])> {
    let mut found = Vec::new();
    for path in a.keys().chain(b.keys()).collect::<BTreeSet<_>>() {
        let sides = [a.get(path), b.get(path)];
        let pointers: BTreeSet<&str> = match sides {
            [Some(a), Some(b)] => a.keys().chain(b.keys()).map(String::as_str).collect(),
            _ => ["/kind"].into(),
        };
        for pointer in pointers {
            let pair = sides.map(|side| side?.get(pointer));
            found.extend((pair[0] != pair[1]).then(|| ((path.clone(), pointer.to_owned()), pair)));
        }
    }
    found
}
