//! The requests of one operation on one repository. It connects at the first of them.
//!
//! Whatever is asked for by digest is checked against that digest here.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use futures::TryStreamExt;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError as Fault, OciErrorCode};
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, RegistryOperation};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Digest, Reference, Registries};

/// Indexes too, so that a container image is refused for what it is and not as missing.
const ACCEPTED: [&str; 4] = [
    OCI_IMAGE_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
];

pub(super) struct Repository<'a> {
    settings: &'a Registries,
    reference: &'a Reference,
    operation: RegistryOperation,
    session: Option<(Client, RegistryAuth)>,
}

#[derive(Deserialize)]
pub(super) struct Manifest {
    #[serde(default)]
    pub layers: Vec<Descriptor>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Descriptor {
    pub media_type: String,
    pub digest: Digest,
    pub size: usize,
    #[serde(default, skip_serializing)]
    pub annotations: BTreeMap<String, String>,
}

impl Manifest {
    pub fn parse(json: &[u8]) -> anyhow::Result<Self> {
        serde_json::from_slice(json).context("its manifest is malformed")
    }
}

impl<'a> Repository<'a> {
    pub fn new(
        settings: &'a Registries,
        reference: &'a Reference,
        operation: RegistryOperation,
    ) -> Self {
        Self { settings, reference, operation, session: None }
    }

    pub async fn tagged(&mut self, tag: &str) -> anyhow::Result<Option<Vec<u8>>> {
        self.find_manifest(self.at_tag(tag)).await
    }

    pub async fn manifest(&mut self, digest: &Digest) -> anyhow::Result<Vec<u8>> {
        let manifest = self.find_manifest(self.at_digest(digest)).await?;
        checked(manifest.with_context(|| format!("the repository has no {digest}"))?, digest)
    }

    pub async fn blob(&mut self, blob: &Descriptor, limit: usize) -> anyhow::Result<Vec<u8>> {
        let Descriptor { digest, size, .. } = blob;
        ensure!(*size <= limit, "{digest} has {size} bytes, and the limit is {limit}");
        // Given only a digest, the client does not follow the URLs that a descriptor may hold.
        let (name, client) = (self.at_digest(digest), &self.session().await?.0);
        let response =
            client.pull_blob_stream(&name, &*digest.to_string()).await.map_err(explain)?;
        let (mut stream, mut bytes) = (response.stream, Vec::with_capacity(*size));
        while let Some(chunk) =
            stream.try_next().await.with_context(|| format!("reading {digest}"))?
        {
            ensure!(
                bytes.len() + chunk.len() <= *size,
                "{digest} is longer than its manifest says"
            );
            bytes.extend(chunk);
        }
        checked(bytes, digest)
    }

    /// The manifests that name this one as their subject.
    pub async fn referrers(&mut self, digest: &Digest) -> anyhow::Result<Vec<Digest>> {
        let (name, client) = (self.at_digest(digest), &self.session().await?.0);
        let index = client.pull_referrers(&name, None).await.map_err(explain)?;
        Ok(index.manifests.iter().filter_map(|entry| entry.digest.parse().ok()).collect())
    }

    pub async fn push_blob(
        &mut self,
        media_type: &str,
        bytes: Vec<u8>,
    ) -> anyhow::Result<Descriptor> {
        let (digest, size) = (Digest::of(&bytes), bytes.len());
        let (name, client) = (self.at_digest(&digest), &self.session().await?.0);
        client.push_blob(&name, bytes, &digest.to_string()).await.map_err(explain)?;
        Ok(Descriptor { media_type: media_type.into(), digest, size, annotations: BTreeMap::new() })
    }

    pub async fn push_manifest(
        &mut self,
        tag: &str,
        config: Value,
        layer: Value,
    ) -> anyhow::Result<Digest> {
        let media_type = OCI_IMAGE_MEDIA_TYPE;
        let manifest =
            json!({"schemaVersion": 2, "mediaType": media_type, "config": config, "layers": [layer]}).to_string();
        let digest = Digest::of(manifest.as_bytes());
        let (name, client) = (self.at_tag(tag), &self.session().await?.0);
        client.push_manifest_raw(&name, manifest, media_type.parse()?).await.map_err(explain)?;
        Ok(digest)
    }

