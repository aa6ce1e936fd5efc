//! What the server's refusal of a write means.

use pintle_cluster::api::{ApiError, Cause};

/// Why a step did not bring about what it should.
#[derive(Debug, PartialEq)]
pub(super) enum Setback {
    /// It would be refused again.
    Refused { code: u16, message: String },
    /// The object is on its way out, and its going will wake the parent.
    Awaited,
    /// A disruption budget forbids an eviction for now, and says this.
    Blocked(String),
    /// The object is not as it was when the step was planned.
    Stale,
    /// It cannot be changed, and the server would take it anew.
    Immutable,
    /// It did not happen, and may on another try.
    Declined(String),
    /// It may or may not have happened.
    Unanswered(String),
}

impl From<ApiError> for Setback {
    fn from(error: ApiError) -> Self {
        // The server answers 500 to a body that does not fit its schema, or that etcd cannot hold.
        const BAD_BODY: [&str; 4] = [
            "failed to create typed patch object",
            "failed to convert new object",
            "request is too large",
            "ResourceExhausted",
        ];
        let transient = error.is_transient();
        let ApiError { code, message, causes, .. } = error;
        match code {
            409 => Self::Stale,
            422 if causes.iter().any(|cause| cause.field == "metadata.uid") => Self::Stale,
            500 if BAD_BODY.iter().any(|sign| message.contains(sign)) => {
                Self::Refused { code, message }
            }
            401 | 429 | 503 => Self::Declined(message),
            _ if transient => Self::Unanswered(message),
            _ => Self::Refused { code, message },
        }
    }
}

/// Whether an update was refused only as its fields cannot change. No code says so, so the server's
/// own words are looked at, without the values that it quotes.
pub fn is_immutable(error: &ApiError) -> bool {
    const SIGNS: [&str; 6] = [
        "immutable",
        "updates to statefulset spec for fields other than",
        "may not change once set",
        "cannot change roleRef",
        "can not be less than",
        "pod updates may not change fields",
    ];
    let is_sign = |Cause { field, message, .. }: &Cause| {
        let words = unquoted(message);
        !field.starts_with("metadata") && SIGNS.iter().any(|sign| words.contains(sign))
    };
    error.code == 422 && !error.causes.is_empty() && error.causes.iter().all(is_sign)
}

/// The text outside double quotes, within which a backslash escapes.
fn unquoted(message: &str) -> String {
    let (mut quoted, mut escaped) = (false, false);
    let is_outside = |c: &char| {
        quoted ^= *c == '"' && !escaped;
        escaped = quoted && *c == '\\' && !escaped;
        !quoted
    };
    message.chars().filter(is_outside).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_servers_own_words_show_immutability() {
        let selector = (
            "spec.selector",
            r#"Invalid value: {"matchLabels":{"a":"\"b\\"}}: field is immutable"#,
        );
        let port =
            ("spec.ports[0].name", r#"Invalid value: "is \" immutable": must be a DNS label"#);
        for (causes, expected) in [
            (&[selector][..], true),
            (
                &[(
                    "spec",
                    "Forbidden: updates to statefulset spec for fields other than 'replicas'",
                )],
                true,
            ),
            (&[("spec.size", r#"Invalid value: "string": Value is immutable"#)], true),
            (&[port], false),
            (&[selector, port], false),
            (
                &[(
                    "metadata.labels",
                    r#"Invalid value: "immutable infra": a valid label must be"#,
                )],
                false,
            ),
            (&[("metadata.uid", r#"Invalid value: "1": field is immutable"#)], false),
            (&[], false),
        ] {
            let cause = |&(field, message): &(&str, &str)| Cause {
                field: field.into(),
                message: message.into(),
                ..Cause::default()
            };
            let causes = causes.iter().map(cause).collect();
            let error = ApiError { code: 422, causes, ..ApiError::default() };
            assert_eq!(is_immutable(&error), expected, "{error:?}");
        }
    }
}
