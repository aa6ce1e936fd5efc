//! Whether the rest of the control plane lets Glance change now, and to which release.

use pintle_sdk::conditions::is_true;
use pintle_sdk::prelude::*;

use crate::api::{OpenStackControlPlane, given};
use crate::peers::{OpenStackVersion, TOPOLOGY, VersionStatus};

const STAGE: &str = "core.openstack.org/deployment-stage";
/// A minor update reaches Glance after all of these.
const UPDATED_FIRST: [&str; 6] = [
    "MinorUpdateOVNControlplane",
    "MinorUpdateOVNDataplane",
    "MinorUpdateRabbitMQ",
    "MinorUpdateMariaDB",
    "MinorUpdateMemcached",
    "MinorUpdateKeystone",
];
const FIRST_WITH_WSGI: [u64; 3] = [18, 0, 9];

/// What the OpenStackVersion says of Glance.
pub struct Release(VersionStatus);

impl Release {
    /// Waits while anything holds the control plane. That keeps even a disabled Glance in place.
    pub fn when_free(plane: &OpenStackControlPlane, observed: &Observed) -> Result<Self, Halt> {
        let name = plane.name();
        let fields = &[
            "/spec/targetVersion",
            "/status/conditions",
            "/status/containerImages/glanceAPIImage",
            "/status/serviceDefaults",
            "/status/deployedVersion",
        ];
        let version = observed.fields(fields).require::<OpenStackVersion>(name)?;
        let (target, status) = (version.spec.target_version, version.status.unwrap_or_default());
        if !is_true(&status.conditions, "Initialized") {
            return Err(Halt::waiting(format!("OpenStackVersion {name} is not Initialized")));
        }
        let deployed = plane.status.as_ref().and_then(|status| given(&status.deployed_version));
        if deployed.is_some_and(|deployed| deployed != target)
            && let Some(step) = UPDATED_FIRST.iter().find(|step| !is_true(&status.conditions, step))
        {
            return Err(Halt::waiting(format!(
                "the update to {target} has not reached Glance: {step} of OpenStackVersion {name} is not True"
            )));
        }
        let topology = plane.spec.topology_ref.as_ref().and_then(|topology| given(&topology.name));
        if let Some(missing) = topology.filter(|topology| !observed.exists(TOPOLOGY, topology)) {
            return Err(Halt::waiting(format!("Topology {missing} does not exist")));
        }
        if plane.annotation(STAGE) == Some("infrastructure-only") {
            return Err(Halt::waiting(format!("the annotation {STAGE} is infrastructure-only")));
        }
        Ok(Self(status))
    }

    pub fn image(&self) -> Result<&str, Halt> {
        given(&self.0.container_images.glance).ok_or_else(|| {
            Halt::waiting("the OpenStackVersion has no status.containerImages.glanceAPIImage")
        })
    }

    /// The annotations that tell glance-operator how to run this release.
    pub fn annotations(&self) -> Value {
        let defaults = &self.0.service_defaults;
        let wsgi = match (given(&defaults.wsgi), given(&self.0.deployed_version)) {
            (Some(wsgi), _) => wsgi == "true",
            (None, Some(deployed)) => numbers(deployed).is_some_and(|it| it >= FIRST_WITH_WSGI),
            (None, None) => true,
        };
        let location_api = given(&defaults.location_api) == Some("true");
        json!({
            "glance.openstack.org/wsgi": wsgi.to_string(),
            "glance.openstack.org/location-api": location_api.to_string(),
        })
    }
}

/// The three numbers of a version such as `v18.0.6-20250317.1`.
fn numbers(version: &str) -> Option<[u64; 3]> {
    let version = version.strip_prefix('v').unwrap_or(version);
    let core = version.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    let mut parts = core.split('.').map(|part| part.parse().ok());
    Some([parts.next()??, parts.next()??, parts.next()??])
}

#[cfg(test)]
mod tests {
    use super::numbers;

    #[test]
    fn reads_three_numbers_whatever_surrounds_them() {
        for (version, expected) in [
            ("18.0.9", Some([18, 0, 9])),
            ("v18.0.10", Some([18, 0, 10])),
            ("18.0.6-20250317.1", Some([18, 0, 6])),
            ("19.1.0+build", Some([19, 1, 0])),
            ("18.0.9.2", Some([18, 0, 9])),
            ("18.1", None),
            ("18..9", None),
            ("latest", None),
            ("99999999999999999999.0.0", None),
        ] {
            assert_eq!(numbers(version), expected, "{version}");
        }
    }
}
