//! Lets x509-cert's builder sign with a [`Key`] of any algorithm.

use der::Document;
use der::asn1::BitString;
use p256::ecdsa::signature::{self, Keypair};
use x509_cert::AlgorithmIdentifier;
use x509_cert::spki::{
    self, DynSignatureAlgorithmIdentifier, EncodePublicKey, SignatureBitStringEncoding,
};

use super::Key;

/// A wrapper keeps the library's traits out of the SDK's API.
#[derive(Clone, Copy)]
pub(super) struct Signer<'a>(pub &'a Key);

pub(super) struct Signature(Vec<u8>);

impl signature::Signer<Signature> for Signer<'_> {
    fn try_sign(&self, message: &[u8]) -> Result<Signature, signature::Error> {
        self.0.sign(message).map(Signature).ok_or_else(signature::Error::new)
    }
}

impl DynSignatureAlgorithmIdentifier for Signer<'_> {
    fn signature_algorithm_identifier(&self) -> spki::Result<AlgorithmIdentifier> {
        Ok(self.0.signature_algorithm())
    }
}

impl Keypair for Signer<'_> {
    type VerifyingKey = Self;

    fn verifying_key(&self) -> Self {
        *self
    }
}

impl EncodePublicKey for Signer<'_> {
    fn to_public_key_der(&self) -> spki::Result<Document> {
        Ok(Document::encode_msg(&self.0.public)?)
    }
}

impl SignatureBitStringEncoding for Signature {
    fn to_bitstring(&self) -> der::Result<BitString> {
        BitString::from_bytes(&self.0)
    }
}
