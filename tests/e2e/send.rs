//! `send`: one object written to a second API server, and to nowhere that the Plugin does not allow.

use std::io::{ErrorKind, Read};
use std::net::{TcpListener, TcpStream};
use std::sync::LazyLock;

use pintle_cluster::remote::{self, SendError};
use pintle_tests::*;

static FAR: LazyLock<ControlPlane> = LazyLock::new(ControlPlane::start);

#[test]
fn writes_only_what_differs_and_keeps_the_keys_of_others() {
    let (far, user) = (FAR.namespace("differs"), FAR.user());
    let kubeconfig = FAR.kubeconfig_for(&user, &FAR.url());
    let sends = |data| send(&kubeconfig, &note(&far, data)).unwrap();

    assert!(sends(json!({"a": "1", "b": "next\u{85}line"})));
    assert_eq!(far.get("ConfigMap", "note")["data"]["b"], "next\u{85}line");
    far.patch("ConfigMap", "note", &json!({"data": {"theirs": "x"}}));
    assert!(!sends(json!({"a": "1", "b": "next\u{85}line"})));
    assert_eq!(FAR.requests(&user).iter().filter(|request| request.is_write()).count(), 1);

    assert!(sends(json!({"a": "1"})), "a key was dropped");
    far.patch("ConfigMap", "note", &json!({"data": {"a": "edited"}}));
    assert!(sends(json!({"a": "1"})), "another manager took a key");
    assert_eq!(far.get("ConfigMap", "note")["data"], json!({"a": "1", "theirs": "x"}));
}

#[test]
fn a_failure_has_the_code_of_its_cause() {
    let far = FAR.namespace("codes");
    let good = FAR.kubeconfig_for(&FAR.user(), &FAR.url());
    let with = |pointer: &str, value: Value| {
        let mut kubeconfig = good.clone();
        *kubeconfig.pointer_mut(pointer).unwrap() = value;
        kubeconfig
    };
    let home = ControlPlane::shared();
    let other_ca = home.kubeconfig_for(&home.user(), &FAR.url());
    let mute = Server::secure(&FAR);
    mute.hang_up("/");
    let powerless = FAR.kubeconfig_for(&FAR.service_account(far.namespace(), "none"), &FAR.url());
    for (case, kubeconfig, data, code) in [
        ("a wrong token", with("/users/0/user/token", json!("wrong")), json!({}), 401),
        ("no rights", powerless, json!({}), 403),
        ("a bad object", good.clone(), json!({"a b": "c"}), 422),
        ("a certificate of another CA", other_ca, json!({}), 502),
        (
            "a server that hangs up",
            with("/clusters/0/cluster/server", json!(mute.url(""))),
            json!({}),
            502,
        ),
    ] {
        let error = send(&kubeconfig, &note(&far, data)).expect_err(case);
        assert_eq!(error.code, code, "{case}: {error}");
    }
    assert_eq!(far.find("ConfigMap", "note"), None);
}

#[test]
fn a_redirect_is_not_followed_and_an_echoed_token_is_masked() {
    let (far, user, elsewhere) = (FAR.namespace("replies"), FAR.user(), Silent::new());
    let server = Server::secure(&FAR);
    let ask = |status: &str, body: &str| {
        server.answer("/", status, body);
        send(&FAR.kubeconfig_for(&user, &server.url("")), &note(&far, json!({}))).unwrap_err()
    };

    let error = ask(&format!("307 Moved\r\nLocation: {}", elsewhere.url()), "");
    assert!(error.code == 403 && error.message.contains("redirect"), "{error}");
    assert!(elsewhere.accept().is_empty());

    let echo = json!({"message": format!("no such token: {}", user.token)});
    let error = ask("401 Unauthorized", &echo.to_string());
    assert!(error.message.ends_with("no such token: ***"), "{error}");
}

