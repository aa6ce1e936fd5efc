//! Answers a ConversionReview, which can hold every object of a kind.
//!
//! Invariant: all of a review's objects are converted, or none.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use axum::body::{Body, Bytes};
use futures::{StreamExt, TryStreamExt};
use pintle_engine::{Plugin, conversion};
use pintle_model::key::group_of;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

/// For one call, which is then short, and well within a plugin's memory.
const BATCH_BYTES: usize = 64 << 10;
const BATCHES_AT_ONCE: usize = 4;

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
struct Request<'a> {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    api_version: String,
    #[serde(borrow)]
    objects: Vec<&'a RawValue>,
}

/// Returns the answer, and whether it is a success. The error is for a body that is no review.
///
/// The calls for a long list run on the `workers`, so that they keep no admission waiting.
pub(super) async fn review(
    revisions: &[Arc<Plugin>],
    body: &[u8],
    workers: &Handle,
) -> anyhow::Result<(Body, bool)> {
    let Review { request } = serde_json::from_slice(body)
        .context("the body is not a ConversionReview with a request")?;
    let mut converted = Err(anyhow!("the plugin does not convert that kind"));
    // In a rollout, only the newer revision may know a version.
    for plugin in revisions.iter().filter(|it| declares(it, &request)) {
        converted =
            convert(plugin, &request, workers).await.context(format!("plugin {}", plugin.name()));
        if converted.is_ok() {
            break;
        }
    }
    let result = match &converted {
        Ok(_) => json!({"status": "Success"}),
        Err(error) => json!({"status": "Failure", "message": format!("{error:#}")}),
    };
    let (is_success, uid) = (converted.is_ok(), json!(request.uid));
    let head = format!(
        r#"{{"apiVersion":"apiextensions.k8s.io/v1","kind":"ConversionReview","response":{{"uid":{uid},"result":{result},"convertedObjects":["#
    );
    let batches = converted.unwrap_or_default().into_iter().enumerate();
    let batches = batches.flat_map(|(i, batch)| [if i == 0 { "" } else { "," }.into(), batch]);
    let parts: Vec<Bytes> =
        [head.into()].into_iter().chain(batches).chain(["]}}".into()]).collect();
    Ok((Body::from_stream(futures::stream::iter(parts).map(anyhow::Ok)), is_success))
}

/// The server asks about one kind at a time.
fn declares(plugin: &Plugin, request: &Request) -> bool {
    #[derive(Deserialize)]
    struct Head {
        kind: String,
    }

    let head = request.objects.first().and_then(|it| serde_json::from_str::<Head>(it.get()).ok());
    head.is_none_or(|it| {
        plugin.description.converts(group_of(&request.api_version), &it.kind).is_some()
    })
}

/// Each batch comes back as its objects with commas between them.
async fn convert(
    plugin: &Arc<Plugin>,
    request: &Request<'_>,
    workers: &Handle,
) -> anyhow::Result<Vec<Bytes>> {
    let (mut batches, mut rest) = (Vec::new(), &request.objects[..]);
    while !rest.is_empty() {
        let mut size = 0;
        let fits = rest.iter().take_while(|it| {
            size += it.get().len();
            size <= BATCH_BYTES
        });
        let batch;
        (batch, rest) = rest.split_at(fits.count().max(1));
        batches.push(batch);
    }
    let runtime = if batches.len() > 1 { workers.clone() } else { Handle::current() };
    let calls: Vec<_> = batches
        .into_iter()
        .map(|batch| call(plugin, batch, &request.api_version, &runtime))
        .collect();
    futures::stream::iter(calls).buffered(BATCHES_AT_ONCE).try_collect().await
}

async fn call(
    plugin: &Arc<Plugin>,
    batch: &[&RawValue],
    api_version: &str,
    runtime: &Handle,
) -> anyhow::Result<Bytes> {
    let objects = batch.iter().map(|it| it.get().into()).collect();
    let (plugin, api_version) = (plugin.clone(), api_version.to_owned());
    let call = async move {
        Ok(conversion::convert(&plugin, objects, &api_version).await?.join(&b',').into())
    };
    AbortOnDropHandle::new(runtime.spawn(call)).await?
}