    async fn find_manifest(
        &mut self,
        name: oci_client::Reference,
    ) -> anyhow::Result<Option<Vec<u8>>> {
        let (client, login) = self.session().await?;
        match client.pull_manifest_raw(&name, login, &ACCEPTED).await {
            Ok((manifest, _)) => Ok(Some(manifest.into())),
            Err(fault) if is_missing(&fault) => Ok(None),
            Err(fault) => Err(explain(fault)),
        }
    }

    async fn session(&mut self) -> anyhow::Result<&(Client, RegistryAuth)> {
        let session = match self.session.take() {
            Some(session) => session,
            None => self.log_in().await?,
        };
        Ok(self.session.insert(session))
    }

    /// TLS is always tried first, as Docker does.
    async fn log_in(&self) -> anyhow::Result<(Client, RegistryAuth)> {
        let Self { settings, reference, .. } = self;
        let login = settings.credentials.find(reference).await?;
        let may_be_plain =
            reference.is_on_loopback() || settings.plain_http.contains(&reference.registry);
        let client = match self.connect(ClientProtocol::Https, &login).await {
            Err(error) if may_be_plain && is_outage(&error) => {
                self.connect(ClientProtocol::Http, &login).await
            }
            client => client,
        };
        Ok((client?, login))
    }

    async fn connect(
        &self,
        protocol: ClientProtocol,
        login: &RegistryAuth,
    ) -> anyhow::Result<Client> {
        // The client needs a provider, and it is no fault if the process has one already.
        pintle_cluster::connect::install_tls();
        let config = ClientConfig {
            protocol,
            use_monolithic_push: true,
            connect_timeout: Some(Duration::from_secs(10)),
            // An upload is answered only at its end.
            read_timeout: matches!(self.operation, RegistryOperation::Pull)
                .then_some(Duration::from_secs(30)),
            user_agent: concat!("pintle/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        };
        let client = Client::try_from(config)
            .context("setting up TLS; SSL_CERT_FILE can name the CAs to trust")?;
        client
            .auth(&self.at_tag(self.reference.tag()), login, self.operation)
            .await
            .map_err(explain)?;
        Ok(client)
    }

    fn at_tag(&self, tag: &str) -> oci_client::Reference {
        let Reference { registry, repository, .. } = self.reference;
        oci_client::Reference::with_tag(registry.clone(), repository.clone(), tag.into())
    }

    fn at_digest(&self, digest: &Digest) -> oci_client::Reference {
        self.at_tag("").clone_with_digest(digest.to_string())
    }
}

fn checked(bytes: Vec<u8>, digest: &Digest) -> anyhow::Result<Vec<u8>> {
    ensure!(Digest::of(&bytes) == *digest, "what the registry sent does not match {digest}");
    Ok(bytes)
}

/// Whether the registry gave no answer, as opposed to a refusal.
pub(super) fn is_outage(error: &anyhow::Error) -> bool {
    match error.downcast_ref() {
        Some(Fault::RequestError(_) | Fault::ServerError { code: 429 | 500.., .. }) => true,
        Some(fault) => has_code(fault, &[OciErrorCode::Toomanyrequests]),
        None => false,
    }
}

fn is_missing(fault: &Fault) -> bool {
    use OciErrorCode::{ManifestUnknown, NameUnknown, NotFound};
    matches!(fault, Fault::ServerError { code: 404, .. })
        || has_code(fault, &[ManifestUnknown, NameUnknown, NotFound])
}

fn has_code(fault: &Fault, codes: &[OciErrorCode]) -> bool {
    matches!(fault, Fault::RegistryError { envelope, .. } if envelope.errors.iter().any(|it| codes.contains(&it.code)))
}

fn explain(fault: Fault) -> anyhow::Error {
    let denied = has_code(&fault, &[OciErrorCode::Denied, OciErrorCode::Unauthorized]);
    match fault {
        Fault::RequestError(_) => anyhow!(fault).context("the registry cannot be reached"),
        Fault::UnauthorizedError { .. }
        | Fault::AuthenticationFailure(_)
        | Fault::ServerError { code: 401 | 403, .. } => refused(fault),
        _ if denied => refused(fault),
        _ => fault.into(),
    }
}

fn refused(fault: Fault) -> anyhow::Error {
    anyhow!(fault).context("the registry denies access; check `docker login` or the pull Secret")
}
