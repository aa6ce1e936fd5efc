//! What must hold between the flags of one program.

use std::collections::BTreeSet;

use super::Program;
use crate::ports::{self, QUERY_GRPC, QUERY_HTTP};

pub fn apply(program: &mut Program) {
    let subject = |(name, _): (&str, _)| Some(name.split_once(".tls.")?.0.to_owned());
    for subject in program.flags.iter().filter_map(subject).collect::<BTreeSet<_>>() {
        tls(program, &subject);
    }
    if program.release.is_known {
        listeners(program);
        storage(program);
    }
}

/// Jaeger exits on a TLS flag unless TLS is enabled.
fn tls(program: &mut Program, subject: &str) {
    let flag = |name: &str| format!("{subject}.tls.{name}");
    let enabled = flag("enabled");
    if program.flags.is_false(&enabled) {
        let is_idle = |name: &str| name.starts_with(&flag("")) && name != enabled;
        for (name, _) in program.flags.iter().filter(|(name, _)| is_idle(name)) {
            let field = program.field(name);
            program.warnings.push(format!("{field} has no effect while {enabled} is false"));
        }
        program.flags.retain(|name| !is_idle(name));
        return;
    }
    let field = program.field(&enabled);
    program.flags.set_default(&enabled, "true");
    if !program.release.is_known {
        return;
    }
    for (given, missing) in [(flag("cert"), flag("key")), (flag("key"), flag("cert"))] {
        if !program.flags.text(&given).is_empty() && !program.may_have(&missing) {
            refuse(program, &given, &format!("it needs {missing} beside it"));
        }
    }
    let (min, max) = (flag("min-version"), flag("max-version"));
    if !program.flags.text(&max).is_empty() && program.flags.text(&min) > program.flags.text(&max) {
        refuse(program, &min, &format!("it is above {max}; lower it"));
    }
    // This release speaks TLS to Kafka only under this kind of authentication.
    let authentication = format!("{subject}.authentication");
    match program.flags.get(&authentication) {
        _ if !subject.starts_with("kafka.") => {}
        None if program.may_have(&authentication) => {}
        None | Some("none") => program.flags.set(&authentication, "tls"),
        Some(kind @ ("plaintext" | "kerberos")) => program.faults.push(format!(
            "{field}: {} ignores TLS under the authentication {kind}, and would log in without \
             it; remove the TLS options, or choose another image",
            program.release.image
        )),
        Some(_) => {}
    }
}

fn listeners(program: &mut Program) {
    let all = ports::of(program);
    let has_tls = |subject| program.flags.is_true(&format!("query.{subject}.tls.enabled"));
    let may_share = !has_tls("http") && !has_tls("grpc");
    for (index, later) in all.iter().enumerate() {
        let port = later.port(&program.flags);
        for earlier in all.iter().take(index).filter(|earlier| earlier.is_udp == later.is_udp) {
            let is_shared =
                may_share && (earlier.flag, later.flag) == (QUERY_GRPC.flag, QUERY_HTTP.flag);
            if earlier.port(&program.flags) == port && !is_shared {
                let (moved, other) =
                    if program.flags.has(later.flag) { (later, earlier) } else { (earlier, later) };
                let fault = format!("{} has the port {port} too; choose another", other.flag);
                refuse(program, moved.flag, &fault);
            }
        }
    }
    let admin = ports::admin(program.role);
    if admin.is_local(&program.flags) {
        let port = admin.port(&program.flags);
        let fault = format!("the kubelet cannot probe a loopback address; write \":{port}\"");
        refuse(program, admin.flag, &fault);
    }
}

fn storage(program: &mut Program) {
    for prefix in ["es", "es-archive"] {
        let flag = |name: &str| format!("{prefix}.{name}");
        let aliases = flag("use-aliases");
        let lacks_aliases = program.flags.is_false(&aliases) || !program.may_have(&aliases);
        if program.flags.is_true(&flag("use-ilm")) && lacks_aliases {
            refuse(program, &flag("use-ilm"), &format!("it needs {aliases}: true"));
        }
        if has_both(program, &flag("password"), &flag("password-file")) {
            refuse(program, &flag("password-file"), "there is a password too; remove one");
        }
    }
    if has_both(program, "cassandra.index.tag-whitelist", "cassandra.index.tag-blacklist") {
        refuse(program, "cassandra.index.tag-whitelist", "there is a blacklist too; remove one");
    }
    let level: i64 = program.flags.text("kafka.producer.compression-level").parse().unwrap_or(0);
    let levels =
        match program.flags.text("kafka.producer.compression").to_ascii_lowercase().as_str() {
            "gzip" => 1..=9,
            "lz4" => 1..=17,
            "zstd" => -131_072..=22,
            _ => 0..=0,
        };
    if level != 0 && !levels.contains(&level) {
        let fault = format!("use a level from {} to {}", levels.start(), levels.end());
        refuse(program, "kafka.producer.compression-level", &fault);
    }
}

fn has_both(program: &Program, one: &str, other: &str) -> bool {
    !program.flags.text(one).is_empty() && !program.flags.text(other).is_empty()
}

fn refuse(program: &mut Program, flag: &str, fault: &str) {
    program.faults.push(format!("{}: {fault}", program.field(flag)));
}
