//! The association with an Elasticsearch that ECK runs.
//!
//! Invariant: nothing is read from another namespace before access to it has been checked.

use pintle_sdk::build::{Meta, non_empty};
use pintle_sdk::k8s::api::core::v1::{Secret, Service};
use pintle_sdk::prelude::*;
use pintle_sdk::trust;

use super::{Association, Connection, Trust, account, client};
use crate::pass::Pass;
use crate::spec::ElasticMapsServer;
use crate::{marks, secrets};

pub const ELASTICSEARCH: Kind =
    Kind::new("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", "elasticsearches");
const CLUSTER_NAME: &str = "elasticsearch.k8s.elastic.co/cluster-name";
const CLUSTER_NAMESPACE: &str = "elasticsearch.k8s.elastic.co/cluster-namespace";

const UID: &str = "/metadata/uid";
const DEMANDS_CLIENT: &str =
    "/metadata/annotations/eck.k8s.elastic.co~1client-authentication-required";
const TLS_DISABLED: &str = "/spec/http/tls/selfSignedCertificate/disabled";
const TLS_SECRET: &str = "/spec/http/tls/certificate/secretName";
const VERSION: &str = "/status/version";

/// The Elasticsearch that a server names, whether or not it exists.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    server: &'a ElasticMapsServer,
    pub namespace: &'a str,
    pub name: &'a str,
}

/// `existing` are the Secrets that bear the labels of this server's association.
pub fn associate(
    pass: Pass,
    existing: &[Secret],
    desired: &mut Desired,
) -> Result<Association, Halt> {
    let Pass { server, observed, .. } = pass;
    let target = Target::of(server);
    let ca_copy = server.child_name("-es-ca");
    let remove = |desired: &mut Desired, unwanted: &dyn Fn(&Secret) -> bool| {
        existing
            .iter()
            .filter(|secret| unwanted(secret))
            .for_each(|secret| secrets::remove(desired, secret.reference()));
    };

    if let Some(cause) = target.denial(pass) {
        remove(desired, &|secret| secret.name() != ca_copy);
        return Ok(Association::Severed(cause));
    }
    let Some(elasticsearch) = target.read(observed)? else {
        remove(desired, &|secret| account::is_account(secret) && target.is_other_than_in(secret));
        let cause = format!("{} does not exist in a watched namespace", target.reference());
        return Ok(Association::Severed(cause));
    };
    let text = |pointer| elasticsearch.pointer(pointer).and_then(Value::as_str).unwrap_or_default();

    // An object cannot change its controller, so an account of another Elasticsearch goes first.
    let is_stale = |secret: &Secret| {
        account::is_account(secret)
            && (target.is_other_than_in(secret)
                || marks::is_controlled_by_other(&secret.metadata, Some(text(UID))))
    };
    remove(desired, &is_stale);
    if let Some(old) =
        existing.iter().find(|old| is_stale(old) && old.namespace() == target.namespace)
    {
        let cause =
            format!("{} belongs to another Elasticsearch and must go first", old.reference());
        return Ok(Association::Pending(cause));
    }
    let client_name =
        (text(DEMANDS_CLIENT) == "true").then(|| client::name(server, target, existing));
    remove(desired, &|secret| {
        client::is_client(secret) && Some(secret.name()) != client_name.as_deref()
    });

    let ca = copy_ca(observed, target, ca_copy.clone(), desired)?;
    let plain = elasticsearch.pointer(TLS_DISABLED) == Some(&Value::Bool(true))
        && text(TLS_SECRET).is_empty();
    let url = match target.url(observed, if plain { "http" } else { "https" }) {
        Err(Halt::Waiting(cause)) => return Ok(Association::Pending(cause)),
        url => url?,
    };
    let client =
        match client_name.map(|name| client::reconcile(pass, target, name, desired)).transpose() {
            Err(Halt::Waiting(cause)) => return Ok(Association::Pending(cause)),
            client => client?,
        };
    let account::Account { username, password, password_secret, receipt } =
        account::reconcile(pass, target, text(UID), desired)?;

    let mut written = vec![&ca_copy, &password_secret, &username];
    written.extend(client.as_ref().map(|client| &client.secret));
    let mut refusals = observed.refusals().into_iter();
    if let Some(refusal) =
        refusals.find(|one| one.object.kind == "Secret" && written.contains(&&one.object.name))
    {
        return Ok(Association::Failed(format!(
            "{} was refused: {}",
            refusal.object, refusal.message
        )));
    }
    let password_at = (password_secret, username.clone());
    let version = Some(text(VERSION).into());
    let connection =
        Connection { url, username, password, password_at, receipt, ca, client, version };
    Ok(Association::Established(Box::new(connection)))
}

