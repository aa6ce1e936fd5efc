//! Honours `Retry-After`: a short pause is waited out, and until a long one is over that server is
//! asked nothing and counts as down.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use http::header::RETRY_AFTER;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use pintle_cluster::tasks::lock;
use reqwest::{RequestBuilder, Response};
use url::Origin;

use super::reply::{self, Fault};

const SHORT: Duration = Duration::from_secs(5);
const LONGEST: Duration = Duration::from_secs(300);
const RETRIES: u32 = 2;

/// Until when each server wants no request. Clones share it.
#[derive(Clone, Default)]
pub struct Throttle(Arc<Mutex<HashMap<Origin, Instant>>>);

impl Throttle {
    /// The last reply, whatever its status.
    pub(super) async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let (client, request) = request.build_split();
        let request = request.map_err(reply::unanswered)?;
        let (server, mut retries) = (request.url().origin(), 0..RETRIES);
        loop {
            let until = lock(&self.0).get(&server).copied();
            match until.and_then(|until| until.checked_duration_since(Instant::now())) {
                Some(left) if left > SHORT => bail!(Fault::Throttled(left)),
                Some(left) => tokio::time::sleep(left).await,
                None => {}
            }
            let copy = request.try_clone().context("the request cannot be repeated")?;
            let reply = client.execute(copy).await.map_err(reply::unanswered)?;
            let header = reply.headers().get(RETRY_AFTER);
            let header = header.filter(|_| reply::is_outage_status(reply.status()));
            let Some(pause) = header.and_then(|it| pause(it.to_str().ok()?, Timestamp::now()))
            else {
                return Ok(reply);
            };
            let (mut servers, now) = (lock(&self.0), Instant::now());
            servers.retain(|_, until| *until > now);
            servers.insert(server.clone(), now + pause);
            if pause > SHORT || retries.next().is_none() {
                return Ok(reply);
            }
        }
    }
}

/// The header has either seconds or a date.
fn pause(header: &str, now: Timestamp) -> Option<Duration> {
    let pause = header.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = DateTimeParser::new().parse_timestamp(header).ok()?;
        Some(date.duration_since(now).try_into().unwrap_or_default())
    });
    Some(pause?.min(LONGEST))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_seconds_or_a_date() {
        for (header, seconds) in [
            ("7", Some(7)),
            ("18446744073709551615", Some(300)),
            ("Tue, 01 Jan 2030 00:01:00 GMT", Some(60)),
            ("Mon, 31 Dec 2029 00:00:00 GMT", Some(0)),
            ("soon", None),
        ] {
            let now = "2030-01-01T00:00:00Z".parse().unwrap();
            assert_eq!(pause(header, now), seconds.map(Duration::from_secs), "{header}");
        }
    }
}
