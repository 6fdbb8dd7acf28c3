//! The files' JSON Schema, for editors. Reading a file checks its members against this, and the members of steps
//! and filters are asked of the types that read them, so it cannot drift from the format.

use serde::Deserializer;
use serde::de::{DeserializeOwned, Error, Visitor};
use serde_json::{Map, Value, json};

use super::lists::List;
use crate::domain::condition::Op;
use crate::domain::events::changes::Rule;
use crate::domain::events::{Format, Preset, hook};
use crate::domain::limits::{Mode, WhenLimited};
use crate::domain::mail::account::MailProvider;
use crate::domain::schedule::catch_up::CatchUp;
use crate::domain::settings::Setting;
use crate::domain::signature::{Encoding, SchemeName};
use crate::domain::sources::{self, SourceKind};
use crate::domain::steps::{self, StepKind};

type Shapes = Vec<(&'static str, Value)>;

fn typed(kind: &str, help: &str) -> Value {
    json!({ "type": kind, "description": help })
}

fn text(help: &str) -> Value {
    typed("string", help)
}

fn whole_number(help: &str) -> Value {
    typed("integer", help)
}

fn flag(help: &str) -> Value {
    typed("boolean", help)
}

fn optional(kind: &str, help: &str) -> Value {
    json!({ "type": [kind, "null"], "description": help })
}

fn texts(help: &str) -> Value {
    json!({ "type": "array", "items": { "type": "string" }, "description": help })
}

fn one_of(words: impl serde::Serialize, help: &str) -> Value {
    json!({ "enum": words, "description": help })
}

fn defined(name: &str) -> Value {
    json!({ "$ref": format!("#/definitions/{name}") })
}

fn list_of(items: Value) -> Value {
    json!({ "type": "array", "items": items })
}

fn mapping(shapes: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    json!({ "type": "object", "additionalProperties": false, "properties": Value::from_iter(shapes) })
}

/// The members that a struct takes, with nothing said of their values.
fn members_of<T: DeserializeOwned>() -> Shapes {
    struct Asking<'a>(&'a mut &'static [&'static str]);
    impl<'de> Deserializer<'de> for Asking<'_> {
        type Error = serde::de::value::Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
            Err(Error::custom("there is nothing to read"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &'static str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            *self.0 = fields;
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
            newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }
    let mut fields: &[&str] = &[];
    drop(T::deserialize(Asking(&mut fields)));
    fields.iter().map(|field| (*field, json!({}))).collect()
}

fn named() -> Shapes {
    vec![
        ("name", text("What other entries call it.")),
        ("renamedFrom", text("Its old name, so that it is renamed and not made anew.")),
    ]
}

fn ingress() -> Shapes {
    vec![
        ("ratePerMinute", whole_number("0 is no limit.")),
        ("maxBodyBytes", whole_number("The largest body it takes.")),
        ("allowedNetworks", texts("Addresses or CIDR ranges. Empty is everyone.")),
        ("keepBodies", flag("Whether the delivery log keeps bodies.")),
    ]
}

fn automation(own: Shapes) -> Shapes {
    let run_budget = [
        ("wallClockMinutes", optional("integer", "Time spent in steps.")),
        ("toolCalls", whole_number("Calls that a model may make.")),
        ("rowsTouched", whole_number("Rows that steps declare they write.")),
        ("externalWrites", whole_number("Messages, comments and requests that write.")),
        ("documentWrites", flag("Whether steps may write documents.")),
    ];
    let shared = vec![
        ("team", text("The team that owns it.")),
        ("repository", text("The repository that owns it, in place of a team.")),
        ("enabled", flag("By default true.")),
        ("condition", defined("condition")),
        ("template", text("The team's template of this name, or else the global one.")),
        ("globalTemplate", text("The global template of this name.")),
        ("inputs", typed("object", "Values for the template's options.")),
        ("actsOn", text("The repository that a team's automation acts on.")),
        ("cooldownMinutes", whole_number("No run for the same scope within this long of the last.")),
        ("maxRunsPerDay", optional("integer", "Runs in any 24 hours.")),
        ("oneAtATime", flag("No run for a scope while an earlier one is unfinished.")),
        ("whenLimited", one_of(WhenLimited::ALL, "What becomes of an event that a limit stands before.")),
        ("debounceSeconds", whole_number("Waits for this much quiet, and takes the last of a burst.")),
        (
            "disableAfterFailures",
            optional("integer", "Switches it off after this many failed runs in a row."),
        ),
        ("monthlyBudgetUsd", optional("number", "What its runs may cost in a UTC month.")),
        ("runBudget", mapping(run_budget)),
        ("mode", one_of(Mode::ALL, "An observing automation decides and starts nothing.")),
        ("expectEveryMinutes", optional("integer", "Alerts when nothing arrives for this long.")),
        ("hook", mapping(ingress())),
    ];
    [named(), own, shared].concat()
}

