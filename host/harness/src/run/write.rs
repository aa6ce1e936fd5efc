//! A case's own writes, which play the user and other controllers, and their admission.

use std::sync::Arc;

use anyhow::ensure;
use http::Method;
use pintle_cluster::api::ApiError;
use pintle_engine::conversion::convert_one;
use pintle_manager::yaml::Document;
use pintle_model::json::{is_blank, merge_diff};
use pintle_model::key::escape;
use serde_json::{Value, json};

use super::{Run, values};
use crate::cluster::{APPLY, CRD, JSON, MANAGER, MERGE};
use crate::kind::Kind;
use crate::name::{Id, Objects};
use crate::object::{drop_nulls, drop_server_set, fold_string_data, items, take, text};

/// In one run. Even the smallest takes 10 KB once it is stored, watched and cached.
const MAX_OBJECTS: usize = 30_000;

#[derive(Clone, Copy, Default)]
pub struct Manner<'a> {
    /// Who updates, as a Go operator does. With none, whole objects are applied.
    pub manager: Option<&'a str>,
    pub admitted: bool,
    pub expects_denial: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Apply,
    Create,
    Merge,
}

/// A write to one object, still without its body.
#[derive(Clone, Copy)]
struct Target<'a> {
    kind: &'a Kind,
    id: &'a Id,
    verb: Verb,
    manager: &'a str,
}

