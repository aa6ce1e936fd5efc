//! Which addresses may be dialled. All here is a function of its arguments.
//!
//! Invariant: whoever can edit a parent, a Secret or a DNS record cannot lead the host to its own
//! machine or to a cloud's metadata service. Only an administrator can, by listing that address.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use serde_json::Value;

use crate::json::{self, text};
use crate::key::Key;

/// Those of Alibaba, Azure, Oracle, AWS and Google that are not link-local.
const METADATA: [IpAddr; 6] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V4(Ipv4Addr::new(192, 0, 0, 192)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

/// Whether `spec.remote.allow` covers a host. `*.suffix` stands for one or more whole labels before
/// the suffix, and never for an address.
pub fn is_allowed(allow: &[String], host: &str) -> bool {
    if let Ok(address) = host.parse() {
        return is_listed(allow, address);
    }
    let host = host.to_ascii_lowercase();
    allow.iter().map(|it| it.to_ascii_lowercase()).any(|pattern| match pattern.strip_prefix('*') {
        Some(suffix) if suffix.starts_with('.') => {
            host.strip_suffix(suffix).is_some_and(|labels| !labels.is_empty())
        }
        _ => pattern == host,
    })
}

/// Whether `spec.remote.allow` holds this very address.
pub fn is_listed(allow: &[String], address: IpAddr) -> bool {
    allow.iter().any(|entry| entry.trim_matches(['[', ']']).parse() == Ok(address))
}

/// Checks the address that is about to be dialled for `host`, which is empty for a Pod or a Service.
pub fn check_address(allow: &[String], host: &str, address: IpAddr) -> Result<(), String> {
    let is_localhost = host == "localhost" && address.is_loopback() && is_allowed(allow, host);
    match sort_of(address) {
        Some(sort) if !is_localhost && !is_listed(allow, address) => Err(format!(
            "{address} is {sort}, which is dialled only if the Plugin's spec.remote.allow lists it"
        )),
        _ => Ok(()),
    }
}

/// None for an ordinary one, public or private.
fn sort_of(address: IpAddr) -> Option<&'static str> {
    let address = match address.to_canonical() {
        // NAT64 leads to the IPv4 address at its end.
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            IpAddr::V4(Ipv4Addr::from_bits(v6.to_bits() as u32))
        }
        other => other,
    };
    let (is_link_local, is_nobodys) = match address {
        IpAddr::V4(v4) => (v4.is_link_local(), v4.octets()[0] == 0 || v4.is_broadcast()),
        IpAddr::V6(v6) => (v6.is_unicast_link_local(), v6.segments()[..6] == [0; 6]),
    };
    match address {
        _ if address.is_loopback() => Some("a loopback address"),
        _ if is_link_local => Some("a link-local address"),
        _ if METADATA.contains(&address) => Some("a cloud's metadata service"),
        _ if is_nobodys || address.is_multicast() => Some("no single machine's address"),
        _ => None,
    }
}

