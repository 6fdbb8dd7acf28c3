//! A workflow run or a pipeline on the git host ended in failure.

use super::prelude::*;
use super::summaries::short;
use crate::domain::built_in;
use crate::domain::git::deliveries::{Attempt, FailedRun, HostDelivery, RunBranch};
use crate::domain::git::{HostAnswer, HostKind, HostQuery, WORK_BRANCH_PREFIX};
use crate::domain::pattern::{BranchPatterns, WorkflowPatterns};

/// The folder stands for each host's own, so this also selects Gitea's and Forgejo's workflows and GitLab's pipeline.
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
    #[serde(default = "usual_host", skip_serializing_if = "is_usual_host")]
    host: HostKind,
    /// Tells a run's failures apart where the host numbers no attempts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ended_at: Option<String>,
    /// The delivery named no branch. Until the host has answered, `branch` is its ref for the pull request.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    tentative: bool,
    /// The host has yet to be asked about the pull request.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unconfirmed: bool,
}

/// The facts that are no placeholder keys.
const UNSHOWN: [&str; 5] = ["fork", "host", "endedAt", "tentative", "unconfirmed"];

impl Facts {
    pub fn of(delivery: &HostDelivery<'_>, run: FailedRun) -> Self {
        let repository = delivery.repository();
        let (run_attempt, ended_at) = match run.attempt {
            Attempt::Numbered(attempt) => (attempt, None),
            Attempt::EndedAt(at) => (1, at),
        };
        let (branch, tentative, unconfirmed) = match run.branch {
            RunBranch::Named(branch) => (branch, false, false),
            RunBranch::Unconfirmed(branch) => (branch, false, true),
            RunBranch::Unknown(git_ref) => (git_ref, true, true),
        };
        Self {
            repository: repository.map(|repository| clip(repository.full_name, 300)).unwrap_or_default(),
            default_branch: repository.and_then(|repository| repository.default_branch()),
            head_sha: run.head_sha,
            event: run.event,
            workflow_name: run.workflow_name,
            workflow_path: run.workflow_path,
            github_run_id: run.id,
            conclusion: if run.timed_out { "timed_out" } else { "failure" }.to_owned(),
            pull_request_number: run.pull_request,
            fork: run.fork,
            url: run.url,
            actor: run.actor,
            host: delivery.host(),
            branch,
            run_attempt,
            ended_at,
            tentative,
            unconfirmed,
        }
    }

    pub fn is_unconfirmed(&self) -> bool {
        self.unconfirmed
    }

    /// The pull request that it ran for, while its branch is not known.
    fn awaited_pull_request(&self) -> Option<u64> {
        self.pull_request_number.filter(|_| self.tentative && self.unconfirmed)
    }

    /// A pattern may name a workflow together with its ref, where the host does.
    fn is_selected_by(&self, workflows: &WorkflowPatterns) -> bool {
        match workflows.list().iter().any(|pattern| pattern.contains('@'))
            && self.host.profile().workflows_have_refs
        {
            true => workflows.selects(&format!("{}@refs/heads/{}", self.workflow_path, self.branch)),
            false => workflows.selects(&self.workflow_path),
        }
    }
}

impl Filters {
    fn has_every_workflow(&self) -> bool {
        self.workflow_patterns.list() == [EVERY_WORKFLOW]
    }

    /// The events that start a run, in a host's words.
    fn causes(&self, host: HostKind) -> impl Iterator<Item = String> {
        self.events.iter().map(move |event| in_own_words(event.as_str(), host))
    }
}

fn in_own_words(event: &str, host: HostKind) -> String {
    if event == "pull_request" { host.words().pull_request.replace(' ', "_") } else { event.to_owned() }
}

