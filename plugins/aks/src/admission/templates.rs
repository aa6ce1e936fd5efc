//! The defaults of templates that their clones inherit. All else is checked in the clone.

use pintle_sdk::merge;
use pintle_sdk::prelude::*;

use crate::defaults::Ranges;

pub fn admit_control_plane(
    review: &Review<Value>,
    _: &Observed,
    verdict: &mut Verdict,
) -> Result<(), Halt> {
    let Ranges { network, subnet } = Ranges::FLAT;
    let defaults = [
        ("virtualNetwork/cidrBlock", network),
        ("virtualNetwork/subnet/cidrBlock", subnet),
        ("virtualNetwork/subnet/name", name(review)),
    ];
    fill(review, &defaults, verdict);
    Ok(())
}

/// A clone's own name is too long for Azure.
pub fn admit_pool(review: &Review<Value>, _: &Observed, verdict: &mut Verdict) -> Result<(), Halt> {
    fill(review, &[("name", name(review))], verdict);
    Ok(())
}

fn name(review: &Review<Value>) -> &str {
    review.object["metadata"]["name"].as_str().unwrap_or_default()
}

/// No clone can change in these fields, so an update that leaves one out keeps what was there.
fn fill(review: &Review<Value>, defaults: &[(&str, &str)], verdict: &mut Verdict) {
    let mut object = review.object.clone();
    for (field, default) in defaults {
        let path = format!("/spec/template/spec/{field}");
        let given = |object: &Value| object.pointer(&path).filter(|it| *it != "").cloned();
        let value = review.old.as_ref().map_or(Some(json!(default)), given);
        if let Some(value) = value.filter(|_| given(&object).is_none()) {
            let patch = path[1..].rsplit('/').fold(value, |inner, key| json!({key: inner}));
            merge::patch(&mut object, &patch);
        }
    }
    if object != review.object {
        verdict.replace(object);
    }
}
