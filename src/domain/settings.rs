//! Every setting: its key, its default, and what it takes.

use serde_json::{Value, json};

use super::invalid::{Invalid, read};
use super::network::Networks;
use super::words::words;

words! {
    Setting {
        CiFailures = "github.ciFailureTriggersEnabled",
        InboundEvents = "workflow.inboundEventsEnabled",
        RequireWebhookSignature = "workflow.templateWebhookRequireSignature",
        MaxRunsPerDay = "limits.maxRunsPerDay",
        QueueDepth = "limits.queueDepth",
        AllowedNetworks = "egress.allowedNetworks",
        TrustedProxies = "ingress.trustedProxies",
        DecisionRetentionDays = "workflow.automationDecisionRetentionDays",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Switch {
        default: bool,
    },
    /// With `optional`, null means no limit.
    Number {
        default: u32,
        min: u32,
        max: u32,
        optional: bool,
    },
    Networks,
}

#[derive(Debug, Clone, Copy)]
pub struct Definition {
    pub title: &'static str,
    pub help: &'static str,
    pub shape: Shape,
    /// Whether an organization or a team can have its own value.
    pub scoped: bool,
}

impl Setting {
    pub fn definition(self) -> Definition {
        let number = |default, min, max, optional| Shape::Number { default, min, max, optional };
        let (title, help, shape, scoped) = match self {
            Self::CiFailures => (
                "CI failures",
                "While off, failed workflow runs are logged and start nothing.",
                Shape::Switch { default: true },
                true,
            ),
            Self::InboundEvents => (
                "Event endpoints",
                "While off, event endpoints answer 409 and start nothing.",
                Shape::Switch { default: false },
                true,
            ),
            Self::RequireWebhookSignature => (
                "Require signed template webhooks",
                "Refuses unsigned calls to every template webhook, whatever the template says.",
                Shape::Switch { default: false },
                true,
            ),
            Self::MaxRunsPerDay => (
                "Highest daily cap",
                "No automation starts more runs than this in 24 hours. Without a value, automations may go uncapped.",
                number(500, 1, 1_000_000_000, true),
                true,
            ),
            Self::QueueDepth => (
                "Queue depth",
                "With this many runs unfinished, no more start.",
                number(100_000, 1, 100_000_000, false),
                false,
            ),
            Self::AllowedNetworks => (
                "Private networks steps may call",
                "HTTP steps reach only public addresses and these ranges. Link-local addresses are never allowed.",
                Shape::Networks,
                true,
            ),
            Self::TrustedProxies => (
                "Trusted proxies",
                "X-Forwarded-For is believed only when it comes from these ranges.",
                Shape::Networks,
                false,
            ),
            Self::DecisionRetentionDays => (
                "Days to keep decisions",
                "Decisions that started no run are deleted after this long. Those that started one are kept.",
                number(90, 7, 36_500, false),
                false,
            ),
        };
        Definition { title, help, shape, scoped }
    }

    pub fn default_value(self) -> Value {
        match self.definition().shape {
            Shape::Switch { default } => json!(default),
            Shape::Number { default, .. } => json!(default),
            Shape::Networks => json!([]),
        }
    }

    /// The value as it is stored, if this setting can take it.
    pub fn accept(self, value: &Value) -> Result<Value, Invalid> {
        let refuse = |message: String| Err(Invalid::new("value", message));
        match self.definition().shape {
            Shape::Switch { .. } if value.is_boolean() => Ok(value.clone()),
            Shape::Switch { .. } => refuse("must be true or false".to_owned()),
            Shape::Number { optional: true, .. } if value.is_null() => Ok(Value::Null),
            Shape::Number { min, max, .. } => match value.as_u64() {
                Some(number) if (min.into()..=max.into()).contains(&number) => Ok(json!(number)),
                _ => refuse(format!("must be a whole number between {min} and {max}")),
            },
            Shape::Networks => read::<Networks>(value)
                .map(|networks| json!(networks))
                .map_err(|invalid| invalid.within("value")),
        }
    }
}
