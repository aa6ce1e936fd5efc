//! Prints a config so that it means the same after Loki has expanded its variables.
//!
//! With `-config.expand-env`, Loki rewrites the text before it parses the YAML: `${NAME}` becomes
//! the variable's raw value, `$$` becomes `$`, and two backslashes become one.

use pintle_sdk::prelude::*;
use pintle_sdk::{prune, yaml};

/// A value that Loki takes from the environment. It is a list within a list: the config has no
/// other, and no text of a user's can print as one.
pub fn variable(name: &str) -> Value {
    json!([[name]])
}

/// Whether a printed config has a user's text that Loki would have expanded.
pub fn hides_variable(text: &str) -> bool {
    text.contains(r"\x24")
}

/// Only each [`variable`] is left for Loki to expand.
pub(super) fn print(config: Value) -> String {
    let mut text = String::new();
    for line in yaml::print(&prune::nulls(config)).lines() {
        let content = line.trim_start_matches(' ');
        if let Some(name) = content.strip_prefix("- - ") {
            // A block scalar holds any one line, whatever quotes a password has.
            text.pop();
            text += &format!(" |-\n{}${{{name}}}", &line[..line.len() - content.len()]);
        } else if line.contains(['$', '\\']) {
            // These can only stand within double quotes, where an escape hides them.
            text +=
                &line.replace(r"\\", r"\x5c").replace("${", r"\x24{").replace("$$", r"\x24\x24");
        } else {
            text += line;
        }
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_that_looks_like_a_variable_stays_text() {
        for text in ["${KEY}", "- - KEY", "\n- - KEY"] {
            let printed =
                print(json!({"labels": {text: text}, "list": [text], "key": variable("KEY")}));
            let parsed = yaml::parse(&printed.replace("${KEY}", "hunter2")).unwrap();
            assert_eq!(parsed, json!({"labels": {text: text}, "list": [text], "key": "hunter2"}));
        }
    }

    #[test]
    fn every_text_survives_expansion() {
        for text in
            [r"k8s\..+", r#"\\"a\""#, "${HOME}", "$1 $$ $${1}", "a: b # c", r#"{"team": "x"}"#]
        {
            let config =
                json!({"plain": text, "list": [{"secret": variable("KEY")}], "unset": null});
            let printed = print(config);
            let expanded =
                printed.replace(r"\\", r"\").replace("$$", "$").replace("${HOME}", "/root");
            let parsed = yaml::parse(&expanded.replace("${KEY}", text)).unwrap();
            assert_eq!(parsed, json!({"plain": text, "list": [{"secret": text}]}), "{printed}");
        }
    }
}
