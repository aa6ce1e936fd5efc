//! Issues certificates, and decides when one must be issued again.

use std::collections::BTreeSet;
use std::time::Duration;

use der::asn1::{Any, ObjectIdentifier, OctetString};
use der::oid::db::{rfc4519, rfc5280};
use der::{DateTime, Encode, Tag};
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use x509_cert::TbsCertificate;
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::builder::profile::BuilderProfile;
use x509_cert::builder::{self, Builder, CertificateBuilder};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::{
    AuthorityKeyIdentifier, BasicConstraints, ExtendedKeyUsage, KeyUsage, KeyUsages,
    SubjectAltName, SubjectKeyIdentifier,
};
use x509_cert::name::{Name, RdnSequence};
use x509_cert::serial_number::SerialNumber;
use x509_cert::spki::SubjectPublicKeyInfoRef;
use x509_cert::time::{Time, Validity};

use super::signer::Signer;
use super::{AltName, Certificate, Error, Key, Pair};
use crate::Observed;

const CRITICAL: bool = true;

/// The certificate that a plugin wants, and when it wants the next one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    usage: Usage,
    common_name: String,
    organization: Option<String>,
    unit: Option<String>,
    alt_names: BTreeSet<AltName>,
    validity: Duration,
    backdate: Duration,
    renew_before: Duration,
    within_issuer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Usage {
    Ca,
    ServerAndClient,
    Client,
}

impl Request {
    /// A certificate authority that lasts for `validity` from now.
    pub fn ca(common_name: impl Into<String>, validity: Duration) -> Self {
        Self {
            usage: Usage::Ca,
            common_name: common_name.into(),
            organization: None,
            unit: None,
            alt_names: BTreeSet::new(),
            validity,
            backdate: Duration::ZERO,
            renew_before: Duration::ZERO,
            within_issuer: false,
        }
    }

    /// A certificate for either end of a TLS connection.
    pub fn leaf(common_name: impl Into<String>, validity: Duration) -> Self {
        Self { usage: Usage::ServerAndClient, ..Self::ca(common_name, validity) }
    }

    /// A certificate for a TLS client alone.
    pub fn client(common_name: impl Into<String>, validity: Duration) -> Self {
        Self { usage: Usage::Client, ..Self::ca(common_name, validity) }
    }

    /// The subject's `O`.
    pub fn organization(self, organization: impl Into<String>) -> Self {
        Self { organization: Some(organization.into()), ..self }
    }

    /// The subject's `OU`.
    pub fn unit(self, unit: impl Into<String>) -> Self {
        Self { unit: Some(unit.into()), ..self }
    }

    /// Adds DNS names and IP addresses. The common name is not one unless it is given here.
    pub fn hosts(mut self, hosts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.alt_names.extend(hosts.into_iter().map(|host| AltName::host(host.as_ref())));
        self
    }

    pub fn alt_name(mut self, name: AltName) -> Self {
        self.alt_names.insert(name);
        self
    }

    /// Starts the certificate this long ago, for peers whose clocks are behind. Its end stays.
    pub fn backdate(self, backdate: Duration) -> Self {
        Self { backdate, ..self }
    }

    /// Makes it due this long before its end, not at its end. Keep this below the validity, or
    /// every call renews.
    pub fn renew_before(self, renew_before: Duration) -> Self {
        Self { renew_before, ..self }
    }

    /// Ends the certificate no later than its CA.
    pub fn within_issuer(self) -> Self {
        Self { within_issuer: true, ..self }
    }

    /// A new key, with a certificate that it signs itself.
    pub fn self_sign(&self, observed: &Observed) -> Result<Pair, Error> {
        self.certify(Key::generate(observed)?, None, None, observed)
    }

    /// As [`Self::self_sign`], with a key of the caller's.
    pub fn self_sign_with(&self, key: Key, observed: &Observed) -> Result<Pair, Error> {
        self.certify(key, None, None, observed)
    }

    /// A new key, with a certificate that `ca` signs.
    pub fn issue(&self, ca: &Pair, observed: &Observed) -> Result<Pair, Error> {
        self.certify(Key::generate(observed)?, None, Some(ca), observed)
    }

    /// `current` while it is in date and not due. After that it gets a new certificate for the
    /// same key and subject, so that what it has signed stays valid. With none, or one that cannot
    /// do the job, all is new.
    pub fn keep_or_self_sign(
        &self,
        current: Option<Pair>,
        observed: &Observed,
    ) -> Result<Pair, Error> {
        match current.filter(|pair| self.usage != Usage::Ca || pair.certificate.is_ca()) {
            Some(pair) if self.is_fresh(&pair, observed) => Ok(pair),
            Some(Pair { certificate, key }) => self
                .certify(key, Some(&certificate), None, observed)
                .or_else(|_| self.self_sign(observed)),
            None => self.self_sign(observed),
        }
    }

    /// `current` while it is in date, not due, signed by `ca`, and has this common name and these
    /// alternative names. Otherwise a new key and certificate.
    pub fn keep_or_issue(
        &self,
        current: Option<Pair>,
        ca: &Pair,
        observed: &Observed,
    ) -> Result<Pair, Error> {
        let fits = |pair: &Pair| {
            let leaf = &pair.certificate;
            // Once a leaf ends with its CA, a new one would end no later.
            let longest = self.within_issuer && leaf.not_after() >= ca.certificate.not_after();
            (longest || self.is_fresh(pair, observed))
                && leaf.common_name() == self.common_name
                && leaf.alt_names() == self.alt_names
                && leaf.is_signed_by(&ca.certificate)
        };
        current.filter(fits).map_or_else(|| self.issue(ca, observed), Ok)
    }

