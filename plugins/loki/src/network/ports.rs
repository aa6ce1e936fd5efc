//! The ports on which a stack reaches what its spec names.

use std::collections::BTreeSet;

use pintle_sdk::SyntaxError;
use pintle_sdk::k8s::api::core::v1::{Service, ServicePort, ServiceSpec};
use pintle_sdk::k8s::api::discovery::v1::{EndpointPort, EndpointSlice};
use pintle_sdk::k8s::apimachinery::pkg::util::intstr::IntOrString;
use pintle_sdk::names::is_dns_label;
use pintle_sdk::prelude::*;
use pintle_sdk::url::Url;

use crate::api::{Provider, RulerSpec, Tenants, items, text};
use crate::stack::Stack;

const HTTPS: i32 = 443;
/// Where Red Hat's OpenStack serves Swift.
const OPENSHIFT_SWIFT: i32 = 13808;
/// Alertmanager's own, for an SRV record that only a lookup could resolve.
const ALERTMANAGER: i32 = 9093;

pub type Ports = BTreeSet<i32>;

/// All are empty if the spec has no `networkPolicies`.
#[derive(Default)]
pub struct Egress {
    /// The object store and the proxies.
    pub storage: Ports,
    /// The OIDC issuers and an outside OPA.
    pub gateway: Ports,
    /// The RulerConfig's Alertmanagers, and its remote write.
    pub ruler: Ports,
}

impl Egress {
    /// Waits while the object store's Service leads to no port. Any other is opened once it does.
    pub fn of(stack: &Stack, observed: &Observed) -> Result<Self, Halt> {
        if stack.spec.network_policies.is_none() {
            return Ok(Self::default());
        }
        let finder = Finder { namespace: stack.names.namespace, observed };
        let tenants = stack.spec.tenants.as_ref().filter(|_| stack.gateway.is_some());
        let settings = stack.ruler.as_ref().and_then(|ruler| ruler.settings.as_ref());
        Ok(Self {
            storage: finder.storage(stack)?,
            gateway: tenants.map(|it| finder.gateway(it)).transpose()?.unwrap_or_default(),
            ruler: settings.map(|it| finder.ruler(it)).transpose()?.unwrap_or_default(),
        })
    }
}

/// Go reads a proxy with no scheme as http, and speaks SOCKS too.
pub fn proxy_url(text: &str) -> Result<Url, SyntaxError> {
    match text.split_once("://") {
        None => Url::parse(&format!("http://{text}")),
        Some(("socks5" | "socks5h", rest)) => {
            let url = Url::parse(&format!("http://{rest}"))?;
            let port = if url.address() == url.host() { 1080 } else { url.port() };
            Url::parse(&format!("http://{}:{port}", url.host()))
        }
        Some(_) => Url::parse(text),
    }
}

struct Finder<'a> {
    /// Where a host of one word is looked up.
    namespace: &'a str,
    observed: &'a Observed<'a>,
}

