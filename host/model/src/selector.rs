//! Label selectors, in the syntax that kubectl takes.

#[path = "../../../plugins/sdk/src/selector/grammar.rs"]
mod grammar;

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, ensure};
pub use grammar::Requirement;
use serde::{Deserialize, Serialize};

/// All of its requirements must hold. An empty one matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Selector(Vec<Requirement>);

impl Selector {
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|Requirement { key, negated, values }| {
            let among = |value| values.is_empty() || values.iter().any(|wanted| wanted == value);
            label(key).is_some_and(among) != *negated
        })
    }

    pub fn requirements(&self) -> &[Requirement] {
        &self.0
    }

    /// Whether `wider` is sure to match all that this matches.
    pub fn implies(&self, wider: &Self) -> bool {
        wider.0.iter().all(|wide| self.0.iter().any(|it| it == wide || *wide == loosened(it)))
    }

    /// If `other` asks about the same labels, one that matches what either does. Otherwise itself.
    pub fn widened(self, other: &Self) -> Self {
        let shape = |it: &Self| it.0.iter().map(loosened).collect::<Vec<_>>();
        if shape(&self) != shape(other) {
            return self;
        }
        let pairs = self.0.into_iter().zip(&other.0);
        Self(pairs.map(|(it, other)| if it == *other { it } else { loosened(&it) }).collect())
    }

    /// The labels that must have one exact value, sorted by key.
    pub fn equalities(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|requirement| match &requirement.values[..] {
            [value] if !requirement.negated => Some((&*requirement.key, &**value)),
            _ => None,
        })
    }
}

/// Asks only that the label exists, in place of any values that it must have.
fn loosened(requirement: &Requirement) -> Requirement {
    let values = if requirement.negated { requirement.values.clone() } else { Vec::new() };
    Requirement { key: requirement.key.clone(), negated: requirement.negated, values }
}

impl FromStr for Selector {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let parsed = grammar::parse(text).map_err(anyhow::Error::msg);
        let checked = parsed.and_then(|all| all.iter().try_for_each(check).map(|()| all));
        let mut requirements =
            checked.with_context(|| format!("{text:?} is not a label selector"))?;
        requirements.sort();
        Ok(Self(requirements))
    }
}

impl TryFrom<String> for Selector {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map_err(|error| format!("{error:#}"))
    }
}

impl From<Selector> for String {
    fn from(selector: Selector) -> Self {
        selector.to_string()
    }
}

fn check(Requirement { key, values, .. }: &Requirement) -> anyhow::Result<()> {
    let plain =
        |text: &str| text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_./".contains(&b));
    ensure!(!key.is_empty() && plain(key), "{key:?} is not a label's key");
    ensure!(values.iter().all(|value| plain(value)), "a value of {key} is not a label's");
    Ok(())
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms = self.0.iter().map(|Requirement { key, negated, values }| {
            match (&values[..], negated) {
                ([], false) => key.clone(),
                ([], true) => format!("!{key}"),
                ([value], false) => format!("{key}={value}"),
                ([value], true) => format!("{key}!={value}"),
                (_, false) => format!("{key} in ({})", values.join(",")),
                (_, true) => format!("{key} notin ({})", values.join(",")),
            }
        });
        f.write_str(&terms.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn matches_as_kubernetes_does() {
        let label = |key: &str| match key {
            "app" => Some("web"),
            "empty" => Some(""),
            _ => None,
        };
        for (text, expected) in [
            ("", true),
            ("app", true),
            ("!app", false),
            ("app==web, empty=", true),
            ("app=db", false),
            ("tier!=front", true),
            ("app in (db, web),!tier", true),
            ("app notin (db,web)", false),
            ("tier notin (front)", true),
        ] {
            assert_eq!(text.parse::<Selector>().unwrap().matches(label), expected, "{text}");
        }
    }

    #[test]
    fn a_widened_selector_covers_both_and_no_more_than_it_must() {
        let parse = |text: &str| text.parse::<Selector>().unwrap();
        for (one, other, widened) in [
            ("app=loki,name=a", "app=loki,name=b", "app=loki,name"),
            ("app=loki,name=a", "app=loki,name", "app=loki,name"),
            ("app in (a,b),tier!=x", "app=c,tier!=x", "app,tier!=x"),
        ] {
            let wide = parse(one).widened(&parse(other));
            assert_eq!(wide, parse(widened));
            assert!(parse(one).implies(&wide) && parse(other).implies(&wide), "{wide}");
            assert!(!wide.implies(&parse(one)), "{wide}");
        }
        for (one, other) in [("app=a", "tier=a"), ("app!=a", "app"), ("app!=a", "app!=b")] {
            assert_eq!(parse(one).widened(&parse(other)), parse(one));
            assert!(!parse(one).implies(&parse(other)), "{one} and {other}");
        }
    }

    #[test]
    fn refuses_what_is_no_selector() {
        for text in ["a in (b", "a within (b)", "=b", "a=b c", "a,,b", "a=b&watch=1"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    #[test]
    fn whatever_parses_prints_as_the_same_selector() {
        let words = ["a", "b/c", "=", "!", ",", " in ", " notin ", "(", ")", " ", "é", "\0"];
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for _ in 0..20_000 {
            let length = random.random_range(0..9);
            let text: String =
                (0..length).map(|_| words[random.random_range(0..words.len())]).collect();
            if let Ok(selector) = text.parse::<Selector>() {
                assert_eq!(selector.to_string().parse::<Selector>().unwrap(), selector, "{text}");
            }
        }
    }
}
