//! HTTP probes. For another sort, give a container the `Probe` itself. Times are in seconds.

use k8s_openapi::api::core::v1::{HTTPGetAction, Probe};

use super::Port;

#[derive(Clone, Debug)]
#[must_use]
pub struct ProbeBuilder(Probe);

pub fn http_get(port: impl Port, path: impl Into<String>) -> ProbeBuilder {
    let (port, path) = (port.into_port(), Some(path.into()));
    let action = HTTPGetAction { port, path, ..HTTPGetAction::default() };
    ProbeBuilder(Probe { http_get: Some(action), ..Probe::default() })
}

impl ProbeBuilder {
    /// Whether an [`http_get`] uses TLS.
    pub fn https(mut self, https: bool) -> Self {
        if let Some(action) = &mut self.0.http_get {
            action.scheme = Some(if https { "HTTPS" } else { "HTTP" }.into());
        }
        self
    }

    pub fn initial_delay(self, seconds: i32) -> Self {
        Self(Probe { initial_delay_seconds: Some(seconds), ..self.0 })
    }

    pub fn period(self, seconds: i32) -> Self {
        Self(Probe { period_seconds: Some(seconds), ..self.0 })
    }

    pub fn timeout(self, seconds: i32) -> Self {
        Self(Probe { timeout_seconds: Some(seconds), ..self.0 })
    }

    pub fn failure_threshold(self, failures: i32) -> Self {
        Self(Probe { failure_threshold: Some(failures), ..self.0 })
    }

    pub fn success_threshold(self, successes: i32) -> Self {
        Self(Probe { success_threshold: Some(successes), ..self.0 })
    }
}

impl From<ProbeBuilder> for Probe {
    fn from(builder: ProbeBuilder) -> Self {
        builder.0
    }
}
