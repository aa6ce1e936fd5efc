//! The http and https URLs that users give for a product to call.

use std::net::Ipv6Addr;

use http::Uri;

use crate::SyntaxError;

/// A URL with a host, which Go's `url.Parse` takes too.
#[derive(Clone, Debug)]
pub struct Url(Uri);

impl Url {
    /// The error does not repeat the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        let is_escape =
            |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
        let url = text.parse().ok().map(Self).filter(|url| {
            matches!(url.0.scheme_str(), Some("http" | "https"))
                && is_host(url.host())
                && (url.address() == url.host() || url.given_port().is_some_and(|port| port > 0))
                && text.split('%').skip(1).all(is_escape)
                && !text.contains(|c: char| c.is_whitespace() || c.is_control())
        });
        url.ok_or_else(|| {
            SyntaxError("is not an http or https URL; write one such as https://host:8443".into())
        })
    }

    pub fn is_https(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }

    pub fn host(&self) -> &str {
        self.0.host().unwrap_or_default()
    }

    /// The host, with the port if the URL gives one.
    pub fn address(&self) -> &str {
        self.0.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or_default()
    }

    /// The port that a client dials: the one that is given, or else the scheme's.
    pub fn port(&self) -> i32 {
        self.given_port().unwrap_or(if self.is_https() { 443 } else { 80 })
    }

    /// At least `/`.
    pub fn path(&self) -> &str {
        self.0.path()
    }

    fn given_port(&self) -> Option<i32> {
        self.0.port_u16().map(i32::from)
    }
}

fn is_host(text: &str) -> bool {
    match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => {
            text.starts_with(|c| c != '.')
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_port_is_the_one_that_a_client_dials() {
        for (text, address, port) in [
            ("http://store", "store", 80),
            ("HTTPS://store/a%20b?c", "store", 443),
            ("https://user:word@store:9000/", "store:9000", 9000),
            ("http://[fd00::1]:81", "[fd00::1]:81", 81),
        ] {
            let url = Url::parse(text).unwrap();
            assert_eq!((url.address(), url.port()), (address, port), "{text}");
        }
    }

    #[test]
    fn refuses_what_no_client_can_call() {
        for text in [
            "",
            "store:9000",
            "ftp://store",
            "http://",
            "http://store:port",
            "http://store:99999",
            "http://store/100%",
            "http://a store",
            "http://$store",
            "http://store#\n",
        ] {
            assert!(Url::parse(text).is_err(), "{text}");
        }
    }
}
