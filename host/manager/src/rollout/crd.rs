//! The schema of the Plugin resource.

use pintle_model::json;
use pintle_model::spec::Spec;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

/// The CustomResourceDefinition of Plugin.
pub fn crd() -> Value {
    let settings = SchemaSettings::openapi3()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    let mut spec = settings.into_generator().into_root_schema_for::<Spec>().to_value();
    make_structural(&mut spec);
    let string = |description: &str| json!({"type": "string", "description": description});
    let list = |description: &str| {
        let items = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        json!({"type": "array", "description": description, "items": items})
    };
    let status = json!({"type": "object", "default": {"observedGeneration": -1}, "properties": {
        "phase": string("Running, Preflight, Held, RollingOut, RollingBack, RollbackHeld, RolledBack, Suspended, Braked or Failed."),
        "message": string("Why it is in that phase, and what to do about it."),
        "observedGeneration": {"type": "integer", "format": "int64", "default": -1, "description": "It is -1 until a host has seen the Plugin."},
        "version": string("The version of the stable revision."),
        "digest": string("The digest of the stable revision's manifest, or of its file in the bundle."),
        "revision": string("Names the stable component together with its settings."),
        "healthy": string("How many of the parents are healthy."),
        "paused": {"type": "integer", "description": "How many parents have the annotation pintle.dev/paused."},
        "origin": string("Bundle if the host runs its bundle's file and this object only reports, and else Resource."),
        "approval": string("While something is held, the value of spec.approval that lets it go ahead."),
        "conditions": list("Ready, Stalled, Available, Healthy, Watching, Progressing, Held, RolledBack, Suspended, Paused and Braked."),
        "history": list("The latest moves, oldest first."),
        "scopes": list("For each host's namespaces: the stable revision, the candidate and its step."),
        "contenders": list("The hosts that would serve parents which another has, and so do not run the plugin."),
    }});
    let column = |name: &str, path: &str| json!({"name": name, "type": "string", "jsonPath": path});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "plugins.pintle.dev"},
        "spec": {
            "group": "pintle.dev",
            "scope": "Cluster",
            "names": {"kind": "Plugin", "plural": "plugins", "singular": "plugin"},
            "versions": [{
                "name": "v1alpha1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    column("Version", ".status.version"),
                    column("Phase", ".status.phase"),
                    column("Healthy", ".status.healthy"),
                    column("Origin", ".status.origin"),
                    column("Digest", ".status.digest"),
                    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
                    {"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1},
                ],
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "description": "An operator that a Pintle host runs. Whoever may write one holds the host's whole authority.",
                    "properties": {"spec": spec, "status": status},
                }},
            }],
        },
    })
}

/// Leaves what the API server accepts in a schema. Defaults stay the host's, and are not stored.
fn make_structural(schema: &mut Value) {
    let schema = json::object(schema);
    schema.retain(|keyword, _| {
        !["default", "format", "title", "nullable"].contains(&keyword.as_str())
    });
    if schema.remove("additionalProperties").is_some_and(|others| others != false) {
        schema.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    }
    schema.get_mut("items").into_iter().for_each(make_structural);
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    properties.into_iter().flat_map(|properties| properties.values_mut()).for_each(make_structural);
}
