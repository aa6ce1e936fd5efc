//! An eviction, which goes by the status of a Pod's disruption budget.

use serde_json::{Value, json};

use super::store::{Key, Store};
use super::write;
use crate::http::Refusal;
use crate::object::{is_ready, selects, text};

const BUDGETS: &str = "poddisruptionbudgets.policy";

pub fn evict(store: &mut Store, key: &Key, options: &Value) -> Result<(), Refusal> {
    let pod = store.objects.get(key).cloned().ok_or_else(|| write::not_found(key))?;
    let covers = |budget: &Value| {
        budget["metadata"]["namespace"] == key.namespace
            && selects(&budget["spec"]["selector"], &pod)
    };
    let budget =
        store.all(BUDGETS).find(|it| covers(it)).filter(|_| pod["status"]["phase"] == "Running");
    let Some(mut budget) = budget.map(|it| Value::clone(it)) else {
        return write::delete(store, key, options).map(drop);
    };
    let count = |field: &str| budget["status"][field].as_u64().unwrap_or(0);
    let (allowed, healthy, desired) =
        (count("disruptionsAllowed"), count("currentHealthy"), count("desiredHealthy"));
    let is_free = !is_ready(&pod)
        && (budget["spec"]["unhealthyPodEvictionPolicy"] == "AlwaysAllow"
            || (healthy >= desired && desired > 0));
    let name = text(&budget["metadata"]["name"]).to_owned();
    if !is_free && allowed == 0 {
        let message =
            format!("the disruption budget {name} needs {desired} healthy Pods, and has {healthy}");
        let details = json!({"causes": [{"reason": "DisruptionBudget", "message": message}]});
        return Err(Refusal { details, ..Refusal::new(429, message) });
    }
    write::delete(store, key, options)?;
    if !is_free {
        budget["status"]["disruptionsAllowed"] = (allowed - 1).into();
        store.put(&Key::new(BUDGETS, &key.namespace, &name), budget);
    }
    Ok(())
}
