//! Talks to the components of the stack `logs`.
//!
//! The API server's proxy shows no client certificate, so each request takes a `kubectl port-forward`.

use crate::release::Release;
use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::*;
use reqwest::{Certificate, Identity, Url};
use std::net::SocketAddr;

pub const TENANT: &str = "shop";

pub struct Client<'a> {
    release: &'a Release<'a>,
    /// With none, it speaks plain HTTP.
    authority: Option<Certificate>,
    identity: Option<Identity>,
}

impl<'a> Client<'a> {
    pub fn plain(release: &'a Release) -> Self {
        Self { release, authority: None, identity: None }
    }

    /// Trusts only the stack's built-in CA.
    pub fn anonymous(release: &'a Release) -> Self {
        let bundle = release.api.get("ConfigMap", "logs-ca-bundle");
        let authority = Certificate::from_pem(text(&bundle["data"]["service-ca.crt"]).as_bytes());
        Self { authority: Some(authority.unwrap()), ..Self::plain(release) }
    }

    /// Also shows the certificate that the plugin issues for a gateway.
    pub fn mutual(release: &'a Release) -> Self {
        let data = &release.api.get("Secret", "logs-gateway-client-http")["data"];
        let pem =
            ["tls.crt", "tls.key"].map(|key| BASE64_STANDARD.decode(text(&data[key])).unwrap());
        Self {
            identity: Some(Identity::from_pem(&pem.concat()).unwrap()),
            ..Self::anonymous(release)
        }
    }

    /// Sends a line to the distributor, and reads it from the query frontend.
    pub fn round_trip(&self, line: &str) {
        let now = jiff::Timestamp::now().as_nanosecond().to_string();
        let body = json!({"streams": [{"stream": {"app": "shop"}, "values": [[now, line]]}]});
        self.release.wait(&format!("Loki takes the line {line:?}"), || {
            self.post("distributor", "/loki/api/v1/push", &body)
        });
        self.wait_for(line);
    }

    pub fn wait_for(&self, line: &str) {
        self.release.wait(&format!("Loki returns the line {line:?}"), || {
            let path = r#"/loki/api/v1/query_range?since=2h&query={app="shop"}"#;
            let reply = self.get("query-frontend", path)?;
            let mut entries = items(&reply["data"]["result"]).flat_map(|it| items(&it["values"]));
            ensure!(entries.any(|entry| entry[1] == line), "it has {}", reply["data"]["result"]);
            Ok(())
        });
    }

    pub fn get(&self, component: &str, path: &str) -> anyhow::Result<Value> {
        Ok(self.text(component, path)?.parse()?)
    }

    pub fn text(&self, component: &str, path: &str) -> anyhow::Result<String> {
        self.send(component, path, None)
    }

    pub fn post(&self, component: &str, path: &str, body: &Value) -> anyhow::Result<()> {
        self.send(component, path, Some(body)).map(drop)
    }

    fn send(&self, component: &str, path: &str, body: Option<&Value>) -> anyhow::Result<String> {
        let service = format!("logs-{component}-http");
        let (_forward, address) = self.forward(&service)?;
        // The certificate must be for the name by which other Pods know the Service.
        let host = format!("{service}.{}.svc", self.release.api.namespace());
        let mut client =
            http_client().resolve(&host, address).tls_certs_only(self.authority.clone());
        if let Some(identity) = &self.identity {
            client = client.identity(identity.clone());
        }
        let scheme = if self.authority.is_some() { "https" } else { "http" };
        let url = Url::parse(&format!("{scheme}://{host}:{}{path}", address.port()))?;
        let request = match body {
            Some(body) => client.build()?.post(url).body(body.to_string()),
            None => client.build()?.get(url),
        };
        let request = request.header("x-scope-orgid", TENANT).header("accept", "application/json");
        let reply = request.header("content-type", "application/json").send()?;
        let (status, text) = (reply.status(), reply.text()?);
        ensure!(status.is_success(), "{service} answered {status}: {text}");
        Ok(text)
    }

    /// An address on loopback that leads to the Service while the process lives.
    fn forward(&self, service: &str) -> anyhow::Result<(Process, SocketAddr)> {
        let Release { cluster, api, .. } = self.release;
        let address = SocketAddr::from(([127, 0, 0, 1], free_port()));
        let mut kubectl = cluster.kubectl(api.namespace());
        kubectl.args(["port-forward", "--address=127.0.0.1", &format!("service/{service}")]);
        kubectl.arg(format!("{}:3100", address.port()));
        let log = cluster.folder.join(format!("forward-{}.log", address.port()));
        let process = Process::spawn(&mut kubectl, &log)?;
        let listens = || process.log().contains("Forwarding from");
        poll(PATIENCE, || (listens() || !process.is_running()).then_some(()));
        listens().then_some(()).with_context(|| process.tail(3))?;
        Ok((process, address))
    }
}
