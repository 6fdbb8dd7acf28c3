//! The checks that senders make of a URL before they use it, and what each needs as an answer.

use serde_json::{Value, json};

use super::{EndpointSpec, Format, Preset};
use crate::domain::query::Query;
use crate::domain::secret::Secret;
use crate::domain::signature::{Scheme, SignedCall};

/// A body that is larger is no challenge, and is not parsed to find out.
const MAX_BODY_BYTES: usize = 16 * 1024;
/// The most that is echoed.
const MAX_ECHO_BYTES: usize = 2048;

/// A call that asks for an answer and is no event.
#[derive(Debug, Clone)]
pub enum Challenge {
    /// Meta's, which shows a token that a person entered there.
    Subscription {
        verify_token: Secret,
        echo: String,
    },
    MicrosoftGraph {
        echo: String,
    },
    /// Event Grid's, and that of any sender that follows CloudEvents' specification for webhooks.
    AllowedOrigin {
        origin: String,
    },
    /// It brings the key that later calls are signed with.
    Asana {
        key: Secret,
    },
    Zoom {
        token: String,
    },
    Slack {
        echo: String,
    },
    DiscordPing,
    DiscordEventsPing,
    /// Discord asks for suggestions at each key press.
    DiscordAutocomplete,
}

/// The answer to a challenge, apart from any HTTP library.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ChallengeAnswer {
    Text(String),
    Json(Value),
    Headers(Vec<(&'static str, String)>),
    NoContent,
}

impl EndpointSpec {
    /// Whether the sender brings its key in a handshake, so that nobody types it.
    pub fn learns_secret(&self) -> bool {
        self.preset == Some(Preset::Asana) && self.scheme.layout().is_some() && !self.scheme.uses_key_pair()
    }

    /// The challenge that this call is, if it is one. Nothing in the call has been verified.
    pub fn challenge(&self, call: &SignedCall<'_>, query: &Query) -> Option<Challenge> {
        let echoed = |text: &str| (text.len() <= MAX_ECHO_BYTES).then(|| text.to_owned());
        match call.method {
            "GET" if query.get("hub.mode").is_some() => Some(Challenge::Subscription {
                echo: echoed(query.get("hub.challenge")?)?,
                verify_token: Secret::new(query.get("hub.verify_token").unwrap_or_default().trim()),
            }),
            "OPTIONS" if self.format == Format::CloudEvents || self.scheme == Scheme::UrlSecret => {
                let origin = call.headers.get("webhook-request-origin").filter(|origin| origin.is_ascii());
                Some(Challenge::AllowedOrigin { origin: echoed(origin?)? })
            }
            "POST" if matches!(self.scheme, Scheme::MicrosoftGraph | Scheme::UrlSecret) => {
                let token = query.get("validationToken").filter(|_| call.body.len() <= "{}\r\n".len());
                Some(Challenge::MicrosoftGraph { echo: echoed(token?)? })
            }
            "POST" if self.learns_secret() => {
                Some(Challenge::Asana { key: Secret::new(call.headers.get("x-hook-secret")?) })
            }
            "POST" if matches!(self.scheme, Scheme::Zoom | Scheme::Slack | Scheme::Discord) => {
                let body = Some(call.body).filter(|body| body.len() <= MAX_BODY_BYTES)?;
                let body: Value = serde_json::from_slice(body).ok()?;
                match (&self.scheme, body["type"].as_u64()) {
                    (Scheme::Zoom, _) if body["event"] == "endpoint.url_validation" => {
                        Some(Challenge::Zoom {
                            token: body["payload"]["plainToken"].as_str().unwrap_or_default().to_owned(),
                        })
                    }
                    (Scheme::Slack, _) if body["type"] == "url_verification" => Some(Challenge::Slack {
                        echo: body["challenge"].as_str().unwrap_or_default().to_owned(),
                    }),
                    (Scheme::Discord, Some(0)) => Some(Challenge::DiscordEventsPing),
                    // A webhook event has the type 1 too.
                    (Scheme::Discord, Some(1)) if body["event"].is_null() => Some(Challenge::DiscordPing),
                    (Scheme::Discord, Some(4)) => Some(Challenge::DiscordAutocomplete),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

impl Challenge {
    /// Whether its sender has no way to prove anything yet. The answer to such a challenge gives nothing away.
    pub fn needs_no_proof(&self, scheme: &Scheme) -> bool {
        matches!(self, Self::MicrosoftGraph { .. } | Self::AllowedOrigin { .. })
            && *scheme != Scheme::UrlSecret
    }

    /// What the delivery log calls it.
    pub fn title(&self) -> &'static str {
        match self {
            Self::Subscription { .. } => "Meta's check of the URL",
            Self::MicrosoftGraph { .. } => "Microsoft Graph's check of the URL",
            Self::AllowedOrigin { .. } => "A CloudEvents sender's check of the URL",
            Self::Asana { .. } => "Asana's handshake",
            Self::Zoom { .. } => "Zoom's check of the URL",
            Self::Slack { .. } => "Slack's check of the URL",
            Self::DiscordPing | Self::DiscordEventsPing => "Discord's check of the URL",
            Self::DiscordAutocomplete => "Discord's request for suggestions",
        }
    }

    /// `proven` is the secret that the call proved. There is no answer if it would give something away.
    pub fn answer(self, proven: Option<&Secret>) -> Option<ChallengeAnswer> {
        Some(match self {
            Self::Subscription { echo, .. } | Self::MicrosoftGraph { echo } => ChallengeAnswer::Text(echo),
            Self::AllowedOrigin { origin } => ChallengeAnswer::Headers(vec![
                ("WebHook-Allowed-Origin", origin),
                ("WebHook-Allowed-Rate", "*".to_owned()),
                ("Allow", "POST, OPTIONS".to_owned()),
            ]),
            Self::Asana { key } => ChallengeAnswer::Headers(vec![("X-Hook-Secret", key.expose().to_owned())]),
            Self::Zoom { token } => {
                let encrypted = Scheme::zoom_token(proven?, &token)?;
                ChallengeAnswer::Json(json!({ "plainToken": token, "encryptedToken": encrypted }))
            }
            Self::Slack { echo } => ChallengeAnswer::Json(json!({ "challenge": echo })),
            Self::DiscordPing => ChallengeAnswer::Json(json!({ "type": 1 })),
            Self::DiscordEventsPing => ChallengeAnswer::NoContent,
            Self::DiscordAutocomplete => {
                ChallengeAnswer::Json(json!({ "type": 8, "data": { "choices": [] } }))
            }
        })
    }
}
