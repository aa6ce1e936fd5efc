//! What the environment says of the Pod that the host runs in.

pub fn is_in_cluster() -> bool {
    variable("KUBERNETES_SERVICE_HOST").is_some()
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
