//! The certificate that the server presents, and the CA behind it.
//!
//! Invariant: a fault in what the user brings is found before any of the three Secrets is touched.

use std::net::IpAddr;
use std::time::Duration;

use pintle_sdk::certs::{AltName, Certificate, Key, Pair, Request};
use pintle_sdk::k8s::api::core::v1::Secret;
use pintle_sdk::prelude::*;

use crate::marks;
use crate::pass::Pass;
use crate::secrets::{self, CA_CRT, TLS_CRT, TLS_KEY};

/// Lets peers whose clocks are behind accept a new certificate.
pub const BACKDATE: Duration = Duration::from_secs(600);
/// Ends the name of the Secret that the Pods mount.
pub const INTERNAL: &str = "-http-certs-internal";
const PUBLIC: &str = "-http-certs-public";
const OWN_CA: &str = "-http-ca-internal";
const CA_KEY: &str = "ca.key";

/// Asks for the Secrets, or removes them if TLS is off. Returns the `tls.crt` that is served.
/// `hosts` reach the Service from outside the cluster.
pub fn reconcile(
    pass: Pass,
    hosts: Vec<String>,
    desired: &mut Desired,
) -> Result<Option<Vec<u8>>, Halt> {
    serve(pass, hosts, desired)
        .map_err(|fault| desired.stop("ReconciliationError", fault.to_string()))
}

fn serve(pass: Pass, hosts: Vec<String>, desired: &mut Desired) -> Result<Option<Vec<u8>>, Halt> {
    let Pass { server, observed, .. } = pass;
    let global_ca = global_ca(pass, desired)?;
    if !server.spec.http.tls.is_on() {
        for suffix in [OWN_CA, INTERNAL, PUBLIC] {
            secrets::remove(desired, ObjectRef::to::<Secret>(server.child_name(suffix)));
        }
        return Ok(None);
    }
    let (source, users_ca) = match users_secret(pass)? {
        Some(secret) if secrets::entry(&secret, CA_KEY).is_none() => {
            (Source::given(&secret)?, None)
        }
        secret => (
            Source::Issued(leaf_request(pass, hosts)?),
            secret.map(|secret| users_ca(&secret, observed, desired)).transpose()?,
        ),
    };
    let ca = ca_in_use(pass, users_ca.or(global_ca), desired)?;
    let served = match source {
        Source::Given(served) => served,
        Source::Issued(request) => {
            let current = observed.get::<Secret>(&server.child_name(INTERNAL))?;
            let leaf =
                request.keep_or_issue(current.as_ref().and_then(secrets::pair), &ca, observed)?;
            desired.wake_after(request.due_in(&leaf, observed));
            Served {
                chain: leaf.chain(&ca).into(),
                key: leaf.key.pem().into(),
                ca: Some(ca.certificate.pem().into()),
            }
        }
    };

    let Served { chain, key, ca } = served;
    // A user's certificate that comes with no CA gets none: ours did not sign it.
    let public = [(TLS_CRT, &chain)].into_iter().chain(ca.as_ref().map(|ca| (CA_CRT, ca)));
    let internal = public.clone().chain([(TLS_KEY, &key)]);
    secrets::write(desired, marks::child(server, INTERNAL).secret(internal));
    desired.next_wave();
    let owner = marks::soft_owner("ElasticMapsServer", server.namespace(), server.name());
    let public = marks::child(server, PUBLIC).labels(owner).secret(public);
    desired.in_last_wave(|last| secrets::write(last, public));
    Ok(Some(chain))
}

enum Source {
    Given(Served),
    Issued(Request),
}

/// PEM texts.
struct Served {
    chain: Vec<u8>,
    key: Vec<u8>,
    /// What clients should trust, if that is known.
    ca: Option<Vec<u8>>,
}

impl Source {
    fn given(secret: &Secret) -> Result<Self, Halt> {
        let (chain, key) = (required(secret, TLS_CRT)?, required(secret, TLS_KEY)?);
        Certificate::parse(chain).map_err(|error| fault(secret, &format!("{TLS_CRT}: {error}")))?;
        Key::check(key).map_err(|error| fault(secret, &format!("{TLS_KEY}: {error}")))?;
        let ca = secrets::entry(secret, CA_CRT).map(Vec::from);
        Ok(Self::Given(Served { chain: chain.into(), key: key.into(), ca }))
    }
}

/// The CA that was `brought`, or else the server's own. Once made, that stays while TLS is on.
fn ca_in_use(pass: Pass, brought: Option<Pair>, desired: &mut Desired) -> Result<Pair, Halt> {
    let Pass { server, config, observed } = pass;
    let meta = marks::child(server, OWN_CA);
    let current = observed.get::<Secret>(&meta.name)?;
    if let Some(ca) = brought {
        if let Some(idle) = current {
            secrets::write(desired, meta.secret(secrets::entries(&idle)));
        }
        return Ok(ca);
    }
    let lifetime = config.ca_lifetime().map_err(Halt::Invalid)?;
    let request = Request::ca(format!("{}-http", server.name()), lifetime.validity)
        .unit(server.name())
        .backdate(BACKDATE)
        .renew_before(lifetime.rotate_before);
    let ca = request.keep_or_self_sign(current.as_ref().and_then(secrets::pair), observed)?;
    desired.wake_after(request.due_in(&ca, observed));
    secrets::write(
        desired,
        meta.secret([(TLS_CRT, ca.certificate.pem().as_str()), (TLS_KEY, ca.key.pem())]),
    );
    desired.next_wave();
    Ok(ca)
}

