//! An S3 server beside the stack: SeaweedFS, in a Pod that meets the restricted profile.

use crate::image::{Image, Source};
use crate::release::{Release, rolled_out};
use pintle_tests::*;

const IMAGE: &str = "docker.io/chrislusf/seaweedfs:4.18";
const MANIFESTS: &str = include_str!("store.yaml");

/// Of the Secret that a stack takes, and of the server's own objects.
pub const NAME: &str = "store";

pub fn image() -> Image {
    // If it is missing, xtask is about to fetch it.
    let weed = try_program("weed").unwrap_or_else(|_| repo().join("target/tools/bin/weed"));
    Image { name: IMAGE, source: Source::Program(weed, &["weed"]) }
}

/// Returns once the bucket exists.
pub fn start(release: &Release) {
    let manifests = MANIFESTS.replace("NAMESPACE", release.api.namespace());
    release.api.apply_yaml(&manifests.replace("IMAGE", IMAGE));
    release.wait("the object store is ready", || rolled_out(&release.api));
    // A file brings its folder with it.
    release.wait("the bucket is made", || filer(release, "PUT", "empty"));
}

/// Fails if the bucket has no such folder.
pub fn list(release: &Release, folder: &str) -> anyhow::Result<Value> {
    filer(release, "GET", &format!("{folder}/"))
}

/// The filer shows a bucket as a folder, and takes requests that are not signed.
fn filer(release: &Release, method: &str, path: &str) -> anyhow::Result<Value> {
    let service = release.api.path("Service", &format!("{NAME}:filer"))?;
    Ok(release.api.request(method, &format!("{service}/proxy/buckets/loki/{path}"), None)?)
}
