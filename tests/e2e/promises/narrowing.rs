//! What does not concern a plugin costs the host no call, and if it is a Pod, no watch event.

use pintle_tests::eventually;

use super::*;

fn pod(name: &str, labels: Value) -> Value {
    let spec = json!({"containers": [{"name": "main", "image": "example/main:1"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}, "spec": spec})
}

#[test]
fn pods_are_watched_by_the_labels_that_lists_ask_for() {
    let stage = Stage::with("narrowed", &json!({"config": {"stateful": true}}));
    let api = &stage.api;
    for name in ["a", "b", "c"] {
        api.apply(&pod(name, json!({"app": "db", "member": name})));
        let list =
            json!({"as": "pods", "kind": "Pod", "selector": format!("app=db,member={name}")});
        let steps = json!([{"list": list}, {"child": map(name, "$pods/0/metadata/name|none")}]);
        stage.parent("Puppet", name, json!({"steps": steps}));
        stage.holds(name, name);
    }
    let selectors = || {
        let requests = stage.host.requests().into_iter();
        let watches = requests.filter(|it| it.verb == "watch" && it.resource == "pods");
        let selector =
            |uri: &str| Some(uri.split_once("labelSelector=")?.1.split('&').next()?.into());
        watches.map(|it| selector(&it.uri).unwrap_or_default()).collect::<Vec<String>>()
    };
    eventually("the third parent shares the second's watch", || {
        selectors() == ["app%3Ddb%2Cmember%3Da", "app%3Ddb%2Cmember"]
    });

    for name in ["a", "c"] {
        api.patch("Pod", name, &json!({"metadata": {"labels": {"app": "web"}}}));
        stage.holds(name, "none");
    }
    api.patch("Pod", "c", &json!({"metadata": {"labels": {"app": "db"}}}));
    stage.holds("c", "c");

    // A Pod that no narrowed watch has is still there.
    let get = json!({"as": "pod", "kind": "Pod", "name": "a"});
    stage.script(json!([{"get": get}, {"child": map("got", "$pod/metadata/labels/app|none")}]));
    stage.holds("got", "web");
}

#[test]
fn a_guest_with_opt_in_is_called_only_for_who_asks_and_withdraws_when_they_stop() {
    const INVITE: &str = "test.example/invite";
    let config = json!({"config": {"invited": true, "readNamespaces": true}});
    let Stage { api, mut host } = Stage::with("opt-in", &config);
    let account = |name: &str, metadata: Value| {
        let account =
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}});
        api.apply(&with(account, json!({"metadata": metadata})))
    };
    let visited = |name: &str, wanted: bool| {
        api.wait("ServiceAccount", name, |it| {
            it["automountServiceAccountToken"].is_null() != wanted
        })
    };
    let invite = |kind: &str, name: &str, value: Value| {
        api.patch(kind, name, &json!({"metadata": {"annotations": {INVITE: value}}}))
    };
    account("plain", json!({"annotations": {"test.example/other": "yes"}}));
    account("labelled", json!({"labels": {INVITE: "yes"}}));
    account("annotated", json!({"annotations": {INVITE: "yes"}}));
    visited("labelled", true);
    visited("annotated", true);
    host.settle();
    assert!(host.log().contains("invited to labelled") && !host.log().contains("invited to plain"));

    invite("Namespace", api.namespace(), "yes".into());
    visited("plain", true);
    invite("Namespace", api.namespace(), Value::Null);
    visited("plain", false);

    host.kill();
    invite("ServiceAccount", "annotated", Value::Null);
    host.restart();
    visited("annotated", false);

    invite("ServiceAccount", "plain", "with a child".into());
    eventually("the child is refused", || host.log().contains("with optIn can have no child"));
}
