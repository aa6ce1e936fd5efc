//! What a live call was told from outside, as a case gives it.

use pintle_engine::Read;
use pintle_model::contract::Reply;
use pintle_model::outside::Request;
use pintle_model::plan::Want;
use serde_json::{Map, Value, json};

use crate::live::Live;

impl Live<'_> {
    pub(super) fn server_version(&self) -> Option<&str> {
        let mut reads = self.calls.iter().flat_map(|call| &call.evaluation.read_set.reads);
        reads.find_map(
            |it| if let Read::ServerVersion(version) = it { Some(&**version) } else { None },
        )
    }

    /// The case's `http`, with the values of Secrets masked. Each effect is taken to succeed.
    pub(super) fn answers(&self) -> Map<String, Value> {
        let mut answers = Map::new();
        for evaluation in self.calls.iter().map(|call| &call.evaluation) {
            let mask = |text: &str| evaluation.read_set.mask.apply(text);
            // In the case the request has a stand-in where the value was.
            let pattern = |request: &Request| {
                let named = format!("{request} {}", String::from_utf8_lossy(&request.body));
                mask(named.trim_end()).replace(pintle_model::mask::MASKED, "*")
            };
            for read in &evaluation.read_set.reads {
                let (request, reply) = match read {
                    Read::Fetch { request, reply } => (pattern(request), reply),
                    Read::ListRemote { list, reply, .. } => (list.clone(), reply),
                    _ => continue,
                };
                let answer = match reply {
                    Reply::Answered { status, body } => {
                        let body = mask(&String::from_utf8_lossy(body));
                        match serde_json::from_str::<Value>(&body).ok().filter(|it| !it.is_null()) {
                            Some(json) => json!({"status": status, "json": json}),
                            None => json!({"status": status, "body": body}),
                        }
                    }
                    Reply::Failed(cause) => json!({"fail": mask(cause)}),
                    Reply::Pending | Reply::NotAllowed(_) => continue,
                };
                answers.insert(request, answer);
            }
            for wish in evaluation.result.iter().flat_map(|it| it.intent.wishes()) {
                if let Want::Effect(request) = &wish.want {
                    answers.insert(pattern(request), json!({"status": 200}));
                }
            }
        }
        answers
    }
}
