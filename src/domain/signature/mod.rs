//! How a sender proves that a call is its own.
//!
//! Every MAC here is HMAC-SHA256 over the body as received. Schemes differ in what is signed in front of
//! the body and in how the result is written into headers.

mod call;
mod curl;
mod keys;
mod offered_proof;
mod sign;
mod streamed;
#[cfg(test)]
mod tests;
mod verify;

use serde::{Deserialize, Serialize};

pub use self::call::SignedCall;
pub use self::curl::{URL_VARIABLE, unsigned_curl};
pub use self::offered_proof::autoswe_timestamp;
pub use self::streamed::{EarlyProof, StreamedMac};

use super::invalid::Invalid;
use super::string_enum::string_enum;
use super::text::clip;

const MAX_HEADER_CHARS: usize = 100;
const MAX_PREFIX_CHARS: usize = 40;

string_enum! {
    /// The name of a signature scheme, without its settings.
    SchemeName {
        AutosweV1 = "autoswe-v1",
        Hmac = "hmac-sha256",
        SharedSecret = "shared-secret-header",
        StandardWebhooks = "standard-webhooks",
        Bearer = "bearer",
        Github = "github",
        Slack = "slack",
        Stripe = "stripe",
        PagerDuty = "pagerduty",
        Linear = "linear",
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
        let is_hmac = name == SchemeName::Hmac;
        let unused = [
            ("signatureHeader", header.is_some() && !is_hmac && name != SchemeName::SharedSecret),
            ("signaturePrefix", prefix.is_some() && !is_hmac),
            ("signatureEncoding", encoding.is_some() && !is_hmac),
        ];
        if let Some((field, _)) = unused.into_iter().find(|(_, is_unused)| *is_unused) {
            let message = format!("is not used by the {name} scheme; leave it out, or choose hmac-sha256");
            return Err(Invalid::new(field, message));
        }
        Ok(match name {
            SchemeName::AutosweV1 => Self::AutosweV1,
            SchemeName::Hmac => Self::Hmac {
                header: proof_header(header.unwrap_or("X-Signature"))?,
                prefix: proof_prefix(prefix.unwrap_or(""))?,
                encoding: encoding.unwrap_or(Encoding::Hex),
            },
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
            Self::SharedSecret { .. } => SchemeName::SharedSecret,
            Self::StandardWebhooks => SchemeName::StandardWebhooks,
            Self::Bearer => SchemeName::Bearer,
            Self::Github => SchemeName::Github,
            Self::Slack => SchemeName::Slack,
            Self::Stripe => SchemeName::Stripe,
            Self::PagerDuty => SchemeName::PagerDuty,
            Self::Linear => SchemeName::Linear,
        }
    }

    /// The header that carries the proof.
    pub fn header(&self) -> &str {
        match self {
            Self::Hmac { header, .. } | Self::SharedSecret { header } => header,
            Self::AutosweV1 => "X-AutoSwe-Signature",
            Self::StandardWebhooks => "webhook-signature",
            Self::Bearer => "Authorization",
            Self::Github => "X-Hub-Signature-256",
            Self::Slack => "X-Slack-Signature",
            Self::Stripe => "Stripe-Signature",
            Self::PagerDuty => "X-PagerDuty-Signature",
            Self::Linear => "Linear-Signature",
        }
    }

    /// What a sender must send, such as `X-Hub-Signature-256: sha256=<hex HMAC-SHA256 of the body>`.
    pub fn describe(&self) -> String {
        let (stamp, id) = ("<unix seconds>", "<message id>");
        let proof = match self.encoding() {
            None => "<the secret>".to_owned(),
            Some(encoding) => match self.preamble(stamp, id).as_str() {
                "" => format!("<{encoding} HMAC-SHA256 of the body>"),
                preamble => format!("<{encoding} HMAC-SHA256 of \"{preamble}<body>\">"),
            },
        };
        let headers = self.write_headers(stamp, id, &proof);
        let lines: Vec<_> = headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        let in_body = if *self == Self::Linear {
            ", with webhookTimestamp (unix milliseconds) in the body"
        } else {
            ""
        };
        format!("{}{in_body}", lines.join(" and "))
    }

    /// Whether the proof covers a time or a message's id. The same proof can then only be the same call again.
    pub fn signs_time_or_id(&self) -> bool {
        matches!(self, Self::AutosweV1 | Self::StandardWebhooks | Self::Slack | Self::Stripe | Self::Linear)
    }

    /// Returns how the MAC is written, or `None` if the proof is the secret itself.
    fn encoding(&self) -> Option<Encoding> {
        match self {
            Self::SharedSecret { .. } | Self::Bearer => None,
            Self::Hmac { encoding, .. } => Some(*encoding),
            Self::StandardWebhooks => Some(Encoding::Base64),
            _ => Some(Encoding::Hex),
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
