//! The gateway's programs: the one that authenticates, its OpenShift sidecar, and the passthrough.

use pintle_sdk::build::*;
use pintle_sdk::k8s::api::core::v1::{
    ConfigMapProjection, KeyToPath, SecretProjection, VolumeProjection,
};
use pintle_sdk::names::dns_label;

use super::files::{DIR, POLICY, ROLES, TENANTS};
use super::{Gateway, METRICS_PORT, OPA_METRICS_PORT, OPA_PORT, PUBLIC_PORT};
use crate::api::{CA_KEY, Mode, text};
use crate::component::Component::{self, Distributor, QueryFrontend, Ruler};
use crate::inputs::Holder;
use crate::openshift;
use crate::stack::Stack;
use crate::tls::HTTP_DIR;
use crate::workloads::{confined, projected};

const LOKI_CA_DIR: &str = "/var/run/ca/upstream";
const CLIENT_DIR: &str = "/var/run/tls/http/upstream";
const SERVING_CA_DIR: &str = "/var/run/ca/server";
const CLIENTS_CA_DIR: &str = "/var/run/ca/client";
const SERVING_VOLUME: &str = "tls-secret";

#[derive(Clone, Copy)]
pub(super) struct Containers<'a> {
    pub stack: &'a Stack<'a>,
    pub gateway: &'a Gateway<'a>,
}

