//! Keeps components in ConfigMaps of the host's namespace, so that a Pod of another image can run
//! the last good revision. It is a stored format.
//!
//! A component is cut into parts, each compressed with LZ4. The first is written last, and says how
//! many there are. Only Wasm is kept, never native code.

use std::collections::BTreeSet;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::Method;
use pintle_cluster::api::Api;
use pintle_cluster::list;
use pintle_model::json::{self, text};
use pintle_model::key::{Key, Kind};
use pintle_sandbox::MAX_COMPONENT_BYTES;
use serde_json::json;

use super::host::{INSTALLATION_LABEL, Installation};
use super::resource::MANAGER;

/// A ConfigMap holds 1 MiB, and this fits even if it does not compress.
const PART_BYTES: usize = 1_000_000;
const PLUGIN_LABEL: &str = "pintle.dev/component";
const DIGEST_LABEL: &str = "pintle.dev/digest";

/// One plugin's components, each under the digest of its release.
#[derive(Clone, Copy)]
pub(super) struct Archive<'a> {
    pub api: &'a Api,
    pub installation: &'a Installation,
    pub plugin: &'a str,
}

impl Archive<'_> {
    /// None if it is not there in whole. The caller must check it against the revision.
    pub async fn read(self, digest: &str) -> anyhow::Result<Option<Vec<u8>>> {
        let (mut wasm, mut parts, mut index) = (Vec::new(), 1, 0);
        while index < parts && wasm.len() <= MAX_COMPONENT_BYTES {
            let key = self.key(digest, index);
            let part = self.api.get_value(&key.path()).await;
            let Some(part) = part.with_context(|| format!("reading {key}"))? else {
                return Ok(None);
            };
            let unpack = || {
                let packed = BASE64_STANDARD.decode(text(&part["binaryData"]["wasm.lz4"])).ok()?;
                let bytes = lz4_flex::block::decompress(&packed, PART_BYTES).ok()?;
                Some((bytes, text(&part["data"]["parts"]).parse().ok()?))
            };
            let Some((bytes, count)) = unpack() else { return Ok(None) };
            wasm.extend(bytes);
            (parts, index) = (count, index + 1);
        }
        Ok(Some(wasm))
    }

    pub async fn has(self, digest: &str) -> anyhow::Result<bool> {
        let (key, media) = (self.key(digest, 0), list::media(&Kind::config_map(), ""));
        match self.api.request(Method::GET, &key.path(), &media, Vec::new()).await {
            Err(error) if error.code == 404 => Ok(false),
            reply => reply.map(|_| true).with_context(|| format!("reading {key}")),
        }
    }

    pub async fn write(self, digest: &str, wasm: &[u8]) -> anyhow::Result<()> {
        let parts = wasm.chunks(PART_BYTES);
        let count = parts.len().to_string();
        for (index, part) in parts.enumerate().rev() {
            let key = self.key(digest, index);
            let mut object = key.stub();
            object["metadata"]["labels"] = json!({
                INSTALLATION_LABEL: self.installation.label(),
                PLUGIN_LABEL: self.plugin,
                DIGEST_LABEL: short(digest),
            });
            object["data"]["parts"] = count.as_str().into();
            object["binaryData"]["wasm.lz4"] =
                BASE64_STANDARD.encode(lz4_flex::block::compress(part)).into();
            let path = format!("{}?fieldManager={MANAGER}", key.kind.path(key.name.namespace()));
            match self.api.create(&path, &object).await {
                // An earlier try got this far.
                Err(error) if error.reason == "AlreadyExists" => {}
                reply => _ = reply.with_context(|| format!("writing {key}"))?,
            }
        }
        Ok(())
    }

    /// Deletes all components but these. The first part of each goes first.
    pub async fn keep_only(self, digests: &BTreeSet<String>) -> anyhow::Result<()> {
        let selector = format!("{PLUGIN_LABEL}={}", self.plugin);
        let (_, list) = self.installation.list(self.api, &selector).await?;
        for metadata in json::items(&list["items"]).map(|part| &part["metadata"]) {
            if !digests.iter().any(|digest| metadata["labels"][DIGEST_LABEL] == short(digest)) {
                let key =
                    Kind::config_map().key(&self.installation.namespace, text(&metadata["name"]));
                let deleted = self.api.delete(
                    &key,
                    text(&metadata["uid"]),
                    text(&metadata["resourceVersion"]),
                );
                deleted.await.with_context(|| format!("deleting {key}"))?;
            }
        }
        Ok(())
    }

    fn key(self, digest: &str, index: usize) -> Key {
        self.installation.config_map(&format!("wasm-{}-{}-{index}", self.plugin, short(digest)))
    }
}

fn short(digest: &str) -> &str {
    let digits = digest.trim_start_matches("sha256:");
    digits.get(..16).unwrap_or(digits)
}
