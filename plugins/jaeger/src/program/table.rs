//! The flags that Jaeger 1.65 and its agent 1.62 take, as their `--help` lists them.

use super::Role;
use super::value::Type::{self, *};
use crate::instance::Backend;

/// Flags that share a start. Each name in a list, between spaces, follows each of the prefixes.
pub struct Group(&'static str, &'static [(Type, &'static str)]);

/// The groups of a program that do not depend on its storage or its variables.
pub fn of_role(role: Role) -> &'static [&'static [Group]] {
    match role {
        Role::AllInOne => &[SERVICE, SERVER, WRITER, TENANCY, COLLECTOR, QUERY],
        Role::Collector => &[SERVICE, SERVER, WRITER, TENANCY, COLLECTOR],
        Role::Query => &[SERVICE, SERVER, TENANCY, QUERY],
        Role::Ingester => &[SERVICE, SERVER, WRITER, INGESTER],
        Role::Agent => &[SERVICE, AGENT],
    }
}

pub fn of_storage(storage: Backend) -> &'static [Group] {
    match storage {
        Backend::Memory => MEMORY,
        Backend::Badger => BADGER,
        Backend::Elasticsearch | Backend::OpenSearch => ELASTICSEARCH,
        Backend::Cassandra => CASSANDRA,
        Backend::Kafka => KAFKA,
        Backend::Grpc => GRPC,
        Backend::Blackhole | Backend::GrpcPlugin => &[],
    }
}

pub fn find(groups: &[Group], flag: &str) -> Option<Type> {
    groups.iter().find_map(|Group(prefixes, lists)| {
        let rest = prefixes.split(' ').find_map(|prefix| flag.strip_prefix(prefix))?;
        let list = lists.iter().find(|(_, names)| names.split(' ').any(|name| name == rest));
        list.map(|&(kind, _)| kind)
    })
}

/// Jaeger allocates by these at start, or keeps them in 32 bits.
const SIZE: Type = Range(0, i32::MAX as i64);
const POSITIVE_SIZE: Type = Range(1, i32::MAX as i64);

const CONFIG_FORMATS: &str =
    ".json .toml .yaml .yml .properties .props .prop .hcl .tfvars .env .ini";

const SERVER_TLS: &[(Type, &str)] = &[
    (Switch, "enabled"),
    (File, "cert key client-ca"),
    (CipherSuites, "cipher-suites"),
    (TlsVersion, "min-version max-version"),
];

const CLIENT_TLS: &[(Type, &str)] =
    &[(Switch, "enabled skip-host-verify"), (File, "ca cert key"), (Text, "server-name")];

const SERVICE: &[Group] = &[
    Group("", &[
        (FileOf(CONFIG_FORMATS), "config-file"),
        (Route, "metrics-http-route"),
        (AnyCase("debug info warn error dpanic panic fatal"), "log-level"),
        (OneOf("json console"), "log-encoding"),
        (OneOf("prometheus none"), "metrics-backend"),
        (Address, "admin.http.host-port"),
    ]),
    Group("admin.http.tls.", SERVER_TLS),
];

const SERVER: &[Group] = &[Group("", &[(Text, "span-storage.type")])];

const WRITER: &[Group] = &[Group("downsampling.", &[(Ratio, "ratio"), (Text, "hashsalt")])];

const TENANCY: &[Group] =
    &[Group("multi-tenancy.", &[(Switch, "enabled"), (Text, "header"), (Commas, "tenants")])];

const COLLECTOR: &[Group] = &[
    Group("collector.", &[
        (Switch, "enable-span-size-metrics otlp.enabled zipkin.keep-alive"),
        (SIZE, "num-workers queue-size queue-size-memory"),
        (Tags, "tags"),
        (Port, "grpc-server.host-port http-server.host-port"),
        (Port, "otlp.grpc.host-port otlp.http.host-port"),
        (OptionalPort, "zipkin.host-port"),
        (Duration, "otlp.grpc.tls.reload-interval otlp.http.tls.reload-interval"),
    ]),
    Group("collector.grpc-server. collector.otlp.grpc.", &[
        (Duration, "max-connection-age max-connection-age-grace"),
        (Count, "max-message-size"),
    ]),
    Group("collector.http-server. collector.otlp.http.", &[
        (Duration, "idle-timeout read-header-timeout read-timeout"),
    ]),
    Group("collector.otlp.http.cors. collector.zipkin.cors.", &[
        (Commas, "allowed-headers allowed-origins"),
    ]),
    Group("collector.grpc.tls. collector.http.tls. collector.zipkin.tls.", SERVER_TLS),
    Group("collector.otlp.grpc.tls. collector.otlp.http.tls.", SERVER_TLS),
];

pub const SAMPLING_FILE: &[Group] = &[Group("sampling.", &[
    (FileOrUrl, "strategies-file"),
    (Duration, "strategies-reload-interval"),
    (Switch, "strategies.bugfix-5270"),
])];

pub const ADAPTIVE_SAMPLING: &[Group] = &[Group("sampling.", &[
    (Count, "aggregation-buckets buckets-for-calculation"),
    (Duration, "delay"),
    (Interval, "calculation-interval"),
    (Interval, "follower-lease-refresh-interval leader-lease-refresh-interval"),
    (Ratio, "initial-sampling-probability min-sampling-probability"),
    (Number, "delta-tolerance min-samples-per-second target-samples-per-second"),
])];

const QUERY: &[Group] = &[
    Group("query.", &[
        (Headers, "additional-headers"),
        (BasePath, "base-path"),
        (Switch, "bearer-token-propagation enable-tracing log-static-assets-access"),
        (Address, "grpc-server.host-port http-server.host-port"),
        (Duration, "max-clock-skew-adjustment"),
        (File, "static-files"),
        (FileOf(".json .js"), "ui-config"),
    ]),
    Group("query.grpc.tls. query.http.tls.", SERVER_TLS),
];

pub const PROMETHEUS: &[Group] = &[
    Group("prometheus.", &[
        (Duration, "connect-timeout"),
        (OneOf("ms s"), "query.duration-unit"),
        (Switch, "query.normalize-calls query.normalize-duration token-override-from-context"),
        (Text, "query.namespace"),
        (File, "token-file"),
        (Url, "server-url"),
    ]),
    Group("prometheus.tls.", CLIENT_TLS),
];

const KAFKA_CLIENT: &[(Type, &str)] = &[
    (OneOf("none kerberos tls plaintext"), "authentication"),
    (Brokers, "brokers"),
    (KafkaVersion, "protocol-version"),
    (AnyCase("PLAIN SCRAM-SHA-256 SCRAM-SHA-512"), "plaintext.mechanism"),
    (Switch, "kerberos.disable-fast-negotiation kerberos.use-keytab"),
    (Text, "topic plaintext.username plaintext.password kerberos.username kerberos.password"),
    (Text, "kerberos.realm kerberos.service-name"),
    (File, "kerberos.config-file kerberos.keytab-file"),
];

const INGESTER: &[Group] = &[
    Group("ingester.", &[(Duration, "deadlockInterval"), (SIZE, "parallelism")]),
    Group("kafka.consumer.", KAFKA_CLIENT),
    Group("kafka.consumer.", &[
        (Text, "client-id group-id rack-id"),
        (OneOf("json protobuf zipkin-thrift"), "encoding"),
        (POSITIVE_SIZE, "fetch-max-message-bytes"),
    ]),
    Group("kafka.consumer.tls.", CLIENT_TLS),
];

const AGENT: &[Group] = &[
    Group("", &[(Tags, "agent.tags"), (Port, "http-server.host-port")]),
    Group("processor.jaeger-binary. processor.jaeger-compact. processor.zipkin-compact.", &[
        (Port, "server-host-port"),
        (SIZE, "server-max-packet-size server-queue-size server-socket-buffer-size workers"),
    ]),
    Group("reporter.", &[
        (OneOf("grpc"), "type"),
        (Targets, "grpc.host-port"),
        (Count, "grpc.discovery.min-peers grpc.retry.max"),
    ]),
    Group("reporter.grpc.tls.", CLIENT_TLS),
];

const MEMORY: &[Group] = &[Group("memory.", &[(SIZE, "max-traces")])];

const BADGER: &[Group] = &[Group("badger.", &[
    (Switch, "consistency ephemeral read-only"),
    (Text, "directory-key directory-value"),
    (Interval, "maintenance-interval metrics-update-interval span-store-ttl"),
])];

const ELASTICSEARCH: &[Group] = &[
    Group("es. es-archive.", &[
        (Urls, "server-urls"),
        (Text, "username password index-date-separator send-get-body-as"),
        (File, "password-file token-file tags-as-fields.config-file"),
        (IndexPrefix, "index-prefix"),
        (Text, "tags-as-fields.dot-replacement"),
        (Commas, "remote-read-clusters tags-as-fields.include"),
        (Switch, "create-index-templates sniffer sniffer-tls-enabled tags-as-fields.all"),
        (Switch, "use-aliases use-ilm"),
        (Duration, "adaptive-sampling.lookback bulk.flush-interval service-cache-ttl timeout"),
        (Integer, "bulk.actions bulk.size"),
        (SIZE, "bulk.workers max-doc-count num-replicas num-shards version"),
        // The spelling is Jaeger's.
        (Count, "prioirity-dependencies-template prioirity-service-template"),
        (Count, "prioirity-span-template"),
        (AnyCase("day hour"), "index-rollover-frequency-spans index-rollover-frequency-services"),
        (AnyCase("day hour"), "index-rollover-frequency-adaptive-sampling"),
        (OneOf("debug info error"), "log-level"),
    ]),
    Group("", &[(Duration, "es.max-span-age"), (Switch, "es-archive.enabled")]),
    Group("es.tls. es-archive.tls.", CLIENT_TLS),
];

const CASSANDRA: &[Group] = &[
    Group("cassandra. cassandra-archive.", &[
        (Hosts, "servers"),
        (Range(0, 65535), "port"),
        (Commas, "basic.allowed-authenticators"),
        (Keyspace, "keyspace"),
        (Text, "local-dc username password"),
        (Count, "connections-per-host max-retry-attempts proto-version"),
        (Duration, "connect-timeout reconnect-interval socket-keep-alive timeout"),
        (Switch, "disable-compression"),
        (AnyCase("ANY ONE TWO THREE QUORUM ALL LOCAL_QUORUM EACH_QUORUM LOCAL_ONE"), "consistency"),
    ]),
    Group("cassandra.", &[
        (Switch, "index.logs index.process-tags index.tags"),
        (Commas, "index.tag-blacklist index.tag-whitelist"),
        (Duration, "span-store-write-cache-ttl"),
    ]),
    Group("cassandra-archive.", &[(Switch, "enabled")]),
    Group("cassandra.tls. cassandra-archive.tls.", CLIENT_TLS),
];

const KAFKA: &[Group] = &[
    Group("kafka.producer.", KAFKA_CLIENT),
    Group("kafka.producer.", &[
        (Duration, "batch-linger"),
        (Count, "batch-max-messages batch-min-messages batch-size"),
        (POSITIVE_SIZE, "max-message-bytes"),
        (AnyCase("none gzip snappy lz4 zstd"), "compression"),
        (Integer, "compression-level"),
        (OneOf("json protobuf"), "encoding"),
        (OneOf("noack local all"), "required-acks"),
    ]),
    Group("kafka.producer.tls.", CLIENT_TLS),
];

const GRPC: &[Group] = &[
    Group("grpc-storage.", &[(Duration, "connection-timeout"), (Targets, "server")]),
    Group("grpc-storage.tls.", CLIENT_TLS),
];
