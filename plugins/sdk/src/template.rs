//! Merges a user's Pod template with a plugin's defaults. Whatever the user sets wins.
//!
//! | Field | Is merged |
//! |---|---|
//! | labels, annotations | by key |
//! | containers, init containers | by name, and then field by field; the plugin's go last |
//! | volumes | by name |
//! | env | by name; the plugin's go first, so that the user's can refer to them |
//! | ports | by name, or by number and protocol |
//! | volume mounts | by name or by path |
//! | any other | as a whole; an empty string or list counts as unset, but `{}` does not |

use k8s_openapi::api::core::v1::{Container, PodTemplateSpec};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Halt, decode};

/// The user's template, with what it leaves unset taken from `defaults`.
pub fn merge(user: &PodTemplateSpec, defaults: &PodTemplateSpec) -> Result<PodTemplateSpec, Halt> {
    merge_as_json(user, defaults)
}

/// The user's container, with what it leaves unset taken from `defaults`.
pub fn merge_container(user: &Container, defaults: &Container) -> Result<Container, Halt> {
    merge_as_json(user, defaults)
}

// Going through JSON covers each field that Kubernetes has or gains, with no list of them here.
fn merge_as_json<T: Serialize + DeserializeOwned>(user: &T, defaults: &T) -> Result<T, Halt> {
    let json = |value| decode(&serde_json::to_vec(value)?).map_err(Halt::Invalid);
    let mut merged = json(user)?;
    fill(&mut merged, json(defaults)?);
    decode(merged.to_string().as_bytes()).map_err(Halt::Invalid)
}

fn fill(user: &mut Value, defaults: Value) {
    let (Value::Object(user), Value::Object(defaults)) = (user, defaults) else { return };
    for (field, default) in defaults {
        match (field.as_str(), user.entry(&field).or_insert(Value::Null), default) {
            ("labels" | "annotations", Value::Object(own), Value::Object(defaults)) => {
                for (key, value) in defaults {
                    own.entry(key).or_insert(value);
                }
            }
            ("metadata" | "spec", own @ Value::Object(_), default) => fill(own, default),
            ("containers" | "initContainers", Value::Array(own), Value::Array(defaults)) => {
                for default in defaults {
                    match own.iter_mut().find(|own| same(own, &default, "name")) {
                        Some(own) => fill(own, default),
                        None => own.push(default),
                    }
                }
            }
            (
                list @ ("env" | "ports" | "volumes" | "volumeMounts"),
                Value::Array(own),
                Value::Array(mut defaults),
            ) => {
                defaults.retain(|default| !own.iter().any(|own| replaces(list, own, default)));
                let at = if list == "env" { 0 } else { own.len() };
                own.splice(at..at, defaults);
            }
            (_, own, default) if is_unset(own) => *own = default,
            _ => {}
        }
    }
}

fn replaces(list: &str, own: &Value, default: &Value) -> bool {
    let protocol = |port: &Value| port["protocol"].as_str().unwrap_or("TCP").to_owned();
    same(own, default, "name")
        || match list {
            "ports" => same(own, default, "containerPort") && protocol(own) == protocol(default),
            "volumeMounts" => same(own, default, "mountPath"),
            _ => false,
        }
}

fn same(one: &Value, other: &Value, field: &str) -> bool {
    !one[field].is_null() && one[field] == other[field]
}

fn is_unset(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_user_wins_and_defaults_fill_the_rest() {
        let defaults = json!({
            "metadata": {"labels": {"app": "shop", "tier": "web"}},
            "spec": {
                "securityContext": {"runAsNonRoot": true},
                "volumes": [{"name": "logs", "emptyDir": {}}],
                "containers": [{
                    "name": "main", "image": "shop:1", "command": ["serve"],
                    "env": [{"name": "A", "value": "ours"}, {"name": "B", "value": "ours"}],
                    "ports": [{"name": "web", "containerPort": 80}],
                    "volumeMounts": [{"name": "logs", "mountPath": "/logs"}],
                }],
            },
        });
        let main = |fields: Value| {
            let mut container = json!({"name": "main"});
            fill(&mut container, fields);
            json!({"spec": {"containers": [container]}})
        };
        let (env, mount) =
            (json!({"name": "A", "value": "mine"}), json!({"name": "x", "mountPath": "/logs"}));
        let port = json!({"name": "other", "containerPort": 80, "protocol": "TCP"});
        for (user, pointer, expected) in [
            (json!({}), "", defaults.clone()),
            (
                json!({"metadata": {"labels": {"tier": ""}}}),
                "/metadata/labels",
                json!({"app": "shop", "tier": ""}),
            ),
            (json!({"spec": {"securityContext": {}}}), "/spec/securityContext", json!({})),
            (
                json!({"spec": {"containers": [{"name": "proxy"}]}}),
                "/spec/containers/1/name",
                json!("main"),
            ),
            (main(json!({"image": "shop:2"})), "/spec/containers/0/image", json!("shop:2")),
            (main(json!({"command": []})), "/spec/containers/0/command", json!(["serve"])),
            (
                main(json!({"env": [env]})),
                "/spec/containers/0/env",
                json!([{"name": "B", "value": "ours"}, env]),
            ),
            (main(json!({"ports": [port]})), "/spec/containers/0/ports", json!([port])),
            (
                main(json!({"volumeMounts": [mount]})),
                "/spec/containers/0/volumeMounts",
                json!([mount]),
            ),
        ] {
            let typed = |json: &Value| decode(json.to_string().as_bytes()).unwrap();
            let merged = json!(merge(&typed(&user), &typed(&defaults)).unwrap());
            assert_eq!(merged.pointer(pointer), Some(&expected), "{user}");
        }
    }
}
