//! Lists a kind in another cluster.
//!
//! Invariant: the answer is the whole list, or an error.

use std::time::Duration;

use http::Method;
use pintle_model::json::{self, Index};
use pintle_model::key::{Kind, escape};
use pintle_model::selector::Selector;
use serde_json::Value;

use super::send::{SendError, call};
use super::target::Target;
use crate::cache::Fields;

/// A Node with its images can take 50 kB.
const PAGE: usize = 50;
const DEADLINE: Duration = Duration::from_secs(60);
const MAX_BYTES: usize = 16 << 20;

#[derive(Clone, PartialEq)]
pub struct Listing {
    pub kubeconfig: Vec<u8>,
    pub allow: Vec<String>,
    pub kind: Kind,
    /// Empty for all.
    pub namespace: String,
    pub selector: Selector,
    pub fields: Fields,
}

/// As cases name it: `LIST Node`, or `LIST Pod in kube-system with app=dns`.
impl std::fmt::Display for Listing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "LIST {}", self.kind.kind)?;
        let parts = [("in", self.namespace.clone()), ("with", self.selector.to_string())];
        parts
            .iter()
            .filter(|(_, it)| !it.is_empty())
            .try_for_each(|(word, it)| write!(f, " {word} {it}"))
    }
}

impl Listing {
    pub(super) async fn make(&self) -> Result<Vec<u8>, String> {
        let target = Target::new(&self.kubeconfig, &self.allow).map_err(|error| error.message)?;
        let late =
            |_| Err(SendError::unreachable(&target, format!("no whole list in {DEADLINE:?}")));
        let listed = tokio::time::timeout(DEADLINE, self.pages(&target)).await.unwrap_or_else(late);
        listed.map_err(|error| error.message)
    }

    async fn pages(&self, target: &Target) -> Result<Vec<u8>, SendError> {
        let selector = escape(&self.selector.to_string());
        let path =
            format!("{}?limit={PAGE}&labelSelector={selector}", self.kind.path(&self.namespace));
        let (mut items, mut size, mut next) = (Vec::new(), 0, String::new());
        loop {
            let path = format!("{path}&continue={}", escape(&next));
            let page = call(target, Method::GET, &path, Vec::new()).await?;
            if page["kind"] != format!("{}List", self.kind.kind) && !page["items"].is_array() {
                return Err(SendError::unreachable(target, "its answer is no list"));
            }
            for object in json::items(&page["items"]) {
                let item = self.narrow(object).map_err(|it| SendError::unreachable(target, it))?;
                size += item.len();
                items.push(item);
            }
            if size > MAX_BYTES {
                return Err(SendError::refused(
                    "the list is larger than 16 MiB; ask for fewer fields",
                ));
            }
            next = json::text(&page["metadata"]["continue"]).into();
            if next.is_empty() {
                return Ok(format!("[{}]", items.join(",")).into());
            }
        }
    }

    /// One item as the plugin gets it.
    pub fn narrow(&self, object: &Value) -> anyhow::Result<String> {
        let named = |field: &str| json::text(&object["metadata"][field]);
        let mut part = self.kind.key(named("namespace"), named("name")).stub();
        if self.fields == Fields::ALL {
            let mut whole = object.clone();
            json_patch::merge(&mut whole, &part);
            json::member(json::object(&mut whole), "metadata").remove("managedFields");
            return Ok(whole.to_string());
        }
        let index = Index::new(object.to_string().into_bytes())?;
        self.fields
            .pointers()
            .iter()
            .try_for_each(|it| json::copy_at(index.root(), it, &mut part))?;
        Ok(part.to_string())
    }
}
