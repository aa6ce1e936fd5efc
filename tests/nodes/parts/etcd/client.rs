//! A client of the cluster `db`, which goes through its Service.

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_tests::*;
use std::collections::BTreeSet;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(50);

pub fn call(api: &Api, path: &str, body: &Value) -> Result<Value, ApiError> {
    api.request(
        "POST",
        &format!("{}/proxy/v3/{path}", api.path("Service", "db:client")?),
        Some(body),
    )
}

/// Writes one new key after another until it is stopped or dropped.
pub struct Writer {
    api: Api,
    stop: Sender<()>,
    thread: JoinHandle<Written>,
}

#[derive(Default)]
struct Written {
    acknowledged: Vec<String>,
    failed: usize,
    revision: u64,
    longest_gap: Duration,
}

impl Writer {
    pub fn start(api: &Api) -> Self {
        let ((stop, stopped), client) = (mpsc::channel(), api.clone());
        let thread = thread::spawn(move || {
            let (mut written, mut last) = (Written::default(), Instant::now());
            while stopped.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                let key = BASE64_STANDARD
                    .encode(format!("key-{}", written.acknowledged.len() + written.failed));
                let reply = call(&client, "kv/put", &json!({"key": key, "value": key}));
                match reply.ok().and_then(|it| text(&it["header"]["revision"]).parse().ok()) {
                    Some(revision) => {
                        written.acknowledged.push(key);
                        written.revision = revision;
                        written.longest_gap = written.longest_gap.max(last.elapsed());
                        last = Instant::now();
                    }
                    None => written.failed += 1,
                }
            }
            written
        });
        Self { api: api.clone(), stop, thread }
    }

    /// Sees that each member holds every acknowledged write. Returns the revision of the last.
    pub fn stop_and_check(self) -> u64 {
        drop(self.stop);
        let Written { acknowledged, failed, revision, longest_gap } = self.thread.join().unwrap();
        eprintln!(
            "{} writes were acknowledged and {failed} failed; the longest gap was {longest_gap:.1?}",
            acknowledged.len()
        );
        assert!(acknowledged.len() > failed, "the cluster was mostly down");
        let [from, to] = ["key-", "key."].map(|it| BASE64_STANDARD.encode(it));
        for pod in self.api.list("Pod") {
            let name = text(&pod["metadata"]["name"]);
            let path = format!(
                "{}/proxy/v3/kv/range",
                self.api.path("Pod", &format!("{name}:2379")).unwrap()
            );
            let range = self
                .api
                .request("POST", &path, Some(&json!({"key": from, "range_end": to})))
                .unwrap();
            let held: BTreeSet<_> = items(&range["kvs"])
                .filter(|it| it["key"] == it["value"])
                .map(|it| text(&it["key"]))
                .collect();
            let lost = acknowledged.iter().filter(|key| !held.contains(key.as_str())).count();
            assert_eq!(lost, 0, "{name} lacks acknowledged writes");
        }
        revision
    }
}
