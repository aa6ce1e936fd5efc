//! The Keystone application credential that the APIs use in place of the service's password.

use pintle_sdk::conditions::is_true;
use pintle_sdk::prelude::*;

use crate::api::{Auth, CredentialSettings, Section, Template, given};
use crate::children::Children;
use crate::peers::{Glance, KeystoneApplicationCredential};
use crate::reconcile::Context;

pub fn name(glance: &str) -> String {
    format!("ac-{glance}")
}

/// Names the credential's Secret in every API, or none if there is no credential.
pub fn attach(
    context: &Context,
    section: &Section,
    template: &mut Template,
    children: &mut Children,
) -> Result<(), Halt> {
    let secret = match (&section.application_credential, &context.plane.spec.application_credential)
    {
        (Some(own), Some(shared)) if own.enabled && shared.enabled => {
            secret(context, spec(template, own, shared), children)?
        }
        _ => None,
    };
    for api in template.apis.values_mut() {
        api.auth =
            secret.clone().map(|secret| Auth { application_credential_secret: Some(secret) });
    }
    Ok(())
}

fn secret(context: &Context, spec: Value, children: &mut Children) -> Result<Option<String>, Halt> {
    let name = name(context.name);
    let live = context.observed.get::<KeystoneApplicationCredential>(&name)?;
    // Keystone has the service's user only once the Glance has been ready.
    if live.is_none() && !context.live.is_some_and(Glance::is_ready) {
        return Ok(None);
    }
    let annotations = json!({"keystone.openstack.org/edpm-service": "false"});
    let object = json!({"metadata": {"annotations": annotations}, "spec": spec});
    let ready = live.and_then(|live| live.status).filter(|it| is_true(&it.conditions, "Ready"));
    let secret = ready.as_ref().and_then(|status| given(&status.secret_name));
    let ask = if secret.is_some() { Children::update } else { Children::write };
    ask(children, KeystoneApplicationCredential::KIND, &name, object)?;
    match secret {
        Some(secret) => Ok(Some(secret.into())),
        None => Err(Halt::waiting(format!("KeystoneApplicationCredential {name} is not Ready"))),
    }
}

fn spec(template: &Template, own: &CredentialSettings, shared: &CredentialSettings) -> Value {
    fn listed<T>(items: &Option<Vec<T>>) -> Option<&[T]> {
        items.as_deref().filter(|items| !items.is_empty())
    }
    let selector = template.password_selectors.as_ref().and_then(|keys| given(&keys.service));
    let default_roles = ["admin".into(), "service".into()];
    json!({
        "userName": given(&template.service_user).unwrap_or("glance"),
        "secret": template.secret,
        "passwordSelector": selector.unwrap_or("GlancePassword"),
        "expirationDays": own.expiration_days.or(shared.expiration_days).unwrap_or(730),
        "gracePeriodDays": own.grace_period_days.or(shared.grace_period_days).unwrap_or(364),
        "roles": listed(&own.roles).or(listed(&shared.roles)).unwrap_or(&default_roles),
        "unrestricted": own.unrestricted.or(shared.unrestricted).unwrap_or(false),
        "accessRules": listed(&own.access_rules).or(listed(&shared.access_rules)),
    })
}
