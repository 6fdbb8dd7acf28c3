//! A workflow run on the git host ended in failure.

use super::prelude::*;
use super::summaries::short;
use crate::domain::built_in;
use crate::domain::git::WORK_BRANCH_PREFIX;
use crate::domain::pattern::{BranchPatterns, WorkflowPatterns};

/// All that it reads of a payload.
pub(super) const MEMBERS: &str = "action repository.full_name repository.default_branch workflow.path workflow_run.id \
    workflow_run.name workflow_run.path workflow_run.event workflow_run.conclusion workflow_run.run_attempt \
    workflow_run.head_branch workflow_run.head_sha workflow_run.head_repository.full_name workflow_run.html_url \
    workflow_run.pull_requests workflow_run.actor.login";
const EVERY_WORKFLOW: &str = ".github/workflows/**";
const EVENTS: &[&str] = &["push", "pull_request", "schedule"];

string_enum! {
    RunEvent {
        Push = "push",
        PullRequest = "pull_request",
        Schedule = "schedule",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Filters {
    pub(super) branch_patterns: BranchPatterns,
    #[serde(default = "every_workflow")]
    pub(super) workflow_patterns: WorkflowPatterns,
    #[serde(default = "pushes")]
    events: Vec<RunEvent>,
}

fn every_workflow() -> WorkflowPatterns {
    WorkflowPatterns::of(&[EVERY_WORKFLOW])
}

fn pushes() -> Vec<RunEvent> {
    vec![RunEvent::Push]
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Facts {
    repository: String,
    default_branch: Option<String>,
    branch: String,
    head_sha: String,
    event: String,
    workflow_name: String,
    workflow_path: String,
    github_run_id: u64,
    run_attempt: u64,
    conclusion: String,
    pull_request_number: Option<u64>,
    fork: bool,
    url: Option<String>,
    actor: Option<String>,
}

impl Facts {
    /// Reads a `workflow_run` delivery, or says why it is not a failure.
    pub fn read(payload: &Value) -> Result<Self, String> {
        let of_run = |member: &str| fact(&payload["workflow_run"], &format!("/{member}"));
        let required = |member: &str| {
            of_run(member).ok_or_else(|| format!("The delivery has no workflow_run.{member}."))
        };
        let action = fact(payload, "/action").unwrap_or_default();
        if action != "completed" {
            return Err(format!("The workflow run has not completed: the action is `{action}`."));
        }
        let conclusion = required("conclusion")?.to_lowercase();
        if !matches!(conclusion.as_str(), "failure" | "timed_out") {
            return Err(format!("The workflow run did not fail: it ended `{conclusion}`."));
        }
        let (repository, event) =
            (fact(payload, "/repository/full_name").unwrap_or_default(), required("event")?);
        let workflow_path = of_run("path").or_else(|| fact(payload, "/workflow/path")).unwrap_or_default();
        Ok(Self {
            // A pull request from a fork that has since been deleted has no head repository.
            fork: of_run("head_repository/full_name")
                .map_or(event == "pull_request", |head| !head.eq_ignore_ascii_case(&repository)),
            default_branch: fact(payload, "/repository/default_branch"),
            branch: required("head_branch")?,
            head_sha: required("head_sha")?,
            workflow_name: of_run("name").unwrap_or_else(|| workflow_path.clone()),
            github_run_id: required("id")?
                .parse()
                .map_err(|_| "The delivery's workflow_run.id is not a number.")?,
            run_attempt: of_run("run_attempt").and_then(|attempt| attempt.parse().ok()).unwrap_or(1),
            pull_request_number: of_run("pull_requests/0/number")
                .and_then(|number| number.parse().ok())
                .filter(|_| event == "pull_request"),
            url: of_run("html_url"),
            actor: of_run("actor/login"),
            repository,
            event,
            workflow_path,
            conclusion,
        })
    }
}

pub struct CiFailure;

impl Source for CiFailure {
    type Filters = Filters;
    type Facts = Facts;

    const DESCRIPTOR: Descriptor = Descriptor {
        default_template: Some(built_in::CI_TRIAGE_AND_FIX),
        push_gate: Some(Setting::CiFixPush),
        filters: &[
            Field::new("branchPatterns", "Branches", FieldKind::List).initial("$default").help(
                "$default is the default branch. * stays inside a path segment, ** crosses, ! excludes. [0-9] and {a,b} work too.",
            ),
            Field::new("workflowPatterns", "Workflow files", FieldKind::List)
                .initial(EVERY_WORKFLOW)
                .help("A file's name, such as ci.yml, or a pattern over its path."),
            Field::new("events", "Runs started by", FieldKind::AnyOf(EVENTS)).initial("push"),
        ],
        fills: &["githubRunId", "runAttempt", "baseBranch", "headSha", "pullRequestNumber"],
        // The next failure of the branch says the same.
        limits: Limits { when_limited: WhenLimited::Drop, ..Limits::CAUTIOUS },
        ..Descriptor::cautious("CI failure", Channel::Repository, Setting::CiFailures)
    };

    fn tidy(filters: &mut Filters) -> Result<(), Invalid> {
        filters.branch_patterns.tidy("branchPatterns")?;
        filters.workflow_patterns.tidy("workflowPatterns")?;
        filters.events.sort();
        filters.events.dedup();
        require_any("events", &filters.events, "event")
    }

    fn gated(_filters: &Filters, options: &Inputs) -> Option<(&'static str, Setting)> {
        let pushes = options.get("pushToPullRequest").is_some_and(|option| *option == true);
        pushes.then_some(("inputs.pushToPullRequest", Setting::CiFixPush))
    }

    fn describe(filters: &Filters, _origin: &str) -> String {
        let what = match filters.workflow_patterns.list() {
            [every] if every == EVERY_WORKFLOW => "CI".to_owned(),
            _ => filters.workflow_patterns.describe("workflow").replace(".github/workflows/", ""),
        };
        let causes = either(filters.events.iter().map(|event| event.as_str().replace('_', " ")));
        let after = if filters.events == pushes() { String::new() } else { format!(" for a {causes}") };
        format!("{what} fails on {}{after}", filters.branch_patterns.describe("branch"))
    }

    fn check(filters: &Filters, facts: &Facts, _scope: &Scope<'_>) -> Vec<Clause> {
        let (branches, workflows) = (&filters.branch_patterns, &filters.workflow_patterns);
        let on_branch = branches.selects_branch(&facts.branch, facts.default_branch.as_deref());
        let by_event = filters.events.iter().any(|event| event.as_str() == facts.event);
        let by_workflow = workflows.selects(&facts.workflow_path);
        vec![
            Clause::new("event", either(&filters.events), &facts.event, by_event),
            Clause::new("branch", branches.describe("branch"), &facts.branch, on_branch),
            Clause::new("workflow", workflows.describe("workflow"), &facts.workflow_path, by_workflow),
        ]
    }

    fn samples(filters: &Filters) -> Vec<(Facts, Value)> {
        let sample = |event: &RunEvent| Facts {
            repository: "owner/repo".into(),
            default_branch: Some("main".into()),
            branch: "main".into(),
            head_sha: "3f786850e387550fdab836ed7e6dc881de23001b".into(),
            event: event.to_string(),
            workflow_name: "CI".into(),
            workflow_path: ".github/workflows/ci.yml".into(),
            github_run_id: 1_000_000_001,
            run_attempt: 1,
            conclusion: "failure".into(),
            pull_request_number: (*event == RunEvent::PullRequest).then_some(1),
            fork: false,
            url: Some("https://github.com/owner/repo/actions/runs/1000000001".into()),
            actor: Some("login".into()),
        };
        filters.events.iter().map(|event| (sample(event), json!({}))).collect()
    }

    fn ignored(facts: &Facts) -> Option<String> {
        if facts.fork {
            return Some("The workflow ran a fork's code, which is never acted on.".to_owned());
        }
        let is_ours = facts.branch.starts_with(WORK_BRANCH_PREFIX);
        is_ours.then(|| format!("{} is a run's own work branch, which is never acted on.", facts.branch))
    }

    fn cannot_start(facts: &Facts) -> Option<String> {
        (facts.event == "pull_request" && facts.pull_request_number.is_none())
            .then(|| format!("The workflow ran for a pull request, but none is open from {}.", facts.branch))
    }

    fn filters_like(facts: &Facts) -> Option<Value> {
        Some(json!({ "branchPatterns": [facts.branch], "events": [facts.event] }))
    }

    fn keys(facts: &Facts) -> OccurrenceKeys {
        OccurrenceKeys {
            identity: Some(format!("{}-{}", facts.github_run_id, facts.run_attempt)),
            subject: Some(NamedId::commit(&facts.head_sha)),
            scope: Some(NamedId::new("branch", &facts.branch)),
            commit: Some(NamedId::commit(&facts.head_sha)),
            ..OccurrenceKeys::default()
        }
    }

    fn summary(facts: &Facts) -> String {
        let ended = if facts.conclusion == "timed_out" { "timed out" } else { "failed" };
        let attempt =
            if facts.run_attempt > 1 { format!(", attempt {}", facts.run_attempt) } else { String::new() };
        format!("{} {ended} on {} at {}{attempt}", facts.workflow_name, facts.branch, short(&facts.head_sha))
    }

    fn placeholder_keys(facts: &Facts, _payload: &Value) -> Inputs {
        let mut slots = members(json!(facts));
        slots.shift_remove("fork");
        slots
    }

    fn run_request(_filters: &Filters, facts: &Facts, _payload: &Value) -> RunRequest {
        let filled = json!({
            "githubRunId": facts.github_run_id,
            "runAttempt": facts.run_attempt,
            "baseBranch": facts.branch,
            "headSha": facts.head_sha,
            "pullRequestNumber": facts.pull_request_number,
        });
        let link = facts.url.as_ref().map(|url| format!("\n{url}")).unwrap_or_default();
        let description = format!("{} in {}.{link}", Self::summary(facts), facts.repository);
        RunRequest::new(format!("ci-{}-{}", facts.github_run_id, facts.run_attempt), description, filled)
    }
}