    /// How long until `pair` is due, for [`Desired::wake_after`](crate::Desired::wake_after).
    /// Zero if it is due now.
    pub fn due_in(&self, pair: &Pair, observed: &Observed) -> Duration {
        let left =
            since_1970(pair.certificate.not_after()).saturating_sub(since_1970(observed.now()));
        left.saturating_sub(self.renew_before)
    }

    fn is_fresh(&self, pair: &Pair, observed: &Observed) -> bool {
        // A certificate from a replica whose clock is a little ahead is not a broken one.
        const SKEW: Duration = Duration::from_secs(600);
        since_1970(pair.certificate.not_before()) <= since_1970(observed.now()) + SKEW
            && !self.due_in(pair, observed).is_zero()
    }

    /// `former` is the certificate that this one succeeds. With no `ca`, `key` signs.
    fn certify(
        &self,
        key: Key,
        former: Option<&Certificate>,
        ca: Option<&Pair>,
        observed: &Observed,
    ) -> Result<Pair, Error> {
        let subject =
            former.map_or_else(|| self.subject(), |old| Ok(old.content.subject().clone()))?;
        let issuer = ca.map_or(&subject, |ca| ca.certificate.content.subject()).clone();
        let mut builder = CertificateBuilder::new(
            Parties { subject, issuer },
            SerialNumber::new(&observed.random(16))?,
            self.dates(ca, observed.now())?,
            key.public.clone(),
        )?;
        self.add_extensions(&mut builder, &key, former, ca)?;
        let certificate = builder.build(&Signer(ca.map_or(&key, |ca| &ca.key)))?;
        Ok(Pair { certificate: Certificate::from_der(&certificate.to_der()?)?, key })
    }

    fn subject(&self) -> Result<Name, Error> {
        let mut name = RdnSequence::default();
        for (oid, text) in [
            (rfc4519::O, self.organization.as_ref()),
            (rfc4519::OU, self.unit.as_ref()),
            (rfc4519::CN, Some(&self.common_name)),
        ] {
            let Some(text) = text else { continue };
            let value = Any::new(Tag::Utf8String, text.as_bytes())?;
            name.push(vec![AttributeTypeAndValue { oid, value }].try_into()?);
        }
        Ok(Name::hazmat_from_rdn_sequence(name))
    }

    fn dates(&self, ca: Option<&Pair>, now: Timestamp) -> Result<Validity, Error> {
        let limit = ca
            .filter(|_| self.within_issuer)
            .map_or(Timestamp::MAX, |ca| ca.certificate.not_after());
        let start = since_1970(now).saturating_sub(self.backdate);
        let end = since_1970(now).saturating_add(self.validity).min(since_1970(limit));
        let time = |at: Duration| {
            DateTime::from_unix_duration(Duration::from_secs(at.as_secs())).map(Time::from)
        };
        Ok(Validity::new(time(start)?, time(end)?))
    }

    fn add_extensions(
        &self,
        builder: &mut CertificateBuilder<Parties>,
        key: &Key,
        former: Option<&Certificate>,
        ca: Option<&Pair>,
    ) -> Result<(), Error> {
        let is_ca = self.usage == Usage::Ca;
        let key_usage = match is_ca {
            true => KeyUsages::DigitalSignature | KeyUsages::KeyCertSign | KeyUsages::CRLSign,
            false => KeyUsages::DigitalSignature.into(),
        };
        // Leaves name their CA by this identifier, so a successor must keep it.
        let identifier = match former.and_then(Certificate::key_identifier) {
            Some(identifier) => identifier,
            None => {
                let hash = Sha256::digest(key.public.subject_public_key.raw_bytes());
                SubjectKeyIdentifier(OctetString::new(&hash[..20])?)
            }
        };
        let constraints = BasicConstraints { ca: is_ca, path_len_constraint: None };
        builder.add_extension((CRITICAL, &constraints))?;
        builder.add_extension((CRITICAL, &KeyUsage(key_usage)))?;
        builder.add_extension((!CRITICAL, &identifier))?;
        if let Some(SubjectKeyIdentifier(id)) = ca.and_then(|ca| ca.certificate.key_identifier()) {
            let authority =
                AuthorityKeyIdentifier { key_identifier: Some(id), ..Default::default() };
            builder.add_extension((!CRITICAL, &authority))?;
        }
        let purposes: &[ObjectIdentifier] = match self.usage {
            Usage::Ca => &[],
            Usage::ServerAndClient => &[rfc5280::ID_KP_SERVER_AUTH, rfc5280::ID_KP_CLIENT_AUTH],
            Usage::Client => &[rfc5280::ID_KP_CLIENT_AUTH],
        };
        if !purposes.is_empty() {
            builder.add_extension((!CRITICAL, &ExtendedKeyUsage(purposes.to_vec())))?;
        }
        if !self.alt_names.is_empty() {
            let names = self.alt_names.iter().map(AltName::encode).collect::<Result<_, _>>()?;
            builder.add_extension((!CRITICAL, &SubjectAltName(names)))?;
        }
        Ok(())
    }
}

/// The library's own profiles are for the public web, and refuse the names of a cluster.
struct Parties {
    subject: Name,
    issuer: Name,
}

impl BuilderProfile for Parties {
    fn get_subject(&self) -> Name {
        self.subject.clone()
    }

    fn get_issuer(&self, _: &Name) -> Name {
        self.issuer.clone()
    }

    fn build_extensions(
        &self,
        _: SubjectPublicKeyInfoRef<'_>,
        _: SubjectPublicKeyInfoRef<'_>,
        _: &TbsCertificate,
    ) -> builder::Result<Vec<Extension>> {
        Ok(Vec::new())
    }
}

fn since_1970(time: Timestamp) -> Duration {
    time.as_duration().try_into().unwrap_or_default()
}
