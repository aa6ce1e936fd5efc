//! The certificate that a user gives a Route, and what can be wrong with it.
//!
//! Invariant: a Route's certificate, key and CA all have one source. The router checks the
//! certificate against the CA beside it, and rejects a Route where the two do not fit.

use crate::api::{ApiOverride, RouteTls, Termination, Tls, given};
use crate::defaults::Defaulted;

const OVERRIDES: &str = "spec.glance.apiOverrides";

/// Where a Route's certificate comes from. The first that the overrides allow counts.
pub enum Source<'a> {
    /// [`faults`] sees to it that this has a certificate and a key.
    Inline(&'a RouteTls),
    Secret(&'a str),
    Issued,
}

impl<'a> Source<'a> {
    pub fn of(overrides: &'a ApiOverride) -> Self {
        let inline = overrides.route_tls().map(Self::Inline);
        inline.or(secret_name(overrides).map(Self::Secret)).unwrap_or(Self::Issued)
    }
}

/// What makes an inline certificate unusable.
pub fn faults(glance: &Defaulted) -> Vec<String> {
    let mut faults = Vec::new();
    for (api, overrides) in &glance.overrides {
        let Some(tls) = overrides.route_tls() else { continue };
        let mut refuse = |field: &str, fault: &str| {
            faults.push(format!("{OVERRIDES}.{api}.route.spec.tls.{field}: {fault}"));
        };
        if tls.termination == Termination::Passthrough {
            let fault = "passthrough would show clients the Service's certificate, which is not \
                         for the Route's host; use reencrypt or edge";
            refuse("termination", fault);
            continue;
        }
        if tls.external_certificate.iter().flatten().any(|(_, name)| name != "") {
            let fault =
                format!("not supported; name the Secret in {OVERRIDES}.{api}.tls.secretName");
            refuse("externalCertificate", &fault);
            continue;
        }
        for (field, pem) in [("certificate", &tls.certificate), ("key", &tls.key)] {
            if given(pem).is_none() {
                refuse(field, "required; give both certificate and key, or remove tls");
            }
        }
        if tls.termination == Termination::Edge && given(&tls.destination_ca_certificate).is_some()
        {
            refuse(
                "destinationCACertificate",
                "an edge Route has none; remove it, or use reencrypt",
            );
        }
    }
    faults
}

/// What is honoured, but likely a mistake. A termination that does not suit the API's own Service
/// may suit one that the overrides name in its place.
pub fn doubts(tls: &Tls, glance: &Defaulted) -> Vec<String> {
    let mut doubts = Vec::new();
    for (api, overrides) in &glance.overrides {
        let Some(inline) = overrides.route_tls() else { continue };
        if secret_name(overrides).is_some() {
            doubts.push(format!(
                "{OVERRIDES}.{api}.tls.secretName has no effect beside route.spec.tls; remove one"
            ));
        }
        let advice = match (inline.termination, tls.at_pods()) {
            (Termination::Edge, true) => "speaks only TLS; use reencrypt",
            (Termination::Reencrypt, false) => "speaks no TLS; use edge",
            _ => continue,
        };
        doubts.push(format!(
            "{OVERRIDES}.{api}.route.spec.tls.termination: under this spec.tls.podLevel the API \
             {advice}"
        ));
    }
    doubts
}

fn secret_name(overrides: &ApiOverride) -> Option<&str> {
    given(&overrides.tls.as_ref()?.secret_name)
}
