//! Which proxy a request goes through, by the rules of Go's `httpproxy`, which kubectl follows.
//!
//! The matchers of kube and of hyper-util differ from Go's on loopback, ports, a leading dot or `*`.
//! Invariant: no error quotes a proxy's URL, as it may hold a password.

use std::net::IpAddr;

use anyhow::{Context, ensure};
use http::Uri;
use ipnet::IpNet;
use url::Url;

/// The values of `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
#[derive(Clone)]
pub struct Proxies {
    https: String,
    http: String,
    exceptions: String,
}

impl Proxies {
    pub fn from_env() -> Self {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let either_case = |name: &str| {
            let upper = variable(name).filter(|value| !value.is_empty());
            upper.or_else(|| variable(&name.to_lowercase())).unwrap_or_default()
        };
        let [https, http, exceptions] = ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"].map(either_case);
        Self { https, http, exceptions: exceptions.to_lowercase() }
    }

    /// None if the target is reached directly. A malformed proxy matters only where it is needed.
    pub fn choose(&self, target: &Uri) -> anyhow::Result<Option<Url>> {
        let (name, proxy, usual_port) = match target.scheme_str() {
            Some("http") => ("HTTP_PROXY", &self.http, 80),
            _ => ("HTTPS_PROXY", &self.https, 443),
        };
        let host = target.host().unwrap_or_default().to_lowercase();
        let port = target.port_u16().unwrap_or(usual_port);
        let direct = proxy.is_empty()
            || host == "localhost"
            || address(&host).is_some_and(|address| address.is_loopback())
            || self.exceptions.split(',').any(|item| covers(item.trim(), &host, port));
        (!direct).then(|| parse(name, proxy)).transpose()
    }
}

/// Whether one item of `NO_PROXY` covers the target. One that makes no sense covers nothing.
fn covers(item: &str, host: &str, port: u16) -> bool {
    if item == "*" {
        return true;
    }
    if let Ok(network) = item.parse::<IpNet>() {
        return address(host).is_some_and(|address| network.contains(&address));
    }
    // The colons of a bare IPv6 address do not set off a port.
    let split =
        item.rsplit_once(':').filter(|(name, _)| name.ends_with(']') || !name.contains(':'));
    let (name, only_port) = split.unwrap_or((item, ""));
    let named = match (address(host), name.strip_prefix("*.").or(name.strip_prefix('.'))) {
        (Some(target), _) => address(name) == Some(target),
        (None, Some(domain)) => host.ends_with(&format!(".{domain}")),
        (None, None) => !name.is_empty() && format!(".{host}").ends_with(&format!(".{name}")),
    };
    named && (only_port.is_empty() || only_port == port.to_string())
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok().map(|address: IpAddr| address.to_canonical())
}

/// Reads the value of the setting of this name. With no scheme, it is an HTTP proxy.
pub(super) fn parse(setting: &str, value: &str) -> anyhow::Result<Url> {
    let text = match value.split_once("://") {
        // Go has a SOCKS proxy resolve names under either scheme.
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("socks5") => {
            format!("socks5h://{rest}")
        }
        Some(_) => value.to_owned(),
        None => format!("http://{value}"),
    };
    let known = |url: &Url| url.has_host() && ["http", "https", "socks5h"].contains(&url.scheme());
    let mut url = Url::parse(&text).ok().filter(known).with_context(|| {
        format!("{setting} is not HOST:PORT, or a URL with the scheme http, https or socks5")
    })?;
    if url.port_or_known_default().is_none() {
        url.set_port(Some(1080)).ok();
    }
    Ok(url)
}

