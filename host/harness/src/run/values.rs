//! Fills in `{$from: Kind/name field}` from live objects.

use anyhow::{Context, ensure};
use pintle_manager::yaml::Document;
use serde_json::Value;

use crate::name::{Name, Objects};
use crate::object::{field, is_secret, items, join, members, string_data};

pub fn has_reference(value: &Value) -> bool {
    value.get("$from").is_some()
        || members(value).map(|(_, member)| member).chain(items(value)).any(has_reference)
}

/// The document's value with each reference replaced. A field alone is one of `own`.
pub fn resolve(
    document: &Document,
    objects: &Objects,
    home: &str,
    own: Option<&Value>,
) -> anyhow::Result<Value> {
    let mut value = document.value.clone();
    let look_up = |reference: &str| look_up(reference, objects, home, own);
    fill(&mut value, "", &look_up)
        .map_err(|(path, error)| document.error(&path, format!("{error:#}")))?;
    Ok(value)
}

/// An object as a case sees it: a Secret has `stringData` too.
pub fn view(object: &Value) -> std::borrow::Cow<'_, Value> {
    let mut view = std::borrow::Cow::Borrowed(object);
    if is_secret(object) {
        view.to_mut()["stringData"] = string_data(object).into();
    }
    view
}

fn fill(
    value: &mut Value,
    path: &str,
    look_up: &dyn Fn(&str) -> anyhow::Result<Value>,
) -> Result<(), (String, anyhow::Error)> {
    if let Some(reference) = value["$from"].as_str() {
        *value = look_up(reference).map_err(|error| (path.to_owned(), error))?;
        return Ok(());
    }
    match value {
        Value::Object(map) => {
            map.iter_mut().try_for_each(|(key, member)| fill(member, &join(path, key), look_up))
        }
        Value::Array(list) => list
            .iter_mut()
            .enumerate()
            .try_for_each(|(i, item)| fill(item, &format!("{path}[{i}]"), look_up)),
        _ => Ok(()),
    }
}

fn look_up(
    reference: &str,
    objects: &Objects,
    home: &str,
    own: Option<&Value>,
) -> anyhow::Result<Value> {
    let (object, path) = match reference.split_once(' ') {
        None => (
            own.context("$from needs an object here, as in `Secret/login metadata.uid`")?,
            reference,
        ),
        Some((name, path)) => {
            let name: Name = name.parse().map_err(anyhow::Error::msg)?;
            let mut found = objects.iter().filter(|(id, _)| name.matches(id, home));
            let (_, object) = found.next().with_context(|| format!("there is no {name}"))?;
            ensure!(found.next().is_none(), "more than one object is {name}");
            (&**object, path.trim())
        }
    };
    field(&view(object), path).cloned().with_context(|| format!("there is no {reference}"))
}
