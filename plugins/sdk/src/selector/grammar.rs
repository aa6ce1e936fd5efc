//! The grammar of a label selector, as kubectl takes it.
//!
//! The host compiles this file too, so that it reads a selector just as a plugin's native tests
//! do. It therefore imports nothing, and leaves it to the caller to check keys and values.

/// One term of a selector.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Requirement {
    pub key: String,
    pub negated: bool,
    /// Empty when it only asks whether the label exists.
    pub values: Vec<String>,
}

/// The error says what is wrong with the text.
pub fn parse(text: &str) -> Result<Vec<Requirement>, &'static str> {
    let mut in_set = false;
    let terms = text.split(|c| {
        in_set = c == '(' || (in_set && c != ')');
        c == ',' && !in_set
    });
    terms.filter(|_| !text.trim().is_empty()).map(|term| requirement(term.trim())).collect()
}

fn requirement(term: &str) -> Result<Requirement, &'static str> {
    let (key, negated, values) = if let Some((head, set)) = term.split_once('(') {
        let set = set.strip_suffix(')').ok_or("a set has no closing bracket")?;
        match head.trim_end().rsplit_once(' ') {
            Some((key, operator @ ("in" | "notin"))) => {
                (key, operator == "notin", set.split(',').collect())
            }
            _ => return Err("a set needs `in` or `notin`"),
        }
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, true, vec![value])
    } else if let Some((key, value)) = term.split_once('=') {
        (key, false, vec![value.strip_prefix('=').unwrap_or(value)])
    } else {
        (term.strip_prefix('!').unwrap_or(term), term.starts_with('!'), Vec::new())
    };
    let values = values.iter().map(|value| value.trim().into()).collect();
    Ok(Requirement { key: key.trim().into(), negated, values })
}
