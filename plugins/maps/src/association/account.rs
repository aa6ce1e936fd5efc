//! The server's account: a password beside the server, and its hash beside Elasticsearch, which
//! ECK turns into a user.
//!
//! Checking a bcrypt hash costs far more than the rest of a call. So a hash that was made or found
//! to match leaves a receipt, a digest of both the password and the hash, and a change to either
//! brings the check back. The receipt is a comment in the config file: a quick digest would weaken
//! the hash anywhere else, but that file holds the password itself.

use pintle_sdk::hash;
use pintle_sdk::k8s::api::core::v1::Secret;
use pintle_sdk::k8s::apimachinery::pkg::apis::meta::v1::OwnerReference;
use pintle_sdk::prelude::*;

use super::elasticsearch::{ELASTICSEARCH, Target};
use super::password_hash;
use crate::pass::Pass;
use crate::{marks, secrets, settings};

const PASSWORD_LENGTH: usize = 24;
const HASH: &str = "passwordHash";

pub struct Account {
    /// Also the name of the Secret beside Elasticsearch, and the password's entry in its own.
    pub username: String,
    pub password: String,
    pub password_secret: String,
    /// A line for the end of the config file.
    pub receipt: String,
}

/// Whether a Secret of the association is the one beside Elasticsearch.
pub fn is_account(secret: &Secret) -> bool {
    secret.label(marks::TYPE) == Some("user") && secret.label(marks::CREDENTIALS.0).is_none()
}

/// Asks for both Secrets. `uid` is that of the Elasticsearch object.
pub fn reconcile(
    pass: Pass,
    target: Target,
    uid: &str,
    desired: &mut Desired,
) -> Result<Account, Halt> {
    let Pass { server, observed, .. } = pass;
    let password_secret = format!("{}-maps-user", server.name());
    let username = format!("{}-{password_secret}", server.namespace());

    // A password that one Elasticsearch has seen is not shown to another.
    let current =
        observed.get::<Secret>(&password_secret)?.filter(|secret| !target.is_other_than_in(secret));
    let password = current.as_ref().and_then(|secret| secrets::text(secret, &username));
    let password = password.map_or_else(|| observed.random_text(PASSWORD_LENGTH), String::from);
    let meta = target.meta(password_secret.clone()).labels([marks::CREDENTIALS]);
    secrets::write(desired, meta.secret([(&username, &password)]));
    desired.next_wave();

    let hash = hash_of(pass, target, &username, &password)?;
    let meta = target.meta(username.clone()).namespace(target.namespace).label(marks::TYPE, "user");
    let mut account = meta.secret([
        ("name", username.as_str()),
        (HASH, &hash),
        ("userRoles", "elastic_internal_probe_user"),
    ]);
    // ECK looks at its accounts again only when a Secret that Elasticsearch controls changes.
    account.metadata.owner_references = Some(vec![OwnerReference {
        api_version: ELASTICSEARCH.api_version.into(),
        kind: ELASTICSEARCH.kind.into(),
        name: target.name.into(),
        uid: uid.into(),
        controller: Some(true),
        block_owner_deletion: None,
    }]);
    secrets::write(desired, account);
    desired.next_wave();
    Ok(Account { receipt: receipt(&password, &hash), username, password, password_secret })
}

/// The hash that is there for as long as it matches, or else a new one.
fn hash_of(
    Pass { server, observed, .. }: Pass,
    target: Target,
    username: &str,
    password: &str,
) -> Result<String, Halt> {
    let account =
        observed.in_namespace(target.namespace).fields(&["/data"]).get::<Secret>(username)?;
    if let Some(hash) = account.as_ref().and_then(|account| secrets::text(account, HASH)) {
        let config =
            observed.fields(&["/data"]).get::<Secret>(&server.child_name(settings::SECRET))?;
        let file = config.as_ref().and_then(|config| secrets::text(config, settings::FILE));
        if file.is_some_and(|file| file.ends_with(&receipt(password, hash)))
            || password_hash::matches(password, hash)
        {
            return Ok(hash.into());
        }
    }
    let salt = observed
        .random(16)
        .try_into()
        .map_err(|_| Halt::failed("the host gave too few random bytes"))?;
    Ok(password_hash::new(password, salt))
}

fn receipt(password: &str, hash: &str) -> String {
    format!("# account: {}\n", hash::of([password, hash]))
}
