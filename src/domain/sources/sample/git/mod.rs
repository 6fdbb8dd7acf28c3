//! Samples of a git host's events. This file asks for what they are made from, and each host's file writes the delivery.

mod forgejo;
mod format;
mod gitea;
mod github;
mod gitlab;
mod pasted;
mod scene;

use serde_json::json;

use self::format::{AnyEvent, Deed, Feedback, Labelling, Run, SampleFormat};
pub(super) use self::pasted::naming_header;
pub use self::scene::SampleRepository;
use self::scene::Scene;
use super::{Specimen, Surroundings, Typed};
use crate::domain::git::deliveries::FeedbackKind;
use crate::domain::git::{HostKind, PullRequest, WORK_BRANCH_PREFIX};
use crate::domain::invalid::Invalid;
use crate::domain::sources::host_events;
use crate::domain::text::{either, plain};
use crate::domain::time::Timestamp;

const FEEDBACK: &[&str] = &["changes_requested", "review", "comment"];

fn format_of(around: &Surroundings<'_>) -> &'static dyn SampleFormat {
    format_for(around.repository.as_ref().map_or(HostKind::GitHub, |repository| repository.host))
}

fn format_for(host: HostKind) -> &'static dyn SampleFormat {
    match host {
        HostKind::GitHub => &github::GitHub,
        HostKind::Gitea => &gitea::GITEA,
        HostKind::Forgejo => &forgejo::Forgejo,
        HostKind::GitLab => &gitlab::GitLab,
    }
}

/// The first entry of a list that is no wildcard.
fn first_named<'a>(around: &'a Surroundings<'_>, filter: &str) -> Option<&'a str> {
    around.listed(filter).into_iter().find(|name| !name.contains('*'))
}

pub(super) fn failed_run(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let usual = around.listed("events").first().copied().unwrap_or("push");
    let event = typed.choice("event", "Started by", &["push", "pull_request", "schedule"], usual);
    let (scene, format) = (Scene::new(around, typed, true), format_of(around));
    let run = Run {
        workflow: format.workflow(around, typed),
        actor: json!({ "login": typed.free("actor", "Actor", "someone") }),
        id: typed.number("githubRunId", 1001)?,
        conclusion: typed.get("conclusion").unwrap_or_else(|| "failure".to_owned()),
        pull: PullRequest {
            number: typed.number("pullRequestNumber", 1)?,
            open: true,
            merged: false,
            fork: typed.flag("fork")?,
            branch: scene.branch.clone(),
            head_sha: scene::commit(typed),
            base: scene.default_branch.clone(),
            url: String::new(),
            ended_at: None,
        },
        event,
    };
    format.failed_run(&scene, &run, typed)
}

pub(super) fn labelling(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let scene = Scene::new(around, typed, false);
    let label = typed.field("label", "Label", around.listed("labels").first().copied().unwrap_or("agent"));
    let login = scene::login(around, typed, "Added by");
    let (title, number) = (typed.free("title", "Title", "An example"), typed.number("number", 1)?);
    let deed = Deed { number, title, sender: scene::member(around, typed, login) };
    let at = Timestamp::from_seconds(around.now.seconds() - typed.made_up(0, 1));
    Ok(format_of(around).labelling(&scene, &Labelling { deed, label, at }, typed))
}

pub(super) fn feedback(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let scene = Scene::new(around, typed, false);
    let is_ours = around.listed("pullRequests") != ["others"];
    let usual = match around.listed("triggers").first().copied().filter(|_| is_ours) {
        Some("changes_requested") => "changes_requested",
        Some("review_bot") => "review",
        _ => "comment",
    };
    let kind = typed.choice("kind", "Feedback", FEEDBACK, usual);
    let command = around.filters["command"].as_str().filter(|_| kind == "comment");
    let text = typed.field("text", "Text", command.unwrap_or("Please have another look."));
    let login = scene::login(around, typed, "Given by");
    let branch = if is_ours { format!("{WORK_BRANCH_PREFIX}issue-1") } else { "topic".to_owned() };
    let branch = typed.field("branch", "Source branch", &branch);
    let (title, number) = (typed.free("title", "Title", "An example"), typed.number("number", 1)?);

    let mut bots = around.filters["botAccountIds"].as_array().into_iter().flatten();
    let bot = bots.find(|id| login.as_ref().map_or(kind == "review", |login| *login == plain(id)));
    let sender = match bot {
        Some(id) => json!({ "id": id, "login": typed.made_up("a-bot", "another-bot"), "type": "Bot" }),
        None => scene::member(around, typed, login),
    };
    let kind: FeedbackKind =
        kind.parse().map_err(|_| Invalid::new("kind", format!("must be {}", either(FEEDBACK))))?;
    let feedback =
        Feedback { deed: Deed { number, title, sender }, kind, id: typed.made_up(1001, 1002), text, branch };
    Ok(format_of(around).feedback(&scene, &feedback, typed))
}

pub(super) fn any_event(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let usual = first_named(around, "events").unwrap_or("push");
    let event = typed.field("event", "Event", usual).to_lowercase();
    let event = host_events::meant_event(&event).map_or(event, str::to_owned);
    // The kind of a host that is not connected is unknown, but an event that only one kind sends tells it.
    let format = host_events::only_sender(&event).map_or_else(|| format_of(around), format_for);
    let actions = format.actions_of(&event);
    let has_action = actions.as_ref().is_none_or(|actions| !actions.is_empty());
    let actions = actions.unwrap_or_default();
    let some_action = actions.first().copied().unwrap_or("created");
    let opened = matches!(event.as_str(), "pull_request" | "issues").then_some("opened");
    let listed: Vec<String> = around.listed("actions").into_iter().map(str::to_owned).collect();
    let wanted = actions.iter().copied().find(|action| host_events::lists_action(&listed, action));
    let usual = wanted.or(first_named(around, "actions")).or(opened);
    let hint = if has_action { usual.unwrap_or("Not known") } else { "None" };
    let action = typed.optional("action", "Action", hint).map(|action| action.to_lowercase());
    // A typed action is read as the filters read theirs, so `open` is `opened`.
    let meant = actions.iter().copied().find(|sent| host_events::lists_action(action.as_slice(), sent));
    let is_exact = action.as_deref().is_some_and(|action| actions.contains(&action));
    let action = meant.filter(|_| !is_exact).or(action.as_deref());
    let scene = Scene::new(around, typed, true);
    let sender = json!({ "login": typed.free("sender", "Sender", "someone") });
    let title = typed.free("title", "Title of the issue or pull request", "An example");
    let any = AnyEvent {
        deed: Deed { number: typed.number("number", 1)?, title, sender },
        name: &event,
        action: action.or(usual).filter(|_| has_action),
        made_up_action: has_action.then(|| typed.made_up(some_action, "another")),
        git_ref: typed.get("gitRef").unwrap_or_else(|| match scene.branch.starts_with("refs/") {
            true => scene.branch.clone(),
            false => format!("refs/heads/{}", scene.branch),
        }),
        is_on_a_branch: !around.listed("branchPatterns").is_empty(),
    };
    Ok(format.any_event(&scene, &any, typed))
}
