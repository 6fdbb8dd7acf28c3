//! A review or a comment asks for another round of work on a pull request.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::descriptor::{Acts, Channel, Descriptor, Keys, Needs, Source, Thing, Work, fact, members};
use crate::domain::built_in;
use crate::domain::clause::Clause;
use crate::domain::form::{Field, FieldKind};
use crate::domain::git::{Answer, Person, PullRequest, Question, markdown};
use crate::domain::ids::RunId;
use crate::domain::inputs::{Brought, Inputs};
use crate::domain::invalid::Invalid;
use crate::domain::launch::WORK_BRANCH_PREFIX;
use crate::domain::limits::Limits;
use crate::domain::placeholder::Scope;
use crate::domain::settings::Setting;
use crate::domain::string_enum::string_enum;
use crate::domain::text::{self, clip, digest, either, plain};
use crate::domain::time::DAY;

const USUAL_COMMAND: &str = "/auto-swe fix";
const MAX_BOTS: usize = 20;

string_enum! {
    Trigger {
        ChangesRequested = "changes_requested",
        Command = "command",
        ReviewBot = "review_bot",
    }
}

string_enum! {
    /// Who opened a pull request.
    Whose {
        Platform = "platform",
        Others = "others",
    }
}

string_enum! {
    Feedback {
        ChangesRequested = "changes_requested",
        Review = "review",
        Comment = "comment",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Filters {
    triggers: Vec<Trigger>,
    pull_requests: Vec<Whose>,
    command: String,
    /// Numbers, once tidied. A form sends them as text.
    bot_account_ids: Vec<Value>,
}

impl Default for Filters {
    fn default() -> Self {
        Self {
            triggers: vec![Trigger::ChangesRequested, Trigger::Command],
            pull_requests: vec![Whose::Platform],
            command: USUAL_COMMAND.to_owned(),
            bot_account_ids: Vec::new(),
        }
    }
}

impl Filters {
    /// The one that this feedback pulls. On others' pull requests only the command counts.
    fn pulled_by(&self, facts: &Facts) -> Option<Trigger> {
        let is_ours = facts.whose() != Some(Whose::Others);
        self.triggers.iter().copied().find(|trigger| match trigger {
            Trigger::ChangesRequested => {
                is_ours && !self.lists(facts) && !facts.actor.bot && facts.kind == Feedback::ChangesRequested
            }
            Trigger::Command => !facts.actor.bot && markdown::gives_command(&facts.text, &self.command),
            Trigger::ReviewBot => is_ours && self.lists(facts),
        })
    }

    fn lists(&self, facts: &Facts) -> bool {
        self.bot_account_ids.iter().any(|id| id.as_i64() == Some(facts.actor.id))
    }

    fn wanted(&self) -> String {
        either(self.triggers.iter().map(|trigger| match trigger {
            Trigger::ChangesRequested => "a request for changes".to_owned(),
            Trigger::Command => format!("the comment {}", self.command),
            Trigger::ReviewBot => "a review bot's review".to_owned(),
        }))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Facts {
    repository: String,
    number: u64,
    title: String,
    kind: Feedback,
    /// The review's or the comment's. Gitea gives reviews none, so the body's digest stands in.
    id: String,
    text: String,
    actor: Person,
    /// GitHub leaves it out of a comment in the conversation, and is then asked.
    pull_request: Option<PullRequest>,
    tentative: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    written_by: Option<RunId>,
}

/// The event that a pasted body came as.
pub fn event_of(payload: &Value) -> &'static str {
    match (payload["review"]["type"].as_str(), payload.get("review"), payload.get("issue")) {
        (Some("pull_request_review_rejected"), ..) => "pull_request_rejected",
        (Some("pull_request_review_comment"), ..) => "pull_request_comment",
        (_, Some(_), _) => "pull_request_review",
        (.., Some(_)) => "issue_comment",
        _ => "pull_request_review_comment",
    }
}

impl Facts {
    /// Reads a delivery, or says why it is no feedback on a pull request.
    pub fn read(event: &str, body_digest: &str, payload: &Value) -> Result<Self, String> {
        let (action, state) = (plain(&payload["action"]), plain(&payload["review"]["state"]).to_lowercase());
        let (kind, member) = match (event, action.as_str(), state.as_str()) {
            ("pull_request_review", "submitted", "changes_requested") | ("pull_request_rejected", ..) => {
                (Feedback::ChangesRequested, "review")
            }
            ("pull_request_review", "submitted", "commented") | ("pull_request_comment", "reviewed", _) => {
                (Feedback::Review, "review")
            }
            ("issue_comment", ..) if !payload["issue"]["pull_request"].is_object() => {
                return Err("The comment is on an issue, not a pull request.".to_owned());
            }
            ("issue_comment" | "pull_request_review_comment", "created", _) => (Feedback::Comment, "comment"),
            _ => {
                return Err(
                    "It is neither a new comment nor a review that comments or requests changes.".to_owned()
                );
            }
        };
        let (said, about) = (&payload[member], payload.get("issue").unwrap_or(&payload["pull_request"]));
        let body = said["body"].as_str().or(said["content"].as_str()).unwrap_or_default();
        let pull_request = PullRequest::read(&payload["pull_request"]);
        Ok(Self {
            repository: fact(payload, "/repository/full_name").unwrap_or_default(),
            number: about["number"].as_u64().ok_or("The delivery names no pull request.")?,
            title: fact(about, "/title").unwrap_or_default(),
            id: fact(said, "/id").map_or_else(|| body_digest.to_owned(), |id| format!("{event}:{id}")),
            text: markdown::visible(body),
            actor: Person::read(&payload["sender"]).ok_or("The delivery has no sender.")?,
            tentative: pull_request.is_none(),
            written_by: markdown::written_by(body),
            pull_request,
            kind,
        })
    }

    fn whose(&self) -> Option<Whose> {
        let pull = self.pull_request.as_ref()?;
        let is_ours = !pull.fork && pull.branch.starts_with(WORK_BRANCH_PREFIX);
        Some(if is_ours { Whose::Platform } else { Whose::Others })
    }
}

pub struct PrFeedback;

impl Source for PrFeedback {
    type Filters = Filters;
    type Facts = Facts;

    const DESCRIPTOR: Descriptor = Descriptor {
        acts: Acts::FirstMatch,
        switch: Some(Setting::PrFeedback),
        default_template: Some(built_in::ADDRESS_PR_FEEDBACK),
        push_gate: Some(Setting::PrFeedbackOthers),
        limits: Limits::CAUTIOUS,
        look_back: DAY,
        filters: &[
            Field::new("triggers", "Reacts to", FieldKind::AnyOf(&["changes_requested", "command", "review_bot"])).initial("changes_requested, command").help("From a team member whose account is linked, or from a review bot that is listed below."),
            Field::new("pullRequests", "On pull requests opened by", FieldKind::AnyOf(&["platform", "others"])).initial("platform").help("Platform means those that runs opened. On others it reacts to the command only, if an admin allows that."),
            Field::new("command", "Command", FieldKind::Text).initial(USUAL_COMMAND).help("It must start a line of the comment."),
            Field::new("botAccountIds", "Review bots", FieldKind::List).help("Their numeric account ids on the host. Each commit gets one round."),
        ],
        fills: &["pullRequestNumber", "reviewBotId"],
        tester: &[
            Field::new("kind", "Feedback", FieldKind::OneOf(&["changes_requested", "review", "comment"])).initial("changes_requested"),
            Field::new("text", "Text", FieldKind::Text),
        ],
        ..Descriptor::new("Pull request feedback", Channel::Repository)
    };

    fn tidy(filters: &mut Filters) -> Result<(), Invalid> {
        filters.triggers.sort();
        filters.triggers.dedup();
        filters.pull_requests.sort();
        filters.pull_requests.dedup();
        filters.command = text::name("command", &filters.command)?;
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
            () if filters.pull_requests.contains(&Whose::Others) && !pulls(Trigger::Command) => (
                "pullRequests",
                "others' pull requests react to the command only, which is not among the triggers",
            ),
            () if pulls(Trigger::ReviewBot) && !(1..=MAX_BOTS).contains(&filters.bot_account_ids.len()) => {
                ("botAccountIds", "must list 1 to 20 accounts for review_bot to react to")
            }
            () if !pulls(Trigger::ReviewBot) && !filters.bot_account_ids.is_empty() => {
                ("botAccountIds", "count only with the trigger review_bot")
            }
            () => return Ok(()),
        };
        Err(Invalid::new(field, fault))
    }

    fn gated(filters: &Filters, _options: &Inputs) -> Option<(&'static str, Setting)> {
        filters
            .pull_requests
            .contains(&Whose::Others)
            .then_some(("filters.pullRequests", Setting::PrFeedbackOthers))
    }

    fn describe(filters: &Filters) -> String {
        let whose = match filters.pull_requests.as_slice() {
            [Whose::Platform] => "a run's pull request",
            [Whose::Others] => "someone's pull request",
            _ => "any pull request",
        };
        format!("{whose} gets {}", filters.wanted())
    }

    fn check(filters: &Filters, facts: &Facts, _scope: &Scope<'_>) -> Vec<Clause> {
        let what = if facts.kind == Feedback::ChangesRequested {
            "request for changes"
        } else {
            facts.kind.as_str()
        };
        let found =
            format!("a {what} by {}{}", if facts.actor.bot { "the bot " } else { "" }, facts.actor.login);
        let whose = facts.whose().map(|whose| {
            Clause::new(
                "opened by",
                either(&filters.pull_requests),
                whose.as_str(),
                filters.pull_requests.contains(&whose),
            )
        });
        let wanted = if facts.whose() == Some(Whose::Others) {
            format!("the comment {}", filters.command)
        } else {
            filters.wanted()
        };
        whose
            .into_iter()
            .chain([Clause::new("feedback", wanted, found, filters.pulled_by(facts).is_some())])
            .collect()
    }

    fn samples(filters: &Filters) -> Vec<(Facts, Value)> {
        let branch = if filters.pull_requests == [Whose::Others] { "topic" } else { "auto/issue-1" };
        let sample = |trigger: &Trigger| {
            let (kind, text, id) = match trigger {
                Trigger::ChangesRequested => (Feedback::ChangesRequested, "Text", None),
                Trigger::Command => (Feedback::Comment, filters.command.as_str(), None),
                Trigger::ReviewBot => (Feedback::Review, "Text", filters.bot_account_ids.first()),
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
            };
            let facts = Facts {
                repository: "owner/repo".into(),
                number: 1,
                title: "Title".into(),
                id: "1".into(),
                text: text.into(),
                actor: Person { id: id.and_then(Value::as_i64).unwrap_or_default(), ..Person::sample() },
                pull_request: Some(pull),
                tentative: false,
                written_by: None,
                kind,
            };
            (facts, json!({}))
        };
        filters.triggers.iter().map(sample).collect()
    }

    fn cannot_start(facts: &Facts) -> Option<String> {
        match facts.pull_request.as_ref()? {
            PullRequest { open: false, number, .. } => Some(format!("Pull request #{number} is not open.")),
            PullRequest { fork: true, number, .. } => {
                Some(format!("Pull request #{number} comes from a fork, which is never pushed to."))
            }
            _ => None,
        }
    }

    fn is_tentative(facts: &Facts) -> bool {
        facts.tentative
    }

    fn needs(filters: &Filters, facts: &Facts) -> Needs {
        let by_bot = filters.pulled_by(facts) == Some(Trigger::ReviewBot);
        let head = facts.pull_request.as_ref().filter(|_| by_bot).map(|pull| Thing::commit(&pull.head_sha));
        Needs {
            // An admin's or a lead's listing of the bot stands in for a membership.
            actor: (!by_bot).then(|| facts.actor.clone()),
            question: facts.pull_request.is_none().then_some(Question::PullRequest(facts.number)),
            gate: (facts.whose() == Some(Whose::Others)).then_some(Setting::PrFeedbackOthers),
            once_for: head.map(|head| Thing { key: format!("bot:{}:{}", facts.number, head.key), ..head }),
        }
    }

    fn learn(facts: &mut Facts, answer: Answer) {
        match answer {
            Answer::Permission(checked) => facts.actor.checked = Some(checked),
            Answer::PullRequest(pull) => facts.pull_request = Some(pull),
            Answer::Labelling(_) => {}
        }
    }

    fn keys(facts: &Facts) -> Keys {
        Keys {
            identity: Some(facts.id.clone()),
            subject: Some(Thing { key: facts.id.clone(), name: "this feedback".to_owned() }),
            scope: Some(Thing::numbered("pull request", facts.number)),
            commit: facts.written_by.as_ref().map(Thing::comment_of),
            ..Keys::default()
        }
    }

    fn summary(facts: &Facts) -> String {
        let did = match facts.kind {
            Feedback::ChangesRequested => "requested changes on",
            Feedback::Review => "reviewed",
            Feedback::Comment => "commented on",
        };
        format!("{} {did} #{} {}", facts.actor.login, facts.number, facts.title)
    }

    fn slots(facts: &Facts, _payload: &Value) -> Inputs {
        let pull = facts.pull_request.as_ref();
        members(json!({
            "event": facts.kind, "actor": facts.actor.login, "repository": facts.repository, "number": facts.number,
            "title": facts.title, "text": facts.text, "url": pull.map(|pull| &pull.url),
            "branch": pull.map(|pull| &pull.branch), "headSha": pull.map(|pull| &pull.head_sha),
        }))
    }

    fn work(filters: &Filters, facts: &Facts, _payload: &Value) -> Work {
        let bot = (filters.pulled_by(facts) == Some(Trigger::ReviewBot)).then_some(facts.actor.id);
        let said = markdown::fenced(&format!("{}\n\n{}", Self::summary(facts), facts.text));
        let filled = members(json!({ "pullRequestNumber": facts.number, "reviewBotId": bot }));
        Work {
            ticket: format!("pr-{}-{}", facts.number, &digest(&facts.id)[..8]),
            description: format!("Feedback on pull request #{}\n{said}", facts.number),
            brought: Brought { filled, ..Brought::default() },
        }
    }
}
