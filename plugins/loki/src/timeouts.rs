//! The timeouts along a query's way. Each hop waits longer than the one behind it.

use pintle_sdk::Fault;
use pintle_sdk::duration::{self, SignedDuration};

use crate::api::Spec;
use crate::syntax::duration::parse_positive;

#[derive(Clone, Copy)]
pub struct Timeouts {
    /// The longest that any tenant's query may run.
    query: SignedDuration,
}

impl Timeouts {
    pub fn of(spec: &Spec) -> Result<Self, Fault> {
        let mut query = SignedDuration::from_mins(3);
        for (path, limits) in spec.all_limits() {
            let timeout =
                limits.query_timeout().map(parse_positive).transpose().map_err(|error| {
                    let message = format!("{path}.queries.queryTimeout: {error}");
                    Fault::new("ReasonQueryTimeoutInvalid", message)
                })?;
            query = query.max(timeout.unwrap_or_default());
        }
        Ok(Self { query })
    }

    pub fn loki_read(self) -> String {
        duration::format(self.query / 10)
    }

    pub fn loki_write(self) -> String {
        duration::format(self.query + SignedDuration::from_mins(1))
    }

    pub fn gateway_read(self) -> String {
        duration::format(self.query / 10 + SignedDuration::from_secs(30))
    }

    pub fn gateway_write(self) -> String {
        duration::format(self.query + SignedDuration::from_mins(3))
    }

    /// The gateway's and 15 seconds more. HAProxy takes no fraction.
    pub fn route(self) -> String {
        format!("{:.0}s", (self.query + SignedDuration::from_secs(3 * 60 + 15)).as_secs_f64())
    }
}
