//! The Plugin's `config`.

use pintle_sdk::build::{ContainerBuilder, non_empty};
use pintle_sdk::names::ClusterDomain;
use pintle_sdk::prelude::*;

use crate::VERSION;
use crate::release::{self, Release};

/// Says which operator runs a Jaeger.
pub const OPERATED_BY: &str = "jaegertracing.io/operated-by";

/// Jaeger stopped releasing the agent after this.
pub const AGENT_VERSION: &str = "1.62.0";
pub const AGENT_REPOSITORY: &str = "jaegertracing/jaeger-agent";

const SPARK_VERSION: &str = "v0.7.2";

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// The value of the jaegertracing.io/operated-by label on the instances to run.
    #[schemars(length(max = 63), pattern(r"^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$"))]
    identity: Option<String>,
    images: Images,
    /// An ImageStream whose first tag is the OAuth proxy's image.
    pub oauth_proxy_image_stream: Option<ImageStream>,
    proxy: Proxy,
    /// The target of About > Documentation in the UI.
    pub documentation_url: Option<String>,
    pub cluster_domain: ClusterDomain,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Images {
    all_in_one: Option<String>,
    collector: Option<String>,
    query: Option<String>,
    ingester: Option<String>,
    agent: Option<String>,
    es_index_cleaner: Option<String>,
    es_rollover: Option<String>,
    cassandra_schema: Option<String>,
    spark_dependencies: Option<String>,
    oauth_proxy: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImageStream {
    pub namespace: String,
    pub name: String,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Proxy {
    http_proxy: Option<String>,
    https_proxy: Option<String>,
    no_proxy: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Image {
    AllInOne,
    Collector,
    Query,
    Ingester,
    Agent,
    IndexCleaner,
    Rollover,
    CassandraSchema,
    /// Has a build for each storage, which the tag ends with.
    Dependencies(&'static str),
    OauthProxy,
}

impl Config {
    pub fn identity(&self, observed: &Observed) -> String {
        let default = || format!("{}.jaeger-operator", observed.host_namespace());
        self.identity.clone().unwrap_or_else(default)
    }

    /// `chosen` is the spec's own `image`, which wins as it is.
    pub fn image(&self, image: Image, chosen: &str) -> Release {
        let images = &self.images;
        let (configured, default) = match image {
            Image::AllInOne => (&images.all_in_one, "jaegertracing/all-in-one"),
            Image::Collector => (&images.collector, "jaegertracing/jaeger-collector"),
            Image::Query => (&images.query, "jaegertracing/jaeger-query"),
            Image::Ingester => (&images.ingester, "jaegertracing/jaeger-ingester"),
            Image::Agent => (&images.agent, AGENT_REPOSITORY),
            Image::IndexCleaner => {
                (&images.es_index_cleaner, "jaegertracing/jaeger-es-index-cleaner")
            }
            Image::Rollover => (&images.es_rollover, "jaegertracing/jaeger-es-rollover"),
            Image::CassandraSchema => {
                (&images.cassandra_schema, "jaegertracing/jaeger-cassandra-schema")
            }
            Image::Dependencies(_) => (
                &images.spark_dependencies,
                "ghcr.io/jaegertracing/spark-dependencies/spark-dependencies",
            ),
            Image::OauthProxy => (&images.oauth_proxy, "quay.io/openshift/origin-oauth-proxy:4.14"),
        };
        let version = if matches!(image, Image::Agent) { AGENT_VERSION } else { VERSION };
        let configured = configured.as_deref().and_then(non_empty);
        let name = configured.unwrap_or(default);
        let name = match image {
            _ if !chosen.is_empty() => chosen.to_owned(),
            _ if release::split(name).0 != name => name.to_owned(),
            Image::Dependencies(build) if configured.is_none() => {
                format!("{name}:{SPARK_VERSION}-{build}")
            }
            Image::Dependencies(_) | Image::OauthProxy => name.to_owned(),
            _ => format!("{name}:{version}"),
        };
        Release::new(name, !chosen.is_empty(), default, version)
    }

    /// Adds the HTTP proxy's variables, in both cases, as programs differ in which they read.
    pub fn with_proxy(&self, mut container: ContainerBuilder) -> ContainerBuilder {
        let Proxy { http_proxy, https_proxy, no_proxy } = &self.proxy;
        for (name, value) in
            [("HTTPS_PROXY", https_proxy), ("HTTP_PROXY", http_proxy), ("NO_PROXY", no_proxy)]
        {
            if let Some(value) = value.as_deref().and_then(non_empty) {
                container = container.env(name, value).env(name.to_ascii_lowercase(), value);
            }
        }
        container
    }
}
