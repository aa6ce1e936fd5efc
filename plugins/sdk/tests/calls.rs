//! What the SDK does around a plugin's own function.

use std::cell::Cell;

use pintle_sdk::build::{container, deployment, meta};
use pintle_sdk::k8s::api::core::v1::{ConfigMap, Node, Secret};
use pintle_sdk::prelude::*;
use pintle_sdk::{Refusal, Source, Write, selector};

#[test]
fn a_built_in_kind_knows_its_scope() {
    assert_eq!(Node::KIND, Kind::new("v1", "Node", "nodes").cluster_scoped());
    assert_eq!(Secret::KIND, Kind::new("v1", "Secret", "secrets"));
    assert_eq!(Node::KIND, Node::kind());
}

#[test]
fn the_last_wave_follows_those_that_are_asked_for_later() {
    let [first, service, workload] = ["first", "service", "workload"].map(ObjectRef::to::<Secret>);
    let mut desired = Desired::default();
    desired.keep(first.clone());
    desired.in_last_wave(|last| last.keep(service.clone()));
    desired.next_wave();
    desired.keep(workload.clone());
    let order = [Write::Keep(first), Write::NextWave, Write::Keep(workload), Write::Keep(service)];
    assert_eq!(desired.writes(), order);
}

#[test]
fn a_guard_runs_whether_or_not_the_parent_fits_its_type() {
    let plugin = plugin(|controller| {
        controller.guard(|parent, _| match parent.spec_text("state").as_deref() {
            Some("off") => Err(Halt::Paused),
            _ => Ok(()),
        })
    });
    for (parent, outcome) in [
        (json!({"spec": {"state": "off"}}), "paused"),
        (json!({"spec": {"state": "off"}, "data": 1}), "paused"),
        (json!({"spec": {"state": 1}, "data": 1}), "data: invalid type"),
        (json!({"spec": null}), "complete"),
    ] {
        let (_, ended) = plugin.reconcile("main", parent.to_string().as_bytes(), &World::default());
        let ended = ended.map_or_else(|halt| halt.to_string(), |_| "complete".into());
        assert!(ended.starts_with(outcome), "{parent}: {ended}");
    }
}

#[test]
fn a_guard_gives_a_parent_up_and_takes_only_our_conditions_off_it() {
    let plugin = plugin(|controller| {
        controller.reports_readiness().guard(|parent, _| match parent.is_being_deleted() {
            true => Err(Halt::Paused),
            false => Err(parent.give_up()),
        })
    });
    let ready = |reason| json!({"type": "Ready", "status": "True", "reason": reason});
    let cleared = Write::Status(json!({"conditions": null}).to_string().into());
    for (metadata, reason, writes) in [
        (json!({}), "Reconciled", &[Write::GiveUp, cleared][..]),
        (json!({}), "Theirs", &[Write::GiveUp]),
        (json!({"deletionTimestamp": "2030-01-01T00:00:00Z"}), "Reconciled", &[]),
    ] {
        let parent = json!({"metadata": metadata, "status": {"conditions": [ready(reason)]}});
        let (desired, ended) =
            plugin.reconcile("main", parent.to_string().as_bytes(), &World::default());
        assert_eq!((desired.writes(), ended.err()), (writes, Some(Halt::Paused)), "{parent}");
    }
}

#[test]
fn only_a_controller_that_says_so_writes_status_beside_a_refusal() {
    for (plugin, asked) in
        [(plugin(|plain| plain), false), (plugin(Controller::status_despite_refusals), true)]
    {
        let world = World::default();
        drop(plugin.reconcile("main", b"{}", &world));
        assert_eq!(world.asked_for_refusals.get(), asked);
    }
}

#[test]
fn a_need_is_in_place_once_it_has_every_wanted_entry() {
    let wanted = meta("web").config_map([("a", "1")]);
    for (live, in_place) in [
        (None, false),
        (Some(json!({})), false),
        (Some(json!({"data": {"a": "0"}})), false),
        (Some(json!({"data": {"a": "1", "b": "2"}})), true),
    ] {
        let world = World { live, ..World::default() };
        let observed = Observed::new(&world, None);
        assert_eq!(observed.is_in_place(&wanted), Ok(in_place), "{:?}", world.live);
        assert_eq!(observed.is_in_place(&meta("web").service_account()), Ok(world.live.is_some()));
    }
}

#[test]
fn a_workload_keeps_its_live_selector_and_its_pods_get_both() {
    let live = Some(json!({"spec": {"selector": {"matchLabels": {"old": "yes"}}}}));
    let web = deployment(meta("web").selected_by([("app", "web")]));
    let mut web = web.container(container("web", "web")).build().unwrap();
    selector::keep_live(&mut web, &Observed::new(&World { live, ..World::default() }, None))
        .unwrap();
    let spec = &json!(web)["spec"];
    assert_eq!(spec["selector"], json!({"matchLabels": {"old": "yes"}}));
    assert_eq!(spec["template"]["metadata"]["labels"], json!({"app": "web", "old": "yes"}));
}

fn plugin(set_up: fn(Controller) -> Controller) -> Plugin {
    let controller = Controller::new("main", |_: &ConfigMap, _, desired| Ok(desired.complete()));
    Plugin::new("test", "1.0.0").controller(set_up(controller))
}

/// A cluster in which every name stands for the same object, or for none.
#[derive(Default)]
struct World {
    live: Option<Value>,
    asked_for_refusals: Cell<bool>,
}

impl Source for World {
    fn get(&self, _: &ObjectRef, _: &[&str]) -> Option<Vec<u8>> {
        self.live.as_ref().map(|live| live.to_string().into_bytes())
    }
    fn refusals(&self) -> Vec<Refusal> {
        self.asked_for_refusals.set(true);
        Vec::new()
    }
    fn list(&self, _: Kind, _: Option<&str>, _: &str, _: &[&str]) -> Vec<Vec<u8>> {
        Vec::new()
    }
    fn contributed(&self, _: &ObjectRef) -> Option<Vec<u8>> {
        None
    }
    fn availability(&self, _: Kind) -> Availability {
        Availability::Available
    }
    fn allows(&self, _: &ObjectRef, _: &str, _: &ObjectRef) -> bool {
        false
    }
    fn config(&self) -> Vec<u8> {
        Vec::new()
    }
    fn host_namespace(&self) -> String {
        String::new()
    }
    fn watched_namespaces(&self) -> Vec<String> {
        Vec::new()
    }
    fn now(&self) -> u64 {
        0
    }
    fn random(&self, _: u32) -> Vec<u8> {
        Vec::new()
    }
}
