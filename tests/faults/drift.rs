//! Property: the check that spares a write never misses drift that a dry-run apply sees.

use crate::{Random, cluster, random, yaml};
use pintle_model::json::Index;
use pintle_model::plan::{Digest, Share};
use pintle_tests::*;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

const EDITS: usize = 60;

#[test]
fn the_no_write_check_misses_no_drift() {
    let (api, mut random) = (cluster().namespace("drift"), random());
    let (host, other) = (api.as_manager("host"), api.as_manager("other"));
    let (mut drifts, mut spared) = (0, 0);
    for intent in items(&yaml(include_str!("drift.yaml"))) {
        let (kind, name) = (kind_of(intent), text(&intent["metadata"]["name"]));
        for _ in 0..EDITS {
            let applied = host.apply(intent);
            let edit = json!([edit(&mut random, &applied)]);
            let Ok(live) = other.try_patch(&kind, name, &edit) else { continue };
            // An edit may make the object one that the intent cannot be applied to.
            let drifted = host
                .dry_run(intent)
                .map_or(true, |result| content(result) != content(live.clone()));

            let share = Share::new(&live, "host");
            let by_fields = share.drift(intent, false).is_some();
            // This alone decides after a restart.
            let by_ownership = share.lost(intent).is_some();
            let by_digest = digest(&live) != digest(&applied);
            assert!(
                !drifted || (by_fields && by_ownership && by_digest),
                "{kind}: {edit} is missed ({by_fields}, {by_ownership}, {by_digest})"
            );
            drifts += usize::from(drifted);
            spared += usize::from(!by_fields);
            api.delete(&kind, name);
        }
    }
    assert!(drifts > 50 && spared > 10, "{drifts} drifts and {spared} spared writes prove little");
}

fn digest(object: &Value) -> Digest {
    Digest::new(Index::new(object.to_string().into_bytes()).unwrap().root(), "host")
}

fn content(mut object: Value) -> Value {
    let passing = ["managedFields", "resourceVersion", "generation"];
    object["metadata"].as_object_mut().unwrap().retain(|name, _| !passing.contains(&&**name));
    object
}

/// One operation of a JSON patch: a removal, a new value, an addition or a new order.
fn edit(random: &mut Random, object: &Value) -> Value {
    let mut places = Vec::new();
    find_places(object, String::new(), &mut places);
    let is_editable = |place: &String| {
        ["/metadata/labels", "/metadata/annotations"].iter().any(|it| place.starts_with(it))
            || !["/metadata", "/status", "/kind", "/apiVersion"]
                .iter()
                .any(|it| place.starts_with(it))
    };
    places.retain(is_editable);
    let path = places.choose(random).unwrap();
    let value: Value = match object.pointer(path).unwrap().clone() {
        _ if random.random_bool(0.3) => return json!({"op": "remove", "path": path}),
        Value::Object(mut map) => {
            map.insert("added".into(), "eA==".into());
            map.into()
        }
        Value::Array(mut list) if list.len() > 1 && random.random_bool(0.5) => {
            list.shuffle(random);
            list.into()
        }
        Value::Array(mut list) => {
            let mut item = list.first().cloned().unwrap_or_default();
            item.get_mut("name").into_iter().for_each(|name| *name = "added".into());
            list.insert(random.random_range(0..=list.len()), item);
            list.into()
        }
        Value::Bool(flag) => (!flag).into(),
        Value::Number(number) => (number.as_i64().unwrap_or_default() + 1).into(),
        _ => (*["", "other", "eA==", "2"].choose(random).unwrap()).into(),
    };
    json!({"op": "replace", "path": path, "value": value})
}

fn find_places(value: &Value, pointer: String, places: &mut Vec<String>) {
    let members =
        value.as_object().into_iter().flatten().map(|(name, it)| (name.replace('/', "~1"), it));
    for (step, inner) in members.chain(items(value).enumerate().map(|(n, it)| (n.to_string(), it)))
    {
        places.push(format!("{pointer}/{step}"));
        find_places(inner, format!("{pointer}/{step}"), places);
    }
}
