//! Fuzzes the host's parsers. Those of the SDK are fuzzed in its own tests.

use crate::mutate::{fuzz, fuzz_text};
use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_cluster::remote::Target;
use pintle_manager::{oci, yaml};
use pintle_model::json::{Index, Raw};
use pintle_model::key::Kind;
use pintle_model::marks;
use pintle_model::plan::{Digest, Share};
use pintle_model::selector::Selector;
use pintle_model::spec::Spec;
use pintle_tests::*;

const MANIFESTS: &str = r#"# a comment
base: &base {a: 1, "b c": [yes, 0o17, 1e3, ~, '', 1:30]}
merged: {<<: *base, d: !!str 5}
text: |
  one
  two
folded: >-
  three "\u00e9"
---
- ? key
  : "\x41\n"
"#;

#[test]
fn yaml_that_is_read_is_written_as_the_same_value() {
    fuzz("YAML", &[MANIFESTS, r#"{"a": [1.5, {"b": null}]}"#], 3000, |bytes| {
        let Ok(documents) = yaml::documents("input", bytes) else { return false };
        for document in documents {
            let again = yaml::documents("output", yaml::to_string(&document.value).as_bytes());
            assert_eq!(again.unwrap()[0].value, document.value);
        }
        true
    });
}

#[test]
fn an_index_finds_what_a_parser_does() {
    fn rebuilt(raw: Raw) -> Value {
        match raw.parse().unwrap_or_default() {
            Value::Object(_) => {
                raw.members().map(|(name, it)| (name.text(), rebuilt(it))).collect()
            }
            Value::Array(_) => raw.items().map(rebuilt).collect(),
            Value::String(_) => raw.text().into(),
            scalar => scalar,
        }
    }

    let json = r#"{"a\"\u00e9": [1.5e-3, {"b": null}, "é\\", []], "c": true}"#;
    fuzz("JSON", &[json], 20_000, |bytes| {
        let found = Index::new(bytes).map(|index| rebuilt(index.root()));
        let parsed = serde_json::from_slice::<Value>(bytes);
        parsed.inspect(|parsed| assert_eq!(found.unwrap(), *parsed)).is_ok()
    });
}

#[test]
fn no_text_makes_a_parser_panic() {
    let file =
        "{config: {a: 1}, limits: {workers: 4}, rollout: {steps: [10, 50]}, source: {oci: a/b}}";
    fuzz("a Plugin's spec", &[file], 2000, |bytes| {
        let documents = yaml::documents("input", bytes).unwrap_or_default();
        documents.iter().any(|document| document.decode::<Spec>().is_ok())
    });
    fuzz_text("a selector", &["a=b, c!=d,!e", "x.y/z in (a, b), w notin (c)"], 5000, |text| {
        let parsed = text.parse::<Selector>();
        parsed.inspect(|it| assert_eq!(it.to_string().parse::<Selector>().unwrap(), *it)).is_ok()
    });
    let pinned = format!("127.0.0.1:5000/team/plugin:v1@sha256:{}", "0a".repeat(32));
    fuzz_text("an OCI reference", &[&pinned, "registry.example/plugin:v1"], 5000, |text| {
        let parsed = text.parse::<oci::Reference>();
        parsed.inspect(|it| assert!(it.to_string().parse::<oci::Reference>().is_ok())).is_ok()
    });
    let docker = r#"{"auths": {"https://registry.example/v1/": {"auth": "YTpi"}, "b.example": {"username": "a", "password": "b"}}}"#;
    fuzz("a pull Secret", &[docker], 3000, |bytes| {
        oci::Credentials::default().add_pull_secret(bytes).is_ok()
    });
    let key =
        rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap().public_key_pem();
    fuzz("a public key", &[&key], 1000, |bytes| oci::PublicKeys::from_pem(bytes).is_ok());
}

#[test]
fn no_kubeconfig_panics_or_gets_past_the_allow_list() {
    pintle_cluster::connect::install_tls();
    let authority = rcgen::generate_simple_self_signed(["a.example".into()]).unwrap().cert.pem();
    let config = format!(
        "current-context: x
contexts: [{{name: x, context: {{cluster: c, user: u}}}}]
users: [{{name: u, user: {{token: t}}}}]
clusters:
- name: c
  cluster:
    server: https://a.example:443/a
    certificate-authority-data: {}",
        BASE64_STANDARD.encode(authority)
    );
    fuzz("a kubeconfig", &[&config], 3000, |bytes| {
        let target = Target::new(bytes, &["a.example".into()]);
        target.inspect(|target| assert_eq!(target.host, "a.example")).is_ok()
    });
}

#[test]
fn no_case_makes_its_reader_panic() {
    let files = std::fs::read_dir(repo().join("plugins/examples/website/cases")).unwrap();
    let cases = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    // Those that name another file would not find it.
    let cases: Vec<_> = cases.filter(|case| !case.contains("../")).collect();
    let folder = Scratch::new().unwrap();
    let file = folder.join("case.yaml");
    fuzz("a case", &cases.iter().map(String::as_str).collect::<Vec<_>>(), 2000, |bytes| {
        std::fs::write(&file, bytes).unwrap();
        pintle_harness::find(&file).unwrap().iter().all(|found| found.case.is_ok())
    });
}

/// Anyone who may edit an object may edit what the host keeps on it.
#[test]
fn no_mark_on_an_object_makes_the_host_panic() {
    let key = Kind::namespaced("v1", "ConfigMap", "configmaps").key("a", "b");
    let mark = marks::OwnerId::new("a", "a", &key);
    fuzz_text("an owner label", &[&mark.label(&key)], 2000, |text| {
        marks::OwnerId::from_label(text, &key).is_some()
    });
    fuzz_text("a manager", &[&mark.manager("a")], 2000, |text| {
        marks::OwnerId::from_manager(text).is_some()
    });
    let note = r#"{"finalizer": "a/b", "search": [[{"apiVersion": "v1", "kind": "Secret", "plural": "secrets"}, "a"]]}"#;
    fuzz_text("a note", &[note], 2000, |text| {
        let metadata = json!({"annotations": {"pintle.dev/a": text}});
        marks::Note::read(&metadata, "a").patch(&metadata, "a").is_some()
    });
    let fields = r#"{"f:spec": {".": {}, "f:a": {}, "f:list": {"k:{\"name\":\"a\"}": {".": {}, "f:name": {}}}, "f:set": {"v:\"a\"": {}}}}"#;
    fuzz("managedFields", &[fields], 5000, |bytes| {
        let Ok(fields) = serde_json::from_slice::<Value>(bytes) else { return false };
        let wanted = json!({"spec": {"a": 1, "list": [{"name": "a"}], "set": ["a"]}});
        let mut live = wanted.clone();
        live["metadata"]["managedFields"] =
            json!([{"manager": "a", "operation": "Apply", "fieldsV1": fields}]);
        let share = Share::new(&live, "a");
        let index = Index::new(live.to_string().into_bytes()).unwrap();
        let _ = (Digest::new(index.root(), "a"), share.exclusive());
        share.drift(&wanted, true).is_none()
    });
}
