//! What a plugin returns: the types of `wit/operator.wit`, free of the runtime that carries them.

/// One call of a method of `desired` in the WIT package. Bytes should be JSON, but are unchecked.
#[derive(Clone, Debug)]
pub enum Write {
    NextWave,
    Child(Vec<u8>, Policy),
    Keep(ObjectRef),
    Remove(ObjectRef),
    Contribute(Vec<u8>),
    Amend(ObjectRef, Vec<u8>),
    Send { secret: String, key: String, object: Vec<u8> },
    Status(Vec<u8>),
    Event { warning: bool, reason: String, message: String },
    WakeAfter(u64),
    Healthy(bool),
    Routine(KindRef, Option<String>),
}

/// How a call ended. Only `Complete` lets the host prune, withdraw or release.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Complete,
    Waiting(String),
    Paused,
    Failed(String),
    Invalid(String),
}

/// How a child is to be treated.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Policy {
    pub create_only: bool,
    pub recreate: bool,
    pub retain: bool,
    pub adopt: bool,
}

/// An object as a plugin names it, not yet checked against the plugin's access.
#[derive(Clone, Debug)]
pub struct ObjectRef {
    pub kind: KindRef,
    /// None for the parent's.
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct KindRef {
    pub api_version: String,
    pub kind: String,
}

impl Write {
    /// What it costs the host to hold. The fixed part bounds the number of empty writes.
    pub fn size(&self) -> usize {
        256 + match self {
            Self::NextWave | Self::WakeAfter(_) | Self::Healthy(_) => 0,
            Self::Child(json, _) | Self::Contribute(json) | Self::Status(json) => json.len(),
            Self::Keep(object) | Self::Remove(object) => object.size(),
            Self::Amend(object, patch) => object.size() + patch.len(),
            Self::Send { secret, key, object } => secret.len() + key.len() + object.len(),
            Self::Event { reason, message, .. } => reason.len() + message.len(),
            Self::Routine(KindRef { api_version, kind }, name) => {
                api_version.len() + kind.len() + name.as_ref().map_or(0, String::len)
            }
        }
    }
}

impl ObjectRef {
    pub fn size(&self) -> usize {
        let namespace = self.namespace.as_ref().map_or(0, String::len);
        self.kind.api_version.len() + self.kind.kind.len() + namespace + self.name.len()
    }
}