/// The proxy as kube takes it, which would leave out a SOCKS login in silence.
pub(super) fn for_api_server(proxy: &Url) -> anyhow::Result<Uri> {
    ensure!(
        proxy.scheme() != "socks5h" || proxy.username().is_empty(),
        "a SOCKS5 proxy to the API server cannot have a login; use an http or https proxy"
    );
    proxy.as_str().parse().context("the proxy's URL is malformed")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(variables: &[(&str, &str)], target: &str) -> anyhow::Result<String> {
        let variable = |name: &str| Some(variables.iter().find(|it| it.0 == name)?.1.to_owned());
        let proxy = Proxies::from_variables(variable).choose(&target.parse().unwrap())?;
        Ok(proxy.map(String::from).unwrap_or_default())
    }

    #[test]
    fn spares_the_hosts_that_go_does() {
        for (exceptions, host, direct) in [
            ("", "a.example", false),
            ("", "localhost:6443", true),
            ("", "127.8.0.1", true),
            ("", "[::1]:6443", true),
            ("", "[::ffff:127.0.0.1]", true),
            ("", "a.localhost", false),
            ("b.example,*", "192.0.2.1", true),
            (" , ,A.Example ,", "a.EXAMPLE", true),
            (",:443,http://a.example,a b,10.0.0.0/99", "a.example.", false),
            ("a.example", "b.a.example", true),
            ("a.example", "ba.example", false),
            (".a.example", "a.example", false),
            (".a.example", "b.a.example", true),
            ("*.a.example", "a.example", false),
            ("*.a.example:443", "c.b.a.example", true),
            ("*a.example", "ba.example", false),
            ("a.example:443", "a.example:6443", false),
            ("192.0.2.9/24", "192.0.2.1:6443", true),
            ("192.0.2.0/24", "192.0.3.1", false),
            ("192.0.2.1:6443", "192.0.2.1:6443", true),
            ("192.0.2.1:6443", "192.0.2.1", false),
            (".2.1", "192.0.2.1", false),
            ("2001:db8::/32", "[2001:db8::1]", true),
            ("2001:DB8:0::1", "[2001:db8::1]:6443", true),
            ("[2001:db8::1]:443", "[2001:db8::1]", true),
            ("[2001:db8::1]:443", "[2001:db8::1]:6443", false),
        ] {
            let variables = [("HTTPS_PROXY", "p.example"), ("no_proxy", exceptions)];
            let proxy = choose(&variables, &format!("https://{host}")).unwrap();
            assert_eq!(proxy.is_empty(), direct, "{host} with {exceptions:?}");
        }
    }

    #[test]
    fn picks_the_variable_that_go_does() {
        for (variables, scheme, proxy) in [
            (&[("HTTPS_PROXY", "a:1"), ("https_proxy", "b:1")][..], "https", "http://a:1/"),
            (&[("HTTPS_PROXY", ""), ("https_proxy", "https://b")], "https", "https://b/"),
            (
                &[("HTTPS_PROXY", "a:1"), ("NO_PROXY", "b"), ("no_proxy", "*")],
                "https",
                "http://a:1/",
            ),
            (&[("HTTPS_PROXY", "me:p@ss@a:1")], "https", "http://me:p%40ss@a:1/"),
            (&[("HTTPS_PROXY", "socks5://a")], "https", "socks5h://a:1080"),
            (&[("HTTPS_PROXY", "ftp://a"), ("NO_PROXY", "*")], "https", ""),
            (&[("HTTPS_PROXY", "a:1")], "http", ""),
            (&[("http_proxy", "a:1")], "http", "http://a:1/"),
            (&[("HTTP_PROXY", "a:1"), ("ALL_PROXY", "a:1")], "https", ""),
        ] {
            let chosen = choose(variables, &format!("{scheme}://c.example")).unwrap();
            assert_eq!(chosen, proxy, "{variables:?}");
        }
        let error = choose(&[("HTTPS_PROXY", "ftp://me:hunter2@a")], "https://c.example");
        let error = format!("{:#}", error.unwrap_err());
        assert!(error.contains("HTTPS_PROXY") && !error.contains("hunter2"), "{error}");
    }
}
