//! Checks every value that reaches a config file, a rule file or a flag.
//!
//! Invariant: what passes here, Loki loads. So no gate turns these checks off. Each fault starts
//! with its field, and repeats no credential.

mod relabel;
mod ruler;
mod rules;
mod stack;

use std::fmt::Display;

pub use ruler::ruler_faults;
pub use rules::rule_faults;
pub use stack::stack_faults;

use crate::syntax::duration;

#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    fn check<T>(&mut self, path: &str, field: &str, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|problem| self.0.push(format!("{path}.{field}: {problem}"))).ok()
    }

    fn require(&mut self, path: &str, field: &str, holds: bool, problem: &str) {
        self.check(path, field, holds.then_some(()).ok_or(problem));
    }

    /// 0 counts as unset.
    fn count(&mut self, path: &str, field: &str, count: i32) {
        self.require(path, field, count >= 0, "is negative; give a positive number, or remove it");
    }

    /// The empty text counts as unset.
    fn duration(&mut self, path: &str, field: &str, text: &str) {
        if !text.is_empty() {
            self.check(path, field, duration::parse(text));
        }
    }

    /// For how often something is done, or how long it may take.
    fn period(&mut self, path: &str, field: &str, text: &str) {
        if !text.is_empty() {
            self.check(path, field, duration::parse_positive(text));
        }
    }
}
