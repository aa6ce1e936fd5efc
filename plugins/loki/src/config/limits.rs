//! `limits_config`, and a tenant's overrides of it. Both have the same keys.

use pintle_sdk::build::non_empty;
use pintle_sdk::prelude::*;

use super::{joined, otlp};
use crate::api::{
    BlockedQuery, Ingestion, Queries, Retention, SchemaVersion, Scope, Spec, StreamRetention,
    is_on, items, number, text,
};
use crate::sizes::Throughput;
use crate::stack::Stack;
use crate::syntax::duration::portable;

pub(super) fn global(stack: &Stack) -> Value {
    let spec = stack.spec;
    let mut limits = joined(fixed(stack), defaults(spec.size.throughput()));
    limits = joined(limits, spec.global_limits().map(given).into());
    limits["shard_streams"]["time_sharding_enabled"] = true.into();
    limits["otlp_config"] = otlp::global(spec);
    limits
}

/// Only what the tenant sets. Loki takes the rest from the global limits.
pub(super) fn tenant(spec: &Spec, scope: &Scope) -> Value {
    let mut limits = given(scope);
    limits["otlp_config"] = scope.otlp.as_ref().map(|own| otlp::tenant(spec, own)).into();
    limits
}

/// What the spec has no field for.
fn fixed(stack: &Stack) -> Value {
    json!({
        "allow_structured_metadata": stack.schemas.current == Some(SchemaVersion::V13),
        "discover_log_levels": !stack.spec.in_openshift_mode(),
        // Unless this is empty, Loki adds a label of its own to every stream.
        "discover_service_name": [],
        "ingestion_rate_strategy": "global",
        "creation_grace_period": "10m",
        "reject_old_samples": true,
        "reject_old_samples_max_age": "168h",
        "max_streams_per_user": 0,
        "max_cache_freshness_per_query": "10m",
        "max_query_length": "721h",
        "max_query_parallelism": 32,
        "tsdb_max_query_parallelism": 512,
        "max_streams_matchers_per_query": 1000,
        "split_queries_by_interval": "30m",
        "volume_enabled": true,
    })
}

fn defaults(Throughput { rate_mb, burst_mb, streams }: Throughput) -> Value {
    let ingestion = Ingestion {
        ingestion_rate: Some(rate_mb),
        ingestion_burst_size: Some(burst_mb),
        max_global_streams_per_tenant: None,
        max_label_name_length: Some(1024),
        max_label_value_length: Some(2048),
        max_label_names_per_series: Some(30),
        max_line_size: Some(256_000),
        per_stream_desired_rate: Some(3),
        per_stream_rate_limit: Some(5),
        per_stream_rate_limit_burst: Some(15),
    };
    let queries = Queries {
        max_entries_limit_per_query: Some(5000),
        max_chunks_per_query: Some(2_000_000),
        max_query_series: Some(500),
        query_timeout: Some("3m".into()),
        cardinality_limit: Some(100_000),
        max_volume_series: Some(1000),
        blocked: None,
    };
    let mut limits = joined(of_ingestion(&ingestion), of_queries(&queries));
    // Here 0 must be written: it means no limit, and Loki's own default is not 0.
    limits["max_global_streams_per_user"] = streams.into();
    limits
}

fn given(scope: &Scope) -> Value {
    let parts = [
        scope.ingestion.as_ref().map(of_ingestion),
        scope.queries.as_ref().map(of_queries),
        scope.retention.as_ref().map(of_retention),
    ];
    parts.into_iter().flatten().fold(json!({}), joined)
}

fn of_ingestion(limits: &Ingestion) -> Value {
    let megabytes = |field| number(field).map(|count| format!("{count}MB"));
    let sharding = |rate| json!({"enabled": true, "desired_rate": rate});
    json!({
        "ingestion_rate_mb": number(limits.ingestion_rate),
        "ingestion_burst_size_mb": number(limits.ingestion_burst_size),
        "max_global_streams_per_user": number(limits.max_global_streams_per_tenant),
        "max_label_name_length": number(limits.max_label_name_length),
        "max_label_value_length": number(limits.max_label_value_length),
        "max_label_names_per_series": number(limits.max_label_names_per_series),
        "max_line_size": number(limits.max_line_size),
        "per_stream_rate_limit": megabytes(limits.per_stream_rate_limit),
        "per_stream_rate_limit_burst": megabytes(limits.per_stream_rate_limit_burst),
        "shard_streams": megabytes(limits.per_stream_desired_rate).map(sharding),
    })
}

fn of_queries(limits: &Queries) -> Value {
    let blocked = |query: &BlockedQuery| {
        let types: Vec<_> =
            items(&query.types).iter().map(|it| format!("{it:?}").to_lowercase()).collect();
        json!({
            "pattern": text(&query.pattern),
            "regex": is_on(query.regex).then_some(true),
            "hash": query.hash.and_then(non_empty),
            "types": non_empty(types.join(",")),
        })
    };
    json!({
        "max_entries_limit_per_query": number(limits.max_entries_limit_per_query),
        "max_chunks_per_query": number(limits.max_chunks_per_query),
        "max_query_series": number(limits.max_query_series),
        "query_timeout": text(&limits.query_timeout).and_then(portable),
        "cardinality_limit": number(limits.cardinality_limit),
        "volume_max_series": number(limits.max_volume_series),
        "blocked_queries": non_empty(items(&limits.blocked).iter().map(blocked).collect::<Vec<_>>()),
    })
}

fn of_retention(retention: &Retention) -> Value {
    let stream = |StreamRetention { days, priority, selector }: &StreamRetention| json!({"selector": selector, "priority": priority, "period": format!("{days}d")});
    json!({
        "retention_period": format!("{}d", retention.days),
        "retention_stream": non_empty(items(&retention.streams).iter().map(stream).collect::<Vec<_>>()),
    })
}
