//! Words for what [`Observed::is_trusted`](crate::Observed::is_trusted) has ruled out.

/// The reason of such an Event or condition.
pub const REASON: &str = "NamespaceNotTrusted";

/// What an administrator can do about it, for the end of a message.
pub fn advice(namespace: &str) -> String {
    format!("an administrator can add {namespace} to the Plugin's spec.trustedNamespaces")
}
