//! What each size gives, and how the spec overrides it.

use pintle_sdk::k8s::api::core::v1::ResourceRequirements;
use pintle_sdk::quantity;

use crate::api::{Size, Spec, Template, is_on, number};
use crate::component::Component::{self, *};

const GI: i64 = 1024;

/// What a container requests.
#[derive(Clone, Copy, Default)]
struct Request {
    milli_cpu: i64,
    mebibytes: i64,
}

/// A tenant's default limits.
pub struct Throughput {
    pub rate_mb: i32,
    pub burst_mb: i32,
    /// 0 is no limit.
    pub streams: i32,
}

impl Size {
    fn replicas(self, component: Component) -> i32 {
        match (self, component) {
            (_, Gateway) => 2,
            (Self::Demo, _) | (_, Compactor) => 1,
            (_, Ingester) | (Self::Medium, Querier) => 3,
            _ => 2,
        }
    }

    fn request(self, component: Component) -> Option<Request> {
        let [pico, extra_small, small, medium] = match component {
            Compactor => [(500, 500), (1000, 2 * GI), (2000, 4 * GI), (2000, 4 * GI)],
            Distributor => [(500, 500), (1000, GI), (2000, 2 * GI), (2000, 2 * GI)],
            IndexGateway => [(150, 250), (500, GI), (1000, 2 * GI), (1000, 2 * GI)],
            Ingester => [(500, 3 * GI), (1000, 5376), (2500, 13568), (6000, 30 * GI)],
            Querier => [(750, 1536), (1500, 3 * GI), (4000, 4 * GI), (6000, 10 * GI)],
            QueryFrontend => [(500, 500), (1000, GI), (4000, 2560), (4000, 2560)],
            Ruler => [(500, GI), (1000, 2 * GI), (4000, 8 * GI), (8000, 16 * GI)],
            Gateway => [(500, 500), (500, 500), (1000, GI), (1000, GI)],
        };
        let (milli_cpu, mebibytes) = match self {
            Self::Demo => return None,
            Self::Pico => pico,
            Self::ExtraSmall => extra_small,
            Self::Small => small,
            Self::Medium => medium,
        };
        Some(Request { milli_cpu, mebibytes })
    }

    pub fn throughput(self) -> Throughput {
        let (rate_mb, burst_mb, streams) = match self {
            Self::Demo => (4, 6, 0),
            Self::Pico | Self::ExtraSmall => (4, 6, 10_000),
            Self::Small => (15, 20, 10_000),
            Self::Medium => (50, 20, 25_000),
        };
        Throughput { rate_mb, burst_mb, streams }
    }

    pub fn delete_workers(self) -> i32 {
        if matches!(self, Self::Small | Self::Medium) { 150 } else { 10 }
    }

    /// One for each CPU of a querier.
    pub fn concurrent_queries(self) -> i64 {
        (self.request(Querier).unwrap_or_default().milli_cpu + 999) / 1000
    }

    /// The bytes that an ingester may hold while it replays its WAL.
    pub fn replay_ceiling(self) -> i64 {
        (self.request(Ingester).unwrap_or_default().mebibytes / 2).max(512) << 20
    }

    pub fn storage_claim(self, component: Component) -> &'static str {
        if component == IndexGateway && self != Self::Demo { "50Gi" } else { "10Gi" }
    }

    pub fn wal_claim(self) -> &'static str {
        if self == Self::Demo { "10Gi" } else { "150Gi" }
    }
}

impl Spec {
    pub fn template(&self, component: Component) -> Option<&Template> {
        let templates = self.template.as_ref()?;
        let template = match component {
            Compactor => &templates.compactor,
            Distributor => &templates.distributor,
            IndexGateway => &templates.index_gateway,
            Ingester => &templates.ingester,
            Querier => &templates.querier,
            QueryFrontend => &templates.query_frontend,
            Ruler => &templates.ruler,
            Gateway => &templates.gateway,
        };
        template.as_ref()
    }

    pub fn replicas(&self, component: Component) -> i32 {
        // Two compactors would corrupt the index.
        let template = self.template(component).filter(|_| component != Compactor);
        template.and_then(|it| number(it.replicas)).unwrap_or(self.size.replicas(component))
    }

    pub fn factor(&self) -> i32 {
        let factor = self.replication.as_ref().and_then(|replication| number(replication.factor));
        let of_size = if self.size == Size::Demo { 1 } else { 2 };
        factor.or(number(self.replication_factor)).unwrap_or(of_size)
    }

    pub fn resources(&self, component: Component) -> Option<ResourceRequirements> {
        let Request { milli_cpu, mebibytes } = self.size.request(component)?;
        let amounts = [
            ("cpu".to_owned(), quantity::from_milli(milli_cpu)),
            ("memory".to_owned(), quantity::from_bytes(mebibytes << 20)),
        ];
        let limited = self.template.as_ref().is_some_and(|it| is_on(it.use_requests_as_limits));
        let limits = limited.then(|| amounts.clone().into());
        Some(ResourceRequirements { requests: Some(amounts.into()), limits, claims: None })
    }
}
