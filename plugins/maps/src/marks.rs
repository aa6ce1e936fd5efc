//! The labels and annotations of children: ECK's own, over those that the server passes on.

use pintle_sdk::build::{Meta, StringMap, meta};
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use pintle_sdk::prelude::*;

use crate::spec::ElasticMapsServer;

pub const TYPE: &str = "common.k8s.elastic.co/type";
pub const NAME: &str = "maps.k8s.elastic.co/name";
pub const VERSION: &str = "maps.k8s.elastic.co/version";
pub const WATCHED: (&str, &str) = ("eck.k8s.elastic.co/watched", "true");
pub const CREDENTIALS: (&str, &str) = ("eck.k8s.elastic.co/credentials", "true");

/// The labels that select the server's Pods.
pub fn identity(server: &ElasticMapsServer) -> [(&str, &str); 2] {
    [(TYPE, "maps"), (NAME, server.name())]
}

/// The labels by which ECK ties an object to an owner that no reference names.
pub fn soft_owner<'a>(kind: &'a str, namespace: &'a str, name: &'a str) -> [(&'a str, &'a str); 3] {
    [
        ("eck.k8s.elastic.co/owner-kind", kind),
        ("eck.k8s.elastic.co/owner-namespace", namespace),
        ("eck.k8s.elastic.co/owner-name", name),
    ]
}

/// For the Service, and for each Secret that is not the association's.
pub fn child(server: &ElasticMapsServer, suffix: &str) -> Meta {
    inherited(server, server.child_name(suffix)).labels(identity(server)).labels([WATCHED])
}

/// Holds only what the server's `propagate-…` annotations pass on.
pub fn inherited(server: &ElasticMapsServer, name: String) -> Meta {
    let labels = chosen(server, "labels", &server.metadata.labels);
    let annotations = chosen(server, "annotations", &server.metadata.annotations);
    meta(name).labels(labels).annotations(annotations.filter(|(key, _)| !is_bookkeeping(key)))
}

fn chosen<'a>(
    server: &'a ElasticMapsServer,
    sort: &str,
    marks: &'a Option<StringMap>,
) -> impl Iterator<Item = (&'a String, &'a String)> + use<'a> {
    let list = server.annotation(&format!("eck.k8s.alpha.elastic.co/propagate-{sort}"));
    let list = list.unwrap_or_default().trim();
    marks.iter().flatten().filter(move |(key, _)| {
        !key.starts_with("pintle.dev/")
            && (list == "*" || list.split(',').any(|listed| listed.trim() == *key))
    })
}

fn is_bookkeeping(annotation: &str) -> bool {
    annotation == "kubectl.kubernetes.io/last-applied-configuration"
        || annotation.split_once(".k8s.").is_some_and(|(_, rest)| rest.contains("elastic.co/"))
}

/// Whether an object has a controller, and that is not the one with this UID.
pub fn is_controlled_by_other(object: &ObjectMeta, uid: Option<&str>) -> bool {
    let mut owners = object.owner_references.iter().flatten();
    owners.any(|owner| owner.controller == Some(true) && Some(owner.uid.as_str()) != uid)
}
