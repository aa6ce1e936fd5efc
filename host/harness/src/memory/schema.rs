//! The structural schema of a kind: which fields exist, what they may hold, and how they merge.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Schema {
    r#type: Option<String>,
    format: Option<String>,
    properties: BTreeMap<String, Schema>,
    additional_properties: Option<Others>,
    items: Option<Box<Schema>>,
    required: Vec<String>,
    nullable: bool,
    default: Option<Value>,
    r#enum: Vec<Value>,
    pattern: Option<String>,
    minimum: Option<f64>,
    maximum: Option<f64>,
    #[serde(alias = "minItems", alias = "minProperties")]
    min_length: Option<usize>,
    #[serde(alias = "maxItems", alias = "maxProperties")]
    max_length: Option<usize>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    open: bool,
    #[serde(rename = "x-kubernetes-embedded-resource")]
    embedded: bool,
    #[serde(rename = "x-kubernetes-int-or-string")]
    int_or_string: bool,
    #[serde(rename = "x-kubernetes-list-type")]
    list_type: Option<String>,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    keys: Vec<String>,
    #[serde(rename = "x-kubernetes-map-type")]
    map_type: Option<String>,
    #[serde(skip)]
    regex: OnceLock<Option<Regex>>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Others {
    Allowed(bool),
    Like(Box<Schema>),
}

/// What is wrong with an object, as `FIELD: FAULT`.
#[derive(Default)]
pub struct Findings {
    /// Paths of fields that the schema lacks.
    pub unknown: Vec<String>,
    /// What keeps the object from being merged at all.
    pub malformed: Vec<String>,
    pub invalid: Vec<String>,
}

