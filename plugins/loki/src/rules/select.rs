//! Finds the AlertingRules and RecordingRules of a stack, within what one call can afford.
//!
//! Invariant: anyone with a namespace can write these, so they cost only themselves. One that the
//! stack does not select is never read. Where there are too many, each namespace gets its turn,
//! and where they are too large, the largest go.

use std::collections::{BTreeMap, BTreeSet};

use pintle_sdk::Fault;
use pintle_sdk::k8s::api::core::v1::Namespace;
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pintle_sdk::prelude::*;
use pintle_sdk::selector;
use pintle_sdk::serde_json::value::RawValue;

use super::files::File;
use super::left_out::LeftOut;
use crate::api::{Alert, AlertingRule, LokiStack, Record, RecordingRule, Rules};
use crate::settings::Gates;

/// Half of the reads that a call may make.
const MAX_OBJECTS: usize = 5000;
/// What is read only to learn its size counts too, as that takes time.
const MAX_READ_BYTES: usize = 128 << 20;
/// Of the files as JSON, which leaves a quarter of a call's output for the other children.
const MAX_FILE_BYTES: usize = 12 << 20;
/// Of the list of files in the ruler's StatefulSet, which etcd must hold.
const MAX_MOUNT_BYTES: usize = 1 << 20;

const TOO_MANY: &str = "the stack selects more rule objects than it can read; merge or remove some";
const TOO_LARGE: &str =
    "the stack's rules exceed 12 MiB, so the largest go; shorten or remove some";

const FIELDS: &[&str] = &[
    "/metadata/uid",
    "/metadata/annotations/loki.grafana.com~1disable-tenant-validation",
    "/spec",
];

#[derive(Default)]
pub(super) struct Selection {
    pub files: Vec<File>,
    pub left_out: LeftOut,
    /// It names other namespaces, and may not have their rules.
    pub is_narrowed: bool,
}

/// An object whose spec is yet to be decoded.
#[derive(Deserialize)]
struct Head {
    metadata: ObjectMeta,
    spec: Option<Box<RawValue>>,
}

/// A selected object, of which only the name has been read.
struct Found {
    kind: Kind,
    namespace: String,
    name: String,
}

impl Found {
    fn describe(&self) -> String {
        format!("{} {}/{}", self.kind.kind, self.namespace, self.name)
    }
}

pub(super) fn select(
    stack: &LokiStack,
    rules: &Rules,
    gates: &Gates,
    observed: &Observed,
) -> Result<Selection, Fault> {
    let is_narrowed = rules.selector.is_some()
        && rules.namespace_selector.is_some()
        && !observed.is_trusted(stack.namespace());
    let found = find(stack, rules, is_narrowed, observed)?;
    let (mut files, mut left_out) = (Vec::new(), LeftOut::default());
    let (mut file_bytes, mut mount_bytes) = (0, 0);
    for (object, metadata, spec) in smallest(&found, &mut left_out, observed)? {
        let of =
            if object.kind == AlertingRule::KIND { File::of::<Alert> } else { File::of::<Record> };
        let file = of(object.describe(), &metadata, spec.get(), stack.spec.mode(), gates).and_then(
            |file| {
                let escaped = file.text.bytes().filter(|byte| b"\"\\\n".contains(byte)).count();
                file_bytes += file.name.len() + file.text.len() + escaped;
                mount_bytes +=
                    r#"{"key":"","path":""},"#.len() + file.name.len() + file.path().len();
                match (file_bytes > MAX_FILE_BYTES, mount_bytes > MAX_MOUNT_BYTES) {
                    (true, _) => Err(TOO_LARGE.into()),
                    (_, true) => Err(TOO_MANY.into()),
                    _ => Ok(file),
                }
            },
        );
        match file {
            Ok(file) => files.push(file),
            Err(cause) => left_out.add(object.describe(), &cause),
        }
    }
    Ok(Selection { files, left_out, is_narrowed })
}

/// The first of each namespace come first, then the second of each, and so on.
fn find(
    stack: &LokiStack,
    rules: &Rules,
    is_narrowed: bool,
    observed: &Observed,
) -> Result<Vec<Found>, Fault> {
    let printed = |field: &str, given| {
        selector::to_string(given)
            .map_err(|error| Fault::invalid(format!("spec.rules.{field}: {error}")))
    };
    let Some(labels) = &rules.selector else { return Ok(Vec::new()) };
    let (labels, mut names) = (printed("selector", labels)?, observed.fields(&["/metadata/name"]));
    let mut namespaces = BTreeSet::from([stack.namespace().to_owned()]);
    let wider = rules.namespace_selector.as_ref().map(|it| printed("namespaceSelector", it));
    if let Some(labels) = wider.transpose()?.filter(|_| !is_narrowed) {
        let selected: Vec<Named> = names.list_as(Namespace::KIND, &labels)?;
        namespaces.extend(selected.into_iter().map(|namespace| namespace.metadata.name));
        names = names.everywhere();
    }
    let (mut found, mut turns) = (Vec::new(), BTreeMap::<String, usize>::new());
    for kind in [AlertingRule::KIND, RecordingRule::KIND] {
        for Named { metadata: Name { namespace, name } } in names.list_as(kind, &labels)? {
            if namespaces.contains(&namespace) {
                let turn = turns.entry(namespace.clone()).or_default();
                *turn += 1;
                found.push((*turn, Found { kind, namespace, name }));
            }
        }
    }
    found.sort_by_key(|(turn, _)| *turn);
    Ok(found.into_iter().map(|(_, object)| object).collect())
}

#[derive(Deserialize)]
struct Named {
    metadata: Name,
}

#[derive(Deserialize)]
struct Name {
    #[serde(default)]
    namespace: String,
    name: String,
}

type Read<'a> = (&'a Found, ObjectMeta, Box<RawValue>);

/// Reads the objects one at a time, and keeps the smallest that fit together, in rising size.
fn smallest<'a>(
    found: &'a [Found],
    left_out: &mut LeftOut,
    observed: &Observed,
) -> Result<Vec<Read<'a>>, Halt> {
    let (mut kept, mut kept_bytes, mut read_bytes) = (BTreeMap::new(), 0, 0);
    for (index, object) in found.iter().enumerate() {
        if index >= MAX_OBJECTS || read_bytes > MAX_READ_BYTES {
            left_out.add(object.describe(), TOO_MANY);
            continue;
        }
        let there = observed.fields(FIELDS).in_namespace(&object.namespace);
        let head = there.get_as(object.kind, &object.name)?;
        let Some(Head { metadata, spec: Some(spec) }) = head else { continue };
        let noted = metadata.annotations.iter().flat_map(|it| it.values()).map(String::len);
        let size = spec.get().len() + noted.sum::<usize>();
        (kept_bytes, read_bytes) = (kept_bytes + size, read_bytes + size);
        kept.insert((size, index), (object, metadata, spec));
        while kept_bytes > MAX_FILE_BYTES
            && let Some(((size, _), (largest, ..))) = kept.pop_last()
        {
            kept_bytes -= size;
            left_out.add(largest.describe(), TOO_LARGE);
        }
    }
    Ok(kept.into_values().collect())
}
