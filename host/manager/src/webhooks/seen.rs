//! One object that the registrar keeps, read and watched by its name.

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use pintle_cluster::api::{Api, ApiError};
use pintle_cluster::watch::Watch;
use pintle_model::json;
use pintle_model::key::{Key, escape};
use serde_json::Value;

const MANAGER: &str = "pintle.dev/webhooks";

/// An object, or null, and the version from which to watch for its next change.
pub(super) struct Seen {
    pub key: Key,
    pub object: Value,
    version: String,
}

impl Seen {
    /// By name and not through the cache, as the host's role may allow just this one object.
    pub async fn read(api: &Api, key: Key) -> anyhow::Result<Self> {
        let mut list =
            api.get_value(&key.list_path()).await.with_context(|| format!("reading {key}"))?;
        let list = list.get_or_insert_default();
        let version = json::text(&list["metadata"]["resourceVersion"]).into();
        Ok(Self { key, object: list["items"][0].clone(), version })
    }

    /// Merges `fields` into the version that was read, or creates the object with them.
    pub async fn write(&mut self, api: &Api, fields: Value) -> anyhow::Result<()> {
        // This way round, a null in the fields stays in the patch.
        let (key, mut body) = (&self.key, fields);
        json_patch::merge(&mut body, &key.stub());
        let reply = if self.object.is_null() {
            let path =
                format!("{}?fieldManager={}", key.kind.path(key.name.namespace()), escape(MANAGER));
            api.create(&path, &body).await
        } else {
            body["metadata"]["resourceVersion"] =
                self.object["metadata"]["resourceVersion"].clone();
            api.merge(&key.path(), MANAGER, &body).await
        };
        self.object = serde_json::from_slice(&reply.with_context(|| format!("writing {key}"))?)?;
        self.version = json::text(&self.object["metadata"]["resourceVersion"]).into();
        Ok(())
    }

    /// Ends at the object's next change, or fails when that can no longer be known.
    pub async fn changed(&self, api: &Api) -> anyhow::Result<()> {
        let ended =
            ApiError { code: 410, ..ApiError::unanswered("the API server ended the watch") };
        let next =
            async { Watch::one(api, &self.key, &self.version).await?.next().await?.ok_or(ended) };
        next.await.map(drop).with_context(|| format!("watching {}", self.key))
    }

    /// Of a CRD's conversion.
    pub fn client_config(&self) -> &Value {
        &self.object["spec"]["conversion"]["webhook"]["clientConfig"]
    }

    /// What each of its webhooks trusts.
    pub fn bundles(&self) -> impl Iterator<Item = String> {
        let admission = json::items(&self.object["webhooks"]).map(|it| &it["clientConfig"]);
        admission.chain(Some(self.client_config()).filter(|it| it.is_object())).map(|config| {
            let bundle = BASE64_STANDARD.decode(json::text(&config["caBundle"]));
            String::from_utf8_lossy(&bundle.unwrap_or_default()).into_owned()
        })
    }
}
