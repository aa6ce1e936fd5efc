//! The keys in `testdata` were made by OpenSSL for these tests and guard nothing.

use std::cell::Cell;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::*;
use crate::{Availability, Kind, ObjectRef, Observed, Refusal, Source};

const DAY: Duration = Duration::from_secs(86_400);
const RSA: (&str, &str) = (include_str!("testdata/rsa.crt"), include_str!("testdata/rsa.key"));
const P384: (&str, &str) = (include_str!("testdata/p384.crt"), include_str!("testdata/p384.key"));

#[test]
fn a_leaf_reads_back_as_it_was_asked_for() {
    let world = World::default();
    let ca = Request::ca("ca", 10 * DAY).self_sign(&world.on(0)).unwrap();
    let id = AltName::RegisteredId("1.2.3.4.5.5".into());
    let request = Request::leaf("a, b", 30 * DAY).organization("Shop").unit("Search");
    let request = request.hosts(["shop.svc", "::1"]).alt_name(id.clone());
    let leaf = request.issue(&ca, &world.on(0)).unwrap();
    let read = Pair::parse(leaf.chain(&ca).as_bytes(), leaf.key.pem().as_bytes()).unwrap();
    assert_eq!(read, leaf);
    let read = read.certificate;
    assert_eq!(read.subject(), r"CN=a\, b,OU=Search,O=Shop");
    assert_eq!(read.alt_names(), [AltName::host("shop.svc"), AltName::host("::1"), id].into());
    assert_eq!(read.not_after(), world.on(30).now());
    assert!(ca.certificate.is_ca() && !read.is_ca());
    let capped = request.within_issuer().issue(&ca, &world.on(0)).unwrap();
    assert_eq!(capped.certificate.not_after(), ca.certificate.not_after());
}

#[test]
fn a_leaf_is_kept_until_it_no_longer_fits() {
    let world = World::default();
    let [ca, namesake] =
        [0, 0].map(|day| Request::ca("ca", 99 * DAY).self_sign(&world.on(day)).unwrap());
    let request = Request::leaf("shop", 30 * DAY).hosts(["shop.svc"]).renew_before(DAY);
    let leaf = request.issue(&ca, &world.on(0)).unwrap();
    assert_eq!(request.due_in(&leaf, &world.on(9)), 20 * DAY);
    for (case, request, ca, day, kept) in [
        ("at rest", request.clone(), &ca, 28, true),
        ("due", request.clone(), &ca, 29, false),
        ("another CA of the same name", request.clone(), &namesake, 1, false),
        ("another host", request.clone().hosts(["10.0.0.1"]), &ca, 1, false),
    ] {
        let next = request.keep_or_issue(Some(leaf.clone()), ca, &world.on(day)).unwrap();
        assert_eq!(next == leaf, kept, "{case}");
        assert!(next.certificate.is_signed_by(&ca.certificate), "{case}");
    }
}

#[test]
fn a_ca_made_elsewhere_signs_and_is_renewed_for_the_same_key() {
    let world = World::default();
    for (certificate, key) in [RSA, P384] {
        let ca = Pair::parse(certificate.as_bytes(), key.as_bytes()).unwrap();
        assert!(ca.certificate.is_signed_by(&ca.certificate));
        let leaf = Request::leaf("shop", DAY).issue(&ca, &world.on(0)).unwrap();
        let request = Request::ca("ours", 10 * DAY);
        assert_eq!(request.keep_or_self_sign(Some(ca.clone()), &world.on(0)).unwrap(), ca);
        let renewed = request.keep_or_self_sign(Some(ca.clone()), &world.on(4000)).unwrap();
        assert_eq!(renewed.key, ca.key);
        assert_eq!(renewed.certificate.not_after(), world.on(4010).now());
        assert_eq!(renewed.certificate.key_identifier(), ca.certificate.key_identifier());
        assert!(leaf.certificate.is_signed_by(&renewed.certificate));
    }
}

