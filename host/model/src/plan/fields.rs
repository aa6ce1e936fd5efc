//! Reads `managedFields`, to tell without asking the server whether an apply would change anything.
//!
//! Whoever edits or removes a field takes it out of our entry. So an object is as wanted if our
//! entry still lists each wanted field, and the values there agree.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::json::{self, Raw, members, text};
use crate::key::{group_of, is_custom};

static NOTHING: Value = Value::Null;

/// Where an object first differs from what is wanted.
#[derive(Clone, Debug, PartialEq)]
pub struct Drift {
    pub field: String,
    /// Who holds that field now, or else wrote last.
    pub manager: Option<String>,
}

/// One manager's share of a live object.
pub struct Share<'a> {
    live: &'a Value,
    /// `fieldsV1` of the manager's Apply entry.
    ours: Option<&'a Value>,
    others: Vec<Claim<'a>>,
}

/// Another manager's fields at and below some place.
#[derive(Clone, Copy)]
struct Claim<'a> {
    manager: &'a str,
    time: &'a str,
    fields: &'a Value,
}

impl<'a> Claim<'a> {
    fn of(entry: &'a Value) -> Self {
        Self {
            manager: text(&entry["manager"]),
            time: text(&entry["time"]),
            fields: &entry["fieldsV1"],
        }
    }
}

impl<'a> Share<'a> {
    /// `live` must have its `managedFields`.
    pub fn new(live: &'a Value, manager: &str) -> Self {
        let (mut ours, mut others) = (None, Vec::new());
        for entry in json::items(&live["metadata"]["managedFields"]) {
            if is_apply_by(entry, manager) {
                ours = Some(&entry["fieldsV1"]);
            } else if entry["subresource"] != "status" {
                others.push(Claim::of(entry));
            }
        }
        Self { live, ours, others }
    }

    /// None if applying `wanted` would change nothing. With `exact`, a field that we hold and no
    /// longer want counts too; a child has its hash annotation for that.
    pub fn drift(&self, wanted: &Value, exact: bool) -> Option<Drift> {
        self.compare(wanted, exact, true)
    }

    /// None if we still hold each wanted field, in its order, whatever its value is.
    pub fn lost(&self, wanted: &Value) -> Option<Drift> {
        self.compare(wanted, false, false)
    }

    /// Which of these managers holds a wanted field that we do not.
    pub fn taker(&self, wanted: &Value, is_meant: impl Fn(&str) -> bool) -> Option<&'a str> {
        let mut claims = self.others.iter().filter(|claim| is_meant(claim.manager));
        claims.find(|claim| has_taken(wanted, claim.fields, self.ours)).map(|claim| claim.manager)
    }

    /// Whether the object is a custom resource.
    pub fn is_custom(&self) -> bool {
        is_custom(group_of(text(&self.live["apiVersion"])))
    }

    fn compare(&self, wanted: &Value, exact: bool, values: bool) -> Option<Drift> {
        let custom = self.is_custom();
        // What names the object is no field of anyone's.
        let metadata = members(&wanted["metadata"])
            .filter(|(name, _)| !["name", "namespace"].contains(&name.as_str()));
        let metadata: Value = metadata.map(|(name, it)| (name.clone(), it.clone())).collect();
        let root = members(wanted).filter_map(|(name, value)| match name.as_str() {
            "apiVersion" | "kind" => None,
            "metadata" => (!json::is_blank(&metadata)).then_some((name, &metadata)),
            _ => Some((name, value)),
        });
        let found = compare_map(
            root,
            self.live,
            self.ours.unwrap_or(&NOTHING),
            &self.others,
            Rules { exact, values, custom },
        );
        found.err().map(|mut drift| {
            let last = self.others.iter().max_by_key(|claim| claim.time);
            drift.manager = drift.manager.or(last.map(|claim| claim.manager.into()));
            drift.field = drift.field.trim_start_matches('.').into();
            drift
        })
    }

    /// The fields that we hold and nobody else does.
    pub fn exclusive(&self) -> Option<Value> {
        extract(self.live, self.ours?, &self.others)
    }
}

/// Who, other than `manager`, holds a field that a merge patch sets.
pub fn blame(live: &Value, patch: &Value, manager: &str) -> Drift {
    let entries = json::items(&live["metadata"]["managedFields"]);
    let others: Vec<_> =
        entries.filter(|entry| entry["manager"] != manager).map(Claim::of).collect();
    let mut drift = first_taken(patch, &others);
    drift.field = drift.field.strip_prefix('.').unwrap_or("a change").into();
    drift
}

pub fn is_apply_by(entry: &Value, manager: &str) -> bool {
    entry["manager"] == manager
        && entry["operation"] == "Apply"
        && text(&entry["subresource"]).is_empty()
}

#[derive(Clone, Copy)]
struct Rules {
    exact: bool,
    /// Whether the value of a field that we hold counts.
    values: bool,
    /// A custom resource keeps an empty list, where a built-in object drops it.
    custom: bool,
}

