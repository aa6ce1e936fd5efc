//! Reads X.509 certificates.

use std::collections::BTreeSet;
use std::net::IpAddr;

use der::asn1::{Any, BitString, Ia5String, ObjectIdentifier};
use der::{Decode, Encode, Sequence};
use jiff::Timestamp;
use x509_cert::AlgorithmIdentifier;
use x509_cert::certificate::{Raw, TbsCertificateInner};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, SubjectAltName, SubjectKeyIdentifier};
use x509_cert::name::Name;
use x509_cert::time::Time;

use super::{Error, Key, from_pem, key, to_pem};

const TAG: &str = "CERTIFICATE";

/// One X.509 certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    der: Vec<u8>,
    signed: Signed,
    pub(super) content: TbsCertificateInner<Raw>,
}

/// A certificate with its content left encoded, which is the form that the signature covers.
#[derive(Clone, Debug, PartialEq, Eq, Sequence)]
struct Signed {
    content: Any,
    algorithm: AlgorithmIdentifier,
    signature: BitString,
}

impl Certificate {
    /// The first certificate in a PEM text.
    pub fn parse(pem: &[u8]) -> Result<Self, Error> {
        let first = Self::parse_all(pem)?.into_iter().next();
        first.ok_or_else(|| Error::new("the text holds no PEM certificate"))
    }

    /// Every certificate in a PEM text, in order. Other blocks are passed over.
    pub fn parse_all(pem: &[u8]) -> Result<Vec<Self>, Error> {
        let blocks = from_pem(pem)?;
        let certificates = blocks.iter().filter(|block| block.tag() == TAG);
        certificates.map(|block| Self::from_der(block.contents())).collect()
    }

    pub(super) fn from_der(der: &[u8]) -> Result<Self, Error> {
        let signed = Signed::from_der(der)?;
        Ok(Self { der: der.to_vec(), content: signed.content.decode_as()?, signed })
    }

    pub fn pem(&self) -> String {
        to_pem(TAG, &self.der)
    }

    pub fn not_before(&self) -> Timestamp {
        timestamp(self.content.validity().not_before)
    }

    pub fn not_after(&self) -> Timestamp {
        timestamp(self.content.validity().not_after)
    }

    pub fn is_in_date(&self, now: Timestamp) -> bool {
        (self.not_before()..self.not_after()).contains(&now)
    }

    pub fn is_ca(&self) -> bool {
        matches!(self.content.get_extension(), Ok(Some((_, BasicConstraints { ca: true, .. }))))
    }

    /// As in RFC 4514, such as `CN=admin,OU=Search,O=Shop`.
    pub fn subject(&self) -> String {
        self.content.subject().to_string()
    }

    /// Empty if the subject has none.
    pub fn common_name(&self) -> String {
        common_name(self.content.subject())
    }

    /// Empty if the issuer has none.
    pub fn issuer_common_name(&self) -> String {
        common_name(self.content.issuer())
    }

    /// The subject alternative names, of the sorts that [`AltName`] has.
    pub fn alt_names(&self) -> BTreeSet<AltName> {
        match self.content.get_extension() {
            Ok(Some((_, SubjectAltName(names)))) => {
                names.iter().filter_map(AltName::read).collect()
            }
            _ => BTreeSet::new(),
        }
    }

    /// Whether `key` is the private half of this certificate's key.
    pub fn is_for(&self, key: &Key) -> bool {
        self.content.subject_public_key_info().subject_public_key == key.public.subject_public_key
    }

    /// Whether it names `ca` as its issuer and bears its signature. Dates are not looked at.
    pub fn is_signed_by(&self, ca: &Certificate) -> bool {
        let Signed { content, algorithm, signature } = &self.signed;
        let public = ca.content.subject_public_key_info();
        self.content.issuer() == ca.content.subject()
            && content.to_der().is_ok_and(|message| {
                key::verify(public, algorithm.oid, &message, signature.raw_bytes()).is_some()
            })
    }

    pub(super) fn key_identifier(&self) -> Option<SubjectKeyIdentifier> {
        Some(self.content.get_extension().ok()??.1)
    }
}

/// A subject alternative name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum AltName {
    Dns(String),
    Ip(IpAddr),
    /// An object identifier, such as `1.2.3.4`.
    RegisteredId(String),
}

impl AltName {
    /// An IP address if the text is one, else a DNS name.
    pub fn host(host: &str) -> Self {
        host.parse()
            .map_or_else(|_| Self::Dns(host.into()), |ip: IpAddr| Self::Ip(ip.to_canonical()))
    }

    fn read(name: &GeneralName) -> Option<Self> {
        match name {
            GeneralName::DnsName(name) => Some(Self::Dns(name.to_string())),
            GeneralName::RegisteredId(id) => Some(Self::RegisteredId(id.to_string())),
            GeneralName::IpAddress(octets) => {
                let v4 = <[u8; 4]>::try_from(octets.as_bytes()).map(IpAddr::from);
                let v6 = <[u8; 16]>::try_from(octets.as_bytes()).map(IpAddr::from);
                Some(Self::Ip(v4.or(v6).ok()?.to_canonical()))
            }
            _ => None,
        }
    }

    pub(super) fn encode(&self) -> Result<GeneralName, Error> {
        match self {
            Self::Ip(ip) => Ok((*ip).into()),
            Self::Dns(name) => Ia5String::new(name).map(GeneralName::DnsName).map_err(|_| {
                Error::new(format!("the DNS name {name:?} is not ASCII; give its xn-- form"))
            }),
            Self::RegisteredId(id) => ObjectIdentifier::new(id)
                .map(GeneralName::RegisteredId)
                .map_err(|_| Error::new(format!("{id:?} is not an object identifier"))),
        }
    }
}

fn common_name(name: &Name) -> String {
    name.common_name().ok().flatten().map(|name| name.value().into_owned()).unwrap_or_default()
}

fn timestamp(time: Time) -> Timestamp {
    let seconds = i64::try_from(time.to_unix_duration().as_secs()).unwrap_or(i64::MAX);
    Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX)
}
