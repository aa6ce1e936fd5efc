//! An API server that fails or throttles some requests, and answers the rest.

use crate::proxy::{Fault, Proxy};
use crate::{behind_proxy, cluster, config_map, object, puppet, warning};
use pintle_tests::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

fn service(port: u16) -> Value {
    let mut service = object("v1", "Service", "web");
    service["spec"]["ports"] = json!([{"port": port}]);
    service
}

fn wait_for_value(api: &Api, name: &str, value: &str) -> Value {
    api.wait("ConfigMap", name, |map| map["data"]["value"] == value)
}

#[test]
fn a_kind_that_is_unavailable_holds_only_what_is_new_after_it() {
    for (code, lists_too) in [(503, false), (500, false), (503, true)] {
        let api = cluster().namespace("unavailable");
        let script = |port: u16, value: &str| {
            let first = [service(port), config_map("beside", value)].map(|it| json!({"child": it}));
            let later = [config_map("after", value), config_map("same", "1")]
                .map(|it| json!({"child": it}));
            api.apply(&puppet("p", [&first[..], &[json!("wave")], &later].concat().into()))
        };
        script(80, "1");
        let (proxy, _host) = behind_proxy(&api, |_| {});
        let same = wait_for_value(&api, "same", "1");
        proxy.set_rule(move |request| {
            let is_struck = lists_too || !request.target.name.is_empty();
            (request.target.resource == "services" && is_struck).then_some(code)
        });
        if lists_too {
            proxy.upset_all_watches(crate::proxy::Upset::Drop);
        }
        script(81, "2");
        warning(
            &api,
            "p",
            if lists_too { "Service (v1) cannot be listed" } else { "writing Service" },
        );

        script(81, "3");
        wait_for_value(&api, "beside", "3");
        api.delete("ConfigMap", "same");
        api.wait("ConfigMap", "same", |new| new["metadata"]["uid"] != same["metadata"]["uid"]);
        assert_eq!(api.get("ConfigMap", "after")["data"]["value"], "1");
        proxy.set_rule(|_| None);
        wait_for_value(&api, "after", "3");
    }
}

#[test]
fn a_parent_that_reads_a_kind_in_an_outage_gets_repairs_and_nothing_new() {
    let api = cluster().namespace("uncertain");
    let (read, same) =
        (json!({"list": {"kind": "Service"}}), json!({"child": config_map("same", "1")}));
    api.apply(&puppet("p", json!([read, same, {"child": config_map("old", "1")}])));
    let (proxy, _host) = behind_proxy(&api, |_| {});
    let first = ["same", "old"].map(|name| wait_for_value(&api, name, "1"));
    proxy.set_rule(|request| (request.target.resource == "services").then_some(503));
    proxy.upset_all_watches(crate::proxy::Upset::Drop);
    warning(&api, "p", "Service (v1) cannot be listed");

    api.apply(&puppet("p", json!([read, {"child": config_map("new", "1")}, "wave", same, {"status": {"phase": "Ready"}}])));
    api.delete("ConfigMap", "same");
    api.wait("ConfigMap", "same", |new| new["metadata"]["uid"] != first[0]["metadata"]["uid"]);
    consistently("nothing else is written", Duration::from_secs(2), || {
        let found = ["new", "old"].map(|name| api.find("ConfigMap", name).is_some());
        found == [false, true] && api.get("Puppet", "p")["status"].is_null()
    });
    proxy.set_rule(|_| None);
    api.wait("Puppet", "p", |parent| parent["status"]["phase"] == "Ready");
    assert!(api.find("ConfigMap", "old").is_none());
}

#[test]
fn a_list_finishes_though_one_page_in_five_is_throttled() {
    let api = cluster().namespace("paged");
    (0..40).for_each(|n| _ = api.apply(&config_map(&format!("bystander-{n}"), "")));
    api.apply(&puppet("p", json!([{"child": config_map("child", "1")}])));
    let mut pages = 0;
    let _running = behind_proxy(&api, |proxy| {
        proxy.set_rule(move |request| {
            if request.target.resource != "configmaps" || !request.uri.contains("limit=250") {
                return None;
            }
            request.uri = request.uri.replace("limit=250", "limit=2");
            pages += 1;
            (pages % 5 == 0).then_some(429)
        })
    });
    wait_for_value(&api, "child", "1");
}

#[test]
fn nothing_is_sent_again_before_its_retry_after() {
    let (api, asked) = (cluster().namespace("throttled"), Arc::new(AtomicUsize::new(0)));
    let script = |value: &str| {
        api.apply(&puppet(
            "p",
            json!([{"child": service(80)}, {"child": config_map("beside", value)}]),
        ))
    };
    script("1");
    let counted = asked.clone();
    let _running = behind_proxy(&api, |proxy| {
        proxy.state().retry_after = Some(300);
        proxy.set_rule(move |request| {
            (request.target.name == "web").then(|| counted.fetch_add(1, Relaxed)).map(|_| 429)
        })
    });
    warning(&api, "p", "429");
    for value in ["2", "3"] {
        script(value);
        wait_for_value(&api, "beside", value);
    }
    assert_eq!(asked.load(Relaxed), 1);
}

#[test]
fn a_parents_health_is_noted_though_the_first_try_is_refused() {
    let api = cluster().namespace("unnoted");
    let (proxy, _host) = behind_proxy(&api, |_| {});
    for code in [409, 403, 500] {
        let (name, mut refusal) = (format!("p-{code}"), Some(code));
        proxy.set_rule(move |request| {
            refusal.take_if(|_| request.is_write() && request.target.resource == "puppets")
        });
        api.apply(&puppet(&name, json!([])));
        api.wait("Puppet", &name, |it| {
            it["metadata"]["annotations"]["pintle.dev/health"] == "Ready/1"
        });
    }
}

/// Serves a parent with one child, gives it these steps, and holds the write that follows.
fn hold_write_for(api: &Api, steps: Value) -> (Proxy, Host) {
    api.apply(&puppet("p", json!([{"child": config_map("child", "1")}])));
    let (proxy, host) = behind_proxy(api, |_| {});
    wait_for_value(api, "child", "1");
    // The hold takes the next write, which must not be the parent's health.
    host.settle();
    proxy.state().lines[1].push_back((0, Fault::Hold));
    api.apply(&puppet("p", steps));
    eventually("the write is under way", || proxy.is_holding());
    (proxy, host)
}

#[test]
fn a_delete_spares_an_object_that_has_changed_since_it_was_planned() {
    let api = cluster().namespace("guarded");
    let (proxy, _host) = hold_write_for(&api, json!([]));
    api.patch(
        "ConfigMap",
        "child",
        &json!({"metadata": {"labels": {"pintle.dev/retain": "true"}}}),
    );
    proxy.release();
    let answer = || proxy.state().written.iter().find(|it| it.method == "DELETE").map(|it| it.code);
    assert_eq!(eventually_some("the delete is answered", answer), 409);
    assert!(api.find("ConfigMap", "child").is_some());
}

#[test]
fn a_plugin_is_not_called_suspended_while_a_write_is_under_way() {
    let api = cluster().namespace("suspending");
    let (proxy, host) = hold_write_for(&api, json!([{"child": config_map("child", "2")}]));
    host.set_spec("puppet", &json!({"suspend": true}));
    let suspended = "while spec.suspend is set";
    consistently("it is not yet suspended", Duration::from_secs(3), || {
        !host.log().contains(suspended)
    });
    proxy.release();
    host.wait_for_log(suspended);
    assert_eq!(api.get("ConfigMap", "child")["data"]["value"], "2");
}
