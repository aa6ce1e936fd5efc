//! A `pintle run` with a bundle folder and an identity of its own.

use crate::audit::{self, Request};
use crate::control_plane::{ControlPlane, User};
use crate::locate::{pintle, plugin, repo};
use crate::must;
use crate::process::{Process, Scratch};
use crate::wait::{PATIENCE, poll};
use serde_json::{Value, json};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

/// How long a host must make no write to count as silent.
const QUIET: Duration = Duration::from_secs(2);

/// A running host, killed on drop. A failing test prints the end of its log.
///
/// It derefs to its [`Process`], which has `kill`, `freeze`, `thaw`, `terminate` and `log`.
pub struct Host {
    process: Process,
    command: Command,
    user: User,
    audit_log: PathBuf,
    bundle: Bundle,
}

pub struct HostBuilder<'a> {
    cluster: &'a ControlPlane,
    command: Command,
    user: Option<User>,
    server: String,
    bundle: Bundle,
}

impl<'a> HostBuilder<'a> {
    pub(crate) fn new(cluster: &'a ControlPlane) -> Self {
        let bundle = Bundle(must(Scratch::new()));
        must(fs::create_dir(bundle.path()));
        let mut command = pintle();
        command.args(["run", "--plugins"]).arg(bundle.path());
        Self { cluster, command, user: None, server: cluster.url(), bundle }
    }

    /// Adds a built plugin to the bundle, with no Plugin file.
    #[track_caller]
    pub fn plugin(self, name: &str) -> Self {
        self.bundle.add(name);
        self
    }

    /// Adds a built plugin with the Plugin file that it ships with.
    #[track_caller]
    pub fn product(self, name: &str) -> Self {
        let file = format!("{name}.yaml");
        self.plugin(name).file(&file, &must(fs::read(repo().join("deploy/plugins").join(&file))))
    }

    /// Adds the Plugin file with this `spec`, such as `{"config": {…}}`.
    pub fn spec(self, name: &str, spec: &Value) -> Self {
        self.bundle.set_spec(name, spec);
        self
    }

    /// Adds any file to the bundle.
    pub fn file(self, name: &str, content: &[u8]) -> Self {
        self.bundle.write(name, content);
        self
    }

    /// Adds a namespace to those that it watches. With none, it watches all.
    pub fn namespace(self, namespace: &str) -> Self {
        self.args(["--namespace", namespace])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Runs as this user and not as a new administrator.
    pub fn user(self, user: User) -> Self {
        Self { user: Some(user), ..self }
    }

    /// Reaches the API server through a proxy at this URL.
    pub fn server(self, url: &str) -> Self {
        Self { server: url.to_owned(), ..self }
    }

    /// Starts the host, and does not wait for it.
    #[track_caller]
    pub fn start(mut self) -> Host {
        let user = self.user.take().unwrap_or_else(|| self.cluster.user());
        let kubeconfig = self.bundle.0.join("kubeconfig");
        must(fs::write(&kubeconfig, self.cluster.kubeconfig_for(&user, &self.server).to_string()));
        self.env("KUBECONFIG", kubeconfig).spawn(user)
    }

    #[track_caller]
    fn spawn(self, user: User) -> Host {
        let Self { cluster, mut command, bundle, .. } = self;
        let process = must(Process::spawn(&mut command, &bundle.log()));
        Host { process, command, user, audit_log: cluster.audit_log(), bundle }
    }
}

impl Host {
    /// Starts a command that runs a host in a way of its own, with this user's credentials.
    #[track_caller]
    pub fn from_command(cluster: &ControlPlane, command: Command, user: User) -> Self {
        HostBuilder { command, ..HostBuilder::new(cluster) }.spawn(user)
    }

    /// Kills the host if it runs, and starts it as before. The log and the requests carry on.
    #[track_caller]
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = must(Process::spawn(&mut self.command, &self.bundle.log()));
    }

    pub fn user(&self) -> &User {
        &self.user
    }

    /// The folder that the host watches.
    pub fn bundle(&self) -> PathBuf {
        self.bundle.path()
    }

    /// Replaces the Plugin file with one of this `spec`.
    pub fn set_spec(&self, name: &str, spec: &Value) {
        self.bundle.set_spec(name, spec);
    }

    /// Replaces a file of the bundle in one step.
    pub fn write_file(&self, name: &str, content: &[u8]) {
        self.bundle.write(name, content);
    }

    /// Waits until the log holds `text`, and returns that line.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        let line = || self.log().lines().find(|line| line.contains(text)).map(str::to_owned);
        poll(PATIENCE, || (!self.is_running() || line().is_some()).then_some(()));
        let Some(line) = line() else { panic!("the host never logged {text:?}") };
        line
    }

    /// All that the host has asked of the API server, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        audit::requests(&self.audit_log, &self.user.name)
    }

    /// The requests for which [`Request::is_write`] holds, refused ones too.
    pub fn all_writes(&self) -> Vec<Request> {
        self.requests().into_iter().filter(Request::is_write).collect()
    }

    /// Those that the plugins have brought about.
    pub fn writes(&self) -> Vec<Request> {
        self.all_writes().into_iter().filter(|write| !write.is_bookkeeping()).collect()
    }

    /// Waits until the host has made no write for two seconds, and returns its [`Self::writes`].
    #[track_caller]
    pub fn settle(&self) -> Vec<Request> {
        let (mut count, mut since) = (0, Instant::now());
        let settled = poll(PATIENCE, || {
            let writes = self.all_writes();
            if writes.len() != count {
                (count, since) = (writes.len(), Instant::now());
            }
            (since.elapsed() >= QUIET).then_some(writes)
        });
        assert!(self.is_running(), "the host has exited");
        let Some(mut writes) = settled else {
            panic!(
                "the host keeps writing:\n{}",
                lines(&self.all_writes()[count.saturating_sub(10)..])
            )
        };
        writes.retain(|write| !write.is_bookkeeping());
        writes
    }

    /// Asserts that the host, once settled, stays running and makes no further write.
    #[track_caller]
    pub fn assert_silent(&self) {
        self.assert_no_writes_since(self.settle().len());
    }

    /// Asserts that the host has made, and now makes, no write beyond its first `count`.
    #[track_caller]
    pub fn assert_no_writes_since(&self, count: usize) {
        let later = self.settle().split_off(count);
        assert!(later.is_empty(), "the host should be silent, but wrote:\n{}", lines(&later));
    }
}

impl std::ops::Deref for Host {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- log of the host {} ---\n{}", self.user.name, self.tail(60));
        }
    }
}

/// The bundle folder, with the host's other files beside it.
struct Bundle(Scratch);

impl Bundle {
    fn path(&self) -> PathBuf {
        self.0.join("plugins")
    }

    fn log(&self) -> PathBuf {
        self.0.join("host.log")
    }

    #[track_caller]
    fn add(&self, name: &str) {
        self.write(format!("{name}.wasm"), &must(fs::read(plugin(name))));
    }

    fn set_spec(&self, name: &str, spec: &Value) {
        let file = json!({
            "apiVersion": "pintle.dev/v1alpha1",
            "kind": "Plugin",
            "metadata": {"name": name},
            "spec": spec,
        });
        self.write(format!("{name}.yaml"), file.to_string().as_bytes());
    }

    fn write(&self, name: impl AsRef<Path>, content: &[u8]) {
        let draft = self.0.join("draft");
        must(fs::write(&draft, content));
        must(fs::rename(draft, self.path().join(name)));
    }
}

fn lines(requests: &[Request]) -> String {
    requests.iter().map(|request| format!("  {request}\n")).collect()
}
