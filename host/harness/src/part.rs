//! Compares a value with the part of it that a case expects.

use pintle_manager::yaml::{self, Document};
use regex::Regex;
use serde_json::Value;

use crate::object::{items, join, members, text};
use crate::respelled::Field;

const FORMS: [&str; 8] =
    ["$any", "$changed", "$contains", "$exactly", "$length", "$matches", "$not", "$yaml"];

#[derive(Clone, Debug, Default)]
pub struct Mismatch {
    /// The path in the actual value.
    pub field: String,
    /// The path in the part.
    pub source: String,
    pub message: String,
}

#[derive(Clone, Copy)]
pub struct Matcher {
    /// No more keys or items are allowed, and items are in order.
    pub exact: bool,
    /// A real server has filled in defaults, dropped zero values and respelled others.
    pub defaulted: bool,
}

impl Matcher {
    /// `before` is what stood in the place of `actual` before the step. Null is absence.
    pub fn compare(self, part: &Value, actual: &Value, before: &Value) -> Vec<Mismatch> {
        let Self { exact, defaulted } = self;
        Place { exact, defaulted, field: Field::Other }.compare(part, actual, before)
    }
}

/// A [`Matcher`] on its way through an object.
#[derive(Clone, Copy)]
struct Place {
    exact: bool,
    defaulted: bool,
    field: Field,
}

impl Place {
    fn compare(self, part: &Value, actual: &Value, before: &Value) -> Vec<Mismatch> {
        match (part, actual) {
            _ if is_form(part) => {
                let check = |(form, argument): (&String, _)| {
                    within("", form, self.form(form, argument, actual, before))
                };
                members(part).flat_map(check).collect()
            }
            (Value::Object(_), Value::Object(_)) => self.map(part, actual, before),
            (Value::Object(map), Value::Null) if !map.is_empty() && !self.exact => {
                self.map(part, actual, before)
            }
            (Value::Array(wanted), Value::Array(found))
                if self.exact && wanted.len() == found.len() =>
            {
                let check = |(i, (part, item))| {
                    let index = format!("[{i}]");
                    within(&index, &index, self.compare(part, item, &before[i]))
                };
                wanted.iter().zip(found).enumerate().flat_map(check).collect()
            }
            (Value::Array(wanted), Value::Array(found)) if !self.exact && !wanted.is_empty() => {
                wanted
                    .iter()
                    .enumerate()
                    .flat_map(|(i, part)| self.item(i, part, found, before))
                    .collect()
            }
            (Value::Array(wanted), Value::Null) if wanted.is_empty() => Vec::new(),
            _ if self.same(part, actual) => Vec::new(),
            _ => mismatch(contrast(part, actual)),
        }
    }

    fn map(self, part: &Value, actual: &Value, before: &Value) -> Vec<Mismatch> {
        let extra = members(actual).filter(|(name, _)| part.get(name).is_none());
        let extra =
            extra.filter(|_| self.exact && !self.defaulted).map(|(name, _)| (name, &Value::Null));
        let check = |(name, part): (&String, _)| {
            let below = Self { field: self.field.member(name), ..self };
            within(name, name, below.compare(part, &actual[name], &before[name]))
        };
        members(part).chain(extra).flat_map(check).collect()
    }

    /// Nothing if some item matches; else what is wrong with the one that was most likely meant.
    fn item(self, index: usize, part: &Value, found: &[Value], before: &Value) -> Vec<Mismatch> {
        let key = ["name", "type"].into_iter().find(|key| part[key].is_string());
        let is_namesake = |a: &Value, b: &Value| key.is_some_and(|key| a[key] == b[key]);
        let attempts = found.iter().enumerate().map(|(i, item)| {
            let former = items(before).iter().find(|former| is_namesake(former, item));
            (i, item, self.compare(part, item, former.unwrap_or(&before[i])))
        });
        let candidates = attempts.filter(|(_, item, faults)| {
            faults.is_empty() || is_namesake(part, item) || (key.is_none() && item.is_object())
        });
        let source = format!("[{index}]");
        match candidates.min_by_key(|(_, _, faults)| faults.len()) {
            Some((i, _, faults)) => within(&format!("[{i}]"), &source, faults),
            None => {
                let known = found.iter().map(|item| key.map_or(item, |key| &item[key]).clone());
                let message = format!("no item {}; found {}", brief(part), brief(&known.collect()));
                within("", &source, mismatch(message))
            }
        }
    }

