//! The parts of a stack, and what their objects are named and labelled.

use pintle_sdk::build::{Meta, meta};
use pintle_sdk::names::service_host;
use pintle_sdk::prelude::*;

use crate::api::LokiStack;

pub const HTTP_PORT: i32 = 3100;
/// With HTTP encryption the main port wants a client certificate, which a probe does not have.
pub const HEALTH_PORT: i32 = 3101;
pub const GRPC_PORT: i32 = 9095;
pub const GOSSIP_PORT: i32 = 7946;

pub const NAME_LABEL: &str = "app.kubernetes.io/name";
pub const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";
pub const COMPONENT_LABEL: &str = "app.kubernetes.io/component";

/// It serialises as its key in the stack's status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Component {
    Compactor,
    Distributor,
    IndexGateway,
    Ingester,
    Querier,
    QueryFrontend,
    Ruler,
    Gateway,
}

use Component::*;

impl Component {
    /// Those that run Loki itself.
    pub const LOKI: [Self; 7] =
        [Compactor, Distributor, IndexGateway, Ingester, Querier, QueryFrontend, Ruler];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::LOKI.into_iter().chain([Gateway])
    }

    /// As in the names of its objects, and in Loki's `-target`.
    pub fn name(self) -> &'static str {
        match self {
            Compactor => "compactor",
            Distributor => "distributor",
            IndexGateway => "index-gateway",
            Ingester => "ingester",
            Querier => "querier",
            QueryFrontend => "query-frontend",
            Ruler => "ruler",
            Gateway => "gateway",
        }
    }

    pub fn label(self) -> &'static str {
        if self == Gateway { "lokistack-gateway" } else { self.name() }
    }

    pub fn uses_object_store(self) -> bool {
        matches!(self, Compactor | IndexGateway | Ingester | Querier | Ruler)
    }
}

/// A stack's name and namespace, from which those of its children follow.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub stack: &'a str,
    pub namespace: &'a str,
}

impl<'a> Names<'a> {
    pub fn new(stack: &'a LokiStack) -> Self {
        Self { stack: stack.name(), namespace: stack.namespace() }
    }

    pub fn of(self, suffix: &str) -> String {
        format!("{}-{suffix}", self.stack)
    }

    /// A component's HTTP Service, and the Secret with its certificate.
    pub fn http(self, component: Component) -> String {
        format!("{}-{}-http", self.stack, component.name())
    }

    /// A component's gRPC Service, and the Secret with its certificate.
    pub fn grpc(self, component: Component) -> String {
        format!("{}-{}-grpc", self.stack, component.name())
    }

    pub fn host(self, service: &str) -> String {
        service_host(service, self.namespace)
    }

    /// Workloads select by these, so they can never change.
    pub fn labels(self) -> [(&'a str, &'a str); 4] {
        [
            (NAME_LABEL, "lokistack"),
            (INSTANCE_LABEL, self.stack),
            ("app.kubernetes.io/managed-by", "lokistack-controller"),
            ("app.kubernetes.io/created-by", "lokistack-controller"),
        ]
    }

    /// For an object of the whole stack.
    pub fn meta(self, suffix: &str) -> Meta {
        meta(self.of(suffix)).selected_by(self.labels())
    }

    /// For a component's workload. Its other objects take this under their own names.
    pub fn component(self, component: Component) -> Meta {
        self.meta(component.name()).selected_by([(COMPONENT_LABEL, component.label())])
    }
}
