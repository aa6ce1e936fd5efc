//! How a watch stands. Only a ready one proves that what the cache lacks is absent.

use pintle_model::key::Kind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// The list that a reader waits for has not come yet.
    Pending,
    Ready,
    NotServed,
    Forbidden,
    Failing(String),
}

impl Health {
    /// Why the kind cannot be read, if so.
    pub fn problem(&self, kind: &Kind, namespace: &str) -> Option<String> {
        let place = if namespace.is_empty() {
            "the cluster".into()
        } else {
            format!("namespace {namespace}")
        };
        match self {
            Self::Ready | Self::NotServed => None,
            Self::Pending => Some(format!("{kind} has not been listed yet")),
            Self::Failing(cause) => Some(format!("{kind} cannot be listed or watched: {cause}")),
            Self::Forbidden => Some(format!(
                "the host may not list and watch {kind} in {place}; `pintle rbac` prints the rules that it needs"
            )),
        }
    }

    /// Of several watches, the one that says least about the cluster speaks for all.
    pub(super) fn worse(self, other: &Self) -> Self {
        let rank = |health: &Self| match health {
            Self::Ready => 0,
            Self::NotServed => 1,
            Self::Forbidden => 2,
            Self::Failing(_) => 3,
            Self::Pending => 4,
        };
        if rank(other) > rank(&self) { other.clone() } else { self }
    }
}