/// The address of a Pod or a Service, unless that could lead beyond the Pods of its namespace.
pub fn peer_address(key: &Key, peer: &Value, port: u16) -> Result<IpAddr, String> {
    let (spec, status) = (&peer["spec"], &peer["status"]);
    let address = if key.kind.is("", "Pod") {
        if spec["hostNetwork"] == true {
            return Err(format!("{key} has its node's address, which is not dialled"));
        }
        // The address of a Pod that has ended may be another's by now.
        if matches!(text(&status["phase"]), "Succeeded" | "Failed") {
            return Err(format!("{key} has ended"));
        }
        &status["podIP"]
    } else {
        if json::is_blank(&spec["selector"]) {
            return Err(format!("{key} has no selector, so it could lead anywhere"));
        }
        if !json::items(&spec["ports"]).any(|it| it["port"] == port) {
            return Err(format!("{key} has no port {port}"));
        }
        &spec["clusterIP"]
    };
    text(address).parse().map_err(|_| format!("{key} has no address"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::key::Kind;

    fn list(entries: &str) -> Vec<String> {
        entries.split_whitespace().map(String::from).collect()
    }

    #[test]
    fn a_host_is_allowed_by_its_name_or_by_whole_labels_before_a_suffix() {
        for (allow, host, allowed) in [
            ("es.example.com", "es.example.com", true),
            ("ES.example.com", "es.EXAMPLE.com", true),
            ("*.example.com", "a.b.example.com", true),
            ("*.example.com", "example.com", false),
            ("*.example.com", ".example.com", false),
            ("*.example.com", "badexample.com", false),
            ("*example.com", "badexample.com", false),
            ("example.com", "example.com.other.org", false),
            ("*.0.0.1", "10.0.0.1", false),
            ("10.0.0.1", "10.0.0.1", true),
            ("[fd00:0::1]", "fd00::1", true),
            ("*", "example.com", false),
            ("", "example.com", false),
        ] {
            assert_eq!(is_allowed(&list(allow), host), allowed, "{host} under {allow}");
        }
    }

    #[test]
    fn a_special_address_is_dialled_only_if_it_is_listed_itself() {
        let special = "127.0.0.1 127.9.9.9 ::1 0.0.0.0 0.1.2.3 :: 169.254.169.254 fe80::1 224.0.0.1 \
                       ff02::1 255.255.255.255 100.100.100.200 168.63.129.16 fd00:ec2::254 \
                       ::ffff:127.0.0.1 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe ::127.0.0.1";
        for text in special.split_whitespace() {
            let address = text.parse().unwrap();
            let by_name = list("*.example.com es.example.com localhost");
            assert!(check_address(&by_name, "es.example.com", address).is_err(), "{text}");
            assert!(check_address(&by_name, "", address).is_err(), "{text}");
            assert_eq!(check_address(&list(text), "es.example.com", address), Ok(()), "{text}");
        }
        for text in ["10.1.2.3", "192.168.0.1", "203.0.113.7", "fd12::1", "2001:db8::1"] {
            assert_eq!(check_address(&[], "", text.parse().unwrap()), Ok(()), "{text}");
        }
        let localhost = |address: &str| {
            check_address(&list("localhost"), "localhost", address.parse().unwrap()).is_ok()
        };
        assert!(localhost("127.0.0.1") && !localhost("169.254.169.254"));
    }

    #[test]
    fn a_pod_or_a_service_has_an_address_only_within_its_namespace() {
        let pod = Kind::pod().key("a", "b");
        let service = Kind::namespaced("v1", "Service", "services").key("a", "b");
        let (selector, ports) = (json!({"app": "a"}), json!([{"port": 80}]));
        for (key, peer, outcome) in [
            (&pod, json!({"status": {"podIP": "10.0.0.1"}}), "10.0.0.1"),
            (&pod, json!({"status": {"phase": "Pending"}}), "has no address"),
            (&pod, json!({"status": {"podIP": "10.0.0.1", "phase": "Failed"}}), "has ended"),
            (
                &pod,
                json!({"spec": {"hostNetwork": true}, "status": {"podIP": "10.0.0.1"}}),
                "node's",
            ),
            (
                &service,
                json!({"spec": {"selector": selector, "ports": ports, "clusterIP": "10.0.0.2"}}),
                "10.0.0.2",
            ),
            (
                &service,
                json!({"spec": {"selector": selector, "ports": ports, "clusterIP": "None"}}),
                "has no address",
            ),
            (
                &service,
                json!({"spec": {"selector": selector, "ports": ports, "externalName": "a.example"}}),
                "has no address",
            ),
            (
                &service,
                json!({"spec": {"ports": ports, "clusterIP": "10.0.0.2"}}),
                "has no selector",
            ),
            (
                &service,
                json!({"spec": {"selector": selector, "clusterIP": "10.0.0.2"}}),
                "has no port 80",
            ),
        ] {
            let found =
                peer_address(key, &peer, 80).map_or_else(|fault| fault, |it| it.to_string());
            assert!(found.contains(outcome), "{peer}: {found}");
        }
    }
}
