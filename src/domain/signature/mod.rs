//! How a sender proves that a call is its own.
//!
//! A proof is the secret itself, a MAC or an Ed25519 signature. Schemes differ in what is signed around the body
//! as received, and in where the result is written.

mod call;
mod curl;
mod describe;
mod ed25519;
mod frame;
mod in_body;
mod keys;
mod lenient_base64;
mod offered_proof;
mod sign;
mod streamed;
#[cfg(test)]
mod tests;
mod twilio;
mod verify;

use serde::{Deserialize, Serialize};

pub use self::call::{SignedCall, URL_PARAMETER, url_with_secret};
pub use self::curl::{URL_VARIABLE, unsigned_curl};
pub use self::offered_proof::autoswe_timestamp;
pub use self::sign::SignedRequest;
pub use self::streamed::{EarlyProof, StreamedMac};

use super::invalid::Invalid;
use super::string_enum::string_enum;
use super::text::clip;

const MAX_HEADER_CHARS: usize = 100;
const MAX_PREFIX_CHARS: usize = 40;

string_enum! {
    /// The name of a signature scheme, without its settings.
    SchemeName with label -> &'static str {
        AutosweV1 = "autoswe-v1" => "Timestamped HMAC (X-AutoSwe-Signature)",
        Hmac = "hmac-sha256" => "HMAC-SHA256 of the body, in a header",
        HmacSha1 = "hmac-sha1" => "HMAC-SHA1 of the body, in a header",
        HmacSha512 = "hmac-sha512" => "HMAC-SHA512 of the body, in a header",
        Ed25519 = "ed25519" => "Ed25519 signature of the body, in a header",
        SharedSecret = "shared-secret-header" => "The secret itself, in a header",
        UrlSecret = "url-secret" => "The secret itself, in the URL",
        Bearer = "bearer" => "Bearer token",
        Basic = "basic" => "Basic auth: a user and a password",
        StandardWebhooks = "standard-webhooks" => "Standard Webhooks or Svix",
        Discord = "discord" => "As Discord signs",
        Github = "github" => "As GitHub signs",
        HubSpot = "hubspot" => "As HubSpot signs",
        Linear = "linear" => "As Linear signs",
        Mailgun = "mailgun" => "As Mailgun signs",
        MicrosoftGraph = "microsoft-graph" => "As Microsoft Graph sends its clientState",
        PagerDuty = "pagerduty" => "As PagerDuty signs",
        Slack = "slack" => "As Slack signs",
        Stripe = "stripe" => "As Stripe signs",
        Trello = "trello" => "As Trello signs",
        Twilio = "twilio" => "As Twilio signs",
        Zendesk = "zendesk" => "As Zendesk signs",
        Zoom = "zoom" => "As Zoom signs",
    }
}

impl SchemeName {
    /// Whether a person chooses the signature's header, prefix and encoding.
    pub fn has_layout(self) -> bool {
        matches!(self, Self::Hmac | Self::HmacSha1 | Self::HmacSha512 | Self::Ed25519)
    }
}

string_enum! {
    /// How a MAC is written in its header.
    Encoding { Hex = "hex", Base64 = "base64" }
}

string_enum! {
    /// Why a request's signature was not accepted.
    SignatureError { Missing = "missing", Malformed = "malformed", Stale = "stale", Mismatch = "mismatch" }
}

/// A webhook signature scheme with its settings.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case")]
pub enum Scheme {
    AutosweV1,
    #[serde(rename = "hmac-sha256")]
    Hmac {
        header: String,
        prefix: String,
        encoding: Encoding,
    },
    HmacSha1 {
        header: String,
        prefix: String,
        encoding: Encoding,
    },
    HmacSha512 {
        header: String,
        prefix: String,
        encoding: Encoding,
    },
    Ed25519 {
        header: String,
        prefix: String,
        encoding: Encoding,
    },
    #[serde(rename = "shared-secret-header")]
    SharedSecret {
        header: String,
    },
    /// Svix's header names are accepted too.
    StandardWebhooks,
    Bearer,
    /// Gitea and Forgejo sign the same way.
    Github,
    Slack,
    Stripe,
    #[serde(rename = "pagerduty")]
    PagerDuty,
    Linear,
    UrlSecret,
    Basic,
    Discord,
    #[serde(rename = "hubspot")]
    HubSpot,
    Mailgun,
    MicrosoftGraph,
    Trello,
    Twilio,
    Zendesk,
    Zoom,
}

