//! The values of a LokiStack. Its schemas and timeouts are checked where they are worked out.

use pintle_sdk::names::is_label_key;
use pintle_sdk::url::Url;

use super::Faults;
use crate::api::{BlockedQuery, Ingestion, Otlp, Queries, Retention, Spec, Tenants};
use crate::api::{is_on, items, text};
use crate::network::proxy_url;
use crate::settings::Gates;
use crate::syntax::{self, logql, regex};

/// Loki counts time in nanoseconds, which run out after 292 years.
const MAX_DAYS: i64 = 292 * 365;

pub fn stack_faults(spec: &Spec, gates: &Gates) -> Vec<String> {
    let mut faults = Faults::default();
    for (tenant, _) in spec.tenant_limits() {
        faults.check("spec.limits.tenants", tenant, syntax::tenant(tenant));
    }
    for (path, scope) in spec.all_limits() {
        scope.ingestion.iter().for_each(|it| faults.ingestion(&format!("{path}.ingestion"), it));
        scope.queries.iter().for_each(|it| faults.queries(&format!("{path}.queries"), it));
        scope.retention.iter().for_each(|it| faults.retention(&format!("{path}.retention"), it));
        scope.otlp.iter().for_each(|it| faults.otlp(&format!("{path}.otlp"), it));
    }
    for (index, zone) in spec.zones().iter().enumerate() {
        let (path, key) = (&format!("spec.replication.zones[{index}]"), &zone.topology_key);
        let is_new = spec.zones()[..index].iter().all(|earlier| earlier.topology_key != *key);
        faults.require(path, "topologyKey", is_label_key(key), "is no label's key; name a Node's");
        faults.require(path, "topologyKey", is_new, "an earlier zone has it too; remove one");
        faults.require(path, "maxSkew", zone.max_skew > 0, "must be 1 or more");
    }
    if let Some(proxy) = &spec.proxy {
        for (field, url) in [("httpProxy", &proxy.http_proxy), ("httpsProxy", &proxy.https_proxy)] {
            faults.check("spec.proxy", field, text(url).map(proxy_url).transpose());
        }
    }
    if let Some(tenants) = spec.tenants.as_ref().filter(|_| gates.has_gateway(spec)) {
        faults.tenants(tenants);
    }
    faults.0
}

impl Faults {
    fn ingestion(&mut self, path: &str, limits: &Ingestion) {
        for (field, count) in [
            ("ingestionRate", limits.ingestion_rate),
            ("ingestionBurstSize", limits.ingestion_burst_size),
            ("maxLabelNameLength", limits.max_label_name_length),
            ("maxLabelValueLength", limits.max_label_value_length),
            ("maxLabelNamesPerSeries", limits.max_label_names_per_series),
            ("maxGlobalStreamsPerTenant", limits.max_global_streams_per_tenant),
            ("maxLineSize", limits.max_line_size),
            ("perStreamDesiredRate", limits.per_stream_desired_rate),
            ("perStreamRateLimit", limits.per_stream_rate_limit),
            ("perStreamRateLimitBurst", limits.per_stream_rate_limit_burst),
        ] {
            self.count(path, field, count.unwrap_or_default());
        }
    }

    fn queries(&mut self, path: &str, limits: &Queries) {
        for (field, count) in [
            ("maxEntriesLimitPerQuery", limits.max_entries_limit_per_query),
            ("maxChunksPerQuery", limits.max_chunks_per_query),
            ("maxQuerySeries", limits.max_query_series),
            ("cardinalityLimit", limits.cardinality_limit),
            ("maxVolumeSeries", limits.max_volume_series),
        ] {
            self.count(path, field, count.unwrap_or_default());
        }
        for (index, query) in items(&limits.blocked).iter().enumerate() {
            self.blocked(&format!("{path}.blocked[{index}]"), query);
        }
    }

    fn blocked(&mut self, path: &str, query: &BlockedQuery) {
        let (hash, pattern) = (query.hash.unwrap_or_default(), text(&query.pattern));
        let problem = "must be the hash that Loki logs for the query, from 1 to 4294967295";
        self.require(path, "hash", u32::try_from(hash).is_ok(), problem);
        let says_which = hash != 0 || pattern.is_some() || !items(&query.types).is_empty();
        let problem = "is empty, which would block every query; set it, or hash or types";
        self.require(path, "pattern", says_which, problem);
        let expression = pattern.filter(|_| is_on(query.regex));
        self.check(path, "pattern", expression.map(regex::check).transpose());
    }

    fn retention(&mut self, path: &str, retention: &Retention) {
        self.days(path, retention.days);
        for (index, stream) in items(&retention.streams).iter().enumerate() {
            let path = &format!("{path}.streams[{index}]");
            self.days(path, stream.days);
            self.check(path, "selector", logql::selector(&stream.selector));
        }
    }

    fn days(&mut self, path: &str, days: i64) {
        let problem = format!("must be from 1 to {MAX_DAYS}");
        self.require(path, "days", (1..=MAX_DAYS).contains(&days), &problem);
    }

    fn otlp(&mut self, path: &str, otlp: &Otlp) {
        for (list, attributes) in [
            ("streamLabels.resourceAttributes", otlp.stream_labels()),
            ("drop.resourceAttributes", otlp.dropped(|it| &it.resource_attributes)),
            ("drop.scopeAttributes", otlp.dropped(|it| &it.scope_attributes)),
            ("drop.logAttributes", otlp.dropped(|it| &it.log_attributes)),
        ] {
            for (index, attribute) in attributes.iter().enumerate().filter(|it| it.1.is_regex()) {
                self.check(
                    path,
                    &format!("{list}[{index}].name"),
                    regex::anchored(&attribute.name),
                );
            }
        }
    }

    fn tenants(&mut self, tenants: &Tenants) {
        let listed = items(&tenants.authentication);
        for (index, tenant) in listed.iter().enumerate() {
            let (path, name) =
                (&format!("spec.tenants.authentication[{index}]"), &tenant.tenant_name);
            let is_new = listed[..index].iter().all(|earlier| earlier.tenant_name != *name);
            self.check(path, "tenantName", syntax::tenant(name));
            self.require(path, "tenantName", is_new, "an earlier tenant has it too; rename one");
            self.check(path, "tenantId", syntax::tenant(&tenant.tenant_id));
            if let Some(oidc) = &tenant.oidc {
                self.check(path, "oidc.issuerURL", Url::parse(&oidc.issuer_url));
                let redirect = text(&oidc.redirect_url).map(Url::parse);
                self.check(path, "oidc.redirectURL", redirect.transpose());
            }
        }
        let opa = tenants.opa().map(|opa| Url::parse(&opa.url));
        self.check("spec.tenants", "authorization.opa.url", opa.transpose());
        let default = tenants.passthrough.as_ref().and_then(|it| text(&it.default_tenant));
        let default = default.map(syntax::tenant).transpose();
        self.check("spec.tenants", "passthrough.defaultTenant", default);
        let admins = tenants.openshift.iter().flat_map(|it| items(&it.admin_groups));
        for (index, group) in admins.enumerate() {
            let problem = "holds a comma, which would make two groups of it; list each by itself";
            let field = &format!("adminGroups[{index}]");
            self.require("spec.tenants.openshift", field, !group.contains(','), problem);
        }
    }
}
