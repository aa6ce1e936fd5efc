//! What `relic.wasm` was built from, with wit-bindgen 0.61 and no SDK. It is here to be read.
//!
//! It calls every function of `pintle:operator@1.0.0`, and reports the answers in a ConfigMap.

wit_bindgen::generate!({ path: "wit", world: "admitting-operator" });

use exports::pintle::operator::{admission, reconciler};
use pintle::operator::diagnostics::{Level, log};
use pintle::operator::reads::{Availability, Observed};
use pintle::operator::types::{Kind, ObjectRef};
use pintle::operator::writes::{Desired, Outcome, Policy};

struct Relic;
export!(Relic);

const DESCRIPTION: &str = r#"{
  "name": "relic", "version": "1.0.0", "formerManagers": ["relic-operator"],
  "controllers": [
    {"name": "relic", "parent": RELIC, "selector": "!ignored", "finalizer": "test.example/relic"},
    {"name": "guest", "parent": MAP, "guest": true, "when": "/guest"}
  ],
  "access": [
    {"kind": RELIC, "verbs": ["admit", "amend"], "selector": "!unchecked"},
    {"kind": MAP, "verbs": ["own", "contribute", "review", "send"], "anyNamespace": true, "controlledBy": [RELIC]},
    {"kind": {"apiVersion": "test.example/v1", "kind": "Absent", "plural": "absents", "clusterScoped": true}, "verbs": ["read"], "when": "/word"}
  ],
  "grants": [
    {"verbs": ["get"], "apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["report"], "when": "/word"},
    {"verbs": ["get"], "nonResourceURLs": ["/version"], "clusterRole": "system:public-info-viewer"}
  ],
  "configSchema": {"type": "object", "required": ["word"], "properties": {"word": {"type": "string"}}}
}"#;

const CRD: &str = r#"{
  "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
  "metadata": {"name": "relics.test.example"},
  "spec": {
    "group": "test.example", "scope": "Namespaced", "names": {"kind": "Relic", "plural": "relics"},
    "versions": [{
      "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
      "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}
    }]
  }
}"#;

impl reconciler::Guest for Relic {
    fn describe() -> Vec<u8> {
        let relic = r#"{"apiVersion": "test.example/v1", "kind": "Relic", "plural": "relics"}"#;
        let map = r#"{"apiVersion": "v1", "kind": "ConfigMap", "plural": "configmaps"}"#;
        DESCRIPTION.replace("RELIC", relic).replace("MAP", map).into()
    }

    fn crds() -> Vec<Vec<u8>> {
        vec![CRD.into()]
    }

    fn check_config(config: Vec<u8>) -> Vec<String> {
        text(config).contains("taboo").then(|| "word: it is taboo".into()).into_iter().collect()
    }

    fn reconcile(_: String, parent: Vec<u8>, observed: &Observed) -> (Desired, Outcome) {
        let (parent, desired) = (text(parent), Desired::new());
        let asks = |word: &str| parent.contains(&format!(r#""do":"{word}""#));
        log(Level::Debug, "reconciling");
        let halts = [
            ("pause", Outcome::Paused),
            ("fail", Outcome::Failed("told to fail".into())),
            ("refuse", Outcome::Invalid("told to refuse".into())),
        ];
        if let Some((_, outcome)) = halts.into_iter().find(|(word, _)| asks(word)) {
            return (desired, outcome);
        }
        let Some(input) = observed.get(&map("input"), &["/data".into()]) else {
            desired.remove(&map("report"));
            return (desired, Outcome::Waiting("input is missing".into()));
        };
        let absent = observed.availability(&kind("test.example/v1", "Absent"));
        let account = ObjectRef { kind: kind("v1", "ServiceAccount"), ..map("default") };
        observed.allows(&account, "get", &map("input"));
        let listed = observed.list(&kind("v1", "ConfigMap"), None, "role=input", &[]);
        let answers = [
            ("input", text(input)),
            ("listed", listed.len().to_string()),
            ("contributed", observed.contributed(&map("input")).map(text).unwrap_or_default()),
            ("absent", matches!(absent, Availability::NotServed).to_string()),
            ("config", text(observed.config())),
            ("host", observed.host_namespace()),
            ("watched", observed.watched_namespaces().join(",")),
            ("day", (observed.now() / 86_400_000).to_string()),
        ];
        let answers = answers.map(|(key, value)| format!("{key:?}: {value:?}")).join(",");

        let minted = format!(r#""key": "{:?}""#, observed.random(8));
        desired.child(&manifest("minted", &minted), Policy::CREATE_ONLY | Policy::RETAIN);
        desired.next_wave();
        match asks("keep") {
            true => desired.keep(&map("report")),
            false => desired.child(&manifest("report", &answers), Policy::RECREATE | Policy::ADOPT),
        }
        desired.contribute(&manifest("input", r#""added": "yes""#));
        let this = ObjectRef { kind: kind("test.example/v1", "Relic"), ..map("one") };
        desired.amend(&this, br#"{"spec": {"legacy": null}}"#);
        if asks("send") {
            let parcel = text(manifest("parcel", r#""from": "relic""#));
            let parcel = parcel.replace(r#""name""#, r#""namespace": "far", "name""#);
            desired.send("remote", "value", parcel.as_bytes());
        }
        let refusals = observed.refusals();
        let codes: Vec<_> = refusals.iter().map(|refusal| refusal.code).collect();
        desired.status(format!(r#"{{"refused": {codes:?}}}"#).as_bytes());
        desired.event(false, "Reported", "the report is written");
        desired.wake_after(86_400_000);
        desired.healthy(true);
        (desired, Outcome::Complete)
    }

    fn finalize(_: String, _: Vec<u8>, observed: &Observed) -> (Desired, Outcome) {
        match observed.get(&map("hold"), &[]) {
            Some(_) => (Desired::new(), Outcome::Waiting("hold exists".into())),
            None => (Desired::new(), Outcome::Complete),
        }
    }
}

impl admission::Guest for Relic {
    fn admit(request: Vec<u8>, _: &Observed) -> admission::Verdict {
        let request = text(request);
        let say = |word: &str| request.contains(word).then(|| format!("spec.do: {word}"));
        let whole = r#"{"apiVersion": "test.example/v1", "kind": "Relic",
            "metadata": {"name": "one", "namespace": "default"}, "spec": {"do": "defaulted"}}"#;
        admission::Verdict {
            object: say("default-me").map(|_| whole.into()),
            denials: say("deny-me").into_iter().collect(),
            warnings: say("default-me").into_iter().collect(),
        }
    }
}

fn kind(api_version: &str, kind: &str) -> Kind {
    Kind { api_version: api_version.into(), kind: kind.into() }
}

fn map(name: &str) -> ObjectRef {
    ObjectRef { kind: kind("v1", "ConfigMap"), namespace: None, name: name.into() }
}

fn manifest(name: &str, data: &str) -> Vec<u8> {
    let head = r#""apiVersion": "v1", "kind": "ConfigMap""#;
    format!(r#"{{{head}, "metadata": {{"name": "{name}"}}, "data": {{{data}}}}}"#).into()
}

fn text(json: Vec<u8>) -> String {
    String::from_utf8(json).unwrap_or_default()
}
