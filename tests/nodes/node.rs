//! One node beside the tests' control plane: containerd, the kubelet, kube-proxy, CoreDNS and the
//! scheduler. It must run inside the [seal](crate::seal), where cgroups are read-only.

use crate::image::{self, Image};
use anyhow::{Context, bail, ensure};
use pintle_tests::*;
use std::env;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const NODE_ADDRESS: &str = "10.244.0.1";
const POD_NETWORK: &str = "10.244.0.0/24";
pub const CONTEXT: &str = "local";

/// Like a new disk, a volume of this class is root's until a Pod's `fsGroup` says otherwise.
pub const STANDARD_CLASS: &str = "standard";
/// Anyone may write to a volume of this class, as with some provisioners.
pub const WRITABLE_CLASS: &str = "writable";
/// Its volumes have room to grow, though nothing here resizes them.
pub const SMALL_CLASS: &str = "small";
/// Each class with its mode, size and count. A volume is never used twice.
const VOLUMES: [(&str, u32, &str, usize); 3] = [
    (STANDARD_CLASS, 0o755, "1Ti", 48),
    (WRITABLE_CLASS, 0o777, "1Ti", 8),
    (SMALL_CLASS, 0o755, "1Gi", 8),
];

pub struct Node {
    daemons: Vec<(&'static str, Process)>,
    plane: ControlPlane,
}

impl Node {
    /// Returns once Pods of these images can run.
    pub fn start(images: &[Image]) -> anyhow::Result<Self> {
        let mut node = Self { daemons: Vec::new(), plane: ControlPlane::for_node(NODE_ADDRESS)? };
        node.start_containerd()?;
        node.load(&image::pause())?;
        node.start_kubernetes()?;
        images.iter().try_for_each(|image| node.load(image))?;
        node.add_volumes()?;
        let api = node.plane.api();
        let is_ready = |it: Value| {
            let mut conditions = items(&it["status"]["conditions"]);
            conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
                && it["spec"]["taints"].is_null()
        };
        node.wait("the node is ready", || api.find("Node", "node").is_some_and(is_ready))?;
        Ok(node)
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.plane.kubeconfig()
    }

    /// The end of each daemon's log.
    pub fn tails(&self) -> String {
        let tail = |(name, daemon): &(_, Process)| format!("--- {name} ---\n{}", daemon.tail(10));
        self.daemons.iter().map(tail).collect()
    }

    fn start_containerd(&mut self) -> anyhow::Result<()> {
        let folder = self.plane.folder().to_owned();
        let bridge = json!({
            "type": "bridge",
            "bridge": "pods",
            "isDefaultGateway": true,
            "hairpinMode": true,
            "ipam": {"type": "host-local", "subnet": POD_NETWORK},
        });
        let network = json!({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]});
        fs::create_dir(folder.join("cni"))?;
        fs::write(folder.join("cni/pods.conflist"), network.to_string())?;
        let config = format!(
            r#"
            version = 2
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = {pause:?}
            disable_apparmor = true
            disable_cgroup = true
            restrict_oom_score_adj = true
            [plugins."io.containerd.grpc.v1.cri".cni]
            bin_dir = {plugins:?}
            conf_dir = {networks:?}
            "#,
            pause = image::PAUSE,
            plugins = runtime("usr/lib/cni"),
            networks = folder.join("cni"),
        );
        fs::write(folder.join("containerd.toml"), config)?;
        self.spawn("containerd", &runtime("usr/bin/containerd"), "--config=containerd.toml")?;
        self.wait("containerd answers", || ctr(&["version"]).is_ok())
    }

