//! The spellings of a condition's tree, read by hand so that numbers keep their digits.

use serde_json::Value;

use super::comparison::{deny_unknown_members, optional};
use super::{Comparison, ComparisonKind, Condition, ConditionNode, Conjunction, MAX_COMPARISONS, MAX_DEPTH};
use crate::domain::invalid::Invalid;

const LISTS: [&str; 5] = ["and", "or", "predicates", "conditions", "filters"];

impl Condition {
    /// Takes `{and}`, `{or}`, `{kind?, conjunction?, predicates | conditions | filters}`,
    /// `{kind: rowFilter, group}`, a list that must all hold, or one comparison.
    pub fn parse(value: &Value) -> Result<Self, Invalid> {
        Ok(match ConditionParser::default().member(value, 1)? {
            ConditionNode::Group(condition) => condition,
            comparison => Self { conjunction: Conjunction::And, members: vec![comparison] },
        })
    }
}

#[derive(Default)]
struct ConditionParser {
    comparisons: usize,
}

impl ConditionParser {
    fn member(&mut self, value: &Value, depth: usize) -> Result<ConditionNode, Invalid> {
        let object = match value {
            Value::Array(_) => return self.group(Conjunction::And, value, depth),
            Value::Object(object) => object,
            _ => {
                return Err(Invalid::new("", r#"must be a comparison, a list, {"and": […]} or {"or": […]}"#));
            }
        };
        let kind: Option<ComparisonKind> = optional(object, "kind")?;
        if let (Some(ComparisonKind::RowFilter), Some(group)) = (kind, object.get("group")) {
            deny_unknown_members(object, &["kind", "group"])?;
            let member = self.member(group, depth).and_then(|member| of_kind(member, kind));
            return member.map_err(|invalid| invalid.within("group"));
        }
        if let Some((key, list)) = LISTS.into_iter().find_map(|key| Some((key, object.get(key)?))) {
            let conjunction = if let Ok(conjunction) = key.parse() {
                deny_unknown_members(object, &[key])?;
                conjunction
            } else {
                deny_unknown_members(object, &["kind", "conjunction", key])?;
                optional(object, "conjunction")?.unwrap_or(Conjunction::And)
            };
            let member = self.group(conjunction, list, depth).and_then(|member| of_kind(member, kind));
            return member.map_err(|invalid| invalid.within(key));
        }
        if kind == Some(ComparisonKind::RowFilter) {
            return Err(Invalid::new("group", "is required: a conjunction and a list of filters"));
        }
        if object.contains_key("kind") || object.contains_key("conjunction") {
            return Err(Invalid::new("predicates", "is required: the list of comparisons"));
        }
        self.comparisons += 1;
        if self.comparisons > MAX_COMPARISONS {
            return Err(Invalid::new(
                "",
                format!("a condition may have at most {MAX_COMPARISONS} comparisons"),
            ));
        }
        Comparison::parse(value).map(ConditionNode::Comparison)
    }

    fn group(
        &mut self,
        conjunction: Conjunction,
        list: &Value,
        depth: usize,
    ) -> Result<ConditionNode, Invalid> {
        let list = list.as_array().ok_or_else(|| Invalid::new("", "must be a list"))?;
        if depth > MAX_DEPTH {
            return Err(Invalid::new("", format!("groups may be nested at most {MAX_DEPTH} deep")));
        }
        // An empty group holds, so inside an `or` it would let everything through.
        if depth > 1 && list.is_empty() {
            return Err(Invalid::new("", "an inner group needs at least one comparison"));
        }
        let members = list.iter().enumerate().map(|(index, value)| {
            self.member(value, depth + 1).map_err(|invalid| invalid.within(&format!("[{index}]")))
        });
        Ok(ConditionNode::Group(Condition { conjunction, members: members.collect::<Result<_, _>>()? }))
    }
}

/// The kinds compare differently, so a comparison of one cannot stand in a list of another.
fn of_kind(member: ConditionNode, kind: Option<ComparisonKind>) -> Result<ConditionNode, Invalid> {
    match kind.filter(|kind| member.comparisons().iter().any(|comparison| comparison.kind() != *kind)) {
        None => Ok(member),
        Some(kind) => {
            let side = match kind {
                ComparisonKind::Fields => "a field",
                ComparisonKind::RowFilter => "a columnId",
                ComparisonKind::Value => "a left side",
            };
            Err(Invalid::new("", format!("each comparison of a `{kind}` condition names {side}")))
        }
    }
}
