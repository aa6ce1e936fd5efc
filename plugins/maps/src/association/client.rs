//! The client certificate, for an Elasticsearch that demands one. ECK finds it by its labels and
//! has Elasticsearch trust it.

use std::time::Duration;

use pintle_sdk::certs::Request;
use pintle_sdk::hash;
use pintle_sdk::k8s::api::core::v1::Secret;
use pintle_sdk::prelude::*;

use super::elasticsearch::{ELASTICSEARCH, Target};
use crate::pass::Pass;
use crate::secrets::{self, TLS_CRT, TLS_KEY};
use crate::spec::ElasticMapsServer;
use crate::{marks, tls};

const LABEL: &str = "eck.k8s.elastic.co/client-certificate";
const DAY: Duration = Duration::from_secs(86_400);

/// A Secret's name, and the PEM texts in it.
pub struct Identity {
    pub secret: String,
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

pub fn is_client(secret: &Secret) -> bool {
    secret.label(LABEL) == Some("true") && secret.name().ends_with("-client-cert")
}

/// The name of the one that is there, which ECK may have made with a hash of its own, or a new one.
pub fn name(server: &ElasticMapsServer, target: Target, existing: &[Secret]) -> String {
    let current = existing.iter().find(|secret| {
        is_client(secret)
            && secret.namespace() == server.namespace()
            && !target.is_other_than_in(secret)
    });
    current.map(|secret| secret.name().to_owned()).unwrap_or_else(|| {
        server.child_name(&format!(
            "-es-{}-client-cert",
            hash::number([target.namespace, target.name])
        ))
    })
}

/// Asks for the Secret. Waits for the user's certificate, if the spec names one.
pub fn reconcile(
    pass: Pass,
    target: Target,
    name: String,
    desired: &mut Desired,
) -> Result<Identity, Halt> {
    let (certificate, key) =
        match pass.server.spec.elasticsearch_ref.client_certificate_secret_name.as_str() {
            "" => self_signed(pass, &name, desired)?,
            users => given(&pass.observed.require(users)?)?,
        };
    let owner = marks::soft_owner(ELASTICSEARCH.kind, target.namespace, target.name);
    let meta = target.meta(name.clone()).label(LABEL, "true").labels(owner);
    secrets::write(desired, meta.secret([(TLS_CRT, &certificate), (TLS_KEY, &key)]));
    Ok(Identity { secret: name, certificate, key })
}

fn given(secret: &Secret) -> Result<(Vec<u8>, Vec<u8>), Halt> {
    let both = secrets::entry(secret, TLS_CRT).zip(secrets::entry(secret, TLS_KEY));
    both.map(|(certificate, key)| (certificate.into(), key.into()))
        .ok_or_else(|| Halt::waiting(format!("{} needs tls.crt and tls.key", secret.reference())))
}

fn self_signed(
    Pass { server, observed, .. }: Pass,
    name: &str,
    desired: &mut Desired,
) -> Result<(Vec<u8>, Vec<u8>), Halt> {
    // Any other is a copy of a user's certificate that has since been withdrawn.
    let current = observed.get::<Secret>(name)?.as_ref().and_then(secrets::pair).filter(|pair| {
        pair.certificate.common_name() == server.name()
            && pair.certificate.issuer_common_name() == server.name()
    });
    let request =
        Request::client(server.name(), 365 * DAY).backdate(tls::BACKDATE).renew_before(DAY);
    let pair = request.keep_or_self_sign(current, observed)?;
    desired.wake_after(request.due_in(&pair, observed));
    Ok((pair.certificate.pem().into(), pair.key.pem().into()))
}
