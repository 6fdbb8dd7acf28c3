//! Slack's Web API, with a bot token.

use super::http;
use super::prelude::*;
use super::service::{ServiceRequest, ServiceResponse};
use crate::domain::integration::SlackApi;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PostedMessage {
    /// The channel's id, even when it was given by name.
    pub channel: String,
    pub ts: String,
}

/// `text` is sent as it is, so the caller escapes what strangers wrote.
pub async fn post(
    api: &SlackApi,
    token: &Secret,
    channel: &str,
    text: &str,
    thread_ts: Option<&str>,
) -> ClientResult<PostedMessage> {
    let mut message = json!({ "channel": channel, "text": text });
    if let Some(thread_ts) = thread_ts {
        message["thread_ts"] = thread_ts.into();
    }
    let body = call(api, token, "chat.postMessage", &message).await?;
    match (body["channel"].as_str(), body["ts"].as_str()) {
        (Some(channel), Some(ts)) => Ok(PostedMessage { channel: channel.to_owned(), ts: ts.to_owned() }),
        _ => Err(ClientError::unknown(
            "Slack accepted the message but did not say where it went. Look in the channel.",
        )),
    }
}

/// Asks whose token this is, and posts nothing.
pub async fn test(api: &SlackApi, token: &Secret) -> ClientResult<String> {
    let body = call(api, token, "auth.test", &json!({})).await?;
    let [user, team] =
        ["user", "team"].map(|member| quote(body[member].as_str().unwrap_or("?"), Some(token)));
    Ok(format!("Slack accepts the token as {user} in the workspace {team}."))
}

async fn call(api: &SlackApi, token: &Secret, method: &str, arguments: &Value) -> ClientResult<Value> {
    let call = ServiceRequest::new("Slack", &format!("{}/{method}", api.base_url.as_str()), Some(arguments))?;
    let answer = call.credential("authorization", "Bearer ", Some(token))?.send(http::TIMEOUT).await?;
    if answer.body["ok"] == true {
        return Ok(answer.body);
    }
    Err(refusal(&answer, token, &quote(arguments["channel"].as_str().unwrap_or_default(), None)))
}

/// Slack reports most failures with status 200, so the body's code counts for more than the status.
fn refusal(answer: &ServiceResponse, token: &Secret, channel: &str) -> ClientError {
    let ServiceResponse { status, retry_after, body, .. } = answer;
    let code = quote(body["error"].as_str().unwrap_or_default(), Some(token));
    let said = if code.is_empty() { format!("status {status}") } else { code.clone() };
    let message = match (status, code.as_str()) {
        (429, _) | (_, "ratelimited" | "rate_limited") => {
            return ClientError::transient(
                "Slack is limiting this app's calls. Post less often.",
                *retry_after,
            );
        }
        (408 | 503, _) | (_, "service_unavailable" | "request_timeout") => {
            return ClientError::transient(
                format!("Slack is unavailable ({said}). Try again later."),
                *retry_after,
            );
        }
        (500.., _) | (_, "internal_error" | "fatal_error") => {
            return ClientError::may_have_acted(format!("Slack failed while handling the call ({said})."));
        }
        (_, "") => {
            format!("The answer ({said}) did not come from Slack's API. Check the integration's base URL.")
        }
        (_, "channel_not_found") => format!(
            "Slack has no channel {channel} that the app can see. Check the name, and invite the app if the \
             channel is private."
        ),
        (_, "not_in_channel") => format!("The Slack app is not in {channel}. Invite it to the channel."),
        (_, "is_archived") => {
            format!("The Slack channel {channel} is archived. Unarchive it or choose another.")
        }
        (_, "missing_scope") => {
            "The Slack app lacks the scope chat:write. Add it and reinstall the app.".to_owned()
        }
        (_, "no_text") => "The Slack message is empty. Give it some text.".to_owned(),
        (_, "msg_too_long") => "The message is too long for Slack. Shorten it.".to_owned(),
        (_, "invalid_auth" | "not_authed" | "token_revoked" | "token_expired" | "account_inactive") => {
            format!("Slack refused the token ({code}). Enter the app's current bot token in the integration.")
        }
        _ => format!("Slack refused the call ({code}). Check the message and the app's permissions."),
    };
    ClientError::permanent(message)
}
