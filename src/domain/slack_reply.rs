//! Replies to a Slack command: the credentials in Slack's calls, where a reply may go, and the message.

use std::time::Duration;

use serde_json::{Map, Value, json};
use url::Url;

use super::hook_secrets::{HookSecrets, is_stand_in};
use super::http::{BaseUrl, plain_url};
use super::secret::Secret;
use super::text::{clip, digest, plain};

/// Slack takes this many replies to a command, for this long.
pub const MAX_REPLIES: i32 = 5;
pub const REPLY_WINDOW: Duration = Duration::from_mins(30);
/// Slack cuts a longer text.
const MAX_TEXT_CHARS: usize = 40_000;
const ORIGINS: [&str; 2] = ["https://hooks.slack.com", "https://hooks.slack-gov.com"];
/// The members that let whoever holds them write to Slack. Slack puts them at several depths.
const CREDENTIALS: [&str; 4] = ["response_url", "response_urls", "bot_access_token", "interactivity"];
/// How the places of the credentials among them end, apart from those of reply addresses.
const OTHER_CREDENTIALS: [&str; 3] = ["/bot_access_token", "/interactivity_pointer", "/interactor/secret"];

/// The address at which Slack takes the replies to this call.
pub fn reply_url(payload: &Value) -> Option<Secret> {
    payload["response_url"].as_str().map(str::trim).filter(|url| !url.is_empty()).map(Secret::new)
}

/// A call from Slack without its verification token and what else is a credential.
pub fn without_credentials(payload: &Value) -> Value {
    fn strip(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(strip),
            Value::Object(members) => {
                members.retain(|name, _| !CREDENTIALS.contains(&name.as_str()));
                members.values_mut().for_each(strip);
            }
            _ => {}
        }
    }
    let mut kept = payload.clone();
    strip(&mut kept);
    if let Some(members) = kept.as_object_mut() {
        members.shift_remove("token");
    }
    kept
}

/// Puts a stand-in in the place of each credential of a call from Slack, and returns the credentials.
pub fn take_credentials(payload: &mut Value) -> HookSecrets {
    fn take(value: &mut Value, place: &str, taken: &mut HookSecrets) {
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    take(item, &format!("{place}/{index}"), taken);
                }
            }
            Value::Object(members) => {
                for (name, member) in members {
                    take(member, &format!("{place}/{name}"), taken);
                }
            }
            // It differs for each call, so an endpoint may tell its events apart by it.
            Value::String(url) if place.ends_with("/response_url") => {
                let place = format!("{place} {:.12}", digest(url.as_str()));
                taken.take_from(value, place, true);
            }
            _ if place == "/token" || OTHER_CREDENTIALS.iter().any(|ending| place.ends_with(ending)) => {
                taken.take_from(value, place.to_owned(), true);
            }
            _ => {}
        }
    }
    let mut taken = HookSecrets::default();
    take(payload, "", &mut taken);
    taken
}

/// Whether one of a run's inputs is the stand-in for a reply address.
pub fn has_sealed_url(inputs: &Value) -> bool {
    let mut texts = inputs.as_object().into_iter().flat_map(Map::values).filter_map(Value::as_str);
    texts.any(|text| is_stand_in(text) && text.contains("/response_url "))
}

/// The address, if it is at Slack or at the origin that an admin has given the Slack integration.
pub fn checked_url(url: &Secret, configured: Option<&BaseUrl>) -> Option<Url> {
    let url = plain_url(url.expose())?;
    let is_configured = configured
        .and_then(|base| plain_url(base.as_str()))
        .is_some_and(|base| base.origin() == url.origin());
    (is_configured || ORIGINS.contains(&url.origin().ascii_serialization().as_str())).then_some(url)
}

/// The message for a body whose values have been escaped, or `None` if it says nothing.
pub fn message(body: Value, in_channel: bool) -> Option<Value> {
    let is_message = |members: &Map<String, Value>| {
        ["text", "blocks", "attachments"].iter().any(|name| members.contains_key(*name))
    };
    let mut message = match body {
        Value::Object(members) if is_message(&members) => Value::Object(members),
        Value::Object(_) | Value::Array(_) => json!({ "text": format!("```\n{body:#}\n```") }),
        text => json!({ "text": text }),
    };
    if let Some(text) = message.get_mut("text") {
        *text = clip(&plain(text), MAX_TEXT_CHARS).into();
    }
    if plain(&message["text"]).trim().is_empty()
        && message["blocks"].is_null()
        && message["attachments"].is_null()
    {
        return None;
    }
    if in_channel || message["response_type"].is_null() {
        message["response_type"] = if in_channel { "in_channel" } else { "ephemeral" }.into();
    }
    keep_verbatim(&mut message);
    Some(message)
}

/// Without `verbatim`, Slack turns a bare `@channel` in a block into a mention.
fn keep_verbatim(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(keep_verbatim),
        Value::Object(members) => {
            if members.get("type").is_some_and(|kind| kind == "mrkdwn") {
                members.entry("verbatim").or_insert(true.into());
            }
            members.values_mut().for_each(keep_verbatim);
        }
        _ => {}
    }
}
