//! Renames the options of an instance that an older Jaeger last ran.
//!
//! This is the one edit of a user's spec. The version in status moves only later, so the edit is
//! worked out again from its own result, and must then find nothing to do.

use pintle_sdk::prelude::*;
use serde_json::Map;

use crate::VERSION;
use crate::options::Flags;
use crate::spec::Jaeger;

/// Major, minor, patch, and whether it is a release, which comes after its candidates.
type Version = (u64, u64, u64, bool);

const OLDEST: Version = (1, 11, 0, true);

/// Changes the flags of the block that it is given the name of.
type Step = fn(&str, &mut Flags);

const STEPS: [(u64, Step); 5] =
    [(15, to_1_15), (17, to_1_17), (18, to_1_18), (20, to_1_20), (22, to_1_22)];

/// A merge patch for the spec; empty if it is up to date.
pub fn patch(jaeger: &Jaeger) -> Result<Map<String, Value>, Halt> {
    let mut patch = Map::new();
    if ["", VERSION].contains(&jaeger.version()) {
        return Ok(patch);
    }
    let version = parse(jaeger.version()).ok_or_else(|| {
        Halt::invalid(format!(
            "status.version: {:?} is not a version; set it to the Jaeger release that last ran \
             this instance, such as {VERSION}",
            jaeger.version()
        ))
    })?;
    let is_due = |minor| (OLDEST..(1, minor, 0, true)).contains(&version);
    let spec = &jaeger.spec;
    for (block, options) in [
        ("allInOne", &spec.all_in_one.options),
        ("collector", &spec.collector.options),
        ("ingester", &spec.ingester.options),
        ("query", &spec.query.options),
        ("agent", &spec.agent.options),
        ("storage", &spec.storage.options),
    ] {
        let written = Flags::as_written(block, options)?;
        let before = with_implied_tls(&written);
        let mut after = before.clone();
        for (_, step) in STEPS.iter().filter(|(minor, _)| is_due(*minor)) {
            step(block, &mut after);
        }
        // An implied flag is written out too, as the flag that implied it may be gone.
        if after != before {
            let options = written.patch(options, &after);
            patch.insert(block.into(), json!({"options": options}));
        }
    }
    // The default access review came with 1.28, and would lock out an older instance's users.
    if is_due(28) && spec.ingress.openshift.sar.is_none() {
        patch.insert("ingress".into(), json!({"openshift": {"sar": " "}}));
    }
    Ok(patch)
}

/// The flags as the former operator passed them: any TLS flag turned TLS on, unless the block said.
fn with_implied_tls(written: &Flags) -> Flags {
    let mut flags = written.clone();
    if !written.iter().any(|(name, _)| name.ends_with(".tls.enabled")) {
        for (name, _) in written.iter() {
            let inner = name.split_once(".tls.").map(|(subject, _)| subject);
            if let Some(subject) = name.strip_suffix(".tls").or(inner) {
                flags.set(&format!("{subject}.tls.enabled"), "true");
            }
        }
    }
    flags
}

fn to_1_15(_: &str, flags: &mut Flags) {
    flags.rename("collector.grpc.tls.client.ca", "collector.grpc.tls.client-ca");
    flags.rename("health-check-http-port", "admin-http-port");
    flags.rename("collector.host-port", "reporter.tchannel.host-port");
    for name in ["discovery.conn-check-timeout", "discovery.min-peers"] {
        flags.rename(name, &format!("reporter.tchannel.{name}"));
    }
    flags.remove("cassandra.enable-dependencies-v2");
    flags.remove("cassandra-archive.enable-dependencies-v2");
}

fn to_1_17(_: &str, flags: &mut Flags) {
    for subject in [
        "collector.grpc",
        "reporter.grpc",
        "es",
        "es-archive",
        "cassandra",
        "cassandra-archive",
        "kafka.consumer",
        "kafka.producer",
    ] {
        let enabled = format!("{subject}.tls.enabled");
        flags.rename(&format!("{subject}.tls"), &enabled);
        if subject.starts_with("kafka") && flags.text(&format!("{subject}.authentication")) == "tls"
        {
            flags.set(&enabled, "true");
        }
    }
}

fn to_1_18(block: &str, flags: &mut Flags) {
    if block == "collector" {
        for (old, new) in [
            ("collector.port", "collector.tchan-server.host-port"),
            ("collector.http-port", "collector.http-server.host-port"),
            ("collector.grpc-port", "collector.grpc-server.host-port"),
            ("collector.zipkin.http-port", "collector.zipkin.host-port"),
            ("admin-http-port", "admin.http.host-port"),
        ] {
            if let Some(port) = take(flags, old) {
                flags.set(new, &format!(":{port}"));
            }
        }
    }
    if block == "agent" {
        flags.remove("collector.host-port");
        flags.retain(|name| !name.starts_with("reporter.tchannel."));
    }
}

fn to_1_20(_: &str, flags: &mut Flags) {
    flags.rename("es.max-num-spans", "es.max-doc-count");
    flags.rename("es-archive.max-num-spans", "es-archive.max-doc-count");
}

fn to_1_22(block: &str, flags: &mut Flags) {
    match block {
        "allInOne" | "collector" => flags.rename("jaeger.tags", "collector.tags"),
        "agent" => flags.rename("jaeger.tags", "agent.tags"),
        "query" => {
            flags.retain(|name| !name.starts_with("downsampling."));
            let port = take(flags, "query.port").map(|port| format!(":{port}"));
            if let Some(address) = port.or(take(flags, "query.host-port")) {
                flags.set_default("query.grpc-server.host-port", &address);
                flags.set_default("query.http-server.host-port", &address);
            }
        }
        _ => {}
    }
    if ["collector", "storage"].contains(&block)
        && let Some(verify) = take(flags, "cassandra.tls.verify-host")
        && verify.eq_ignore_ascii_case("false")
    {
        flags.set("cassandra.tls.skip-host-verify", "true");
    }
}

fn take(flags: &mut Flags, name: &str) -> Option<String> {
    flags.remove(name)?.pop()
}

/// Takes `1.22.0`, `v1.22`, `1.22.0-rc1+abc` and the like.
fn parse(text: &str) -> Option<Version> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let text = text.split_once('+').map_or(text, |(version, _)| version);
    let numbers = text.split_once('-').map_or(text, |(numbers, _)| numbers);
    let mut parts = numbers.splitn(3, '.');
    let mut next = || parts.next().unwrap_or("0").parse().ok();
    Some((next()?, next()?, next()?, numbers == text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_versions_and_nothing_else() {
        for (text, version) in [
            ("1.22.3", Some((1, 22, 3, true))),
            ("v1.22", Some((1, 22, 0, true))),
            ("1.22.0-rc1+a-b", Some((1, 22, 0, false))),
            ("1.22.0+a-b", Some((1, 22, 0, true))),
            ("1.22.0.1", None),
            ("1..0", None),
            ("latest", None),
        ] {
            assert_eq!(parse(text), version, "{text}");
        }
    }
}
