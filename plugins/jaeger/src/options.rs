//! Turns a block of free-form `options` into command-line flags.

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;
use serde_json::Map;

use crate::spec::FreeForm;

/// Flags by name, without their dashes. One with several values is repeated.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags(BTreeMap<String, Vec<String>>);

impl Flags {
    /// The flags of `spec.BLOCK.options`, with those that they imply.
    pub fn of(block: &str, options: &FreeForm) -> Result<Self, Halt> {
        let mut flags = Self::as_written(block, options)?;
        flags.imply_tls();
        Ok(flags)
    }

    pub fn as_written(block: &str, options: &FreeForm) -> Result<Self, Halt> {
        let mut flags = Self::default();
        flags.flatten("", &options.0).map_err(|name| {
            Halt::invalid(format!(
                "spec.{block}.options.{name}: a list may hold only strings; quote each item"
            ))
        })?;
        Ok(flags)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.first().map(String::as_str)
    }

    /// Empty if the flag is not given.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.text(name).eq_ignore_ascii_case("true")
    }

    /// The port of a `host:port` flag.
    pub fn port(&self, name: &str, default: i32) -> i32 {
        let port = self.text(name).rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
        port.map_or(default, i32::from)
    }

    pub fn admin_port(&self, default: i32) -> i32 {
        self.port("admin.http.host-port", default)
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), vec![value.to_owned()]);
    }

    /// Repeats the flag if it is already given.
    pub fn add(&mut self, name: &str, value: &str) {
        self.0.entry(name.to_owned()).or_default().push(value.to_owned());
    }

    pub fn set_default(&mut self, name: &str, value: &str) {
        if !self.has(name) {
            self.set(name, value);
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Vec<String>> {
        self.0.remove(name)
    }

    pub fn remove_under(&mut self, prefix: &str) {
        self.0.retain(|name, _| !name.starts_with(prefix));
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        if let Some(values) = self.remove(old) {
            self.0.insert(new.to_owned(), values);
        }
    }

    /// Adds those of `storage` that are under `prefix.` or `prefix-archive.`.
    pub fn add_storage(&mut self, storage: &Self, prefix: &str) {
        for (name, values) in &storage.0 {
            let rest = name.strip_prefix(prefix).unwrap_or_default();
            if rest.starts_with('.') || rest.starts_with("-archive.") {
                values.iter().for_each(|value| self.add(name, value));
            }
        }
    }

    /// Sorted as the former operator sorts them, so that taking over restarts no Pod.
    pub fn args(&self) -> Vec<String> {
        let mut args = Vec::new();
        for (name, values) in &self.0 {
            args.extend(values.iter().map(|value| format!("--{name}={value}")));
        }
        args.sort_unstable();
        args
    }

    /// The merge patch that makes `options`, whose flags are `self`, give `new`. It leaves the
    /// flags that stay in the form that their author chose.
    pub fn patch(&self, options: &FreeForm, new: &Self) -> Map<String, Value> {
        let differs = |name: &str| self.0.get(name) != new.0.get(name);
        let mut patch = removals("", &options.0, &differs);
        for (name, values) in new.0.iter().filter(|(name, _)| differs(name)) {
            let value = if let [only] = &values[..] { json!(only) } else { json!(values) };
            patch.insert(name.clone(), value);
        }
        patch
    }

    /// The error is the name of a flag whose list holds something other than strings.
    fn flatten(&mut self, prefix: &str, options: &Map<String, Value>) -> Result<(), String> {
        for (key, value) in options {
            let name = format!("{prefix}{key}");
            match value {
                Value::Null => {}
                Value::Object(inner) => self.flatten(&format!("{name}."), inner)?,
                Value::Array(items) => {
                    let texts = items.iter().map(|item| item.as_str().map(str::to_owned));
                    let texts = texts.collect::<Option<_>>().ok_or_else(|| name.clone())?;
                    self.0.insert(name, texts);
                }
                Value::String(text) => self.set(&name, text),
                // JSON would write a small number with an exponent.
                Value::Number(number) if number.is_f64() => {
                    self.set(&name, &number.as_f64().unwrap_or_default().to_string());
                }
                Value::Number(_) | Value::Bool(_) => self.set(&name, &value.to_string()),
            }
        }
        Ok(())
    }

    /// Jaeger refuses to start with a TLS flag but not the one that enables TLS.
    fn imply_tls(&mut self) {
        if self.0.keys().any(|name| name.ends_with(".tls.enabled")) {
            return;
        }
        let subject = |name: &String| {
            let inner = || name.split_once(".tls.").map(|(subject, _)| subject);
            Some(format!("{}.tls.enabled", name.strip_suffix(".tls").or_else(inner)?))
        };
        for name in self.0.keys().filter_map(subject).collect::<Vec<_>>() {
            self.set(&name, "true");
        }
    }
}

/// Nulls for the flags that `goes` picks, at whatever depth they are written.
fn removals(
    prefix: &str,
    options: &Map<String, Value>,
    goes: &dyn Fn(&str) -> bool,
) -> Map<String, Value> {
    let mut patch = Map::new();
    for (key, value) in options {
        let name = format!("{prefix}{key}");
        let change = match value {
            Value::Object(inner) => Some(removals(&format!("{name}."), inner, goes))
                .filter(|inner| !inner.is_empty())
                .map(Value::Object),
            _ => goes(&name).then_some(Value::Null),
        };
        patch.extend(change.map(|change| (key.clone(), change)));
    }
    patch
}
