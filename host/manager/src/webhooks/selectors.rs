//! Shares the webhooks' selectors with other controllers, such as AKS's admissions enforcer.
//!
//! The API server tracks a selector as one field, so `managedFields` cannot tell whose a term is.
//! The host notes its own terms on the configuration, and every other term stays.

use pintle_model::{json, marks};
use serde_json::{Value, json};

/// The annotation with the terms that the host asked for, by webhook and selector.
pub(super) const NOTE: &str = "pintle.dev/selectors";
const SELECTORS: [&str; 2] = ["namespaceSelector", "objectSelector"];

/// Adds the terms that others have put in the live configuration. Returns the note to go with it.
pub(super) fn share(wanted: &mut [Value], configuration: &Value) -> String {
    let noted = json::text(&configuration["metadata"]["annotations"][NOTE]);
    let (noted, mut note) = (serde_json::from_str::<Value>(noted).unwrap_or_default(), json!({}));
    for webhook in wanted {
        let name = json::text(&webhook["name"]).to_owned();
        let live = json::items(&configuration["webhooks"]).find(|live| live["name"] == name);
        for field in SELECTORS {
            note[&name][field] = terms(&webhook[field]).map(brief).collect();
            let Some(live) = live.map(|live| &live[field]) else { continue };
            let earlier = match &noted[&name][field] {
                // Without a note, a term counts as the host's if it could be.
                Value::Null => {
                    terms(live).filter(|it| could_be_ours(field, it)).map(brief).collect()
                }
                noted => json::items(noted).cloned().collect::<Vec<_>>(),
            };
            webhook[field] = merge(&webhook[field], &earlier, live);
        }
    }
    note.to_string()
}

fn merge(wanted: &Value, earlier: &[Value], live: &Value) -> Value {
    let mut theirs: Vec<_> = terms(live).filter(|term| !earlier.contains(&brief(term))).collect();
    // A term that has taken the place of one of ours, under the same key, is an edit of it.
    for lost in earlier.iter().filter(|ours| !terms(live).any(|term| brief(term) == **ours)) {
        let same_key = (0..theirs.len()).filter(|&at| theirs[at]["key"] == lost["key"]);
        if let Some(at) = same_key.min_by_key(|&at| theirs[at]["operator"] != lost["operator"]) {
            theirs.remove(at);
        }
    }
    theirs.retain(|term| !terms(wanted).any(|ours| ours == *term));
    let all: Vec<_> = terms(wanted).chain(theirs).collect();
    // The order means nothing, and is not worth a fight.
    if terms(live).all(|term| all.contains(&term))
        && all.iter().all(|term| terms(live).any(|it| it == *term))
    {
        return live.clone();
    }
    // The host writes no `matchLabels`. As a merge patch, a null leaves its field out.
    let mut merged = json!({});
    let expressions = (!all.is_empty()).then_some(all);
    let fields = json!({"matchExpressions": expressions, "matchLabels": live["matchLabels"]});
    json_patch::merge(&mut merged, &fields);
    merged
}

/// A term as it is noted. Its values may be more namespaces than an annotation has room for.
fn brief(term: &Value) -> Value {
    let hash = hex::encode(marks::hash::<8>(&[term["values"].to_string()]));
    json!({"key": term["key"], "operator": term["operator"], "hash": hash})
}

fn could_be_ours(field: &str, term: &Value) -> bool {
    field == "objectSelector" || term["key"] == "kubernetes.io/metadata.name"
}

fn terms(selector: &Value) -> impl Iterator<Item = &Value> {
    json::items(&selector["matchExpressions"])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a term's key, operator and value. The key `n` is a namespace's name.
    fn webhook(words: &str) -> Value {
        let term = |word: &str| {
            let key = word[..1].replace('n', "kubernetes.io/metadata.name");
            json!({"key": key, "operator": word[1..2], "values": [word[2..]]})
        };
        let terms: Vec<_> = words.split_whitespace().map(term).collect();
        let selector =
            if terms.is_empty() { json!({}) } else { json!({"matchExpressions": terms}) };
        json!({"name": "a", "namespaceSelector": selector, "objectSelector": {}})
    }

    #[test]
    fn keeps_the_terms_of_others_and_repairs_its_own() {
        for (case, earlier, live, wanted, expected) in [
            ("added", Some("n=a"), "n=a x!1", "n=a", "n=a x!1"),
            ("added in front", Some("n=a"), "x!1 n=a", "n=a", "x!1 n=a"),
            ("added under our key", Some("n=a"), "n=a n!k", "n=b", "n=b n!k"),
            ("ours is outdated", Some("n=a"), "n=a x!1", "", "x!1"),
            ("the last is outdated", Some("n=a"), "n=a", "", ""),
            ("ours was removed", Some("n=a"), "x!1", "n=a", "n=a x!1"),
            ("ours was edited", Some("n=a"), "n!k n=z", "n=a", "n=a n!k"),
            ("ours was negated", Some("n=a"), "n!a", "n=a", "n=a"),
            ("there is no note", None, "n=a x!1", "", "x!1"),
        ] {
            let note = earlier.map(|words| share(&mut [webhook(words)], &Value::Null));
            let live =
                json!({"metadata": {"annotations": {NOTE: note}}, "webhooks": [webhook(live)]});
            let mut wanted = [webhook(wanted)];
            share(&mut wanted, &live);
            assert_eq!(wanted, [webhook(expected)], "{case}");
        }
    }
}
