//! What a user asked of the API server, from the server's own audit log.

use serde_json::{Value, json};
use std::collections::HashSet;
use std::path::Path;
use std::{fmt, fs};

/// One request. A watch counts once, from when it began.
#[derive(Clone, Debug)]
pub struct Request {
    /// RBAC's verb: `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: String,
    /// The plural, then any subresource: `configmaps`, `puppets/status`. Empty for discovery.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub uri: String,
    pub code: u16,
}

impl Request {
    /// The URI without its query.
    pub fn path(&self) -> &str {
        self.uri.split_once('?').map_or(&self.uri, |(path, _)| path)
    }

    /// Whether this tried to change something. Dry runs, access reviews and leases do not count.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
            && !self.uri.contains("dryRun=")
            && !self.resource.ends_with("reviews")
            && self.resource != "leases"
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} -> {}", self.verb, self.uri, self.code)
    }
}

/// Records everyone but the control plane and the test's own client.
pub(crate) fn policy() -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [{"level": "None", "users": ["admin", "system:apiserver"]}, {"level": "Metadata"}],
    })
}

pub(crate) fn requests(log: &Path, user: &str) -> Vec<Request> {
    let log = fs::read(log).unwrap_or_default();
    let log = String::from_utf8_lossy(&log);
    let mark = format!(r#""user":{{"username":"{user}""#);
    // The last line may be half written, and then does not parse.
    let lines = log.lines().filter(|line| line.contains(&mark));
    let mut requests = Vec::new();
    let mut seen = HashSet::new();
    for entry in lines.filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let text =
            |pointer| entry.pointer(pointer).and_then(Value::as_str).unwrap_or("").to_owned();
        let resource = [text("/objectRef/resource"), text("/objectRef/subresource")].join("/");
        if seen.insert(text("/auditID")) {
            requests.push(Request {
                verb: text("/verb"),
                resource: resource.trim_end_matches('/').to_owned(),
                namespace: text("/objectRef/namespace"),
                name: text("/objectRef/name"),
                uri: text("/requestURI"),
                code: entry["responseStatus"]["code"].as_u64().unwrap_or(0) as u16,
            });
        }
    }
    requests
}
