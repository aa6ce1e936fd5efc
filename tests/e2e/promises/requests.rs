//! The host speaks HTTP for a plugin: only where it may, and never with an error read as an answer.

use pintle_tests::{Server, consistently, eventually};
use std::time::Duration;

use super::*;

const PASSWORD: &str = "correct-Horse7";

fn stage(topic: &str) -> Stage {
    Stage::with(topic, &spec(&["127.0.0.1"]))
}

fn spec(allow: &[&str]) -> Value {
    json!({"config": {"outside": true}, "remote": {"allow": allow}})
}

impl Stage {
    /// Has `p` show in its status the reply that this step puts in `it`.
    fn show(&self, steps: &[Value]) {
        let parts = ["status", "body", "failed", "notAllowed"].map(|it| (it, format!("$it/{it}")));
        let reply: serde_json::Map<_, _> =
            parts.into_iter().map(|(k, v)| (k.into(), v.into())).collect();
        self.script([steps, &[json!({"status": reply})]].concat().into());
    }

    fn fetch(&self, call: Value) {
        self.show(&[json!({"fetch": ["it", call]})]);
    }

    /// Waits until this part of the reply holds these words, and returns the reply.
    #[track_caller]
    fn reply(&self, part: &str, words: &str) -> Value {
        let holds =
            |it: &Value| it["status"].get(part).is_some_and(|it| it.to_string().contains(words));
        self.api.wait("Puppet", "p", holds)["status"].take()
    }
}

#[test]
fn a_read_is_polled_and_only_a_changed_reply_is_written() {
    let (stage, server) = (stage("polls"), Server::plain());
    stage.fetch(json!({"url": server.url("/a?b=c"), "headers": {"x-colour": "blue"}}));
    eventually("it is asked", || !server.requests("GET /a?b=c ").is_empty());
    assert!(server.requests("")[0].contains("x-colour: blue"));
    // A call that is told `pending` leaves no status.
    assert!(stage.host.settle().is_empty());

    server.answer("/", "200 OK", "one");
    stage.reply("body", "one");
    let (asked, writes) = (server.requests("").len(), stage.host.settle().len());
    eventually("it is asked again", || server.requests("").len() > asked + 2);
    stage.host.assert_no_writes_since(writes);

    server.answer("/", "503 Busy", "two");
    assert_eq!(stage.reply("body", "two")["status"], 503);
    server.hang_up("/");
    assert_eq!(stage.reply("failed", "cannot reach")["body"], Value::Null);
    server.answer("/", "200 OK", &"x".repeat((1 << 20) + 1));
    stage.reply("failed", "MiB");

    let elsewhere = Server::plain();
    server.answer("/", &format!("307 Moved\r\nLocation: {}", elsewhere.url("/")), "");
    stage.reply("status", "307");
    assert!(elsewhere.requests("").is_empty());

    let stops: [&dyn Fn(); 2] =
        [&|| _ = stage.script(json!([])), &|| stage.api.delete("Puppet", "p")];
    for stop in stops {
        let asked = server.requests("GET /z").len();
        stage.fetch(json!({"url": server.url("/z")}));
        eventually("it is asked", || server.requests("GET /z").len() > asked);
        stop();
        stage.host.settle();
        let asked = server.requests("").len();
        consistently("it is asked no more", Duration::from_secs(2), || {
            server.requests("").len() == asked
        });
    }
}

