//! Real components in a few lines of WAT, for what no plugin built with the SDK can do.

use serde_json::{Value, json};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

use crate::repo;

/// A guest controller of the ServiceAccounts labelled `plugin=NAME`, which may own ConfigMaps.
pub struct Tiny {
    pub name: &'static str,
    /// Instructions that run first in `describe`.
    pub describe: &'static str,
    /// Instructions for `reconcile`. They may call `$give`, which makes `child` a child.
    pub reconcile: &'static str,
    pub child: Vec<u8>,
    pub controller: &'static str,
    pub parent_kind: Value,
    pub crd: Option<Value>,
    /// The version of the contract that it claims to be built for.
    pub contract: &'static str,
}

fn kind(kind: &str, plural: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "plural": plural})
}

impl Tiny {
    /// One that gives its parent a ConfigMap of its own name.
    pub fn new(name: &'static str) -> Self {
        let child = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": "tiny"}});
        let (child, reconcile) = (child.to_string().into(), "(call $give)");
        let parent_kind = kind("ServiceAccount", "serviceaccounts");
        Self {
            name,
            describe: "",
            reconcile,
            child,
            controller: "tiny",
            parent_kind,
            crd: None,
            contract: "1.1.0",
        }
    }

    pub fn parent(&self) -> Value {
        let metadata = json!({"name": self.name, "labels": {"plugin": self.name}});
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    }

    pub fn file(&self) -> String {
        format!("{}.wasm", self.name)
    }

    pub fn build(&self) -> Vec<u8> {
        let mut module = wat::parse_str(self.text()).unwrap();
        let mut resolve = wit_parser::Resolve::default();
        let wit = std::fs::read_to_string(repo().join("wit/operator.wit")).unwrap();
        let wit = wit.replace("@1.1.0", &format!("@{}", self.contract));
        let package = resolve.push_str("operator.wit", &wit).unwrap();
        let world = resolve.select_world(&[package], Some("operator")).unwrap();
        embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
        ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
    }

    /// Results lie at 0 (`describe`), 8 (an empty list), 16 (`reconcile`) and 48 (`crds`).
    fn text(&self) -> String {
        let Self { name, describe, reconcile, child, controller, parent_kind, crd, contract } =
            self;
        let description = json!({
            "name": name,
            "version": "1",
            "controllers": [{
                "name": controller,
                "parent": parent_kind,
                "guest": true,
                "selector": format!("plugin={name}"),
            }],
            "access": [{"kind": kind("ConfigMap", "configmaps"), "verbs": ["own"]}],
        });
        let description = description.to_string().into_bytes();
        let escape =
            |bytes: &[u8]| bytes.iter().map(|byte| format!("\\{byte:02x}")).collect::<String>();
        let (description_size, child_size) = (description.len(), child.len());
        let (description, child) = (escape(&description), escape(child));
        let (crd_count, crd) = (crd.iter().len(), json!(crd).to_string());
        let (crd_size, crd) = (crd.len(), escape(crd.as_bytes()));
        format!(
            r#"(module
              (import "pintle:operator/writes@{contract}" "[constructor]desired" (func $new (result i32)))
              (import "pintle:operator/writes@{contract}" "[method]desired.child" (func $child (param i32 i32 i32 i32)))
              (import "pintle:operator/reads@{contract}" "[resource-drop]observed" (func $drop (param i32)))
              (memory (export "memory") 4)
              (data (i32.const 64) "{description}")
              (data (i32.const 1024) "{child}")
              (data (i32.const 196608) "{crd}")
              (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) (i32.const 131072))
              (func $give (call $child (i32.load (i32.const 16)) (i32.const 1024) (i32.const {child_size}) (i32.const 0)))
              (func (export "pintle:operator/reconciler@{contract}#describe") (result i32)
                (i32.store (i32.const 0) (i32.const 64))
                (i32.store (i32.const 4) (i32.const {description_size}))
                {describe}
                (i32.const 0))
              (func (export "pintle:operator/reconciler@{contract}#crds") (result i32)
                (i32.store (i32.const 48) (i32.const 56))
                (i32.store (i32.const 52) (i32.const {crd_count}))
                (i32.store (i32.const 56) (i32.const 196608))
                (i32.store (i32.const 60) (i32.const {crd_size}))
                (i32.const 48))
              (func (export "pintle:operator/reconciler@{contract}#check-config") (param i32 i32) (result i32) (i32.const 8))
              (func $self
                (export "pintle:operator/reconciler@{contract}#reconcile")
                (export "pintle:operator/reconciler@{contract}#finalize")
                (param i32 i32 i32 i32) (param $observed i32) (result i32)
                (i32.store (i32.const 16) (call $new))
                {reconcile}
                (call $drop (local.get $observed))
                (i32.const 16)))"#
        )
    }
}
