//! The built-in CA, its trust bundle, and a leaf for each Service.
//!
//! A certificate's dates are read from its Secret's annotations, so a leaf at rest is never parsed.
//! A renewal is noted on the renewed Secret, in the same write: no crash can lose the restart.

use pintle_sdk::Fault;
use pintle_sdk::build::{StringMap, meta, string_map};
use pintle_sdk::certs::{self, AltName, Certificate, Key, Pair, Request};
use pintle_sdk::jiff::{SignedDuration, Timestamp};
use pintle_sdk::k8s::api::core::v1::{ConfigMap, Secret};
use pintle_sdk::names::ClusterDomain;
use pintle_sdk::prelude::*;

use crate::api::{CA_KEY, LokiStack, Spec};
use crate::component::{Component, Names};
use crate::settings::{Gates, Lifetime, Settings};

pub const ROTATION_MARK: &str = "loki.grafana.com/certRotationRequiredAt";
const NOT_BEFORE: &str = "loki.grafana.com/certificate-not-before";
const NOT_AFTER: &str = "loki.grafana.com/certificate-not-after";
const ISSUER: &str = "loki.grafana.com/certificate-issuer";
const HOSTNAMES: &str = "loki.grafana.com/certificate-hostnames";

impl Names<'_> {
    pub fn ca_bundle(self) -> String {
        self.of("ca-bundle")
    }

    /// What the gateway shows to Loki.
    pub fn gateway_client(self) -> String {
        self.of("gateway-client-http")
    }

    fn signing_ca(self) -> String {
        self.of("signing-ca")
    }

    fn leaves(self) -> impl Iterator<Item = String> {
        let services =
            Component::LOKI.into_iter().flat_map(move |it| [self.http(it), self.grpc(it)]);
        services.chain([self.gateway_client()])
    }
}

/// Asks for the certificates, and returns the mark whose change restarts the Pods.
pub fn maintain(
    parent: &LokiStack,
    Settings { cluster_domain: domain, feature_gates: gates, .. }: &Settings,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<String, Fault> {
    let (names, asked) = (Names::new(parent), parent.annotation(ROTATION_MARK).unwrap_or_default());
    let management = &gates.built_in_cert_management;
    if !management.enabled {
        // They are the user's now, and the Pods still mount them.
        if gates.any_encryption() {
            desired.keep(ObjectRef::to::<ConfigMap>(names.ca_bundle()));
            let secrets = names.leaves().chain([names.signing_ca()]);
            secrets.for_each(|name| desired.keep(ObjectRef::to::<Secret>(name)));
        }
        check_provided(names, &parent.spec, gates, observed)?;
        return Ok(asked.into());
    }
    let mut keeper = Keeper { names, domain, asked, observed, desired, renewed_at: None };
    let trust = keeper.authority(management.of_ca().map_err(Fault::invalid)?)?;
    let lifetime = management.of_leaves().map_err(Fault::invalid)?;
    for name in names.leaves() {
        keeper.leaf(name, lifetime, &trust)?;
    }
    Ok(keeper.renewed_at.map_or(asked.into(), |time| time.to_string()))
}

/// A leaf of the user's must name its Service as Loki dials it. One that is absent is only late,
/// and the Pods wait for it.
fn check_provided(
    names: Names,
    spec: &Spec,
    gates: &Gates,
    observed: &Observed,
) -> Result<(), Fault> {
    let secrets = spec.components().flat_map(|component| {
        let http = gates.http_encryption.then(|| names.http(component));
        http.into_iter().chain(gates.grpc_encryption.then(|| names.grpc(component)))
    });
    for name in secrets {
        let Some(stored) = Stored::read(&name, observed)? else { continue };
        // The SDK reads fewer sorts of certificate than Loki does.
        let Ok(leaf) = Certificate::parse(&stored.chain) else { continue };
        let (host, named) = (names.host(&name), leaf.alt_names());
        if ![&host, &names.host("*")].into_iter().any(|it| named.contains(&AltName::host(it))) {
            let message =
                format!("Secret {name}: its certificate does not name {host}; issue one that does");
            return Err(Fault::new("InvalidCertificate", message));
        }
    }
    Ok(())
}

struct Keeper<'a> {
    names: Names<'a>,
    domain: &'a ClusterDomain,
    /// The stack's own annotation. Changing it outdates every noted renewal, and so restarts too.
    asked: &'a str,
    observed: &'a Observed<'a>,
    desired: &'a mut Desired,
    renewed_at: Option<Timestamp>,
}

