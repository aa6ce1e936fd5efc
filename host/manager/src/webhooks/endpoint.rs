//! How the API server reaches the host's webhooks.

use anyhow::{Context, ensure};
use http::Uri;
use pintle_model::key::is_dns_label;
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Endpoint {
    /// A Service in the host's namespace. It also names the configurations and the Secret.
    pub(super) service: String,
    url: Option<Uri>,
}

impl Endpoint {
    /// With a `url`, that is registered in place of the Service.
    pub fn new(service: &str, url: Option<&str>) -> anyhow::Result<Self> {
        ensure!(is_dns_label(service), "{service:?} is not the name of a Service");
        let parse = |text: &str| {
            let plain =
                |url: &Uri| url.scheme_str() == Some("https") && !text.contains(['?', '#', '@']);
            let url = text
                .parse()
                .ok()
                .filter(plain)
                .filter(|url| url.host().is_some_and(|it| !it.is_empty()));
            url.with_context(|| {
                format!("{text:?} is not a URL of the form https://HOST[:PORT][/PATH]")
            })
        };
        Ok(Self { service: service.into(), url: url.map(parse).transpose()? })
    }

    /// The names that the certificate must have.
    pub(super) fn hosts(&self, namespace: &str) -> Vec<String> {
        let host =
            self.url.as_ref().and_then(Uri::host).map(|it| it.trim_matches(['[', ']']).into());
        [format!("{}.{namespace}.svc", self.service)].into_iter().chain(host).collect()
    }

    pub(super) fn client_config(&self, namespace: &str, path: &str) -> Value {
        match &self.url {
            Some(url) => json!({"url": format!("{}{path}", url.to_string().trim_end_matches('/'))}),
            None => {
                json!({"service": {"namespace": namespace, "name": self.service, "path": path, "port": 443}})
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_only_a_url_that_the_api_server_would() {
        for url in [
            "http://a",
            "a:9443",
            "https://a/?b",
            "https://user@a",
            "https://a#b",
            "https://:1",
            "",
        ] {
            assert!(Endpoint::new("hooks", Some(url)).is_err(), "{url}");
        }
        let endpoint = Endpoint::new("hooks", Some("https://[::1]:9443/in/")).unwrap();
        assert_eq!(endpoint.hosts("ops"), ["hooks.ops.svc", "::1"]);
        assert_eq!(
            endpoint.client_config("ops", "/mutate/a")["url"],
            "https://[::1]:9443/in/mutate/a"
        );
    }
}
