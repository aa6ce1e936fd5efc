//! Where an environment variable's value can come from.

use k8s_openapi::api::core::v1::{EnvVarSource, ObjectFieldSelector, SecretKeySelector};

pub fn secret_key(secret: impl Into<String>, key: impl Into<String>) -> EnvVarSource {
    let selector = SecretKeySelector { name: secret.into(), key: key.into(), optional: None };
    EnvVarSource { secret_key_ref: Some(selector), ..EnvVarSource::default() }
}

/// A field of the Pod, such as `status.podIP`.
pub fn field_ref(path: &str) -> EnvVarSource {
    // The selector is atomic, so without the server's default it would never equal the live one.
    let selector = ObjectFieldSelector { api_version: Some("v1".into()), field_path: path.into() };
    EnvVarSource { field_ref: Some(selector), ..EnvVarSource::default() }
}