fn leaf_request(Pass { server, config, .. }: Pass, hosts: Vec<String>) -> Result<Request, Halt> {
    let service = server.child_name("-http");
    let qualified = format!("{service}.{}", server.namespace());
    let common_name = format!("{qualified}.ems.local");
    let lifetime = config.cert_lifetime().map_err(Halt::Invalid)?;
    let mut request = Request::leaf(&common_name, lifetime.validity)
        .unit(server.name())
        .hosts([common_name, service, format!("{qualified}.svc"), qualified])
        .hosts(hosts)
        .backdate(BACKDATE)
        .renew_before(lifetime.rotate_before);
    let extra = &server.spec.http.tls.self_signed_certificate.subject_alt_names;
    for (index, name) in extra.iter().enumerate() {
        let field = format!("spec.http.tls.selfSignedCertificate.subjectAltNames[{index}]");
        if !name.dns.is_ascii() {
            return Err(Halt::invalid(format!(
                "{field}.dns: give {:?} in its xn-- form",
                name.dns
            )));
        }
        if !name.dns.is_empty() {
            request = request.alt_name(AltName::Dns(name.dns.clone()));
        }
        if !name.ip.is_empty() {
            let malformed =
                |_| Halt::invalid(format!("{field}.ip: {:?} is not an IP address", name.ip));
            let ip: IpAddr = name.ip.parse().map_err(malformed)?;
            request = request.alt_name(AltName::Ip(ip.to_canonical()));
        }
    }
    Ok(request)
}

fn users_secret(Pass { server, observed, .. }: Pass) -> Result<Option<Secret>, Halt> {
    let name = &server.spec.http.tls.certificate.secret_name;
    let missing = |halt| Halt::invalid(format!("spec.http.tls.certificate.secretName: {halt}"));
    (!name.is_empty()).then(|| observed.require(name).map_err(missing)).transpose()
}

fn users_ca(secret: &Secret, observed: &Observed, desired: &mut Desired) -> Result<Pair, Halt> {
    if [TLS_CRT, TLS_KEY].iter().any(|key| secrets::entry(secret, key).is_some()) {
        return Err(fault(secret, "give either ca.crt and ca.key, or tls.crt and tls.key"));
    }
    if Certificate::parse_all(required(secret, CA_CRT)?).is_ok_and(|all| all.len() > 1) {
        return Err(fault(secret, "beside ca.key, ca.crt must hold just one certificate"));
    }
    brought_ca(secret, [CA_CRT, CA_KEY], observed, desired)
}

fn global_ca(
    Pass { config, observed, .. }: Pass,
    desired: &mut Desired,
) -> Result<Option<Pair>, Halt> {
    if config.global_ca_secret.is_empty() {
        return Ok(None);
    }
    let namespace = observed.host_namespace();
    let secret = observed.in_namespace(&namespace).require(&config.global_ca_secret);
    let secret = secret.map_err(|halt| Halt::invalid(format!("globalCaSecret: {halt}")))?;
    let keys = if secrets::entry(&secret, CA_KEY).is_some() {
        [CA_CRT, CA_KEY]
    } else {
        [TLS_CRT, TLS_KEY]
    };
    brought_ca(&secret, keys, observed, desired).map(Some)
}

/// A CA that is someone else's to renew. Wakes when it comes into date or leaves it.
fn brought_ca(
    secret: &Secret,
    [crt, key]: [&str; 2],
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Pair, Halt> {
    let ca =
        Pair::from_entries(secret, crt, key).map_err(|error| fault(secret, &error.to_string()))?;
    let (now, start, end) =
        (observed.now(), ca.certificate.not_before(), ca.certificate.not_after());
    if let Some(next) = [start, end].into_iter().find(|&date| date > now) {
        desired.wake_after(now.duration_until(next).unsigned_abs());
    }
    if !ca.certificate.is_in_date(now) {
        return Err(fault(
            secret,
            &format!("{crt} is valid only from {start} to {end}; replace it"),
        ));
    }
    Ok(ca)
}

fn required<'a>(secret: &'a Secret, key: &str) -> Result<&'a [u8], Halt> {
    secrets::entry(secret, key).ok_or_else(|| fault(secret, &format!("add the entry {key}")))
}

fn fault(secret: &Secret, fault: &str) -> Halt {
    Halt::Invalid(format!("{}: {fault}", secret.reference()))
}