#[test]
fn a_host_sends_only_where_its_plugin_allows_and_past_any_proxy() {
    let (home, far, user) = (home("allowed"), FAR.namespace("allowed"), FAR.user());
    // The host reaches its own cluster by address, which is exempt, and the far one by name.
    let mut kubeconfig = FAR.kubeconfig_for(&user, &FAR.url().replace("127.0.0.1", "localhost"));
    kubeconfig["clusters"][0]["cluster"]["tls-server-name"] = json!("127.0.0.1");
    let proxy = Silent::new();
    let host = (ControlPlane::shared().host().plugin("puppet").namespace(home.namespace()))
        .env("HTTPS_PROXY", proxy.url().replace("https", "http"))
        .env("NO_PROXY", "127.0.0.1")
        .start();

    home.apply(&secret("far", &kubeconfig));
    home.apply(&sender("a", "far", &note(&far, json!({"a": "1"}))));
    let refused = home.wait("Puppet", "a", |puppet| puppet["status"]["code"] == 403);
    assert!(refused["status"]["message"].as_str().unwrap().contains("spec.remote.allow"));
    assert!(FAR.requests(&user).is_empty());

    host.set_spec("puppet", &json!({"remote": {"allow": ["localhost"]}}));
    far.wait("ConfigMap", "note", |note| note["data"]["a"] == "1");
    home.wait("Puppet", "a", |puppet| puppet["status"]["code"].is_null());
    assert!(proxy.accept().is_empty());
    assert!(!format!("{} {:?}", host.log(), home.events("a")).contains(&user.token));

    home.delete("Puppet", "a");
    home.wait_gone("Puppet", "a");
    host.settle();
    assert_eq!(FAR.requests(&user).iter().filter(|request| request.is_write()).count(), 1);
}

#[test]
fn an_unreachable_cluster_delays_only_the_parents_that_send_to_it() {
    /// More than the host has workers.
    const STUCK: usize = 40;
    let (home, far, silent) = (home("stuck"), FAR.namespace("stuck"), Silent::new());
    let _host = (ControlPlane::shared().host().plugin("puppet").namespace(home.namespace()))
        .spec("puppet", &json!({"remote": {"allow": ["127.0.0.1"]}}))
        .start();
    home.apply(&secret("far", &FAR.kubeconfig_for(&FAR.user(), &FAR.url())));
    home.apply(&secret("silent", &FAR.kubeconfig_for(&FAR.user(), &silent.url())));

    // On a busy machine a send may reach its deadline during a round, which then shows nothing.
    let (mut round, mut waiting) = (0, Vec::new());
    eventually("a send gets through while all the others still wait", || {
        round += 1;
        let note = note(&far, json!({"round": round.to_string()}));
        for index in 0..STUCK {
            home.apply(&sender(&format!("stuck-{index}"), "silent", &note));
        }
        let all_wait = poll(std::time::Duration::from_secs(5), || {
            waiting.extend(silent.accept());
            waiting.retain(is_open);
            (waiting.len() == STUCK).then_some(())
        });
        home.apply(&sender("free", "far", &note));
        far.wait("ConfigMap", "note", |live| live["data"] == note["data"]);
        all_wait.is_some() && waiting.iter().all(is_open)
    });
    home.wait("Puppet", "stuck-0", |puppet| puppet["status"]["code"] == 502);
}

fn send(kubeconfig: &Value, object: &Value) -> Result<bool, SendError> {
    let (kubeconfig, allow) = (kubeconfig.to_string(), ["127.0.0.1".to_owned()]);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(remote::send(kubeconfig.as_bytes(), &allow, "sender", "configmaps", object))
}

fn home(prefix: &str) -> Api {
    ControlPlane::shared().install_crds("puppet");
    ControlPlane::shared().namespace(prefix)
}

fn note(far: &Api, data: Value) -> Value {
    let metadata = json!({"name": "note", "namespace": far.namespace()});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
}

fn secret(name: &str, kubeconfig: &Value) -> Value {
    let data = json!({"value": kubeconfig.to_string()});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

/// A Puppet that sends `object` and shows any refusal in its status.
fn sender(name: &str, secret: &str, object: &Value) -> Value {
    let status = json!({"code": "$refusals/0/code", "message": "$refusals/0/message"});
    let spec = json!({"steps": [{"send": [secret, object]}, {"status": status}]});
    json!({"apiVersion": "test.example/v1", "kind": "Puppet", "metadata": {"name": name}, "spec": spec})
}

/// A loopback port that takes connections and never answers.
struct Silent(TcpListener);

impl Silent {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    fn url(&self) -> String {
        format!("https://{}", self.0.local_addr().unwrap())
    }

    /// The connections made since the last call.
    fn accept(&self) -> Vec<TcpStream> {
        self.0.incoming().map_while(Result::ok).collect()
    }
}

fn is_open(mut stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    stream.read_to_end(&mut Vec::new()).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}
