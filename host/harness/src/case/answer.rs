//! What a case has a server answer: the entries of `http`.

use anyhow::ensure;
use pintle_manager::yaml::Document;
use serde::Deserialize;
use serde_json::Value;

use crate::name::glob;

const METHODS: [&str; 6] = ["GET", "POST", "PUT", "PATCH", "DELETE", "LIST"];

#[derive(Clone, Debug)]
pub struct Answer {
    /// Such as `GET Pod/db-*/health`, perhaps with a space and the body after it.
    pattern: String,
    /// The status and the body, or why there is no answer.
    pub reply: Result<(u16, String), String>,
    /// These come into force once an effect has had this answer.
    pub then: Vec<Answer>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map of status, json, body, fail and then")]
struct Written {
    status: Option<u16>,
    json: Option<Value>,
    body: Option<String>,
    fail: Option<String>,
}

impl Answer {
    /// Of two that fit a request the later counts, so the more exact pattern comes later.
    pub fn read_all(map: Option<Document>) -> anyhow::Result<Vec<Self>> {
        let Some(map) = map else { return Ok(Vec::new()) };
        ensure!(
            map.value.is_object(),
            map.error("", "must be a map from requests to their answers")
        );
        let mut answers = map.into_members().map(Self::read).collect::<anyhow::Result<Vec<_>>>()?;
        answers.sort_by_key(|it| it.pattern.replace('*', "").len());
        Ok(answers)
    }

    pub fn fits(&self, request: &str, body: &str) -> bool {
        glob(&self.pattern, request) || glob(&self.pattern, &format!("{request} {body}"))
    }

    fn read((pattern, mut document): (String, Document)) -> anyhow::Result<Self> {
        let method = pattern.split_once(' ').map(|(method, _)| method);
        let fix = "name a request as in `GET Pod/db-0/health`, `POST https://example.com/*` or `LIST Node`";
        ensure!(
            pattern == "*" || method.is_some_and(|it| it == "*" || METHODS.contains(&it)),
            document.error("", fix)
        );
        let then = Self::read_all(document.take("then"))?;
        let Written { status, json, body, fail } = document.decode()?;
        let given =
            [json.is_some(), body.is_some(), fail.is_some()].into_iter().filter(|it| *it).count();
        ensure!(given <= 1, document.error("", "give only one of json, body and fail"));
        ensure!(
            status.is_none_or(|it| (100..600).contains(&it) && fail.is_none()),
            document.error("status", "must be from 100 to 599, and does not go with fail")
        );
        let body = json.map(|it| it.to_string()).or(body).unwrap_or_default();
        Ok(Self { pattern, reply: fail.map_or(Ok((status.unwrap_or(200), body)), Err), then })
    }
}
