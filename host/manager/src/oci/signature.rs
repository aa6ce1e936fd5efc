//! Checks cosign's signatures against public keys, with no service but the registry.
//!
//! cosign 2 stores a signed payload under the tag `sha256-HEX.sig`, and cosign 3 a Sigstore bundle
//! as a referrer. Either counts only if the signed text itself says that it signs this digest: a
//! signature that was copied from another artifact does not, and neither does an attestation.
//!
//! Invariants: what is gone, malformed or unreadable hides no good signature beside it, and
//! "not signed" is said only if every place could be looked at.

use anyhow::{anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use oci_client::manifest::OciDescriptor;
use pintle_model::json::items;
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cache::Cache;
use super::reference::Digest;
use super::reply::{is_missing, is_outage, is_unreachable};
use super::repository::{Repository, layers};

/// How the DER of every P-256 public key begins. The curve's point follows.
const P256_PREFIX: &[u8] =
    b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
const MAX_BYTES: usize = 1 << 20;
/// Each has a copy of the payload. A Sigstore bundle is meant to hold just one.
const MAX_IN_ENVELOPE: usize = 8;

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
        let mut search = Search { keys: self, digest, repository, seen: false, fault: None };
        let cached = cache.read(digest, "sig").and_then(|json| serde_json::from_slice(&json).ok());
        if cached.is_some_and(|signature| search.is_good(&signature)) {
            return Ok(());
        }
        let Some(good) = search.run().await? else {
            return Err(match search.fault {
                Some(fault) => fault.context(format!("cannot tell whether {digest} is signed")),
                None if search.seen => anyhow!(
                    "{digest} has no signature by the configured key; run `cosign sign` with that key"
                ),
                None => anyhow!("{digest} is not signed; run `cosign sign --key` on it"),
            });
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

/// A look through the places where a digest's signatures may be.
struct Search<'a, 'r> {
    keys: &'a PublicKeys,
    digest: &'a Digest,
    repository: &'a mut Repository<'r>,
    /// Whether there was any signature, good or not.
    seen: bool,
    /// Why some place could not be looked at. An outage goes before any other reason.
    fault: Option<anyhow::Error>,
}

impl Search<'_, '_> {
    async fn run(&mut self) -> anyhow::Result<Option<Signature>> {
        let tagged = self.repository.tagged(&format!("sha256-{}.sig", self.digest.hex())).await;
        if let Some(good) = self.look_in(tagged).await? {
            return Ok(Some(good));
        }
        let listed = self.repository.referrers(self.digest).await;
        let referrers = match self.or_note(listed)? {
            Some(referrers) => referrers,
            None => {
                let tagged = self.repository.referrers_by_tag(self.digest).await;
                self.or_note(tagged)?
            }
        };
        // All referrers are read, since an index of them often has the wrong artifact type.
        for referrer in referrers {
            let manifest = self.repository.manifest(&referrer).await;
            if let Some(good) = self.look_in(manifest).await? {
                return Ok(Some(good));
            }
        }
        Ok(None)
    }

    async fn look_in(
        &mut self,
        manifest: anyhow::Result<Vec<u8>>,
    ) -> anyhow::Result<Option<Signature>> {
        for layer in self.or_note(manifest.and_then(|manifest| layers(&manifest)))? {
            let found = signatures(&layer, self.repository).await;
            let found = self.or_note(found)?;
            self.seen |= !found.is_empty();
            if let Some(good) = found.into_iter().find(|signature| self.is_good(signature)) {
                return Ok(Some(good));
            }
        }
        Ok(None)
    }

    /// Notes a fault and goes on, unless each further request would only wait in vain too.
    fn or_note<T: Default>(&mut self, result: anyhow::Result<T>) -> anyhow::Result<T> {
        match result {
            Err(error) if is_missing(&error) => Ok(T::default()),
            Err(error) if !is_unreachable(&error) && self.repository.session.is_some() => {
                self.fault = self.fault.take().filter(is_outage).or(Some(error));
                Ok(T::default())
            }
            result => result,
        }
    }

    fn is_good(&self, signature: &Signature) -> bool {
        signature.is_for(self.digest) && signature.is_by(self.keys)
    }
}

/// Those that one layer holds, in either format.
async fn signatures(
    layer: &OciDescriptor,
    repository: &mut Repository<'_>,
) -> anyhow::Result<Vec<Signature>> {
    let text = |bytes| String::from_utf8(bytes).unwrap_or_default();
    if let Some(base64) = layer.annotations.as_ref().and_then(|it| it.get(SIGNATURE_ANNOTATION)) {
        let payload = text(repository.blob(layer, MAX_BYTES).await?);
        return Ok(vec![Signature { payload, enveloped: false, base64: base64.clone() }]);
    }
    // A larger bundle attests to something, such as a bill of materials.
    if !layer.media_type.starts_with(BUNDLE_TYPE) || layer.size as usize > MAX_BYTES {
        return Ok(Vec::new());
    }
    let bundle = repository.blob(layer, MAX_BYTES).await?;
    let bundle: Value = serde_json::from_slice(&bundle).unwrap_or_default();
    let envelope = &bundle["dsseEnvelope"];
    let payload = BASE64_STANDARD.decode(envelope["payload"].as_str().unwrap_or_default());
    let payload = text(payload.unwrap_or_default());
    let all = items(&envelope["signatures"]).filter_map(|it| it["sig"].as_str());
    let signature = |base64: &str| Signature {
        payload: payload.clone(),
        enveloped: true,
        base64: base64.into(),
    };
    Ok(all.take(MAX_IN_ENVELOPE).map(signature).collect())
}
