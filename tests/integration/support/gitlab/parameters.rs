//! The routes that the fake knows, with the parameters that GitLab's documentation gives each.

use crate::support::Value;

/// A method, a path in which `*` is any one part, and the parameters. A required one starts with `!`, and `paged`
/// stands for `page` and `per_page`.
const ROUTES: &str = "
GET    user
GET    users paged username
GET    personal_access_tokens/self
GET    projects paged membership order_by sort
GET    projects/*
GET    projects/*/members/all/*
GET    projects/*/hooks paged
POST   projects/*/hooks !url token name events
PUT    projects/*/hooks/* !url token name events
DELETE projects/*/hooks/*
GET    projects/*/protected_branches paged
GET    projects/*/repository/branches/*
GET    projects/*/repository/files/* !ref
GET    projects/*/repository/tree paged ref path recursive
GET    projects/*/repository/commits/*
GET    projects/*/repository/commits/*/discussions paged
POST   projects/*/repository/commits/*/comments !note
POST   projects/*/repository/commits/*/discussions !body
PUT    projects/*/repository/commits/*/discussions/*/notes/* !body
GET    projects/*/issues/*
GET    projects/*/issues/*/notes paged order_by sort
POST   projects/*/issues/*/notes !body
PUT    projects/*/issues/*/notes/* !body
GET    projects/*/merge_requests paged state source_branch
POST   projects/*/merge_requests !source_branch !target_branch !title description
GET    projects/*/merge_requests/*
PUT    projects/*/merge_requests/* description
GET    projects/*/merge_requests/*/reviewers paged
GET    projects/*/merge_requests/*/notes paged order_by sort
POST   projects/*/merge_requests/*/notes !body
PUT    projects/*/merge_requests/*/notes/* !body
GET    projects/*/merge_requests/*/discussions paged
POST   projects/*/merge_requests/*/discussions/*/notes !body
POST   projects/*/pipeline !ref variables inputs
GET    projects/*/pipelines/*
GET    projects/*/pipelines/*/jobs paged scope include_retried
GET    projects/*/pipelines/*/bridges paged scope
GET    projects/*/jobs/*/trace
";

/// What `events` stands for.
const EVENTS: &str = "push_events tag_push_events issues_events confidential_issues_events merge_requests_events \
    note_events confidential_note_events job_events pipeline_events wiki_page_events deployment_events releases_events";

/// Says what is wrong with a call, if anything is. `given` holds the query and the body.
pub fn fault(method: &str, path: &[&str], given: &Value) -> Option<String> {
    let is_it = |words: &Vec<&str>| {
        let parts = Vec::from_iter(words[1].split('/'));
        words[0] == method
            && parts.len() == path.len()
            && parts.iter().zip(path).all(|(known, part)| *known == "*" || known == part)
    };
    let routes = ROUTES.replace("paged", "page per_page").replace("events", EVENTS);
    let mut routes = routes.trim().lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let Some(route) = routes.find(is_it) else { return Some("there is no such route".to_owned()) };
    let known = &route[2..];
    let missing = known.iter().filter_map(|name| name.strip_prefix('!')).find(|name| given[*name].is_null());
    let mut names = given.as_object().unwrap().keys();
    let unknown = names.find(|name| !known.iter().any(|own| own.trim_start_matches('!') == name.as_str()));
    let runs = |line: &&str| {
        let name = line.strip_prefix('/').and_then(|rest| rest.split_whitespace().next());
        name.is_some_and(|name| name.chars().all(|letter| letter.is_ascii_alphabetic() || letter == '_'))
    };
    let written =
        given["body"].as_str().or(given["description"].as_str()).unwrap_or_default().replace('\r', "");
    let quick_action = written.lines().find(runs).map(|line| format!("the quick action {line} was run"));
    missing
        .map(|name| format!("{name} is missing"))
        .or(unknown.map(|name| format!("{name} is unknown")))
        .or(quick_action)
}