fn endpoint() -> Shapes {
    let pointer = |help: &str| json!({ "type": ["array", "string", "null"], "description": help });
    let proof = [
        ("kind", one_of(hook::ProofKind::ALL, "A MAC of the body, or the secret itself.")),
        ("in", one_of(hook::Part::ALL, "Where in the call it is.")),
        ("name", text("The header, the query parameter, or a pointer into the body.")),
    ];
    let hook = members_of::<hook::Hook>().into_iter().chain([("proofs", list_of(mapping(proof)))]);
    let own = vec![
        ("team", text("The team that owns it.")),
        ("enabled", flag("By default true.")),
        ("secret", defined("secret")),
        ("preset", one_of(Preset::ALL, "Fills in the scheme and the pointers for a known sender.")),
        ("scheme", one_of(SchemeName::ALL, "How calls prove themselves.")),
        ("signatureHeader", text("The header that carries the proof.")),
        ("signaturePrefix", text("What comes before the MAC, such as sha256=.")),
        ("signatureEncoding", one_of(Encoding::ALL, "How the MAC is written.")),
        ("format", one_of(Format::ALL, "What a body holds.")),
        ("typePointer", pointer("Where an event's type is.")),
        ("idPointer", pointer("What tells a redelivery from a new event.")),
        ("subjectPointer", pointer("What gets one run at most.")),
        ("scopePointer", pointer("What the cooldown counts over.")),
        ("timePointer", pointer("When it happened.")),
        ("itemsPointer", pointer("A list whose elements are each an event.")),
        ("tenantPointer", pointer("For changes: whose record it is.")),
        ("rules", list_of(mapping(members_of::<Rule>()))),
        ("hook", mapping(hook)),
    ];
    [named(), own, ingress()].concat()
}

fn shapes(list: List) -> Shapes {
    let team = ("team", text("The team that it belongs to."));
    let (teams, active) =
        (("teams", texts("The teams that it is granted to.")), ("active", flag("By default true.")));
    let own = match list {
        List::Organizations => {
            vec![("monthlyBudgetUsd", optional("number", "What its teams' runs may cost in a UTC month."))]
        }
        List::Teams => vec![("organization", text("By default the first.")), active],
        List::Settings => {
            return vec![
                ("key", one_of(Setting::ALL, "The setting.")),
                ("value", json!({})),
                ("team", text("Sets it for this team only.")),
                ("organization", text("Sets it for this organization only.")),
            ];
        }
        List::Secrets => {
            let (name, origin) =
                (text("Steps read it as {{secrets.NAME}}."), text("The only place it is sent."));
            return vec![("name", name), team, ("origin", origin), ("value", defined("secret"))];
        }
        List::Repositories => {
            let shared = ("sharedWith", texts("Other teams that may read it and act on it."));
            let own =
                vec![("url", text("Its address.")), team, shared, active, ("secret", defined("secret"))];
            return [own, ingress()].concat();
        }
        List::Workspaces => return vec![("name", text("Also its directory's name."))],
        List::Commands => vec![
            teams,
            ("argv", texts("The program and its arguments, taken literally.")),
            ("env", json!({ "type": "object", "additionalProperties": { "type": "string" } })),
            ("secrets", json!({ "type": "object", "additionalProperties": defined("secret") })),
            (
                "mounts",
                list_of(mapping([("path", text("Absolute.")), ("writable", flag("By default false."))])),
            ),
            ("network", flag("Whether its sandbox has a network.")),
            ("timeoutSeconds", whole_number("It is killed after this long.")),
            ("maxOutputBytes", whole_number("How much of its output is kept.")),
            ("repeatable", flag("Whether running it twice does no harm.")),
            ("unsandboxed", flag("Runs it with all that the server's user may do.")),
            ("maxCostUsd", optional("number", "Reserved before each run.")),
            ("costPointer", optional("string", "Where its JSON output says what it cost.")),
        ],
        List::Services => vec![
            team,
            ("default", flag("Whether it is the one for triggers that name none.")),
            ("allowedWorkspaces", texts("Those that its triggers may use.")),
            ("maxConcurrentJobs", optional("integer", "Its quota of unfinished runs.")),
        ],
        List::Mailboxes => vec![
            teams,
            ("provider", one_of(MailProvider::ALL, "Where it is.")),
            ("secret", defined("secret")),
            ("host", text("IMAP: the server.")),
            ("port", whole_number("IMAP: its port.")),
            ("security", text("IMAP: how the connection is encrypted.")),
            ("username", text("IMAP: who signs in.")),
            ("folder", text("IMAP and Outlook: the folder to read.")),
            ("clientId", text("Gmail and Outlook: the OAuth client.")),
            ("tenant", text("Outlook: the directory.")),
            ("authorizeUrl", text("In place of the service's own.")),
            ("tokenUrl", text("In place of the service's own.")),
            ("apiUrl", text("In place of the service's own.")),
        ],
        List::Templates => vec![
            ("team", text("Without one it is global.")),
            ("description", text("Shown where it is chosen.")),
            active,
            ("inputSchema", optional("object", "A JSON Schema of its inputs.")),
            ("steps", defined("steps")),
        ],
        List::Endpoints => return endpoint(),
        List::Automations => {
            let signing =
                [("secret", defined("secret")), ("signatureRequired", flag("For a template webhook."))];
            return automation(vec![
                ("source", one_of(SourceKind::ALL, "What it listens to.")),
                ("filters", optional("object", "The source's own.")),
                ("when", list_of(defined("when"))),
                ("repositoryPatterns", texts("Which of its team's repositories it listens to.")),
                ("service", text("A trigger's. Without one, the team's default.")),
                ("workspace", text("A trigger's.")),
                ("prompt", text("A trigger's. It becomes the input description.")),
                ("endpoint", mapping(signing.into_iter().chain(ingress()))),
            ]);
        }
        List::Schedules => {
            return automation(vec![
                ("cron", text("Minute, hour, day of the month, month, day of the week.")),
                ("runAt", json!({ "description": "One instant, in place of cron." })),
                ("timezone", text("By default UTC.")),
                ("catchUp", one_of(CatchUp::ALL, "What becomes of slots that were missed.")),
            ]);
        }
    };
    [named(), own].concat()
}

