//! A control plane, a proxy, and one host with all plugins behind it.

use super::cast::Role;
use super::chapter::{Chapter, Returning, wipe};
use super::judge::Place;
use super::world::World;
use crate::proxy::Proxy;
use crate::secrets::{MARKER, assert_hidden};
use crate::{object, setting};
use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::*;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

pub const HOME: &str = "pintle-system";
const RBAC: &str = "rbac.authorization.k8s.io/v1";
/// Longer than the first steps of the host's backoff.
const QUIET: Duration = Duration::from_millis(1200);

pub struct Stage {
    // Before the host, which it may still be killing.
    pub proxy: Proxy,
    host: Arc<Mutex<Option<Host>>>,
    /// Whom the kubeconfig of the other cluster is for.
    remote: User,
    pub cast: Vec<Role>,
    /// The paths that list the kinds which anyone has written.
    pub collections: BTreeSet<String>,
    pub returning: Vec<Returning>,
    /// The values that Secrets have had.
    pub secrets: Vec<(Place, BTreeSet<String>)>,
    /// The logs of the hosts that are gone.
    log: String,
    swapped: bool,
    /// Whether a swap replaces the components too, each of which must then be compiled.
    swaps_components: bool,
    /// When something last happened, with the counts of requests and of CPU ticks then.
    stirred: (Instant, (usize, Duration)),
    pub cluster: ControlPlane,
}

impl Stage {
    pub fn new(swaps_components: bool) -> Self {
        let (cluster, mut cast) = (ControlPlane::start(), Role::all());
        let api = cluster.api();
        cast.iter().flat_map(|role| &role.crds).for_each(|crd| _ = api.apply(crd));
        cluster.refresh_collector();
        api.apply(&object("v1", "Namespace", HOME));
        let mut binding = object(RBAC, "ClusterRoleBinding", "host");
        binding["roleRef"] = json!({"kind": "ClusterRole", "name": "host"});
        binding["subjects"] =
            json!([{"kind": "ServiceAccount", "name": "host", "namespace": HOME}]);
        api.as_manager("administrator").apply(&binding);
        // A host that waits for its compiler would pass for one at rest.
        for (role, second) in cast.iter().flat_map(|role| [(role, false), (role, swaps_components)])
        {
            let file = cluster.folder().join("plugin.wasm");
            std::fs::write(&file, component(role, second)).unwrap();
            output(pintle().args(["compile", "--cache-dir"]).arg(cache_dir()).arg(file));
        }

        let host = Arc::new(Mutex::new(None::<Host>));
        let victim = host.clone();
        let kill = move || victim.lock().unwrap().iter_mut().for_each(Host::restart);
        let (proxy, remote) = (Proxy::start(&cluster, setting("SEED", 1), kill), cluster.user());
        let kubeconfig = cluster.kubeconfig_for(&remote, &proxy.secure_url).to_string();
        let objects = cast.iter_mut().flat_map(|role| &mut role.objects);
        let values = objects.filter_map(|it| it.pointer_mut("/stringData/value"));
        values.filter(|it| *it == "$kubeconfig").for_each(|it| *it = kubeconfig.as_str().into());
        let stage = Self {
            proxy,
            remote,
            collections: BTreeSet::new(),
            returning: Vec::new(),
            secrets: Vec::new(),
            log: String::new(),
            swapped: false,
            stirred: (Instant::now(), Default::default()),
            swaps_components,
            host,
            cast,
            cluster,
        };
        stage.allow(&["*".into()]);
        stage
    }

    /// Gives the host every right to these resources, and none to any other.
    pub fn allow(&self, resources: &[String]) {
        let mut role = object(RBAC, "ClusterRole", "host");
        role["rules"] = json!([
            {"apiGroups": ["*"], "resources": resources, "verbs": ["*"]},
            {"nonResourceURLs": ["*"], "verbs": ["*"]},
        ]);
        self.cluster.api().as_manager("administrator").apply(&role);
    }

    /// Clears away the last telling, and starts a host with the first revisions.
    pub fn reset(&mut self) {
        self.stop_host();
        let world = self.world().unwrap();
        wipe(self.cluster.api(), &world);
        // With its records, the host would start from the last telling's revisions.
        let home = self.cluster.api().within(HOME);
        home.request("DELETE", &home.path("ConfigMap", "").unwrap(), None).unwrap();
        self.swapped = false;
        self.start_host();
    }

    /// Returns the world as it was.
    pub fn begin(&mut self, chapter: Chapter) -> World {
        let before = self.world().unwrap();
        chapter.act(self, &before);
        self.stirred.0 = Instant::now();
        before
    }

    pub fn world(&mut self) -> Result<World, ApiError> {
        self.collections.extend(self.proxy.state().written.iter().map(|it| it.target.collection()));
        let mut world = World::read(self.cluster.api(), &self.collections)?;
        world.0.retain(|_, object| object["metadata"]["namespace"] != HOME);
        Ok(world)
    }