    fn form(self, form: &str, argument: &Value, actual: &Value, before: &Value) -> Vec<Mismatch> {
        let loose = Self { exact: false, ..self };
        let (holds, wanted) = match form {
            "$exactly" => return Self { exact: true, ..self }.compare(argument, actual, before),
            "$yaml" => match parse(actual) {
                Ok(parsed) => {
                    // No server looks into a text.
                    let literal = Self { defaulted: false, ..loose };
                    return literal.compare(argument, &parsed, &parse(before).unwrap_or_default());
                }
                Err(error) => (false, format!("YAML ({error})")),
            },
            "$any" => (!actual.is_null(), "any value".into()),
            "$not" => (
                !loose.compare(argument, actual, before).is_empty(),
                format!("no match for {}", brief(argument)),
            ),
            "$changed" if argument == true => (actual != before, "a change".into()),
            "$changed" => (actual == before, format!("still {}", brief(before))),
            "$length" => (
                argument.as_u64() == u64::try_from(length(actual)).ok(),
                format!("a length of {argument}"),
            ),
            "$matches" => {
                let regex = Regex::new(text(argument)).ok().zip(actual.as_str());
                (
                    regex.is_some_and(|(regex, text)| regex.is_match(text)),
                    format!("text that matches {argument}"),
                )
            }
            _ => {
                let missing =
                    texts(argument).iter().find(|part| !text(actual).contains(text(part)));
                (missing.is_none(), format!("text with {}", missing.unwrap_or(argument)))
            }
        };
        if holds {
            Vec::new()
        } else {
            mismatch(format!("expected {wanted}, found {}", brief(actual)))
        }
    }

    fn same(self, part: &Value, actual: &Value) -> bool {
        let zero = *part == false
            || *part == 0
            || *part == ""
            || part.as_object().is_some_and(|m| m.is_empty());
        let respelled = || self.field.means_the_same(part, actual);
        part == actual
            || (part.is_number()
                && part.as_f64() == actual.as_f64()
                && (part.is_f64() || actual.is_f64()))
            || (self.defaulted && (respelled() || (zero && actual.is_null())))
    }
}

/// Refuses a form that is unknown or has the wrong argument, which `$not` would otherwise hide.
pub fn validate(part: &Document) -> anyhow::Result<()> {
    misuse(&part.value).map_err(|(field, fix)| part.error(&field, fix))
}

/// An error is the path of the first form that is wrong, and its fix.
fn misuse(part: &Value) -> Result<(), (String, &'static str)> {
    let below = |step: &str, part| misuse(part).map_err(|(path, fix)| (join(step, &path), fix));
    for (i, item) in items(part).iter().enumerate() {
        below(&format!("[{i}]"), item)?;
    }
    let has_form = members(part).any(|(name, _)| name.starts_with('$'));
    for (name, value) in members(part) {
        let (holds, fix) = match name.as_str() {
            "$exactly" | "$yaml" | "$not" => (true, ""),
            "$any" => (*value == true, "must be true; null expects absence"),
            "$changed" => (value.is_boolean(), "must be true or false"),
            "$length" => (value.is_u64(), "must be a number"),
            "$matches" => (
                value.as_str().is_some_and(|r| Regex::new(r).is_ok()),
                "must be a regular expression",
            ),
            "$contains" => {
                (texts(value).iter().all(Value::is_string), "must be text or a list of texts")
            }
            "$from" => (value.is_string(), "must be `Kind/name field` or `field`"),
            _ => (
                !has_form,
                "is not $exactly, $any, $contains, $matches, $yaml, $length, $not or $changed",
            ),
        };
        if !holds {
            return Err((name.clone(), fix));
        }
        below(name, value)?;
    }
    Ok(())
}

fn is_form(part: &Value) -> bool {
    members(part).next().is_some_and(|(name, _)| FORMS.contains(&name.as_str()))
}