/// Every signature here is deterministic, so a digest pins each field and extension.
#[test]
fn the_same_request_gives_the_same_bytes_in_every_version() {
    let world = World::default();
    let own = Request::ca("ca", 9000 * DAY).unit("Search").self_sign(&world.on(0)).unwrap();
    let [rsa, p384] = [RSA, P384].map(|(crt, key)| Pair::parse(crt.as_bytes(), key.as_bytes()));
    let leaf = Request::leaf("shop", DAY).organization("Shop").hosts(["shop.svc", "::1"]);
    let pairs = [
        leaf.clone().backdate(DAY).issue(&own, &world.on(0)),
        leaf.issue(&rsa.unwrap(), &world.on(0)),
        Request::client("user", DAY).issue(p384.as_ref().unwrap(), &world.on(0)),
        Request::ca("ours", DAY).keep_or_self_sign(p384.ok(), &world.on(4000)),
        Ok(own),
    ];
    let digests = pairs.map(|pair| crate::hash::of([pair.unwrap().certificate.pem()]));
    assert_eq!(
        digests.each_ref().map(|digest| &digest[..12]),
        ["355473835125", "c0de9c09b24b", "d360f3dea386", "ce907be8018d", "9a7eeefe717c"]
    );
}

#[test]
fn a_bundle_keeps_earlier_cas_until_they_expire() {
    let world = World::default();
    let [old, new] =
        [0, 5].map(|day| Request::ca("ca", 10 * DAY).self_sign(&world.on(day)).unwrap());
    let bundle = |previous: &str, day| {
        trust_bundle(&new.certificate, previous.as_bytes(), world.on(day).now())
    };
    let both = bundle(&old.certificate.pem(), 5);
    assert_eq!(both, new.chain(&old));
    assert_eq!(bundle(&both, 9), both);
    assert_eq!(bundle(&both, 10), new.certificate.pem());
    assert_eq!(bundle("rubbish", 5), new.certificate.pem());
}

#[test]
fn bad_material_is_refused_with_its_fault() {
    let ed25519 = include_str!("testdata/ed25519.key");
    let (encrypted, damaged) = (to_pem("ENCRYPTED PRIVATE KEY", b"x"), to_pem("PRIVATE KEY", b"x"));
    for (certificate, key, fault, fit_to_pass_on) in [
        (RSA.0, P384.1, "does not belong", true),
        ("", RSA.1, "no PEM certificate", true),
        (RSA.0, RSA.0, "no PEM private key", false),
        (RSA.0, ed25519, "not a readable RSA", true),
        (RSA.0, &encrypted, "encrypted", true),
        (RSA.0, &damaged, "not a readable RSA", false),
    ] {
        let error = Pair::parse(certificate.as_bytes(), key.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
        assert_eq!(Key::check(key.as_bytes()).is_ok(), fit_to_pass_on, "{fault}");
    }
}

#[test]
fn a_pair_is_read_from_a_secret_and_a_fault_names_the_entries() {
    let entries = [("tls.crt", RSA.0), ("tls.key", RSA.1), ("other", P384.1), ("empty", "")];
    let secret = crate::build::meta("tls").secret(entries);
    assert_eq!(Pair::from_secret(&secret), Pair::parse(RSA.0.as_bytes(), RSA.1.as_bytes()));
    for (key, fault) in [("empty", "add the entry empty"), ("other", "tls.crt and other: the")] {
        let error = Pair::from_entries(&secret, "tls.crt", key).unwrap_err().to_string();
        assert!(error.starts_with(fault), "{error}");
    }
}

/// A clock and random bytes, in an empty cluster.
#[derive(Default)]
struct World {
    day: Cell<u64>,
    draws: Cell<u8>,
}

impl World {
    /// The view this many days after the start of 2030.
    fn on(&self, day: u64) -> Observed<'_> {
        self.day.set(day);
        Observed::new(self, None)
    }
}

impl Source for World {
    fn now(&self) -> u64 {
        (1_893_456_000 + self.day.get() * DAY.as_secs()) * 1000
    }
    fn random(&self, length: u32) -> Vec<u8> {
        self.draws.set(self.draws.get() + 1);
        Sha256::digest([self.draws.get()])[..length as usize].to_vec()
    }
    fn get(&self, _: &ObjectRef, _: &[&str]) -> Option<Vec<u8>> {
        None
    }
    fn list(&self, _: Kind, _: Option<&str>, _: &str, _: &[&str]) -> Vec<Vec<u8>> {
        Vec::new()
    }
    fn contributed(&self, _: &ObjectRef) -> Option<Vec<u8>> {
        None
    }
    fn availability(&self, _: Kind) -> Availability {
        Availability::NotServed
    }
    fn allows(&self, _: &ObjectRef, _: &str, _: &ObjectRef) -> bool {
        false
    }
    fn refusals(&self) -> Vec<Refusal> {
        Vec::new()
    }
    fn config(&self) -> Vec<u8> {
        Vec::new()
    }
    fn host_namespace(&self) -> String {
        String::new()
    }
    fn watched_namespaces(&self) -> Vec<String> {
        Vec::new()
    }
}
