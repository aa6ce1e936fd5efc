//! cert-manager Certificates, and the Secrets that hold certificates.

use pintle_sdk::k8s::api::core::v1::{Secret, Service};
use pintle_sdk::names::service_host;
use pintle_sdk::prelude::*;

use crate::api::{Labels, given};
use crate::children::Children;
use crate::endpoints::{SERVICE_LABEL, is_public};
use crate::peers::{CERTIFICATE, ISSUER};
use crate::reconcile::Context;

pub const CA_BUNDLE: &str = "combined-ca-bundle";
const BACKUP: &str = "backup.openstack.org/backup";
const RESTORE: &str = "backup.openstack.org/restore";
const RESTORE_ORDER: &str = "backup.openstack.org/restore-order";

/// A certificate to be issued.
pub struct Request {
    name: String,
    hosts: Vec<String>,
    public: bool,
    labels: Labels,
}

/// The text of a certificate's Secret, which is copied and never parsed.
#[derive(Clone)]
pub struct KeyPair {
    pub secret: String,
    pub certificate: String,
    pub key: String,
    pub ca: Option<String>,
}

pub fn service_certificate(service: &Service) -> String {
    format!("{}-svc", service.name())
}

pub fn route_certificate(service: &Service) -> String {
    format!("{}-route", service.name())
}

impl Request {
    pub fn for_service(context: &Context, service: &Service) -> Self {
        let host = service_host(service.name(), service.namespace());
        let more = service.annotation("additionalSubjectNames").unwrap_or_default().split(',');
        let mut hosts = vec![context.config.cluster_domain.qualify(&host), host];
        hosts.extend(more.map(str::trim).filter(|name| !name.is_empty()).map(String::from));
        // Sorted, as the stock operator has them.
        hosts.sort();
        hosts.dedup();
        let (name, public) = (service_certificate(service), is_public(service));
        Self { name, hosts, public, labels: Labels::new() }
    }

    pub fn for_route(context: &Context, service: &Service, host: &str) -> Self {
        let labels = Labels::from([(SERVICE_LABEL.into(), context.name.into())]);
        Self { name: route_certificate(service), hosts: vec![host.into()], public: true, labels }
    }

    /// Asks for the Certificate once its Issuer exists, and waits until it has been issued.
    pub fn issue(mut self, context: &Context, children: &mut Children) -> Result<KeyPair, Halt> {
        let tls = &context.plane.spec.tls;
        let (settings, stock_issuer) = if self.public {
            (tls.public(), "rootca-public")
        } else {
            (tls.internal(), "rootca-internal")
        };
        let custom_issuer = settings.and_then(|it| given(&it.ca.as_ref()?.custom_issuer));
        let issuer = custom_issuer.unwrap_or(stock_issuer);
        if !context.observed.exists(ISSUER, issuer) {
            return Err(Halt::waiting(format!("Issuer {issuer} does not exist")));
        }

        let secret_name = format!("cert-{}", self.name);
        let secret = context.observed.get::<Secret>(&secret_name)?;
        let lifetime = settings.and_then(|settings| settings.cert.as_ref());
        self.labels.insert("service-cert".into(), String::new());
        let spec = json!({
            "secretName": secret_name,
            "secretTemplate": {"labels": secret_labels(self.labels.clone(), secret.as_ref())},
            "dnsNames": self.hosts,
            "issuerRef": {"name": issuer, "kind": "Issuer", "group": "cert-manager.io"},
            "duration": lifetime.and_then(|it| given(&it.duration)).unwrap_or("43800h"),
            "renewBefore": lifetime.and_then(|it| given(&it.renew_before)),
            "usages": ["key encipherment", "digital signature", "server auth"],
        });
        let object = json!({"metadata": {"labels": self.labels}, "spec": spec});
        let issued = secret.as_ref().and_then(|secret| KeyPair::of(secret).ok());
        let ask = if issued.is_some() { Children::update } else { Children::write };
        ask(children, CERTIFICATE, &self.name, object)?;
        issued.ok_or_else(|| {
            Halt::waiting(format!(
                "Certificate {} is not yet issued into Secret {secret_name}",
                self.name
            ))
        })
    }
}

/// An issued Secret is left out of a restore, unless the user has annotated it otherwise.
fn secret_labels(mut labels: Labels, secret: Option<&Secret>) -> Labels {
    labels.insert(RESTORE.into(), "false".into());
    for key in [BACKUP, RESTORE, RESTORE_ORDER] {
        if let Some(wish) = secret.and_then(|secret| secret.annotation(key)) {
            labels.insert(key.into(), wish.to_lowercase());
        }
    }
    if labels.contains_key(RESTORE_ORDER) {
        labels.insert(RESTORE.into(), "true".into());
    }
    labels
}

impl KeyPair {
    pub fn of(secret: &Secret) -> Result<Self, Halt> {
        Ok(Self {
            secret: secret.name().into(),
            certificate: pem(secret, "tls.crt")?,
            key: pem(secret, "tls.key")?,
            ca: pem(secret, "ca.crt").ok(),
        })
    }
}

/// The CAs by which a Route trusts the Service behind it.
pub fn internal_cas(observed: &Observed) -> Result<String, Halt> {
    // The bundle's other key holds every public CA, which is far larger.
    let narrowed = observed.fields(&["/data/internal-ca-bundle.pem"]);
    pem(&narrowed.require(CA_BUNDLE)?, "internal-ca-bundle.pem")
}

fn pem(secret: &Secret, key: &str) -> Result<String, Halt> {
    let missing = || Halt::waiting(format!("Secret {} has no PEM text in {key}", secret.name()));
    pintle_sdk::secret::text(secret, key).map(String::from).ok_or_else(missing)
}
