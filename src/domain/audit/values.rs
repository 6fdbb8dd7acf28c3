//! Stored values as people say them: dollars, durations and sizes, with names for ids and no JSON.

use serde_json::Value;

use super::Names;
use crate::domain::condition::Condition;
use crate::domain::invalid::read;
use crate::domain::money::Usd;
use crate::domain::prices::Prices;
use crate::domain::sources::Whens;
use crate::domain::text::{counted, join_list, plain};
use crate::domain::time::span_in_words;

pub(super) const NONE: &str = "none";

/// How a member's value is put into words.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Wording {
    Plain,
    /// People's own text, in quotation marks.
    Quoted,
    Dollars,
    Seconds,
    Minutes,
    Bytes,
    Megabytes,
    CommandLine,
    Whens,
    Condition,
    Prices,
    /// A user's teams, each with the role held in it.
    Roles,
    /// The rules that name data changes, or those that give groups their roles.
    Rules,
    /// A list of objects that have names.
    Named,
    /// An object whose members' names are people's own.
    Pairs,
}

impl Wording {
    /// A value that does not have the expected shape, as an old one may not, is worded plainly.
    pub(super) fn of(self, value: &Value, names: &Names) -> String {
        let special = if is_nothing(value) { None } else { self.special(value, names) };
        special.unwrap_or_else(|| in_words(value, names))
    }

    fn special(self, value: &Value, names: &Names) -> Option<String> {
        let each = |word: &dyn Fn(&Value) -> String| Some(listed(value.as_array()?.iter().map(word)));
        let span = |seconds: u64| if seconds == 0 { NONE.to_owned() } else { span_in_words(seconds) };
        match self {
            Self::Plain => None,
            Self::Quoted => Some(quoted(&names.in_words(value.as_str()?))),
            Self::Dollars => read::<Usd>(value).ok().map(|amount| amount.to_string()),
            Self::Seconds => value.as_u64().map(span),
            Self::Minutes => Some(span(value.as_u64()?.saturating_mul(60))),
            Self::Bytes => value.as_u64().map(size),
            Self::Megabytes => Some(size(value.as_u64()?.saturating_mul(1 << 20))),
            Self::CommandLine => Some(quoted(&Vec::from_iter(value.as_array()?.iter().map(plain)).join(" "))),
            Self::Whens => whens(value, names),
            Self::Condition => {
                Condition::try_from(value.clone()).ok().map(|condition| quoted(&condition.describe()))
            }
            Self::Prices => {
                let prices = read::<Prices>(value).ok()?.into_iter();
                Some(listed(prices.map(|(model, price)| {
                    let cache = [(price.cache_read, "cache read"), (price.cache_write, "cache write")];
                    let cache =
                        cache.into_iter().filter_map(|(rate, name)| Some(format!("{name} {}", rate?)));
                    let cache = cache.collect::<Vec<_>>().join(", ");
                    let cache = if cache.is_empty() { cache } else { format!(" ({cache})") };
                    format!("{model} at {} in and {} out{cache}", price.input, price.output)
                })))
            }
            Self::Roles => {
                each(&|team| format!("{} of {}", plain(&team["role"]).to_lowercase(), plain(&team["name"])))
            }
            Self::Rules => {
                let count = counted(value.as_array()?.len() as i64, "rule");
                Some(format!("{count} ({})", each(&|rule| rule_in_words(rule, names))?))
            }
            Self::Named => each(&|item| plain(&item["name"])),
            Self::Pairs => {
                let pair =
                    |(name, value): (&String, &Value)| format!("{name} = {}", Self::Quoted.of(value, names));
                Some(listed(value.as_object()?.iter().map(pair)))
            }
        }
    }
}

pub(super) fn is_nothing(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.values().all(Value::is_null),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

pub(super) fn quoted(text: &str) -> String {
    format!("“{text}”")
}

/// `maxBodyBytes` as "max body bytes", and `teamId` as "team".
pub(super) fn key_in_words(key: &str) -> String {
    let mut words = String::new();
    for character in key.strip_suffix("Id").unwrap_or(key).chars() {
        words.extend(character.is_uppercase().then_some(' '));
        words.extend(character.to_lowercase());
    }
    words.trim_start().to_owned()
}

fn listed(items: impl Iterator<Item = String>) -> String {
    join_list(items.collect(), "and")
}

fn in_words(value: &Value, names: &Names) -> String {
    let nested = |value: &Value| match value {
        Value::Object(_) => format!("({})", in_words(value, names)),
        _ => in_words(value, names),
    };
    match value {
        _ if is_nothing(value) => NONE.to_owned(),
        Value::Bool(is_on) => if *is_on { "on" } else { "off" }.to_owned(),
        Value::String(text) => names.in_words(text),
        Value::Array(items) => listed(items.iter().map(nested)),
        Value::Object(members) => {
            let present = members.iter().filter(|(_, value)| !is_nothing(value));
            Vec::from_iter(present.map(|(key, value)| format!("{} {}", key_in_words(key), nested(value))))
                .join(", ")
        }
        Value::Null | Value::Number(_) => plain(value),
    }
}

fn rule_in_words(rule: &Value, names: &Names) -> String {
    let (group, role) = (plain(&rule["group"]), plain(&rule["role"]).to_lowercase());
    match (rule["event"].as_str(), rule["teamId"].as_str()) {
        (Some(event), _) => event.to_owned(),
        _ if group.is_empty() => "one that ignores changes".to_owned(),
        (None, Some(team)) => format!("{group} as {role} of {}", names.in_words(team)),
        (None, None) => format!("{group} as {role}"),
    }
}

fn size(bytes: u64) -> String {
    let units = [(1 << 20, "MiB"), (1 << 10, "KiB")];
    let whole = units.into_iter().find(|(size, _)| bytes > 0 && bytes.is_multiple_of(*size));
    let (size, unit) = whole.unwrap_or((1, "bytes"));
    format!("{} {unit}", bytes / size)
}

fn whens(value: &Value, names: &Names) -> Option<String> {
    let Whens(whens) = Whens::from(value.as_array()?.clone());
    let described = whens.iter().map(|when| {
        let filters = when.filters();
        let origin =
            |key: &str, word: &str| Some(format!(" {word} {}", names.in_words(filters[key].as_str()?)));
        when.describe(&origin("endpointId", "from").or_else(|| origin("mailboxId", "in")).unwrap_or_default())
    });
    let described = Vec::from_iter(described).join(", or ");
    (!described.is_empty()).then(|| quoted(&format!("when {described}")))
}
