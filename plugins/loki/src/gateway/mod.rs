//! The gateway: the one way into a stack, which tells its tenants apart.

mod containers;
mod files;
mod tenants;

use containers::Containers;
use files::Files;
use pintle_sdk::build::*;
use pintle_sdk::k8s::api::apps::v1::Deployment;
use pintle_sdk::k8s::api::core::v1::{Secret, Service, ServiceAccount};
use pintle_sdk::prelude::*;
use tenants::{Login, Tenant};

use crate::api::{Mode, Tenants, is_on};
use crate::component::{Component, Names};
use crate::fault::Fault;
use crate::openshift;
use crate::stack::Stack;
use crate::workloads::{self, CONFIG_HASH, Fixed};

pub const PUBLIC_PORT: i32 = 8080;
pub const METRICS_PORT: i32 = 8081;
const OPA_PORT: i32 = 8082;
pub const OPA_METRICS_PORT: i32 = 8083;

/// A checked `spec.tenants`.
pub struct Gateway<'a> {
    spec: &'a Tenants,
    /// In the spec's order. The passthrough mode has none.
    tenants: Vec<Tenant<'a>>,
}

/// The children that depend on what is live.
pub struct Built<'a> {
    gateway: &'a Gateway<'a>,
    files: Option<Files>,
    deployment: Deployment,
    account_uid: Option<String>,
}

impl Names<'_> {
    /// The CA of the certificate that the gateway serves, unless the spec names another.
    pub fn gateway_ca_bundle(self) -> String {
        self.of("gateway-ca-bundle")
    }

    pub fn gateway_token(self) -> String {
        self.of("gateway-token")
    }
}

impl Gateway<'_> {
    /// Whether a tenant's rules can be reached. A gateway that knows no tenants lets any through.
    pub fn serves(&self, tenant: &str) -> bool {
        self.tenants.is_empty() || self.tenants.iter().any(|known| known.name == tenant)
    }

    pub fn build(&self, stack: &Stack, observed: &Observed) -> Result<Built<'_>, Fault> {
        let meta = stack.names.component(Component::Gateway);
        let fixed = Fixed::read(Deployment::KIND, &meta.name, observed)?;
        let workload = deployment(fixed.selecting(meta.clone()))
            .replicas(stack.spec.replicas(Component::Gateway));
        let workload = workloads::placed(workload, stack, Component::Gateway);
        let mut workload = workloads::run_as(workload, meta.name.clone());

        let containers = Containers { stack, gateway: self };
        let mut files = None;
        if self.spec.mode == Mode::Passthrough {
            workload = workload.container(containers.passthrough());
        } else {
            let files = files.insert(Files::of(self, stack.names, observed)?);
            workload = workload
                .container(containers.authenticating())
                .pod_annotation(CONFIG_HASH, &files.hash);
        }
        if self.spec.mode.is_openshift() {
            workload = workload.container(containers.opa());
        }

        let account = observed.fields(&["/metadata/uid"]).get::<ServiceAccount>(&meta.name)?;
        Ok(Built {
            gateway: self,
            files,
            deployment: Deployment { metadata: meta.build(), ..workload.build()? },
            account_uid: account.and_then(|account| account.metadata.uid),
        })
    }

    fn has_mtls_tenant(&self) -> bool {
        self.tenants.iter().any(|tenant| matches!(tenant.login, Login::Certificate(_)))
    }

    fn account(&self, names: Names) -> ServiceAccount {
        let tenants = openshift::tenants(self.spec.mode).iter();
        let redirects = tenants.map(|tenant| openshift::oauth_redirect(tenant, names.stack));
        workloads::account(names.component(Component::Gateway).annotations(redirects))
    }

    fn service(&self, stack: &Stack) -> Service {
        let name = stack.names.http(Component::Gateway);
        let mut meta = stack.names.component(Component::Gateway).named(&name);
        if stack.gates.openshift.serving_certs_service && self.spec.tls().is_none() {
            meta = meta.annotation("service.beta.openshift.io/serving-cert-secret-name", &name);
        }
        let service = service(meta).port("public", PUBLIC_PORT, PUBLIC_PORT).port(
            "metrics",
            METRICS_PORT,
            METRICS_PORT,
        );
        match self.spec.mode.is_openshift() {
            true => service.port("opa-metrics", OPA_METRICS_PORT, OPA_METRICS_PORT).build(),
            false => service.build(),
        }
    }

    fn route(&self, stack: &Stack) -> Value {
        // The router must not end a connection whose certificate, at either end, is not its business.
        let sealed = self.spec.tls().is_some()
            || self.has_mtls_tenant()
            || self.spec.mode == Mode::Passthrough;
        let meta = stack.names.component(Component::Gateway).named(stack.names.stack);
        json!({
            "apiVersion": openshift::ROUTE.api_version,
            "kind": openshift::ROUTE.kind,
            "metadata": meta.annotation("haproxy.router.openshift.io/timeout", &stack.timeouts.route()).build(),
            "spec": {
                "to": {"kind": "Service", "name": stack.names.http(Component::Gateway), "weight": 100},
                "port": {"targetPort": "public"},
                "tls": {"termination": if sealed { "passthrough" } else { "reencrypt" }},
                "wildcardPolicy": "None",
            },
        })
    }
}

impl Built<'_> {
    /// What the gateway reads as it starts.
    pub fn files(&self, desired: &mut Desired) {
        if let Some(files) = &self.files {
            desired.child(&files.policy);
            desired.child(&files.tenants);
        }
    }

    pub fn children(self, stack: &Stack, desired: &mut Desired) {
        let (gateway, names) = (self.gateway, stack.names);
        desired.child(&self.deployment);
        desired.child(gateway.account(names));
        if let Some(uid) = &self.account_uid {
            desired.child(token(names, uid));
        }
        desired.child(gateway.service(stack));
        desired.child(workloads::budget(names, Component::Gateway));
        if !is_on(gateway.spec.disable_ingress) {
            desired.child(if stack.gates.openshift.enabled {
                gateway.route(stack)
            } else {
                ingress(names)
            });
        }
        if stack.gates.openshift.enabled {
            desired.child(openshift::injected_ca(names, names.gateway_ca_bundle()));
        }
    }
}

/// Kubernetes fills it in, and Prometheus scrapes the gateway with it.
fn token(names: Names, account_uid: &str) -> Secret {
    let meta = names
        .component(Component::Gateway)
        .named(names.gateway_token())
        .annotation("kubernetes.io/service-account.name", &names.of("gateway"))
        .annotation("kubernetes.io/service-account.uid", account_uid);
    let type_ = Some("kubernetes.io/service-account-token".into());
    Secret { metadata: meta.build(), type_, ..Secret::default() }
}

fn ingress(names: Names) -> Value {
    let backend =
        json!({"service": {"name": names.http(Component::Gateway), "port": {"name": "public"}}});
    let path = json!({"path": "/api/logs/v1", "pathType": "Prefix", "backend": backend});
    json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": names.component(Component::Gateway).named(names.stack).build(),
        "spec": {"defaultBackend": backend, "rules": [{"http": {"paths": [path]}}]},
    })
}
