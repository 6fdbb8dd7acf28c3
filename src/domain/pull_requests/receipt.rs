//! The receipt of a pull request, made from the server's own record of the runs that pushed to it.
//!
//! Every name in it is written as code, so none becomes a link, a mention or markup.

use serde::{Deserialize, Serialize};

use crate::domain::git::short;
use crate::domain::hosts::contacts::{HostContact, HostOutcome};
use crate::domain::money::Usd;
use crate::domain::placeholder::Escaping;
use crate::domain::string_enum::string_enum;
use crate::domain::text::{clip, counted, is_ascii_word, join_list, single_spaced};

const MAX_HOSTS: usize = 5;
/// A longer name is counted and not cut, since half of a secret would pass the scan.
const MAX_HOST_CHARS: usize = 80;
const MAX_NAMES: usize = 5;
const MAX_NAME_CHARS: usize = 120;
const MAX_LATER_PUSHES: usize = 5;

string_enum! {
    /// The values of the setting `github.receiptCost`.
    CostDisplay { Automatic = "automatic", Shown = "shown", Hidden = "hidden" }
}

impl CostDisplay {
    /// The first is the setting's default.
    pub const CHOICES: &[&str] = &[Self::Automatic.as_str(), Self::Shown.as_str(), Self::Hidden.as_str()];

    pub fn shows_cost(self, is_public: bool) -> bool {
        match self {
            Self::Automatic => !is_public,
            Self::Shown => true,
            Self::Hidden => false,
        }
    }
}

/// What one run did for a pull request. It is stored, so that a later run can write the whole receipt again.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunReceipt {
    pub commit: String,
    /// What fired the run, in words that anyone who can read the repository may know.
    pub fired_by: String,
    pub automation: String,
    /// The event's summary, which may quote a mail or a private ticket.
    pub summary: String,
    pub asked_by: Option<Person>,
    /// One for each approval. It is `None` for one that passed because nobody answered in time.
    pub approved_by: Vec<Option<Person>>,
    pub checks: CheckResult,
    /// `None` if the gateway counted none.
    pub turns: Option<u64>,
    pub cost: RunCost,
    pub refused_hosts: RefusedHosts,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Person {
    /// Their login on the repository's host.
    Login(String),
    Email(String),
}

/// What the run's checks say about the files that it pushed.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CheckResult {
    NotChecked,
    Outdated { command: String },
    Failed { command: String },
    Passed { commands: Vec<String>, rounds: u32 },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RunCost {
    Known(Usd),
    /// Part of the amount is a reservation whose real cost was never learned.
    AtMost(Usd),
    Unknown,
}

/// The hosts that a run's commands were refused.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RefusedHosts {
    named: Vec<RefusedHost>,
    has_others: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RefusedHost {
    name: String,
    /// It was refused for its address, so its name tells of a private network.
    is_internal: bool,
}

/// One run's push, as the receipt lists it.
pub struct ListedPush {
    pub run_url: String,
    /// `None` for a run from a version that kept no receipts.
    pub receipt: Option<RunReceipt>,
    pub is_follow_up: bool,
    pub shows_cost: bool,
}

impl std::ops::Add for RunCost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unknown, _) | (_, Self::Unknown) => Self::Unknown,
            (Self::Known(one), Self::Known(other)) => Self::Known(one + other),
            (Self::Known(one) | Self::AtMost(one), Self::Known(other) | Self::AtMost(other)) => {
                Self::AtMost(one + other)
            }
        }
    }
}

impl RunCost {
    pub fn amount(self) -> Option<Usd> {
        match self {
            Self::Known(amount) | Self::AtMost(amount) => Some(amount),
            Self::Unknown => None,
        }
    }

    fn in_words(self) -> String {
        match self {
            Self::Known(amount) => code(&amount.to_string()),
            Self::AtMost(amount) => format!("unknown, at most {}", code(&amount.to_string())),
            Self::Unknown => "unknown".to_owned(),
        }
    }
}

impl RefusedHosts {
    pub fn among(contacts: impl IntoIterator<Item = HostContact>) -> Self {
        let mut refused = Self::default();
        for contact in contacts.into_iter().filter(|contact| contact.outcome.is_refusal()) {
            let is_plain = |name: &String| name.len() <= MAX_HOST_CHARS && is_ascii_word(name, ".-_:");
            let is_internal = !matches!(contact.outcome, HostOutcome::NotAllowed);
            match contact.host.filter(|name| is_plain(name) && contact.outcome != HostOutcome::Malformed) {
                Some(name) if refused.named.iter().any(|known| known.name == name) => {}
                Some(name) if refused.named.len() < MAX_HOSTS => {
                    refused.named.push(RefusedHost { name, is_internal });
                }
                _ => refused.has_others = true,
            }
        }
        refused
    }

