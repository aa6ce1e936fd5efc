//! Checks cosign's signatures against public keys, with no service but the registry.
//!
//! cosign 2 stores a signed payload under the tag `sha256-HEX.sig`, and cosign 3 a Sigstore bundle
//! as a referrer. Either counts only if the signed text itself says that it signs this digest: a
//! signature that was copied from another artifact does not, and neither does an attestation.

use anyhow::{bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Digest;
use super::cache::Cache;
use super::repository::{Manifest, Repository};

/// How the DER of every P-256 public key begins. The curve's point follows.
const P256_PREFIX: &[u8] =
    b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
const MAX_BYTES: usize = 1 << 20;

/// ECDSA P-256 keys, as `cosign generate-key-pair` makes. A signature by any one is enough.
#[derive(Clone, Debug)]
pub struct PublicKeys(Vec<Vec<u8>>);

/// A signature in either format, not yet checked.
#[derive(Serialize, Deserialize)]
struct Signature {
    payload: String,
    /// Whether the payload is an in-toto statement, signed in a DSSE envelope.
    enveloped: bool,
    base64: String,
}

impl PublicKeys {
    /// Takes one `PUBLIC KEY` block, or several for a change of keys.
    pub fn from_pem(pem: &[u8]) -> anyhow::Result<Self> {
        let mut points = Vec::new();
        for key in SubjectPublicKeyInfoDer::pem_slice_iter(pem) {
            let Some(point) =
                key.ok().and_then(|key| Some(key.strip_prefix(P256_PREFIX)?.to_vec()))
            else {
                bail!(
                    "key {} is not ECDSA P-256, as `cosign generate-key-pair` makes",
                    points.len() + 1
                );
            };
            points.push(point);
        }
        ensure!(!points.is_empty(), "it has no PUBLIC KEY block; use the text of cosign.pub");
        Ok(Self(points))
    }

    pub(super) async fn verify(
        &self,
        digest: &Digest,
        repository: &mut Repository<'_>,
        cache: Cache<'_>,
    ) -> anyhow::Result<()> {
        let is_good = |signature: &Signature| signature.is_for(digest) && signature.is_by(self);
        let cached = cache.read(digest, "sig").and_then(|json| serde_json::from_slice(&json).ok());
        if cached.as_ref().is_some_and(is_good) {
            return Ok(());
        }
        let mut found = tagged(digest, repository).await?;
        if !found.iter().any(is_good) {
            found.extend(bundled(digest, repository).await?);
        }
        ensure!(!found.is_empty(), "{digest} is not signed; run `cosign sign --key` on it");
        let Some(good) = found.into_iter().find(is_good) else {
            bail!(
                "{digest} has no signature by the configured key; run `cosign sign` with that key"
            );
        };
        cache.write(digest, "sig", &serde_json::to_vec(&good)?);
        Ok(())
    }
}

impl Signature {
    fn is_by(&self, keys: &PublicKeys) -> bool {
        let Self { payload, enveloped, base64 } = self;
        let message = match enveloped {
            true => &format!("DSSEv1 28 application/vnd.in-toto+json {} {payload}", payload.len()),
            false => payload,
        };
        let signature = BASE64_STANDARD.decode(base64).unwrap_or_default();
        let mut keys =
            keys.0.iter().map(|key| UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, key));
        keys.any(|key| key.verify(message.as_bytes(), &signature).is_ok())
    }

    fn is_for(&self, digest: &Digest) -> bool {
        let claim: Value = serde_json::from_str(&self.payload).unwrap_or_default();
        if self.enveloped {
            claim["predicateType"] == "https://sigstore.dev/cosign/sign/v1"
                && items(&claim["subject"]).any(|it| it["digest"]["sha256"] == digest.hex())
        } else {
            claim["critical"]["type"] == "cosign container image signature"
                && claim["critical"]["image"]["docker-manifest-digest"] == digest.to_string()
        }
    }
}

async fn tagged(
    digest: &Digest,
    repository: &mut Repository<'_>,
) -> anyhow::Result<Vec<Signature>> {
    let Some(manifest) = repository.tagged(&format!("sha256-{}.sig", digest.hex())).await? else {
        return Ok(Vec::new());
    };
    let mut signatures = Vec::new();
    for layer in Manifest::parse(&manifest)?.layers {
        if let Some(base64) = layer.annotations.get(SIGNATURE_ANNOTATION).cloned()
            && let Ok(payload) = String::from_utf8(repository.blob(&layer, MAX_BYTES).await?)
        {
            signatures.push(Signature { payload, enveloped: false, base64 });
        }
    }
    Ok(signatures)
}

async fn bundled(
    digest: &Digest,
    repository: &mut Repository<'_>,
) -> anyhow::Result<Vec<Signature>> {
    let mut signatures = Vec::new();
    // All referrers are read, since an index of them often has the wrong artifact type.
    for referrer in repository.referrers(digest).await? {
        let layers = Manifest::parse(&repository.manifest(&referrer).await?)?.layers;
        // A larger bundle attests to something, such as a bill of materials.
        for layer in layers
            .iter()
            .filter(|it| it.media_type.starts_with(BUNDLE_TYPE) && it.size <= MAX_BYTES)
        {
            let bundle = repository.blob(layer, MAX_BYTES).await?;
            let bundle: Value = serde_json::from_slice(&bundle).unwrap_or_default();
            let envelope = &bundle["dsseEnvelope"];
            let payload = BASE64_STANDARD.decode(envelope["payload"].as_str().unwrap_or_default());
            let payload = String::from_utf8(payload.unwrap_or_default()).unwrap_or_default();
            for base64 in items(&envelope["signatures"]).filter_map(|it| it["sig"].as_str()) {
                signatures.push(Signature {
                    payload: payload.clone(),
                    enveloped: true,
                    base64: base64.into(),
                });
            }
        }
    }
    Ok(signatures)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
