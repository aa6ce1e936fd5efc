//! Objects as etcd holds them, through its JSON gateway.

use crate::api::{http_client, http_get, items, text};
use crate::wait::{PATIENCE, poll};
use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Waits for an etcd that is only just starting.
pub(crate) fn put(port: u16, key: &str, object: &Value) -> anyhow::Result<()> {
    let health = format!("http://127.0.0.1:{port}/health");
    poll(PATIENCE, || http_get(&health).filter(|(code, _)| *code == 200))
        .context("etcd did not become healthy")?;
    let [key, value] = [key, &object.to_string()].map(|text| BASE64_STANDARD.encode(text));
    call(port, "put", &json!({"key": key, "value": value})).map(drop)
}

pub(crate) fn objects(port: u16) -> anyhow::Result<BTreeMap<String, Value>> {
    // The end of a range is left out, and `0` comes after `/`.
    let [key, end] = ["/registry/", "/registry0"].map(|text| BASE64_STANDARD.encode(text));
    let reply = call(port, "range", &json!({"key": key, "range_end": end}))?;
    let entry = |entry: &Value| {
        let key = String::from_utf8(BASE64_STANDARD.decode(text(&entry["key"]))?)?;
        let object = serde_json::from_slice(&BASE64_STANDARD.decode(text(&entry["value"]))?);
        Ok((key.clone(), object.with_context(|| format!("{key} is not stored as JSON"))?))
    };
    items(&reply["kvs"]).map(entry).collect()
}

fn call(port: u16, method: &str, body: &Value) -> anyhow::Result<Value> {
    let client = http_client().tls_certs_only([]).build()?;
    let request = client.post(format!("http://127.0.0.1:{port}/v3/kv/{method}"));
    Ok(request.body(body.to_string()).send()?.error_for_status()?.text()?.parse()?)
}
