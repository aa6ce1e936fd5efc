//! A plugin tries every way to show a Secret, and the host shows it nowhere.

use crate::{cluster, object, puppet, warning};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use pintle_tests::*;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

pub const MARKER: &str = "marker-7f3c9a1e5b-never-to-be-shown";

#[track_caller]
pub fn assert_hidden(place: &str, shown: &str, value: &[u8]) {
    for spelling in
        [String::from_utf8_lossy(value).into_owned(), BASE64_STANDARD_NO_PAD.encode(value)]
    {
        let line = shown.lines().find(|line| line.contains(&spelling)).unwrap_or_default();
        assert!(!shown.contains(&spelling), "{place} shows a Secret: {line:.1000}");
    }
}

#[test]
fn the_marker_is_in_no_log_event_metric_trace_diff_or_recording() {
    let (api, (collector, traces)) = (cluster().namespace("marker"), collector());
    let metrics = format!("127.0.0.1:{}", free_port());
    let host = cluster().host().plugin("puppet").namespace(api.namespace());
    let host = host.args(["--log-level", "debug", "--metrics-listen", &metrics]);
    let host = host.args(["--otlp-endpoint", &collector]).start();
    let mut secret = object("v1", "Secret", "input");
    secret["stringData"]["value"] = MARKER.into();
    // As `kubectl apply` leaves it.
    let applied = secret.to_string();
    secret["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
        applied.into();
    api.apply(&secret);

    let (read, value) =
        (json!({"require": {"as": "it", "kind": "Secret", "name": "input"}}), "$it/data/value");
    let child = |api_version: &str, kind: &str, rest: Value| {
        let mut child = object(api_version, kind, "{name}");
        child.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
        json!({"child": child})
    };
    let warned = [
        ("fail", json!({"fail": value})),
        ("invalid", json!({"invalid": "$it"})),
        ("panic", json!({"panic": value})),
        ("kind", child("v1", value, json!({}))),
        (
            "refused",
            child("v1", "Service", json!({"spec": {"ports": [{"port": 1, "protocol": value}]}})),
        ),
        ("mistyped", child("v1", "Secret", json!({"data": {"a": value}, "immutable": value}))),
        ("name", json!({"child": object("v1", "ConfigMap", value)})),
    ];
    warned.iter().for_each(|(name, step)| _ = api.apply(&puppet(name, json!([read, step]))));
    let condition =
        json!({"type": "Ready", "status": "False", "reason": "Told", "message": "told"});
    let copy = child("v1", "Secret", json!({"data": {"copy": value}}));
    api.apply(&puppet("teller", json!([read, {"log": "$it"}, {"event": value}, copy, {"status": {"conditions": [condition]}}])));
    warned.iter().for_each(|(name, _)| _ = warning(&api, name, ""));
    api.wait("Secret", "teller", |_| true);
    eventually("the plugin's Event is there", || !api.events("teller").is_empty());

    let mut shown = vec![
        ("an Event", json!(api.list("v1/Event")).to_string()),
        ("a metric", http_get(&format!("http://{metrics}/metrics")).unwrap().1),
    ];
    host.terminate();
    shown.push(("the log", host.log()));
    shown.push(("a trace", String::from_utf8_lossy(&traces.lock().unwrap()).into_owned()));

    // With the copy spoilt and no host to mend it, a diff has the Secret to show.
    api.patch("Secret", "teller", &json!({"stringData": {"copy": format!("{MARKER}!")}}));
    let folder = Scratch::new().unwrap();
    for command in ["diff", "explain", "record"] {
        let mut pintle = cluster().command("pintle");
        pintle.current_dir(&*folder).arg(command).arg(plugin("puppet"));
        pintle
            .args((command != "diff").then_some("Puppet/teller"))
            .args(["--namespace", api.namespace()]);
        let done = pintle.output().unwrap();
        let files = std::fs::read_dir(&*folder)
            .unwrap()
            .map(|it| std::fs::read(it.unwrap().path()).unwrap());
        let all = [done.stdout, done.stderr].into_iter().chain(files).flatten().collect();
        shown.push((command, String::from_utf8(all).unwrap()));
    }
    for (place, text) in shown {
        assert!(text.contains("teller"), "{place} is not about the parent: {text:.2000}");
        assert_hidden(place, &text, MARKER.as_bytes());
    }
}

/// Keeps all that is sent to it, and says yes to each request.
fn collector() -> (String, Arc<Mutex<Vec<u8>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, received) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<_>>::default());
    let kept: Arc<Mutex<Vec<u8>>> = received.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (mut request, mut piece) = (Vec::new(), [0; 8192]);
            while !is_whole(&request)
                && let Ok(size @ 1..) = stream.read(&mut piece)
            {
                request.extend(&piece[..size]);
            }
            kept.lock().unwrap().extend(request);
            let _ = stream
                .write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
        }
    });
    (url, received)
}

fn is_whole(request: &[u8]) -> bool {
    let Some(end) = request.windows(4).position(|it| it == b"\r\n\r\n") else { return false };
    let head = String::from_utf8_lossy(&request[..end]).to_lowercase();
    let size = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    request.len() >= end + 4 + size.unwrap_or(0)
}
