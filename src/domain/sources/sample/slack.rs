//! Slack's slash commands and Events API callbacks.

use serde_json::json;

use super::{Specimen, Surroundings, Typed};
use crate::domain::invalid::Invalid;

pub(super) fn sample(around: &Surroundings<'_>, typed: &mut Typed<'_>) -> Result<Specimen, Invalid> {
    let filter = |name: &str| around.filters[name].as_str().unwrap_or_default();
    let kind = typed.choice("type", "Kind", &["command", "event"], filter("type"));
    let name = typed.field("name", "Command or event", filter("name"));
    let (text, user) = (typed.free("text", "Text", "hello"), typed.free("user", "User", "someone"));
    let (channel, id) = (typed.free("channel", "Channel", "general"), typed.text("id", "sample"));
    let from_bot = typed.flag("fromBot")?;
    let body = match kind.as_str() {
        "command" => json!({
            "command": format!("/{}", name.trim_start_matches('/')),
            "text": text,
            "user_name": user.trim_start_matches('@'),
            "channel_name": channel.trim_start_matches('#'),
            "trigger_id": id,
        }),
        "event" => {
            let mut event = json!({ "type": name, "text": text, "user": user, "channel": channel });
            if from_bot {
                event["bot_id"] = typed.made_up("B1", "B2").into();
            }
            json!({ "type": "event_callback", "event_id": id, "event": event })
        }
        _ => return Err(Invalid::new("type", "must be command or event")),
    };
    Ok(Specimen::posted(&[], body))
}
