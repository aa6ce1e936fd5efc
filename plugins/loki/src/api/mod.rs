//! The four kinds of `loki.grafana.com/v1`. The CRDs are generated from these types.

mod limits;
mod pod;
mod ruler;
mod rules;
mod stack;
mod tenants;

pub use limits::*;
pub use pintle_sdk::given as text;
pub use pod::*;
pub use ruler::*;
pub use rules::*;
pub use stack::*;
pub use tenants::*;

/// A number, unless it is absent or 0.
pub fn number(field: Option<i32>) -> Option<i32> {
    field.filter(|number| *number != 0)
}

/// A list, which is empty if absent.
pub fn items<T>(field: &Option<Vec<T>>) -> &[T] {
    field.as_deref().unwrap_or_default()
}

/// A switch, which is off if absent.
pub fn is_on(field: Option<bool>) -> bool {
    field == Some(true)
}
