//! Names and label values that Kubernetes accepts, however long the parent's name is.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::hash;

/// The longest label value, and the longest name of a Service, volume, container or Job.
pub const LABEL_MAX: usize = 63;

/// The first `max` bytes, or fewer so as to end at a character.
pub fn cut(text: &str, max: usize) -> &str {
    &text[..text.floor_char_boundary(max)]
}

/// `base` and then `suffix`, with `base` cut so that both fit in `max` bytes. Two long names
/// that begin alike give the same result; [`unique`] keeps them apart.
pub fn fit(base: &str, suffix: &str, max: usize) -> String {
    format!("{}{suffix}", cut(base, max.saturating_sub(suffix.len())))
}

/// The name itself if it fits in `max` bytes, and otherwise its start with a hash of the whole.
pub fn unique(name: &str, max: usize) -> String {
    if name.len() <= max {
        return name.to_owned();
    }
    let digest = hash::of([name]);
    let start = trim(cut(name, max.saturating_sub(9)));
    trim(cut(&format!("{start}-{}", cut(&digest, 8)), max)).to_owned()
}

/// Cuts to 63 bytes, less any punctuation that is then at either end.
pub fn label_value(text: &str) -> &str {
    trim(cut(text, LABEL_MAX))
}

/// A name for a volume or a Service: in lower case, with dashes for punctuation, and [`unique`].
pub fn dns_label(text: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    unique(trim(&text.chars().map(plain).collect::<String>()), LABEL_MAX)
}

/// The address of a Service. With no cluster domain in it, it resolves under any.
pub fn service_host(service: &str, namespace: &str) -> String {
    format!("{service}.{namespace}.svc")
}

/// The cluster's DNS domain, which is `cluster.local` by default.
///
/// A plugin whose certificates name a Service in full takes it as `clusterDomain` in its config.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, description = "The cluster's DNS domain, such as cluster.local.")]
pub struct ClusterDomain(String);

impl ClusterDomain {
    /// A name within the cluster, such as a [`service_host`], with the domain after it.
    pub fn qualify(&self, host: &str) -> String {
        format!("{host}.{}", self.0)
    }
}

impl Default for ClusterDomain {
    fn default() -> Self {
        Self("cluster.local".into())
    }
}

impl TryFrom<String> for ClusterDomain {
    type Error = String;

    fn try_from(domain: String) -> Result<Self, String> {
        if is_dns_subdomain(&domain) && domain.split('.').all(is_dns_label) {
            return Ok(Self(domain));
        }
        Err(format!(
            "{domain:?} is not a DNS domain; give one such as cluster.local, in lower case and \
             with no dot at either end"
        ))
    }
}

/// Whether this can name a namespace, a container or a volume (RFC 1123).
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= LABEL_MAX && is_dns_part(text)
}

/// Whether this can name most kinds of object (RFC 1123).
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_part)
}

pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(p, name)| (Some(p), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

pub fn is_label_value(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    label_value(text) == text && text.bytes().all(allowed)
}

fn is_dns_part(text: &str) -> bool {
    let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    !text.is_empty() && trim(text) == text && text.bytes().all(allowed)
}

fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| !c.is_ascii_alphanumeric())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cut_names_fit_and_stay_valid() {
        let long = format!("{}-.tail", "a".repeat(61));
        assert_eq!(cut("né", 2), "n");
        assert_eq!(fit("website", "-ui", 7), "webs-ui");
        assert_eq!(label_value(&long), "a".repeat(61));
        assert_eq!(dns_label("My.Site"), "my-site");
        assert!(is_dns_label(&dns_label(&long)));
        assert_ne!(dns_label(&long), dns_label(&format!("{long}2")));
    }

    #[test]
    fn a_cluster_domain_is_a_plain_dns_name() {
        let read = |text: &str| crate::decode_value::<ClusterDomain>(&text.into());
        assert_eq!(read("k8s.example").unwrap().qualify("db.shop.svc"), "db.shop.svc.k8s.example");
        for bad in ["", ".local", "cluster.local.", "Cluster.local", "a,b", "*.a", &"a".repeat(64)]
        {
            assert!(read(bad).unwrap_err().contains("is not a DNS domain"), "{bad:?}");
        }
    }
}
