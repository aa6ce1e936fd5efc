//! `spec.trustedNamespaces`: whose parents may reach beyond their own namespace.

use std::borrow::Cow;
use std::collections::BTreeSet;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::key::is_dns_label;

const ALL: &str = "*";

/// A list of names, or `"*"` alone or in the list. The default is none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct TrustedNamespaces(BTreeSet<String>);

impl TrustedNamespaces {
    pub fn all() -> Self {
        Self([ALL.into()].into())
    }

    pub fn is_all(&self) -> bool {
        self.0.contains(ALL)
    }

    pub fn extend(&mut self, namespaces: BTreeSet<String>) {
        self.0.extend(namespaces);
    }

    /// The empty namespace is that of a cluster-scoped parent, whose author has a cluster-wide right.
    pub fn contains(&self, namespace: &str) -> bool {
        namespace.is_empty() || self.is_all() || self.0.contains(namespace)
    }
}

impl TryFrom<Value> for TrustedNamespaces {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let name = |name: Value| match name.as_str() {
            Some(name) if name == ALL || is_dns_label(name) => Ok(name.to_owned()),
            Some(_) => Err(format!("{name} is no namespace's name; give whole names, or \"*\"")),
            None => Err(format!("{name} is not text; put it in quotes")),
        };
        let names = match value {
            Value::Null => Self::default(),
            Value::Array(names) => Self(names.into_iter().map(name).collect::<Result<_, _>>()?),
            value if value == ALL => Self::all(),
            _ => return Err("give a list of names, or \"*\"".into()),
        };
        Ok(if names.is_all() { Self::all() } else { names })
    }
}

impl JsonSchema for TrustedNamespaces {
    fn schema_name() -> Cow<'static, str> {
        "TrustedNamespaces".into()
    }

    /// A structural schema has no way to say "a list or a string".
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-preserve-unknown-fields": true})
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn takes_whole_names_or_a_star() {
        for (given, trusts_shop) in [
            (json!(null), Some(false)),
            (json!(["logs"]), Some(false)),
            (json!(["logs", "shop"]), Some(true)),
            (json!("*"), Some(true)),
            (json!(["logs", "*"]), Some(true)),
            (json!("shop"), None),
            (json!(["sho*"]), None),
            (json!([""]), None),
            (json!([2024]), None),
        ] {
            let read = TrustedNamespaces::try_from(given.clone()).ok();
            assert_eq!(read.map(|it| it.contains("shop")), trusts_shop, "{given}");
        }
    }
}
