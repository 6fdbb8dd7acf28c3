//! Every setting: its key, its default, and what it takes.

use serde_json::{Value, json};

use super::grants::Grant;
use super::invalid::{Invalid, read};
use super::jira::ProjectKey;
use super::network::Networks;
use super::prices::Prices;
use super::pull_requests::receipt::CostDisplay;
use super::string_enum::string_enum;
use super::{text, validate};

const MAX_PRICES: usize = 200;
/// The value of `github.accessGate` that switches it on.
pub const ENFORCE: &str = "enforce";

/// The values that a setting takes, and its default.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SettingType {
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
pub struct SettingDefinition {
    pub title: &'static str,
    pub help: &'static str,
    pub shape: SettingType,
    /// Whether an organization or a team can have its own value.
    pub scoped: bool,
}

const fn switch(default: bool) -> SettingType {
    SettingType::Switch { default }
}

const fn number(default: u32, min: u32, max: u32, optional: bool) -> SettingType {
    SettingType::Number { default, min, max, optional }
}

macro_rules! settings {
    ($($variant:ident = $key:literal { $($definition:tt)+ })+) => {
        string_enum! { Setting { $($variant = $key),+ } }

        impl Setting {
            pub fn definition(self) -> SettingDefinition {
                match self { $(Self::$variant => SettingDefinition { $($definition)+ }),+ }
            }
        }
    };
}

