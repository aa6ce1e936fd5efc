//! Which servers are the plugin's and which are ECK's, and what happens when both write one.

use pintle_sdk::prelude::*;
use pintle_sdk::{CONTESTED, Outline};

use crate::config::Config;
use crate::spec::ElasticMapsServer;

/// ECK skips a server on which this is `false`.
pub const MANAGED: &str = "eck.k8s.elastic.co/managed";
pub const PAUSE: &str = "common.k8s.elastic.co/pause";

/// Beside ECK, the servers that it skips are exactly those to serve, and all others are its own.
pub fn ours(server: &Outline, observed: &Observed) -> Result<(), Halt> {
    if server.annotation(PAUSE) == Some("true") {
        return Err(Halt::Paused);
    }
    let is_skipped = server.annotation(MANAGED) == Some("false");
    match (observed.config::<Config>()?.beside_eck, is_skipped) {
        (true, true) | (false, false) => Ok(()),
        (true, false) => Err(server.give_up()),
        (false, true) => Err(Halt::Paused),
    }
}

/// Stops a server that the host has found ECK to write. The rest of its status is left to ECK too.
pub fn give_way(
    server: &ElasticMapsServer,
    config: &Config,
    desired: &mut Desired,
) -> Result<(), Halt> {
    let Some(manager) = server.annotation(CONTESTED) else { return Ok(()) };
    let fix = match config.beside_eck {
        true => format!(
            "it does not heed {MANAGED}=false, so remove that annotation to hand the server back, \
             or keep ECK out of this namespace"
        ),
        false => format!(
            "stop ECK, keep it out of this namespace, or set besideEck and annotate the server \
             {MANAGED}=false"
        ),
    };
    desired.status(json!({"observedGeneration": server.metadata.generation}));
    Err(Halt::Invalid(format!(
        "ECK also writes this server's objects, as the manager {manager:?}, so the plugin has \
         stopped; {fix}; once ECK has stopped, remove the annotation {CONTESTED}"
    )))
}