struct Trust {
    ca: Pair,
    /// The common names in the bundle.
    issuers: Vec<String>,
}

impl Keeper<'_> {
    fn authority(&mut self, lifetime: Lifetime) -> Result<Trust, Fault> {
        let (name, now) = (self.names.signing_ca(), self.observed.now());
        let (bundle, trusted) = self.bundle()?;
        let stored = Stored::read(&name, self.observed)?;
        let mut kept = None;
        if let Some(stored) = &stored
            && let Some(due) = stored.due(lifetime, Timestamp::MIN).filter(|due| now < *due)
        {
            // Even one that cannot be read is replaced once it is due.
            self.wake_at(due);
            let pair = Pair::parse(&stored.chain, &stored.key).map_err(|error| {
                failed(format!("Secret {name}: {error}; restore it, or delete it to get a new CA"))
            })?;
            // Whatever its annotations say, an expired CA can sign nothing of use.
            let due = due.min(pair.certificate.not_after());
            kept = (now < due).then_some((pair, stored.clone(), due));
        }
        let ca = match kept {
            Some((pair, stored, due)) => {
                self.emit(name, stored, Some(due));
                pair
            }
            None => {
                let request =
                    Request::ca(self.new_ca_name(&trusted), lifetime.validity.unsigned_abs());
                // After a hand-back, the stock operator could not sign with any other sort of key.
                let pair = Key::generate_rsa(self.observed)
                    .and_then(|key| request.self_sign_with(key, self.observed))
                    .map_err(|error| failed(error.to_string()))?;
                let new = self.issued(&pair, pair.certificate.pem(), stored);
                let due = new.due(lifetime, Timestamp::MIN);
                self.emit(name, new, due);
                // Nothing may carry a signature of a key that was not stored.
                self.desired.next_wave();
                pair
            }
        };

        let text = certs::trust_bundle(&ca.certificate, bundle.as_bytes(), now);
        self.desired.child(meta(self.names.ca_bundle()).config_map([(CA_KEY, text)]));
        let mut issuers = vec![ca.certificate.common_name()];
        for earlier in trusted.iter().filter(|earlier| now < earlier.not_after()) {
            issuers.push(earlier.common_name());
            self.wake_at(earlier.not_after());
        }
        Ok(Trust { ca, issuers })
    }

    fn bundle(&self) -> Result<(String, Vec<Certificate>), Fault> {
        let name = self.names.ca_bundle();
        let live = self.observed.fields(&["/data"]).get::<ConfigMap>(&name)?;
        let text = live.and_then(|bundle| bundle.data?.remove(CA_KEY)).unwrap_or_default();
        match Certificate::parse_all(text.as_bytes()) {
            Ok(trusted) if text.is_empty() || !trusted.is_empty() => Ok((text, trusted)),
            _ => Err(failed(format!(
                "ConfigMap {name}: {CA_KEY} is not a list of certificates; restore it, or delete it"
            ))),
        }
    }

    /// Leaves know their CA by its name, so no two in a bundle may share one.
    fn new_ca_name(&self, trusted: &[Certificate]) -> String {
        let named =
            |second| format!("{}_{}@{second}", self.names.namespace, self.names.signing_ca());
        let mut candidates = (self.observed.now().as_second()..).map(named);
        candidates
            .find(|name| trusted.iter().all(|ca| ca.common_name() != *name))
            .unwrap_or_default()
    }

    fn leaf(&mut self, name: String, lifetime: Lifetime, trust: &Trust) -> Result<(), Fault> {
        let hosts = [self.names.host(&name), self.domain.qualify(&self.names.host(&name))];
        // Peers need time to learn of a new CA before they meet its leaves.
        let ca_is_known = after(trust.ca.certificate.not_before(), lifetime.refresh / 10);
        let stored = Stored::read(&name, self.observed)?;
        let due = stored.as_ref().filter(|it| it.serves(&hosts, trust));
        let due = due.and_then(|it| it.due(lifetime, ca_is_known));
        match (stored, due) {
            (Some(stored), Some(due)) if self.observed.now() < due => {
                self.emit(name, stored, Some(due))
            }
            (stored, _) => {
                let pair = Request::leaf("system:lokistacks", lifetime.validity.unsigned_abs())
                    .organization("system:logging")
                    .hosts(&hosts)
                    .within_issuer()
                    .issue(&trust.ca, self.observed)
                    .map_err(|error| failed(format!("Secret {name}: {error}")))?;
                let mut new = self.issued(&pair, pair.chain(&trust.ca), stored);
                new.notes.insert(HOSTNAMES.into(), hosts.join(","));
                let due = new.due(lifetime, ca_is_known);
                self.emit(name, new, due);
            }
        }
        Ok(())
    }

    /// `former` is what it renews, unless this is its first issue.
    fn issued(&self, pair: &Pair, chain: String, former: Option<Stored>) -> Stored {
        let certificate = &pair.certificate;
        let mut notes = string_map([
            (NOT_BEFORE, certificate.not_before().to_string()),
            (NOT_AFTER, certificate.not_after().to_string()),
            (ISSUER, certificate.issuer_common_name()),
        ]);
        if former.is_some() {
            let note = format!("{} {}", certificate.not_before(), self.asked);
            notes.insert(ROTATION_MARK.into(), note.trim_end().into());
        }
        let type_ = former.and_then(|former| former.type_);
        Stored { notes, type_, chain: chain.into_bytes(), key: pair.key.pem().into() }
    }

    fn emit(&mut self, name: String, stored: Stored, due: Option<Timestamp>) {
        self.renewed_at = self.renewed_at.max(stored.renewed_since(self.asked));
        due.into_iter().for_each(|due| self.wake_at(due));
        let Stored { notes, type_, chain, key } = stored;
        let secret = meta(name).annotations(notes).secret([("tls.crt", chain), ("tls.key", key)]);
        self.desired.child(Secret { type_: type_.or(Some("kubernetes.io/tls".into())), ..secret });
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.desired.wake_after(time.duration_since(self.observed.now()).unsigned_abs());
    }
}