/// The schema of each member that an entry of this list may have.
pub fn members(list: List) -> Map<String, Value> {
    shapes(list).into_iter().map(|(key, shape)| (key.to_owned(), shape)).collect()
}

fn required(list: List) -> &'static [&'static str] {
    match list {
        List::Settings => &["key", "value"],
        List::Secrets => &["name", "team", "origin"],
        List::Repositories => &["url", "team"],
        List::Commands => &["name", "argv"],
        List::Services | List::Endpoints => &["name", "team"],
        List::Mailboxes => &["name", "provider"],
        List::Templates => &["name", "steps"],
        _ => &["name"],
    }
}

fn filters(source: SourceKind) -> Value {
    let descriptor = source.descriptor();
    let members = match source {
        SourceKind::DataChange => members_of::<sources::data_change::Filters>(),
        SourceKind::Schedule => members_of::<sources::schedule::Filters>(),
        _ => {
            descriptor.filters.iter().map(|field| (field.key, json!({ "description": field.help }))).collect()
        }
    };
    let named = members.into_iter().map(|(key, shape)| match key {
        "endpointId" => ("endpoint", text("The name of one of the team's endpoints.")),
        "mailboxId" => ("mailbox", text("The name of a mailbox that the team is granted.")),
        _ => (key, shape),
    });
    json!({ "additionalProperties": false, "properties": Value::from_iter(named) })
}

fn step(kind: StepKind) -> Shapes {
    let path = [("name", text("Its label.")), ("if", defined("condition")), ("steps", defined("steps"))];
    match kind {
        StepKind::Note => members_of::<steps::Note>(),
        StepKind::Http => members_of::<steps::Http>(),
        StepKind::Command => members_of::<steps::Command>(),
        StepKind::Ai => [members_of::<steps::Ai>(), vec![("tools", defined("steps"))]].concat(),
        StepKind::Email => members_of::<steps::Email>(),
        StepKind::SlackMessage => members_of::<steps::SlackMessage>(),
        StepKind::Checkout => members_of::<steps::Checkout>(),
        StepKind::Publish => members_of::<steps::Publish>(),
        StepKind::Comment => members_of::<steps::Comment>(),
        StepKind::Dispatch => members_of::<steps::Dispatch>(),
        StepKind::Logs => members_of::<steps::Logs>(),
        StepKind::Issue => members_of::<steps::Issue>(),
        StepKind::Threads => members_of::<steps::Threads>(),
        StepKind::AwaitMerge => members_of::<steps::AwaitMerge>(),
        StepKind::JiraIssue => members_of::<steps::JiraIssue>(),
        StepKind::JiraComment => members_of::<steps::JiraComment>(),
        StepKind::JiraTransition => members_of::<steps::JiraTransition>(),
        StepKind::Paths => vec![("paths", list_of(mapping(path)))],
        StepKind::Wait => members_of::<steps::Wait>(),
        StepKind::Approval => members_of::<steps::Approval>(),
        StepKind::TemporalWorkflow => members_of::<steps::TemporalWorkflow>(),
    }
}

