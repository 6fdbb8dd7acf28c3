//! A caller's request to be told how its run went.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::http::plain_url;
use super::ids::CallbackEndpointId;
use super::invalid::{Invalid, read};
use super::string_enum::string_enum;

const MAX_CONTEXT_BYTES: usize = 4096;

string_enum! {
    CallbackEvent {
        WaitingForHuman = "run.waiting_for_human",
        Completed = "run.completed",
    }
}

/// The member `callback` of a call, as it was sent.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CallbackRequest {
    pub url: Option<String>,
    pub endpoint_id: Option<CallbackEndpointId>,
    #[serde(default)]
    pub context: Value,
}

impl CallbackRequest {
    pub fn accept(value: &Value) -> Result<Self, Invalid> {
        let asked: Self = read(value)?;
        if asked.url.is_some() == asked.endpoint_id.is_some() {
            return Err(Invalid::new("", "must have either url or endpointId"));
        }
        if asked.context.to_string().len() > MAX_CONTEXT_BYTES {
            return Err(Invalid::new("context", format!("must be at most {MAX_CONTEXT_BYTES} bytes")));
        }
        Ok(asked)
    }
}

/// Where a run reports its result, as stored with the run.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Callback {
    pub endpoint_id: CallbackEndpointId,
    pub url: String,
    pub context: Value,
    pub launched_by: Value,
}

/// Validates a URL that the server is to call.
pub fn address(field: &str, typed: &str) -> Result<Url, Invalid> {
    let refusal = || Invalid::new(field, "must start with http:// or https://, and have no user name");
    plain_url(typed).ok_or_else(refusal)
}

/// Whether `asked` has the registered origin, and a path that is the registered one or below it.
pub fn is_under(registered: &str, asked: &Url) -> bool {
    let Ok(registered) = Url::parse(registered) else { return false };
    let below = asked.path().strip_prefix(registered.path().trim_end_matches('/'));
    // A receiver that decodes these before it routes could be led out of the prefix.
    let hides_a_slash =
        |rest: &str| ["%2f", "%5c"].iter().any(|code| rest.to_ascii_lowercase().contains(code));
    registered.origin() == asked.origin()
        && below.is_some_and(|rest| rest.is_empty() || (rest.starts_with('/') && !hides_a_slash(rest)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_covers_whole_segments_of_its_own_origin() {
        let under = |asked| is_under("https://example.com/hooks/", &address("url", asked).unwrap());
        for asked in ["https://example.com/hooks", " HTTPS://Example.com:443/hooks/a?b=c"] {
            assert!(under(asked), "{asked}");
        }
        for asked in [
            "https://example.com/hooks-admin",
            "https://example.com/hooks/../admin",
            "https://example.com/hooks/..%2Fadmin",
            "https://example.com:8443/hooks",
            "http://example.com/hooks",
        ] {
            assert!(!under(asked), "{asked}");
        }
    }
}
