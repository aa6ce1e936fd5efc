//! Property: no plugin traps on a spec that its schema admits.
//!
//! A spec drawn at random would fail the first check, so each is a sample with a few fields drawn
//! from the CRD. Patterns and rules are not honoured, which only admits more.

use crate::bad_parents::AWKWARD_TEXT;
use crate::story::cast::Role;
use crate::{Random, random, setting};
use futures::future::BoxFuture;
use pintle_model::contract::{self, KindRef, ObjectRef, RemoteList, Reply, Write};
use pintle_model::selector::Selector;
use pintle_sandbox::{Availability, Call, Compiler, Reads, Refusal, Sandbox};
use pintle_tests::*;
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use std::sync::Arc;

/// One is enough for AKS not to spend seconds on making a key at each call.
const SSH_KEY: &str = "c3NoLWVkMjU1MTkgQUFBQUMzTnphQzFsWkRJMU5URTVBQUFBSUFBQUFBQUFBQUFBQUFBQUFBQUFBQUFBQUFBQUFBQUFBQUFBQUFBQUFBQUE=";

#[tokio::test(flavor = "multi_thread")]
async fn no_plugin_traps_on_a_spec_that_its_schema_admits() {
    let options = pintle_sandbox::Options {
        cache: Some(cache_dir()),
        compiler: Compiler::InProcess,
        ..Default::default()
    };
    let (sandbox, mut random) = (Sandbox::new(options).unwrap(), random());
    for role in Role::all().iter().filter(|role| role.plugin != "puppet") {
        let component = sandbox.load(std::fs::read(plugin(&role.plugin)).unwrap()).await.unwrap();
        let description: Value =
            serde_json::from_slice(&component.describe().await.unwrap()).unwrap();
        let objects: Vec<_> = role.objects.iter().map(|it| stored(it, &role.plugin)).collect();
        let (mut productive, mut last) = (0, None);
        for _ in 0..setting("SPECS", 150) {
            let sample = stored(role.parents().choose(&mut random).unwrap(), &role.plugin);
            let mut parent = vary(&mut random, role, &sample);
            let serves = |it: &&Value| it["parent"]["kind"] == parent["kind"];
            let controller =
                text(&items(&description["controllers"]).find(serves).unwrap()["name"]);
            let mut scene = Scene { objects: objects.clone(), openshift: random.random_bool(0.3) };
            let first = parent.clone();
            let fail = |fault| -> ! { panic!("{}: {fault}\n{first:#}", role.plugin) };

            let kind = json!({"group": text(&parent["apiVersion"]).split('/').next(), "kind": parent["kind"]});
            let old = random.random_bool(0.5).then_some(&sample);
            let request =
                json!({"kind": kind, "namespace": role.plugin, "object": parent, "oldObject": old});
            let verdict = component.admit(scene.call(), request.to_string().into()).await;
            verdict.result.unwrap_or_else(|fault| fail(fault));
            // Later calls see the writes of earlier ones, and so get further.
            for _ in 0..4 {
                let call = component.reconcile(
                    scene.call(),
                    controller.into(),
                    parent.to_string().into(),
                    false,
                );
                let (writes, outcome) = call.await.result.unwrap_or_else(|fault| fail(fault));
                last = Some(outcome);
                if !scene.take_in(&writes, &mut parent) {
                    break;
                }
            }
            productive += usize::from(scene.objects.len() > objects.len());
        }
        assert!(
            productive >= 10,
            "only {productive} specs of {} got as far as a child; the last gave {last:?}",
            role.plugin
        );
    }
}

fn stored(object: &Value, namespace: &str) -> Value {
    let mut object = object.clone();
    let uid =
        |object: &Value, name: &Value| json!(format!("{}-{}", text(&object["kind"]), text(name)));
    object["metadata"]["uid"] = uid(&object, &object["metadata"]["name"]);
    object["metadata"]["generation"] = 1.into();
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.entry("namespace").or_insert(namespace.into());
    for owner in
        metadata.get_mut("ownerReferences").and_then(Value::as_array_mut).into_iter().flatten()
    {
        owner["uid"] = uid(owner, &owner["name"]);
    }
    if object["kind"] == "AzureManagedControlPlane" {
        object["spec"]["sshPublicKey"] = SSH_KEY.into();
        // Its pool waits for this.
        object["status"]["initialized"] = true.into();
    }
    if let Some(Value::Object(plain)) = object.as_object_mut().unwrap().remove("stringData") {
        use base64::prelude::{BASE64_STANDARD, Engine};
        plain
            .iter()
            .for_each(|(key, it)| object["data"][key] = BASE64_STANDARD.encode(text(it)).into());
    }
    object
}