impl Run<'_> {
    /// Writes CRDs first, and owners before what they own.
    pub(super) async fn apply_all(
        &mut self,
        objects: &[Document],
        manner: Manner<'_>,
    ) -> anyhow::Result<()> {
        if let Some(extra) = objects.get(MAX_OBJECTS.saturating_sub(self.host.objects.len())) {
            let fault =
                format!("more than {MAX_OBJECTS} objects; give only those that the plugin reads");
            return Err(extra.error("", fault));
        }
        let (crds, mut left): (Vec<_>, Vec<_>) =
            objects.iter().partition(|it| it.value["kind"] == CRD);
        for crd in crds {
            let served = self.cluster.serve(&Arc::new(crd.value.clone())).await;
            served.map_err(|error| crd.error("", format!("{error:#}")))?;
        }
        while !left.is_empty() {
            let is_to_come = |owner: &Value| {
                left.iter().any(|it| {
                    it.value["kind"] == owner["kind"]
                        && it.value["metadata"]["name"] == owner["name"]
                })
            };
            let free = left.iter().position(|it| {
                !items(&it.value["metadata"]["ownerReferences"]).iter().any(is_to_come)
            });
            self.apply(left.remove(free.unwrap_or(0)), manner).await?;
        }
        Ok(())
    }

    async fn apply(&mut self, source: &Document, manner: Manner<'_>) -> anyhow::Result<()> {
        let mut object =
            values::resolve(source, &self.sources(source).await?, &self.case.namespace, None)?;
        let kind = self.cluster.kind_of(&object).ok_or_else(|| {
            let (kind, version) = (text(&object["kind"]), text(&object["apiVersion"]));
            source.error("kind", format!("the cluster does not serve {kind} at {version}; check both, or add it to `serve`"))
        })?;
        drop_server_set(&mut object);
        drop_nulls(&mut object);
        let given = take(&mut object["metadata"], "namespace");
        ensure!(
            given.is_null() || given.is_string(),
            source.error("metadata.namespace", "must be text; put it in quotes")
        );
        let namespace =
            Some(text(&given)).filter(|it| !it.is_empty()).unwrap_or(&self.case.namespace);
        let id = kind.id(namespace, text(&object["metadata"]["name"]));
        if kind.namespaced {
            object["metadata"]["namespace"] = namespace.into();
            let made = self.cluster.ensure_namespace(namespace).await;
            made.map_err(|error| source.error("metadata.namespace", format!("{error:#}")))?;
        }
        let kind = match self.own_version(&object) {
            Some(own) => {
                // A server checks an object at the version that it is given in.
                let target = Target { kind: &kind, id: &id, verb: Verb::Create, manager: MANAGER };
                let checked = self.send(target, "", "&dryRun=All", &object).await;
                if let Some(error) = checked.err().filter(|it| it.reason != "AlreadyExists") {
                    return Err(source.error(&field_of(&error), &error.message));
                }
                let converted = convert_one(&self.host.plugin, &object, &own).await;
                object = converted.map_err(|error| source.error("", format!("{error:#}")))?;
                Kind { api_version: own, ..kind }
            }
            None => kind,
        };
        self.cluster.claim(&kind, &id).await.map_err(|error| source.error("", error))?;
        let verb = match manner.manager {
            None => Verb::Apply,
            Some(_) if self.cluster.get(&kind, &id).await?.is_some() => Verb::Merge,
            Some(_) => Verb::Create,
        };
        let target =
            Target { kind: &kind, id: &id, verb, manager: manner.manager.unwrap_or(MANAGER) };
        self.write(target, object, source, manner).await
    }

    pub(super) async fn patch(
        &mut self,
        kind: &Kind,
        id: &Id,
        patch: Value,
        source: &Document,
        manner: Manner<'_>,
    ) -> anyhow::Result<()> {
        let target =
            Target { kind, id, verb: Verb::Merge, manager: manner.manager.unwrap_or(MANAGER) };
        self.write(target, patch, source, manner).await
    }

    /// Writes status as an object's own controller would. The server drops what the kind lacks.
    pub(super) async fn report_status(
        &self,
        kind: &Kind,
        id: &Id,
        status: Value,
    ) -> Result<Value, ApiError> {
        let subresource = if kind.has_status { "/status" } else { "" };
        let path =
            format!("{}{subresource}?fieldManager={MANAGER}", kind.path(&id.namespace, &id.name));
        self.cluster.request(Method::PATCH, &path, MERGE, &json!({"status": status})).await
    }

    /// The objects that a `$from` in this document could name.
    pub(super) async fn sources(&self, document: &Document) -> anyhow::Result<Objects> {
        Ok(if values::has_reference(&document.value) {
            self.cluster.objects().await?
        } else {
            Objects::new()
        })
    }

    async fn write(
        &mut self,
        target: Target<'_>,
        mut body: Value,
        source: &Document,
        manner: Manner<'_>,
    ) -> anyhow::Result<()> {
        self.find_owners(target.id, &mut body, source).await?;
        if target.kind.resource() == "secrets" {
            let plain = crate::object::members(&body["stringData"])
                .find(|(_, value)| !value.is_string() && !value.is_null());
            if let Some((key, _)) = plain {
                return Err(
                    source.error(&format!("stringData.{key}"), "must be text; put it in quotes")
                );
            }
            fold_string_data(&mut body);
        }
        let status = if target.kind.has_status {
            body.as_object_mut().and_then(|it| it.remove("status"))
        } else {
            None
        };
        let refused = |error: ApiError| {
            // An apply's refusal repeats the field after a preamble that tells the reader nothing.
            let field = field_of(&error);
            let fault = error.message.split_once(&format!("): .{field}: ")).map(|(_, fault)| fault);
            source.error(&field, fault.unwrap_or(&error.message))
        };
        let written = match body == json!({}) {
            true => Ok(Vec::new()),
            false if manner.admitted => self.admit(target, body).await,
            false => self.send(target, "", "", &body).await.map(|_| Vec::new()),
        };
        let denials = match written {
            Err(error) if manner.expects_denial && error.code != 0 => vec![error.message],
            written => written.map_err(refused)?,
        };
        ensure!(
            denials.is_empty() || manner.expects_denial,
            source.error("", format!("admission denies it: {}", denials.join("; ")))
        );
        if let Some(status) = status.filter(|status| {
            denials.is_empty() && (target.verb == Verb::Merge || !is_blank(status))
        }) {
            let verb = if target.verb == Verb::Apply { Verb::Apply } else { Verb::Merge };
            let body = named(target, json!({"status": status}));
            self.send(Target { verb, ..target }, "/status", "", &body).await.map_err(refused)?;
        }
        self.denials.extend(denials);
        Ok(())
    }

    /// Writes as a server with the plugin's webhooks would, unless there are denials to return.
    async fn admit(
        &mut self,
        target: Target<'_>,
        mut body: Value,
    ) -> Result<Vec<String>, ApiError> {
        // Admission reads the cache. If that is stuck, the end of the step says so.
        self.host.catch_up().await.ok();
        let old = self.cluster.get(target.kind, target.id).await?;
        // What the schema refuses may yet be put right by a default.
        let (mut object, refusal) = match self.send(target, "", "&dryRun=All", &body).await {
            Ok(object) => (object, None),
            Err(error) => {
                let mut object = old.as_deref().cloned().unwrap_or_default();
                json_patch::merge(&mut object, &body);
                (object, Some(error.message))
            }
        };
        if old.is_none() {
            drop_server_set(&mut object);
        }
        let verdict = pintle_engine::admission::admit(
            self.host.engine.evaluator(),
            &self.host.engine.plugins(),
            &object,
            old.as_deref(),
        )
        .await;
        self.warnings.extend(verdict.warnings);
        if !verdict.denials.is_empty() {
            return Ok(verdict.denials.into_iter().chain(refusal).collect());
        }
        let mut defaults =
            verdict.object.map_or_else(|| json!({}), |defaulted| merge_diff(&object, &defaulted));
        if target.verb == Verb::Merge {
            crate::case::overlay(&mut body, defaults.clone());
        } else {
            json_patch::merge(&mut body, &defaults);
        }
        let stored = self.send(target, "", "", &body).await?;
        drop_nulls(&mut defaults);
        if target.verb == Verb::Apply && !is_blank(&defaults) {
            // A webhook's defaults outlast the user's next apply, so they need an owner of their own.
            let manager = &format!("admission-{}", text(&stored["metadata"]["resourceVersion"]));
            self.send(Target { manager, ..target }, "", "", &named(target, defaults)).await?;
        }
        Ok(Vec::new())
    }

    async fn send(
        &self,
        Target { kind, id, verb, manager }: Target<'_>,
        subresource: &str,
        options: &str,
        body: &Value,
    ) -> Result<Value, ApiError> {
        let (method, media, name, force) = match verb {
            Verb::Apply => (Method::PATCH, APPLY, &*id.name, "&force=true"),
            Verb::Create => (Method::POST, JSON, "", ""),
            Verb::Merge => (Method::PATCH, MERGE, &*id.name, ""),
        };
        let query =
            format!("fieldManager={}&fieldValidation=Strict{force}{options}", escape(manager));
        self.cluster
            .request(
                method,
                &format!("{}{subresource}?{query}", kind.path(&id.namespace, name)),
                media,
                body,
            )
            .await
    }

    /// Gives each owner reference the UID of the live object that it names.
    async fn find_owners(
        &self,
        id: &Id,
        body: &mut Value,
        source: &Document,
    ) -> anyhow::Result<()> {
        let Some(Value::Array(owners)) = body.pointer_mut("/metadata/ownerReferences") else {
            return Ok(());
        };
        for (i, owner) in owners.iter_mut().enumerate() {
            let named = self
                .cluster
                .kind_of(owner)
                .map(|kind| (kind.id(&id.namespace, text(&owner["name"])), kind));
            if let Some((id, kind)) = named.filter(|(id, _)| self.cluster.has_claimed(id))
                && let Some(live) = self.cluster.get(&kind, &id).await?
            {
                owner["uid"] = live["metadata"]["uid"].clone();
            }
            let missing = format!(
                "there is no {}/{}; write it first, or give a uid",
                text(&owner["kind"]),
                text(&owner["name"])
            );
            ensure!(
                owner["uid"].is_string(),
                source.error(&format!("metadata.ownerReferences[{i}]"), missing)
            );
        }
        Ok(())
    }
}

fn named(Target { kind, id, .. }: Target, mut fields: Value) -> Value {
    let identity =
        json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": id.name}});
    json_patch::merge(&mut fields, &identity);
    fields
}

/// The field that a server's refusal is about, if it names one.
fn field_of(error: &ApiError) -> String {
    let after = |sign: &str, end: char| Some(error.message.split_once(sign)?.1.split_once(end)?.0);
    let cause = error.causes.first().map(|cause| cause.field.as_str());
    after("unknown field \"", '"')
        .or(cause)
        .or_else(|| after(": .", ':'))
        .unwrap_or_default()
        .into()
}
