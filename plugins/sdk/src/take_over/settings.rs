//! An operator's flags, variables and config file, each of which is carried over or named.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::Operator;
use crate::yaml;

/// Every operator has some of these, and they say nothing of what it writes.
const ABOUT_ITSELF: [&str; 9] = [
    "GOMAXPROCS",
    "GOMEMLIMIT",
    "NODE_NAME",
    "OPERATOR_CONDITION_NAME",
    "POD_IP",
    "POD_NAME",
    "POD_UID",
    "leader-elect",
    "v",
];

/// The settings that are yet to be read. Reading one takes it out.
#[derive(Debug)]
pub struct Settings<'a> {
    operator: &'a Operator,
    flags: BTreeMap<&'a str, &'a str>,
    variables: BTreeMap<&'a str, Option<&'a str>>,
    keys: Map<String, Value>,
    /// The variables that were asked for, and whose values are not known.
    unknown: Vec<String>,
}

impl Operator {
    /// A flag is `--name=value`, `--name value` or `--name`, with one dash or two.
    pub fn settings(&self) -> Settings<'_> {
        let (mut flags, mut args) = (BTreeMap::new(), self.args.iter().peekable());
        while let Some(arg) = args.next() {
            let Some(flag) = arg.strip_prefix("--").or(arg.strip_prefix('-')) else { continue };
            let (name, value) = flag.split_once('=').unwrap_or_else(|| {
                (flag, args.next_if(|next| !next.starts_with('-')).map_or("true", String::as_str))
            });
            flags.insert(name, value);
        }
        let variables = self.env.iter().map(|(name, value)| (&**name, value.as_deref())).collect();
        let (keys, unknown) = Default::default();
        let mut settings = Settings { operator: self, flags, variables, keys, unknown };
        settings.ignore(&ABOUT_ITSELF);
        settings
    }
}

impl Settings<'_> {
    pub fn flag(&mut self, name: &str) -> Option<String> {
        self.flags.remove(name).map(String::from)
    }

    /// None if it is empty too.
    pub fn variable(&mut self, name: &str) -> Option<String> {
        let value = self.variables.remove(name)?;
        self.unknown.extend(value.is_none().then(|| name.into()));
        value.filter(|value| !value.is_empty()).map(String::from)
    }

    /// Reads the YAML file that a flag names, if that is given. Its keys are then settings too.
    pub fn read_file(&mut self, flag: &str) -> Result<(), String> {
        let Some(path) = self.flag(flag) else { return Ok(()) };
        // The images of operators start in the root folder.
        let absolute = format!("/{}", path.trim_start_matches("./").trim_start_matches('/'));
        let text = self.operator.files.get(&absolute).ok_or_else(|| {
            format!("--{flag}: {path} is in no ConfigMap that it mounts; put the file in one")
        })?;
        self.keys = match yaml::parse(text).map_err(|error| format!("{path} is {error}"))? {
            Value::Object(keys) => keys,
            Value::Null => Map::new(),
            _ => return Err(format!("{path} must be a map of settings")),
        };
        Ok(())
    }

    /// A key of the file.
    pub fn key(&mut self, name: &str) -> Option<Value> {
        self.keys.remove(name).filter(|value| !value.is_null())
    }

    /// The flag, or else the first of these variables, or else the key of the flag's name. That is
    /// the order in which Viper looks.
    pub fn get(&mut self, flag: &str, variables: &[&str]) -> Option<String> {
        let mut values = vec![self.flag(flag)];
        values.extend(variables.iter().map(|name| self.variable(name)));
        values
            .push(self.key(flag).map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into)));
        values.into_iter().flatten().next().filter(|value| !value.is_empty())
    }

    /// Passes over the flags, variables and keys that concern only the operator's own process. Case
    /// does not count, nor `-` against `_`, and a name that ends in `*` stands for all that start so.
    pub fn ignore(&mut self, names: &[&str]) {
        let plain = |name: &str| name.to_ascii_lowercase().replace('_', "-");
        let stays = |name: &str| {
            let name = plain(name);
            names.iter().map(|it| plain(it)).all(|it| match it.strip_suffix('*') {
                Some(start) => !name.starts_with(start),
                None => name != it,
            })
        };
        self.flags.retain(|name, _| stays(name));
        self.variables.retain(|name, _| stays(name));
        self.keys.retain(|name, _| stays(name));
    }

    /// Names alone, as a value may be a secret.
    pub(super) fn rest(self) -> Vec<String> {
        let flags = self.flags.into_keys().map(|name| format!("the flag --{name}"));
        let variables = self.variables.into_keys().map(|name| format!("the variable {name}"));
        let keys = self.keys.into_iter().map(|(name, _)| format!("the key {name} of its file"));
        let unknown = (self.unknown.into_iter())
            .map(|name| format!("the variable {name}, whose value is not in its Pod template"));
        flags.chain(variables).chain(keys).chain(unknown).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_setting_is_read_ignored_or_named() {
        let operator: Operator = crate::decode_value(&json!({
            "args": ["/op", "start", "--a=flag", "-b", "2", "--on", "--config", "./op.yaml", "--log-level=1", "--odd=x"],
            "env": {"A": "variable", "C": "variable", "LOG_LEVEL": "1", "PROXY": null, "ODD": "x"},
            "files": {"/op.yaml": "\u{feff}a: key\r\nc: key\r\nd: 4\r\nlog-file: x\r\nodd: x\r\n"},
        }))
        .unwrap();
        let mut settings = operator.settings();
        settings.read_file("config").unwrap();
        for (flag, variable, value) in [
            ("a", "A", Some("flag")),
            ("b", "B", Some("2")),
            ("on", "ON", Some("true")),
            ("c", "C", Some("variable")),
            ("d", "D", Some("4")),
            ("proxy", "PROXY", None),
        ] {
            assert_eq!(settings.get(flag, &[variable]).as_deref(), value, "{flag}");
        }
        settings.ignore(&["log-*"]);
        let unknown = "the variable PROXY, whose value is not in its Pod template";
        let rest = ["the flag --odd", "the variable ODD", "the key odd of its file", unknown];
        assert_eq!(settings.rest(), rest);
    }

    #[test]
    fn a_file_that_cannot_be_found_is_an_error() {
        let operator =
            Operator { args: vec!["--config=/etc/op.yaml".into()], ..Operator::default() };
        let error = operator.settings().read_file("config").unwrap_err();
        assert!(error.contains("/etc/op.yaml is in no ConfigMap"), "{error}");
    }
}