fn vary(random: &mut Random, role: &Role, sample: &Value) -> Value {
    let crd = role.crds.iter().find(|crd| crd["spec"]["names"]["kind"] == sample["kind"]).unwrap();
    let is_served =
        |version: &&Value| text(&sample["apiVersion"]).ends_with(text(&version["name"]));
    let schema =
        &items(&crd["spec"]["versions"]).find(is_served).unwrap()["schema"]["openAPIV3Schema"];
    let mut parent = sample.clone();
    for _ in 0..random.random_range(1..4) {
        draw(random, &schema["properties"]["spec"], &mut parent["spec"], 0);
    }
    if random.random_bool(0.1) {
        parent["metadata"]["name"] =
            ["a".repeat(253), "0".into(), "a.b".into()].choose(random).cloned().into();
    }
    parent
}

/// Changes one thing within `value`, and adds what the schema then requires.
fn draw(random: &mut Random, schema: &Value, value: &mut Value, depth: usize) {
    let texts = [
        "",
        "a",
        "a.b",
        "-1",
        "0",
        "1Gi",
        "1e999",
        "5m",
        "9999999h",
        "v1.2.3",
        "1.0.0-é",
        "10.0.0.0/8",
        "::/0",
        "255.255.255.255/32",
        "https://a.example:1/b",
        "a/b:c@d",
        "true",
        "é",
        AWKWARD_TEXT,
        &"long".repeat(100),
    ];
    let numbers = [0, 1, -1, 2, 100, 65_536, i64::from(i32::MAX), i64::from(i32::MIN), i64::MAX];
    let free = json!({"x-kubernetes-preserve-unknown-fields": true});
    let any_type = *["string", "integer", "boolean", "object", "array"].choose(random).unwrap();
    let r#type = match schema["type"].as_str() {
        None if schema["x-kubernetes-int-or-string"] == true => {
            *["string", "integer"].choose(random).unwrap()
        }
        None if depth > 12 => "string",
        r#type => r#type.unwrap_or(any_type),
    };
    if let Some(choice) = items(&schema["enum"]).choose(random) {
        return *value = choice.clone();
    }
    match r#type {
        "object" => {
            if !value.is_object() {
                *value = json!({});
            }
            let properties = schema["properties"].as_object().into_iter().flatten();
            match properties.choose(random) {
                Some((name, schema)) => draw(random, schema, &mut value[name], depth + 1),
                None => {
                    let schema = schema.get("additionalProperties").unwrap_or(&free);
                    let name = *texts.choose(random).unwrap();
                    draw(random, schema, &mut value[name], depth + 1);
                }
            }
            for name in items(&schema["required"]).map(text) {
                if value[name].is_null() {
                    draw(random, &schema["properties"][name], &mut value[name], depth + 1);
                }
            }
        }
        "array" if random.random_bool(0.15) => *value = json!([]),
        "array" => {
            let mut list = value.as_array().cloned().unwrap_or_default();
            let mut item = list.pop_if(|_| random.random_bool(0.5)).unwrap_or_default();
            draw(random, schema.get("items").unwrap_or(&free), &mut item, depth + 1);
            list.extend(vec![item; random.random_range(1..3)]);
            *value = list.into();
        }
        "integer" | "number" => {
            let bound = |name: &str, default| schema[name].as_f64().map_or(default, |it| it as i64);
            let number = *numbers.choose(random).unwrap();
            *value = number.clamp(bound("minimum", i64::MIN), bound("maximum", i64::MAX)).into();
        }
        "boolean" => *value = random.random_bool(0.5).into(),
        _ => *value = (*texts.choose(random).unwrap()).into(),
    }
}

