//! The Plugin's `config`.

use pintle_sdk::names::ClusterDomain;
use pintle_sdk::prelude::*;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    pub cluster_domain: ClusterDomain,
}
