//! Between the generated types and the model's, which the rest of the host uses.

use pintle_model::contract::{KindRef, ObjectRef, Outcome, Policy, Reply, Request};

use crate::bindings::pintle::operator::{outside, reads, types, writes};
use crate::call::Refusal;

impl From<types::Kind> for KindRef {
    fn from(types::Kind { api_version, kind }: types::Kind) -> Self {
        Self { api_version, kind }
    }
}

impl From<types::ObjectRef> for ObjectRef {
    fn from(types::ObjectRef { kind, namespace, name }: types::ObjectRef) -> Self {
        Self { kind: kind.into(), namespace, name }
    }
}

impl From<writes::Policy> for Policy {
    fn from(policy: writes::Policy) -> Self {
        Self {
            create_only: policy.contains(writes::Policy::CREATE_ONLY),
            recreate: policy.contains(writes::Policy::RECREATE),
            retain: policy.contains(writes::Policy::RETAIN),
            adopt: policy.contains(writes::Policy::ADOPT),
            keeps_pods: false,
        }
    }
}

impl From<writes::Outcome> for Outcome {
    fn from(outcome: writes::Outcome) -> Self {
        match outcome {
            writes::Outcome::Complete => Self::Complete,
            writes::Outcome::Waiting(what) => Self::Waiting(what),
            writes::Outcome::Paused => Self::Paused,
            writes::Outcome::Failed(cause) => Self::Failed(cause),
            writes::Outcome::Invalid(cause) => Self::Invalid(cause),
        }
    }
}

impl From<Refusal> for reads::Refusal {
    fn from(Refusal { key, code, message }: Refusal) -> Self {
        let (api_version, kind) = (key.kind.api_version.clone(), key.kind.kind.clone());
        let object = types::ObjectRef {
            kind: types::Kind { api_version, kind },
            namespace: (!key.kind.cluster_scoped).then(|| key.name.namespace().into()),
            name: key.name.name().into(),
        };
        Self { object, code, message }
    }
}

impl From<outside::Request> for Request {
    fn from(request: outside::Request) -> Self {
        let outside::Request { method, url, via, headers, body, credentials } = request;
        Self { method, url, via: via.map(Into::into), headers, body, credentials }
    }
}

impl From<Reply> for outside::Reply {
    fn from(reply: Reply) -> Self {
        match reply {
            Reply::Pending => Self::Pending,
            Reply::Answered { status, body } => {
                Self::Answered(outside::Response { status, body: body.to_vec() })
            }
            Reply::Failed(cause) => Self::Failed(cause),
            Reply::NotAllowed(cause) => Self::NotAllowed(cause),
        }
    }
}