fn what_ran(host: HostKind) -> &'static str {
    host.words().run.trim_end_matches(" run")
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
                .help("A file's name, such as ci.yml, or a pattern over its path. The default is every workflow on any host, and GitLab's pipeline."),
            Field::new("events", "Runs started by", FieldKind::AnyOf(EVENTS)).initial("push").help("On GitLab, a pull request is a merge request."),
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
        Self::describe_on(filters, usual_host())
    }

    fn describe_on(filters: &Filters, host: HostKind) -> String {
        let what = match filters.has_every_workflow() {
            true => "CI".to_owned(),
            false => filters.workflow_patterns.describe("workflow").replace(".github/workflows/", ""),
        };
        let causes = either(filters.causes(host).map(|event| event.replace('_', " ")));
        let after = if filters.events == pushes() { String::new() } else { format!(" for a {causes}") };
        format!("{what} fails on {}{after}", filters.branch_patterns.describe("branch"))
    }

    fn check(filters: &Filters, facts: &Facts, _scope: &Scope<'_>) -> Vec<Clause> {
        let (branches, workflows) = (&filters.branch_patterns, &filters.workflow_patterns);
        let (branch, on_branch) = match facts.awaited_pull_request() {
            Some(number) => (format!("that of {}, not yet known", facts.host.words().numbered(number)), true),
            None => (
                facts.branch.clone(),
                branches.selects_branch(&facts.branch, facts.default_branch.as_deref()),
            ),
        };
        let by_event = filters.events.iter().any(|event| event.as_str() == facts.event);
        let wanted = match filters.has_every_workflow() && facts.host != usual_host() {
            true => "any workflow".to_owned(),
            false => workflows.describe("workflow"),
        };
        vec![
            Clause::new(
                "event",
                either(filters.causes(facts.host)),
                in_own_words(&facts.event, facts.host),
                by_event,
            ),
            Clause::new("branch", branches.describe("branch"), branch, on_branch),
            Clause::new("workflow", wanted, &facts.workflow_path, facts.is_selected_by(workflows)),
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
            host: usual_host(),
            ended_at: None,
            tentative: false,
            unconfirmed: false,
        };
        filters.events.iter().map(|event| (sample(event), json!({}))).collect()
    }

    fn ignored(facts: &Facts) -> Option<String> {
        if facts.fork {
            return Some(format!("The {} ran a fork's code, which is never acted on.", what_ran(facts.host)));
        }
        let is_ours = facts.branch.starts_with(WORK_BRANCH_PREFIX);
        is_ours.then(|| format!("{} is a run's own work branch, which is never acted on.", facts.branch))
    }

    fn cannot_start(facts: &Facts) -> Option<String> {
        (facts.event == "pull_request" && facts.pull_request_number.is_none()).then(|| {
            let (what, pull_request) = (what_ran(facts.host), facts.host.words().pull_request);
            format!("The {what} ran for a {pull_request}, but none is open from {}.", facts.branch)
        })
    }

    fn is_tentative(facts: &Facts) -> bool {
        facts.tentative
    }

    fn awaited_keys(facts: &Facts) -> &'static [&'static str] {
        if facts.awaited_pull_request().is_some() { &["branch"] } else { &[] }
    }

    fn requirements(_filters: &Filters, facts: &Facts) -> Requirements {
        let run = facts.github_run_id;
        let asked_about = facts.pull_request_number.filter(|_| facts.unconfirmed);
        let question = asked_about.map(|pull_request| HostQuery::PullRequestRun { pull_request, run });
        Requirements { question, only_confirms: !facts.tentative, ..Requirements::default() }
    }

    fn learn(facts: &mut Facts, answer: HostAnswer) {
        let HostAnswer::PullRequestRun(pull, merged_commit) = answer else { return };
        facts.unconfirmed = false;
        if let Some(commit) = merged_commit {
            facts.head_sha = commit;
        }
        let Some(pull) = pull else { return };
        // The host may forget the name of a closed pull request's branch.
        if pull.open || facts.tentative {
            facts.branch = pull.branch;
        }
        facts.pull_request_number = pull.open.then_some(pull.number);
        facts.fork |= pull.fork;
    }

    fn filters_like(facts: &Facts) -> Option<Value> {
        let branch = if facts.awaited_pull_request().is_some() { "**" } else { facts.branch.as_str() };
        Some(json!({ "branchPatterns": [branch], "events": [facts.event] }))
    }

    fn keys(facts: &Facts) -> OccurrenceKeys {
        let attempt = facts.ended_at.clone().unwrap_or_else(|| facts.run_attempt.to_string());
        OccurrenceKeys {
            identity: Some(format!("{}-{attempt}", facts.github_run_id)),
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
        let pull_request = facts.awaited_pull_request().map(|number| facts.host.words().numbered(number));
        let place = pull_request.as_ref().unwrap_or(&facts.branch);
        format!("{} {ended} on {place} at {}{attempt}", facts.workflow_name, short(&facts.head_sha))
    }

    fn placeholder_keys(facts: &Facts, _payload: &Value) -> Inputs {
        let mut slots = members(json!(facts));
        slots.retain(|key, _| !UNSHOWN.contains(&key.as_str()));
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