fn texts(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn length(value: &Value) -> usize {
    text(value).chars().count() + items(value).len() + members(value).count()
}

fn parse(value: &Value) -> anyhow::Result<Value> {
    let source = value.as_str().ok_or_else(|| anyhow::anyhow!("not text"))?;
    let mut documents: Vec<Value> =
        yaml::documents("line", source.as_bytes())?.into_iter().map(|d| d.value).collect();
    Ok(if documents.len() > 1 { documents.into() } else { documents.pop().unwrap_or_default() })
}

fn mismatch(message: String) -> Vec<Mismatch> {
    vec![Mismatch { message, ..Mismatch::default() }]
}

fn within(field: &str, source: &str, mut mismatches: Vec<Mismatch>) -> Vec<Mismatch> {
    for mismatch in &mut mismatches {
        mismatch.field = join(field, &mismatch.field);
        mismatch.source = join(source, &mismatch.source);
    }
    mismatches
}

/// Both values on one line or, for large ones, the lines in which they differ.
pub fn contrast(expected: &Value, found: &Value) -> String {
    let spell = |value: &Value| value.as_str().map_or_else(|| yaml::to_string(value), String::from);
    let (old, new) = (spell(expected), spell(found));
    if old.lines().count().min(new.lines().count()) < 2 {
        return format!("expected {}, found {}", brief(expected), brief(found));
    }
    let diff = similar::TextDiff::from_lines(&old, &new);
    let diff = diff.unified_diff().context_radius(2).missing_newline_hint(false).to_string();
    let lines: Vec<&str> =
        diff.lines().map(|line| if line.starts_with("@@") { "…" } else { line }).collect();
    format!("differs (- expected, + found)\n{}", lines.join("\n"))
}

pub fn brief(value: &Value) -> String {
    let text = if value.is_null() { "nothing".into() } else { value.to_string() };
    match text.char_indices().nth(600) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Document {
        yaml::documents("f", format!("a: {text}").as_bytes()).unwrap().remove(0)
    }

    fn faults(defaulted: bool, part: &str, actual: &str) -> String {
        let matcher = Matcher { exact: false, defaulted };
        let found = matcher.compare(&read(part).value, &read(actual).value, &read("old").value);
        found.iter().map(|m| format!("{}: {}", m.field, m.message)).collect()
    }

    #[test]
    fn each_form_tells_a_match_from_a_mismatch() {
        for (part, good, bad, fault) in [
            ("{b: 1}", "{b: 1, c: 2}", "{b: '1'}", r#"a.b: expected 1, found "1""#),
            ("{b: null}", "{}", "{b: 0}", "a.b: expected nothing, found 0"),
            ("{}", "{b: 1}", "null", "a: expected {}, found nothing"),
            ("[]", "null", "[1]", "a: expected [], found [1]"),
            ("[3, 1]", "[1, 2, 3]", "[1]", "a: no item 3; found [1]"),
            ("[{name: b, v: 1}]", "[{name: b, v: 1}]", "[{v: 1}, {name: b}]", "a[1].v: expected 1"),
            ("{$exactly: {b: {$any: true}}}", "{b: 1}", "{b: 1, c: 2}", "a.c: expected nothing"),
            ("{$exactly: [1, 2]}", "[1, 2]", "[2, 1]", "a[0]: expected 1, found 2"),
            ("{$contains: [b, c]}", "abc", "ab", r#"a: expected text with "c""#),
            ("{$matches: ^b+$}", "bb", "bc", "a: expected text that matches"),
            ("{$yaml: {b: [1]}}", "'b: [1, 2]'", "'{\"b\": [2]}'", "a.b: no item 1"),
            ("{$length: 2, $not: [1]}", "[2, 3]", "[1, 2]", "a: expected no match for [1]"),
            ("{$changed: true}", "new", "old", "a: expected a change"),
            ("{$changed: false}", "old", "new", "a: expected still \"old\""),
            (
                "\"b\\nc\"",
                "\"b\\nc\"",
                "\"b\\nd\"",
                "a: differs (- expected, + found)\n…\n b\n-c\n+d",
            ),
        ] {
            validate(&read(part)).unwrap();
            assert_eq!(faults(false, part, good), "", "{part}");
            assert!(
                faults(false, part, bad).starts_with(fault),
                "{part}: {}",
                faults(false, part, bad)
            );
        }
    }

    #[test]
    fn only_a_real_server_may_respell_and_default() {
        let (part, actual) =
            ("{$exactly: {sizeLimit: 1024Mi, c: false}}", "{sizeLimit: 1Gi, d: 1}");
        assert_eq!(faults(true, part, actual), "");
        assert_eq!(faults(false, part, actual).matches("expected").count(), 3);
    }

    #[test]
    fn a_respelled_value_is_the_same_and_another_is_not() {
        for (field, part, stored, other) in [
            ("{limits: {cpu: _}}", "'0.5'", "500m", "501m"),
            ("{limits: {cpu: _}}", "0.5", "500m", "'5'"),
            ("{limits: {cpu: _}}", "1000m", "'1'", "1001m"),
            ("{limits: {cpu: _}}", "500000u", "500m", "500u"),
            ("{limits: {cpu: _}}", "'0.0001'", "1m", "'0'"),
            ("{limits: {memory: _}}", "2147483648", "'2147483648'", "'2147483649'"),
            ("{requests: {storage: _}}", "1024Pi", "1Ei", "'1152921504606846977'"),
            ("{hard: {pods: _}}", "'+10e2'", "'1e3'", "'1e4'"),
            ("{sizeLimit: _}", "1.5Gi", "1536Mi", "1536M"),
            ("{target: {value: _}}", "'0.0001'", "100u", "1m"),
            (
                "{renewTime: _}",
                "2030-01-01T01:00:00+01:00",
                "2030-01-01T00:00:00Z",
                "2030-01-01T01:00:00Z",
            ),
            ("{data: {version: _}}", "'1.10'", "'1.10'", "'1.1'"),
            ("{data: {limits: _}}", "'1000'", "'1000'", "1k"),
            ("{data: {sizeLimit: _}}", "1024Mi", "1024Mi", "1Gi"),
            ("{env: [{value: _}]}", "1000m", "1000m", "'1'"),
        ] {
            let with = |value| field.replace('_', value);
            assert_eq!(faults(true, &with(part), &with(stored)), "", "{part}");
            assert_ne!(faults(true, &with(part), &with(other)), "", "{part}");
        }
        assert_ne!(faults(true, "{$yaml: {limits: {cpu: 1000m}}}", "'limits: {cpu: \"1\"}'"), "");
    }

    #[test]
    fn a_misspelled_form_is_refused() {
        let error = validate(&read("{$not: {$contain: b}}")).unwrap_err().to_string();
        assert!(error.starts_with("f:1: a.$not.$contain: is not"), "{error}");
    }
}
