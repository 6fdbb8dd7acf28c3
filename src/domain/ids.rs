//! Typed ids: a prefix, the time of making and some random digits, so they sort oldest first.

use serde::{Deserialize, Serialize};

use super::text::{clip, is_ascii_word, string_conversions, string_newtype};
use super::time::{TOLERANCE, Timestamp};

fn generate(prefix: &str, at: Timestamp) -> String {
    format!("{prefix}_{:014x}{:08x}", at.micros(), rand::random::<u32>())
}

/// Accepts any plain word. Only a lookup can tell whether it names something.
fn parse(prefix: &str, text: &str) -> Result<String, String> {
    let id = text.trim();
    if (1..=64).contains(&id.len()) && is_ascii_word(id, "_-") {
        Ok(id.to_ascii_lowercase())
    } else {
        Err(format!("`{}` is not an id such as {prefix}_…", clip(text, 60)))
    }
}

macro_rules! ids {
    ($($name:ident = $prefix:literal),+ $(,)?) => {$(
        #[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(try_from = "String")]
        #[schemars(inline)]
        pub struct $name(String);

        string_newtype!($name);
        string_conversions!($name);

        impl $name {
            pub fn new(at: Timestamp) -> Self {
                Self(generate($prefix, at))
            }

            /// Sorts after every id made before `at` and before every other, which makes time a range of ids.
            pub fn floor(at: Timestamp) -> Self {
                Self(format!(concat!($prefix, "_{:014x}"), at.micros().max(0)))
            }

            /// Sorts after every id made so far, except those that a wrong clock has dated ahead.
            pub fn horizon(now: Timestamp) -> Self {
                Self::floor(now + TOLERANCE)
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                parse($prefix, text).map(Self)
            }
        }
    )+};
}

ids! {
    OrganizationId = "org",
    TeamId = "team",
    UserId = "usr",
    TokenId = "tok",
    ConnectionId = "con",
    EndpointId = "ep",
    ServiceId = "svc",
    WorkspaceId = "ws",
    TemplateId = "tpl",
    AutomationId = "aut",
    PollId = "pol",
    MailboxId = "mbx",
    DeliveryId = "dlv",
    DecisionId = "dec",
    RunId = "run",
    AuditId = "aud",
    CommandId = "cmd",
    SecretId = "sec",
    CallbackEndpointId = "cbe",
    AlertId = "alr",
    MessageId = "msg",
    GitHostId = "git",
    AccountId = "acc",
    BulkJobId = "job",
}

impl RunId {
    /// Returns the id that stands for a run which a backtest or an observing automation would have started.
    pub fn simulated() -> Self {
        Self("simulated".to_owned())
    }

    /// Returns an id that stands for the author of one status comment, which may be written before there is any run.
    pub fn for_status_comment(at: Timestamp) -> Self {
        Self(generate("status", at))
    }

    pub fn is_status_comment(&self) -> bool {
        self.0.starts_with("status_")
    }
}