impl Finder<'_> {
    fn storage(&self, stack: &Stack) -> Result<Ports, Halt> {
        let mut ports = match &stack.store.needs.endpoint {
            Some(url) => self.dialled(url)?,
            None => [HTTPS].into(),
        };
        if ports.is_empty() {
            let cause = "no EndpointSlice serves the port of the Service in the storage Secret";
            return Err(Halt::waiting(cause));
        }
        // The Secret names only Keystone, which tells the client where Swift is.
        if stack.store.provider == Provider::Swift {
            ports.insert(if stack.gates.openshift.enabled { OPENSHIFT_SWIFT } else { HTTPS });
        }
        for proxy in
            [&stack.proxy.http_proxy, &stack.proxy.https_proxy].into_iter().filter_map(text)
        {
            ports.extend(self.dialled(&proxy_url(proxy).map_err(|it| it.at("the proxy"))?)?);
        }
        Ok(ports)
    }

    fn gateway(&self, tenants: &Tenants) -> Result<Ports, Halt> {
        let providers = items(&tenants.authentication).iter().flat_map(|tenant| &tenant.oidc);
        let urls = providers.map(|oidc| &oidc.issuer_url).chain(tenants.opa().map(|opa| &opa.url));
        let mut ports = Ports::new();
        for url in urls {
            ports.extend(self.dialled(&Url::parse(url)?)?);
        }
        Ok(ports)
    }

    fn ruler(&self, settings: &RulerSpec) -> Result<Ports, Halt> {
        let mut ports = Ports::new();
        for (_, alertmanager) in settings.alertmanagers() {
            for url in alertmanager.urls() {
                ports.extend(match alertmanager.srv_discovery() {
                    Some(_) => self.discovered(&Url::parse(url)?)?,
                    None => self.dialled(&Url::parse(url)?)?,
                });
            }
        }
        if let Some(client) = settings.active_remote_write().and_then(|it| it.client.as_ref()) {
            let first_hop =
                text(&client.proxy_url).map_or_else(|| Url::parse(&client.url), proxy_url);
            ports.extend(self.dialled(&first_hop?)?);
        }
        Ok(ports)
    }

    /// A policy sees a packet after a Service has been resolved, so it needs the Pods' port.
    fn dialled(&self, url: &Url) -> Result<Ports, Halt> {
        let service = self.service(url.host())?.filter(|service| {
            service.spec.external_name.is_none()
                && service.spec.cluster_ip.as_deref() != Some("None")
        });
        let behind = service.and_then(|it| it.behind(|exposed| exposed.port == url.port()));
        Ok(behind.unwrap_or_else(|| [url.port()].into()))
    }

    /// The ports that the SRV record `_PORT._tcp.HOST` leads to.
    fn discovered(&self, url: &Url) -> Result<Ports, Halt> {
        let (port, host) = url.host().split_once("._tcp.").unwrap_or_default();
        let is_named = |exposed: &ServicePort| text(&exposed.name) == port.strip_prefix('_');
        let behind = self.service(host)?.and_then(|service| service.behind(is_named));
        Ok(behind.unwrap_or_else(|| [ALERTMANAGER].into()))
    }

    /// None if the host names no Service that exists.
    fn service(&self, host: &str) -> Result<Option<Exposed>, Halt> {
        #[derive(Deserialize)]
        struct Slice {
            ports: Option<Vec<EndpointPort>>,
        }
        let host = host.to_ascii_lowercase();
        let (name, namespace) = match host.split('.').collect::<Vec<_>>()[..] {
            [name] => (name, self.namespace),
            [name, namespace] | [name, namespace, "svc", ..] => (name, namespace),
            _ => return Ok(None),
        };
        if !is_dns_label(name) || !is_dns_label(namespace) || !self.observed.watches(namespace) {
            return Ok(None);
        }
        let there = self.observed.in_namespace(namespace);
        let fields = ["/spec/ports", "/spec/clusterIP", "/spec/externalName"];
        let Some(service) = there.fields(&fields).get::<Service>(name)? else { return Ok(None) };
        let selector = format!("kubernetes.io/service-name={name}");
        let slices: Vec<Slice> =
            there.fields(&["/ports"]).list_as(EndpointSlice::KIND, &selector)?;
        let served = slices.into_iter().flat_map(|slice| slice.ports).flatten().collect();
        Ok(Some(Exposed { spec: service.spec.unwrap_or_default(), served }))
    }
}

struct Exposed {
    spec: ServiceSpec,
    /// The ports of its EndpointSlices.
    served: Vec<EndpointPort>,
}

impl Exposed {
    /// None if the Service has no such port. Empty if that has a named target, and no Pod yet.
    fn behind(&self, is_wanted: impl Fn(&ServicePort) -> bool) -> Option<Ports> {
        let is_tcp = |port: &&ServicePort| text(&port.protocol).is_none_or(|it| it == "TCP");
        let exposed = items(&self.spec.ports).iter().filter(is_tcp).find(|it| is_wanted(it))?;
        // Kubernetes names a slice's port after the Service's, not the container's.
        let served = self.served.iter().filter(|served| text(&served.name) == text(&exposed.name));
        let ports: Ports = served.filter_map(|served| served.port).collect();
        Some(match &exposed.target_port {
            Some(IntOrString::Int(number)) if ports.is_empty() => [*number].into(),
            None if ports.is_empty() => [exposed.port].into(),
            _ => ports,
        })
    }
}
