//! The collector's sampling strategies.
//!
//! Jaeger exits on a value of the wrong type. For a strategy that it cannot use it only logs a
//! line, and samples one trace in a thousand, or none. Both are refused here.

use pintle_sdk::prelude::*;
use serde_json::Map;

use crate::instance::Instance;
use crate::options::Flags;

pub const FILE_FLAG: &str = "sampling.strategies-file";
pub const RELOAD_FLAG: &str = "sampling.strategies-reload-interval";

/// The most that the strategies' Thrift form can hold.
const RATE_MAX: f64 = 32767.0;

pub struct Strategies {
    pub content: Value,
    /// The fields that Jaeger does not read.
    pub unknown: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    Default,
    Service,
    Operation,
}

/// Whether the collector gets its strategies from `spec.sampling`.
pub fn is_ours(instance: &Instance) -> bool {
    let collector = instance.collector();
    !collector.flags.has(FILE_FLAG) && !collector.variables.samples_adaptively
}

/// Has the collector read the file again, which unlike a restart costs no span. The default
/// strategies never change, and leaving them brings this flag, and so a new Pod.
pub fn reload(instance: &Instance, flags: &mut Flags) {
    let can_change = match is_ours(instance) {
        true => !instance.spec.sampling.options.0.is_empty(),
        false => flags.has(FILE_FLAG),
    };
    if can_change && !instance.collector().release.predates(18) {
        flags.set_default(RELOAD_FLAG, "10s");
    }
}

impl Strategies {
    pub fn of(instance: &Instance) -> Result<Self, Halt> {
        let mut options = instance.spec.sampling.options.0.clone();
        if options.is_empty() {
            options.insert("default_strategy".into(), json!({"param": 1, "type": "probabilistic"}));
        }
        let mut checked = Self { content: Value::Null, unknown: Vec::new() };
        for (key, value) in options.iter_mut().filter(|(_, value)| !value.is_null()) {
            let field = format!("spec.sampling.options.{key}");
            // Go matches keys in any case.
            match key.to_ascii_lowercase().as_str() {
                "default_strategy" => checked.strategy(&field, value, Scope::Default)?,
                "service_strategies" => checked.list(&field, value, Scope::Service)?,
                _ => checked.unknown.push(field),
            }
        }
        checked.content = options.into();
        Ok(checked)
    }

    fn list(&mut self, field: &str, list: &mut Value, scope: Scope) -> Result<(), Halt> {
        let items =
            list.as_array_mut().ok_or_else(|| fault(field, "write a list of strategies"))?;
        for (index, item) in items.iter_mut().enumerate() {
            self.strategy(&format!("{field}[{index}]"), item, scope)?;
        }
        Ok(())
    }

    fn strategy(&mut self, field: &str, strategy: &mut Value, scope: Scope) -> Result<(), Halt> {
        let strategy: &mut Map<_, _> = strategy.as_object_mut().ok_or_else(|| {
            fault(field, "write a strategy, such as {type: probabilistic, param: 0.5}")
        })?;
        let subject = if scope == Scope::Operation { "operation" } else { "service" };
        let (mut kind, mut param, mut is_named) = (None, None, scope == Scope::Default);
        for (key, value) in strategy.iter_mut().filter(|(_, value)| !value.is_null()) {
            let field = format!("{field}.{key}");
            match key.to_ascii_lowercase().as_str() {
                "type" => kind = Some(strategy_type(&field, value, scope)?),
                "param" => param = Some(number(&field, value)?),
                "operation_strategies" if scope != Scope::Operation => {
                    self.list(&field, value, Scope::Operation)?;
                }
                key if key == subject => {
                    *value = name(value).ok_or_else(|| fault(&field, "write a name"))?.into();
                    is_named = true;
                }
                _ => self.unknown.push(field),
            }
        }
        let (key, fix) = match (kind, param) {
            _ if !is_named => (subject, "name what the strategy is for"),
            (None, Some(_)) => ("type", "set it to probabilistic or ratelimiting"),
            (Some(_), None) => ("param", "give the rate, as without one nothing is sampled"),
            (Some("probabilistic"), Some(share)) if !(0.0..=1.0).contains(&share) => {
                ("param", "give a probability from 0 to 1")
            }
            (Some("ratelimiting"), Some(rate))
                if rate != 0.0 && !(1.0..=RATE_MAX).contains(&rate) =>
            {
                ("param", "give a whole number of traces a second, up to 32767")
            }
            _ => return Ok(()),
        };
        Err(fault(&format!("{field}.{key}"), fix))
    }
}

fn strategy_type(field: &str, value: &mut Value, scope: Scope) -> Result<&'static str, Halt> {
    let kind = match value.as_str().map(str::to_ascii_lowercase).as_deref() {
        Some("probabilistic") => "probabilistic",
        Some("ratelimiting") if scope != Scope::Operation => "ratelimiting",
        _ if scope == Scope::Operation => {
            return Err(fault(field, "an operation's strategy can only be probabilistic"));
        }
        _ => {
            return Err(fault(
                field,
                &format!("{value} is unknown; use probabilistic or ratelimiting"),
            ));
        }
    };
    *value = kind.into();
    Ok(kind)
}

/// Takes the quotes off one that has them.
fn number(field: &str, value: &mut Value) -> Result<f64, Halt> {
    if let Some(number) = value.as_str().and_then(|text| text.parse::<f64>().ok()) {
        *value = number.into();
    }
    value.as_f64().ok_or_else(|| fault(field, "write a number"))
}

fn name(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn fault(field: &str, fix: &str) -> Halt {
    Halt::invalid(format!("{field}: {fix}"))
}
