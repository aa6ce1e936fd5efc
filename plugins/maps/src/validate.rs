//! What makes a server invalid, or worth a warning. Admission and reconcile share these checks.

use pintle_sdk::prelude::*;
use pintle_sdk::quantity;
use semver::Version;

use crate::deployment::PAUSE_ORCHESTRATION;
use crate::licence;
use crate::spec::{ElasticMapsServer, Spec};

const NAME_MAX: usize = 36;
const OLDEST: Version = Version::new(7, 11, 0);
const NEWEST: Version = Version::new(9, 99, 99);
const WANTED_LICENCE: &str = "eck.k8s.elastic.co/license";

pub fn admit(
    review: &Review<ElasticMapsServer>,
    observed: &Observed,
    verdict: &mut Verdict,
) -> Result<(), Halt> {
    let server = &review.object;
    verdict.denials.extend(check(server).err().into_iter().flatten());
    verdict.warnings.extend(warnings(&server.spec));
    let wanted = server.annotation(WANTED_LICENCE).unwrap_or_default().to_lowercase();
    if licence::TYPES.contains(&wanted.as_str())
        && let Err(cause) =
            licence::check(review.object.namespace(), &observed.config()?, observed)?.gate
    {
        verdict.deny(format!("metadata.annotations[{WANTED_LICENCE}] asks for a licence: {cause}"));
    }
    Ok(())
}

/// Sends each fault and warning as an Event. Returns the version of a valid server.
pub fn reconcile(server: &ElasticMapsServer, desired: &mut Desired) -> Result<Version, Halt> {
    let checked = check(server).map_err(|faults| faults.join("; "));
    for message in checked.clone().err().into_iter().chain(warnings(&server.spec)) {
        desired.warning("Validation", message);
    }
    checked.map_err(Halt::Invalid)
}

fn check(server: &ElasticMapsServer) -> Result<Version, Vec<String>> {
    let Spec { version, elasticsearch_ref: reference, resources, .. } = &server.spec;
    let mut faults = Vec::new();
    if server.name().len() > NAME_MAX {
        faults.push(format!("metadata.name: use at most {NAME_MAX} characters"));
    }
    if server.annotation(PAUSE_ORCHESTRATION).is_some_and(|mark| !["true", "false"].contains(&mark))
    {
        faults.push(format!("metadata.annotations[{PAUSE_ORCHESTRATION}]: use true or false"));
    }
    if !reference.name.is_empty() && !reference.secret_name.is_empty() {
        faults.push("spec.elasticsearchRef: give name or secretName, not both".into());
    }
    for (field, value) in [
        ("namespace", &reference.namespace),
        ("serviceName", &reference.service_name),
        ("clientCertificateSecretName", &reference.client_certificate_secret_name),
    ] {
        if !value.is_empty() && reference.name.is_empty() {
            faults.push(format!("spec.elasticsearchRef.{field}: remove it, or give name too"));
        }
    }
    for (side, amounts) in [("requests", &resources.requests), ("limits", &resources.limits)] {
        for (name, amount) in amounts.iter() {
            let fault = quantity::parse(&amount.0).err();
            faults.extend(fault.map(|fault| format!("spec.resources.{side}.{name}: {fault}")));
        }
    }
    let supported =
        |version: &Version| *version >= OLDEST && version.cmp_precedence(&NEWEST).is_le();
    let parsed = Version::parse(version).ok().filter(supported);
    if parsed.is_none() {
        faults.push(format!(
            "spec.version: {version:?} is not supported; give MAJOR.MINOR.PATCH from {OLDEST} to {NEWEST}"
        ));
    }
    parsed.filter(|_| faults.is_empty()).ok_or(faults)
}

fn warnings(spec: &Spec) -> Vec<String> {
    let mut warnings = Vec::new();
    if Version::parse(&spec.version).is_ok_and(|version| version.major == 7) {
        warnings.push("spec.version: 7.x is past its end of life; upgrade to 8 or 9".into());
    }
    let own =
        spec.container().and_then(|container| container.resources.clone()).unwrap_or_default();
    for (side, amounts, own) in [
        ("requests", &spec.resources.requests, own.requests.unwrap_or_default()),
        ("limits", &spec.resources.limits, own.limits.unwrap_or_default()),
    ] {
        for (name, _) in amounts.iter().filter(|(name, _)| own.contains_key(*name)) {
            warnings.push(format!(
                "spec.resources.{side}.{name} overrides the maps container's in spec.podTemplate; set only one"
            ));
        }
    }
    warnings
}
