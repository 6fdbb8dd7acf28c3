//! A Jira issue, as the webhook posts it and as a poll finds it.

use serde_json::{Value, json};

use super::{Specimen, Surroundings, Typed};
use crate::domain::invalid::Invalid;
use crate::domain::jira::{Issue, IssueKey, ProjectKey, Status};
use crate::domain::sources::{self, Facts, SourceKind};

/// `status` is asked for after the key, so that the form reads in that order.
fn issue(
    around: &Surroundings<'_>,
    typed: &mut Typed<'_>,
    status: impl FnOnce(&mut Typed<'_>) -> String,
) -> Result<Value, Invalid> {
    let granted = around.project.as_ref().map(ProjectKey::as_str);
    let project = around.listed("projectKeys").first().copied().or(granted).unwrap_or("PAY");
    let (key, status) = (typed.field("key", "Issue", &format!("{project}-12")), status(typed));
    let title = typed.free("title", "Title", "An example");
    let key: IssueKey = key.parse().map_err(|message| Invalid::new("key", message))?;
    let status: Status = status.parse().map_err(|message| Invalid::new("status", message))?;
    let fields = json!({
        "summary": title,
        "description": typed.text("description", "Some words about it"),
        "status": { "name": status },
        "project": { "key": key.project },
    });
    Ok(json!({ "key": key, "fields": fields }))
}

pub(super) fn transition(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let usual = around.filters["status"].as_str().unwrap_or("Ready for Dev");
    let issue = issue(around, typed, |typed| typed.field("status", "Moved to", usual))?;
    let moved = json!({
        "field": "status",
        "fieldtype": "jira",
        "fromString": typed.free("fromStatus", "Moved from", "To Do"),
        "toString": issue["fields"]["status"]["name"],
    });
    // The same edit may change other fields.
    let items = typed.made_up(json!([moved]), json!([{ "field": "resolution" }, moved]));
    let body = json!({
        "webhookEvent": "jira:issue_updated",
        "user": { "displayName": typed.free("actor", "Moved by", "Someone") },
        "issue": issue,
        "changelog": { "id": typed.made_up("1001", "1002"), "items": items },
    });
    Ok(Specimen::posted(&[], body))
}

pub(super) fn polled(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let issue = issue(around, typed, |typed| typed.free("status", "Status", "To Do"))?;
    found(around, issue)
}

/// `body` is an issue as Jira's API gives it, alone or as the member `issue`.
pub(super) fn found(around: &Surroundings<'_>, body: Value) -> Result<Specimen, Invalid> {
    let site = match &around.jira {
        Ok(site) => *site,
        Err(unconnected) => return Ok(Specimen::Impossible(unconnected.clone())),
    };
    let mut raw = body.get("issue").cloned().unwrap_or(body);
    let Some(issue) = Issue::read(&raw) else {
        return Ok(Specimen::Impossible("The payload is no issue with a usable key.".to_owned()));
    };
    Issue::confine(&mut raw);
    let status = issue.status.as_ref().and_then(|name| name.parse().ok());
    let facts = sources::jira::Facts::of(site, &issue, status);
    let is_new = around.source == SourceKind::JiraNewIssue;
    let facts = if is_new { Facts::JiraNewIssue(facts) } else { Facts::JiraStatusChange(facts) };
    Ok(Specimen::found(facts, json!({ "issue": raw })))
}
