//! Steps that steer a run: `control.paths`, `control.wait` and `approval`.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Step, nothing_more, take, take_condition, take_list};
use crate::domain::account::Email;
use crate::domain::condition::Condition;
use crate::domain::invalid::Invalid;
use crate::domain::placeholder::{Scope, Text};
use crate::domain::string_enum::string_enum;
use crate::domain::text;

pub const MAX_PATHS: usize = 10;
const MAX_APPROVERS: usize = 20;
pub const MAX_WAIT_SECONDS: u32 = 30 * 24 * 60 * 60;

/// The first path whose condition holds is taken. The run then goes on after the fork.
#[derive(Debug, Clone, Serialize)]
pub struct Paths {
    pub paths: Vec<Branch>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Branch {
    pub name: String,
    /// Only the last path may have none, which makes it the one taken otherwise.
    #[serde(rename = "if", skip_serializing_if = "Option::is_none")]
    pub condition: Option<Condition>,
    pub steps: Vec<Step>,
}

impl Paths {
    pub(super) fn parse(mut members: Map<String, Value>) -> Result<Self, Invalid> {
        let paths = take_list(&mut members, "paths", |mut members| {
            let branch = Branch {
                name: text::name("name", &take::<String>(&mut members, "name")?)?,
                condition: take_condition(&mut members)?,
                steps: take_list(&mut members, "steps", Step::parse)?,
            };
            nothing_more(&members).map(|()| branch)
        })?;
        nothing_more(&members).map(|()| Self { paths })
    }

    pub(super) fn check(&self) -> Result<(), Invalid> {
        if !(1..=MAX_PATHS).contains(&self.paths.len()) {
            return Err(Invalid::new("paths", format!("must have between 1 and {MAX_PATHS} paths")));
        }
        self.paths.iter().enumerate().try_for_each(|(index, path)| {
            let checked = match &path.condition {
                _ if self.paths[..index].iter().any(|other| other.name == path.name) => {
                    Err(Invalid::new("name", format!("another path is already called `{}`", path.name)))
                }
                Some(condition) => condition.check().map_err(|invalid| invalid.within("if")),
                None if index + 1 < self.paths.len() => {
                    Err(Invalid::new("if", "is required, or the paths after this one could never be taken"))
                }
                None => Ok(()),
            };
            checked.map_err(|invalid| invalid.within(&format!("paths[{index}]")))
        })
    }

    pub fn choose(&self, scope: &Scope<'_>) -> Option<&Branch> {
        self.paths.iter().find(|path| path.condition.as_ref().is_none_or(|test| test.evaluate(scope).holds))
    }
}

pub(super) fn check_seconds(field: &str, seconds: u32) -> Result<(), Invalid> {
    let refusal = || Invalid::new(field, format!("must be between 1 and {MAX_WAIT_SECONDS} (30 days)"));
    (1..=MAX_WAIT_SECONDS).contains(&seconds).then_some(()).ok_or_else(refusal)
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    pub seconds: u32,
}

impl Wait {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        check_seconds("seconds", self.seconds)
    }
}

string_enum! {
    /// What it means when nobody decides in time.
    OnTimeout {
        Reject = "reject",
        Approve = "approve",
        Fail = "fail",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Approval {
    /// With none, the team's leads decide. An admin always may.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<Email>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<Text>,
    #[serde(default = "three_days")]
    pub timeout_seconds: u32,
    #[serde(default = "reject")]
    pub on_timeout: OnTimeout,
}

fn three_days() -> u32 {
    3 * 24 * 60 * 60
}

fn reject() -> OnTimeout {
    OnTimeout::Reject
}

impl Approval {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        if self.approvers.len() > MAX_APPROVERS {
            return Err(Invalid::new("approvers", format!("must be at most {MAX_APPROVERS}")));
        }
        check_seconds("timeoutSeconds", self.timeout_seconds)
    }
}
