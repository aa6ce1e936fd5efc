//! Private keys and signatures: RSA, and ECDSA on P-256 and P-384.

use std::fmt;

use der::asn1::{Any, BitString, ObjectIdentifier, SequenceRef};
use der::oid::db::rfc5912 as oids;
use der::{Decode, Encode};
use p256::ecdsa::signature::Signer;
use p256::ecdsa::signature::hazmat::PrehashVerifier;
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::SeedableRng;
use rsa::pkcs1::{DecodeRsaPrivateKey, DecodeRsaPublicKey, EncodeRsaPrivateKey, RsaPrivateKeyRef};
use rsa::pkcs8::{EncodePrivateKey, EncodePublicKey, PrivateKeyInfoRef};
use sha2::{Digest, Sha256, Sha384, Sha512};
use x509_cert::{AlgorithmIdentifier, SubjectPublicKeyInfo};

use super::{Error, from_pem, to_pem};
use crate::Observed;

/// A private key that can sign.
#[derive(Clone, PartialEq, Eq)]
pub struct Key {
    pem: String,
    private: Private,
    pub(super) public: SubjectPublicKeyInfo,
}

#[derive(Clone, PartialEq, Eq)]
enum Private {
    /// PKCS #1, left encoded until it signs: setting an RSA key up is slow, and few calls sign.
    Rsa(Vec<u8>),
    P256(p256::SecretKey),
    P384(p384::SecretKey),
}

impl Key {
    /// A new ECDSA P-256 key.
    pub fn generate(observed: &Observed) -> Result<Self, Error> {
        // About one draw in four billion is not below the curve's order.
        let secret = (0..4).find_map(|_| p256::SecretKey::from_slice(&observed.random(32)).ok());
        let key = secret.and_then(|secret| {
            let pem = to_pem("PRIVATE KEY", secret.to_pkcs8_der().ok()?.as_bytes());
            Self::new(pem, Private::P256(secret))
        });
        key.ok_or_else(|| Error::new("the random bytes make no key"))
    }

    /// A new RSA key of 2048 bits, which is much slower to make.
    pub fn generate_rsa(observed: &Observed) -> Result<Self, Error> {
        let seed = observed.random(32).try_into().map(ChaCha20Rng::from_seed).ok();
        let key = seed.and_then(|mut random| {
            let der = rsa::PrivateKey::new(&mut random, 2048).ok()?.to_pkcs1_der().ok()?;
            Self::new(
                to_pem("RSA PRIVATE KEY", der.as_bytes()),
                Private::Rsa(der.as_bytes().into()),
            )
        });
        key.ok_or_else(|| Error::new("the random bytes make no key"))
    }

    /// The first private key in a PEM text: PKCS #8, PKCS #1 or SEC 1.
    pub fn parse(pem: &[u8]) -> Result<Self, Error> {
        let block = key_block(pem)?;
        if is_encrypted(&block) {
            return Err(Error::new("the private key is encrypted; give it without a passphrase"));
        }
        let der = block.contents();
        let rsa = match PrivateKeyInfoRef::from_der(der) {
            Ok(info) => (info.algorithm.oid == oids::RSA_ENCRYPTION)
                .then(|| info.private_key.as_bytes().to_vec()),
            Err(_) => (block.tag() == "RSA PRIVATE KEY").then(|| der.to_vec()),
        };
        rsa.map(Private::Rsa)
            .or_else(|| p256::SecretKey::from_der(der).ok().map(Private::P256))
            .or_else(|| p384::SecretKey::from_der(der).ok().map(Private::P384))
            .and_then(|private| Self::new(to_pem(block.tag(), der), private))
            .ok_or_else(|| Error::new("the private key is not a readable RSA, P-256 or P-384 key"))
    }

    /// Checks a key that is only passed on to a server, and so may be of any algorithm, or
    /// encrypted.
    pub fn check(pem: &[u8]) -> Result<(), Error> {
        let block = key_block(pem)?;
        let readable = is_encrypted(&block)
            || match block.tag() {
                "PRIVATE KEY" => PrivateKeyInfoRef::from_der(block.contents()).is_ok(),
                "RSA PRIVATE KEY" => RsaPrivateKeyRef::from_der(block.contents()).is_ok(),
                "EC PRIVATE KEY" => <&SequenceRef>::from_der(block.contents()).is_ok(),
                _ => false,
            };
        readable.then_some(()).ok_or_else(|| Error::new("the private key cannot be read"))
    }

