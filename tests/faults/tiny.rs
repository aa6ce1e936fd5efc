//! Real components in a few lines of WAT, for what no plugin built with the SDK can do.

use pintle_tests::*;
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

/// A guest controller of the ServiceAccounts labelled `plugin=NAME`, which may own ConfigMaps.
pub struct Tiny {
    pub name: &'static str,
    /// Instructions that run first in `describe`.
    pub describe: &'static str,
    /// Instructions for `reconcile`. They may call `$give`, which makes `child` a child.
    pub reconcile: &'static str,
    pub child: Vec<u8>,
    pub parent_kind: Value,
}

fn kind(kind: &str, plural: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "plural": plural})
}

impl Tiny {
    /// One that gives its parent a ConfigMap of its own name.
    pub fn new(name: &'static str) -> Self {
        let child = crate::config_map(name, "tiny").to_string().into();
        let parent_kind = kind("ServiceAccount", "serviceaccounts");
        Self { name, describe: "", reconcile: "(call $give)", child, parent_kind }
    }

    pub fn parent(&self) -> Value {
        let mut account = crate::object("v1", "ServiceAccount", self.name);
        account["metadata"]["labels"]["plugin"] = self.name.into();
        account
    }

    pub fn file(&self) -> String {
        format!("{}.wasm", self.name)
    }

    pub fn build(&self) -> Vec<u8> {
        let mut module = wat::parse_str(self.text()).unwrap();
        let mut resolve = wit_parser::Resolve::default();
        let package = resolve.push_file(repo().join("wit/operator.wit")).unwrap();
        let world = resolve.select_world(&[package], Some("operator")).unwrap();
        embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
        ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
    }

    /// Results lie at 0 (`describe`), 8 (an empty list) and 16 (`reconcile`).
    fn text(&self) -> String {
        let Self { name, describe, reconcile, child, parent_kind } = self;
        let description = json!({
            "name": name,
            "version": "1",
            "controllers": [{
                "name": "tiny",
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
        format!(
            r#"(module
              (import "pintle:operator/writes@1.1.0" "[constructor]desired" (func $new (result i32)))
              (import "pintle:operator/writes@1.1.0" "[method]desired.child" (func $child (param i32 i32 i32 i32)))
              (import "pintle:operator/reads@1.1.0" "[resource-drop]observed" (func $drop (param i32)))
              (memory (export "memory") 4)
              (data (i32.const 64) "{description}")
              (data (i32.const 1024) "{child}")
              (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) (i32.const 131072))
              (func $give (call $child (i32.load (i32.const 16)) (i32.const 1024) (i32.const {child_size}) (i32.const 0)))
              (func (export "pintle:operator/reconciler@1.1.0#describe") (result i32)
                (i32.store (i32.const 0) (i32.const 64))
                (i32.store (i32.const 4) (i32.const {description_size}))
                {describe}
                (i32.const 0))
              (func (export "pintle:operator/reconciler@1.1.0#crds") (result i32) (i32.const 8))
              (func (export "pintle:operator/reconciler@1.1.0#check-config") (param i32 i32) (result i32) (i32.const 8))
              (func $self
                (export "pintle:operator/reconciler@1.1.0#reconcile")
                (export "pintle:operator/reconciler@1.1.0#finalize")
                (param i32 i32 i32 i32) (param $observed i32) (result i32)
                (i32.store (i32.const 16) (call $new))
                {reconcile}
                (call $drop (local.get $observed))
                (i32.const 16)))"#
        )
    }
}