settings! {
    CiFailures = "github.ciFailureTriggersEnabled" {
        title: "CI failures", shape: switch(true), scoped: true,
        help: "While off, failed workflow runs are logged and start nothing.",
    }
    CiFixPush = "github.ciFixPushEnabled" {
        title: "CI fixes on people's pull requests", shape: switch(false), scoped: true,
        help: "Lets a run push its fix onto the branch of a pull request that failed, in place of opening a draft.",
    }
    IssueLabels = "github.issueLabelAutomationsEnabled" {
        title: "Issue labels", shape: switch(false), scoped: true,
        help: "While off, labels added to issues are logged and start nothing.",
    }
    PrFeedback = "github.prFeedbackAutomationsEnabled" {
        title: "Pull request reviews and commands", shape: switch(false), scoped: true,
        help: "While off, feedback on pull requests is logged and starts nothing.",
    }
    PrFeedbackOthers = "github.prFeedbackOthersEnabled" {
        title: "Commands on people's pull requests", shape: switch(false), scoped: true,
        help: "Lets a member's command start a run that pushes to a pull request which no run opened.",
    }
    StatusComments = "github.statusCommentsEnabled" {
        title: "Status comments", shape: switch(true), scoped: true,
        help: "One comment tells whoever asked by a label, a review or a Jira issue how the request stands. While off, new requests get none.",
    }
    Redelivery = "github.redeliveryEnabled" {
        title: "Ask GitHub again for failed deliveries", shape: switch(true), scoped: true,
        help: "At start and then hourly, for the webhooks of a connected host. What was missed may then start runs.",
    }
    AccessGate = "github.accessGate" {
        title: "Git host's permissions", shape: SettingType::OneOf(&["off", ENFORCE]), scoped: true,
        help: "If enforced, a member needs a linked account that may read a repository to see it, and write to start runs on it.",
    }
    ReceiptCost = "github.receiptCost" {
        title: "Cost in a pull request's receipt", shape: SettingType::OneOf(CostDisplay::CHOICES), scoped: true,
        help: "Automatic shows what the team's runs cost only where nobody but the repository's members can read it.",
    }
    InboundEvents = "workflow.inboundEventsEnabled" {
        title: "Event endpoints", shape: switch(false), scoped: true,
        help: "While off, event endpoints answer 409 and start nothing.",
    }
    RequireWebhookSignature = "workflow.templateWebhookRequireSignature" {
        title: "Require signed template webhooks", shape: switch(false), scoped: true,
        help: "Refuses unsigned calls to every template webhook, whatever the template says.",
    }
    MaxRunsPerDay = "limits.maxRunsPerDay" {
        title: "Highest daily cap", shape: number(500, 1, 1_000_000_000, true), scoped: true,
        help: "No automation starts more runs than this in 24 hours. Without a value, automations may go uncapped.",
    }
    MailInterval = "mail.pollIntervalSeconds" {
        title: "Seconds between polls of a mailbox", shape: number(300, 30, 86_400, false), scoped: false,
        help: "Each poll takes at most 10 messages for each automation that reads the mailbox.",
    }
    ScheduleFloor = "schedules.minIntervalMinutes" {
        title: "Minutes between a schedule's slots", shape: number(5, 1, 1440, false), scoped: true,
        help: "A schedule cannot be saved if it fires more often than this, alone or with another of its automation.",
    }
    QueueDepth = "limits.queueDepth" {
        title: "Queue depth", shape: number(100_000, 1, 100_000_000, false), scoped: false,
        help: "With this many runs unfinished, no more start.",
    }
    AllowedNetworks = "egress.allowedNetworks" {
        title: "Private networks steps may call", shape: SettingType::Networks, scoped: true,
        help: "HTTP steps and commands' allowed hosts reach only public addresses and these ranges. Link-local addresses are never allowed.",
    }
    TrustedProxies = "ingress.trustedProxies" {
        title: "Trusted proxies", shape: SettingType::Networks, scoped: false,
        help: "X-Forwarded-For is believed only when it comes from these ranges.",
    }
    MetricsNetworks = "metrics.allowedNetworks" {
        title: "Networks that may read metrics", shape: SettingType::Networks, scoped: false,
        help: "Prometheus can scrape /metrics from these ranges without a token. From elsewhere it needs an admin's.",
    }
    DecisionRetentionDays = "workflow.automationDecisionRetentionDays" {
        title: "Days to keep decisions", shape: number(90, 7, 36_500, false), scoped: false,
        help: "Decisions that started no run, commands' logs and hosts, alerts and sent callbacks are deleted after this long.",
    }
    DeliveryRetentionDays = "deliveries.retentionDays" {
        title: "Days to keep deliveries", shape: number(7, 1, 90, false), scoped: false,
        help: "How far back the delivery log, backtests and replays reach.",
    }
    DeliveryMegabytes = "deliveries.maxMegabytes" {
        title: "Size of a team's delivery log, in MB", shape: number(1024, 1, 10_000_000, true), scoped: true,
        help: "Beyond it the oldest bodies go, and then the oldest deliveries. Without a value there is no cap.",
    }
    FailedRunFilesDays = "runs.failedFilesRetentionDays" {
        title: "Days to keep a failed run's files", shape: number(7, 1, 90, false), scoped: false,
        help: "A run whose remaining steps need its checkout or its working directory can be resumed for this long. A change that was not published can be downloaded for as long.",
    }
    FailedRunFilesMegabytes = "runs.failedFilesMaxMegabytes" {
        title: "Size of all failed runs' files, in MB", shape: number(5120, 1, 10_000_000, true), scoped: false,
        help: "Beyond it the files of the oldest failures go early. Unpublished changes in the database have a cap of the same size. Without a value there is no cap.",
    }
    HeavySteps = "limits.concurrentSteps" {
        title: "Commands and models at once", shape: number(3, 1, 100, false), scoped: false,
        help: "How many command and AI steps may run at the same time, over all servers.",
    }
    HeavyStepsEach = "limits.concurrentStepsPerAutomation" {
        title: "Commands and models at once, for one automation", shape: number(2, 1, 100, false), scoped: false,
        help: "Keeps one busy automation from taking every slot.",
    }
    AgentCommand = "agent.command" {
        title: "Coding agent", shape: SettingType::Name, scoped: true,
        help: "The registered command that the built-in templates run, and any step that names $agent.",
    }
    ModelPrices = "ai.prices" {
        title: "Model prices", shape: SettingType::Prices, scoped: false,
        help: "Dollars for a million tokens, by the model's exact name. A coding agent can use only these models. \
            Left blank, a cache read costs as much as input, and a cache write 1.25 times as much.",
    }
    GrantedChannels = "grants.slackChannels" {
        title: "Slack channels steps may post to", shape: SettingType::Names, scoped: true,
        help: "Names or ids, as steps give them. * grants every channel the app can reach.",
    }
    GrantedRecipients = "grants.mailRecipients" {
        title: "Addresses steps may mail", shape: SettingType::Names, scoped: true,
        help: "Addresses, or whole domains such as @example.com. * grants any. A team may always mail its own members.",
    }
    GrantedWorkspaces = "grants.workspaces" {
        title: "Workspaces commands may work in", shape: SettingType::Names, scoped: true,
        help: "Names of workspaces that a step may ask for. A trigger's own workspace is allowed by its service.",
    }
    GrantedTaskQueues = "grants.temporalTaskQueues" {
        title: "Temporal task queues", shape: SettingType::Names, scoped: true,
        help: "Those on which steps may start workflows, spelled as their workers do. * grants any.",
    }
    JiraPolling = "workflow.jiraPollAutomationsEnabled" {
        title: "Jira filters", shape: switch(false), scoped: true,
        help: "While off, no Jira filter is polled. Issues that appear in the meantime start nothing later.",
    }
    JiraPollSeconds = "workflow.jiraPollIntervalSeconds" {
        title: "Seconds between Jira polls", shape: number(300, 60, 86_400, false), scoped: false,
        help: "Each filter is asked this often, so it is the longest that an issue waits.",
    }
    JiraProjects = "workflow.jiraPollProjectKeys" {
        title: "Jira projects", shape: SettingType::Names, scoped: true,
        help: "The keys of the projects that automations may listen to, and that steps may read and write.",
    }
}

