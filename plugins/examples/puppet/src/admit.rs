//! Admission that does what the object's `test.example/admit` annotation says.

use pintle_sdk::merge;
use pintle_sdk::prelude::*;

use crate::script::{self, Step};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Orders {
    /// Their writes are dropped, and any halt is a denial.
    steps: Vec<Step>,
    warn: Option<String>,
    /// A merge patch for the object.
    default: Option<Value>,
}

pub fn admit(
    review: &Review<Value>,
    observed: &Observed,
    verdict: &mut Verdict,
) -> Result<(), Halt> {
    let mut object = review.object.clone();
    let orders = object["metadata"]["annotations"]["test.example/admit"].as_str().unwrap_or("{}");
    let orders: Orders = pintle_sdk::decode(orders.as_bytes()).map_err(Halt::Invalid)?;
    let _ = script::run("", &orders.steps, observed, &mut Desired::default())?;
    verdict.warnings.extend(orders.warn);

    let stamp = observed.config::<crate::Config>()?.admit;
    merge::patch(&mut object, &json!({"metadata": {"annotations": {"test.example/by": stamp}}}));
    merge::patch(&mut object, &orders.default.unwrap_or_else(|| json!({})));
    verdict.replace(object);
    Ok(())
}
