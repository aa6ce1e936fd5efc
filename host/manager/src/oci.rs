//! Plugins in OCI registries, in the CNCF's layout for Wasm artifacts.
//!
//! Invariants: every byte that is returned has been checked against the manifest's digest, whether
//! it came from the registry or from the cache; and with keys, so has a signature of that digest.
//! A [`Registries`] is only settings. Connections, TLS roots and files exist during a call.

mod cache;
mod credentials;
mod reference;
mod repository;
mod signature;

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use oci_client::RegistryOperation;
use pintle_sandbox::MAX_COMPONENT_BYTES;
use serde_json::json;

use self::cache::Cache;
pub use self::credentials::Credentials;
pub use self::reference::{Digest, Reference};
use self::repository::{Manifest, Repository, is_outage};
pub use self::signature::PublicKeys;

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
/// What is pushed, and then what older tools push.
const LAYER_TYPES: [&str; 3] = [
    "application/wasm",
    "application/vnd.wasm.content.layer.v1+wasm",
    "application/vnd.module.wasm.content.layer.v1+wasm",
];

/// How to reach registries, and what to accept from them.
#[derive(Clone, Default)]
pub struct Registries {
    /// A folder for what was fetched. It is made when first needed.
    pub cache: Option<PathBuf>,
    pub credentials: Credentials,
    /// Registries, as `host` or `host:port`, that may lack TLS. Those on loopback always may.
    pub plain_http: Vec<String>,
    /// With keys, only what cosign has signed with one of them is fetched.
    pub keys: Option<PublicKeys>,
}

pub struct Artifact {
    /// The manifest's, which is what a reference pins and cosign signs.
    pub digest: Digest,
    pub wasm: Vec<u8>,
}

/// A component to push, with what its config tells other tools about it.
pub struct Upload {
    pub file_name: String,
    pub wasm: Vec<u8>,
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

impl Registries {
    /// The digest that the reference stands for now. One that has a digest needs no registry.
    pub async fn resolve(&self, reference: &Reference) -> anyhow::Result<Digest> {
        let mut repository = Repository::new(self, reference, RegistryOperation::Pull);
        let digest = self.digest(&mut repository, reference).await;
        digest.with_context(|| format!("cannot resolve {reference}"))
    }

    /// The component. What is cached under a digest needs no registry. A tag is resolved anew,
    /// and while its registry is down it stands for what it was last fetched as.
    pub async fn fetch(&self, reference: &Reference) -> anyhow::Result<Artifact> {
        self.download(reference).await.with_context(|| format!("cannot pull {reference}"))
    }

    /// Returns the manifest's digest, which depends on nothing but the upload.
    pub async fn push(&self, reference: &Reference, upload: Upload) -> anyhow::Result<Digest> {
        self.upload(reference, upload).await.with_context(|| format!("cannot push {reference}"))
    }

    async fn digest(
        &self,
        repository: &mut Repository<'_>,
        reference: &Reference,
    ) -> anyhow::Result<Digest> {
        if let Some(digest) = reference.digest() {
            return Ok(digest.clone());
        }
        let manifest = repository.tagged(reference.tag()).await?;
        Ok(Digest::of(&manifest.context("the registry has no such repository or tag")?))
    }

    async fn download(&self, reference: &Reference) -> anyhow::Result<Artifact> {
        let cache = Cache(self.cache.as_deref());
        let mut repository = Repository::new(self, reference, RegistryOperation::Pull);
        let digest = match self.digest(&mut repository, reference).await {
            Err(error) if is_outage(&error) => {
                let Some(digest) = cache.tag(reference) else { return Err(error) };
                tracing::warn!("using {digest}, which {reference} last was: {error:#}");
                digest
            }
            digest => digest?,
        };
        // Before the component, so that an unsigned one never reaches the disk.
        if let Some(keys) = &self.keys {
            keys.verify(&digest, &mut repository, cache).await?;
        }

        let manifest = cache.blob_or(&digest, repository.manifest(&digest)).await?;
        let manifest = Manifest::parse(&manifest)?;
        let mut layers = manifest.layers.iter().filter(|it| LAYER_TYPES.contains(&&*it.media_type));
        let (Some(layer), None) = (layers.next(), layers.next()) else {
            bail!(
                "it is no plugin, which has one layer of type application/wasm; use `pintle push`"
            );
        };
        let wasm =
            cache.blob_or(&layer.digest, repository.blob(layer, MAX_COMPONENT_BYTES)).await?;
        if reference.digest().is_none() {
            cache.set_tag(reference, &digest);
        }
        Ok(Artifact { digest, wasm })
    }

    async fn upload(&self, reference: &Reference, upload: Upload) -> anyhow::Result<Digest> {
        ensure!(reference.digest().is_none(), "a digest follows from the content; give a tag");
        let limit = MAX_COMPONENT_BYTES >> 20;
        ensure!(upload.wasm.len() <= MAX_COMPONENT_BYTES, "the component is over {limit} MiB");
        let mut repository = Repository::new(self, reference, RegistryOperation::Push);
        let mut layer = json!(repository.push_blob(LAYER_TYPES[0], upload.wasm).await?);
        layer["annotations"] = json!({"org.opencontainers.image.title": upload.file_name});
        let config = json!({
            // Readers require a time. The real one would give each push a digest of its own.
            "created": "1970-01-01T00:00:00Z",
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [layer["digest"]],
            "component": {"imports": upload.imports, "exports": upload.exports},
        });
        let config = repository.push_blob(CONFIG_TYPE, config.to_string().into_bytes()).await?;
        repository.push_manifest(reference.tag(), json!(config), layer).await
    }
}
