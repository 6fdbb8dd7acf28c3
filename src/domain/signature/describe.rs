//! What a scheme asks of a sender, and why a call fell short, in words.

use super::{Scheme, SignatureError, URL_PARAMETER};

impl Scheme {
    /// What a sender must send, such as `X-Hub-Signature-256: sha256=<hex HMAC-SHA256 of the body>`.
    pub fn describe(&self) -> String {
        let stamp = match self {
            Self::HubSpot => "<unix milliseconds>",
            Self::Zendesk => "<time in RFC 3339>",
            _ => "<unix seconds>",
        };
        let id = if *self == Self::Mailgun { "<token>" } else { "<message id>" };
        let frame = self.frame("<method>", "<URL>", stamp, id);
        let signed = match self {
            Self::Twilio => "the URL and the form's sorted fields".to_owned(),
            Self::Mailgun => format!("\"{}\"", frame.before),
            _ if frame.before.is_empty() && frame.after.is_empty() => "the body".to_owned(),
            _ => format!("\"{}<body>{}\"", frame.before, frame.after),
        };
        let proof = match self.encoding() {
            None if *self == Self::Basic => "<base64 of \"<user>:<password>\">".to_owned(),
            None => "<the secret>".to_owned(),
            Some(encoding) if self.uses_key_pair() => format!("<{encoding} Ed25519 signature of {signed}>"),
            Some(encoding) => format!("<{encoding} HMAC-{} of {signed}>", self.hash().name().to_uppercase()),
        };
        let headers = self.write_headers(stamp, id, &proof, false);
        let headers =
            Vec::from_iter(headers.iter().map(|(name, value)| format!("{name}: {value}"))).join(" and ");
        match self {
            Self::UrlSecret => format!("?{URL_PARAMETER}={proof} at the end of the URL"),
            Self::Mailgun => {
                format!("a JSON body whose signature has a timestamp, a token and the signature {proof}")
            }
            Self::MicrosoftGraph => {
                format!("a JSON body in which each item of value has the clientState {proof}")
            }
            Self::Linear => format!("{headers}, with webhookTimestamp (unix milliseconds) in the body"),
            _ => headers,
        }
    }

    /// A sentence for the sender: what was wrong, and the fix.
    pub fn explain(&self, rejection: SignatureError) -> String {
        let place = match self {
            Self::UrlSecret => format!("The URL's {}", self.header()),
            Self::Mailgun | Self::MicrosoftGraph => format!("The body's {}", self.header()),
            _ => format!("The {} header", self.header()),
        };
        let (companion, timestamp) = match self {
            _ if self.stamp_header().is_some() => (" or its timestamp header", " or its timestamp"),
            Self::StandardWebhooks => (" or its id or timestamp header", " or its timestamp"),
            Self::Linear => ("", " or the body's webhookTimestamp"),
            _ => ("", ""),
        };
        match rejection {
            SignatureError::Missing => {
                format!("{place}{companion} is missing: set the sender up to send {}.", self.describe())
            }
            SignatureError::Malformed => {
                format!("{place}{timestamp} is malformed: send {}.", self.describe())
            }
            SignatureError::Stale => format!(
                "{place} is stale: its signed time is over {} seconds from this server's clock, so sign just before \
                 sending and check both clocks.",
                self.tolerance_seconds()
            ),
            SignatureError::Mismatch => {
                let check = match self {
                    _ if self.uses_key_pair() => "the endpoint has the sender's current public key",
                    Self::HubSpot | Self::Trello | Self::Twilio => {
                        "the sender has the current secret, and calls this server's public URL, which it signs too"
                    }
                    _ if self.sends_secret() || *self == Self::Mailgun => "the sender has the current secret",
                    _ => "the sender has the current secret and signs exactly the bytes it sends",
                };
                format!("{place} does not match (mismatch): check that {check}.")
            }
        }
    }
}