impl Setting {
    pub fn default_value(self) -> Value {
        match self.definition().shape {
            SettingType::Switch { default } => json!(default),
            SettingType::Number { default, .. } => json!(default),
            SettingType::Networks | SettingType::Names => json!([]),
            SettingType::OneOf(words) => json!(words.first()),
            SettingType::Name => Value::Null,
            SettingType::Prices => json!({}),
        }
    }

    /// The value as it is stored, if this setting can take it.
    pub fn accept(self, value: &Value) -> Result<Value, Invalid> {
        self.parse(value).map_err(|invalid| invalid.within("value"))
    }

    fn parse(self, value: &Value) -> Result<Value, Invalid> {
        let refuse = |message: String| Err(Invalid::new("", message));
        match self.definition().shape {
            SettingType::Switch { .. } if value.is_boolean() => Ok(value.clone()),
            SettingType::Switch { .. } => refuse("must be true or false".to_owned()),
            SettingType::Number { optional: true, .. } if value.is_null() => Ok(Value::Null),
            SettingType::Number { min, max, .. } => match value.as_u64() {
                Some(number) if (min.into()..=max.into()).contains(&number) => Ok(json!(number)),
                _ => refuse(format!("must be a whole number between {min} and {max}")),
            },
            SettingType::OneOf(words) => {
                let word = words.iter().find(|word| word.eq_ignore_ascii_case(text::plain(value).trim()));
                word.map_or_else(
                    || refuse(format!("must be {}", text::either(words))),
                    |word| Ok(json!(word)),
                )
            }
            SettingType::Networks => read::<Networks>(value).map(|networks| json!(networks)),
            SettingType::Name => {
                let name: Option<String> = read(value)?;
                let name = name.filter(|name| !name.trim().is_empty());
                Ok(json!(name.map(|name| validate::slug("", &name)).transpose()?))
            }
            SettingType::Names if self == Self::JiraProjects => {
                let typed = read(value)?;
                ProjectKey::list("", typed).map(|keys| json!(keys))
            }
            SettingType::Names => {
                let mut names = read(value)?;
                validate::tidy_list("", &mut names).map(|()| json!(names))
            }
            SettingType::Prices => match read::<Prices>(value)? {
                prices if prices.len() > MAX_PRICES => {
                    refuse(format!("must have at most {MAX_PRICES} models"))
                }
                prices => {
                    let named = |(model, price): (String, _)| Ok((validate::name("", &model)?, json!(price)));
                    prices.into_iter().map(named).collect()
                }
            },
        }
    }
}

impl Grant {
    /// The setting that lists what is granted. A command lists its teams itself.
    pub fn setting(self) -> Option<Setting> {
        match self {
            Self::Command => None,
            Self::Workspace => Some(Setting::GrantedWorkspaces),
            Self::MailRecipient => Some(Setting::GrantedRecipients),
            Self::SlackChannel => Some(Setting::GrantedChannels),
            Self::JiraProject => Some(Setting::JiraProjects),
            Self::TaskQueue => Some(Setting::GrantedTaskQueues),
        }
    }
}
