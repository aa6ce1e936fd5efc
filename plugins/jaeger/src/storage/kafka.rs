//! A Strimzi Kafka for a streaming instance that names no brokers.

use pintle_sdk::build::secret;
use pintle_sdk::k8s::api::core::v1::VolumeMount;
use pintle_sdk::names::dns_label;
use pintle_sdk::prelude::*;

use crate::instance::{Blocks, Instance, manifest};
use crate::live;
use crate::spec::{Common, Jaeger};

pub const KAFKA: Kind = Kind::new("kafka.strimzi.io/v1beta2", "Kafka", "kafkas");
pub const KAFKA_USER: Kind = Kind::new("kafka.strimzi.io/v1beta2", "KafkaUser", "kafkausers");

pub fn is_wanted(jaeger: &Jaeger, flags: &Blocks) -> bool {
    // The former operator wrote the brokers that it made into the spec, and noted so.
    jaeger.annotation("jaegertracing.io/kafka-provisioned") == Some("true")
        || !(flags.collector.has("kafka.producer.brokers")
            || flags.ingester.has("kafka.consumer.brokers"))
}

/// Points the collector and the ingester at the Kafka, with the Secrets that Strimzi makes.
pub fn connect(instance: &mut Instance) {
    let Instance { name, namespace, .. } = *instance;
    let user = format!("/var/run/secrets/{name}");
    let ca = format!("{user}-cluster-ca");
    let Blocks { collector, ingester, .. } = &mut instance.flags;
    for (role, flags) in [("producer", collector), ("consumer", ingester)] {
        let mut set = |flag: &str, value: &str| flags.set(&format!("kafka.{role}.{flag}"), value);
        set("brokers", &format!("{name}-kafka-bootstrap.{namespace}.svc.cluster.local:9093"));
        set("authentication", "tls");
        set("tls.enabled", "true");
        set("tls.ca", &format!("{ca}/ca.crt"));
        set("tls.cert", &format!("{user}/user.crt"));
        set("tls.key", &format!("{user}/user.key"));
    }
    let mut secrets = Common::default();
    for (volume, source, mount_path) in [
        (format!("kafkauser-{name}"), name.to_owned(), user),
        (format!("kafkauser-{name}-cluster-ca"), format!("{name}-cluster-ca-cert"), ca),
    ] {
        let name = dns_label(&volume);
        secrets.volumes.extend(secret(source).named(&name).into_volume());
        secrets.volume_mounts.push(VolumeMount { name, mount_path, ..VolumeMount::default() });
    }
    instance.top = secrets.over(&instance.top);
}

/// Asks for the Kafka and then its user, and waits for each.
pub fn provision(
    instance: &Instance,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<(), Halt> {
    let name = instance.name;
    let user = instance.meta(name, "kafkauser").label("strimzi.io/cluster", name);
    for (kind, meta, spec) in [
        (KAFKA, instance.meta(name, "kafka"), cluster()),
        (KAFKA_USER, user, json!({"authentication": {"type": "tls"}})),
    ] {
        if !observed.is_served(kind) {
            continue;
        }
        desired.next_wave();
        desired.child(manifest(kind, meta, spec));
        let conditions = live::field(observed, kind, name, "/status/conditions")?;
        let is_ready = |it: &Value| it["type"] == "Ready" && it["status"] == "True";
        if !live::items(&conditions).iter().any(is_ready) {
            return Err(Halt::waiting(format!("{} {name} is not Ready", kind.kind)));
        }
    }
    Ok(())
}

fn cluster() -> Value {
    let listener =
        |name, port, tls| json!({"name": name, "port": port, "type": "internal", "tls": tls});
    let disk = |id: Option<u8>| json!({"id": id, "type": "persistent-claim", "size": "100Gi", "deleteClaim": false});
    json!({
        "kafka": {
            "replicas": 3,
            "listeners": [listener("plain", 9092, false), listener("tls", 9093, true)],
            "config": {
                "offsets.topic.replication.factor": 3,
                "transaction.state.log.replication.factor": 3,
                "transaction.state.log.min.isr": 2,
                "log.message.format.version": "2.3",
            },
            "storage": {"type": "jbod", "volumes": [disk(Some(0))]},
        },
        "zookeeper": {"replicas": 3, "storage": disk(None)},
        "entityOperator": {"topicOperator": {}, "userOperator": {}},
    })
}