    fn start_kubernetes(&mut self) -> anyhow::Result<()> {
        let folder = self.plane.folder().to_owned();
        let kubelet = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
            "authorization": {"mode": "AlwaysAllow"},
            "clusterDNS": [NODE_ADDRESS],
            "clusterDomain": "cluster.local",
            "resolvConf": "",
            "makeIPTablesUtilChains": false,
            "volumePluginDir": folder.join("volume-plugins"),
            // How soon a changed ConfigMap reaches its volume.
            "syncFrequency": "10s",
            // It may not write cgroups or the kernel's settings.
            "featureGates": {"KubeletInUserNamespace": true},
            "cgroupsPerQOS": false,
            "enforceNodeAllocatable": [],
            // How full the machine is must evict no Pod and collect no image.
            "evictionHard": {"memory.available": "0%"},
            "imageGCHighThresholdPercent": 100,
            "localStorageCapacityIsolation": false,
            "failSwapOn": false,
        });
        fs::write(folder.join("kubelet.json"), kubelet.to_string())?;
        let zone = format!("kubeconfig admin.kubeconfig {CONTEXT}\npods insecure");
        let corefile = format!(". {{\nerrors\nkubernetes cluster.local {{\n{zone}\n}}\n}}\n");
        fs::write(folder.join("Corefile"), corefile)?;

        let kubelet = format!(
            "--config=kubelet.json --node-ip={NODE_ADDRESS}
             --node-labels=topology.kubernetes.io/zone=north"
        );
        // A zero leaves the kernel's setting alone.
        let proxy = format!(
            "--proxy-mode=nftables --cluster-cidr={POD_NETWORK} --oom-score-adj=0
             --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0
             --conntrack-tcp-timeout-close-wait=0"
        );
        let scheduler = "--secure-port=0 --leader-elect=false".to_owned();
        for (name, flags) in
            [("kubelet", kubelet), ("kube-proxy", proxy), ("kube-scheduler", scheduler)]
        {
            let flags = format!("--kubeconfig=admin.kubeconfig {flags}");
            self.spawn(name, &try_program(name)?, &flags)?;
        }
        self.spawn("coredns", &try_program("coredns")?, "-conf=Corefile")
    }

    fn spawn(&mut self, name: &'static str, program: &Path, flags: &str) -> anyhow::Result<()> {
        let folder = self.plane.folder();
        let inherited = env::var_os("PATH").unwrap_or_default();
        let own = [runtime("usr/bin"), runtime("usr/sbin")];
        let mut command = Command::new(program);
        command.args(flags.split_whitespace()).current_dir(folder);
        command.env("PATH", env::join_paths(own.into_iter().chain(env::split_paths(&inherited)))?);
        // For nft, which kube-proxy runs.
        let libraries = format!("usr/lib/{}-linux-gnu", env::consts::ARCH);
        command.env("LD_LIBRARY_PATH", runtime(&libraries));
        let log = folder.join(format!("{name}.log"));
        self.daemons.push((name, Process::spawn(&mut command, &log)?));
        Ok(())
    }

    fn wait(&self, what: &str, mut check: impl FnMut() -> bool) -> anyhow::Result<()> {
        let dead = || self.daemons.iter().find(|(_, daemon)| !daemon.is_running());
        let ended = poll(PATIENCE, || (dead().is_some() || check()).then_some(()));
        if let Some((name, daemon)) = dead() {
            bail!("{name} exited:\n{}", daemon.tail(20));
        }
        ended.with_context(|| format!("timed out waiting until {what}:\n{}", self.tails()))
    }

    fn load(&self, image: &Image) -> anyhow::Result<()> {
        let (name, folder) = (image.name, Scratch::new()?);
        eprintln!("Loading {name}");
        let archive = image.archive(&folder).with_context(|| format!("making {name}"))?;
        ctr(&["images", "import", &archive.to_string_lossy()])?;
        ensure!(
            ctr(&["images", "list", "--quiet"])?.lines().any(|line| line == name),
            "{} holds no image named {name}; tag the image so before you save it",
            archive.display()
        );
        Ok(())
    }

    fn add_volumes(&self) -> anyhow::Result<()> {
        let anywhere = json!({"key": "kubernetes.io/os", "operator": "Exists"});
        for (class, mode, size, count) in VOLUMES {
            for name in (0..count).map(|index| format!("{class}-{index}")) {
                let path = self.plane.folder().join("volumes").join(&name);
                fs::create_dir_all(&path)?;
                fs::set_permissions(&path, fs::Permissions::from_mode(mode))?;
                self.plane.api().try_apply(&json!({
                    "apiVersion": "v1",
                    "kind": "PersistentVolume",
                    "metadata": {"name": name},
                    "spec": {
                        "storageClassName": class,
                        "accessModes": ["ReadWriteOnce"],
                        "capacity": {"storage": size},
                        "local": {"path": path},
                        "nodeAffinity": {
                            "required": {"nodeSelectorTerms": [{"matchExpressions": [anywhere]}]},
                        },
                    },
                }))?;
            }
        }
        Ok(())
    }
}

/// A path among the Debian packages that `cargo xtask nodes` has unpacked.
pub fn runtime(path: &str) -> PathBuf {
    repo().join("target/tools/node").join(path)
}

pub fn ctr(arguments: &[&str]) -> anyhow::Result<String> {
    try_output(Command::new(runtime("usr/bin/ctr")).arg("--namespace=k8s.io").args(arguments))
}
