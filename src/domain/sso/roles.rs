//! Roles that follow from SSO groups. They are recorded apart, so that roles given by hand outlast them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::account::Role;
use crate::domain::ids::TeamId;
use crate::domain::string_enum::string_enum;

string_enum! {
    /// A role that an SSO group can give, lowest first.
    SsoRole {
        Member = "MEMBER",
        Lead = "LEAD",
        Admin = "ADMIN",
    }
}

impl SsoRole {
    pub fn of(role: Role) -> Self {
        match role {
            Role::Member => Self::Member,
            Role::Lead => Self::Lead,
        }
    }

    pub fn in_team(self) -> Role {
        if self == Self::Member { Role::Member } else { Role::Lead }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GroupRule {
    /// Exactly as the provider spells it.
    pub group: String,
    pub role: SsoRole,
    /// For every role but `ADMIN`.
    pub team_id: Option<TeamId>,
}

/// A user's role in each team. The admin role is under `None`.
pub type SsoRoles = BTreeMap<Option<TeamId>, SsoRole>;

/// A role that a user has only because of an SSO group.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupRole {
    pub team: Option<TeamId>,
    pub rank: SsoRole,
    /// The role that the user had in that team before.
    pub before: Option<SsoRole>,
}

/// Returns the highest role that any of these groups gives in each team.
pub fn earned(rules: &[GroupRule], groups: &[String]) -> SsoRoles {
    let mut ranks = SsoRoles::new();
    for rule in rules.iter().filter(|rule| groups.contains(&rule.group)) {
        let rank = ranks.entry(rule.team_id.clone()).or_insert(rule.role);
        *rank = rule.role.max(*rank);
    }
    ranks
}

/// Revokes the earlier group roles and gives the new ones. A role that was changed by hand meanwhile is kept.
pub fn settle(held: &SsoRoles, loans: &[GroupRole], earned: &SsoRoles) -> (SsoRoles, Vec<GroupRole>) {
    let mut ranks = held.clone();
    for loan in loans.iter().filter(|loan| held.get(&loan.team) == Some(&loan.rank)) {
        match loan.before {
            Some(before) => ranks.insert(loan.team.clone(), before),
            None => ranks.remove(&loan.team),
        };
    }
    let mut loans = Vec::new();
    for (team, &rank) in earned {
        if ranks.get(team).is_none_or(|current| *current < rank) {
            loans.push(GroupRole { team: team.clone(), rank, before: ranks.insert(team.clone(), rank) });
        }
    }
    (ranks, loans)
}

#[cfg(test)]
mod tests {
    use super::SsoRole::{Lead, Member};
    use super::*;

    fn in_team(rank: Option<SsoRole>) -> SsoRoles {
        rank.into_iter().map(|rank| ("team_a".parse().ok(), rank)).collect()
    }

    #[test]
    fn leaving_a_group_leaves_what_was_given_by_hand() {
        for current in [None, Some(Member), Some(Lead)] {
            for given in [Member, Lead] {
                let (held, loans) = settle(&in_team(current), &[], &in_team(Some(given)));
                assert_eq!(held, in_team(current.max(Some(given))));
                assert_eq!(settle(&held, &loans, &in_team(Some(given))), (held.clone(), loans.clone()));
                assert_eq!(settle(&held, &loans, &SsoRoles::new()), (in_team(current), vec![]));
            }
        }
    }

    #[test]
    fn a_promotion_by_hand_outlasts_the_group() {
        let (_, loans) = settle(&SsoRoles::new(), &[], &in_team(Some(Member)));
        assert_eq!(settle(&in_team(Some(Lead)), &loans, &SsoRoles::new()).0, in_team(Some(Lead)));
    }
}
