//! The schemas that Loki has been given, which the spec's are checked against.
//!
//! The status has them, and a restore loses the status. Then Loki's own config has them. That may
//! come back later than the stack, so a stack whose spec contradicts them has them in an annotation too.

use pintle_sdk::k8s::api::core::v1::ConfigMap;
use pintle_sdk::prelude::*;
use pintle_sdk::{decode, decode_value, yaml};

use crate::api::{LokiStack, Schema};
use crate::component::Names;
use crate::config::MAIN_FILE;
use crate::schemas::{Repeats, Schemas};

const ANNOTATION: &str = "loki.grafana.com/recorded-schemas";

/// Empty for a new stack.
pub fn read(stack: &LokiStack, observed: &Observed) -> Result<Vec<Schema>, Halt> {
    let in_status = stack.recorded_schemas();
    match stack.annotation(ANNOTATION) {
        _ if !in_status.is_empty() => Ok(in_status.into()),
        Some(text) => decode(text.as_bytes()).map_err(|fault| {
            Halt::invalid(format!("the annotation {ANNOTATION}: {fault}; mend or remove it"))
        }),
        None => in_config(Names::new(stack), observed),
    }
}

/// Gives the stack the annotation for as long as its spec would not bring the record back.
pub fn back_up(stack: &LokiStack, observed: &Observed, desired: &mut Desired) {
    let recorded = stack.recorded_schemas();
    let checked =
        Schemas::check(&stack.spec.storage.schemas, recorded, Repeats::Pass, observed.now());
    let wanted = checked.is_err().then(|| json!(recorded).to_string());
    if !recorded.is_empty() && stack.annotation(ANNOTATION) != wanted.as_deref() {
        let patch = json!({"metadata": {"annotations": {ANNOTATION: wanted}}});
        desired.in_last_wave(|last| last.amend(stack.reference(), patch));
    }
}

fn in_config(names: Names, observed: &Observed) -> Result<Vec<Schema>, Halt> {
    let live = observed.fields(&["/data"]).get::<ConfigMap>(&names.of("config"))?;
    let file = live.and_then(|live| live.data?.remove(MAIN_FILE)).unwrap_or_default();
    // A file that Loki could not load has given it no schema.
    let config = yaml::parse(&file).unwrap_or_default();
    let periods = config["schema_config"]["configs"].as_array().into_iter().flatten();
    let schema = |it: &Value| {
        decode_value(&json!({"version": it["schema"], "effectiveDate": it["from"]})).ok()
    };
    Ok(periods.filter_map(schema).collect())
}
