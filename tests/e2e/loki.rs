//! The Loki plugin: the texts that it writes, run by the real tools, and a take-over.

mod alerts;
mod takeover;

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::*;

#[test]
fn the_gateways_policy_allows_only_what_one_bound_role_grants() {
    let files = &rendered("ConfigMap", "logs-gateway")["binaryData"];
    let folder = Scratch::new().unwrap();
    for name in ["rbac.yaml", "lokistack-gateway.rego"] {
        fs::write(folder.join(name), BASE64_STANDARD.decode(text(&files[name])).unwrap()).unwrap();
    }
    for (case, subject, groups, permission, tenant, resource, allowed) in [
        ("by group", "ann", json!(["x", "staff"]), "read", "shop", "logs", true),
        ("by user, with no groups", "agent", Value::Null, "write", "lab", "logs", true),
        ("by a binding's second role", "agent", json!([]), "read", "shop", "logs", true),
        ("a reader writes", "ann", json!(["staff"]), "write", "shop", "logs", false),
        ("another tenant", "ann", json!(["staff"]), "read", "lab", "logs", false),
        ("another resource", "ann", json!(["staff"]), "read", "shop", "metrics", false),
        (
            "one role's permission on another's tenant",
            "agent",
            json!([]),
            "write",
            "shop",
            "logs",
            false,
        ),
        ("a user named as a group", "staff", json!([]), "read", "shop", "logs", false),
        ("a group named as a user", "ann", json!(["agent"]), "write", "lab", "logs", false),
        ("a binding to no role", "ghost", json!([]), "read", "shop", "logs", false),
        ("nobody", "", Value::Null, "read", "shop", "logs", false),
    ] {
        let input = json!({"subject": subject, "groups": groups, "permission": permission, "tenant": tenant, "resource": resource});
        fs::write(folder.join("input"), input.to_string()).unwrap();
        let mut opa = Command::new(program("opa"));
        opa.current_dir(&*folder).args(["eval", "--strict", "--format=raw", "--input=input"]);
        opa.args(["--data=rbac.yaml", "--data=lokistack-gateway.rego", "data.lokistack.allow"]);
        assert_eq!(output(&mut opa).trim(), allowed.to_string(), "{case}");
    }
}

/// A Secret, a CA and a stack with a gateway and zones.
const STACK: &str = r#"
apiVersion: v1
kind: Secret
metadata: {name: store}
stringData: {endpoint: "http://objects.example", bucketnames: lines, access_key_id: writer, access_key_secret: hunter2}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: clients}
data: {service-ca.crt: text}
---
apiVersion: loki.grafana.com/v1
kind: LokiStack
metadata: {name: logs}
spec:
  size: 1x.pico
  storageClassName: standard
  storage: {secret: {name: store, type: s3}, schemas: [{version: v13, effectiveDate: "2024-04-01"}]}
  replication: {zones: [{topologyKey: topology.kubernetes.io/zone}]}
  rules: {enabled: true}
  tenants:
    mode: static
    authentication:
    - {tenantName: shop, tenantId: shop, mTLS: {ca: {caName: clients}}}
    - {tenantName: lab, tenantId: lab, mTLS: {ca: {caName: clients}}}
    authorization:
      roles:
      - {name: reader, resources: [logs], tenants: [shop], permissions: [read]}
      - {name: writer, resources: [logs], tenants: [lab], permissions: [write]}
      roleBindings:
      - {name: staff, roles: [reader], subjects: [{kind: group, name: staff}]}
      - {name: agents, roles: [writer, reader], subjects: [{kind: user, name: agent}]}
      - {name: stale, roles: [gone], subjects: [{kind: user, name: ghost}]}
"#;

/// One child of [`STACK`] in the namespace `default`.
fn rendered(kind: &str, name: &str) -> Value {
    let folder = Scratch::new().unwrap();
    let gates = json!({"lokiStackGateway": true, "serviceMonitors": true, "lokiStackAlerts": true});
    fs::write(folder.join("stack.yaml"), STACK).unwrap();
    let settings = json!({
        "apiVersion": "pintle.dev/v1alpha1",
        "kind": "Plugin",
        "metadata": {"name": "loki"},
        "spec": {"config": {"featureGates": gates}},
    });
    fs::write(folder.join("config.yaml"), settings.to_string()).unwrap();
    let mut render = pintle();
    render.arg("render").arg(plugin("loki")).arg("--serve=ServiceMonitor,PrometheusRule");
    render.arg("-f").arg(folder.join("stack.yaml")).arg("--config").arg(folder.join("config.yaml"));
    let objects: Vec<Value> = serde_saphyr::from_multiple(&output(&mut render)).unwrap();
    let found = objects.into_iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("no {kind} {name} is rendered"))
}
