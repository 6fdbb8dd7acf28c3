//! An audit entry as a sentence, which follows the name of whoever made the change.

use serde_json::Value;

use super::values::{Wording, quoted};
use super::{AuditAction, AuditDetail, AuditKind, Change, REPLACED_SECRET};
use crate::domain::invalid::read;
use crate::domain::outcome::Outcome;
use crate::domain::sentence::{Sentence, sentence};
use crate::domain::settings::{Setting, SettingType};
use crate::domain::text::{clip, counted, join_list, plain};
use crate::domain::time::Timestamp;

/// A sentence names this many changes, and counts the rest.
const MAX_NAMED_CHANGES: usize = 6;
const MAX_VALUE_CHARS: usize = 160;

/// What one entry of the audit log says happened.
#[derive(Debug, Clone, Copy)]
pub struct AuditedChange<'a> {
    pub action: AuditAction,
    pub kind: AuditKind,
    pub id: &'a str,
    /// What the thing was called at the time. For a run or a decision, this is its automation's name.
    pub name: &'a str,
    pub detail: &'a AuditDetail,
}

impl AuditedChange<'_> {
    /// Such as "changed max@example.com from lead to member of Payments".
    pub fn summary(&self) -> Sentence {
        use AuditAction::*;
        let (it, detail) = (self.subject(), self.detail);
        let fact = |key: &str| self.fact(key);
        let account = || format!("the account {} on {}", fact("login"), fact("host"));
        let step = || format!("the step {} of {it}", quoted(&fact("step")));
        let comment = || match detail.latest("comment").as_str().filter(|comment| !comment.is_empty()) {
            Some(comment) => format!(", saying {}", quoted(&clip(comment, MAX_VALUE_CHARS))),
            None => String::new(),
        };
        let text = match self.action {
            Create => self.creation(),
            Update => self.update(),
            Delete => self.removal(),
            Connect => format!("connected {it}"),
            Disconnect => format!("disconnected {it}"),
            Replace if detail.old("origin").is_null() => {
                format!("replaced the value of {it}{}", self.owner("of"))
            }
            Replace => format!(
                "replaced the value of {it}{}, and changed its origin from {} to {}",
                self.owner("of"),
                self.was("origin"),
                fact("origin")
            ),
            Set | Reset => self.setting(),
            Pause => format!("paused {it}"),
            Resume => format!("resumed {it}"),
            SwitchOff => format!("switched off {it} after {}", fact("reason").trim_end_matches('.')),
            SwitchOn => format!("switched on {it} after {}", fact("reason").trim_end_matches('.')),
            SetMember => self.membership(),
            RemoveMember => {
                format!("removed {}, a {}, from {}", fact("email"), fact("role").to_lowercase(), self.name)
            }
            SetAlertDestination => self.alert_destination(),
            RemoveAlertDestination => {
                format!("stopped sending the alerts of {} to {}", self.name, fact("label"))
            }
            Redeliver => format!("sent {it} again"),
            Share => format!("shared {it} with {}", fact("team")),
            Unshare => format!("stopped sharing {it} with {}", fact("team")),
            SetWebhook => format!("set up the webhook of {it} at its git host"),
            CreateWebhook => format!("created {}", self.webhook()),
            RemoveWebhook => format!("removed {}", self.webhook()),
            ReplaceWebhookUrl => format!("replaced the URL of {}", self.webhook()),
            RequireSignature => format!("required signed calls to {}", self.webhook()),
            StopRequiringSignature => format!("stopped requiring signed calls to {}", self.webhook()),
            RotateSecret => return self.rotation(),
            EndPreviousSecret => format!("ended an old secret of {} before its time", self.signer()),
            ReplaceSecret => format!("replaced the secret of {it}"),
            RemoveSecret => format!("removed the signing secret of {}", self.webhook()),
            Rotate => {
                format!("replaced {it}, and sealed {} under the new one", self.count("secrets", "secret"))
            }
            SignIn => format!("signed in to {it}"),
            ChangePassword => format!("changed the password of {it}"),
            LinkAccount if detail.latest("host").is_null() => format!("linked an account to {it} again"),
            LinkAccount => format!("linked {} to {it}", account()),
            UnlinkAccount => format!("unlinked {} from {it}", account()),
            LinkSingleSignOn => format!("linked {it} to single sign-on through {}", fact("provider")),
            UnlinkSingleSignOn => format!("unlinked {it} from single sign-on"),
            ApplyGroups => format!(
                "changed the roles of {it} from {} to {}, following their groups",
                self.was("roles"),
                Wording::Plain.of(detail.new_value("roles"), &detail.names)
            ),
            DecideAgain => format!("decided {it} again, and {}", self.outcome()),
            RunAgain => format!("ran {it} again, and {}", self.outcome()),
            Replay => self.replay(),
            Discard => format!("discarded {it}, which was held"),
            StartBatch => format!("started a batch of {it} early, with {}", self.count("events", "event")),
            DiscardHeld => format!("discarded {} of {it}", self.count("discarded", "held event")),
            StopHolding => {
                format!(
                    "stopped {it} from holding events, and discarded {}",
                    self.count("discarded", "held event")
                )
            }
            Cancel => format!("cancelled {it}"),
            Approve => format!("approved {}{}", step(), comment()),
            Reject => format!("rejected {}{}", step(), comment()),
            ConfirmStep => format!("confirmed that {} had happened{}", step(), comment()),
            RetryStep => format!("had {} tried again{}", step(), comment()),
            ResumeFailed => format!("began to resume {} of {it}", self.count("total", "failed run")),
            FinishJob => format!("finished a bulk job for {it}, which {}", self.work_done()),
            StopJob => format!("stopped a bulk job for {it}, which had {}", self.work_done()),
        };
        text.into()
    }

    /// Every setting of a thing that was made, changed or removed. The sentence of any other action says it all.
    pub fn changes(&self) -> Vec<Change> {
        use AuditAction::*;
        let has_settings = matches!(self.action, Create | Update | Delete | Connect | Disconnect);
        if has_settings { self.detail.changes() } else { Vec::new() }
    }

    /// Whether the sentence leaves out any of `changes`, or cuts one short.
    pub fn is_abridged(&self) -> bool {
        let changes = self.changes();
        let is_long = |side: &String| side.chars().count() > MAX_VALUE_CHARS;
        let is_cut = |change: &Change| is_long(&change.before) || is_long(&change.after);
        match self.action {
            AuditAction::Update => changes.len() > MAX_NAMED_CHANGES || changes.iter().any(is_cut),
            _ => !changes.is_empty(),
        }
    }

    /// The thing that the entry is about, as the object of a sentence.
    pub fn subject(&self) -> String {
        use AuditKind::*;
        let (noun, name) = (self.kind.noun(), self.name);
        let event = self.detail.names.get(self.id).map(quoted);
        match (self.kind, self.detail.latest("kind").as_str()) {
            (WorkflowTemplate, Some("template_webhook")) => self.webhook(),
            (Endpoint, Some("hook")) => format!("the hook of the automation {}", quoted(name)),
            (Endpoint, Some("repository")) => format!("the webhook of the repository {name}"),
            (User | Integration, _) => name.to_owned(),
            (Server, _) => "everything".to_owned(),
            (Key, _) => "the master key".to_owned(),
            (SingleSignOn, _) => format!("single sign-on through {name}"),
            (Message, _) => format!("an outgoing message of {name}"),
            (Setting, _) => format!("the setting {}", quoted(setting_title(self.id))),
            (Run, _) => match event {
                Some(event) => format!("the run of {} for {event}", quoted(name)),
                None => format!("a run of {}", quoted(name)),
            },
            (Decision, _) => {
                format!("{} for {}", event.unwrap_or_else(|| "an event".to_owned()), quoted(name))
            }
            (Team | Organization | Connection | GitHost, _) => format!("the {noun} {name}"),
            (ApiToken | Automation | CallbackEndpoint | Command | Delivery | Endpoint | Mailbox, _)
            | (Secret | Service | Trigger | WorkflowTemplate | Workspace, _) => {
                format!("the {noun} {}", quoted(name))
            }
        }
    }

    fn webhook(&self) -> String {
        format!("the webhook of the template {}", quoted(self.detail.names.get(self.id).unwrap_or(self.name)))
    }

    /// The thing whose secret the entry is about.
    fn signer(&self) -> String {
        if self.kind == AuditKind::WorkflowTemplate { self.webhook() } else { self.subject() }
    }

    fn fact(&self, key: &str) -> String {
        Wording::Plain.of(self.detail.latest(key), &self.detail.names)
    }

    fn was(&self, key: &str) -> String {
        Wording::Plain.of(self.detail.old(key), &self.detail.names)
    }

    fn count(&self, key: &str, noun: &str) -> String {
        counted(self.detail.latest(key).as_i64().unwrap_or(0), noun)
    }

    /// " for Payments", if the entry says whose the thing is.
    fn owner(&self, preposition: &str) -> String {
        let key = ["connectionId", "teamId", "organizationId"]
            .into_iter()
            .find(|key| self.detail.latest(key).is_string());
        key.map(|key| format!(" {preposition} {}", self.fact(key))).unwrap_or_default()
    }

    fn creation(&self) -> String {
        let (it, detail) = (self.subject(), self.detail);
        let budget = detail.latest("monthlyBudgetUsd");
        match self.kind {
            AuditKind::User if detail.latest("provider").is_string() => {
                format!("joined as {it} through {}", self.fact("provider"))
            }
            AuditKind::User if detail.latest("admin") == true => format!("added {it} as an admin"),
            AuditKind::User => format!("added {it} as a user"),
            AuditKind::SingleSignOn => format!("set up {it}"),
            AuditKind::Connection => format!("registered {it}{}", self.owner("for")),
            AuditKind::Team => format!("created {it}{}", self.owner("in")),
            AuditKind::Organization if !budget.is_null() => {
                format!(
                    "created {it} with a monthly budget of {}",
                    Wording::Dollars.of(budget, &detail.names)
                )
            }
            _ => format!("created {it}{}", self.owner("for")),
        }
    }

    fn removal(&self) -> String {
        match self.kind {
            AuditKind::ApiToken => format!("revoked {}", self.subject()),
            AuditKind::User => format!("removed the user {}", self.name),
            AuditKind::Connection | AuditKind::SingleSignOn => format!("removed {}", self.subject()),
            _ => format!("deleted {}{}", self.subject(), self.owner("of")),
        }
    }

    fn update(&self) -> String {
        let (it, changes) = (self.subject(), self.changes());
        let new = |key: &str| self.detail.new_value(key);
        let switch = new("enabled").as_bool().or(new("active").as_bool());
        let has_new_secret = new(REPLACED_SECRET) == true;
        match (changes.as_slice(), switch, new("admin").as_bool()) {
            ([], ..) => format!("saved {it} with the same settings"),
            ([_], Some(true), _) => format!("switched on {it}"),
            ([_], Some(false), _) => format!("switched off {it}"),
            ([_], _, Some(true)) => format!("made {it} an admin"),
            ([_], _, Some(false)) => format!("took the admin role from {it}"),
            ([_], ..) if has_new_secret => format!("replaced the secret of {it}"),
            ([only], ..) if new("name").is_string() => {
                let old_name = plain(self.detail.old("name"));
                let renamed = AuditedChange { name: &old_name, ..*self }.subject();
                let is_quoted = renamed.ends_with('”');
                format!("renamed {renamed} to {}", if is_quoted { only.after.as_str() } else { self.name })
            }
            ([only], ..) => format!("changed the {} of {it} {}", only.label, only.sides(MAX_VALUE_CHARS)),
            _ => {
                let named = changes.iter().take(MAX_NAMED_CHANGES);
                let named =
                    named.map(|change| format!("the {} {}", change.label, change.sides(MAX_VALUE_CHARS)));
                let more = changes.len().saturating_sub(MAX_NAMED_CHANGES);
                let rest = (more > 0).then(|| format!("and {}", counted(more as i64, "other setting")));
                format!("changed {it}: {}", Vec::from_iter(named.chain(rest)).join("; "))
            }
        }
    }

    fn membership(&self) -> String {
        let (email, role, team) = (self.fact("email"), self.fact("role").to_lowercase(), self.name);
        match (self.detail.before.get("role"), self.detail.after.get("role")) {
            (Some(Value::String(was)), _) => {
                format!("changed {email} from {} to {role} of {team}", was.to_lowercase())
            }
            (Some(_), _) => format!("added {email} to {team} as a {role}"),
            // The entry does not say whether they were in the team before.
            (None, Some(_)) => format!("made {email} a {role} of {team}"),
            (None, None) => format!("kept {email} as a {role} of {team}"),
        }
    }

    fn alert_destination(&self) -> String {
        let (team, label) = (self.name, self.detail.latest("label"));
        match (self.detail.old("label").as_str(), label.as_str()) {
            (Some(was), Some(label)) => {
                format!("changed where the alerts of {team} go from {was} to {label}")
            }
            (None, Some(label)) => format!("had the alerts of {team} sent to {label}"),
            (_, None) => format!("set again where the alerts of {team} go"),
        }
    }

    fn setting(&self) -> String {
        let (it, detail) = (self.subject(), self.detail);
        // The stored name is the key, " for " and the name of the scope.
        let scope = self.name.strip_prefix(self.id).unwrap_or_default();
        let setting = self.id.parse::<Setting>().ok();
        let is_prices = setting.is_some_and(|setting| setting.definition().shape == SettingType::Prices);
        let said =
            |value: &Value| if is_prices { Wording::Prices } else { Wording::Plain }.of(value, &detail.names);
        let unset = match setting.filter(|_| scope == " for everyone") {
            Some(setting) => format!("its default ({})", said(&setting.default_value())),
            None => "its inherited value".to_owned(),
        };
        let side = |value: &Value| if value.is_null() { unset.clone() } else { said(value) };
        match (detail.old("value"), detail.new_value("value")) {
            (Value::Null, Value::Null) => format!("left {it}{scope} as it was"),
            (old, new) => format!("changed {it}{scope} from {} to {}", side(old), side(new)),
        }
    }

    fn rotation(&self) -> Sentence {
        let it = self.signer();
        if self.detail.old("signed") == false {
            return format!("gave {it} a signing secret").into();
        }
        match self.old_secret_until() {
            Some(until) => {
                sentence!["rotated the secret of ", it, ", and let the old one work until ", until]
            }
            None => format!("rotated the secret of {it}").into(),
        }
    }

    /// When the secret that a rotation replaced stops working, if it goes on working at all.
    fn old_secret_until(&self) -> Option<Timestamp> {
        let (before, after) = (self.detail.old("previousSecrets"), self.detail.new_value("previousSecrets"));
        let is_added = |secret: &&Value| before.as_array().is_none_or(|earlier| !earlier.contains(secret));
        match after.as_array() {
            Some(secrets) => read(&secrets.iter().find(is_added)?["until"]).ok(),
            None => read(self.detail.new_value("previousSecretUntil")).ok(),
        }
    }

    fn outcome(&self) -> &'static str {
        match read(self.detail.latest("outcome")) {
            Ok(Outcome::Started) => "a run started",
            Ok(Outcome::Held) => "it was held",
            _ => "no run started",
        }
    }

    fn replay(&self) -> String {
        let (it, detail) = (self.subject(), self.detail);
        let started = Outcome::Started.as_str();
        match (detail.latest("outcomes").as_array(), detail.latest("decided").is_object()) {
            (Some(outcomes), _) => {
                let runs = outcomes.iter().filter(|outcome| **outcome == started).count();
                format!("replayed {it}, which started {}", runs_in_words(runs as i64))
            }
            (None, true) => {
                let runs = runs_in_words(detail.latest("decided")[started].as_i64().unwrap_or(0));
                format!("replayed {} for {it}, which started {runs}", counted(self.decided(), "event"))
            }
            (None, false) => format!("began to replay deliveries for {it}"),
        }
    }

    /// How many events were decided, whether the entry has one count or one for each outcome.
    fn decided(&self) -> i64 {
        let decided = self.detail.latest("decided");
        let by_outcome =
            decided.as_object().map(|counts| counts.values().filter_map(Value::as_i64).sum::<i64>());
        by_outcome.or(decided.as_i64()).unwrap_or(0)
    }

    fn work_done(&self) -> String {
        let number = |key: &str| self.detail.latest(key).as_i64().unwrap_or(0);
        let done = [
            (number("resumed") > 0).then(|| format!("resumed {}", self.count("resumed", "run"))),
            (self.decided() > 0).then(|| format!("decided {} again", counted(self.decided(), "event"))),
            (number("skipped") > 0).then(|| format!("skipped {}", number("skipped"))),
        ];
        let done = join_list(done.into_iter().flatten().collect(), "and");
        if done.is_empty() { "changed nothing".to_owned() } else { done }
    }
}

fn runs_in_words(runs: i64) -> String {
    if runs == 0 { "no run".to_owned() } else { counted(runs, "run") }
}

fn setting_title(key: &str) -> &str {
    match key.parse::<Setting>() {
        Ok(setting) => setting.definition().title,
        Err(_) => key,
    }
}
