//! Doubts about the paths and the values of comparisons.

use serde_json::{Value, json};

use super::{asking, likely};
use crate::domain::condition::{Comparison, Op};
use crate::domain::placeholder::{Items, Member, Path, child_of};
use crate::domain::sources::When;

/// What people write before a path to mean the body itself.
const WORDS_FOR_THE_BODY: [&str; 3] = ["payload", "body", "$"];

/// Doubts a comparison whose value is not written as the whens' events write it.
pub fn of_comparison(comparison: &Comparison, whens: &[When]) -> Option<String> {
    let written = json!(comparison);
    let (path, value) = (written["path"].as_str()?, written["value"].as_str()?);
    let op: Op = written["op"].as_str()?.parse().ok()?;
    if !matches!(op, Op::Is | Op::IsNot | Op::Eq | Op::Neq | Op::StartsWith | Op::Glob) {
        return None;
    }
    let only_pushes = whens.iter().all(|when| {
        matches!(when, When::GithubEvent(filters) | When::GithubTrigger(filters) if filters.events == ["push"])
    });
    let has_own_keys = whens.iter().all(|when| !when.source().descriptor().open_keys);
    let unquoted = value.strip_prefix(['"', '\'']).and_then(|rest| rest.strip_suffix(['"', '\'']));
    let (reason, meant) = match path {
        "ref" | "payload.ref"
            if only_pushes && !value.starts_with(['*', '"']) && !value.starts_with("refs") =>
        {
            ("a push's ref starts with refs/heads/ or refs/tags/", format!("refs/heads/{value}"))
        }
        "branch" | "base_ref" | "head_ref" if has_own_keys && value.starts_with("refs/heads/") => {
            ("a branch's name has no refs/heads/", value.replacen("refs/heads/", "", 1))
        }
        "channel_name" | "user_name" if has_own_keys && value.starts_with(['#', '@']) => {
            let is_of_events = |when: &When| when.filters()["type"] == "event";
            if whens.iter().all(is_of_events) {
                return Some(format!(
                    "Slack's events carry ids such as C0123456789 in place of names, so {path} is never {value}."
                ));
            }
            ("Slack sends a name without its # or @", value[1..].to_owned())
        }
        "branch" | "ref" | "event" | "repo" | "repository" if op != Op::Glob && value.contains('*') => {
            return Some(format!(
                "In the condition `{}`, the star is compared as a star. Use the operator “{}”.",
                comparison.describe(),
                Op::Glob.label()
            ));
        }
        _ => ("the quotes are compared too", unquoted?.to_owned()),
    };
    Some(format!(
        "The condition on {path} is unlikely to find `{value}`, because {reason}.{}",
        asking(Some(meant))
    ))
}

fn member<'a>(value: &'a Value, name: &str) -> Option<&'a Value> {
    child_of(value, name).or_else(|| value.get(0).filter(|_| name == "*"))
}

/// Whether the body has anything there. `None` if an empty list on the way leaves that open.
fn has(body: &Value, members: &[Member]) -> Option<bool> {
    match Items::at(body, members) {
        Items::Many { values, lacking: 0 } if values.is_empty() => None,
        Items::Many { values, .. } => Some(!values.is_empty()),
        Items::One(_) => Some(true),
        Items::Missing | Items::NotAList(_) => Some(false),
    }
}

/// The members, without a word for the body before them and with dots and indexes read as steps.
fn as_meant(members: &[String]) -> Vec<String> {
    let steps = members.iter().flat_map(|name| name.split(['.', '[', ']'])).filter(|step| !step.is_empty());
    steps.skip_while(|step| WORDS_FOR_THE_BODY.contains(step)).map(str::to_owned).collect()
}

/// The path in a body that is most like these members: with misspelt names mended, or with steps that were left out.
fn nearest(body: &Value, members: &[String], steps_to_add: usize) -> Option<Vec<String>> {
    let Some((first, rest)) = members.split_first() else { return Some(Vec::new()) };
    let below = |name: &str, members: &[String], steps_to_add: usize| {
        Some([vec![name.to_owned()], nearest(member(body, name)?, members, steps_to_add)?].concat())
    };
    let names = match body {
        Value::Object(object) => Vec::from_iter(object.keys().map(String::as_str).take(100)),
        Value::Array(_) => vec!["*"],
        _ => return None,
    };
    let same = member(body, first).map(|_| first.as_str());
    let same = same.or_else(|| names.iter().copied().find(|name| name.eq_ignore_ascii_case(first)));
    same.and_then(|name| below(name, rest, steps_to_add))
        .or_else(|| {
            // The dots may belong to one key.
            (2..=members.len()).find_map(|count| below(&members[..count].join("."), &members[count..], 0))
        })
        .or_else(|| names.iter().find_map(|name| below(name, members, steps_to_add.checked_sub(1)?)))
        .or_else(|| below(likely(first, &names).filter(|_| same.is_none())?, rest, 0))
}

/// Doubts a path into the payload that none of these recent bodies has. With no bodies, only its form can be doubted.
/// An optional path is doubted only if it looks like a misspelling.
pub fn of_missing_path(path: &Path, is_optional: bool, bodies: &[&Value]) -> Option<String> {
    let is_under_payload = path.root == "payload";
    let root = (!is_under_payload).then(|| Member::from(path.root.as_str()));
    let steps = Vec::from_iter(root.into_iter().chain(path.members.clone()));
    let findings = Vec::from_iter(bodies.iter().map(|body| has(body, &steps)));
    if findings.contains(&Some(true)) || (!bodies.is_empty() && !findings.contains(&Some(false))) {
        return None;
    }
    let members = Vec::from_iter(steps.iter().map(|step| step.as_str().to_owned()));
    let written = |members: Vec<String>| {
        let members = members.iter().map(|name| Member::unquoted(name)).collect();
        let spelled = Path { root: "payload".to_owned(), members }.to_string();
        spelled.strip_prefix("payload.").filter(|_| !is_under_payload).unwrap_or(&spelled).to_owned()
    };
    let meant = as_meant(&members);
    if bodies.is_empty() {
        let is_misplaced = members.first().is_some_and(|first| first == "payload" || first == "$");
        return (is_misplaced && !meant.is_empty()).then(|| {
            format!(
                "{path} looks for a member called {} in the body. A pointer starts inside the body, as /{} does.",
                members[0],
                meant.join("/")
            )
        });
    }
    let steps_to_add = if is_optional { 0 } else { 2 };
    let meant = bodies
        .iter()
        .find_map(|body| {
            nearest(body, &meant, steps_to_add).or_else(|| nearest(body, &members, steps_to_add))
        })
        .filter(|meant| !meant.is_empty());
    if is_optional && meant.is_none() {
        return None;
    }
    Some(format!("No recent event of its kind has anything at {path}.{}", asking(meant.map(written))))
}
