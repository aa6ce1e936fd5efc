//! The ports on which each program listens. Containers, probes, Services and agents go by these.

use pintle_sdk::build::ContainerBuilder;

use crate::options::{Flags, address};
use crate::program::{Program, Role};

pub const ZIPKIN: Listener = tcp("zipkin", "collector.zipkin.host-port", 9411);
pub const COLLECTOR_HTTP: Listener = tcp("c-binary-trft", "collector.http-server.host-port", 14268);
pub const COLLECTOR_GRPC: Listener = tcp("grpc", "collector.grpc-server.host-port", 14250);
pub const OTLP_GRPC: Listener = tcp("grpc-otlp", "collector.otlp.grpc.host-port", 4317);
pub const OTLP_HTTP: Listener = tcp("http-otlp", "collector.otlp.http.host-port", 4318);
pub const QUERY_GRPC: Listener = tcp("grpc-query", "query.grpc-server.host-port", 16685);
pub const QUERY_HTTP: Listener = tcp("query", "query.http-server.host-port", 16686);
pub const AGENT: [Listener; 4] = [
    udp("zk-compact-trft", "processor.zipkin-compact.server-host-port", 5775),
    tcp("config-rest", "http-server.host-port", 5778),
    udp("jg-compact-trft", "processor.jaeger-compact.server-host-port", 6831),
    udp("jg-binary-trft", "processor.jaeger-binary.server-host-port", 6832),
];

/// The release that took the agent out of all-in-one.
pub const WITHOUT_AGENT: u32 = 63;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Listener {
    /// Of the container's port.
    pub name: &'static str,
    /// The flag that moves it.
    pub flag: &'static str,
    pub standard: i32,
    pub is_udp: bool,
}

impl Listener {
    pub fn port(&self, flags: &Flags) -> i32 {
        address(flags.text(self.flag)).map_or(self.standard, |(_, port)| port.into())
    }

    /// Whether only its own Pod can reach it.
    pub fn is_local(&self, flags: &Flags) -> bool {
        let host = address(flags.text(self.flag)).map_or("", |(host, _)| host);
        host == "localhost" || host == "[::1]" || host.starts_with("127.")
    }
}

pub fn admin(role: Role) -> Listener {
    let standard = match role {
        Role::AllInOne | Role::Collector => 14269,
        Role::Query => 16687,
        Role::Ingester => 14270,
        Role::Agent => 14271,
    };
    tcp("admin-http", "admin.http.host-port", standard)
}

/// In the order of the container's ports, as another order would restart its Pods.
pub fn of(program: &Program) -> Vec<Listener> {
    let Program { role, flags, .. } = program;
    let mut all = Vec::new();
    if has_agent(program) {
        all.extend(AGENT);
    }
    if role.receives_spans() {
        all.extend((flags.get(ZIPKIN.flag) != Some("")).then_some(ZIPKIN));
        all.push(COLLECTOR_HTTP);
    }
    if role.serves_ui() {
        all.extend([QUERY_GRPC, QUERY_HTTP]);
    }
    all.push(admin(*role));
    if role.receives_spans() {
        all.push(COLLECTOR_GRPC);
        if !flags.is_false("collector.otlp.enabled") {
            all.extend([OTLP_GRPC, OTLP_HTTP]);
        }
    }
    all
}

/// An all-in-one of unknown age may have an agent, whose clients must not lose their way to it.
pub fn has_agent(program: &Program) -> bool {
    program.role == Role::Agent
        || program.role == Role::AllInOne && !program.release.is_at_least(WITHOUT_AGENT)
}

/// Where the query serves HTTP and gRPC on one port, that is declared once.
pub fn declare(mut container: ContainerBuilder, program: &Program) -> ContainerBuilder {
    let port = |listener: Listener| listener.port(&program.flags);
    for listener in of(program) {
        container = match listener {
            QUERY_GRPC if port(QUERY_GRPC) == port(QUERY_HTTP) => container,
            _ if listener.is_udp => container.udp_port(listener.name, port(listener)),
            _ => container.port(listener.name, port(listener)),
        };
    }
    container
}

const fn tcp(name: &'static str, flag: &'static str, standard: i32) -> Listener {
    Listener { name, flag, standard, is_udp: false }
}

const fn udp(name: &'static str, flag: &'static str, standard: i32) -> Listener {
    Listener { name, flag, standard, is_udp: true }
}
