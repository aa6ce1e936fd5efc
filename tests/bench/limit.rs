//! The limit: a client that only applies the finished objects. It watches nothing, reads nothing
//! and writes no status, so its time is the API server's own.

use crate::Options;
use crate::operator::{Operator, Weight};
use crate::workload::{Fleet, in_parallel};
use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_model::json::apply_body;
use pintle_model::marks;
use pintle_model::plan::Share;
use pintle_tests::*;
use std::collections::HashMap;
use std::fs;
use std::path::Path;

/// Requests in flight: enough to keep the API server's cores busy.
const THREADS: usize = 16;

/// The children of a converged fleet as the host applied them, without the server's defaults.
pub struct Finished {
    objects: Vec<(String, Value)>,
    copies: Vec<Vec<Value>>,
}

impl Finished {
    pub fn of(fleet: &Fleet, plugin: &str, start: &Weight) -> anyhow::Result<Self> {
        let paths: Vec<_> = start.creations().map(Request::path).collect();
        let objects = in_parallel(paths.len(), 4, |n| {
            let live = fleet.cluster.api().request("GET", paths[n], None)?;
            let applied = Share::new(&live, &marks::signature(plugin)).exclusive();
            let mut object = applied.with_context(|| format!("{} is not the host's", paths[n]))?;
            object["apiVersion"] = live["apiVersion"].clone();
            object["kind"] = live["kind"].clone();
            object["metadata"]["name"] = live["metadata"]["name"].clone();
            Ok((paths[n].to_owned(), object))
        })?;
        Ok(Self { objects, copies: fleet.copies.clone() })
    }

    /// Measures the limit client on a new fleet of the same size.
    pub fn weigh(mut self, options: &Options, plugin: &str) -> anyhow::Result<(String, Weight)> {
        let folder = Scratch::new()?;
        let limit = Operator::Limit(folder.join("objects.json"));
        let fleet = Fleet::new(options, &limit, &[plugin], self.copies.len())?;
        let uids = |copies: &[Vec<Value>]| -> Vec<String> {
            copies.iter().flatten().map(|it| text(&it["metadata"]["uid"]).into()).collect()
        };
        let new: HashMap<_, _> = uids(&self.copies).into_iter().zip(uids(&fleet.copies)).collect();
        let mut requests = Vec::new();
        for (path, object) in &mut self.objects {
            let owners = object.pointer_mut("/metadata/ownerReferences");
            for owner in owners.and_then(Value::as_array_mut).into_iter().flatten() {
                owner["uid"] = json!(new.get(text(&owner["uid"])));
            }
            requests.push((path, String::from_utf8(apply_body(object))?));
        }
        fs::write(folder.join("objects.json"), json!(requests).to_string())?;
        Ok((limit.name(), limit.weigh(options, &fleet.cluster)?))
    }
}

/// The client itself. Like an operator, it stays when its work is done.
pub fn serve(file: &Path) -> anyhow::Result<()> {
    let requests: Vec<(String, String)> = serde_json::from_slice(&fs::read(file)?)?;
    let config: Value = serde_json::from_slice(&fs::read(std::env::var("KUBECONFIG")?)?)?;
    let cluster = &config["clusters"][0]["cluster"];
    let client = trusting(text(&cluster["certificate-authority-data"]))?;
    in_parallel(requests.len(), THREADS, |n| {
        let (path, body) = &requests[n];
        let url = format!("{}{path}?force=true&fieldManager=limit", text(&cluster["server"]));
        let request = client.patch(url).bearer_auth(text(&config["users"][0]["user"]["token"]));
        let request = request.header("content-type", "application/apply-patch+yaml");
        request.body(body.clone()).send()?.error_for_status()?.bytes()?;
        Ok(())
    })?;
    loop {
        std::thread::park();
    }
}

/// A client that trusts these certificates, given as PEM in base64.
pub fn trusting(bundle: &str) -> anyhow::Result<reqwest::blocking::Client> {
    pintle_cluster::connect::install_tls();
    let authorities = reqwest::Certificate::from_pem_bundle(&BASE64_STANDARD.decode(bundle)?)?;
    Ok(reqwest::blocking::Client::builder().no_proxy().tls_certs_only(authorities).build()?)
}