    /// Lets the other controllers and the users work. Returns the world if they had nothing to do.
    pub fn tend(&mut self) -> Option<World> {
        assert!(self.host().as_ref().is_some_and(|host| host.is_running()), "the host has exited");
        let waiting = self.returning.len();
        self.returning.retain(|object| !object.comes_back());
        let world = self.world().ok();
        let world =
            world.filter(|it| !it.tend(self.cluster.api()) && waiting == self.returning.len());
        if world.is_none() {
            self.stirred.0 = Instant::now();
        }
        world
    }

    /// Whether the chapter is over, and the host has done nothing for a while. A host that only
    /// waits for a processor is not at rest, so a slow machine takes longer and no more.
    pub fn is_at_rest(&mut self, chapter: Chapter) -> bool {
        let since = self.stirred.0.elapsed();
        let is_over = self.tend().is_some_and(|world| chapter.unfinished(self, &world).is_none());
        let pid = self.host().as_ref().map(|host| host.pid());
        let usage = pid.and_then(|pid| Usage::of(pid).ok()).unwrap_or_default();
        let state = self.proxy.state();
        let (requests, cpu) = self.stirred.1;
        let computed = usage.cpu.abs_diff(cpu) > Duration::from_millis(30);
        if !is_over || usage.busy || computed || state.open > 0 || state.requests != requests {
            self.stirred = (Instant::now(), (state.requests, usage.cpu));
            return false;
        }
        since >= QUIET
    }

    /// Why [`Self::is_at_rest`] does not hold.
    pub fn unrest(&mut self, chapter: Chapter) -> String {
        let world = self.world().unwrap();
        chapter.unfinished(self, &world).unwrap_or_else(|| {
            let state = self.proxy.state();
            let last = state.written.iter().rev().take(10);
            let last: Vec<_> =
                last.map(|it| format!("{} -> {}", it.target.path(), it.code)).collect();
            format!("the last writes are {last:#?}")
        })
    }

    pub fn host(&self) -> MutexGuard<'_, Option<Host>> {
        self.host.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub fn start_host(&mut self) {
        let mut slot = self.host();
        *slot = Some(self.builder().args(["--leader-elect=false"]).start());
    }

    pub fn stop_host(&mut self) {
        let host = self.host().take();
        host.into_iter().for_each(|host| self.retire(host));
    }

    pub fn retire(&mut self, host: Host) {
        host.kill();
        self.log += &host.log();
    }

    pub fn builder(&self) -> HostBuilder<'_> {
        let user = self.cluster.service_account(HOME, "host");
        let host =
            self.cluster.host().user(user).server(&self.proxy.url).env("POD_NAMESPACE", HOME);
        self.cast.iter().fold(host.args(["--log-level", "debug"]), |host, role| {
            let wasm = component(role, self.swapped && self.swaps_components);
            host.file(&format!("{}.wasm", role.plugin), &wasm)
                .spec(&role.plugin, &spec(role, self.swapped))
        })
    }

    pub fn swap(&mut self) {
        self.swapped = true;
        let host = self.host();
        let host = host.as_ref().unwrap();
        for role in &self.cast {
            host.set_spec(&role.plugin, &spec(role, true));
            if self.swaps_components {
                host.write_file(&format!("{}.wasm", role.plugin), &component(role, true));
            }
        }
    }

    /// Neither the marker, the other cluster's token nor any value of these keys may be in a log or an Event.
    pub fn assert_nothing_shows<'a>(&mut self, keys: impl Iterator<Item = &'a Place>) {
        self.stop_host();
        let (log, keys) = (std::mem::take(&mut self.log), keys.collect::<BTreeSet<_>>());
        let events = json!(self.cluster.api().within("").list("v1/Event")).to_string();
        let generated = self.secrets.drain(..).filter(|(place, _)| keys.contains(place));
        let values: BTreeSet<_> = generated.flat_map(|(_, values)| values).collect();
        assert!(!values.is_empty(), "the story generates no secret");
        let values = values.iter().map(|value| BASE64_STANDARD.decode(value).unwrap());
        for value in values.chain([MARKER.into(), self.remote.token.clone().into()]) {
            assert_hidden("the log", &log, &value);
            assert_hidden("an Event", &events, &value);
        }
        let crash =
            log.lines().find(|line| line.contains("panicked") || line.contains("please report"));
        assert!(crash.is_none(), "{crash:?}");
    }
}

/// A former manager makes a new revision even with no config.
fn spec(role: &Role, second: bool) -> Value {
    let mut spec = json!({"config": role.config, "remote": {"allow": ["127.0.0.1"]}, "trustedNamespaces": ["maps"]});
    if second {
        let change = json!({"config": role.swapped_config, "adoption": {"managers": ["nobody"]}});
        json_patch::merge(&mut spec, &change);
    }
    spec
}

/// The second version has one more custom section, and so another digest.
fn component(role: &Role, second: bool) -> Vec<u8> {
    let mut wasm = std::fs::read(plugin(&role.plugin)).unwrap();
    if second {
        wasm.extend(b"\x00\x07\x06second");
    }
    wasm
}
