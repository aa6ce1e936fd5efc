//! Reads and writes the entries of Secrets.

use pintle_sdk::certs::Pair;
use pintle_sdk::k8s::api::core::v1::Secret;
use pintle_sdk::prelude::*;
pub use pintle_sdk::secret::{entry, text};

pub const CA_CRT: &str = "ca.crt";
pub const TLS_CRT: &str = "tls.crt";
pub const TLS_KEY: &str = "tls.key";

pub fn entries(secret: &Secret) -> impl Iterator<Item = (&str, &[u8])> {
    secret.data.iter().flatten().map(|(key, value)| (key.as_str(), value.0.as_slice()))
}

/// `tls.crt` and `tls.key`, unless they are broken.
pub fn pair(secret: &Secret) -> Option<Pair> {
    Pair::from_secret(secret).ok()
}

/// Asks for a Secret. One that is there with no controller is taken over: ECK leaves the public
/// certificate so, and a restore from backup may leave a password or a CA so.
pub fn write(desired: &mut Desired, secret: Secret) {
    desired.child_with(secret, Policy::ADOPT);
}

/// Deletes a Secret. No Pod needs one to be gone, so that holds nothing back.
pub fn remove(desired: &mut Desired, secret: ObjectRef) {
    desired.in_last_wave(|last| last.remove(secret));
}
