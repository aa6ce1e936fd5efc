//! A stack's alerts. Each looks at that stack alone, so that two stacks never fire for each other.

use pintle_sdk::prelude::*;

use crate::component::{Component, Names};
use crate::status::OLD_SCHEMA;

const GATEWAY_REQUESTS: &str = "code_handler_job_namespace:lokistack_gateway_http_requests:irate1m";
const LOKI_REQUESTS: &str =
    "job_namespace_route_statuscode:loki_request_duration_seconds_count:irate1m";
const INDEX_LATENCY: &str =
    "job_le_namespace_operation:loki_boltdb_shipper_request_duration_seconds_bucket:rate5m";

/// The host exports it for every parent.
const CONDITION: &str = "pintle_parent_condition";
const WRITES: &str = "push|otlp";

pub(super) fn groups(names: Names) -> Value {
    // A target's job is the name of its Service.
    let Names { stack, namespace } = names;
    let components = Component::LOKI.map(Component::name).join("|");
    let loki = format!(r#"namespace="{namespace}", job=~"{stack}-({components})-http""#);
    let gateway = format!(r#"namespace="{namespace}", job="{stack}-gateway-http""#);
    let parent =
        format!(r#"kind="LokiStack", namespace="{namespace}", name="{stack}", status="True""#);

    let record = |record: &str, expr: String| json!({"record": record, "expr": expr});
    let records = [
        record(
            GATEWAY_REQUESTS,
            format!(
                "sum by (code, handler, job, namespace) (irate(http_requests_total{{{gateway}}}[1m]))"
            ),
        ),
        record(
            LOKI_REQUESTS,
            format!(
                "sum by (job, namespace, route, status_code) (irate(loki_request_duration_seconds_count{{{loki}}}[1m]))"
            ),
        ),
        record(
            INDEX_LATENCY,
            format!(
                "sum by (job, le, namespace, operation) (rate(loki_boltdb_shipper_request_duration_seconds_bucket{{{loki}}}[5m]))"
            ),
        ),
    ];
    let alerts = errors(&loki, &gateway)
        .into_iter()
        .chain(latency(&loki))
        .chain(ingestion(&loki))
        .chain(conditions(&parent));
    json!([
        {"name": "logging_loki.alerts", "rules": alerts.map(Alert::into_rule).collect::<Value>()},
        {"name": "logging_loki.rules", "rules": records},
    ])
}

struct Alert {
    name: &'static str,
    severity: &'static str,
    pending: Option<&'static str>,
    expr: String,
    summary: &'static str,
    description: &'static str,
}

fn warning(
    name: &'static str,
    expr: String,
    summary: &'static str,
    description: &'static str,
) -> Alert {
    Alert { name, severity: "warning", pending: Some("15m"), expr, summary, description }
}

fn critical(
    name: &'static str,
    expr: String,
    summary: &'static str,
    description: &'static str,
) -> Alert {
    Alert { severity: "critical", ..warning(name, expr, summary, description) }
}

impl Alert {
    fn pending(self, pending: Option<&'static str>) -> Self {
        Self { pending, ..self }
    }

    fn into_rule(self) -> Value {
        json!({
            "alert": self.name,
            "expr": self.expr,
            "for": self.pending,
            "labels": {"severity": self.severity},
            "annotations": {"summary": self.summary, "description": self.description},
        })
    }
}

fn errors(loki: &str, gateway: &str) -> [Alert; 5] {
    let over_a_tenth = |by: &str, metric: &str, all: &str, bad: &str| {
        format!(
            "sum by ({by}) ({metric}{{{all}, {bad}}}) / sum by ({by}) ({metric}{{{all}}}) > 0.1"
        )
    };
    let of_route = |bad| over_a_tenth("job, namespace, route", LOKI_REQUESTS, loki, bad);
    let of_gateway = |operator| {
        let all = format!(r#"{gateway}, handler{operator}"{WRITES}""#);
        over_a_tenth("job, namespace", GATEWAY_REQUESTS, &all, r#"code=~"5..""#)
    };
    [
        critical(
            "LokiRequestErrors",
            of_route(r#"status_code=~"5..""#),
            "Loki fails over 10% of the requests to one route.",
            "{{ $labels.job }} answers {{ $value | humanizePercentage }} of {{ $labels.route }} with 5xx. Read its log.",
        ),
        critical(
            "LokiStackWriteRequestErrors",
            of_gateway("=~"),
            "The gateway fails over 10% of writes.",
            "{{ $labels.job }} answers {{ $value | humanizePercentage }} of writes with 5xx. Check the distributors and ingesters.",
        ),
        critical(
            "LokiStackReadRequestErrors",
            of_gateway("!~"),
            "The gateway fails over 10% of reads.",
            "{{ $labels.job }} answers {{ $value | humanizePercentage }} of reads with 5xx. Check the query frontends and queriers.",
        ),
        warning(
            "LokiTenantRateLimit",
            of_route(r#"status_code="429""#),
            "Loki turns away over 10% of the requests to one route.",
            "{{ $labels.job }} answers {{ $value | humanizePercentage }} of {{ $labels.route }} with 429. Raise spec.limits, or send less.",
        ),
        critical(
            "LokiRequestPanics",
            format!("sum by (job, namespace) (increase(loki_panic_total{{{loki}}}[10m])) > 0"),
            "Loki has panicked.",
            "{{ $labels.job }} panicked in the last ten minutes. Its log has the stack trace.",
        )
        .pending(None),
    ]
}

fn latency(loki: &str) -> [Alert; 4] {
    let slower = |seconds: u32, by: &str, buckets: String| {
        format!("histogram_quantile(0.99, sum by (le, {by}) ({buckets})) > {seconds}")
    };
    let index = |operation| format!(r#"{INDEX_LATENCY}{{{loki}, operation="{operation}"}}"#);
    // A tail lasts as long as its reader stays.
    let requests = format!(
        r#"rate(loki_request_duration_seconds_bucket{{{loki}, route!~"(?i).*tail.*"}}[5m])"#
    );
    [
        critical(
            "LokiRequestLatency",
            slower(5, "job, namespace, route", requests),
            "Over 1% of the requests to one route take more than 5 seconds.",
            "The 99th percentile of {{ $labels.route }} on {{ $labels.job }} is {{ $value | humanizeDuration }}.",
        ),
        warning(
            "LokiStorageSlowWrite",
            slower(1, "job, namespace", index("WRITE")),
            "Over 1% of the writes to the BoltDB index take more than a second.",
            "The 99th percentile on {{ $labels.job }} is {{ $value | humanizeDuration }}. Check its disk and the object store.",
        ),
        warning(
            "LokiStorageSlowRead",
            slower(5, "job, namespace", index("Shipper.Query")),
            "Over 1% of the reads of the BoltDB index take more than 5 seconds.",
            "The 99th percentile on {{ $labels.job }} is {{ $value | humanizeDuration }}. Check its disk and the object store.",
        ),
        warning(
            "LokiReadPathHighLoad",
            slower(
                30,
                "job, namespace",
                format!("rate(loki_logql_querystats_latency_seconds_bucket{{{loki}}}[5m])"),
            ),
            "Over 1% of LogQL queries take more than 30 seconds.",
            "The 99th percentile on {{ $labels.job }} is {{ $value | humanizeDuration }}. Add queriers, or narrow the queries.",
        ),
    ]
}

fn ingestion(loki: &str) -> [Alert; 3] {
    let flushes = |metric| {
        format!(
            "sum by (job, namespace, pod) (rate(loki_ingester_chunks_flush_{metric}_total{{{loki}}}[5m]))"
        )
    };
    let unlimited = r#"reason!~"rate_limited|per_stream_rate_limit|stream_limit""#;
    [
        warning(
            "LokiWritePathHighLoad",
            format!("sum by (job, namespace) (loki_ingester_wal_replay_flushing{{{loki}}}) > 0"),
            "An ingester must flush to get through its WAL.",
            "The WAL of {{ $labels.job }} does not fit in memory. Add ingesters, or choose a larger size.",
        ),
        warning(
            "LokiDiscardedSamplesWarning",
            format!(
                "sum by (namespace, reason, tenant) (rate(loki_discarded_samples_total{{{loki}, {unlimited}}}[5m])) > 0"
            ),
            "Loki discards log lines that sending again will not save.",
            "Lines of the tenant {{ $labels.tenant }} are discarded as {{ $labels.reason }}. Fix the sender, or spec.limits.",
        ),
        critical(
            "LokiIngesterFlushFailureRateCritical",
            format!("{} / {} > 0.2", flushes("failures"), flushes("requests")),
            "An ingester fails over 20% of its flushes.",
            "{{ $labels.pod }} fails {{ $value | humanizePercentage }} of its flushes. Check the object store and its credentials.",
        ),
    ]
}

fn conditions(parent: &str) -> [Alert; 2] {
    let holds =
        |which: &str| format!("max by (namespace, name) ({CONDITION}{{{parent}, {which}}}) > 0");
    [
        warning(
            "LokistackSchemaUpgradesRequired",
            holds(&format!(r#"reason="{OLD_SCHEMA}""#)),
            "A LokiStack has an old storage schema.",
            "Add v13, with a future date, to spec.storage.schemas of {{ $labels.namespace }}/{{ $labels.name }}.",
        )
        .pending(Some("1m")),
        // A stack that has never been Ready has no such condition, so this asks for the others.
        warning(
            "LokistackComponentsNotReadyWarning",
            holds(r#"type=~"Degraded|Failed|Pending""#),
            "A LokiStack is not Ready.",
            "The conditions of {{ $labels.namespace }}/{{ $labels.name }} say why.",
        ),
    ]
}
