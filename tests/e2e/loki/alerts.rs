//! Each alert fires beyond its threshold, and not short of it or for another stack.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use pintle_tests::*;

/// A metric, its labels, and its values in promtool's notation.
type Series = (&'static str, String, String);

#[test]
fn each_alert_fires_on_its_own_symptom_alone() {
    let rules = &super::rendered("PrometheusRule", "logs-prometheus-rule")["spec"];
    let symptoms = symptoms();
    let shipped: BTreeSet<_> =
        items(&rules["groups"][0]["rules"]).map(|it| text(&it["alert"])).collect();
    assert_eq!(
        shipped,
        symptoms.iter().map(|(alert, ..)| *alert).collect(),
        "each needs a symptom"
    );

    let mut tests = Vec::new();
    for (alert, bad, fine) in symptoms {
        let of_others = |from: &str, to: &str| -> Vec<Series> {
            bad.iter()
                .map(|(metric, labels, values)| (*metric, labels.replace(from, to), values.clone()))
                .collect()
        };
        tests.push(test(&format!("{alert} fires"), &bad, Some(alert)));
        tests.push(test(&format!("{alert} is quiet"), &fine, None));
        tests.push(test(
            &format!("{alert} in another namespace"),
            &of_others("\"default", "\"other"),
            None,
        ));
        tests.push(test(
            &format!("{alert} of another stack"),
            &of_others("\"logs", "\"logs-two"),
            None,
        ));
    }
    let folder = Scratch::new().unwrap();
    fs::write(folder.join("rules.yaml"), rules.to_string()).unwrap();
    let suite = json!({"rule_files": ["rules.yaml"], "evaluation_interval": "1m", "tests": tests});
    fs::write(folder.join("tests.yaml"), suite.to_string()).unwrap();
    output(Command::new(program("promtool")).current_dir(&*folder).args([
        "test",
        "rules",
        "tests.yaml",
    ]));
}

/// Each alert, with series that must fire it and series that must fire nothing.
fn symptoms() -> Vec<(&'static str, Vec<Series>, Vec<Series>)> {
    let answers = |code: &str, percent: u32| {
        let count = |code: &str, rate| {
            counter(
                "loki_request_duration_seconds_count",
                &format!(r#"route="push", status_code="{code}""#),
                rate,
            )
        };
        vec![count(code, percent), count("204", 100 - percent)]
    };
    let gateway = |handler: &str, percent: u32| {
        let count = |code: u32, rate: u32| {
            let labels = format!(
                r#"namespace="default", job="logs-gateway-http", handler="{handler}", code="{code}""#
            );
            ("http_requests_total", labels, format!("0+{rate}x45"))
        };
        vec![count(502, percent), count(200, 100 - percent)]
    };
    let requests = |route: &str, seconds| {
        taking("loki_request_duration_seconds_bucket", &format!(r#"route="{route}""#), seconds)
    };
    let index = |operation: &str, seconds| {
        taking(
            "loki_boltdb_shipper_request_duration_seconds_bucket",
            &format!(r#"operation="{operation}""#),
            seconds,
        )
    };
    let queries = |seconds| {
        taking("loki_logql_querystats_latency_seconds_bucket", r#"type="metric""#, seconds)
    };
    let panics = |rate| vec![counter("loki_panic_total", r#"pod="a""#, rate)];
    let replaying = |value| {
        vec![("loki_ingester_wal_replay_flushing", of_loki(r#"pod="a""#), format!("{value}+0x45"))]
    };
    let discarded =
        |reason: &str| counter("loki_discarded_samples_total", &format!(r#"reason="{reason}""#), 1);
    let flushes = |percent| {
        vec![
            counter("loki_ingester_chunks_flush_failures_total", r#"pod="a""#, percent),
            counter("loki_ingester_chunks_flush_requests_total", r#"pod="a""#, 100),
            counter("loki_ingester_chunks_flush_requests_total", r#"pod="b""#, 900),
        ]
    };
    let condition = |type_: &str, reason: &str, status: &str| {
        let labels = format!(
            r#"kind="LokiStack", namespace="default", name="logs", type="{type_}", reason="{reason}", status="{status}""#
        );
        ("pintle_parent_condition", labels, "1+0x45".to_owned())
    };
    let old_schema = |status| vec![condition("Warning", "StorageNeedsSchemaUpdate", status)];
    let degraded = |status| condition("Degraded", "MissingRulerSecret", status);
    vec![
        ("LokiRequestErrors", answers("500", 11), answers("500", 9)),
        ("LokiTenantRateLimit", answers("429", 11), answers("429", 9)),
        ("LokiStackWriteRequestErrors", gateway("push", 11), gateway("push", 9)),
        ("LokiStackReadRequestErrors", gateway("query_range", 11), gateway("query_range", 9)),
        ("LokiRequestPanics", panics(1), panics(0)),
        (
            "LokiRequestLatency",
            requests("push", 6.0),
            [requests("push", 4.0), requests("loki_api_v1_tail", 60.0)].concat(),
        ),
        ("LokiStorageSlowWrite", index("WRITE", 1.2), index("WRITE", 0.9)),
        ("LokiStorageSlowRead", index("Shipper.Query", 6.0), index("Shipper.Query", 4.0)),
        ("LokiReadPathHighLoad", queries(33.0), queries(28.0)),
        ("LokiWritePathHighLoad", replaying(1), replaying(0)),
        (
            "LokiDiscardedSamplesWarning",
            vec![discarded("line_too_long")],
            ["rate_limited", "per_stream_rate_limit", "stream_limit"].map(discarded).into(),
        ),
        ("LokiIngesterFlushFailureRateCritical", flushes(21), flushes(19)),
        ("LokistackSchemaUpgradesRequired", old_schema("True"), old_schema("False")),
        (
            "LokistackComponentsNotReadyWarning",
            vec![degraded("True")],
            vec![degraded("False"), condition("Ready", "ReadyComponents", "True")],
        ),
    ]
}

fn of_loki(labels: &str) -> String {
    format!(r#"namespace="default", job="logs-ingester-http", {labels}"#)
}

fn counter(metric: &'static str, labels: &str, rate: u32) -> Series {
    (metric, of_loki(labels), format!("0+{rate}x45"))
}

/// A histogram whose 99th percentile is just below `seconds`.
fn taking(metric: &'static str, labels: &str, seconds: f64) -> Vec<Series> {
    [&seconds.to_string(), "+Inf"]
        .map(|le| counter(metric, &format!(r#"{labels}, le="{le}""#), 10))
        .into()
}

fn test(name: &str, series: &[Series], firing: Option<&str>) -> Value {
    let input = |(metric, labels, values): &Series| json!({"series": format!("{metric}{{{labels}}}"), "values": values});
    let expected =
        firing.map(|alert| json!({"labels": format!(r#"{{alertname="{alert}"}}"#), "value": 1}));
    json!({
        "name": name,
        "interval": "30s",
        "input_series": series.iter().map(input).collect::<Value>(),
        "promql_expr_test": [{
            "expr": r#"count by (alertname) (ALERTS{alertstate="firing"})"#,
            "eval_time": "20m",
            "exp_samples": Vec::from_iter(expected),
        }],
    })
}
