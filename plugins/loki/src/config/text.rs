//! Prints a config so that it means the same after Loki has expanded its variables.
//!
//! With `-config.expand-env`, Loki rewrites the text before it parses the YAML: `${NAME}` becomes
//! the variable's raw value, `$$` becomes `$`, and two backslashes become one.

use pintle_sdk::prelude::*;
use pintle_sdk::yaml;

/// A value that Loki takes from the environment.
pub fn variable(name: &str) -> String {
    format!("${{{name}}}")
}

/// Only a value that is wholly one of `variables` is left for Loki to expand.
pub(super) fn print(mut config: Value, variables: &[&str]) -> String {
    drop_nulls(&mut config);
    let mut text = String::new();
    for line in yaml::print(&config).lines() {
        let reference = line.strip_suffix("}\"").and_then(|line| line.rsplit_once(": \"${"));
        match reference.filter(|(_, name)| variables.contains(name)) {
            // A block scalar holds any one line, whatever quotes a password has.
            Some((key, name)) => {
                let depth = key.len() - key.trim_start_matches([' ', '-']).len();
                text += &format!("{key}: |-\n{}  {}", " ".repeat(depth), variable(name));
            }
            // These can only stand within double quotes, where an escape hides them.
            None if line.contains(['$', '\\']) => {
                text += &line
                    .replace(r"\\", r"\x5c")
                    .replace("${", r"\x24{")
                    .replace("$$", r"\x24\x24");
            }
            None => text += line,
        }
        text.push('\n');
    }
    text
}

pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_text_survives_expansion() {
        for text in
            [r"k8s\..+", r#"\\"a\""#, "${HOME}", "$1 $$ $${1}", "a: b # c", r#"{"team": "x"}"#]
        {
            let config =
                json!({"plain": text, "list": [{"secret": variable("KEY")}], "unset": null});
            let printed = print(config, &["KEY"]);
            let expanded =
                printed.replace(r"\\", r"\").replace("$$", "$").replace("${HOME}", "/root");
            let parsed = yaml::parse(&expanded.replace("${KEY}", text)).unwrap();
            assert_eq!(parsed, json!({"plain": text, "list": [{"secret": text}]}), "{printed}");
        }
    }
}
