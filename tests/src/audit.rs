//! What a user asked of the API server, from the server's own audit log.

use jiff::Timestamp;
use serde_json::{Value, json};
use std::collections::HashSet;
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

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
    pub received: Timestamp,
    pub answered: Timestamp,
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

    /// Whether it is for the host's own accounts: a Plugin, a record, an archived component, an
    /// Event about one of those, or a parent's hidden annotations.
    pub fn is_bookkeeping(&self) -> bool {
        let is_ours = ["-rollout-", "-wasm-"].iter().any(|part| self.name.contains(part))
            || self.uri.contains("labelSelector=pintle.dev");
        match self.resource.as_str() {
            "plugins" | "plugins/status" => true,
            "configmaps" => is_ours,
            "events" => is_ours || self.namespace == "default",
            _ => self.is_health_report(),
        }
    }

    /// Whether it sets the annotations by which the host reports on a parent.
    pub fn is_health_report(&self) -> bool {
        self.uri.contains("fieldManager=pintle.dev%2Fhealth")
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
    Audit::new(log, user).read()
}

/// Follows what one user asks for, reading each line of the log once.
pub struct Audit {
    log: Option<BufReader<File>>,
    mark: String,
    /// The last line, while it is half written.
    line: Vec<u8>,
    watches: HashSet<String>,
}

impl Audit {
    pub(crate) fn new(log: &Path, user: &str) -> Self {
        Self {
            log: File::open(log).ok().map(BufReader::new),
            mark: format!(r#""user":{{"username":"{user}""#),
            line: Vec::new(),
            watches: HashSet::new(),
        }
    }

    /// Leaves out all that is in the log so far.
    pub fn from_now(mut self) -> Self {
        self.log = self.log.and_then(|mut log| log.seek(SeekFrom::End(0)).ok().map(|_| log));
        self
    }

    /// The requests since the last call.
    pub fn read(&mut self) -> Vec<Request> {
        let mut requests = Vec::new();
        while let Some(log) = &mut self.log
            && log.read_until(b'\n', &mut self.line).is_ok()
            && self.line.ends_with(b"\n")
        {
            let line = std::mem::take(&mut self.line);
            requests.extend(self.parse(&String::from_utf8_lossy(&line)));
        }
        requests
    }

    fn parse(&mut self, line: &str) -> Option<Request> {
        let entry: Value = line.contains(&self.mark).then(|| serde_json::from_str(line))?.ok()?;
        let text =
            |pointer| entry.pointer(pointer).and_then(Value::as_str).unwrap_or("").to_owned();
        if entry["verb"] == "watch" && !self.watches.insert(text("/auditID")) {
            return None;
        }
        let resource = [text("/objectRef/resource"), text("/objectRef/subresource")].join("/");
        Some(Request {
            verb: text("/verb"),
            resource: resource.trim_end_matches('/').to_owned(),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            uri: text("/requestURI"),
            code: entry["responseStatus"]["code"].as_u64().unwrap_or(0) as u16,
            received: text("/requestReceivedTimestamp").parse().ok()?,
            answered: text("/stageTimestamp").parse().ok()?,
        })
    }
}