impl Scheme {
    /// A blank `header` or `prefix`, as a form sends for a field left alone, counts as not given.
    pub fn new(
        name: SchemeName,
        header: Option<&str>,
        prefix: Option<&str>,
        encoding: Option<Encoding>,
    ) -> Result<Self, Invalid> {
        let [header, prefix] =
            [header, prefix].map(|typed| typed.map(str::trim).filter(|text| !text.is_empty()));
        let has_layout = name.has_layout();
        let unused = [
            ("signatureHeader", header.is_some() && !has_layout && name != SchemeName::SharedSecret),
            ("signaturePrefix", prefix.is_some() && !has_layout),
            ("signatureEncoding", encoding.is_some() && !has_layout),
        ];
        if let Some((field, _)) = unused.into_iter().find(|(_, is_unused)| *is_unused) {
            let message = format!("is not used by the {name} scheme; leave it out, or choose hmac-sha256");
            return Err(Invalid::new(field, message));
        }
        let layout = || -> Result<_, Invalid> {
            let header = proof_header(header.unwrap_or("X-Signature"))?;
            Ok((header, proof_prefix(prefix.unwrap_or(""))?, encoding.unwrap_or(Encoding::Hex)))
        };
        Ok(match name {
            SchemeName::AutosweV1 => Self::AutosweV1,
            SchemeName::Hmac => {
                layout().map(|(header, prefix, encoding)| Self::Hmac { header, prefix, encoding })?
            }
            SchemeName::HmacSha1 => {
                layout().map(|(header, prefix, encoding)| Self::HmacSha1 { header, prefix, encoding })?
            }
            SchemeName::HmacSha512 => {
                layout().map(|(header, prefix, encoding)| Self::HmacSha512 { header, prefix, encoding })?
            }
            SchemeName::Ed25519 => {
                layout().map(|(header, prefix, encoding)| Self::Ed25519 { header, prefix, encoding })?
            }
            SchemeName::SharedSecret => {
                Self::SharedSecret { header: proof_header(header.unwrap_or("X-Webhook-Secret"))? }
            }
            SchemeName::StandardWebhooks => Self::StandardWebhooks,
            SchemeName::Bearer => Self::Bearer,
            SchemeName::Github => Self::Github,
            SchemeName::Slack => Self::Slack,
            SchemeName::Stripe => Self::Stripe,
            SchemeName::PagerDuty => Self::PagerDuty,
            SchemeName::Linear => Self::Linear,
            SchemeName::UrlSecret => Self::UrlSecret,
            SchemeName::Basic => Self::Basic,
            SchemeName::Discord => Self::Discord,
            SchemeName::HubSpot => Self::HubSpot,
            SchemeName::Mailgun => Self::Mailgun,
            SchemeName::MicrosoftGraph => Self::MicrosoftGraph,
            SchemeName::Trello => Self::Trello,
            SchemeName::Twilio => Self::Twilio,
            SchemeName::Zendesk => Self::Zendesk,
            SchemeName::Zoom => Self::Zoom,
        })
    }

    pub fn generic_trigger() -> Self {
        Self::Hmac { header: "X-Kin-Signature-256".into(), prefix: "sha256=".into(), encoding: Encoding::Hex }
    }

    pub fn jira() -> Self {
        Self::Hmac { header: "X-Hub-Signature".into(), prefix: "sha256=".into(), encoding: Encoding::Hex }
    }

    pub fn name(&self) -> SchemeName {
        match self {
            Self::AutosweV1 => SchemeName::AutosweV1,
            Self::Hmac { .. } => SchemeName::Hmac,
            Self::HmacSha1 { .. } => SchemeName::HmacSha1,
            Self::HmacSha512 { .. } => SchemeName::HmacSha512,
            Self::Ed25519 { .. } => SchemeName::Ed25519,
            Self::SharedSecret { .. } => SchemeName::SharedSecret,
            Self::StandardWebhooks => SchemeName::StandardWebhooks,
            Self::Bearer => SchemeName::Bearer,
            Self::Github => SchemeName::Github,
            Self::Slack => SchemeName::Slack,
            Self::Stripe => SchemeName::Stripe,
            Self::PagerDuty => SchemeName::PagerDuty,
            Self::Linear => SchemeName::Linear,
            Self::UrlSecret => SchemeName::UrlSecret,
            Self::Basic => SchemeName::Basic,
            Self::Discord => SchemeName::Discord,
            Self::HubSpot => SchemeName::HubSpot,
            Self::Mailgun => SchemeName::Mailgun,
            Self::MicrosoftGraph => SchemeName::MicrosoftGraph,
            Self::Trello => SchemeName::Trello,
            Self::Twilio => SchemeName::Twilio,
            Self::Zendesk => SchemeName::Zendesk,
            Self::Zoom => SchemeName::Zoom,
        }
    }

    /// The header, prefix and encoding of a scheme in which a person chooses them.
    pub fn layout(&self) -> Option<(&str, &str, Encoding)> {
        match self {
            Self::Hmac { header, prefix, encoding }
            | Self::HmacSha1 { header, prefix, encoding }
            | Self::HmacSha512 { header, prefix, encoding }
            | Self::Ed25519 { header, prefix, encoding } => Some((header, prefix, *encoding)),
            _ => None,
        }
    }

