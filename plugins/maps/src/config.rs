//! The plugin's config.

use std::time::Duration;

use pintle_sdk::prelude::*;
use pintle_sdk::{duration, names};

use crate::licence::PublicKey;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// Base64 of the DER RSA public key that signs licences. Ask Elastic for it.
    pub license_public_key: String,
    /// Serve only the servers that are annotated for ECK to skip.
    pub beside_eck: bool,
    /// Where ECK keeps the Secret trial-status.
    pub eck_namespace: String,
    /// Check that a server's account may get an Elasticsearch in another namespace, even if the
    /// server's namespace is trusted.
    pub enforce_rbac_on_refs: bool,
    pub container_registry: String,
    pub container_repository: String,
    pub container_suffix: String,
    pub ip_family: IpFamily,
    /// Give Pods the runtime's seccomp profile. The default is true except on OpenShift.
    pub set_default_security_context: Option<bool>,
    ca_validity: String,
    ca_rotate_before: String,
    cert_validity: String,
    cert_rotate_before: String,
    /// A Secret in the host's namespace with a CA that signs for every server.
    pub global_ca_secret: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub enum IpFamily {
    IPv4,
    IPv6,
}

/// How long a certificate lasts, and how long before its end it is renewed.
#[derive(Clone, Copy, Debug)]
pub struct Lifetime {
    pub validity: Duration,
    pub rotate_before: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            license_public_key: String::new(),
            beside_eck: false,
            eck_namespace: "elastic-system".into(),
            enforce_rbac_on_refs: false,
            container_registry: "docker.elastic.co".into(),
            container_repository: "elastic-maps-service".into(),
            container_suffix: String::new(),
            ip_family: IpFamily::IPv4,
            set_default_security_context: None,
            ca_validity: "8760h".into(),
            ca_rotate_before: "24h".into(),
            cert_validity: "8760h".into(),
            cert_rotate_before: "24h".into(),
            global_ca_secret: String::new(),
        }
    }
}

impl Config {
    pub fn ca_lifetime(&self) -> Result<Lifetime, String> {
        lifetime("ca", &self.ca_validity, &self.ca_rotate_before)
    }

    pub fn cert_lifetime(&self) -> Result<Lifetime, String> {
        lifetime("cert", &self.cert_validity, &self.cert_rotate_before)
    }

    /// All that the schema cannot see.
    pub fn faults(&self) -> Vec<String> {
        let Self { license_public_key: key, global_ca_secret: ca, .. } = self;
        let checks = [
            (
                key.is_empty() || PublicKey::from_base64(key).is_some(),
                "licensePublicKey: give the base64 of an RSA public key in DER",
            ),
            (names::is_dns_label(&self.eck_namespace), "eckNamespace: give a namespace's name"),
            (ca.is_empty() || names::is_dns_subdomain(ca), "globalCaSecret: give a Secret's name"),
            (!self.container_registry.is_empty(), "containerRegistry: give one, or leave it out"),
            (
                !self.container_repository.is_empty(),
                "containerRepository: give one, or leave it out",
            ),
        ];
        let failed = checks.into_iter().filter(|(holds, _)| !holds).map(|(_, fault)| fault.into());
        failed.chain(self.ca_lifetime().err()).chain(self.cert_lifetime().err()).collect()
    }
}

fn lifetime(prefix: &str, validity: &str, rotate_before: &str) -> Result<Lifetime, String> {
    let parse = |field: &str, text| {
        let parsed = duration::parse(text).map_err(|fault| format!("{prefix}{field}: {fault}"))?;
        Duration::try_from(parsed).map_err(|_| format!("{prefix}{field}: it must not be negative"))
    };
    let validity = parse("Validity", validity)?;
    let rotate_before = parse("RotateBefore", rotate_before)?;
    // Certificates count whole seconds, so with less between the two a new one is already due.
    if validity < rotate_before + Duration::from_secs(1) {
        return Err(format!("{prefix}RotateBefore: it must be shorter than {prefix}Validity"));
    }
    Ok(Lifetime { validity, rotate_before })
}
