//! The one evaluator: a tree of `and` and `or` over comparisons, which explains its answer.
//!
//! A missing value or one of the wrong type fails every operator, the negative ones included. The one
//! exception is `is_empty`, which holds for a missing value because many senders omit what is empty.

mod apply;
mod cells;
mod comparison;
mod each_item;
mod fields;
mod finding;
mod op;
mod parse;
mod pointer;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::comparison::{Comparison, bare_id};
pub use self::fields::FIELDS;
pub use self::op::Op;
pub use self::pointer::Pointer;
use super::clause::Clause;
use super::invalid::Invalid;
use super::placeholder::{Path, Scope};
use super::string_enum::string_enum;

/// How many groups may be inside one another.
pub const MAX_DEPTH: usize = 5;
pub const MAX_COMPARISONS: usize = 50;
/// The limit for one expected value, as JSON.
pub const MAX_VALUE_BYTES: usize = 8 * 1024;
pub const MAX_REGEX_CHARS: usize = 500;

string_enum! {
    Conjunction { And = "and", Or = "or" }
}

string_enum! {
    /// What a comparison reads, which decides how it compares.
    ComparisonKind { Fields = "fields", RowFilter = "rowFilter", Value = "value" }
}

impl ComparisonKind {
    /// What a data change must be about for this kind to see it, and the id that says so.
    pub fn needs(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Fields => Some(("document", "documentId")),
            Self::RowFilter => Some(("row", "rowId")),
            Self::Value => None,
        }
    }
}

/// A group of comparisons and inner groups, stored as `{"and": […]}` or `{"or": […]}`. An empty one holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Condition {
    conjunction: Conjunction,
    members: Vec<ConditionNode>,
}

#[derive(Debug, Clone)]
enum ConditionNode {
    Group(Condition),
    Comparison(Comparison),
}

impl ConditionNode {
    fn comparisons(&self) -> Vec<&Comparison> {
        match self {
            Self::Group(group) => group.comparisons(),
            Self::Comparison(comparison) => vec![comparison],
        }
    }
}

/// Whether a condition held, and the clauses that explain it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Evaluation {
    pub holds: bool,
    /// An `or` that holds leaves out its failed alternatives, so any failed clause here is a cause.
    pub clauses: Vec<Clause>,
}

impl Condition {
    /// Compiles the regular expressions, which parsing leaves alone so that loading stays cheap.
    pub fn check(&self) -> Result<(), Invalid> {
        self.members.iter().enumerate().try_for_each(|(index, member)| {
            let checked = match member {
                ConditionNode::Group(group) => group.check(),
                ConditionNode::Comparison(comparison) => comparison.check(),
            };
            checked.map_err(|invalid| invalid.within(&format!("{}[{index}]", self.conjunction)))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn evaluate(&self, scope: &Scope<'_>) -> Evaluation {
        let mut whole = Evaluation { holds: true, clauses: Vec::new() };
        for member in &self.members {
            let part = match member {
                ConditionNode::Group(group) => group.evaluate(scope),
                ConditionNode::Comparison(comparison) => {
                    let clause = comparison.evaluate(scope);
                    Evaluation { holds: clause.holds, clauses: vec![clause] }
                }
            };
            if part.holds && self.conjunction == Conjunction::Or {
                return part;
            }
            whole.holds &= part.holds;
            whole.clauses.extend(part.clauses);
        }
        whole
    }

    pub fn comparisons(&self) -> Vec<&Comparison> {
        self.members.iter().flat_map(ConditionNode::comparisons).collect()
    }

    /// Whether it would hold if exactly the comparisons that are `possible` did.
    pub fn can_hold(&self, possible: &dyn Fn(&Comparison) -> bool) -> bool {
        let mut members = self.members.iter().map(|member| match member {
            ConditionNode::Group(group) => group.can_hold(possible),
            ConditionNode::Comparison(comparison) => possible(comparison),
        });
        match self.conjunction {
            Conjunction::Or if !self.is_empty() => members.any(|can| can),
            _ => members.all(|can| can),
        }
    }

    /// Everything the condition reads, with pointers as paths under `payload`.
    pub fn paths(&self) -> Vec<Path> {
        self.comparisons().into_iter().flat_map(Comparison::paths).collect()
    }

    /// Describes the condition, as in `branch is "main" and (payload.size is over 3 or payload.urgent is true)`.
    pub fn describe(&self) -> String {
        let describe = |member: &ConditionNode| match member {
            ConditionNode::Group(group) => format!("({})", group.describe()),
            ConditionNode::Comparison(comparison) => comparison.describe(),
        };
        let members: Vec<_> = self.members.iter().map(describe).collect();
        if members.is_empty() { "always".into() } else { members.join(&format!(" {} ", self.conjunction)) }
    }
}

impl TryFrom<Value> for Condition {
    type Error = Invalid;

    fn try_from(value: Value) -> Result<Self, Invalid> {
        Self::parse(&value)
    }
}

impl From<Condition> for Value {
    fn from(condition: Condition) -> Self {
        let members = condition.members.into_iter().map(|member| match member {
            ConditionNode::Group(group) => Self::from(group),
            ConditionNode::Comparison(comparison) => Self::from(comparison),
        });
        Self::from_iter([(condition.conjunction.as_str(), Self::from_iter(members))])
    }
}
