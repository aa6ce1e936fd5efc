//! TLS profiles, and where Loki's Pods find their certificates.

use pintle_sdk::prelude::*;

use crate::openshift;
use crate::settings::{Gates, TlsProfile};

pub const CA_DIR: &str = "/var/run/ca";
pub const HTTP_DIR: &str = "/var/run/tls/http/server";
pub const GRPC_DIR: &str = "/var/run/tls/grpc/server";

/// The suites that Go has, by their OpenSSL and IANA names. Each profile is a prefix of the list.
const SUITES: [(&str, &str); 22] = [
    ("TLS_AES_128_GCM_SHA256", "TLS_AES_128_GCM_SHA256"),
    ("TLS_AES_256_GCM_SHA384", "TLS_AES_256_GCM_SHA384"),
    ("TLS_CHACHA20_POLY1305_SHA256", "TLS_CHACHA20_POLY1305_SHA256"),
    ("ECDHE-ECDSA-AES128-GCM-SHA256", "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"),
    ("ECDHE-RSA-AES128-GCM-SHA256", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"),
    ("ECDHE-ECDSA-AES256-GCM-SHA384", "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"),
    ("ECDHE-RSA-AES256-GCM-SHA384", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"),
    ("ECDHE-ECDSA-CHACHA20-POLY1305", "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256"),
    ("ECDHE-RSA-CHACHA20-POLY1305", "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256"),
    ("ECDHE-ECDSA-AES128-SHA256", "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256"),
    ("ECDHE-RSA-AES128-SHA256", "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256"),
    ("ECDHE-ECDSA-AES128-SHA", "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA"),
    ("ECDHE-RSA-AES128-SHA", "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA"),
    ("ECDHE-ECDSA-AES256-SHA", "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA"),
    ("ECDHE-RSA-AES256-SHA", "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA"),
    ("AES128-GCM-SHA256", "TLS_RSA_WITH_AES_128_GCM_SHA256"),
    ("AES256-GCM-SHA384", "TLS_RSA_WITH_AES_256_GCM_SHA384"),
    ("AES128-SHA256", "TLS_RSA_WITH_AES_128_CBC_SHA256"),
    ("AES128-SHA", "TLS_RSA_WITH_AES_128_CBC_SHA"),
    ("AES256-SHA", "TLS_RSA_WITH_AES_256_CBC_SHA"),
    ("DES-CBC3-SHA", "TLS_RSA_WITH_3DES_EDE_CBC_SHA"),
    ("ECDHE-RSA-DES-CBC3-SHA", "TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA"),
];

pub struct Profile {
    pub min_version: String,
    /// IANA names, with commas between them.
    pub suites: String,
}

impl Profile {
    pub fn resolve(gates: &Gates, observed: &Observed) -> Result<Self, Halt> {
        if !gates.openshift.cluster_tls_policy {
            return Ok(Self::named(gates.tls_profile));
        }
        let cluster =
            openshift::setting(openshift::API_SERVER, "/spec/tlsSecurityProfile", observed)?;
        let custom = &cluster["custom"];
        Ok(match (cluster["type"].as_str(), custom["minTLSVersion"].as_str()) {
            (Some("Old"), _) => Self::named(TlsProfile::Old),
            (Some("Modern"), _) => Self::named(TlsProfile::Modern),
            (Some("Custom"), Some(min_version)) => {
                let known = |name: &Value| SUITES.iter().find(|(openssl, _)| name == openssl);
                let ciphers = custom["ciphers"].as_array().into_iter().flatten();
                Self::new(min_version, ciphers.filter_map(known))
            }
            _ => Self::named(TlsProfile::Intermediate),
        })
    }

    fn named(profile: TlsProfile) -> Self {
        let (min_version, count) = match profile {
            TlsProfile::Modern => ("VersionTLS13", 3),
            TlsProfile::Intermediate => ("VersionTLS12", 9),
            TlsProfile::Old => ("VersionTLS10", 21),
        };
        Self::new(min_version, SUITES.iter().take(count))
    }

    fn new<'a>(min_version: &str, suites: impl Iterator<Item = &'a (&'a str, &'a str)>) -> Self {
        let suites: Vec<&str> = suites.map(|(_, iana)| *iana).collect();
        Self { min_version: min_version.into(), suites: suites.join(",") }
    }
}