type Same = Result<(), Drift>;

fn compare(wanted: &Value, live: &Value, ours: &Value, others: &[Claim], rules: Rules) -> Same {
    match wanted {
        Value::Object(map) if has_parts(ours) => compare_map(map.iter(), live, ours, others, rules),
        Value::Array(items) if has_parts(ours) => compare_list(items, live, ours, others, rules),
        // A map whose last key was removed has not merely had a zero omitted.
        Value::Object(map)
            if json::is_blank(live) && map.values().any(|it| !it.is_object() && !it.is_array()) =>
        {
            Err(here(others))
        }
        // A map whose keys were all taken looks like a whole value.
        _ if !json::is_blank(wanted) && others.iter().any(|claim| has_parts(claim.fields)) => {
            Err(here(others))
        }
        _ if !rules.values => Ok(()),
        _ if covers(live, wanted)
            && (!rules.exact || json::is_blank(wanted) || covers(wanted, live)) =>
        {
            Ok(())
        }
        _ => Err(here(others)),
    }
}

fn compare_map<'a>(
    wanted: impl Iterator<Item = (&'a String, &'a Value)> + Clone,
    live: &Value,
    ours: &Value,
    others: &[Claim],
    rules: Rules,
) -> Same {
    let mut step = String::from("f:");
    for (name, value) in wanted.clone() {
        step.replace_range(2.., name);
        let others = below(others, &step);
        let same = match ours.get(&step) {
            Some(ours) => compare(value, &live[name], ours, &others, rules),
            None if value.is_array()
                && json::is_blank(value)
                && (live[name] == *value || (live[name].is_null() && !rules.custom)) =>
            {
                Ok(())
            }
            None => Err(first_taken(value, &others)),
        };
        same.map_err(|drift| drift.under(&format!(".{name}")))?;
    }
    if !rules.exact {
        return Ok(());
    }
    let wanted: BTreeSet<&str> = wanted.map(|(name, _)| name.as_str()).collect();
    let mut held = members(ours).filter_map(|(step, _)| step.strip_prefix("f:"));
    held.find(|name| !wanted.contains(name))
        .map_or(Ok(()), |name| Err(here(&[]).under(&format!(".{name}"))))
}

fn compare_list(
    wanted: &[Value],
    live: &Value,
    ours: &Value,
    others: &[Claim],
    rules: Rules,
) -> Same {
    let steps: Vec<_> =
        members(ours).filter_map(|(step, ours)| Some((Item::parse(step)?, step, ours))).collect();
    let mut previous = None;
    for (i, value) in wanted.iter().enumerate() {
        // An item may leave out a part of its key that has a default, as a port does its protocol.
        let unclaimed =
            |item: &Item| item.could_be(value) && !wanted.iter().any(|other| item.is(other));
        let step = steps
            .iter()
            .find(|(item, ..)| item.is(value))
            .or_else(|| steps.iter().find(|(item, ..)| unclaimed(item)));
        let found = step.and_then(|(item, step, ours)| {
            let found = json::items(live).enumerate().find(|(_, live)| item.names(live));
            let Some((position, live)) = found else { return (!rules.values).then_some(Ok(())) };
            (previous.replace(position) < Some(position))
                .then(|| compare(value, live, ours, &below(others, step), rules))
        });
        found
            .unwrap_or_else(|| Err(here(others)))
            .map_err(|drift| drift.under(&format!("[{i}]")))?;
    }
    if rules.exact && steps.len() > wanted.len() { Err(here(&[])) } else { Ok(()) }
}

/// To hold a map or a list, or something else in it, is to have taken nothing.
fn has_taken(wanted: &Value, theirs: &Value, ours: Option<&Value>) -> bool {
    if json::is_blank(theirs) {
        return ours.is_none();
    }
    members(theirs).any(|(step, theirs)| {
        let part = match step.strip_prefix("f:") {
            Some(name) => wanted.get(name),
            None => {
                Item::parse(step).and_then(|it| json::items(wanted).find(|one| it.could_be(one)))
            }
        };
        part.is_some_and(|part| has_taken(part, theirs, ours.and_then(|ours| ours.get(step))))
    })
}

/// Whether a whole value is as wanted, given that the server adds defaults and omits zeros.
fn covers(live: &Value, wanted: &Value) -> bool {
    match (wanted, live) {
        (Value::Object(map), Value::Object(_) | Value::Null) => {
            map.iter().all(|(name, value)| covers(&live[name], value))
        }
        (Value::Array(wanted), Value::Array(live)) => {
            wanted.len() == live.len() && live.iter().zip(wanted).all(|(l, w)| covers(l, w))
        }
        (Value::Number(wanted), Value::Number(live)) if wanted.is_f64() || live.is_f64() => {
            wanted.as_f64() == live.as_f64()
        }
        (_, Value::Null) => json::is_blank(wanted),
        _ => wanted == live,
    }
}

