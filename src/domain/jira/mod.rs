//! Jira's sites, project keys, issue keys and statuses.

pub mod adf;
mod issue;
pub(crate) mod jql;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

pub use self::issue::Issue;
use super::account::Email;
use super::http::BaseUrl;
use super::invalid::{Invalid, read};
use super::string_enum::string_enum;
use super::text::{clip, digest, is_ascii_word, string_conversions, string_newtype};
use super::validate::{self, MAX_NAME_CHARS};

const MAX_PROJECT_CHARS: usize = 60;
/// Where `ticket-to-merge` moves an issue as its run goes on.
const STATUSES_OF_A_RUN: [&str; 3] = ["in progress", "in review", "done"];

string_enum! {
    Edition with title -> &'static str {
        Cloud = "cloud" => "Jira Cloud",
        DataCenter = "dataCenter" => "Jira Data Center",
    }
}

/// The settings of the Jira integration.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Site {
    pub base_url: BaseUrl,
    pub edition: Edition,
    /// Whose API token it is. Data Center's tokens need none.
    pub email: Option<Email>,
}

impl Site {
    pub(super) fn accept(mut members: Map<String, Value>) -> Result<Self, Invalid> {
        members.entry("edition").or_insert(Edition::Cloud.as_str().into());
        // People paste whichever page of their site they have open.
        let pasted =
            members.get("baseUrl").and_then(Value::as_str).and_then(|url| Url::parse(url.trim()).ok());
        if let Some(url) =
            pasted.filter(|url| url.domain().is_some_and(|host| host.ends_with(".atlassian.net")))
        {
            members["baseUrl"] = url.origin().ascii_serialization().into();
        }
        let site: Self = read(&members.into())?;
        match (site.edition, &site.email) {
            (Edition::Cloud, None) => Err(Invalid::new("email", "is required for Jira Cloud")),
            (Edition::Cloud, Some(_)) => Ok(site),
            (Edition::DataCenter, _) => Ok(Self { email: None, ..site }),
        }
    }

    pub fn link(&self, key: &IssueKey) -> String {
        format!("{}/browse/{key}", self.base_url.as_str())
    }
}

/// A Jira project's key, in upper case. Nothing in it needs quoting in JQL or in a URL.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ProjectKey(String);

string_newtype!(ProjectKey);

impl ProjectKey {
    /// Parses a typed list, dropping blanks and repeats.
    pub fn list(field: &str, mut typed: Vec<String>) -> Result<Vec<Self>, Invalid> {
        typed.iter_mut().for_each(|key| key.make_ascii_uppercase());
        validate::tidy_list(field, &mut typed)?;
        typed.iter().map(|key| key.parse().map_err(|message| Invalid::new(field, message))).collect()
    }
}

impl FromStr for ProjectKey {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let key = typed.trim();
        let is_word = is_ascii_word(key, "_");
        if is_word
            && key.len() <= MAX_PROJECT_CHARS
            && key.starts_with(|first: char| first.is_ascii_alphabetic())
        {
            Ok(Self(key.to_ascii_uppercase()))
        } else {
            Err(format!("`{}` is not a Jira project's key, such as PAY", clip(key, 60)))
        }
    }
}

/// A Jira issue's key, such as PAY-12. Keys sort by project, then by number.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct IssueKey {
    pub project: ProjectKey,
    pub number: u64,
}

impl FromStr for IssueKey {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let parts = typed.trim().split_once('-').filter(|(project, number)| {
            !project.contains(char::is_whitespace) && number.bytes().all(|byte| byte.is_ascii_digit())
        });
        parts
            .and_then(|(project, number)| {
                Some(Self { project: project.parse().ok()?, number: number.parse().ok()? })
            })
            .ok_or_else(|| format!("`{}` is not a Jira issue's key, such as PAY-12", clip(typed.trim(), 60)))
    }
}

/// A status's name. Two that differ only in case are one.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Status(String);

string_newtype!(Status);

impl Status {
    pub fn folded(&self) -> String {
        self.0.to_lowercase()
    }

    /// Eight hex digits, fit for a branch's name.
    pub fn digest(&self) -> String {
        digest(self.folded())[..8].to_owned()
    }

    pub fn is_set_by_runs(&self) -> bool {
        STATUSES_OF_A_RUN.contains(&self.folded().as_str())
    }
}

impl PartialEq for Status {
    fn eq(&self, other: &Self) -> bool {
        self.folded() == other.folded()
    }
}

impl FromStr for Status {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let refusal = |_| format!("must be a status's name, of 1 to {MAX_NAME_CHARS} characters");
        validate::name("", typed).map(Self).map_err(refusal)
    }
}

impl fmt::Display for IssueKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.project, self.number)
    }
}

string_conversions!(ProjectKey, IssueKey, Status);

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_are_read_as_typed_and_sort_by_project_then_number() {
        let mut keys = [" pay-10 ", "PAY-9", "Ops_2-100"].map(|typed| typed.parse::<IssueKey>().unwrap());
        keys.sort();
        assert_eq!(json!(keys), json!(["OPS_2-100", "PAY-9", "PAY-10"]));
        for wrong in ["", "PAY", "PAY-", "12", "1PAY-1", "PAY-+1", "PAY -1", "PAY-1/../2", "P\"-1", "PAY-1-2"]
        {
            assert!(wrong.parse::<IssueKey>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_cloud_page_stands_for_its_site() {
        let accept = |typed: Value| Site::accept(typed.as_object().unwrap().clone());
        let board = "https://example.atlassian.net/jira/software/projects/PAY/boards/1?selectedIssue=PAY-1";
        let site = accept(json!({ "baseUrl": board, "email": "a@example.com" })).unwrap();
        assert_eq!(site.base_url.as_str(), "https://example.atlassian.net");
        let site =
            accept(json!({ "baseUrl": "https://example.com/jira/", "edition": "datacenter" })).unwrap();
        assert_eq!(site.link(&"PAY-1".parse().unwrap()), "https://example.com/jira/browse/PAY-1");
        assert_eq!(accept(json!({ "baseUrl": board })).unwrap_err().field, "email");
    }
}
