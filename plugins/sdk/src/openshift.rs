//! What a workload does differently on OpenShift: its Route, and the group of its volumes.

use k8s_openapi::api::core::v1::PodSecurityContext;
use serde::Serialize;
use serde_json::{Value, json};

use crate::build::{Meta, Port, non_empty};
use crate::{Kind, Observed, prune};

pub const ROUTE: Kind = Kind::new("route.openshift.io/v1", "Route", "routes");

/// Whether the cluster serves Routes. The plugin needs access to [`ROUTE`] to ask.
pub fn is_detected(observed: &Observed) -> bool {
    observed.is_served(ROUTE)
}

/// Gives a Pod's volumes to `group` unless it names another, as a new volume is root's. OpenShift
/// picks a group itself and refuses any other, so there this does nothing and returns none.
pub fn own_volumes(
    context: &mut Option<PodSecurityContext>,
    group: i64,
    on_openshift: bool,
) -> Option<&mut PodSecurityContext> {
    if on_openshift {
        return None;
    }
    let context = context.get_or_insert_default();
    context.fs_group.get_or_insert(group);
    Some(context)
}

/// A Route to a Service, at a port of its endpoints.
pub fn route(meta: Meta, service: &str, port: impl Port) -> RouteBuilder {
    let spec = json!({"to": {"kind": "Service", "name": service}, "port": {"targetPort": port.into_port()}});
    RouteBuilder { meta, spec }
}

#[derive(Clone, Debug)]
#[must_use]
pub struct RouteBuilder {
    meta: Meta,
    spec: Value,
}

/// Where a Route's TLS ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Termination {
    /// At the router, which speaks plain HTTP to the Service.
    Edge,
    /// At the router, which opens another TLS connection to the Service.
    Reencrypt,
    /// At the Service.
    Passthrough,
}

impl RouteBuilder {
    /// With an empty one, OpenShift picks a host.
    pub fn host(self, host: &str) -> Self {
        self.with(|spec| spec["host"] = json!(non_empty(host)))
    }

    pub fn tls(self, termination: Termination) -> Self {
        self.with(|spec| spec["tls"]["termination"] = json!(termination))
    }

    /// Sets any other field of the spec. Nulls are left out.
    pub fn with(mut self, edit: impl FnOnce(&mut Value)) -> Self {
        edit(&mut self.spec);
        self
    }

    pub fn build(self) -> Value {
        json!({
            "apiVersion": ROUTE.api_version,
            "kind": ROUTE.kind,
            "metadata": self.meta.build(),
            "spec": prune::nulls(self.spec),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::meta;

    #[test]
    fn a_route_holds_only_what_was_set() {
        let built = route(meta("web"), "front", "http").host("").tls(Termination::Edge).build();
        let to = json!({"kind": "Service", "name": "front"});
        let spec =
            json!({"to": to, "port": {"targetPort": "http"}, "tls": {"termination": "edge"}});
        assert_eq!(built["spec"], spec);
    }

    #[test]
    fn volumes_get_a_group_only_where_nobody_else_picks_one() {
        for (case, chosen, on_openshift, group) in [
            ("by default", None, false, Some(7)),
            ("the user's", Some(1), false, Some(1)),
            ("on OpenShift", None, true, None),
        ] {
            let with =
                |fs_group| PodSecurityContext { fs_group: Some(fs_group), ..Default::default() };
            let mut context = chosen.map(with);
            own_volumes(&mut context, 7, on_openshift);
            assert_eq!(context, group.map(with), "{case}");
        }
    }
}
