//! The variables that a container gets from Secrets, and the `$(NAME)` by which a value uses one.
//!
//! Jaeger reads each flag from a variable too, so a Secret may set any option. Its values are
//! never copied: a job that needs one refers to it.

use std::collections::BTreeSet;

use pintle_sdk::k8s::api::core::v1::Secret;
use pintle_sdk::prelude::*;

#[derive(Clone, Default)]
pub struct Variables {
    names: BTreeSet<String>,
    /// A Secret is not there yet, and may come with any key.
    is_open: bool,
    /// The collector works out sampling rates itself, and takes no strategies file.
    pub samples_adaptively: bool,
}

impl Variables {
    pub fn named(names: &[&str]) -> Self {
        Self { names: names.iter().map(|&name| name.to_owned()).collect(), ..Self::default() }
    }

    /// These and the keys of a Secret, if one is named.
    pub fn with_secret(&self, name: &str, observed: &Observed) -> Result<Self, Halt> {
        let mut all = self.clone();
        if name.is_empty() {
            return Ok(all);
        }
        let secret: Option<Secret> = observed.fields(&["/data"]).get(name)?;
        all.is_open |= secret.is_none();
        for (key, value) in secret.and_then(|secret| secret.data).into_iter().flatten() {
            all.samples_adaptively |= key == "SAMPLING_CONFIG_TYPE" && value.0 == b"adaptive";
            all.names.insert(key);
        }
        Ok(all)
    }

    pub fn may_have(&self, name: &str) -> bool {
        self.is_open || self.names.contains(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// Whether Kubernetes puts a variable into `text`, whose value is then unknown.
    pub fn is_used_in(&self, text: &str) -> bool {
        text.match_indices('$').any(|(at, _)| self.starts_reference(text, at))
    }

    /// `text` in the form in which Kubernetes passes it on unchanged, but for these variables.
    pub fn escape(&self, text: &str) -> String {
        // Any other `$` is safe, and doubling it would restart Pods for nothing.
        if !text.contains("$$") && !text.contains("$(") {
            return text.to_owned();
        }
        let mut escaped = String::new();
        for (at, character) in text.char_indices() {
            if character == '$' && !self.starts_reference(text, at) {
                escaped.push('$');
            }
            escaped.push(character);
        }
        escaped
    }

    /// `$$(NAME)` is how Kubernetes' users write that they mean no reference.
    fn starts_reference(&self, text: &str, at: usize) -> bool {
        let (before, rest) = text.split_at(at);
        let name = rest.strip_prefix("$(").and_then(|rest| rest.split_once(')'));
        !before.ends_with('$') && name.is_some_and(|(name, _)| self.may_have(name))
    }
}

/// The variable from which Jaeger reads a flag.
pub fn name_of(flag: &str) -> String {
    flag.replace(['.', '-'], "_").to_ascii_uppercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_variable_stays_a_reference() {
        let variables = Variables::named(&["WORD"]);
        for (text, escaped) in [
            ("a$b ${HOST_IP:}", "a$b ${HOST_IP:}"),
            ("pa$$word", "pa$$$$word"),
            ("$(WORD)-$(OTHER)", "$(WORD)-$$(OTHER)"),
            ("$$(WORD)", "$$$$(WORD)"),
            ("é$(", "é$$("),
        ] {
            assert_eq!(variables.escape(text), escaped, "{text}");
        }
    }
}
