//! etcd, kube-apiserver and kube-controller-manager on loopback, with RBAC and an audit log.
//!
//! The garbage collector and the namespace controller run. There are no nodes and no workload
//! controllers, so a test writes a workload's status itself. Only [`ControlPlane::with_workloads`] and
//! [`ControlPlane::for_node`] have them.

use crate::api::Api;
use crate::audit::{self, Audit, Request};
use crate::etcd;
use crate::host::HostBuilder;
use crate::locate::{pintle, plugin, program, try_program};
use crate::must;
use crate::process::{Process, Scratch, free_port, lock, output};
use crate::wait::{PATIENCE, poll};
use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

const ETCD: &str = "etcd";
const API_SERVER: &str = "kube-apiserver";
const CONTROLLERS: &str = "kube-controller-manager";

/// The API server reads its token file once, so all users are made in advance.
const USERS: usize = 2000;

type Running = BTreeMap<&'static str, Process>;

pub struct ControlPlane {
    running: Mutex<Running>,
    /// The UIDs of the CRDs that were there when the garbage collector started.
    collected: Mutex<BTreeSet<String>>,
    serial: AtomicUsize,
    api: Api,
    authority: String,
    secret: String,
    flags: Vec<String>,
    /// Where its servers are, if they are not the usual ones.
    servers: Option<PathBuf>,
    /// Those that run, unless it serves a node.
    controllers: &'static str,
    /// The address of the node that it serves, if there is to be one.
    node: Option<String>,
    port: u16,
    etcd_ports: [u16; 2],
    folder: Scratch,
}

/// Someone whose requests the audit log tells apart.
#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub token: String,
}

