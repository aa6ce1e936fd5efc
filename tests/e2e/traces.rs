//! Traces, as a receiver decodes them with OpenTelemetry's own protocol definitions.

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, Span};
use pintle_tests::*;
use prost::Message;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

const PASSWORD: &str = "never-in-a-trace";

#[test]
fn a_pass_is_a_trace_of_its_call_and_its_writes() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (api, _host) = start(&listener, |host, url| host.env("OTEL_EXPORTER_OTLP_ENDPOINT", url));
    let batches = receive(listener);
    add(&api, "good", json!([{"child": secret("child")}]));
    add(&api, "bad", json!([{"child": secret("other")}, {"panic": PASSWORD}]));

    let mut spans: Vec<Span> = Vec::new();
    let parent = |name: &str| format!("Puppet {}/{name}", api.namespace());
    let (write, pass, failed) = eventually_some("both traces have come", || {
        for batch in batches.try_iter() {
            assert!(!format!("{batch:?}").contains(PASSWORD));
            let resource = batch.resource.unwrap().attributes;
            assert_eq!(attribute(&resource, "service.name"), "team");
            assert_eq!(attribute(&resource, "service.namespace"), "home");
            assert!(attribute(&resource, "service.instance.id").starts_with("pod-0_"));
            spans.extend(batch.scope_spans.into_iter().flat_map(|scope| scope.spans));
        }
        let write = spans.iter().find(|span| span.name == "write")?;
        let pass = spans.iter().find(|span| span.span_id == write.parent_span_id)?;
        let failed =
            spans.iter().find(|it| attribute(&it.attributes, "parent") == parent("bad"))?;
        Some((write.clone(), pass.clone(), failed.clone()))
    });

    assert_eq!((&*pass.name, &*pass.parent_span_id), ("reconcile", &[][..]));
    assert_eq!(attribute(&pass.attributes, "plugin"), "puppet");
    assert_eq!(attribute(&pass.attributes, "parent"), parent("good"));
    assert_eq!(attribute(&write.attributes, "verb"), "create");
    assert_eq!(attribute(&write.attributes, "object"), format!("Secret {}/child", api.namespace()));
    let call = spans.iter().find(|it| it.name == "call" && it.parent_span_id == pass.span_id);
    let call = call.expect("the pass has a call");
    assert_eq!([&call.trace_id, &write.trace_id], [&pass.trace_id; 2]);
    let times = |span: &Span| [span.start_time_unix_nano, span.end_time_unix_nano];
    let [start, end] = times(&pass);
    assert!([&[start][..], &times(call), &times(&write), &[end]].concat().is_sorted());
    assert_eq!(pass.status.unwrap_or_default().code(), StatusCode::Unset);
    assert_eq!(failed.status.unwrap_or_default().code(), StatusCode::Error);
}

#[test]
fn a_receiver_that_never_answers_holds_nothing_up() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (api, host) = start(&listener, |host, url| host.args(["--otlp-endpoint", url]));
    add(&api, "first", json!([{"child": secret("first")}]));
    listener.set_nonblocking(true).unwrap();
    let _unanswered = eventually_some("the host connects", || listener.accept().ok());
    add(&api, "second", json!([{"child": secret("second")}]));
    api.wait("Secret", "second", |_| true);
    assert!(host.terminate().success());
}

#[test]
fn variables_that_cannot_be_followed_are_named_and_stop_nothing() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (api, host) = start(&listener, |host, url| {
        host.env("OTEL_EXPORTER_OTLP_ENDPOINT", url).env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    });
    host.wait_for_log("no traces are sent: OTEL_EXPORTER_OTLP_PROTOCOL");
    add(&api, "first", json!([{"child": secret("first")}]));
    api.wait("Secret", "first", |_| true);
}

/// The host would wait a day for the receiver's answer, which is longer than any test does.
fn start(
    receiver: &TcpListener,
    point: fn(HostBuilder<'static>, &str) -> HostBuilder<'static>,
) -> (Api, Host) {
    let cluster = ControlPlane::shared();
    cluster.install_crds("puppet");
    let api = cluster.namespace("traces");
    let host = cluster.host().plugin("puppet").namespace(api.namespace());
    let host = point(host, &format!("http://{}", receiver.local_addr().unwrap()))
        .env("OTEL_BSP_SCHEDULE_DELAY", "100")
        .env("OTEL_EXPORTER_OTLP_TIMEOUT", "86400000")
        .env("NO_PROXY", "127.0.0.1")
        .env("OPERATOR_NAME", "team")
        .env("POD_NAMESPACE", "home")
        .env("POD_NAME", "pod-0");
    (api, host.start())
}

fn add(api: &Api, name: &str, steps: Value) {
    let (metadata, spec) = (json!({"name": name}), json!({"steps": steps}));
    api.apply(&json!({"apiVersion": "test.example/v1", "kind": "Puppet", "metadata": metadata, "spec": spec}));
}

fn secret(name: &str) -> Value {
    let data = json!({"password": PASSWORD});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

/// Serves OTLP over HTTP, with one request on each connection.
fn receive(listener: TcpListener) -> Receiver<ResourceSpans> {
    let (sender, batches) = channel();
    std::thread::spawn(move || -> anyhow::Result<()> {
        loop {
            let mut stream = BufReader::new(listener.accept()?.0);
            let lines = stream.by_ref().lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(length) = head.iter().find_map(|it| it.strip_prefix("content-length: "))
            else {
                continue;
            };
            assert_eq!(head[0], "POST /v1/traces HTTP/1.1");
            assert!(head.contains(&"content-type: application/x-protobuf".into()), "{head:?}");
            let mut body = vec![0; length.parse()?];
            stream.read_exact(&mut body)?;
            for batch in ExportTraceServiceRequest::decode(&*body).unwrap().resource_spans {
                sender.send(batch)?;
            }
            let reply = "HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";
            stream.get_mut().write_all(reply.as_bytes())?;
        }
    });
    batches
}

fn attribute<'a>(attributes: &'a [KeyValue], key: &str) -> &'a str {
    let found = attributes.iter().find(|attribute| attribute.key == key);
    match found.and_then(|attribute| attribute.value.as_ref()?.value.as_ref()) {
        Some(any_value::Value::StringValue(text)) => text,
        _ => "",
    }
}