#[test]
fn only_an_allowed_host_or_the_parents_own_pod_is_dialled() {
    let (stage, server) =
        (Stage::on(ControlPlane::with_workloads(), "dialled", &spec(&[])), Server::plain());
    server.answer("/", "200 OK", "hello");
    stage.fetch(json!({"url": server.url("/")}));
    stage.reply("notAllowed", "127.0.0.1 is not in the Plugin's spec.remote.allow");

    assert!(server.requests("").is_empty());
    drop(stage);

    let stage = Stage::on(ControlPlane::with_workloads(), "dialled", &spec(&["127.0.0.1"]));
    stage.api.apply(&stateful_set("theirs", 1, "1Gi"));
    let ask = |method: &str, pod: &str, path: &str| {
        let call = json!({"method": method, "url": format!("http://db:{}{path}", server.port), "pod": pod, "body": "q"});
        stage.show(&[
            json!({"child": stateful_set("db", 1, "1Gi")}),
            json!({"fetch": ["it", call]}),
        ]);
    };
    ask("POST", "theirs-0", "/query");
    ["theirs-0", "db-0"].iter().for_each(|name| _ = stage.start_pod(name));
    stage.reply("failed", "theirs-0 is not this parent's");
    ask("POST", "db-0", "/drop");
    stage.event("does not declare that a POST to /drop is free of effects");
    ask("DELETE", "db-0", "/query");
    stage.event("DELETE");
    assert!(server.requests("").is_empty());

    ask("POST", "db-0", "/query");
    stage.reply("body", "hello");
    let request = &server.requests("POST /query")[0];
    assert!(
        request.contains(&format!("host: db:{}", server.port)) && request.ends_with("\r\nq"),
        "{request}"
    );
}

#[test]
fn only_the_parents_own_service_is_asked_and_only_at_one_of_its_ports() {
    let stage = stage("services");
    let selecting = |name| with(service(name), json!({"spec": {"selector": {"app": "none"}}}));
    stage.api.apply(&selecting("theirs"));
    // This control plane has no controller that would make it.
    stage.api.apply(&json!({"apiVersion": "v1", "kind": "Endpoints", "metadata": {"name": "db"}}));
    for (name, port, cause) in [
        ("theirs", 80, "theirs is not this parent's"),
        ("bare", 80, "bare has no selector"),
        ("db", 81, "db has no port 81"),
        // This host is outside the cluster, so the API server's proxy looks for the Pods.
        ("db", 80, "no endpoints available for service"),
    ] {
        let call = json!({"url": format!("http://db:{port}/"), "service": name});
        let children = [selecting("db"), service("bare")].map(|it| json!({"child": it}));
        stage.show(&[&children[..], &[json!({"fetch": ["it", call]})]].concat());
        stage.reply("failed", cause);
    }
}

#[test]
fn the_host_shows_the_client_certificate_of_the_secret() {
    let cluster = ControlPlane::shared();
    let (stage, server) = (stage("client-certificate"), Server::mutual(cluster));
    let file = |name: &str| std::fs::read_to_string(cluster.folder().join(name)).unwrap();
    let login = |chain: &str, key: &str| {
        let data = json!({"ca.crt": file("ca.crt"), "tls.crt": chain, "tls.key": key});
        stage.api.apply(&with(secret("login", ""), json!({"stringData": data})))
    };
    server.answer("/", "200 OK", "in");
    login("", "");
    stage.fetch(json!({"url": server.url("/"), "credentials": "login"}));
    stage.reply("failed", "cannot reach");
    login(&file("ca.crt"), &file("tls.key"));
    stage.reply("failed", "are not a PEM pair");
    assert!(server.requests("").is_empty());

    login(&file("tls.crt"), &file("tls.key"));
    stage.reply("body", "in");
}

