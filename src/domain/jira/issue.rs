//! An issue, as Jira's API and its webhooks give it.

use std::fmt::Write;

use serde::Serialize;
use serde_json::Value;

use super::{IssueKey, adf};
use crate::domain::text::clip;

const MAX_NAME_CHARS: usize = 300;
const MAX_DESCRIPTION_CHARS: usize = 16_000;
const MAX_LABELS: usize = 50;
const MAX_COMMENTS: usize = 10;
const MAX_COMMENT_CHARS: usize = 1_200;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Issue {
    #[schemars(with = "String")]
    pub key: IssueKey,
    pub title: String,
    pub description: String,
    pub status: Option<String>,
    /// Whether its status is one that Jira counts as finished, whatever it is called.
    pub done: bool,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub priority: Option<String>,
    pub labels: Vec<String>,
    pub assignee: Option<String>,
    pub reporter: Option<String>,
    pub parent: Option<Parent>,
    /// The latest, oldest first.
    pub comments: Vec<Comment>,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Parent {
    #[schemars(with = "String")]
    pub key: IssueKey,
    pub title: String,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Comment {
    pub author: Option<String>,
    pub text: String,
}

fn name(value: &Value) -> Option<String> {
    value.as_str().map(|name| clip(name.trim(), MAX_NAME_CHARS))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl Issue {
    /// Takes out of Jira's JSON what the project's grant does not cover: other issues, unless it is a parent in
    /// the same project, and comments and work logs, which may be restricted to a role.
    pub fn confine(issue: &mut Value) {
        let project = |issue: &Value| issue["key"].as_str()?.parse::<IssueKey>().ok().map(|key| key.project);
        let is_near = project(&issue["fields"]["parent"]) == project(issue);
        if let Some(fields) = issue.get_mut("fields").and_then(Value::as_object_mut) {
            fields.retain(|name, _| match name.as_str() {
                "comment" | "worklog" | "issuelinks" | "subtasks" => false,
                "parent" => is_near,
                _ => true,
            });
        }
    }

    /// What is asked of Jira, apart from the comments.
    pub const FIELDS: &str =
        "summary,description,status,issuetype,priority,labels,components,assignee,reporter,parent";

    /// Reads Jira's JSON, or returns `None` if the issue has no usable key.
    pub fn read(issue: &Value) -> Option<Self> {
        let (fields, key) = (&issue["fields"], |issue: &Value| issue["key"].as_str()?.parse().ok());
        let title = |issue: &Value| name(&issue["fields"]["summary"]).unwrap_or_default();
        // A comment restricted to a role, a group or service desk agents must not reach everyone who can read a run.
        let is_open = |comment: &&Value| comment["visibility"].is_null() && comment["jsdPublic"] != false;
        let comment = |comment: &Value| Comment {
            author: name(&comment["author"]["displayName"]),
            text: clip(&adf::text(&comment["body"]), MAX_COMMENT_CHARS),
        };
        let latest = items(&fields["comment"]["comments"]).iter().rev().filter(is_open).take(MAX_COMMENTS);
        let mut comments: Vec<Comment> = latest.map(comment).collect();
        comments.reverse();
        Some(Self {
            key: key(issue)?,
            title: title(issue),
            description: clip(&adf::text(&fields["description"]), MAX_DESCRIPTION_CHARS),
            status: name(&fields["status"]["name"]),
            done: fields["status"]["statusCategory"]["key"] == "done",
            kind: name(&fields["issuetype"]["name"]),
            priority: name(&fields["priority"]["name"]),
            labels: items(&fields["labels"]).iter().filter_map(name).take(MAX_LABELS).collect(),
            assignee: name(&fields["assignee"]["displayName"]),
            reporter: name(&fields["reporter"]["displayName"]),
            parent: key(&fields["parent"]).map(|key| Parent { key, title: title(&fields["parent"]) }),
            comments,
        })
    }

    /// Writes the whole issue as one text. Anyone who can write in the project may have written it.
    pub fn in_words(&self) -> String {
        let labels = (!self.labels.is_empty()).then(|| self.labels.join(", "));
        let parent = self.parent.as_ref().map(|Parent { key, title }| format!("{key} {title}"));
        let lines = [
            ("Type", &self.kind),
            ("Status", &self.status),
            ("Priority", &self.priority),
            ("Labels", &labels),
            ("Parent", &parent),
        ];
        let mut words = format!("{} {}", self.key, self.title);
        for (label, value) in lines.into_iter().filter_map(|(label, value)| Some((label, value.as_ref()?))) {
            let _ = write!(words, "\n{label}: {value}");
        }
        if !self.description.is_empty() {
            let _ = write!(words, "\n\n{}", self.description);
        }
        for Comment { author, text } in &self.comments {
            let _ = write!(words, "\n\nComment by {}:\n{text}", author.as_deref().unwrap_or("someone"));
        }
        words
    }
}
