//! Gives a new Deployment its agent before it is stored, which spares it a second rollout.
//!
//! Nothing depends on this: the controller adds the same fields, and reports any fault. So no
//! Deployment is ever refused here.

use pintle_sdk::prelude::*;

use super::{Site, Target, choice, contribution};

pub fn admit(
    review: &Review<Value>,
    observed: &Observed,
    verdict: &mut Verdict,
) -> Result<(), Halt> {
    if review.old.is_none()
        && let Ok(Some(fields)) = fields(&review.object, observed)
    {
        let mut deployment = review.object.clone();
        merge(&mut deployment, fields);
        verdict.replace(deployment);
    }
    Ok(())
}

fn fields(deployment: &Value, observed: &Observed) -> Result<Option<Value>, Halt> {
    let target: Target = serde_json::from_slice(&serde_json::to_vec(deployment)?)?;
    // The agent's tags need the name, and one that is generated comes only after admission.
    if target.name().is_empty() || target.belongs_to_an_instance() {
        return Ok(None);
    }
    let Some(chosen) = choice::choose(&target, observed)? else { return Ok(None) };
    let site = Site::new(&target, Value::Null)?;
    site.agent().is_null().then(|| contribution::of(&site, &chosen, observed)).transpose()
}

/// As server-side apply would, for fields in which every list at which both meet is keyed by name.
fn merge(object: &mut Value, fields: Value) {
    match (object, fields) {
        (Value::Array(items), Value::Array(added)) => {
            for new in added {
                match items.iter_mut().find(|item| item["name"] == new["name"]) {
                    Some(item) => merge(item, new),
                    None => items.push(new),
                }
            }
        }
        (Value::Object(members), Value::Object(added)) => {
            for (key, new) in added.into_iter().filter(|(_, new)| !new.is_null()) {
                merge(members.entry(key).or_insert(Value::Null), new);
            }
        }
        (object, fields) => *object = fields,
    }
}
