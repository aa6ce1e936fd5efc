//! A real registry behind a front that has a token service, and the habits of other registries.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};

use super::*;

/// Answers in the registry's place, or with None leaves the request to it.
type Habit = Box<dyn Fn(&Parts, &str) -> Option<Response> + Send>;

struct Front {
    address: String,
    habit: Arc<Mutex<Habit>>,
    _runtime: tokio::runtime::Runtime,
}

impl Front {
    fn start(registry: &Registry) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let habit: Arc<Mutex<Habit>> = Arc::new(Mutex::new(Box::new(|_, _| None)));
        pintle_cluster::connect::install_tls();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let (current, behind) = (habit.clone(), registry.address.clone());
        let answer = move |head: Parts, body: String| async move {
            if let Some(reply) = current.lock().unwrap()(&head, &body) {
                return reply;
            }
            if head.method != Method::GET {
                return StatusCode::METHOD_NOT_ALLOWED.into_response();
            }
            let request = client.get(format!("http://{behind}{}", head.uri.path()));
            let reply = request.headers(head.headers).send().await.unwrap();
            (reply.status(), reply.bytes().await.unwrap()).into_response()
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Self { address, habit, _runtime: runtime }
    }

    fn tag(&self) -> String {
        format!("{}/puppet:1", self.address)
    }

    fn set(&self, habit: impl Fn(&Parts, &str) -> Option<Response> + Send + 'static) {
        *self.habit.lock().unwrap() = Box::new(habit);
    }

    /// Gives this status to each request whose path has `part`.
    fn fail(&self, part: &str, status: u16) {
        let part = part.to_owned();
        self.set(move |head, _| head.uri.path().contains(&part).then(|| refusal(status)));
    }

