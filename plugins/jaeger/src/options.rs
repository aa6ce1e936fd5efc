//! Turns a block of free-form `options` into command-line flags.

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;
use serde_json::Map;

use crate::spec::FreeForm;

/// Flags by name, without their dashes. One with several values is repeated.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags(BTreeMap<String, Vec<String>>);

impl Flags {
    /// The flags of `spec.BLOCK.options`.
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
        switch(self.text(name)) == Some(true)
    }

    pub fn is_false(&self, name: &str) -> bool {
        switch(self.text(name)) == Some(false)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &[String])> {
        self.0.iter().map(|(name, values)| (name.as_str(), values.as_slice()))
    }

    /// No values are no flag.
    pub fn insert(&mut self, name: &str, values: Vec<String>) {
        if !values.is_empty() {
            self.0.insert(name.to_owned(), values);
        }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), vec![value.to_owned()]);
    }

    pub fn set_all(&mut self, others: &Self) {
        others.iter().for_each(|(name, values)| self.insert(name, values.to_vec()));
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

    pub fn retain(&mut self, stays: impl Fn(&str) -> bool) {
        self.0.retain(|name, _| stays(name));
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        if let Some(values) = self.remove(old) {
            self.0.insert(new.to_owned(), values);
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
                    self.insert(&name, texts);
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
}

/// Go's spellings of true and false.
pub fn switch(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// The host and the port of `HOST:PORT`, `:PORT` or `PORT`.
pub fn address(text: &str) -> Option<(&str, u16)> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    let is_host = !host.contains([' ', '/']) && (!host.contains(':') || host.starts_with('['));
    Some((host, port.parse().ok()?)).filter(|&(_, port)| is_host && port > 0)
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
