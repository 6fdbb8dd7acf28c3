//! Every setting: its key, its default, and what it takes.

use serde_json::{Value, json};

use super::invalid::{Invalid, read};
use super::jira::ProjectKey;
use super::network::Networks;
use super::prices::Prices;
use super::string_enum::string_enum;
use super::text;

const MAX_PRICES: usize = 200;
/// The value of `github.accessGate` that switches it on.
pub const ENFORCE: &str = "enforce";

string_enum! {
    Setting {
        CiFailures = "github.ciFailureTriggersEnabled",
        CiFixPush = "github.ciFixPushEnabled",
        IssueLabels = "github.issueLabelAutomationsEnabled",
        PrFeedback = "github.prFeedbackAutomationsEnabled",
        PrFeedbackOthers = "github.prFeedbackOthersEnabled",
        Redelivery = "github.redeliveryEnabled",
        AccessGate = "github.accessGate",
        InboundEvents = "workflow.inboundEventsEnabled",
        RequireWebhookSignature = "workflow.templateWebhookRequireSignature",
        MaxRunsPerDay = "limits.maxRunsPerDay",
        MailInterval = "mail.pollIntervalSeconds",
        ScheduleFloor = "schedules.minIntervalMinutes",
        QueueDepth = "limits.queueDepth",
        AllowedNetworks = "egress.allowedNetworks",
        TrustedProxies = "ingress.trustedProxies",
        MetricsNetworks = "metrics.allowedNetworks",
        DecisionRetentionDays = "workflow.automationDecisionRetentionDays",
        DeliveryRetentionDays = "deliveries.retentionDays",
        DeliveryMegabytes = "deliveries.maxMegabytes",
        HeavySteps = "limits.concurrentSteps",
        HeavyStepsEach = "limits.concurrentStepsPerAutomation",
        AgentCommand = "agent.command",
        ModelPrices = "ai.prices",
        GrantedChannels = "grants.slackChannels",
        GrantedRecipients = "grants.mailRecipients",
        GrantedWorkspaces = "grants.workspaces",
        GrantedTaskQueues = "grants.temporalTaskQueues",
        JiraPolling = "workflow.jiraPollAutomationsEnabled",
        JiraPollSeconds = "workflow.jiraPollIntervalSeconds",
        JiraProjects = "workflow.jiraPollProjectKeys",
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
    /// The first is the default.
    OneOf(&'static [&'static str]),
    Networks,
    /// One name, or null.
    Name,
    Names,
    Prices,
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
            Self::CiFixPush => (
                "CI fixes on people's pull requests",
                "Lets a run push its fix onto the branch of a pull request that failed, in place of opening a draft.",
                Shape::Switch { default: false },
                true,
            ),
            Self::IssueLabels => (
                "Issue labels",
                "While off, labels added to issues are logged and start nothing.",
                Shape::Switch { default: false },
                true,
            ),
            Self::PrFeedback => (
                "Pull request reviews and commands",
                "While off, feedback on pull requests is logged and starts nothing.",
                Shape::Switch { default: false },
                true,
            ),
            Self::PrFeedbackOthers => (
                "Commands on people's pull requests",
                "Lets a member's command start a run that pushes to a pull request which no run opened.",
                Shape::Switch { default: false },
                true,
            ),
            Self::AccessGate => (
                "Git host's permissions",
                "If enforced, a member needs a linked account that may read a repository to see it, and write to start runs on it.",
                Shape::OneOf(&["off", ENFORCE]),
                true,
            ),
            Self::Redelivery => (
                "Ask GitHub again for failed deliveries",
                "At start and then hourly, for the webhooks of a connected host. What was missed may then start runs.",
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
            Self::MailInterval => (
                "Seconds between polls of a mailbox",
                "Each poll takes at most 10 messages for each automation that reads the mailbox.",
                number(300, 30, 86_400, false),
                false,
            ),
            Self::ScheduleFloor => (
                "Minutes between a schedule's slots",
                "A schedule cannot be saved if it fires more often than this, alone or with another of its automation.",
                number(5, 1, 1440, false),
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
            Self::MetricsNetworks => (
                "Networks that may read metrics",
                "Prometheus can scrape /metrics from these ranges without a token. From elsewhere it needs an admin's.",
                Shape::Networks,
                false,
            ),
            Self::DecisionRetentionDays => (
                "Days to keep decisions",
                "Decisions that started no run, commands' logs, alerts and sent callbacks are deleted after this long.",
                number(90, 7, 36_500, false),
                false,
            ),
            Self::DeliveryRetentionDays => (
                "Days to keep deliveries",
                "How far back the delivery log, backtests and replays reach.",
                number(7, 1, 90, false),
                false,
            ),
            Self::DeliveryMegabytes => (
                "Size of a team's delivery log, in MB",
                "Beyond it the oldest bodies go, and then the oldest deliveries. Without a value there is no cap.",
                number(1024, 1, 10_000_000, true),
                true,
            ),
            Self::HeavySteps => (
                "Commands and models at once",
                "How many command and AI steps may run at the same time, over all servers.",
                number(3, 1, 100, false),
                false,
            ),
            Self::HeavyStepsEach => (
                "Commands and models at once, for one automation",
                "Keeps one busy automation from taking every slot.",
                number(2, 1, 100, false),
                false,
            ),
            Self::AgentCommand => (
                "Coding agent",
                "The registered command that the built-in templates run, and any step that names $agent.",
                Shape::Name,
                true,
            ),
            Self::ModelPrices => (
                "Model prices",
                "Dollars for a million input and output tokens. A model without a price is charged all its step reserved.",
                Shape::Prices,
                false,
            ),
            Self::GrantedChannels => (
                "Slack channels steps may post to",
                "Names or ids, as steps give them. * grants every channel the app can reach.",
                Shape::Names,
                true,
            ),
            Self::GrantedRecipients => (
                "Addresses steps may mail",
                "Addresses, or whole domains such as @example.com. * grants any. A team may always mail its own members.",
                Shape::Names,
                true,
            ),
            Self::JiraPolling => (
                "Jira filters",
                "While off, no Jira filter is polled. Issues that appear in the meantime start nothing later.",
                Shape::Switch { default: false },
                true,
            ),
            Self::JiraPollSeconds => (
                "Seconds between Jira polls",
                "Each filter is asked this often, so it is the longest that an issue waits.",
                number(300, 60, 86_400, false),
                false,
            ),
            Self::JiraProjects => (
                "Jira projects",
                "The keys of the projects that automations may listen to, and that steps may read and write.",
                Shape::Names,
                true,
            ),
            Self::GrantedTaskQueues => (
                "Temporal task queues",
                "Those on which steps may start workflows, spelled as their workers do. * grants any.",
                Shape::Names,
                true,
            ),
            Self::GrantedWorkspaces => (
                "Workspaces commands may work in",
                "Names of workspaces that a step may ask for. A trigger's own workspace is allowed by its service.",
                Shape::Names,
                true,
            ),
        };
        Definition { title, help, shape, scoped }
    }

    pub fn default_value(self) -> Value {
        match self.definition().shape {
            Shape::Switch { default } => json!(default),
            Shape::Number { default, .. } => json!(default),
            Shape::Networks | Shape::Names => json!([]),
            Shape::OneOf(words) => json!(words.first()),
            Shape::Name => Value::Null,
            Shape::Prices => json!({}),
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
            Shape::OneOf(words) => {
                let word = words.iter().find(|word| word.eq_ignore_ascii_case(text::plain(value).trim()));
                word.map_or_else(
                    || refuse(format!("must be {}", text::either(words))),
                    |word| Ok(json!(word)),
                )
            }
            Shape::Networks => read::<Networks>(value)
                .map(|networks| json!(networks))
                .map_err(|invalid| invalid.within("value")),
            Shape::Name => {
                let name: Option<String> = read(value).map_err(|invalid| invalid.within("value"))?;
                let name = name.filter(|name| !name.trim().is_empty());
                Ok(json!(name.map(|name| text::slug("value", &name)).transpose()?))
            }
            Shape::Names if self == Self::JiraProjects => {
                let typed = read(value).map_err(|invalid| invalid.within("value"))?;
                ProjectKey::list("value", typed).map(|keys| json!(keys))
            }
            Shape::Names => {
                let mut names = read(value).map_err(|invalid| invalid.within("value"))?;
                text::tidy_list("value", &mut names).map(|()| json!(names))
            }
            Shape::Prices => match read::<Prices>(value).map_err(|invalid| invalid.within("value"))? {
                prices if prices.len() > MAX_PRICES => {
                    refuse(format!("must have at most {MAX_PRICES} models"))
                }
                prices => {
                    let named =
                        |(model, price): (String, _)| Ok((text::name("value", &model)?, json!(price)));
                    prices.into_iter().map(named).collect()
                }
            },
        }
    }
}