fn case(key: &str, word: &str, then: Value) -> Value {
    json!({ "if": { "required": [key], "properties": { key: { "const": word } } }, "then": then })
}

fn definitions() -> Value {
    let shared = [
        ("id", json!({})),
        ("kind", json!({})),
        ("if", defined("condition")),
        ("produces", mapping(members_of::<steps::Produces>())),
        ("description", text("Of a tool, for the model.")),
        ("arguments", typed("object", "Of a tool: each one's name and meaning.")),
    ];
    let kinds = StepKind::ALL
        .iter()
        .map(|&kind| case("kind", kind.as_str(), mapping(shared.iter().cloned().chain(step(kind)))));
    let sources = SourceKind::ALL.iter().map(|&source| {
        case("source", source.as_str(), json!({ "properties": { "filters": filters(source) } }))
    });
    let conditions = list_of(defined("condition"));
    json!({
        "secret": {
            "type": "object",
            "required": ["env"],
            "additionalProperties": false,
            "properties": { "env": text("The environment variable that holds the secret when the file is applied.") },
        },
        "filtered": { "allOf": Vec::from_iter(sources) },
        "when": {
            "type": "object",
            "required": ["source"],
            "additionalProperties": false,
            "properties": { "source": one_of(SourceKind::ALL, "What it listens to."), "filters": {} },
            "allOf": [defined("filtered")],
        },
        "condition": {
            "type": ["object", "array", "null"],
            "items": defined("condition"),
            "properties": {
                "and": conditions,
                "or": conditions,
                "path": text("Such as branch or payload.issue.title."),
                "pointer": text("A JSON Pointer into the payload, in place of path."),
                "op": one_of(Op::ALL, "How it compares."),
                "value": {},
            },
        },
        "steps": list_of(json!({
            "type": "object",
            "required": ["id", "kind"],
            "properties": { "id": text("What later steps call it."), "kind": one_of(StepKind::ALL, "What it does.") },
            "allOf": Vec::from_iter(kinds),
        })),
    })
}

pub fn whole() -> Value {
    let lists = List::ALL.iter().map(|&list| {
        let mut entry = mapping(shapes(list));
        entry["required"] = json!(required(list));
        if list == List::Automations {
            entry["allOf"] = json!([defined("filtered")]);
        }
        (list.as_str(), json!({ "type": ["array", "null"], "items": entry }))
    });
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Sluicegate configuration",
        "type": ["object", "null"],
        "properties": Value::from_iter(lists),
        "patternProperties": { "^x-": {} },
        "additionalProperties": false,
        "definitions": definitions(),
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::domain::events::SpecFields;
    use crate::domain::mail::account::{Hosted, Imap};
    use crate::domain::runs::RunBudget;
    use crate::domain::sources::When;
    use crate::manage::automations::AutomationDraft;
    use crate::manage::commands::CommandDraft;
    use crate::manage::endpoints::IngressChange;
    use crate::manage::services::ServiceDraft;
    use crate::manage::templates::TemplateDraft;

    #[test]
    fn whatever_the_api_takes_a_file_can_say() {
        let automation = members(List::Automations);
        let budget = automation["runBudget"]["properties"].as_object().unwrap().clone();
        for (known, taken) in [
            (automation, members_of::<AutomationDraft>()),
            (budget, members_of::<RunBudget>()),
            (members(List::Templates), members_of::<TemplateDraft>()),
            (members(List::Commands), members_of::<CommandDraft>()),
            (members(List::Services), members_of::<ServiceDraft>()),
            (members(List::Endpoints), [members_of::<SpecFields>(), members_of::<IngressChange>()].concat()),
            (members(List::Mailboxes), [members_of::<Imap>(), members_of::<Hosted>()].concat()),
        ] {
            assert!(!taken.is_empty());
            for (key, _) in taken {
                let is_by_name = key.ends_with("Id") || key.ends_with("Ids");
                assert!(known.contains_key(key) || is_by_name || key == "version", "{key}");
            }
        }
    }

    #[test]
    fn each_source_has_the_filters_that_it_reads() {
        for &source in SourceKind::ALL {
            let refusal = When::accept(source, &json!({ "unknown": 1 })).unwrap_err().message;
            let read = refusal.split('`').skip(3).step_by(2).map(|key| key.replace("endpointId", "endpoint"));
            let read: BTreeSet<String> = read.map(|key| key.replace("mailboxId", "mailbox")).collect();
            let listed = filters(source)["properties"].as_object().unwrap().keys().cloned().collect();
            assert_eq!(read, listed, "{source}");
        }
    }
}