impl Containers<'_> {
    pub fn authenticating(self) -> ContainerBuilder {
        let Self { stack, gateway } = self;
        let (name, mode) = (stack.names.of("gateway"), gateway.spec.mode);
        let file =
            |mount: Mount, volume: &str, file: &str| mount.named(volume).sub_path(file).read_only();
        let mut api = self
            .main(&stack.images.gateway)
            .args(["--debug.name=lokistack-gateway", "--log.level=warn"])
            .arg(format!("--web.listen=0.0.0.0:{PUBLIC_PORT}"))
            .arg(format!("--web.internal.listen=0.0.0.0:{METRICS_PORT}"))
            .arg(format!(
                "--web.healthchecks.url={}://localhost:{PUBLIC_PORT}",
                stack.gates.scheme()
            ))
            .arg(format!("--logs.read.endpoint={}", stack.url(QueryFrontend)))
            .arg(format!("--logs.tail.endpoint={}", stack.url(QueryFrontend)))
            .arg(format!("--logs.write.endpoint={}", stack.url(Distributor)))
            .arg(format!("--logs.write-timeout={}", stack.timeouts.loki_write()))
            .arg(format!("--server.read-timeout={}", stack.timeouts.gateway_read()))
            .arg(format!("--server.write-timeout={}", stack.timeouts.gateway_write()))
            .arg(format!("--rbac.config={DIR}/{ROLES}"))
            .arg(format!("--tenants.config={DIR}/{TENANTS}"))
            .args(
                openshift::namespace_labels(mode)
                    .map(|labels| format!("--logs.auth.extract-selectors={labels}")),
            )
            .mount(format!("{DIR}/{ROLES}"), file(config_map(&name), "rbac", ROLES))
            .mount(format!("{DIR}/{POLICY}"), file(config_map(&name), "lokistack-gateway", POLICY))
            .mount(format!("{DIR}/{TENANTS}"), file(secret(&name), "tenants", TENANTS));
        if stack.ruler.is_some() {
            let filtered =
                openshift::namespace_labels(mode).filter(|_| mode == Mode::OpenshiftLogging);
            api = api
                .arg(format!("--logs.rules.endpoint={}", stack.url(Ruler)))
                .arg("--logs.rules.read-only=true")
                .args(
                    filtered
                        .map(|labels| format!("--logs.rules.label-filters=application:{labels}")),
                );
        }
        for tenant in &gateway.tenants {
            if let Some(ca) = tenant.ca() {
                let mut volume = dns_label(&format!("{}-ca-bundle", tenant.name));
                // A tenant may be named as its stack is.
                if stack.gates.http_encryption
                    && [stack.names.ca_bundle(), stack.names.gateway_ca_bundle()].contains(&volume)
                {
                    volume = dns_label(&format!("tenant-{volume}"));
                }
                api = api.mount(tenant.ca_dir(), config_map(&ca.ca_name).named(volume));
            }
        }
        if gateway.has_mtls_tenant() {
            api = api.arg("--tls.client-auth-type=RequestClientCert");
        } else if stack.gates.http_encryption {
            api = api.arg("--tls.client-auth-type=NoClientCert");
        }
        if stack.gates.http_encryption { self.encrypted(api) } else { api }
    }

    fn encrypted(self, api: ContainerBuilder) -> ContainerBuilder {
        let names = self.stack.names;
        let api = self
            .as_lokis_client(self.serving_metrics(api))
            .arg(format!("--tls.server.cert-file={HTTP_DIR}/tls.crt"))
            .arg(format!("--tls.server.key-file={HTTP_DIR}/tls.key"))
            .arg(format!(
                "--tls.healthchecks.server-name={}",
                names.host(&names.http(Component::Gateway))
            ))
            .arg(format!("--logs.tls.ca-file={LOKI_CA_DIR}/{CA_KEY}"))
            .arg(format!("--logs.tls.cert-file={CLIENT_DIR}/tls.crt"))
            .arg(format!("--logs.tls.key-file={CLIENT_DIR}/tls.key"));
        let bundle = names.gateway_ca_bundle();
        let ca = match self.gateway.spec.tls().map(|own| &own.ca) {
            None => project(Holder::ConfigMap(&bundle), CA_KEY, CA_KEY),
            Some(Some(ca)) => project(ca.holder(), &ca.key, CA_KEY),
            // The system's CAs must then vouch for the user's certificate.
            Some(None) => return api,
        };
        api.arg(format!("--tls.healthchecks.server-ca-file={SERVING_CA_DIR}/{CA_KEY}"))
            .mount(SERVING_CA_DIR, projected(&dns_label(&bundle), vec![ca]).read_only())
    }

    /// Asks OpenShift what a user may read.
    pub fn opa(self) -> ContainerBuilder {
        let Self { stack, gateway } = self;
        let mode = gateway.spec.mode;
        let admins = gateway.spec.openshift.as_ref().and_then(|it| it.admin_groups.as_ref());
        let admins = admins
            .map_or("system:cluster-admins,cluster-admin,dedicated-admin".into(), |it| {
                it.join(",")
            });
        let mappings = openshift::tenants(mode).iter();
        let opa = container("opa", &stack.images.opa)
            .args([
                "--log.level=warn",
                "--opa.package=lokistack",
                "--opa.skip-tenants=audit,infrastructure",
            ])
            .arg(format!("--web.listen=127.0.0.1:{OPA_PORT}"))
            .arg(format!("--web.internal.listen=:{OPA_METRICS_PORT}"))
            .arg(format!("--web.healthchecks.url=http://localhost:{OPA_PORT}"))
            .args(
                non_empty(admins).map(|groups| format!("--opa.admin-groups={}", literal(&groups))),
            )
            .args(openshift::namespace_labels(mode).map(|labels| format!("--opa.matcher={labels}")))
            .arg(if mode == Mode::OpenshiftLogging {
                "--opa.viaq-to-otel-migration=true"
            } else {
                "--opa.matcher-op=or"
            })
            .args(mappings.map(|tenant| format!("--openshift.mappings={tenant}=loki.grafana.com")))
            .port("public", OPA_PORT)
            .port("opa-metrics", OPA_METRICS_PORT);
        let opa = self.probed(opa, OPA_METRICS_PORT);
        if stack.gates.http_encryption { self.serving_metrics(opa) } else { opa }
    }

    pub fn passthrough(self) -> ContainerBuilder {
        let Self { stack, gateway } = self;
        let settings = gateway.spec.passthrough.as_ref();
        let tenant = settings.and_then(|it| text(&it.default_tenant));
        let proxy = self
            .main(&stack.images.passthrough_gateway)
            .arg(format!("-listen-addr=:{PUBLIC_PORT}"))
            .arg(format!("-admin-addr=:{METRICS_PORT}"))
            .arg(format!("-loki-distributor-endpoint={}", stack.url(Distributor)))
            .arg(format!("-loki-query-frontend-endpoint={}", stack.url(QueryFrontend)))
            .args(tenant.map(|tenant| format!("-default-tenant={tenant}")));
        let Some(ca) =
            settings.and_then(|it| it.ca.as_ref()).filter(|_| stack.gates.http_encryption)
        else {
            return proxy;
        };
        let clients = match ca.holder() {
            Holder::ConfigMap(name) => config_map(name),
            Holder::Secret(name) => secret(name),
        };
        let serving = match gateway.spec.tls() {
            Some(_) => self.certificate(),
            None => secret(stack.names.http(Component::Gateway)).named(SERVING_VOLUME).read_only(),
        };
        self.as_lokis_client(proxy)
            .arg(format!("-tls-cert-file={HTTP_DIR}/tls.crt"))
            .arg(format!("-tls-key-file={HTTP_DIR}/tls.key"))
            .arg(format!("-tls-min-version={}", stack.tls.min_version))
            .arg(format!("-tls-cipher-suites={}", stack.tls.suites))
            .arg("-tls-client-auth=RequireAndVerifyClientCert")
            .arg(format!("-tls-client-ca-file={CLIENTS_CA_DIR}/{}", ca.key))
            .arg(format!("-loki-ca-file={LOKI_CA_DIR}/{CA_KEY}"))
            .arg(format!("-loki-cert-file={CLIENT_DIR}/tls.crt"))
            .arg(format!("-loki-key-file={CLIENT_DIR}/tls.key"))
            .mount(HTTP_DIR, serving)
            .mount(CLIENTS_CA_DIR, clients.named("client-ca").read_only())
    }

    fn main(self, image: &str) -> ContainerBuilder {
        let main = container("gateway", image)
            .port("metrics", METRICS_PORT)
            .port("public", PUBLIC_PORT)
            .resources(&self.stack.spec.resources(Component::Gateway));
        self.probed(main, METRICS_PORT)
    }

    fn probed(self, container: ContainerBuilder, port: i32) -> ContainerBuilder {
        let get = |path| http_get(port, path).https(self.stack.gates.http_encryption);
        confined(container.pull_once(), self.stack)
            .liveness(get("/live").timeout(2).period(30).failure_threshold(10))
            .readiness(get("/ready").timeout(1).period(5).failure_threshold(12))
    }

    fn serving_metrics(self, container: ContainerBuilder) -> ContainerBuilder {
        container
            .arg(format!("--tls.internal.server.cert-file={HTTP_DIR}/tls.crt"))
            .arg(format!("--tls.internal.server.key-file={HTTP_DIR}/tls.key"))
            .arg(format!("--tls.min-version={}", self.stack.tls.min_version))
            .arg(format!("--tls.cipher-suites={}", self.stack.tls.suites))
            .mount(HTTP_DIR, self.certificate())
    }

    fn as_lokis_client(self, container: ContainerBuilder) -> ContainerBuilder {
        container
            .mount(LOKI_CA_DIR, config_map(self.stack.names.ca_bundle()).read_only())
            .mount(CLIENT_DIR, secret(self.stack.names.gateway_client()).read_only())
    }

    /// The user's, or else the one in a Secret that OpenShift or the user must provide.
    fn certificate(self) -> Mount {
        let (provided, own) = (self.stack.names.http(Component::Gateway), self.gateway.spec.tls());
        let sources =
            match own.and_then(|own| own.certificate.as_ref().zip(own.private_key.as_ref())) {
                Some((certificate, key)) => [
                    project(certificate.holder(), &certificate.key, "tls.crt"),
                    project(Holder::Secret(&key.secret_name), &key.key, "tls.key"),
                ],
                None => ["tls.crt", "tls.key"]
                    .map(|file| project(Holder::Secret(&provided), file, file)),
            };
        projected(SERVING_VOLUME, sources.into()).read_only()
    }
}

fn project(holder: Holder, key: &str, path: &str) -> VolumeProjection {
    let items = Some(vec![KeyToPath { key: key.into(), path: path.into(), mode: None }]);
    let mut source = VolumeProjection::default();
    match holder {
        Holder::ConfigMap(name) => {
            source.config_map =
                Some(ConfigMapProjection { name: name.into(), items, optional: None })
        }
        Holder::Secret(name) => {
            source.secret = Some(SecretProjection { name: name.into(), items, optional: None })
        }
    }
    source
}