    fn in_words(&self, is_public: bool) -> Option<String> {
        let shown = self.named.iter().filter(|host| !(is_public && host.is_internal));
        let mut names = Vec::from_iter(shown.map(|host| code(&host.name)));
        if self.has_others || names.len() < self.named.len() {
            let others = if names.is_empty() { "one or more" } else { "others" };
            names.push(format!("{others}, which the run's page lists"));
        }
        (!names.is_empty()).then(|| join_list(names, "and"))
    }
}

/// Text as one span of code on one line.
fn code(text: &str) -> String {
    // The ranges hold the characters that change the direction of the text around them.
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let line = single_spaced(&text.replace(is_unsafe, " ").replace('`', "'"));
    // GitLab closes an issue for "fixes #7" even inside code.
    let line = Escaping::Markdown.escape(line);
    format!("`{}`", if line.is_empty() { "?" } else { &line })
}

/// A name from outside as code, cut to a length that fits a line.
pub fn name(text: &str) -> String {
    code(&clip(text, MAX_NAME_CHARS))
}

fn at_most_a_few(mut names: Vec<String>) -> String {
    if names.len() > MAX_NAMES {
        names.truncate(MAX_NAMES);
        names.push("others".to_owned());
    }
    join_list(names, "and")
}

impl Person {
    fn in_words(&self, is_public: bool) -> String {
        match self {
            Self::Login(login) => name(login),
            Self::Email(address) if !is_public => name(address),
            Self::Email(_) => "a user with no linked account".to_owned(),
        }
    }
}

impl CheckResult {
    pub fn verdict(&self) -> &'static str {
        if matches!(self, Self::Passed { .. }) { "Verified" } else { "Not verified" }
    }

    /// Follows the verdict and a colon.
    pub fn reason(&self) -> String {
        match self {
            Self::NotChecked => "no check ran on this change".to_owned(),
            Self::Outdated { command } => format!("the files changed after {} ran", name(command)),
            Self::Failed { command } => format!("{} failed", name(command)),
            Self::Passed { commands, rounds } => {
                let commands = at_most_a_few(commands.iter().map(|command| name(command)).collect());
                match rounds.saturating_sub(1) {
                    0 => format!("{commands} passed"),
                    repairs => format!("{commands} passed after {}", counted(repairs, "repair")),
                }
            }
        }
    }
}

impl RunReceipt {
    /// The line that a reviewer reads first. It names its commit, and so stays true when a person pushes another.
    pub fn headline(&self) -> String {
        format!("**{}** at {}: {}.", self.checks.verdict(), short(&self.commit), self.checks.reason())
    }

    fn checks_in_words(&self) -> String {
        format!("{} at {}: {}", self.checks.verdict(), short(&self.commit), self.checks.reason())
    }

    fn approvers(&self, is_public: bool) -> Option<String> {
        let mut names = Vec::from_iter(self.approved_by.iter().map(|person| match person {
            Some(person) => person.in_words(is_public),
            None => "a timeout, since nobody answered".to_owned(),
        }));
        names.dedup();
        (!names.is_empty()).then(|| at_most_a_few(names))
    }

    fn lines(&self, shows_cost: bool, is_public: bool) -> Vec<(&'static str, Option<String>)> {
        let fired_by = match is_public {
            true => self.fired_by.clone(),
            false => format!("{} ({})", self.fired_by, name(&self.summary)),
        };
        vec![
            ("Fired by", Some(fired_by)),
            ("Automation", (!is_public).then(|| name(&self.automation))),
            ("Asked for by", self.asked_by.as_ref().map(|person| person.in_words(is_public))),
            ("Approved by", self.approvers(is_public)),
            ("Checks", Some(self.checks_in_words())),
            ("Turns", Some(self.turns.map_or("not counted".to_owned(), |turns| turns.to_string()))),
            ("Cost", shows_cost.then(|| self.cost.in_words())),
            (
                "Hosts refused",
                Some(self.refused_hosts.in_words(is_public).unwrap_or_else(|| "none".to_owned())),
            ),
        ]
    }

    /// A later push in one line.
    fn in_brief(&self, shows_cost: bool, is_public: bool) -> String {
        let parts = [
            Some(self.checks_in_words()),
            Some(format!("Fired by {}", self.fired_by)),
            self.asked_by.as_ref().map(|person| format!("Asked for by {}", person.in_words(is_public))),
            self.approvers(is_public).map(|names| format!("Approved by {names}")),
            self.turns.map(|turns| counted(i64::try_from(turns).unwrap_or(i64::MAX), "turn")),
            shows_cost.then(|| format!("Cost {}", self.cost.in_words())),
            self.refused_hosts.in_words(is_public).map(|hosts| format!("Hosts refused: {hosts}")),
        ];
        parts.into_iter().flatten().map(|part| part + ". ").collect()
    }
}

