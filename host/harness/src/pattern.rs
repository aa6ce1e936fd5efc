//! Compares whole states of a cluster, generated values aside.
//!
//! A value is generated if it differs between runs that have different seeds and UIDs.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::name::glob;
use crate::object::{differences, drop_marks, drop_server_set, is_terminating, members, spell_out};
use crate::part::{Matcher, brief};

/// Objects by their names in a case. In a pattern, a name may end with `*`.
pub type State = BTreeMap<String, Value>;

/// An object without what the server and the host keep for themselves.
pub fn essence(object: &Value) -> Value {
    let mut object = object.clone();
    let deleting = is_terminating(&object);
    drop_server_set(&mut object);
    drop_marks(&mut object);
    spell_out(&mut object);
    if deleting {
        object["metadata"]["deletionTimestamp"] = "set".into();
    }
    object
}

/// The first few fields in which an object changed, with their values.
pub fn describe_change(old: &Value, new: &Value) -> String {
    let (old, new) = (essence(old), essence(new));
    let changes = differences(&old, &new);
    let spell = |(field, old, new): &(String, &Value, &Value)| {
        format!("{field} from {} to {}", brief(old), brief(new))
    };
    match changes.len() {
        0 => "no field but the host's own".into(),
        count @ 4.. => format!(
            "{} and {} more",
            changes[..3].iter().map(spell).collect::<Vec<_>>().join(", "),
            count - 3
        ),
        _ => changes.iter().map(spell).collect::<Vec<_>>().join(", "),
    }
}

/// What two runs' states have in common, with `{$any: true}` for the rest.
pub fn generalise(one: &State, other: &State) -> State {
    let mut spare: Vec<&String> = other.keys().filter(|name| !one.contains_key(*name)).collect();
    let mut pattern = State::new();
    for (name, object) in one {
        if let Some(twin) = other.get(name) {
            pattern.insert(name.clone(), common(object, twin));
        } else if let Some(closest) = (0..spare.len()).max_by_key(|i| stem(name, spare[*i]).len()) {
            let twin = spare.remove(closest);
            let mut name = format!("{}*", stem(name, twin));
            // Several objects may have the same stem, and a further star changes no match.
            while pattern.contains_key(&name) {
                name.push('*');
            }
            pattern.insert(name, common(object, &other[twin]));
        }
    }
    pattern
}

/// A line for each difference between a state and a pattern. `defaulted` is for a real server's.
pub fn compare(pattern: &State, state: &State, defaulted: bool) -> Vec<String> {
    let matcher = Matcher { exact: true, defaulted };
    let mut spare: Vec<&String> =
        state.keys().filter(|name| !pattern.contains_key(*name)).collect();
    let mut faults = Vec::new();
    for (name, wanted) in pattern {
        let mismatches = |name: &String| matcher.compare(wanted, &state[name], &Value::Null);
        let candidates = (0..spare.len()).filter(|i| glob(name, spare[*i]));
        let twin = candidates.min_by_key(|i| mismatches(spare[*i]).len());
        match state.get_key_value(name).map(|(name, _)| name).or(twin.map(|i| spare.remove(i))) {
            Some(name) => faults.extend(
                mismatches(name).iter().map(|it| format!("{name} {}: {}", it.field, it.message)),
            ),
            None => faults.push(format!("{name} is missing")),
        }
    }
    faults.extend(spare.iter().map(|name| format!("{name} is not expected")));
    faults
}

fn common(one: &Value, other: &Value) -> Value {
    match (one, other) {
        _ if one == other => one.clone(),
        (Value::Object(a), Value::Object(b)) if a.keys().eq(b.keys()) => {
            members(one).map(|(key, member)| (key.clone(), common(member, &other[key]))).collect()
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).map(|(a, b)| common(a, b)).collect()
        }
        _ => json!({"$any": true}),
    }
}

/// The whole words that two names start with.
fn stem<'a>(one: &'a str, other: &str) -> &'a str {
    let ends = one.match_indices(['/', '-', '.']).map(|(i, _)| &one[..=i]);
    ends.take_while(|start| other.starts_with(start)).last().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(suffix: &str, size: u32) -> State {
        let secret = json!({"password": suffix, "size": size});
        [("Secret/login".into(), secret), (format!("Job/setup-{suffix}"), json!({"size": 1}))]
            .into()
    }

    #[test]
    fn only_what_differs_between_seeds_may_differ() {
        let pattern = generalise(&state("ab", 1), &state("ac", 1));
        assert_eq!(Vec::from_iter(pattern.keys()), ["Job/setup-*", "Secret/login"]);
        assert_eq!(compare(&pattern, &state("xy", 1), false), [""; 0]);
        assert_eq!(
            compare(&pattern, &state("xy", 2), false),
            ["Secret/login size: expected 1, found 2"]
        );
        let both = state("xy", 1).into_iter().chain(state("xz", 1)).collect();
        assert_eq!(compare(&pattern, &both, false), ["Job/setup-xz is not expected"]);
        assert_eq!(compare(&pattern, &State::new(), false).len(), 2);
    }
}
