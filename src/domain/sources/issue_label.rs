//! Someone added a label to an open issue.

use super::prelude::*;
use crate::domain::built_in;
use crate::domain::git::deliveries::{AddedLabels, HostDelivery, Labelling};
use crate::domain::git::{HostAnswer, HostQuery, HostUser, markdown};
use crate::domain::pattern::typed;
use crate::domain::time::{DAY, Timestamp};
use crate::domain::validate::tidy_list;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filters {
    #[serde(deserialize_with = "typed::one_or_many")]
    pub(super) labels: Vec<String>,
}

impl Filters {
    /// A label may hold commas and quotes, so an entry names both its own text and the labels that it lists.
    pub(super) fn names(&self, label: &str) -> bool {
        let is_it = |listed: &String| listed.to_lowercase() == label.trim().to_lowercase();
        self.labels.iter().any(|listed| is_it(listed) || typed::entries(listed, |_| false).iter().any(is_it))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Facts {
    repository: String,
    number: u64,
    title: String,
    body: String,
    url: String,
    /// The one that was added, once that is known.
    label: Option<String>,
    /// Gitea lists the labels the issue now has, and does not say which changed, or whether one came or went.
    #[serde(default, rename = "issueLabels", skip_serializing_if = "Vec::is_empty")]
    one_of: Vec<String>,
    /// Tells this labelling from any other.
    labelling: Option<String>,
    body_digest: String,
    at: Option<Timestamp>,
    actor: HostUser,
}

impl Facts {
    /// One for each label that is known to have been added, or one for all that may have been.
    pub fn of(delivery: &HostDelivery<'_>, labelling: Labelling, body_digest: &str) -> Vec<Self> {
        let Labelling { issue: number, title, body, url, labels, actor, at } = labelling;
        let unlabelled = Self {
            repository: delivery.repository().map(|named| clip(named.full_name, 300)).unwrap_or_default(),
            body: markdown::visible_on(delivery.host(), &body),
            label: None,
            one_of: Vec::new(),
            labelling: None,
            body_digest: body_digest.to_owned(),
            title: markdown::visible_title(&title),
            number,
            url,
            actor,
            at,
        };
        let occasion = at.map_or_else(|| body_digest.to_owned(), |at| at.seconds().to_string());
        let added = |label: String| Self {
            labelling: Some(format!("{number}:{}:{occasion}", label.to_lowercase())),
            label: Some(label),
            ..unlabelled.clone()
        };
        match labels {
            AddedLabels::Each(labels) => labels.into_iter().map(added).collect(),
            AddedLabels::OneOf(one_of) => vec![Self { one_of, ..unlabelled.clone() }],
        }
    }

    fn is_answered(&self) -> bool {
        self.labelling.is_some()
    }
}

pub struct IssueLabel;

impl Source for IssueLabel {
    type Filters = Filters;
    type Facts = Facts;

    const DESCRIPTOR: Descriptor = Descriptor {
        default_template: Some(built_in::TICKET_TO_MERGE),
        look_back: DAY.saturating_mul(14),
        filters: &[Field::new("labels", "Labels", FieldKind::List)
            .initial("agent")
            .help("Any one of them, added by a team member whose account is linked. Case does not matter.")],
        fills: &["issueNumber"],
        asks_once: true,
        ..Descriptor::cautious("Issue label", Channel::Repository, Setting::IssueLabels)
    };

    fn tidy(filters: &mut Filters) -> Result<(), Invalid> {
        tidy_list("labels", &mut filters.labels)?;
        require_any("labels", &filters.labels, "label")
    }

    fn describe(filters: &Filters, _origin: &str) -> String {
        format!("an issue is labelled {}", either(&filters.labels))
    }

    fn other_kind(filters: &Filters, facts: &Facts) -> Option<String> {
        let is_named = facts.label.iter().chain(&facts.one_of).any(|label| filters.names(label));
        (!is_named).then(|| "another label".to_owned())
    }

    fn check(filters: &Filters, facts: &Facts, _scope: &Scope<'_>) -> Vec<Clause> {
        let (found, holds) = match &facts.label {
            Some(label) => (label.clone(), filters.names(label)),
            None if facts.is_answered() => {
                (format!("no such label added by {} just then", facts.actor.login), false)
            }
            None => (either(&facts.one_of), facts.one_of.iter().any(|label| filters.names(label))),
        };
        vec![Clause::new("label", either(&filters.labels), found, holds)]
    }

    fn samples(filters: &Filters) -> Vec<(Facts, Value)> {
        let facts = Facts {
            repository: "owner/repo".into(),
            number: 1,
            title: "Title".into(),
            body: "Text".into(),
            url: "https://github.com/owner/repo/issues/1".into(),
            label: filters.labels.first().cloned(),
            one_of: Vec::new(),
            labelling: Some("1".into()),
            body_digest: String::new(),
            at: None,
            actor: HostUser::sample(),
        };
        vec![(facts, json!({}))]
    }

    fn ignored(facts: &Facts) -> Option<String> {
        facts.actor.bot.then(|| format!("{} is a bot, whose labels are never acted on.", facts.actor.login))
    }

    fn is_tentative(facts: &Facts) -> bool {
        !facts.one_of.is_empty()
    }

    fn awaited_keys(facts: &Facts) -> &'static [&'static str] {
        if facts.is_answered() { &[] } else { &["label"] }
    }

    fn requirements(filters: &Filters, facts: &Facts) -> Requirements {
        let question = facts.at.filter(|_| !facts.is_answered()).map(|at| HostQuery::Labelling {
            issue: facts.number,
            labels: facts.one_of.iter().filter(|label| filters.names(label)).cloned().collect(),
            by: facts.actor.id,
            at,
        });
        Requirements { actor: Some(facts.actor.clone()), question, ..Requirements::default() }
    }

    fn learn(facts: &mut Facts, answer: HostAnswer) {
        match answer {
            HostAnswer::Permission(checked) => facts.actor.checked = Some(checked),
            HostAnswer::Labelling(added) => {
                facts.labelling = Some(added.as_ref().map(|(_, id)| id.to_string()).unwrap_or_default());
                facts.label = added.map(|(label, _)| label);
            }
            HostAnswer::PullRequest(_) | HostAnswer::PullRequestRun(..) => {}
        }
    }

    fn filters_like(facts: &Facts) -> Option<Value> {
        Some(json!({ "labels": [facts.label.as_ref()?] }))
    }

    fn keys(facts: &Facts) -> OccurrenceKeys {
        let name = format!("this labelling of issue #{}", facts.number);
        let identity = facts.labelling.as_ref().filter(|_| !Self::is_tentative(facts));
        OccurrenceKeys {
            identity: Some(identity.unwrap_or(&facts.body_digest).clone()),
            subject: facts.labelling.clone().map(|key| NamedId { key, name }),
            scope: Some(NamedId::numbered("issue", facts.number)),
            ..OccurrenceKeys::default()
        }
    }

    fn summary(facts: &Facts) -> String {
        let did = facts.label.as_ref().map_or("changed the labels of".to_owned(), |label| {
            format!("added the label {} to", clip(label, 50))
        });
        format!("{} {did} #{} {}", facts.actor.login, facts.number, facts.title)
    }

    fn placeholder_keys(facts: &Facts, _payload: &Value) -> Inputs {
        members(json!({
            "event": "labeled", "actor": facts.actor.login, "repository": facts.repository, "number": facts.number,
            "title": facts.title, "body": facts.body, "url": facts.url, "label": facts.label,
        }))
    }

    fn run_request(_filters: &Filters, facts: &Facts, _payload: &Value) -> RunRequest {
        let Facts { number, title, body, url, .. } = facts;
        let labelling = digest(facts.labelling.as_deref().unwrap_or_default());
        let text = markdown::fenced(&format!("{title}\n\n{body}\n\n{url}"));
        let ticket = format!("issue-{number}-{}", &labelling[..8]);
        RunRequest::new(ticket, format!("Issue #{number}\n{text}"), json!({ "issueNumber": number }))
    }
}
