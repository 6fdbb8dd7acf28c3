//! A slash command or an Events API callback, sent to a trigger.

use super::prelude::*;
use super::summaries::mark;
use crate::domain::pattern::typed;
use crate::domain::validate;

string_enum! {
    SlackRequestKind {
        Command = "command",
        Event = "event",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filters {
    #[serde(rename = "type")]
    pub(super) kind: SlackRequestKind,
    pub(super) name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Facts {
    #[serde(rename = "type")]
    pub kind: SlackRequestKind,
    name: String,
    id: String,
    user: Option<String>,
    channel: Option<String>,
    ts: Option<String>,
    from_bot: bool,
}

impl Facts {
    /// Reads a command or a callback, or says why the call is neither.
    pub fn read(payload: &Value, body_digest: &str) -> Result<Self, String> {
        let first = |pointers: &[&str]| pointers.iter().find_map(|pointer| fact(payload, pointer));
        let (kind, name) = match (fact(payload, "/command"), fact(payload, "/event/type")) {
            (Some(command), _) => (SlackRequestKind::Command, command),
            (None, Some(event)) => (SlackRequestKind::Event, event),
            (None, None) => {
                let sent = fact(payload, "/type").unwrap_or_else(|| "call".to_owned());
                return Err(format!("Slack's {sent} carries neither a command nor an event."));
            }
        };
        let user = first(&["/user_name", "/user_id", "/event/user", "/event/message/user"]);
        let is_own_bot = |grant: &Value| {
            grant["is_bot"] == true && user.is_some() && grant["user_id"].as_str() == user.as_deref()
        };
        let from_bot = first(&["/event/bot_id", "/event/message/bot_id"]).is_some()
            || payload["event"]["subtype"] == "bot_message"
            || payload["authorizations"].as_array().is_some_and(|grants| grants.iter().any(is_own_bot));
        Ok(Self {
            id: first(&["/event_id", "/trigger_id"]).unwrap_or_else(|| body_digest.to_owned()),
            channel: first(&["/channel_name", "/channel_id", "/event/channel", "/event/item/channel"]),
            ts: fact(payload, "/event/ts"),
            kind,
            name,
            user,
            from_bot,
        })
    }
}

const KIND: Field =
    Field::new("type", "Listen for", FieldKind::OneOf(&["command", "event"])).initial("command");
const NAME: Field = Field::new("name", "Command or event", FieldKind::Text)
    .help("A slash command such as /deploy, or an event such as app_mention.");

pub struct SlackTrigger;

impl Source for SlackTrigger {
    type Filters = Filters;
    type Facts = Facts;

    const DESCRIPTOR: Descriptor =
        Descriptor { filters: &[KIND, NAME], ..Descriptor::new("Slack trigger", Channel::Paired) };

    fn tidy(filters: &mut Filters) -> Result<(), Invalid> {
        let name = validate::name("name", typed::unquoted(&filters.name))?.to_lowercase();
        if name.contains([',', ';', '|', '*']) {
            return Err(Invalid::new("name", "must be one command or event; make a trigger for each"));
        }
        if name.contains(' ') {
            return Err(Invalid::new("name", "must be one word, without the command's arguments"));
        }
        filters.name = match filters.kind {
            SlackRequestKind::Command => format!("/{}", name.trim_start_matches('/')),
            SlackRequestKind::Event if name.starts_with('/') => {
                return Err(Invalid::new("type", format!("{name} is a command, not an event")));
            }
            SlackRequestKind::Event => name,
        };
        Ok(())
    }

    fn describe(filters: &Filters, _origin: &str) -> String {
        match filters.kind {
            SlackRequestKind::Command => format!("someone types {} in Slack", filters.name),
            SlackRequestKind::Event => format!("Slack sends {}", filters.name),
        }
    }

    fn other_kind(filters: &Filters, facts: &Facts) -> Option<String> {
        (filters.kind != facts.kind || filters.name != facts.name.to_lowercase()).then(|| facts.name.clone())
    }

    fn check(filters: &Filters, facts: &Facts, _scope: &Scope<'_>) -> Vec<Clause> {
        let same = filters.kind == facts.kind && filters.name == facts.name.to_lowercase();
        vec![Clause::new(
            filters.kind.as_str(),
            &filters.name,
            format!("{} {}", facts.kind, facts.name),
            same,
        )]
    }

    fn samples(filters: &Filters) -> Vec<(Facts, Value)> {
        let payload = match filters.kind {
            SlackRequestKind::Command => {
                json!({ "command": filters.name, "text": "hello", "user_name": "name", "channel_name": "general" })
            }
            SlackRequestKind::Event => json!({
                "type": "event_callback",
                "event": { "type": filters.name, "text": "hello", "user": "U0000000000", "channel": "C0000000000" },
            }),
        };
        Vec::from_iter(Facts::read(&payload, "").ok().map(|facts| (facts, payload)))
    }

    fn ignored(facts: &Facts) -> Option<String> {
        facts.from_bot.then(|| "A bot wrote the message; answering bots is how loops start.".to_owned())
    }

    fn requirements(_filters: &Filters, facts: &Facts) -> Requirements {
        Requirements { sender_retries: facts.kind == SlackRequestKind::Event, ..Requirements::default() }
    }

    fn keys(facts: &Facts) -> OccurrenceKeys {
        let message =
            facts.channel.as_ref().zip(facts.ts.as_ref()).map(|(channel, ts)| format!("{channel}/{ts}"));
        OccurrenceKeys {
            identity: Some(facts.id.clone()),
            subject: message.map(|key| NamedId::new("message", key)),
            ..OccurrenceKeys::default()
        }
    }

    fn summary(facts: &Facts) -> String {
        let part = |word, value: &Option<String>| {
            value.as_ref().map(|value| format!(" {word} {value}")).unwrap_or_default()
        };
        let (from, place) = (part("from", &facts.user), part("in", &facts.channel));
        format!("{}{from}{place} ({})", facts.name, mark(&facts.id))
    }

    fn placeholder_keys(facts: &Facts, payload: &Value) -> Inputs {
        let named = |kind| if facts.kind == kind { facts.name.as_str() } else { "" };
        let text = ["/text", "/event/text", "/event/message/text"]
            .into_iter()
            .find_map(|pointer| payload.pointer(pointer));
        members(json!({
            "user_name": facts.user, "channel_name": facts.channel, "command": named(SlackRequestKind::Command), "text": text,
            "event_type": named(SlackRequestKind::Event), "event": facts.name, "actor": facts.user,
        }))
    }

    fn run_request(_filters: &Filters, facts: &Facts, _payload: &Value) -> RunRequest {
        RunRequest::unnamed("slack", Self::summary(facts))
    }
}