impl ControlPlane {
    /// The one that all tests of this process share. Keep to a namespace of your own, hosts too.
    /// A test that restarts a server, removes a CRD, or makes Plugins or webhooks starts its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<ControlPlane> = LazyLock::new(ControlPlane::start);
        &SHARED
    }

    /// Another shared one, where workloads make Pods. With no kubelet, a test writes their status.
    pub fn with_workloads() -> &'static Self {
        static SHARED: LazyLock<ControlPlane> = LazyLock::new(|| {
            let mut cluster = must(ControlPlane::prepare(&[], None));
            cluster.controllers = "garbagecollector,namespace,deployment,replicaset,statefulset,\
                                   job,disruption,pvc-protection";
            must(cluster.started())
        });
        &SHARED
    }

    #[track_caller]
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Starts one with more flags for kube-apiserver.
    #[track_caller]
    pub fn start_with(flags: &[&str]) -> Self {
        must(Self::try_start(flags))
    }

    pub fn try_start(flags: &[&str]) -> anyhow::Result<Self> {
        Self::prepare(flags, None)?.started()
    }

    /// Starts one of the oldest Kubernetes that is supported.
    #[track_caller]
    pub fn oldest(flags: &[&str]) -> Self {
        let mut cluster = must(Self::prepare(flags, None));
        cluster.servers = Some(crate::repo().join("target/tools/oldest/bin"));
        must(cluster.started())
    }

    /// Starts one with every controller, which Pods reach at the address of their node. It listens
    /// on all addresses, so it is for a network namespace of its own.
    pub fn for_node(address: &str) -> anyhow::Result<Self> {
        Self::prepare(&[], Some(address))?.started()
    }

    /// Starts one whose etcd holds these objects, each under its key. No client of the API server
    /// could choose their UIDs.
    #[track_caller]
    pub fn restore(objects: &BTreeMap<String, Value>) -> Self {
        let cluster = must(Self::prepare(&[], None));
        must(cluster.spawn(&mut lock(&cluster.running), ETCD));
        for (key, object) in objects {
            must(etcd::put(cluster.etcd_ports[0], key, object));
        }
        must(cluster.launch(&[API_SERVER]));
        cluster.refresh_collector();
        cluster
    }

    /// What etcd holds, by key. It needs `--storage-media-type=application/json`.
    #[track_caller]
    pub fn stored(&self) -> BTreeMap<String, Value> {
        must(etcd::objects(self.etcd_ports[0]))
    }

    fn started(self) -> anyhow::Result<Self> {
        self.launch(&[ETCD, API_SERVER])?;
        self.launch(&[CONTROLLERS])?;
        Ok(self)
    }

    fn prepare(flags: &[&str], node: Option<&str>) -> anyhow::Result<Self> {
        let folder = Scratch::new()?;
        let authority = write_keys(&folder, node)?;
        let secret = format!("{:x}{:x}", getrandom::u64()?, getrandom::u64()?);
        let port = free_port();
        let cluster = Self {
            running: Mutex::default(),
            collected: Mutex::default(),
            serial: AtomicUsize::new(1),
            api: Api::new(
                &format!("https://127.0.0.1:{port}"),
                &authority,
                &format!("{secret}-admin"),
            )?,
            flags: flags.iter().map(ToString::to_string).collect(),
            servers: None,
            controllers: "garbagecollector,namespace",
            node: node.map(str::to_owned),
            etcd_ports: [free_port(), free_port()],
            authority,
            secret,
            port,
            folder,
        };
        let names = (1..USERS).map(|n| format!("user-{n}")).chain(["admin".to_owned()]);
        let line = |User { name, token }| format!("{token},{name},{name},system:masters\n");
        let tokens: String = names.map(|name| line(cluster.named(name))).collect();
        fs::write(cluster.folder.join("tokens.csv"), tokens)?;
        fs::write(cluster.folder.join("audit.json"), audit::policy().to_string())?;
        let admin = cluster.kubeconfig_for(&cluster.named("admin".to_owned()), &cluster.url());
        fs::write(cluster.kubeconfig(), admin.to_string())?;
        Ok(cluster)
    }

    /// The administrator's client, in the namespace `default`.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// Creates a namespace whose name starts with `prefix`, and returns a client in it.
    #[track_caller]
    pub fn namespace(&self, prefix: &str) -> Api {
        let name = format!("{prefix}-{}", self.serial.fetch_add(1, Ordering::Relaxed));
        self.api
            .apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        self.api.within(&name)
    }

    /// Prepares a `pintle run` against this control plane.
    pub fn host(&self) -> HostBuilder<'_> {
        HostBuilder::new(self)
    }

    /// Applies a built plugin's CRDs and has the garbage collector take them up.
    #[track_caller]
    pub fn install_crds(&self, name: &str) {
        self.api.apply_yaml(&output(pintle().arg("crds").arg(plugin(name))));
        self.refresh_collector();
    }

    /// Restarts the garbage collector if a CRD is new to it. Left alone it takes 30 s to notice.
    #[track_caller]
    pub fn refresh_collector(&self) {
        let mut collected = lock(&self.collected);
        let mut uids = BTreeSet::new();
        for crd in self.api.list("CustomResourceDefinition") {
            let name = crd["metadata"]["name"].as_str().unwrap_or_default();
            self.api.wait("CustomResourceDefinition", name, |crd| {
                let mut conditions = crd["status"]["conditions"].as_array().into_iter().flatten();
                conditions.any(|it| it["type"] == "Established" && it["status"] == "True")
            });
            uids.insert(crd["metadata"]["uid"].to_string());
        }
        if !uids.is_subset(&collected) {
            must(self.launch(&[CONTROLLERS]));
            *collected = uids;
        }
    }

    /// A new administrator.
    pub fn user(&self) -> User {
        let serial = self.serial.fetch_add(1, Ordering::Relaxed);
        assert!(serial < USERS, "this control plane has run out of users");
        self.named(format!("user-{serial}"))
    }

    /// A ServiceAccount, made if need be, with only the rights that RBAC gives it.
    #[track_caller]
    pub fn service_account(&self, namespace: &str, name: &str) -> User {
        let metadata = json!({"name": name, "namespace": namespace});
        self.api
            .apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let reply = must(self.api.request("POST", &path, Some(&json!({}))));
        let token = reply["status"]["token"].as_str().unwrap_or_default().to_owned();
        User { name: format!("system:serviceaccount:{namespace}:{name}"), token }
    }

    /// All that `user` has asked for so far, oldest first.
    pub fn requests(&self, user: &User) -> Vec<Request> {
        audit::requests(&self.audit_log(), &user.name)
    }

    /// For following a long run, where [`requests`](Self::requests) would be slow.
    pub fn audit(&self, user: &User) -> Audit {
        Audit::new(&self.audit_log(), &user.name)
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// Holds `ca.crt`, the server's `tls.crt` and `tls.key` (good for a proxy too), and the logs.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The administrator's kubeconfig file.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.join("admin.kubeconfig")
    }

    /// A kubeconfig with inline credentials. `server` is [`url`](Self::url), or a proxy's.
    pub fn kubeconfig_for(&self, user: &User, server: &str) -> Value {
        let authority = BASE64_STANDARD.encode(&self.authority);
        let cluster = json!({"server": server, "certificate-authority-data": authority});
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "local",
            "clusters": [{"name": "local", "cluster": cluster}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
            "users": [{"name": "local", "user": {"token": user.token}}],
        })
    }

    /// A command for `pintle` or a real program such as `kubectl`, as the administrator.
    #[track_caller]
    pub fn command(&self, name: &str) -> Command {
        let mut command = if name == "pintle" { pintle() } else { Command::new(program(name)) };
        command.env("KUBECONFIG", self.kubeconfig()).env("KUBECACHEDIR", self.folder.join("cache"));
        command
    }

    /// Kills the API server, starts it on the same port, and waits until it is ready.
    #[track_caller]
    pub fn restart_apiserver(&self) {
        must(self.launch(&[API_SERVER]));
    }

    /// Kills etcd, starts it on the same data, and waits until the API server is ready.
    #[track_caller]
    pub fn restart_etcd(&self) {
        must(self.launch(&[ETCD]));
    }

    /// Copies etcd's data, for [`Self::restore_backup`].
    #[track_caller]
    pub fn back_up(&self) {
        lock(&self.running).remove(ETCD);
        self.copy_data("etcd", "backup");
        must(self.launch(&[ETCD]));
    }

    /// Takes the cluster back to the backup, with etcd and the API server down meanwhile.
    #[track_caller]
    pub fn restore_backup(&self) {
        [API_SERVER, ETCD].iter().for_each(|name| _ = lock(&self.running).remove(name));
        must(fs::remove_dir_all(self.folder.join("etcd")));
        self.copy_data("backup", "etcd");
        must(self.launch(&[ETCD, API_SERVER]));
    }

    #[track_caller]
    fn copy_data(&self, from: &str, to: &str) {
        crate::output(Command::new("cp").args(["-r", from, to]).current_dir(&*self.folder));
    }

    pub(crate) fn audit_log(&self) -> PathBuf {
        self.folder.join("audit.log")
    }

    fn named(&self, name: String) -> User {
        User { token: format!("{}-{name}", self.secret), name }
    }

    /// Starts these programs, in place of any that run, and waits for the API server.
    fn launch(&self, names: &[&'static str]) -> anyhow::Result<()> {
        let mut running = lock(&self.running);
        names.iter().try_for_each(|name| self.spawn(&mut running, name))?;
        let dead = || running.iter().find(|(name, it)| names.contains(name) && !it.is_running());
        let ready = || self.api.request("GET", "/readyz", None).is_ok();
        let answered = poll(PATIENCE, || (dead().is_some() || ready()).then_some(()));
        if let Some((name, process)) = dead() {
            bail!("{name} exited:\n{}", process.tail(15));
        }
        let log = || running.get(API_SERVER).map(|it| it.tail(15)).unwrap_or_default();
        answered.with_context(|| format!("{API_SERVER} did not become ready:\n{}", log()))
    }

    fn spawn(&self, running: &mut Running, name: &'static str) -> anyhow::Result<()> {
        running.remove(name);
        let given = self.servers.as_ref().filter(|_| name != ETCD).map(|folder| folder.join(name));
        let mut command = Command::new(given.map_or_else(|| try_program(name), Ok)?);
        command.args(self.arguments(name)).current_dir(&*self.folder);
        let log = self.folder.join(format!("{name}.log"));
        running.insert(name, Process::spawn(&mut command, &log)?);
        Ok(())
    }

    fn arguments(&self, name: &str) -> Vec<String> {
        let [etcd, peer] = self.etcd_ports.map(|port| format!("http://127.0.0.1:{port}"));
        let flags = match name {
            ETCD => format!(
                "--data-dir=etcd --quota-backend-bytes=8000000000 --initial-cluster=default={peer}
                 --listen-client-urls={etcd} --advertise-client-urls={etcd}
                 --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}"
            ),
            // Streaming lists need a newer etcd than 3.4.
            API_SERVER => format!(
                "--etcd-servers={etcd} --secure-port={} --service-cluster-ip-range=10.96.0.0/12
                 --tls-cert-file=tls.crt --tls-private-key-file=tls.key
                 --token-auth-file=tokens.csv --authorization-mode=RBAC
                 --service-account-issuer=https://localhost
                 --service-account-key-file=tls.pub --service-account-signing-key-file=tls.key
                 --feature-gates=WatchList=false
                 --audit-policy-file=audit.json --audit-log-path=audit.log --audit-log-maxsize=4000",
                self.port
            ),
            _ => "--kubeconfig=admin.kubeconfig --secure-port=0 --leader-elect=false
                  --kube-api-qps=200 --kube-api-burst=400"
                .to_owned(),
        };
        let for_pods = match (name, &self.node) {
            (ETCD, _) => String::new(),
            // With its admission plugin, a Pod needs a controller that is not run.
            (API_SERVER, None) => "--bind-address=127.0.0.1 --advertise-address=127.0.0.1
                --endpoint-reconciler-type=none --disable-admission-plugins=ServiceAccount"
                .to_owned(),
            (API_SERVER, Some(address)) => {
                format!(
                    "--advertise-address={address} --kubelet-preferred-address-types=InternalIP"
                )
            }
            (_, None) => format!("--controllers={}", self.controllers),
            (_, Some(_)) => "--root-ca-file=ca.crt".to_owned(),
        };
        let extra = self.flags.iter().filter(|_| name == API_SERVER).cloned();
        format!("{flags} {for_pods}").split_whitespace().map(str::to_owned).chain(extra).collect()
    }
}

/// Writes a CA and a serving certificate for loopback and any node, and returns the CA.
fn write_keys(folder: &Path, node: Option<&str>) -> anyhow::Result<String> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "pintle-local-ca");
    let new_key = || KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256);
    let (authority, key) = (CertifiedIssuer::self_signed(authority, new_key()?)?, new_key()?);
    // Pods reach the server at the first address of the Services' range.
    let for_pods = node.into_iter().flat_map(|address| [address, "10.96.0.1"]);
    let names: Vec<_> =
        ["127.0.0.1", "localhost"].into_iter().chain(for_pods).map(Into::into).collect();
    let serving = CertificateParams::new(names)?.signed_by(&key, &authority)?;
    fs::write(folder.join("ca.crt"), authority.pem())?;
    fs::write(folder.join("tls.crt"), serving.pem())?;
    fs::write(folder.join("tls.key"), key.serialize_pem())?;
    fs::write(folder.join("tls.pub"), key.public_key_pem())?;
    Ok(authority.pem())
}
