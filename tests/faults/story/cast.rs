//! Who plays: each plugin with its samples, and with what `cast.yaml` adds to them.

use crate::secrets::MARKER;
use pintle_tests::*;

const LICENCE: &str = include_str!("../../../plugins/maps/cases/_licences/any-day.json");

pub struct Role {
    pub plugin: String,
    /// The plugin's own, and stand-ins for those of other operators.
    pub crds: Vec<Value>,
    /// Parents and what they read, in the order in which they are applied.
    pub objects: Vec<Value>,
    pub config: Value,
    /// A merge patch on that, for the second revision.
    pub swapped_config: Value,
    /// Parts of objects that are there once the plugin has done its work.
    pub reaches: Value,
    parent_kinds: Vec<Value>,
    /// A merge patch for the objects of each kind.
    updates: Value,
}

impl Role {
    /// The plugins that ship, and the puppet.
    pub fn all() -> Vec<Self> {
        let script = crate::yaml(include_str!("cast.yaml"));
        let role = |plugin: String| {
            let part = &script[&plugin];
            assert!(part.is_object(), "cast.yaml has no part for {plugin}");
            let samples =
                if plugin == "puppet" { Vec::new() } else { Samples::read(&plugin).unwrap() };
            let all = samples.into_iter().chain(items(&part["add"]).cloned());
            let (stand_ins, mut objects): (Vec<_>, Vec<_>) =
                all.partition(|it| it["kind"] == "CustomResourceDefinition");
            let mut config = json!({});
            for entries in objects.iter_mut().filter(|it| it["kind"] == "Secret") {
                let entries = &mut entries["stringData"];
                // A licence's Secret can have no other entry.
                if entries["license"] == "$licence" {
                    entries["license"] = LICENCE.into();
                    config["licensePublicKey"] = crate::yaml(LICENCE)["licensePublicKey"].take();
                } else {
                    entries["marker"] = MARKER.into();
                }
            }
            let own = crds(&plugin);
            Self {
                parent_kinds: parent_kinds(&plugin, &own),
                crds: [own, stand_ins].concat(),
                config,
                swapped_config: part.get("swappedConfig").cloned().unwrap_or(json!({})),
                reaches: part["reaches"].clone(),
                updates: part["update"].clone(),
                objects,
                plugin,
            }
        };
        products().unwrap().into_iter().chain(["puppet".to_owned()]).map(role).collect()
    }

    pub fn parents(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(|it| self.parent_kinds.contains(&it["kind"]))
    }

    /// Edits the objects, which lie in the client's namespace unless they name another.
    pub fn update(&self, api: &Api) {
        for object in &self.objects {
            let name = text(&object["metadata"]["name"]);
            let kind = text(&object["kind"]);
            if let Some(patch) =
                self.updates.get(format!("{kind}/{name}")).or(self.updates.get(kind))
            {
                home(api, object).patch(&kind_of(object), name, patch);
            }
        }
    }
}

/// The kinds for which a plugin has both a CRD and a controller.
fn parent_kinds(name: &str, crds: &[Value]) -> Vec<Value> {
    let printed = output(pintle().args(["inspect", "--output=json"]).arg(plugin(name)));
    let description: Value = serde_json::from_str(&printed).unwrap();
    let served = items(&description["controllers"]).map(|it| it["parent"]["kind"].clone());
    served.filter(|kind| crds.iter().any(|crd| crd["spec"]["names"]["kind"] == *kind)).collect()
}

/// The client for an object's own namespace.
pub fn home(api: &Api, object: &Value) -> Api {
    api.within(object["metadata"]["namespace"].as_str().unwrap_or(api.namespace()))
}

pub fn path_of(api: &Api, object: &Value) -> String {
    home(api, object).path(&kind_of(object), text(&object["metadata"]["name"])).unwrap()
}
