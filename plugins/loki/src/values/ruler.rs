//! The values of a RulerConfig. Every component loads them, so a bad one would stop them all.

use pintle_sdk::url::Url;

use super::Faults;
use super::relabel::Target;
use crate::api::text;
use crate::api::{Alertmanager, RemoteWrite, RemoteWriteClient, RemoteWriteQueue, RulerSpec};
use crate::network::proxy_url;
use crate::syntax::{self, duration};

/// The headers that Prometheus' remote write sets itself.
const RESERVED_HEADERS: &str = "accept-encoding authorization connection content-encoding \
    content-length content-type host keep-alive proxy-authenticate proxy-authorization user-agent \
    www-authenticate x-amz-content-sha256 x-amz-date x-amz-security-token \
    x-prometheus-remote-read-version x-prometheus-remote-write-version";

pub fn ruler_faults(spec: &RulerSpec) -> Vec<String> {
    let mut faults = Faults::default();
    faults.period("spec", "evaluationInterval", &spec.evaluation_interval);
    faults.period("spec", "pollInterval", &spec.poll_interval);
    for tenant in spec.overrides.iter().flat_map(|overrides| overrides.keys()) {
        faults.check("spec.overrides", tenant, syntax::tenant(tenant));
    }
    let shared_url = spec.alertmanager.as_ref().and_then(|it| text(&it.external_url));
    for (path, alertmanager) in spec.alertmanagers() {
        faults.alertmanager(&path, alertmanager);
        let is_shared = text(&alertmanager.external_url).is_none_or(|url| Some(url) == shared_url);
        let problem = "Loki has one for all tenants; set spec.alertmanager.externalUrl instead";
        faults.require(&path, "externalUrl", is_shared, problem);
    }
    if let Some(remote) = spec.active_remote_write() {
        faults.remote_write("spec.remoteWrite", remote);
    }
    faults.0
}

impl Faults {
    fn alertmanager(&mut self, path: &str, alertmanager: &Alertmanager) {
        let discovery = alertmanager.srv_discovery();
        for url in alertmanager.urls() {
            let url =
                self.check(path, "endpoints", Url::parse(url)).filter(|_| discovery.is_some());
            let problem = "with discovery.enableSRV each must name an SRV record, and no port; \
                write one such as http://_web._tcp.alertmanager.monitoring.svc";
            self.require(path, "endpoints", url.is_none_or(|url| is_srv_name(&url)), problem);
        }
        if let Some(discovery) = discovery {
            self.period(path, "discovery.refreshInterval", &discovery.refresh_interval);
        }
        self.check(path, "externalUrl", text(&alertmanager.external_url).map(link).transpose());
        let mut names = alertmanager.external_labels.iter().flat_map(|labels| labels.keys());
        // Loki's YAML reader merges at `<<`, even in quotes.
        let is_named = names.all(|name| !["", "<<"].contains(&name.as_str()));
        self.require(path, "externalLabels", is_named, "a label's name is empty or <<; rename it");
        if let Some(queue) = &alertmanager.notification_queue {
            let path = &format!("{path}.notificationQueue");
            self.count(path, "capacity", queue.capacity);
            self.period(path, "timeout", &queue.timeout);
            self.duration(path, "forOutageTolerance", &queue.for_outage_tolerance);
            self.duration(path, "forGracePeriod", &queue.for_grace_period);
            self.duration(path, "resendDelay", &queue.resend_delay);
        }
        self.relabelling(path, &alertmanager.relabel_configs, Target::Alerts);
        if let Some(tls) = alertmanager.client.as_ref().and_then(|client| client.tls.as_ref()) {
            let paired = text(&tls.cert_path).is_some() == text(&tls.key_path).is_some();
            self.require(path, "client.tls", paired, "set both certPath and keyPath, or neither");
        }
    }

    fn remote_write(&mut self, path: &str, remote: &RemoteWrite) {
        self.duration(path, "refreshPeriod", &remote.refresh_period);
        let problem = "is needed while remote write is enabled; set it";
        self.require(path, "client", remote.client.is_some(), problem);
        remote.client.iter().for_each(|client| self.client(&format!("{path}.client"), client));
        remote.queue.iter().for_each(|queue| self.queue(&format!("{path}.queue"), queue));
    }

    fn client(&mut self, path: &str, client: &RemoteWriteClient) {
        self.check(path, "url", Url::parse(&client.url));
        self.period(path, "timeout", &client.timeout);
        if let Some(proxy) = text(&client.proxy_url) {
            let problem = "has no scheme; write one such as http://proxy:3128";
            self.require(path, "proxyUrl", proxy.contains("://"), problem);
            self.check(path, "proxyUrl", proxy_url(proxy));
        }
        for (name, value) in client.additional_headers.iter().flatten() {
            let field = &format!("additionalHeaders[{name}]");
            let is_free =
                RESERVED_HEADERS.split(' ').all(|taken| !taken.eq_ignore_ascii_case(name));
            self.require(path, field, is_free, "Loki sets this header itself; remove it");
            let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
            let is_header = !name.is_empty()
                && name.chars().all(is_token)
                && !value.contains(|c: char| c.is_ascii_control() && c != '\t');
            let problem = "is no HTTP header; use a name with no spaces, and a value of one line";
            self.require(path, field, is_header, problem);
        }
        self.relabelling(path, &client.relabel_configs, Target::Samples);
    }

    fn queue(&mut self, path: &str, queue: &RemoteWriteQueue) {
        self.count(path, "capacity", queue.capacity);
        self.count(path, "minShards", queue.min_shards);
        self.count(path, "maxShards", queue.max_shards);
        self.count(path, "maxSamplesPerSend", queue.max_samples_per_send);
        self.period(path, "batchSendDeadline", &queue.batch_send_deadline);

        // What is unset takes Prometheus' default.
        let most = if queue.max_shards == 0 { 50 } else { queue.max_shards };
        let problem =
            format!("is {}, which is above maxShards ({most}); lower it", queue.min_shards);
        self.require(path, "minShards", queue.min_shards <= most, &problem);
        let mut pause = |field, text: &str, default| {
            self.check(path, field, duration::parse(if text.is_empty() { default } else { text }))
        };
        let shortest = pause("minBackOffPeriod", &queue.min_back_off_period, "30ms");
        let longest = pause("maxBackOffPeriod", &queue.max_back_off_period, "5s");
        let is_ordered =
            shortest.zip(longest).is_none_or(|(shortest, longest)| shortest <= longest);
        let problem = "is shorter than minBackOffPeriod; raise it";
        self.require(path, "maxBackOffPeriod", is_ordered, problem);
    }
}

fn is_srv_name(url: &Url) -> bool {
    url.host().starts_with('_') && url.host().contains("._") && url.address() == url.host()
}

/// Nothing calls it, so it may be relative too.
fn link(text: &str) -> Result<Url, pintle_sdk::SyntaxError> {
    if text.contains(':') { Url::parse(text) } else { Url::parse(&format!("http://host/{text}")) }
}
