//! A review or a comment asks for another round of work on a pull request.

use super::prelude::*;
use super::summaries::mark;
use crate::domain::built_in;
use crate::domain::git::deliveries::{Feedback, FeedbackKind, HostDelivery};
use crate::domain::git::{
    HostAnswer, HostKind, HostQuery, HostUser, PullRequest, WORK_BRANCH_PREFIX, markdown,
};
use crate::domain::ids::RunId;
use crate::domain::pattern::typed;
use crate::domain::validate;

const USUAL_COMMAND: &str = "/auto-swe fix";
const MAX_BOTS: usize = 20;

string_enum! {
    FeedbackTrigger {
        ChangesRequested = "changes_requested",
        Command = "command",
        ReviewBot = "review_bot",
    }
}

string_enum! {
    /// Who opened a pull request.
    PullRequestAuthor {
        Platform = "platform",
        Others = "others",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Filters {
    triggers: Vec<FeedbackTrigger>,
    pull_requests: Vec<PullRequestAuthor>,
    command: String,
    /// Numbers, once tidied. A form sends them as text.
    bot_account_ids: Vec<Value>,
}

impl Default for Filters {
    fn default() -> Self {
        Self {
            triggers: vec![FeedbackTrigger::ChangesRequested, FeedbackTrigger::Command],
            pull_requests: vec![PullRequestAuthor::Platform],
            command: USUAL_COMMAND.to_owned(),
            bot_account_ids: Vec::new(),
        }
    }
}

impl Filters {
    /// The trigger that this feedback matches. On others' pull requests only the command counts.
    fn matching_trigger(&self, facts: &Facts) -> Option<FeedbackTrigger> {
        let is_ours = facts.author() != Some(PullRequestAuthor::Others);
        self.triggers.iter().copied().find(|trigger| match trigger {
            FeedbackTrigger::ChangesRequested => {
                is_ours
                    && !self.lists(facts)
                    && !facts.actor.bot
                    && facts.kind == FeedbackKind::ChangesRequested
            }
            FeedbackTrigger::Command => {
                !facts.actor.bot && markdown::gives_command(&facts.text, &self.command)
            }
            FeedbackTrigger::ReviewBot => is_ours && self.lists(facts),
        })
    }

    fn lists(&self, facts: &Facts) -> bool {
        self.bot_account_ids.iter().any(|id| id.as_i64() == Some(facts.actor.id))
    }

    fn wanted(&self) -> String {
        either(self.triggers.iter().map(|trigger| match trigger {
            FeedbackTrigger::ChangesRequested => "a request for changes".to_owned(),
            FeedbackTrigger::Command => format!("the comment {}", self.command),
            FeedbackTrigger::ReviewBot => "a review bot's review".to_owned(),
        }))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Facts {
    repository: String,
    number: u64,
    title: String,
    kind: FeedbackKind,
    /// The review's or the comment's. Gitea and GitLab give reviews none, so the body's digest stands in.
    id: String,
    text: String,
    actor: HostUser,
    /// GitHub leaves it out of a comment in the conversation, and is then asked.
    pull_request: Option<PullRequest>,
    tentative: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    written_by: Option<RunId>,
    #[serde(default = "usual_host", skip_serializing_if = "is_usual_host")]
    host: HostKind,
}

impl Facts {
    pub fn of(delivery: &HostDelivery<'_>, feedback: Feedback, body_digest: &str) -> Self {
        let Feedback { number, title, kind, id, body, actor, pull_request } = feedback;
        Self {
            repository: delivery.repository().map(|named| clip(named.full_name, 300)).unwrap_or_default(),
            id: id.unwrap_or_else(|| body_digest.to_owned()),
            text: markdown::visible_on(delivery.host(), &body),
            tentative: pull_request.is_none(),
            written_by: markdown::written_by(&body),
            host: delivery.host(),
            title: markdown::visible_title(&title),
            number,
            kind,
            actor,
            pull_request,
        }
    }

    /// Such as "pull request #7" or "merge request !7".
    fn name(&self) -> String {
        self.host.words().numbered(self.number)
    }

    fn author(&self) -> Option<PullRequestAuthor> {
        let pull = self.pull_request.as_ref()?;
        let is_ours = !pull.fork && pull.branch.starts_with(WORK_BRANCH_PREFIX);
        Some(if is_ours { PullRequestAuthor::Platform } else { PullRequestAuthor::Others })
    }
}

pub struct PrFeedback;

impl Source for PrFeedback {
    type Filters = Filters;
    type Facts = Facts;

    const DESCRIPTOR: Descriptor = Descriptor {
        default_template: Some(built_in::ADDRESS_PR_FEEDBACK),
        push_gate: Some(Setting::PrFeedbackOthers),
        filters: &[
            Field::new("triggers", "Reacts to", FieldKind::AnyOf(&["changes_requested", "command", "review_bot"])).initial("changes_requested, command").help("From a team member whose account is linked, or from a review bot that is listed below."),
            Field::new("pullRequests", "On pull requests opened by", FieldKind::AnyOf(&["platform", "others"])).initial("platform").help("Platform means those that runs opened. On others it reacts to the command only, if an admin allows that."),
            Field::new("command", "Command", FieldKind::Text).initial(USUAL_COMMAND).help("It must start a line of the comment."),
            Field::new("botAccountIds", "Review bots", FieldKind::List).help("Their numeric account ids on the host. Each commit gets one round."),
        ],
        fills: &["pullRequestNumber", "reviewBotId"],
        limits: Limits { when_limited: WhenLimited::Latest, ..Limits::CAUTIOUS },
        hands_over: true,
        ..Descriptor::cautious("Pull request feedback", Channel::Repository, Setting::PrFeedback)
    };

    fn tidy(filters: &mut Filters) -> Result<(), Invalid> {
        filters.triggers.sort();
        filters.triggers.dedup();
        filters.pull_requests.sort();
        filters.pull_requests.dedup();
        filters.command = validate::name("command", typed::unquoted(&filters.command))?;
        for id in &mut filters.bot_account_ids {
            let typed = plain(id);
            let wrong = |_| {
                Invalid::new("botAccountIds", format!("`{}` is not a numeric account id", clip(&typed, 40)))
            };
            *id = typed.trim().parse::<i64>().map_err(wrong)?.into();
        }
        let pulls = |trigger| filters.triggers.contains(&trigger);
        let (field, fault) = match () {
            () if filters.triggers.is_empty() => ("triggers", "needs at least one"),
            () if filters.pull_requests.is_empty() => ("pullRequests", "needs at least one"),
            () if filters.pull_requests.contains(&PullRequestAuthor::Others)
                && !pulls(FeedbackTrigger::Command) =>
            {
                (
                    "pullRequests",
                    "others' pull requests react to the command only, which is not among the triggers",
                )
            }
            () if pulls(FeedbackTrigger::ReviewBot)
                && !(1..=MAX_BOTS).contains(&filters.bot_account_ids.len()) =>
            {
                ("botAccountIds", "must list 1 to 20 accounts for review_bot to react to")
            }
            () if !pulls(FeedbackTrigger::ReviewBot) && !filters.bot_account_ids.is_empty() => {
                ("botAccountIds", "count only with the trigger review_bot")
            }
            () => return Ok(()),
        };
        Err(Invalid::new(field, fault))
    }

    fn gated(filters: &Filters, _options: &Inputs) -> Option<(&'static str, Setting)> {
        filters
            .pull_requests
            .contains(&PullRequestAuthor::Others)
            .then_some(("filters.pullRequests", Setting::PrFeedbackOthers))
    }

    fn describe(filters: &Filters, _origin: &str) -> String {
        Self::describe_on(filters, usual_host())
    }

    fn describe_on(filters: &Filters, host: HostKind) -> String {
        let whose = match filters.pull_requests.as_slice() {
            [PullRequestAuthor::Platform] => "a run's",
            [PullRequestAuthor::Others] => "someone's",
            _ => "any",
        };
        format!("{whose} {} gets {}", host.words().pull_request, filters.wanted())
    }

    fn other_kind(filters: &Filters, facts: &Facts) -> Option<String> {
        let is_request = facts.kind == FeedbackKind::ChangesRequested
            && filters.triggers.contains(&FeedbackTrigger::ChangesRequested);
        let asks =
            is_request || filters.lists(facts) || markdown::gives_command(&facts.text, &filters.command);
        (!asks).then(|| {
            format!("an ordinary {}", if facts.kind == FeedbackKind::Comment { "comment" } else { "review" })
        })
    }

    fn check(filters: &Filters, facts: &Facts, _scope: &Scope<'_>) -> Vec<Clause> {
        let is_request = facts.kind == FeedbackKind::ChangesRequested;
        let what = if is_request { "request for changes" } else { facts.kind.as_str() };
        let bot = if facts.actor.bot { "the bot " } else { "" };
        let found = format!("a {what} by {bot}{}", facts.actor.login);
        let (authors, author) = (&filters.pull_requests, facts.author());
        let opened_by =
            author.map(|by| Clause::new("opened by", either(authors), by.as_str(), authors.contains(&by)));
        let wanted = match author {
            Some(PullRequestAuthor::Others) => format!("the comment {}", filters.command),
            _ => filters.wanted(),
        };
        let feedback = Clause::new("feedback", wanted, found, filters.matching_trigger(facts).is_some());
        opened_by.into_iter().chain([feedback]).collect()
    }

    fn samples(filters: &Filters) -> Vec<(Facts, Value)> {
        let branch =
            if filters.pull_requests == [PullRequestAuthor::Others] { "topic" } else { "auto/issue-1" };
        let sample = |trigger: &FeedbackTrigger| {
            let (kind, text, id) = match trigger {
                FeedbackTrigger::ChangesRequested => (FeedbackKind::ChangesRequested, "Text", None),
                FeedbackTrigger::Command => (FeedbackKind::Comment, filters.command.as_str(), None),
                FeedbackTrigger::ReviewBot => (FeedbackKind::Review, "Text", filters.bot_account_ids.first()),
            };
            let pull = PullRequest {
                number: 1,
                open: true,
                merged: false,
                fork: false,
                branch: branch.into(),
                head_sha: "3f786850e387550fdab836ed7e6dc881de23001b".into(),
                base: "main".into(),
                url: "https://github.com/owner/repo/pull/1".into(),
                ended_at: None,
            };
            let facts = Facts {
                repository: "owner/repo".into(),
                number: 1,
                title: "Title".into(),
                id: "1".into(),
                text: text.into(),
                actor: HostUser { id: id.and_then(Value::as_i64).unwrap_or_default(), ..HostUser::sample() },
                pull_request: Some(pull),
                tentative: false,
                written_by: None,
                host: usual_host(),
                kind,
            };
            (facts, json!({}))
        };
        filters.triggers.iter().map(sample).collect()
    }

    fn cannot_start(facts: &Facts) -> Option<String> {
        let fault = match facts.pull_request.as_ref()? {
            PullRequest { open: false, .. } => "is not open",
            PullRequest { fork: true, .. } => "comes from a fork, which is never pushed to",
            _ => return None,
        };
        let name = facts.name();
        let (initial, rest) = name.split_at(1);
        Some(format!("{}{rest} {fault}.", initial.to_uppercase()))
    }

    fn awaited_keys(facts: &Facts) -> &'static [&'static str] {
        if facts.pull_request.is_none() { &["url", "branch", "headSha"] } else { &[] }
    }

    fn is_tentative(facts: &Facts) -> bool {
        facts.tentative
    }

    fn requirements(filters: &Filters, facts: &Facts) -> Requirements {
        let by_bot = filters.matching_trigger(facts) == Some(FeedbackTrigger::ReviewBot);
        let head = facts.pull_request.as_ref().filter(|_| by_bot).map(|pull| NamedId::commit(&pull.head_sha));
        Requirements {
            // An admin's or a lead's listing of the bot stands in for a membership.
            actor: (!by_bot).then(|| facts.actor.clone()),
            question: facts.pull_request.is_none().then_some(HostQuery::PullRequest(facts.number)),
            gate: (facts.author() == Some(PullRequestAuthor::Others)).then_some(Setting::PrFeedbackOthers),
            once_for: head.map(|head| NamedId { key: format!("bot:{}:{}", facts.number, head.key), ..head }),
            ..Requirements::default()
        }
    }

    fn learn(facts: &mut Facts, answer: HostAnswer) {
        match answer {
            HostAnswer::Permission(checked) => facts.actor.checked = Some(checked),
            HostAnswer::PullRequest(pull) => facts.pull_request = Some(pull),
            HostAnswer::Labelling(_) | HostAnswer::PullRequestRun(..) => {}
        }
    }

    fn keys(facts: &Facts) -> OccurrenceKeys {
        OccurrenceKeys {
            identity: Some(facts.id.clone()),
            subject: Some(NamedId { key: facts.id.clone(), name: "this feedback".to_owned() }),
            scope: Some(NamedId { key: facts.number.to_string(), name: facts.name() }),
            commit: facts.written_by.as_ref().map(NamedId::comment_of),
            ..OccurrenceKeys::default()
        }
    }

    fn summary(facts: &Facts) -> String {
        let did = match facts.kind {
            FeedbackKind::ChangesRequested => "requested changes on",
            FeedbackKind::Review => "reviewed",
            FeedbackKind::Comment => "commented on",
        };
        format!(
            "{} {did} {}{} {} ({})",
            facts.actor.login,
            facts.host.words().sign,
            facts.number,
            clip(&facts.title, 100),
            mark(&facts.id)
        )
    }

    fn placeholder_keys(facts: &Facts, _payload: &Value) -> Inputs {
        let pull = facts.pull_request.as_ref();
        members(json!({
            "event": facts.kind, "actor": facts.actor.login, "repository": facts.repository, "number": facts.number,
            "title": facts.title, "text": facts.text, "url": pull.map(|pull| &pull.url),
            "branch": pull.map(|pull| &pull.branch), "headSha": pull.map(|pull| &pull.head_sha),
        }))
    }

    fn run_request(filters: &Filters, facts: &Facts, _payload: &Value) -> RunRequest {
        let bot =
            (filters.matching_trigger(facts) == Some(FeedbackTrigger::ReviewBot)).then_some(facts.actor.id);
        let said = markdown::fenced(&format!("{}\n\n{}", Self::summary(facts), facts.text));
        let filled = json!({ "pullRequestNumber": facts.number, "reviewBotId": bot });
        let ticket = format!("pr-{}-{}", facts.number, &digest(&facts.id)[..8]);
        RunRequest::new(ticket, format!("Feedback on {}\n{said}", facts.name()), filled)
    }
}