/// The receipt in Markdown. `pushes` are oldest first.
pub fn render(pushes: &[ListedPush], is_public: bool) -> String {
    let mut lines =
        vec!["---".to_owned(), String::new(), "**Receipt from Sluicegate**".to_owned(), String::new()];
    let (later, opening): (Vec<_>, Vec<_>) = pushes.iter().partition(|push| push.is_follow_up);
    if !later.is_empty() {
        lines.extend(["As it was opened:".to_owned(), String::new()]);
    }
    for push in opening {
        let facts = push.receipt.iter().flat_map(|receipt| receipt.lines(push.shows_cost, is_public));
        lines.extend(facts.filter_map(|(label, text)| Some(format!("- {label}: {}", text?))));
        lines.push(format!("- [The run]({})", push.run_url));
    }
    if !later.is_empty() {
        let left_out = later.len().saturating_sub(MAX_LATER_PUSHES);
        let heading = match left_out {
            0 => "Pushed by later runs:".to_owned(),
            _ => format!("Pushed by the last {MAX_LATER_PUSHES} of {} later runs:", later.len()),
        };
        lines.extend([String::new(), heading, String::new()]);
        for push in &later[left_out..] {
            let brief = push.receipt.as_ref().map(|receipt| receipt.in_brief(push.shows_cost, is_public));
            lines.push(format!("- {}[The run]({})", brief.unwrap_or_default(), push.run_url));
        }
        if pushes.iter().all(|push| push.shows_cost) {
            let costs =
                pushes.iter().map(|push| push.receipt.as_ref().map_or(RunCost::Unknown, |it| it.cost));
            let total = costs.fold(RunCost::Known(Usd::default()), |sum, cost| sum + cost);
            lines.extend([String::new(), format!("Cost of the {} runs: {}", pushes.len(), total.in_words())]);
        }
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::time::Timestamp;

    fn refused(host: &str, outcome: HostOutcome) -> HostContact {
        let (at, host) = (Timestamp::from_seconds(1), Some(host.to_owned()));
        HostContact { host, port: Some(443), outcome, address: None, count: 1, first_at: at, last_at: at }
    }

    fn push(is_follow_up: bool, cost: RunCost, shows_cost: bool) -> ListedPush {
        let receipt = RunReceipt {
            commit: "0123456789".into(),
            fired_by: "a mail".into(),
            automation: "Private `name`".into(),
            summary: "Secret\nplans @all".into(),
            asked_by: Some(Person::Email("kim@example.com".into())),
            approved_by: vec![Some(Person::Login("lee".into())), None],
            checks: CheckResult::Passed { commands: vec!["test".into()], rounds: 2 },
            turns: Some(7),
            cost,
            refused_hosts: RefusedHosts::among([
                refused("a.example", HostOutcome::NotAllowed),
                refused("a.example", HostOutcome::NotAllowed),
                refused("db.internal", HostOutcome::PrivateAddress),
                refused("fine.example", HostOutcome::Contacted),
            ]),
        };
        ListedPush {
            run_url: "https://gate.example/runs/1".into(),
            receipt: Some(receipt),
            is_follow_up,
            shows_cost,
        }
    }

    #[test]
    fn a_public_receipt_has_nothing_private() {
        let cost = RunCost::Known(Usd::from_micros(420_000));
        let private = render(&[push(false, cost, CostDisplay::Automatic.shows_cost(false))], false);
        let public = render(
            &[push(false, cost, CostDisplay::Automatic.shows_cost(true)), push(true, cost, false)],
            true,
        );
        for text in
            ["`Private 'name'`", "`Secret plans @\u{200b}all`", "`kim@example.com`", "$0.42", "db.internal"]
        {
            assert!(private.contains(text) && !public.contains(text), "{text}\n{private}\n{public}");
        }
        assert!(public.contains("- Hosts refused: `a.example` and others, which the run's page lists\n"));
        assert!(public.contains("As it was opened:\n\n- Fired by: a mail\n"));
        assert!(public.contains("- Approved by: `lee` and a timeout, since nobody answered\n"));
        assert!(public.contains("- Checks: Verified at 0123456: `test` passed after 1 repair\n"));
    }

    #[test]
    fn hosts_and_later_pushes_are_bounded_and_an_unknown_cost_stays_unknown() {
        let odd = ["x`](https://a.example)".to_owned(), "[secret].a.example".to_owned(), "a".repeat(81)];
        let names = odd.into_iter().chain((0..50).map(|number| format!("h{number}.example")));
        let hosts = RefusedHosts::among(names.map(|name| refused(&name, HostOutcome::NotAllowed)));
        assert_eq!(
            hosts.in_words(false).unwrap(),
            "`h0.example`, `h1.example`, `h2.example`, `h3.example`, `h4.example` and others, which the run's page lists"
        );

        let later = (0..40).map(|_| push(true, RunCost::Known(Usd::from_micros(1)), true));
        let text =
            render(&Vec::from_iter([push(false, RunCost::Unknown, true)].into_iter().chain(later)), false);
        assert_eq!(text.matches("[The run]").count(), 6);
        assert!(text.contains("- Cost: unknown\n") && text.ends_with("Cost of the 41 runs: unknown"));
    }
}