    /// The header that carries the proof. For a proof in the URL or the body, it is the parameter or the member.
    pub fn header(&self) -> &str {
        match self {
            Self::Hmac { header, .. }
            | Self::HmacSha1 { header, .. }
            | Self::HmacSha512 { header, .. }
            | Self::Ed25519 { header, .. }
            | Self::SharedSecret { header } => header,
            Self::AutosweV1 => "X-AutoSwe-Signature",
            Self::StandardWebhooks => "webhook-signature",
            Self::Bearer | Self::Basic => "Authorization",
            Self::Github => "X-Hub-Signature-256",
            Self::Slack => "X-Slack-Signature",
            Self::Stripe => "Stripe-Signature",
            Self::PagerDuty => "X-PagerDuty-Signature",
            Self::Linear => "Linear-Signature",
            Self::UrlSecret => URL_PARAMETER,
            Self::Discord => "X-Signature-Ed25519",
            Self::HubSpot => "X-HubSpot-Signature-v3",
            Self::Mailgun => "signature",
            Self::MicrosoftGraph => "clientState",
            Self::Trello => "X-Trello-Webhook",
            Self::Twilio => "X-Twilio-Signature",
            Self::Zendesk => "X-Zendesk-Webhook-Signature",
            Self::Zoom => "x-zm-signature",
        }
    }

    /// The header that carries the signed time, if that has one to itself under a single name.
    fn stamp_header(&self) -> Option<&'static str> {
        match self {
            Self::Slack => Some("X-Slack-Request-Timestamp"),
            Self::Discord => Some("X-Signature-Timestamp"),
            Self::HubSpot => Some("X-HubSpot-Request-Timestamp"),
            Self::Zendesk => Some("X-Zendesk-Webhook-Signature-Timestamp"),
            Self::Zoom => Some("x-zm-request-timestamp"),
            _ => None,
        }
    }

    /// Whether the proof covers a time or a message's id. The same proof can then only be the same call again.
    fn signs_time_or_id(&self) -> bool {
        self.stamp_header().is_some()
            || matches!(
                self,
                Self::AutosweV1 | Self::StandardWebhooks | Self::Stripe | Self::Linear | Self::Mailgun
            )
    }

    /// Whether a call carries the secret itself, and so signs nothing.
    pub fn sends_secret(&self) -> bool {
        self.encoding().is_none()
    }

    /// Whether the endpoint's secret is a public key, or the private key that goes with it.
    pub fn uses_key_pair(&self) -> bool {
        matches!(self, Self::Ed25519 { .. } | Self::Discord)
    }

    /// Returns how the signature is written, or `None` if the proof is the secret itself.
    fn encoding(&self) -> Option<Encoding> {
        match self {
            Self::SharedSecret { .. }
            | Self::Bearer
            | Self::Basic
            | Self::UrlSecret
            | Self::MicrosoftGraph => None,
            Self::StandardWebhooks | Self::HubSpot | Self::Trello | Self::Twilio | Self::Zendesk => {
                Some(Encoding::Base64)
            }
            _ => Some(self.layout().map_or(Encoding::Hex, |(.., encoding)| encoding)),
        }
    }
}

/// A typed header name, without outer spaces.
pub fn header_name(typed: &str) -> Result<String, String> {
    let name = typed.trim();
    let fits = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if name.is_empty() || name.len() > MAX_HEADER_CHARS || !name.chars().all(fits) {
        return Err(format!("`{}` is not a header name such as X-Signature", clip(name, 60)));
    }
    Ok(name.to_owned())
}

fn proof_header(typed: &str) -> Result<String, Invalid> {
    const TAKEN: [&str; 7] = [
        "connection",
        "content-encoding",
        "content-length",
        "content-type",
        "host",
        "transfer-encoding",
        "x-autoswe-delivery",
    ];
    let name = header_name(typed).map_err(|message| Invalid::new("signatureHeader", message))?;
    if TAKEN.iter().any(|taken| taken.eq_ignore_ascii_case(&name)) {
        return Err(Invalid::new(
            "signatureHeader",
            format!("{name} has another job and cannot carry a proof"),
        ));
    }
    Ok(name)
}

fn proof_prefix(prefix: &str) -> Result<String, Invalid> {
    if prefix.len() > MAX_PREFIX_CHARS || !prefix.chars().all(|c| c.is_ascii_graphic() || c == ' ') {
        let message =
            format!("must be at most {MAX_PREFIX_CHARS} printable ASCII characters, such as sha256=");
        return Err(Invalid::new("signaturePrefix", message));
    }
    Ok(prefix.to_owned())
}