impl Schema {
    /// The schema that allows anything.
    pub fn any() -> &'static Self {
        static ANY: OnceLock<Schema> = OnceLock::new();
        ANY.get_or_init(|| Self { open: true, ..Self::default() })
    }

    /// The schema of a version of a CRD.
    pub fn custom(schema: &Value) -> serde_json::Result<Self> {
        let mut schema = Self::deserialize(schema)?;
        let metadata =
            Self::built_in::<k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta>();
        schema.properties.insert("metadata".into(), metadata);
        schema.embedded = true;
        Ok(schema)
    }

    pub fn built_in<T: schemars::JsonSchema>() -> Self {
        let settings = schemars::generate::SchemaSettings::default();
        let generator = settings.with(|s| s.inline_subschemas = true).into_generator();
        let schema = Self::deserialize(generator.into_root_schema_for::<T>().as_value());
        let mut schema = schema.expect("k8s-openapi's schemas are structural");
        schema.annotate("");
        schema
    }

    /// Adds what `k8s-openapi` leaves out: merge keys, and the defaults that plugins read back.
    fn annotate(&mut self, name: &str) {
        let item_has = |field| self.item().properties.contains_key(field);
        let keys: &[&str] = match name {
            "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" => &["name"],
            "secrets" | "schedulingGates" | "resourceClaims" | "claims" | "webhooks" => &["name"],
            "ports" if item_has("containerPort") => &["containerPort", "protocol"],
            "ports" if item_has("nodePort") => &["port", "protocol"],
            "volumeMounts" => &["mountPath"],
            "volumeDevices" => &["devicePath"],
            "hostAliases" => &["ip"],
            "topologySpreadConstraints" => &["topologyKey", "whenUnsatisfiable"],
            "conditions" => &["type"],
            "ownerReferences" => &["uid"],
            _ => &[],
        };
        self.keys = keys.iter().map(|key| key.to_string()).collect();
        self.list_type = (name == "finalizers").then(|| "set".into());
        let atomic = matches!(name, "selector" | "roleRef" | "ownerReferences" | "fieldRef")
            || name.ends_with("Selector")
            || name.ends_with("KeyRef");
        self.map_type = atomic.then(|| "atomic".into());
        self.open = self.properties.is_empty();
        if let Some(protocol) = self.properties.get_mut("protocol").filter(|_| name == "ports") {
            protocol.default = Some(json!("TCP"));
        }
        if self.properties.contains_key("template")
            && let Some(replicas) = self.properties.get_mut("replicas")
        {
            replicas.default = Some(json!(1));
        }
        if matches!(name, "limits" | "requests")
            && let Some(Others::Like(quantity)) = &mut self.additional_properties
        {
            quantity.int_or_string = false;
            quantity.r#type = None;
            quantity.pattern = Some(QUANTITY.into());
        }
        self.items.iter_mut().for_each(|item| item.annotate(name));
        self.properties.iter_mut().for_each(|(name, field)| field.annotate(name));
    }

    /// None if there is no such field.
    fn declared(&self, name: &str) -> Option<&Self> {
        self.properties.get(name).or_else(|| match &self.additional_properties {
            Some(Others::Like(schema)) => Some(schema),
            Some(Others::Allowed(true)) => Some(Self::any()),
            _ => {
                let identity = self.embedded && matches!(name, "apiVersion" | "kind" | "metadata");
                (self.open || identity).then(Self::any)
            }
        })
    }

    pub fn field(&self, name: &str) -> &Self {
        self.declared(name).unwrap_or(Self::any())
    }

    pub fn item(&self) -> &Self {
        self.items.as_deref().unwrap_or(Self::any())
    }

    /// Whether several managers can each own a part of `value`.
    pub fn is_granular(&self, value: &Value) -> bool {
        match value {
            Value::Object(_) => self.map_type.as_deref() != Some("atomic"),
            Value::Array(_) => !self.keys.is_empty() || self.list_type.as_deref() == Some("set"),
            _ => false,
        }
    }

    /// What `managedFields` calls an item of this granular list.
    pub fn key_of(&self, item: &Value) -> String {
        if self.keys.is_empty() {
            return format!("v:{item}");
        }
        let part = |key: &String| {
            let value = item.get(key).or(self.item().field(key).default.as_ref())?;
            Some((key.clone(), value.clone()))
        };
        format!("k:{}", self.keys.iter().filter_map(part).collect::<Value>())
    }

    /// Drops nulls and unknown fields from `value`, fills in defaults, and reports what is wrong.
    pub fn conform(&self, value: &mut Value, path: &mut String, findings: &mut Findings) {
        if !self.fits_type(value) {
            let expected = self.r#type.as_deref().unwrap_or("integer or string");
            return findings.malformed.push(format!("{path}: expected {expected}"));
        }
        let end = path.len();
        match value {
            Value::Object(map) => {
                map.retain(|name, member| match self.declared(name) {
                    Some(field) => !member.is_null() || field.nullable || field.is_untyped(),
                    None => {
                        findings.unknown.push(format!("{path}.{name}"));
                        false
                    }
                });
                for (name, field) in &self.properties {
                    if let Some(default) = &field.default {
                        map.entry(name).or_insert_with(|| default.clone());
                    }
                }
                let missing = self.required.iter().filter(|name| !map.contains_key(*name));
                findings
                    .invalid
                    .extend(missing.map(|name| format!("{path}.{name}: Required value")));
                for (name, member) in map.iter_mut().filter(|(_, member)| !member.is_null()) {
                    path.extend([".", name]);
                    self.field(name).conform(member, path, findings);
                    path.truncate(end);
                }
            }
            Value::Array(items) => {
                for (i, item) in items.iter_mut().enumerate() {
                    path.push_str(&format!("[{i}]"));
                    self.item().conform(item, path, findings);
                    path.truncate(end);
                }
            }
            _ => {}
        }
        findings.invalid.extend(self.breach(value).map(|fault| format!("{path}: {fault}")));
    }

    /// The first key that a granular list within `value` has twice, as `FIELD: FAULT`.
    pub fn duplicate(&self, value: &Value) -> Option<String> {
        match value {
            Value::Object(map) => map.iter().find_map(|(name, member)| {
                self.field(name).duplicate(member).map(|rest| format!(".{name}{rest}"))
            }),
            Value::Array(items) if self.is_granular(value) => {
                let mut seen = std::collections::BTreeSet::new();
                items.iter().enumerate().find_map(|(i, item)| {
                    match seen.replace(self.key_of(item)) {
                        Some(key) => Some(format!(": duplicate entries for key {}", &key[2..])),
                        None => self.item().duplicate(item).map(|rest| format!("[{i}]{rest}")),
                    }
                })
            }
            _ => None,
        }
    }

    fn is_untyped(&self) -> bool {
        self.open && self.r#type.is_none()
    }

    fn fits_type(&self, value: &Value) -> bool {
        let integer = value.is_i64() || value.is_u64();
        match self.r#type.as_deref() {
            _ if value.is_null() && self.nullable => true,
            _ if self.int_or_string => integer || value.is_string(),
            Some("object") => value.is_object(),
            Some("array") => value.is_array(),
            Some("string") => value.is_string(),
            Some("boolean") => value.is_boolean(),
            Some("integer") => integer,
            Some("number") => value.is_number(),
            _ => true,
        }
    }

    fn breach(&self, value: &Value) -> Option<String> {
        use base64::prelude::*;
        if !self.r#enum.is_empty() && !self.r#enum.contains(value) {
            let supported = Value::from(self.r#enum.clone());
            return Some(format!("Unsupported value: {value}: supported values: {supported}"));
        }
        let (size, low, high, unit) = match value {
            Value::Number(number) => (number.as_f64()?, self.minimum, self.maximum, ""),
            _ => {
                let length = value.as_str().map(|text| text.chars().count());
                let length = length.or(value.as_array().map(Vec::len));
                let length = length.or(value.as_object().map(|map| map.len()))?;
                let bound = |bound: Option<usize>| bound.map(|bound| bound as f64);
                (length as f64, bound(self.min_length), bound(self.max_length), " in length")
            }
        };
        let fault = match (value.as_str(), self.format.as_deref()) {
            _ if low.is_some_and(|low| size < low) => format!("must be at least {}{unit}", low?),
            _ if high.is_some_and(|high| size > high) => format!("must be at most {}{unit}", high?),
            (Some(text), _) if !self.fits_pattern(text) => {
                format!("should match '{}'", self.pattern.as_ref()?)
            }
            (Some(text), Some("byte"))
                if BASE64_STANDARD.decode(text.replace('\n', "")).is_err() =>
            {
                "must be base64".into()
            }
            (Some(text), Some("date-time")) if text.parse::<jiff::Timestamp>().is_err() => {
                "must be a time such as 2030-01-01T00:00:00Z".into()
            }
            (None, Some("int32")) if value.is_number() && size.abs() > f64::from(i32::MAX) => {
                "must fit in 32 bits".into()
            }
            _ => return None,
        };
        Some(format!("Invalid value: {fault}"))
    }

    fn fits_pattern(&self, text: &str) -> bool {
        let regex = self.regex.get_or_init(|| Regex::new(self.pattern.as_ref()?).ok());
        regex.as_ref().is_none_or(|regex| regex.is_match(text))
    }
}

const QUANTITY: &str = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$";
