//! Text as serde-saphyr parses it, within the limits: a small node for each value, with its place.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{
    DuplicateKeyPolicy, Error, MergeKeyPolicy, MessageFormatter, NonFiniteFloatPolicy, Spanned,
    UserMessageFormatter,
};

use super::limits::{Budget, MAX_ALIAS_BYTES, MAX_DEPTH};

pub struct Node {
    pub line: u32,
    /// Where a scalar is spelled in the text, in bytes.
    pub start: u32,
    pub length: u32,
    pub shape: Shape,
}

pub enum Shape {
    Text(Box<str>),
    /// What YAML at large takes for a number, a boolean or null. kubectl may not.
    Bare,
    List(Box<[Node]>),
    Map(Box<[(Node, Node)]>),
}

/// A mistake, and its line.
pub struct Fault(pub u32, pub String);

/// The documents of `text` that are not empty.
pub fn parse(text: &str, budget: &Budget) -> Result<Vec<Node>, Fault> {
    // The other counts follow from those of nodes and bytes.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: budget.nodes.left,
            max_depth: MAX_DEPTH,
            max_total_scalar_bytes: text.len() + MAX_ALIAS_BYTES,
            max_recorded_anchor_bytes: text.len() + MAX_ALIAS_BYTES,
            max_recorded_anchor_events: MAX_ALIAS_NODES,
            max_anchors: MAX_ALIAS_NODES,
            max_aliases: usize::MAX,
            max_events: usize::MAX,
            max_documents: usize::MAX,
            max_merge_keys: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIAS_NODES },
        // kubectl has rules of its own for these three.
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        merge_keys: MergeKeyPolicy::AsOrdinary,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        // A key such as `on` is a boolean too.
        no_schema: true,
        with_snippet: false,
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |place| place.line().max(1));
        Fault(narrow(line), explain(error.original_error(), budget))
    })
}

/// A node weighs as much as the least that a copy of it takes.
const MAX_ALIAS_NODES: usize = MAX_ALIAS_BYTES / size_of::<serde_json::Value>();

fn explain(error: &Error, budget: &Budget) -> String {
    match (error.budget_breach(), error) {
        (Some(BudgetBreach::Nodes { .. }), _) => budget.too_many_nodes(),
        (Some(BudgetBreach::Depth { .. }), _) => format!("nested more than {MAX_DEPTH} deep"),
        (Some(_), _) | (_, Error::AliasReplayLimitExceeded { .. }) => {
            format!("aliases expand to over {} MiB", MAX_ALIAS_BYTES >> 20)
        }
        (_, Error::RecursiveReferencesRequireWeakTypes { .. }) => {
            "an alias within its own anchor".into()
        }
        // The parser looks far ahead in brackets, and so meets a limit of its own first.
        _ => match UserMessageFormatter.format_message(error) {
            message if message.contains("recursion limit") => {
                format!("nested more than {MAX_DEPTH} deep")
            }
            message => Cow::into_owned(message),
        },
    }
}

fn narrow(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value: shape, defined, .. } = Spanned::deserialize(deserializer)?;
        let span = defined.span();
        let [start, length] =
            [span.byte_offset(), span.byte_len()].map(|it| narrow(it.unwrap_or(0)));
        Ok(Self { line: narrow(defined.line()), start, length, shape })
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Shapes)
    }
}

struct Shapes;

macro_rules! bare {
    ($($method:ident($($type:ty)?)),*) => {
        $(fn $method<E: de::Error>(self $(, _: $type)?) -> Result<Shape, E> {
            Ok(Shape::Bare)
        })*
    };
}

impl<'de> Visitor<'de> for Shapes {
    type Value = Shape;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value")
    }

    bare!(visit_unit(), visit_bool(bool), visit_f64(f64));
    bare!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Shape, E> {
        Ok(Shape::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Shape, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Shape::List(items.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Shape, A::Error> {
        let mut members = Vec::new();
        while let Some(key) = map.next_key()? {
            members.push((key, map.next_value()?));
        }
        Ok(Shape::Map(members.into()))
    }
}