/// The values at our fields that none of `others` holds too, with lists in their live order.
fn extract(live: &Value, ours: &Value, others: &[Claim]) -> Option<Value> {
    let part = |step: &str, live: &Value| extract(live, ours.get(step)?, &below(others, step));
    let parts = match live {
        Value::Object(map) if has_parts(ours) => {
            let parts = map
                .iter()
                .filter_map(|(name, live)| Some((name.clone(), part(&format!("f:{name}"), live)?)));
            Value::Object(parts.collect())
        }
        Value::Array(items) if has_parts(ours) => {
            let steps: Vec<_> =
                members(ours).filter_map(|(step, _)| Some((Item::parse(step)?, step))).collect();
            let item = |live: &Value| {
                let (item, step) = steps.iter().find(|(item, _)| item.names(live))?;
                let mut part = part(step, live)?;
                if let (Item::Keyed(key), Value::Object(part)) = (item, &mut part) {
                    part.extend(key.clone());
                }
                Some(part)
            };
            items.iter().filter_map(item).collect()
        }
        // We hold the map or list itself, and others what is in it.
        Value::Object(_) | Value::Array(_) if ours.get(".").is_some() => return None,
        _ => return others.is_empty().then(|| live.clone()),
    };
    (!json::is_blank(&parts)).then_some(parts)
}

/// Takes the `dropped` fields out of a value, as an apply does, but for those that others hold.
pub(super) fn without(live: &mut Value, dropped: &Value, holders: &[&Value]) {
    for (step, dropped) in members(dropped) {
        let holders: Vec<_> = holders.iter().filter_map(|fields| fields.get(step)).collect();
        let goes = holders.is_empty() && (!has_parts(dropped) || dropped.get(".").is_some());
        let stays = |part: &mut Value| {
            without(part, dropped, &holders);
            !goes
        };
        match (&mut *live, step.strip_prefix("f:"), Item::parse(step)) {
            (Value::Object(map), Some(name), _) => map.retain(|key, it| key != name || stays(it)),
            (Value::Array(items), _, Some(item)) => {
                items.retain_mut(|it| !item.names(it) || stays(it))
            }
            _ => {}
        }
    }
}

/// How `fieldsV1` names an item of a list.
pub(super) enum Item {
    Keyed(Map<String, Value>),
    Whole(Value),
}

impl Item {
    pub fn parse(step: &str) -> Option<Self> {
        match step.split_at_checked(2)? {
            ("k:", key) => serde_json::from_str(key).ok().map(Self::Keyed),
            ("v:", value) => serde_json::from_str(value).ok().map(Self::Whole),
            _ => None,
        }
    }

    fn is(&self, value: &Value) -> bool {
        match self {
            Self::Keyed(key) => key.iter().all(|(name, part)| value.get(name) == Some(part)),
            Self::Whole(whole) => whole == value,
        }
    }

    /// As `is`, for a live item, which omits a part of its key that is zero.
    fn names(&self, live: &Value) -> bool {
        match self {
            Self::Keyed(key) => key.iter().all(|(name, part)| covers(&live[name], part)),
            Self::Whole(whole) => whole == live,
        }
    }

    /// As `names`, parsing no more of the item than its key.
    pub fn names_raw(&self, live: Raw) -> bool {
        let is_covered = |(name, part): (&String, &Value)| match (part, live.get(name)) {
            (Value::String(part), live) => live.text() == *part,
            (_, live) => covers(&live.parse().unwrap_or_default(), part),
        };
        match self {
            Self::Keyed(key) => key.iter().all(is_covered),
            Self::Whole(whole) => live.parse::<Value>().as_ref() == Some(whole),
        }
    }

    fn could_be(&self, value: &Value) -> bool {
        matches!(self, Self::Keyed(key) if key.iter().all(|(name, part)| value.get(name).is_none_or(|given| given == part)))
    }
}

fn has_parts(fields: &Value) -> bool {
    members(fields).any(|(step, _)| step != ".")
}

fn below<'a>(others: &[Claim<'a>], step: &str) -> Vec<Claim<'a>> {
    others
        .iter()
        .filter_map(|claim| Some(Claim { fields: claim.fields.get(step)?, ..*claim }))
        .collect()
}

/// Names a field within a map that we have lost whole.
fn first_taken(wanted: &Value, others: &[Claim]) -> Drift {
    let mut inner =
        members(wanted).map(|(name, value)| (name, value, below(others, &format!("f:{name}"))));
    match inner.find(|(.., others)| !others.is_empty()) {
        Some((name, value, others)) => first_taken(value, &others).under(&format!(".{name}")),
        None => here(others),
    }
}

fn here(others: &[Claim]) -> Drift {
    let last = others.iter().max_by_key(|claim| claim.time);
    Drift { field: String::new(), manager: last.map(|claim| claim.manager.into()) }
}

impl Drift {
    fn under(mut self, step: &str) -> Self {
        self.field.insert_str(0, step);
        self
    }
}