/// A certificate as its Secret holds it.
#[derive(Clone)]
struct Stored {
    notes: StringMap,
    /// A Secret's type cannot change.
    type_: Option<String>,
    chain: Vec<u8>,
    key: Vec<u8>,
}

impl Stored {
    fn read(name: &str, observed: &Observed) -> Result<Option<Self>, Halt> {
        let secret = observed.fields(&["/metadata/annotations", "/type", "/data"]).get(name)?;
        Ok(secret.map(|Secret { metadata, type_, data, .. }| {
            let (mut notes, mut data) =
                (metadata.annotations.unwrap_or_default(), data.unwrap_or_default());
            notes.retain(|key, _| {
                [NOT_BEFORE, NOT_AFTER, ISSUER, HOSTNAMES, ROTATION_MARK].contains(&&**key)
            });
            let mut entry = |key| data.remove(key).unwrap_or_default().0;
            Self { notes, type_, chain: entry("tls.crt"), key: entry("tls.key") }
        }))
    }

    /// None if its dates cannot be read. The refresh age counts only from `earliest` on.
    fn due(&self, lifetime: Lifetime, earliest: Timestamp) -> Option<Timestamp> {
        let date = |key| self.notes.get(key)?.parse::<Timestamp>().ok();
        let (start, end) = (date(NOT_BEFORE)?, date(NOT_AFTER)?);
        let life = end.duration_since(start);
        // The stock operator starts a certificate one second early.
        if (life - lifetime.refresh).abs() <= SignedDuration::from_secs(1) {
            return Some(end);
        }
        Some(after(start, lifetime.refresh).max(earliest).min(after(end, -life / 5)).min(end))
    }

    fn serves(&self, hosts: &[String], trust: &Trust) -> bool {
        let mut noted: Vec<&str> =
            self.notes.get(HOSTNAMES).map_or(Vec::new(), |it| it.split(',').collect());
        noted.sort_unstable();
        noted == hosts
            && self.notes.get(ISSUER).is_some_and(|issuer| trust.issuers.contains(issuer))
            && !self.chain.is_empty()
            && !self.key.is_empty()
    }

    /// The note of a renewal is its time, and then what the stack's annotation was.
    fn renewed_since(&self, asked: &str) -> Option<Timestamp> {
        let note = self.notes.get(ROTATION_MARK)?;
        let (time, then) = note.split_once(' ').unwrap_or((note, ""));
        time.parse().ok().filter(|_| then == asked.trim_end())
    }
}

fn after(time: Timestamp, delay: SignedDuration) -> Timestamp {
    time.saturating_add(delay).unwrap_or(Timestamp::MAX)
}

fn failed(message: String) -> Fault {
    Fault::new("FailedCertificateRotation", message)
}
