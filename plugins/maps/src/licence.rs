//! The enterprise-licence gate. It only verifies: nothing here issues a licence or skips the check.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pintle_sdk::k8s::api::core::v1::Secret;
use pintle_sdk::prelude::*;
use rsa::pkcs1::DecodeRsaPublicKey;
use rsa::pkcs8::DecodePublicKey;
use sha2::{Digest, Sha256, Sha512};

use crate::config::Config;
use crate::secrets;

pub const TYPES: [&str; 3] = ["enterprise", "enterprise_trial", "enterprise-trial"];
const SELECTOR: &str = "license.k8s.elastic.co/scope=operator";
/// The issuers of a trial that ECK started, which it signs with a key of its own making.
const TRIAL_ISSUERS: [&str; 2] = ["", "Elastic k8s operator"];

pub struct Licences {
    /// Why the gate is closed, if it is.
    pub gate: Result<(), String>,
    /// How long until a licence starts or expires.
    pub next_change: Option<Duration>,
}

/// One valid licence opens the gate, wherever it is, unless another Secret labelled as a licence is
/// not one. Another team's Secret can only open it, and is named in no message.
pub fn check(home: &str, config: &Config, observed: &Observed) -> Result<Licences, Halt> {
    let is_vouched_for = |secret: &Secret| {
        let namespace = secret.namespace();
        [home, &config.eck_namespace, &observed.host_namespace()].contains(&namespace)
            || observed.is_trusted(namespace)
    };
    let (mut found, mut licences) = (Vec::new(), Vec::new());
    for secret in observed.everywhere().fields(&["/data"]).list::<Secret>(SELECTOR)? {
        match Licence::read(&secret) {
            Ok(licence) => {
                found.push(secret);
                licences.push(licence);
            }
            Err(fault) if is_vouched_for(&secret) => {
                return Ok(Licences { gate: Err(fault), next_change: None });
            }
            Err(_) => {}
        }
    }
    let now = observed.now().as_millisecond();
    let dates = licences
        .iter()
        .flat_map(|licence| [licence.start_date_in_millis, licence.expiry_date_in_millis]);
    let next = dates.filter(|&date| date > now).min();
    let next_change = next.map(|date| Duration::from_millis(date.abs_diff(now)));

    let mut faults = Vec::new();
    for (secret, licence) in found.iter().zip(&licences) {
        match licence.fault(config, observed)? {
            Some(fault) if is_vouched_for(secret) => {
                faults.push(format!("the one in {} {fault}", secret.reference()))
            }
            Some(fault) => faults.push(format!("one in another namespace {fault}")),
            None => return Ok(Licences { gate: Ok(()), next_change }),
        }
    }
    faults.dedup();
    if faults.is_empty() {
        faults.push(format!("add one in a Secret labelled {SELECTOR}"));
    }
    let gate =
        Err(format!("Elastic Maps Server needs a valid enterprise licence; {}", faults.join("; ")));
    Ok(Licences { gate, next_change })
}

/// Serialised, it is the text that was signed, so the order of the fields matters.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Licence {
    uid: String,
    r#type: String,
    #[serde(skip_serializing_if = "is_zero")]
    issue_date_in_millis: i64,
    #[serde(skip_serializing_if = "is_zero")]
    start_date_in_millis: i64,
    #[serde(skip_serializing_if = "is_zero")]
    expiry_date_in_millis: i64,
    #[serde(skip_serializing_if = "is_zero")]
    max_instances: i64,
    #[serde(skip_serializing_if = "is_zero")]
    max_resource_units: i64,
    issued_to: String,
    issuer: String,
    #[serde(skip_serializing)]
    signature: String,
}

impl Licence {
    fn read(secret: &Secret) -> Result<Self, String> {
        let fault = |fault| {
            format!(
                "{} is labelled as a licence but {fault}; mend it or remove it",
                secret.reference()
            )
        };
        let [(_, json)] = secrets::entries(secret).collect::<Vec<_>>()[..] else {
            return Err(fault("does not have exactly one entry"));
        };
        // A parser's message could quote the Secret, so it is not passed on.
        let licence = pintle_sdk::decode::<Value>(json).ok().and_then(|mut file| {
            let licence = file.get_mut("license").filter(|it| it.is_object())?.take();
            pintle_sdk::decode_value::<Self>(&pintle_sdk::prune::nulls(licence)).ok()
        });
        match licence {
            Some(licence) if TYPES.contains(&licence.r#type.as_str()) => Ok(licence),
            Some(_) => Err(fault("is not of an enterprise type")),
            None => Err(fault("does not hold a licence in JSON")),
        }
    }

    /// Why it is not valid now, if it is not.
    fn fault(&self, config: &Config, observed: &Observed) -> Result<Option<&'static str>, Halt> {
        let now = observed.now().as_millisecond();
        if now < self.start_date_in_millis {
            return Ok(Some("has not started yet"));
        }
        if now >= self.expiry_date_in_millis {
            return Ok(Some("has expired"));
        }
        let key = if self.r#type != "enterprise" && TRIAL_ISSUERS.contains(&self.issuer.as_str()) {
            trial_key(config, observed)?
                .ok_or("is a trial whose key is not in the Secret trial-status of eckNamespace")
        } else {
            PublicKey::from_base64(&config.license_public_key).ok_or(
                "cannot be checked until the plugin's config has licensePublicKey, which you must \
                 ask Elastic for",
            )
        };
        Ok(key.and_then(|key| self.verify(&key).ok_or("has no valid signature")).err())
    }

    fn verify(&self, key: &PublicKey) -> Option<()> {
        let envelope = decode_base64(&self.signature)?;
        let (_version, mut rest) = envelope.split_at_checked(4)?;
        let mut next = || {
            let (length, tail) = rest.split_first_chunk()?;
            let (field, tail) =
                tail.split_at_checked(u32::from_be_bytes(*length).try_into().ok()?)?;
            rest = tail;
            Some(field)
        };
        let (_filler, fingerprint, signature) = (next()?, next()?, next()?);
        if fingerprint.len() == key.fingerprint.len() && fingerprint != key.fingerprint {
            return None;
        }
        key.rsa.pkcs1v15_verify::<Sha512>(&serde_json::to_vec(self).ok()?, signature).ok()
    }
}

pub struct PublicKey {
    rsa: rsa::PublicKey,
    fingerprint: [u8; 32],
}

impl PublicKey {
    pub fn from_base64(text: &str) -> Option<Self> {
        Self::from_der(&decode_base64(text)?)
    }

    fn from_der(der: &[u8]) -> Option<Self> {
        let rsa = rsa::PublicKey::from_public_key_der(der)
            .or_else(|_| rsa::PublicKey::from_pkcs1_der(der));
        Some(Self { rsa: rsa.ok()?, fingerprint: Sha256::digest(der).into() })
    }
}

fn trial_key(config: &Config, observed: &Observed) -> Result<Option<PublicKey>, Halt> {
    if !observed.watches(&config.eck_namespace) {
        return Ok(None);
    }
    let status = observed.in_namespace(&config.eck_namespace).get::<Secret>("trial-status")?;
    Ok(status.and_then(|status| PublicKey::from_der(secrets::entry(&status, "pubkey")?)))
}

fn decode_base64(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok()
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}
