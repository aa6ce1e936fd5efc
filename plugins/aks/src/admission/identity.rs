//! Admission of identities.

use pintle_sdk::prelude::*;

use super::Faults;
use super::changes::CANNOT_CHANGE;
use crate::api::identity::{AzureClusterIdentity, IdentityType};
use crate::given;

pub fn admit(review: &Review<Value>, _: &Observed, verdict: &mut Verdict) -> Result<(), Halt> {
    // Whatever is wrong with an identity, its finalizers can still come and go.
    let old = review.old.as_ref().map(|old| &old["spec"]);
    if old == Some(&review.object["spec"]) {
        return Ok(());
    }
    let identity = pintle_sdk::decode::<AzureClusterIdentity>(review.object.to_string().as_bytes());
    let spec = identity.map_err(Halt::Invalid)?.spec;
    let mut faults = Faults::default();
    faults.require(old.is_none_or(|old| old["type"] == json!(spec.r#type)), "type", CANNOT_CHANGE);
    let files = IdentityType::UserAssignedIdentityCredential;
    for (field, value, sort) in [
        ("resourceID", &spec.resource_id, IdentityType::UserAssignedMsi),
        (
            "userAssignedIdentityCredentialsPath",
            &spec.user_assigned_identity_credentials_path,
            files,
        ),
        (
            "userAssignedIdentityCredentialsCloudType",
            &spec.user_assigned_identity_credentials_cloud_type,
            files,
        ),
    ] {
        let fault = format_args!("goes only with the type {}", json!(sort));
        faults.require(given(value).is_none() || spec.r#type == sort, field, fault);
    }
    faults.0.into_iter().for_each(|fault| verdict.deny(fault));
    Ok(())
}
