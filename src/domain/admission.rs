//! How a delivery was let in. It is logged on arrival, since its endpoint's settings can change afterwards.

use super::signature::Scheme;
use super::string_enum::string_enum;

string_enum! {
    /// What a delivery proved in order to be let in.
    Admission with title -> &'static str {
        Signature = "SIGNATURE" => "Verified",
        /// It showed that it knows the endpoint's secret.
        Secret = "SECRET" => "Secret accepted",
        /// It came unsigned to a URL that is itself a secret.
        SecretUrl = "SECRET_URL" => "Unsigned",
        /// It came to a hook that checks nothing.
        Open = "OPEN" => "Not checked",
        /// It was a sender's check of the URL, which comes before the sender can prove anything.
        UrlCheck = "URL_CHECK" => "Not checked",
        /// It came through no endpoint.
        Internal = "INTERNAL" => "Received",
    }
}

impl Admission {
    pub fn by(scheme: &Scheme) -> Self {
        if scheme.sends_secret() { Self::Secret } else { Self::Signature }
    }

    /// Whether a credential was checked, besides the URL.
    pub fn is_checked(self) -> bool {
        !matches!(self, Self::SecretUrl | Self::Open | Self::UrlCheck)
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::Signature => "Its signature matched.",
            Self::Secret => "It carried the right secret.",
            Self::SecretUrl => "No signature was checked. It was let in because it knew the secret URL.",
            Self::Open => "The hook asked for no proof, so anyone could have sent it.",
            Self::UrlCheck => "A sender makes this check without a proof, so anyone could have sent it.",
            Self::Internal => "It came from inside: from a person, the clock or a poll.",
        }
    }
}