    /// Wants the token `t`, and has `service` answer at the realm.
    fn want_token(&self, service: impl Fn(&Parts, &str) -> Response + Send + 'static) {
        let challenge = format!(r#"Bearer realm="http://{}/token",service="front""#, self.address);
        self.set(move |head, body| match head.headers.get("authorization") {
            _ if head.uri.path() == "/token" => Some(service(head, body)),
            Some(token) if token == "Bearer t" => None,
            _ => Some(([("www-authenticate", challenge.clone())], refusal(401)).into_response()),
        });
    }
}

fn refusal(status: u16) -> Response {
    let code = if status == 429 { "TOOMANYREQUESTS" } else { "UNSUPPORTED" };
    let body = json!({"errors": [{"code": code, "message": "no"}]}).to_string();
    (StatusCode::from_u16(status).unwrap(), body).into_response()
}

#[test]
fn a_good_signature_is_found_whatever_lies_beside_it() {
    let registry = Registry::start();
    let (front, pinned) = (Front::start(&registry), registry.push("puppet:1"));
    registry.make_key("ours");
    registry.write("notes.txt", "to be deleted");
    let attach = ["attach", "--artifact-type=text/notes", "--format=go-template={{.digest}}"];
    let notes = registry.oras(&[&attach[..], &[&pinned, "notes.txt"]].concat());
    registry.sign("ours", &pinned, true);
    let pull = || registry.pintle(&["pull", &front.tag(), "--public-key", "ours.pub"]);
    for (part, status) in [
        (notes.trim(), 404),
        (notes.trim(), 500),
        ("/referrers/", 400),
        ("/referrers/", 406),
        (".sig", 403),
    ] {
        front.fail(part, status);
        pull().unwrap_or_else(|error| panic!("with {status} for {part}: {error}"));
    }

    let index = registry.oras(&["manifest", "fetch", &pinned.replace("@sha256:", ":sha256-")]);
    front.set(move |head, _| match (head.uri.path(), head.uri.query()) {
        (path, None) if path.contains("/referrers/") => {
            let first = json!({"schemaVersion": 2, "manifests": []}).to_string();
            Some(([("link", format!(r#"<{path}?page=2>; rel="next""#))], first).into_response())
        }
        (_, page) => page.map(|_| index.clone().into_response()),
    });
    pull().unwrap();

    for (status, fault) in [(429, "down or busy"), (403, "denies access")] {
        front.fail("/manifests/sha256-", status);
        assert_fails(pull(), "cannot tell whether");
        assert_fails(pull(), fault);
    }
}

#[test]
fn an_identity_token_is_a_refresh_token() {
    let registry = Registry::start();
    let front = Front::start(&registry);
    registry.push("puppet:1");
    front.want_token(|head, body| {
        let fields =
            ["grant_type=refresh_token", "refresh_token=fresh", "service=front", "client_id="];
        match head.method == Method::POST && fields.iter().all(|field| body.contains(field)) {
            true => r#"{"access_token": "t"}"#.into_response(),
            false => (StatusCode::BAD_REQUEST, format!("invalid_grant {body}")).into_response(),
        }
    });
    let pull = |token: &str| {
        let login = json!({"auth": BASE64_STANDARD.encode("nobody:"), "identitytoken": token});
        registry.write("config.json", json!({"auths": {&front.address: login}}).to_string());
        registry.pintle(&["pull", &front.tag()])
    };
    pull("fresh").unwrap();
    let error = pull("hunter2").unwrap_err();
    assert!(error.contains("denies access") && !error.contains("hunter2"), "{error}");

    front.want_token(|head, _| match head.headers.get("authorization") {
        Some(login) if login == "Basic Y2k6bGV0bWVpbg==" => r#"{"token": "t"}"#.into_response(),
        _ => refusal(401),
    });
    registry.write(
        "config.json",
        registry.logins("ci:letmein").replace(&registry.address, &front.address),
    );
    registry.pintle(&["pull", &front.tag()]).unwrap();
}

#[test]
fn the_cache_serves_through_an_outage_and_not_through_a_refusal() {
    let registry = Registry::start();
    let front = Front::start(&registry);
    registry.push("puppet:1");
    let cache = Some(registry.folder.join("cache"));
    let settings = Registries { cache, ..Registries::default() };
    let wasm = fetch(&settings, &front.tag()).unwrap();

    for (status, outage) in [(503, true), (429, true), (403, false), (404, false)] {
        front.want_token(move |_, _| refusal(status));
        let error = registry.pintle(&["pull", &front.tag()]).unwrap_err();
        assert_eq!(error.contains("denies access"), status == 403, "{error}");
        assert_eq!(fetch(&settings, &front.tag()).is_ok(), outage, "{status}");
    }

    registry.write("next.wasm", "the next version");
    registry.oras(&["push", &registry.at("puppet:1"), "next.wasm:application/wasm"]);
    front.fail("/blobs/", 503);
    assert!(fetch(&settings, &front.tag()).unwrap() == wasm, "only the storage is down");
}

#[test]
fn honours_retry_after() {
    let registry = Registry::start();
    let front = Front::start(&registry);
    registry.push("puppet:1");
    let throttle_once = |seconds: &'static str| {
        let first = AtomicUsize::new(0);
        front.set(move |head, _| {
            let refused =
                head.uri.path().contains("/manifests/") && first.fetch_add(1, Relaxed) == 0;
            refused.then(|| ([("retry-after", seconds)], refusal(429)).into_response())
        });
    };
    throttle_once("1");
    registry.pintle(&["pull", &front.tag()]).unwrap();

    throttle_once("300");
    let settings = Registries::default();
    assert_fails(fetch(&settings, &front.tag()), "429");
    assert_fails(fetch(&settings, &front.tag()), "has asked not to be called");
}

#[test]
fn follows_the_proxy_variables_as_go_does() {
    let registry = Registry::start();
    let front = Front::start(&registry);
    registry.push("puppet:1");
    let pull = |host: &str| {
        let mut pull = registry.inside(pintle());
        pull.env("NO_PROXY", ".registry.localhost,").env("HTTP_PROXY", &front.address);
        pull.env("HTTPS_PROXY", &front.address);
        output(pull.args(["pull", &format!("{host}/puppet:1"), "--plain-http", host]));
    };
    front.fail("/", 502);
    pull(&registry.address);
    front.set(|_, _| None);
    pull(&format!("registry.localhost:{}", free_port()));
}

#[test]
fn nothing_is_read_without_bound() {
    let registry = Registry::start();
    let front = Front::start(&registry);
    front.set(|_, _| Some(vec![b' '; 5 << 20].into_response()));
    let tag = front.tag();
    assert_fails(registry.pintle(&["pull", &tag]), "reply is over");
    assert_fails(registry.pintle(&["push", "/dev/zero", &tag]), "/dev/zero");
    assert_fails(registry.pintle(&["pull", &tag, "--public-key=/dev/zero"]), "/dev/zero");
    let mut trusting = registry.inside(pintle());
    let pulled = try_output(trusting.env("SSL_CERT_FILE", "/dev/zero").args(["pull", &tag]));
    assert_fails(pulled.map_err(|error| error.to_string()), "larger than");
    std::os::unix::fs::symlink("/dev/zero", registry.folder.join("config.json")).unwrap();
    assert_fails(registry.pintle(&["pull", &tag]), "config.json");
}