/// Pods can mount only the Secrets of their own namespace, hence the copy.
fn copy_ca(
    observed: &Observed,
    target: Target,
    name: String,
    desired: &mut Desired,
) -> Result<Option<Trust>, Halt> {
    let there = observed.in_namespace(target.namespace).fields(&["/data"]);
    let Some(public) = there.get::<Secret>(&format!("{}-es-http-certs-public", target.name))?
    else {
        secrets::remove(desired, ObjectRef::to::<Secret>(name));
        return Ok(None);
    };
    secrets::write(desired, target.meta(name.clone()).secret(secrets::entries(&public)));
    let certificate = secrets::entry(&public, secrets::CA_CRT).map(Vec::from);
    Ok(Some(Trust { secret: name, certificate }))
}

impl<'a> Target<'a> {
    fn of(server: &'a ElasticMapsServer) -> Self {
        let reference = &server.spec.elasticsearch_ref;
        let namespace = non_empty(reference.namespace.as_str()).unwrap_or(server.namespace());
        Self { server, namespace, name: &reference.name }
    }

    /// For a Secret of the association. ECK goes by these labels, so they must stay exactly so.
    pub fn meta(self, name: String) -> Meta {
        marks::inherited(self.server, name).labels(super::labels(self.server)).labels([
            (CLUSTER_NAME, self.name),
            (CLUSTER_NAMESPACE, self.namespace),
            marks::WATCHED,
        ])
    }

    /// Whether a Secret's labels name another Elasticsearch.
    pub fn is_other_than_in(self, secret: &Secret) -> bool {
        secret.label(CLUSTER_NAME).is_some_and(|name| name != self.name)
            || secret.label(CLUSTER_NAMESPACE).is_some_and(|namespace| namespace != self.namespace)
    }

    fn reference(self) -> ObjectRef {
        ELASTICSEARCH.named(self.name).in_namespace(self.namespace)
    }

    fn read(self, observed: &Observed) -> Result<Option<Value>, Halt> {
        if !observed.watches(self.namespace) {
            return Ok(None);
        }
        let fields = [UID, DEMANDS_CLIENT, TLS_DISABLED, TLS_SECRET, VERSION];
        observed.in_namespace(self.namespace).fields(&fields).get_as(ELASTICSEARCH, self.name)
    }

    /// Why the server may not use it, if it may not.
    fn denial(self, Pass { server, config, observed }: Pass) -> Option<String> {
        let account = non_empty(server.spec.service_account_name.as_str()).unwrap_or("default");
        let enforced = config.enforce_rbac_on_refs;
        let checked = self.namespace != server.namespace()
            && (enforced || !observed.is_trusted(server.namespace()));
        (checked && !observed.allows(account, "get", &self.reference())).then(|| {
            let mut fix = "grant it that, or set spec.serviceAccountName".to_owned();
            fix.extend((!enforced).then(|| format!(", or {}", trust::advice(server.namespace()))));
            format!("the service account {account} may not get {}; {fix}", self.reference())
        })
    }

    /// Waits for the Service, and for its port that is named after the scheme.
    fn url(self, observed: &Observed, scheme: &str) -> Result<String, Halt> {
        let name = non_empty(self.server.spec.elasticsearch_ref.service_name.clone());
        let name = name.unwrap_or_else(|| format!("{}-es-http", self.name));
        let service: Service =
            observed.in_namespace(self.namespace).fields(&["/spec/ports"]).require(&name)?;
        let mut ports = service.spec.iter().flat_map(|spec| spec.ports.iter().flatten());
        let missing =
            || Halt::waiting(format!("{} has no port named {scheme}", service.reference()));
        let port = ports.find(|port| port.name.as_deref() == Some(scheme)).ok_or_else(missing)?;
        Ok(format!("{scheme}://{name}.{}.svc:{}", self.namespace, port.port))
    }
}