    /// In the encoding that it was read in. A new ECDSA key is PKCS #8, and a new RSA key PKCS #1.
    pub fn pem(&self) -> &str {
        &self.pem
    }

    fn new(pem: String, private: Private) -> Option<Self> {
        let public = match &private {
            Private::Rsa(der) => {
                let public = RsaPrivateKeyRef::from_der(der).ok()?.public_key().to_der().ok()?;
                SubjectPublicKeyInfo {
                    algorithm: rsa_algorithm(oids::RSA_ENCRYPTION),
                    subject_public_key: BitString::from_bytes(&public).ok()?,
                }
            }
            Private::P256(key) => key.public_key().to_public_key_der().ok()?.decode_msg().ok()?,
            Private::P384(key) => key.public_key().to_public_key_der().ok()?.decode_msg().ok()?,
        };
        Some(Self { pem, private, public })
    }

    pub(super) fn signature_algorithm(&self) -> AlgorithmIdentifier {
        let ecdsa = |oid| AlgorithmIdentifier { oid, parameters: None };
        match self.private {
            Private::Rsa(_) => rsa_algorithm(oids::SHA_256_WITH_RSA_ENCRYPTION),
            Private::P256(_) => ecdsa(oids::ECDSA_WITH_SHA_256),
            Private::P384(_) => ecdsa(oids::ECDSA_WITH_SHA_384),
        }
    }

    /// None if the key is damaged.
    pub(super) fn sign(&self, message: &[u8]) -> Option<Vec<u8>> {
        match &self.private {
            Private::Rsa(der) => rsa::PrivateKey::from_pkcs1_der(der)
                .ok()
                .and_then(|key| key.pkcs1v15_sign::<Sha256>(message).ok()),
            Private::P256(key) => (p256::ecdsa::SigningKey::from(key).try_sign(message).ok())
                .map(|signature: p256::ecdsa::DerSignature| signature.as_bytes().to_vec()),
            Private::P384(key) => (p384::ecdsa::SigningKey::from(key).try_sign(message).ok())
                .map(|signature: p384::ecdsa::DerSignature| signature.as_bytes().to_vec()),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").finish_non_exhaustive()
    }
}

/// Some if `signature` is that of `message` by the private half of `public`.
pub(super) fn verify(
    public: &SubjectPublicKeyInfo,
    algorithm: ObjectIdentifier,
    message: &[u8],
    signature: &[u8],
) -> Option<()> {
    let public = public.subject_public_key.raw_bytes();
    let rsa = || rsa::PublicKey::from_pkcs1_der(public).ok();
    let ecdsa = |hash: &[u8]| match p256::ecdsa::VerifyingKey::from_sec1_bytes(public) {
        Ok(key) => {
            key.verify_prehash(hash, &p256::ecdsa::Signature::from_der(signature).ok()?).ok()
        }
        Err(_) => p384::ecdsa::VerifyingKey::from_sec1_bytes(public)
            .and_then(|key| key.verify_prehash(hash, &p384::ecdsa::Signature::from_der(signature)?))
            .ok(),
    };
    match algorithm {
        oids::SHA_256_WITH_RSA_ENCRYPTION => {
            rsa()?.pkcs1v15_verify::<Sha256>(message, signature).ok()
        }
        oids::SHA_384_WITH_RSA_ENCRYPTION => {
            rsa()?.pkcs1v15_verify::<Sha384>(message, signature).ok()
        }
        oids::SHA_512_WITH_RSA_ENCRYPTION => {
            rsa()?.pkcs1v15_verify::<Sha512>(message, signature).ok()
        }
        oids::ECDSA_WITH_SHA_256 => ecdsa(&Sha256::digest(message)),
        oids::ECDSA_WITH_SHA_384 => ecdsa(&Sha384::digest(message)),
        oids::ECDSA_WITH_SHA_512 => ecdsa(&Sha512::digest(message)),
        _ => None,
    }
}

fn rsa_algorithm(oid: ObjectIdentifier) -> AlgorithmIdentifier {
    AlgorithmIdentifier { oid, parameters: Some(Any::null()) }
}

fn key_block(pem: &[u8]) -> Result<pem::Pem, Error> {
    let block = from_pem(pem)?.into_iter().find(|block| block.tag().ends_with("PRIVATE KEY"));
    block.ok_or_else(|| Error::new("the text holds no PEM private key"))
}

fn is_encrypted(block: &pem::Pem) -> bool {
    block.tag() == "ENCRYPTED PRIVATE KEY" || block.headers().get("DEK-Info").is_some()
}