/// The cluster that a call sees.
#[derive(Clone)]
struct Scene {
    objects: Vec<Value>,
    openshift: bool,
}

impl Scene {
    fn call(&self) -> Call {
        Call {
            reads: Arc::new(self.clone()),
            config: b"{}".as_slice().into(),
            host_namespace: "pintle-system".into(),
            watched_namespaces: Vec::new(),
            now: 1_800_000_000_000,
            seed: [7; 32],
            limits: Default::default(),
        }
    }

    /// Returns whether the parent changed, or any child was new.
    fn take_in(&mut self, writes: &[Write], parent: &mut Value) -> bool {
        let (known, before) = (self.objects.len(), parent.clone());
        let parse = |json| serde_json::from_slice::<Value>(json).unwrap();
        for write in writes {
            let mut child = match write {
                Write::Child(json, _) => parse(json),
                Write::Status(patch) => {
                    json_patch::merge(&mut parent["status"], &parse(patch));
                    continue;
                }
                Write::Amend(object, patch) if parent["kind"] == object.kind.kind => {
                    json_patch::merge(parent, &parse(patch));
                    continue;
                }
                _ => continue,
            };
            let (kind, metadata) = (&parent["kind"], &parent["metadata"]);
            child["metadata"]["ownerReferences"] = json!([{"apiVersion": parent["apiVersion"], "kind": kind, "name": metadata["name"], "controller": true}]);
            child["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}]});
            if self.find(text(&child["kind"]), text(&child["metadata"]["name"])).is_none() {
                self.objects.push(stored(&child, text(&metadata["namespace"])));
            }
        }
        self.objects.len() > known || *parent != before
    }

    fn find(&self, kind: &str, name: &str) -> Option<&Value> {
        self.objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name)
    }
}

type Answer<'a, T> = BoxFuture<'a, anyhow::Result<T>>;

impl Reads for Scene {
    fn get(&self, object: ObjectRef, _: Vec<String>) -> Answer<'_, Option<Vec<u8>>> {
        Box::pin(async move {
            Ok(self.find(&object.kind.kind, &object.name).map(|it| it.to_string().into()))
        })
    }

    fn list(
        &self,
        kind: KindRef,
        _: Option<String>,
        selector: String,
        _: Vec<String>,
    ) -> Answer<'_, Vec<Vec<u8>>> {
        let selector = selector.parse::<Selector>().ok();
        let is_listed = |object: &&Value| {
            let label = |key: &str| object["metadata"]["labels"][key].as_str();
            object["kind"] == kind.kind && selector.as_ref().is_some_and(|it| it.matches(label))
        };
        let listed =
            self.objects.iter().filter(is_listed).map(|it| it.to_string().into()).collect();
        Box::pin(async { Ok(listed) })
    }

    fn contributed(&self, _: ObjectRef) -> Answer<'_, Option<Vec<u8>>> {
        Box::pin(async { Ok(None) })
    }

    fn availability(&self, kind: KindRef) -> Answer<'_, Availability> {
        let is_served = self.openshift || !kind.api_version.contains("openshift");
        Box::pin(async move {
            Ok(if is_served { Availability::Available } else { Availability::NotServed })
        })
    }

    fn allows(&self, _: ObjectRef, _: String, _: ObjectRef) -> Answer<'_, bool> {
        Box::pin(async { Ok(true) })
    }

    fn fetch(&self, _: contract::Request, _: u64) -> Answer<'_, Reply> {
        Box::pin(async { Ok(Reply::NotAllowed("no host is allowed".into())) })
    }

    fn list_remote(&self, _: RemoteList, _: u64) -> Answer<'_, Reply> {
        Box::pin(async { Ok(Reply::Failed("there is no other cluster".into())) })
    }

    fn effect(&self, _: String) -> Reply {
        Reply::Pending
    }

    fn server_version(&self) -> Answer<'_, String> {
        Box::pin(async { Ok("v1.34.0".into()) })
    }

    fn is_trusted(&self, _: String) -> bool {
        true
    }

    fn refusals(&self) -> Vec<Refusal> {
        Vec::new()
    }
}
