//! What a Pod template means, whatever its spelling.

use serde_json::{Map, Value};

use crate::quantity;
use crate::value::{items, text};

/// What the API server fills in or leaves out, wherever a template has a field of this name.
const DEFAULTS: [(&str, &str); 22] = [
    ("apiVersion", r#""v1""#),
    ("defaultMode", "420"),
    ("divisor", r#""0""#),
    ("dnsPolicy", r#""ClusterFirst""#),
    ("expirationSeconds", "3600"),
    ("failureThreshold", "3"),
    ("hostIPC", "false"),
    ("hostNetwork", "false"),
    ("hostPID", "false"),
    ("hostPort", "0"),
    ("imagePullPolicy", r#""IfNotPresent""#),
    ("initialDelaySeconds", "0"),
    ("periodSeconds", "10"),
    ("protocol", r#""TCP""#),
    ("readOnly", "false"),
    ("schedulerName", r#""default-scheduler""#),
    ("scheme", r#""HTTP""#),
    ("successThreshold", "1"),
    ("terminationMessagePath", r#""/dev/termination-log""#),
    ("terminationMessagePolicy", r#""File""#),
    ("timeoutSeconds", "1"),
    ("volumeMode", r#""Filesystem""#),
];
/// Their keys are a user's, and an empty value counts.
const MAPS: [&str; 5] =
    ["annotations", "labels", "matchLabels", "nodeSelector", "volumeAttributes"];
/// An empty one selects everything, and an absent one nothing.
const SELECTORS: [&str; 3] = ["labelSelector", "namespaceSelector", "selector"];
/// The lists whose order means nothing.
const SETS: [&str; 6] =
    ["imagePullSecrets", "items", "ports", "sources", "tolerations", "volumeMounts"];

/// A Pod template with no defaults and no empty values. Its containers and volumes are maps by name,
/// and so are a container's variables, unless one refers to another.
#[derive(Clone, Debug, PartialEq)]
pub struct Template(pub Value);

impl Template {
    pub(super) fn new(template: &Value) -> Self {
        let mut template = template.clone();
        if let Some(metadata) = template["metadata"].as_object_mut() {
            metadata.retain(|key, _| MAPS.contains(&&**key));
        }
        if let Some(pod) = template["spec"].as_object_mut() {
            pod.retain(|key, value| match &**key {
                "serviceAccount" => false,
                "restartPolicy" => value != "Always",
                "terminationGracePeriodSeconds" => value != 30,
                _ => true,
            });
            for list in ["containers", "initContainers"] {
                let containers = pod.get_mut(list).and_then(Value::as_array_mut);
                containers.into_iter().flatten().for_each(respell_container);
            }
        }
        respell(&mut template);
        for list in ["/spec/containers", "/spec/volumes"] {
            template.pointer_mut(list).into_iter().for_each(index_by_name);
        }
        Self(template)
    }

    /// Takes out the field at a JSON pointer, and each map that this leaves empty.
    pub fn remove(&mut self, pointer: &str) -> Option<Value> {
        let (above, key) = pointer.rsplit_once('/')?;
        let map = self.0.pointer_mut(above)?.as_object_mut()?;
        let value = map.remove(&key.replace("~1", "/").replace("~0", "~"));
        if map.is_empty() {
            self.remove(above);
        }
        value
    }

    /// Takes out a field that the `other` template lacks.
    pub fn remove_unless_in(&mut self, other: &Self, pointer: &str) {
        if other.0.pointer(pointer).is_none() {
            self.remove(pointer);
        }
    }

    /// Takes out the items of a list that do not pass, and the list if none does.
    pub fn retain(&mut self, pointer: &str, passes: impl Fn(&Value) -> bool) {
        if let Some(list) = self.0.pointer_mut(pointer).and_then(Value::as_array_mut) {
            list.retain(passes);
            if list.is_empty() {
                self.remove(pointer);
            }
        }
    }

    /// The JSON pointer of each container.
    pub fn containers(&self) -> Vec<String> {
        let names = self.0["spec"]["containers"].as_object().into_iter().flat_map(Map::keys);
        names.map(|name| format!("/spec/containers/{name}")).collect()
    }

    /// The first field in which a live template differs. Further annotations are anyone's.
    pub(super) fn difference(mut self, mut wanted: Self) -> Option<String> {
        const ANNOTATIONS: &str = "/metadata/annotations";
        let [live, ours] =
            [&mut self, &mut wanted].map(|it| it.remove(ANNOTATIONS).unwrap_or_default());
        let mut ours = ours.as_object().into_iter().flatten();
        let changed = ours.find(|(key, value)| text(&live[key]) != text(value));
        changed.map(|(key, _)| format!("the annotation {key}")).or(difference(&self.0, &wanted.0))
    }
}

/// Shortens each `NAME.svc.cluster.local` in the texts of a value to `NAME.svc`.
pub fn without_cluster_domain(value: &mut Value) {
    match value {
        Value::String(text) => *text = text.replace(".svc.cluster.local", ".svc"),
        Value::Array(items) => items.iter_mut().for_each(without_cluster_domain),
        Value::Object(members) => members.values_mut().for_each(without_cluster_domain),
        _ => {}
    }
}

/// The path to the first value that differs.
pub(super) fn difference(a: &Value, b: &Value) -> Option<String> {
    let (Value::Object(of_a), Value::Object(of_b)) = (a, b) else {
        return (a != b).then(String::new);
    };
    of_a.keys().chain(of_b.keys()).find_map(|key| {
        let rest = difference(&a[key], &b[key])?;
        Some(if rest.is_empty() { key.clone() } else { format!("{key}.{rest}") })
    })
}

fn respell_container(container: &mut Value) {
    let Value::Object(container) = container else { return };
    let image = container.get("image").map_or("", text).rsplit('/').next().unwrap_or_default();
    // For such an image the policy depends on the server's default, and matters only to a new Pod.
    if !image.contains('@') && image.split_once(':').is_none_or(|(_, tag)| tag == "latest") {
        container.retain(|key, policy| key != "imagePullPolicy" || policy != "Always");
    }
    if let Some(Value::Array(args)) = container.get_mut("args")
        && args.iter().all(|arg| text(arg).starts_with('-') && arg != "--")
    {
        // The sort is stable, so a flag that is given twice keeps the order of its values.
        args.sort_by(|a, b| text(a).split('=').next().cmp(&text(b).split('=').next()));
    }
    let refers = |variable: &Value| text(&variable["value"]).contains("$(");
    if let Some(env) = container.get_mut("env").filter(|env| !items(env).iter().any(refers)) {
        index_by_name(env);
    }
}

fn respell(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(respell),
        Value::Object(members) => members.retain(|key, member| {
            match (&**key, &mut *member) {
                ("limits" | "requests", Value::Object(amounts)) => {
                    amounts.values_mut().for_each(respell_quantity)
                }
                ("sizeLimit", _) => respell_quantity(member),
                (key, _) if MAPS.contains(&key) => {}
                _ => respell(member),
            }
            if let Some(set) = member.as_array_mut().filter(|_| SETS.contains(&&**key)) {
                set.sort_by_cached_key(Value::to_string);
            }
            let is_empty = match member {
                Value::Null => true,
                Value::String(text) => text.is_empty(),
                Value::Array(items) => items.is_empty(),
                Value::Object(map) => map.is_empty() && !SELECTORS.contains(&&**key),
                _ => false,
            };
            let default = DEFAULTS.iter().find(|(field, _)| field == key);
            !is_empty && default.is_none_or(|(_, default)| member.to_string().as_str() != *default)
        }),
        _ => {}
    }
}

fn respell_quantity(value: &mut Value) {
    if let Ok(amount) = quantity::parse(text(value)) {
        *value = amount.milli().into();
    }
}

/// Of two items with one name, the later one counts, as it does for the kubelet.
fn index_by_name(list: &mut Value) {
    let named = |item: &Value| (text(&item["name"]).to_owned(), item.clone());
    *list = items(list).iter().map(named).collect::<Map<_, _>>().into();
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_a_pod_would_notice_is_a_difference() {
        let variable = |name: &str, value: &str| json!({"name": name, "value": value});
        let (a, b, copy) = (variable("A", "1"), variable("B", "2"), variable("B", "$(A)"));
        let limit = |cpu: &str| json!({"resources": {"limits": {"cpu": cpu}}});
        for (live, wanted, differs) in [
            (json!({"env": [a, b]}), json!({"env": [b, a]}), false),
            (json!({"env": [a, copy]}), json!({"env": [copy, a]}), true),
            (json!({"env": [a, b]}), json!({"env": [a]}), true),
            (json!({"args": ["--a=1", "--b"]}), json!({"args": ["--b", "--a=1"]}), false),
            (json!({"args": ["--a=1", "--a=2"]}), json!({"args": ["--a=2", "--a=1"]}), true),
            (json!({"args": ["cp", "a", "b"]}), json!({"args": ["cp", "b", "a"]}), true),
            (limit("1"), limit("1000m"), false),
            (limit("1"), limit("2"), true),
            (json!({"resources": {}, "terminationMessagePolicy": "File"}), json!({}), false),
            (
                json!({"image": "a:5000/b", "imagePullPolicy": "Always"}),
                json!({"image": "a:5000/b"}),
                false,
            ),
            (json!({"image": "b:1", "imagePullPolicy": "Always"}), json!({"image": "b:1"}), true),
            (json!({}), json!({"securityContext": {"allowPrivilegeEscalation": false}}), true),
            (json!({}), json!({"securityContext": {"runAsUser": 0}}), true),
        ] {
            let template =
                |container: &Value| Template::new(&json!({"spec": {"containers": [container]}}));
            let found = template(&live).difference(template(&wanted));
            assert_eq!(found.is_some(), differs, "{live} {wanted}: {found:?}");
        }
    }

    #[test]
    fn an_empty_value_counts_where_it_selects() {
        let term = json!({"topologySpreadConstraints": [{"maxSkew": 1, "labelSelector": {}}]});
        for (live, wanted) in [
            (json!({}), json!({"nodeSelector": {"infra": ""}})),
            (json!({"topologySpreadConstraints": [{"maxSkew": 1}]}), term),
        ] {
            let [live, wanted] = [live, wanted].map(|pod| Template::new(&json!({"spec": pod})));
            assert!(live.difference(wanted).is_some());
        }
    }
}
