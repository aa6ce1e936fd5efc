//! The association with an Elasticsearch that a Secret describes.

use std::time::Duration;

use pintle_sdk::k8s::api::core::v1::Secret;
use pintle_sdk::prelude::*;
use pintle_sdk::request::{Reply, Request};

use super::{Association, Connection, Trust};
use crate::pass::Pass;
use crate::secrets;

const EVERY: Duration = Duration::from_secs(60);

pub fn associate(
    Pass { server, observed, .. }: Pass,
    desired: &mut Desired,
) -> Result<Association, Halt> {
    let name = &server.spec.elasticsearch_ref.secret_name;
    let Some(secret) = observed.get::<Secret>(name)? else {
        return Ok(Association::Severed(format!("Secret {name} does not exist")));
    };
    let entries =
        ["url", "username", "password"].map(|key| secrets::text(&secret, key).map(String::from));
    let [Some(url), Some(username), Some(password)] = entries else {
        return Ok(Association::Failed(format!("Secret {name} needs url, username and password")));
    };
    let version = match version(&url, name, observed, desired)? {
        Ok(version) => version,
        Err(cause) => {
            return Ok(Association::Failed(format!("the Elasticsearch of Secret {name} {cause}")));
        }
    };
    let ca = secrets::entry(&secret, secrets::CA_CRT);
    Ok(Association::Established(Box::new(Connection {
        url,
        username,
        password,
        password_at: (name.clone(), "password".into()),
        receipt: String::new(),
        ca: ca.map(|ca| Trust { secret: name.clone(), certificate: Some(ca.into()) }),
        client: None,
        version,
    })))
}

/// The inner error says what is wrong with that Elasticsearch.
fn version(
    url: &str,
    secret: &str,
    observed: &Observed,
    desired: &mut Desired,
) -> Result<Result<Option<String>, String>, Halt> {
    let mut unchecked = |what: String| {
        desired.event("AssociationUnchecked", what);
        Ok(Ok(None))
    };
    let root = match observed.fetch(&Request::get(url).credentials(secret), EVERY) {
        Reply::NotAllowed(cause) => {
            return unchecked(format!(
                "the url and the password in Secret {secret} were not checked: {cause}"
            ));
        }
        Reply::Answered { status: 401, .. } => {
            return Ok(Err("refuses its username and password".into()));
        }
        // It knows the user, who only lacks the privilege `monitor`.
        Reply::Answered { status: 403, body } if is_denial(&body) => {
            return unchecked(format!(
                "the user in Secret {secret} may not ask for Elasticsearch's version"
            ));
        }
        reply => reply.json::<Value>()?,
    };
    Ok(root.map_err(|cause| format!("cannot be asked for its version: {cause}")).and_then(|root| {
        let number =
            root["version"]["number"].as_str().ok_or("answers with no version; check its url")?;
        // A serverless project is always current, whatever number it gives.
        Ok((root["version"]["build_flavor"] != "serverless").then(|| number.into()))
    }))
}

/// Whether it is Elasticsearch that says no, and not a proxy in front of it.
fn is_denial(body: &[u8]) -> bool {
    pintle_sdk::decode::<Value>(body).is_ok_and(|it| it["error"]["type"] == "security_exception")
}