#[test]
fn the_host_signs_in_and_checks_the_certificate_with_a_secret_that_it_never_shows() {
    let (stage, server) = (stage("credentials"), Server::secure(ControlPlane::shared()));
    let authority =
        std::fs::read_to_string(ControlPlane::shared().folder().join("ca.crt")).unwrap();
    let login =
        |data: Value| stage.api.apply(&with(secret("login", ""), json!({"stringData": data})));
    let call = json!({"url": server.url("/"), "credentials": "login"});
    server.answer("/", "200 OK", "in");
    stage.fetch(call.clone());
    stage.reply("failed", "login does not exist");
    login(json!({"username": "me", "password": "pw\n"}));
    stage.reply("failed", "certificate");
    assert!(server.requests("").is_empty());

    login(json!({"username": "me", "password": "pw\n", "ca.crt": authority}));
    stage.reply("body", "in");
    assert!(server.requests("")[0].contains("authorization: Basic bWU6cHc=\r\n"));

    login(json!({"token": PASSWORD, "ca.crt": authority}));
    eventually("the token is used", || {
        server.requests("").concat().contains(&format!("Bearer {PASSWORD}"))
    });
    server.answer("/", "401 No", &format!("no such token: {PASSWORD}"));
    stage.script(json!([{"effect": ["go", with(call, json!({"method": "PUT"}))]}]));
    stage.event("no such token");
    assert!(!format!("{} {:?}", stage.host.log(), stage.api.events("p")).contains(PASSWORD));
}

#[test]
fn an_effect_is_tried_until_it_succeeds_then_not_again_and_holds_the_later_waves() {
    let (mut stage, server) = (stage("effects"), Server::plain());
    let made = || server.requests("POST /add").len();
    let script = |stage: &Stage, key: &str| {
        let effect =
            json!({"effect": [key, {"method": "POST", "url": server.url("/add"), "body": key}]});
        let read = json!({"get": {"as": "poke", "kind": "ConfigMap", "name": "poke"}});
        let after = json!({"child": with(map("after", key), json!({"data": {"poke": "$poke/data/value"}}))});
        let status =
            json!({"status": {"outcome": format!("${key}/status"), "code": "$refusals/0/code"}});
        stage.script(json!([read, {"outcome": key}, effect, "wave", after, status]));
    };
    server.answer("/", "500 Oops", "not now");
    script(&stage, "first");
    stage.event("not now");
    stage.reply("code", "500");
    eventually("it is tried again", || made() > 1);
    assert_eq!(stage.api.find("ConfigMap", "after"), None);

    server.answer("/", "201 Created", "");
    stage.holds("after", "first");
    stage.reply("outcome", "201");
    let before = made();
    stage.api.apply(&map("poke", "1"));
    stage.api.wait("ConfigMap", "after", |it| it["data"]["poke"] == "1");
    assert_eq!(made(), before);

    script(&stage, "second");
    stage.holds("after", "second");
    stage.host.settle();
    assert_eq!(made(), before + 1);
    stage.host.restart();
    eventually("a new host makes it again", || made() == before + 2);
}

#[test]
fn a_list_in_another_cluster_is_whole_or_a_failure() {
    /// More than two pages.
    const MANY: usize = 120;
    let (stage, other) = (stage("remote-list"), ControlPlane::with_workloads());
    let far = other.namespace("far");
    let add = |name: &str, role: &str| {
        far.apply(&with(map(name, name), json!({"metadata": {"labels": {"role": role}}})))
    };
    (0..MANY).for_each(|index| _ = add(&format!("n{index:03}"), "node"));
    add("other", "other");
    let sign_in = |user| {
        stage.api.apply(&secret("far", &other.kubeconfig_for(&user, &other.url()).to_string()))
    };
    let target = json!({"as": "it", "kind": "ConfigMap", "namespace": far.namespace(), "selector": "role=node", "fields": ["/data"]});
    stage.show(&[json!({"listRemote": ["far", target]})]);
    stage.reply("failed", "far has no key value");

    sign_in(other.user());
    let list = stage.reply("status", "200")["body"].take();
    assert_eq!(list.as_array().unwrap().len(), MANY);
    let metadata = json!({"namespace": far.namespace()});
    assert_eq!(list[MANY - 1], with(map("n119", "n119"), json!({"metadata": metadata})));
    add("new", "node");
    stage.reply("body", "new");

    sign_in(other.service_account(far.namespace(), "powerless"));
    assert_eq!(stage.reply("failed", "forbidden")["body"], Value::Null);
}
