//! What a template's steps say to do. A kind of step is one file here, one file of the same name under
//! `runner/steps`, and one line in the list below.

pub(crate) mod back_off;
mod batch_room;
mod body;
pub(crate) mod forecast;
mod form_body;
mod item_reading;
pub(crate) mod item_results;
pub(crate) mod item_scope;
mod kind;
mod list;
mod members;
pub(crate) mod needs;
mod prelude;
mod retry;
pub(crate) mod route;
mod schema;
pub(crate) mod spending;
mod step;
#[cfg(test)]
mod tests;
pub mod verification;

pub use self::ai::{MAX_TOOLS, Tool};
pub use self::approval::OnTimeout;
pub use self::control_paths::MAX_PATHS;
pub use self::kind::{OutputView, RequiredGrant, StepType};
pub use self::list::{EnclosingLoop, MAX_DEPTH, MAX_STEPS, ON_FAILURE, PlacedStep, STEPS, StepList, Steps};
pub use self::members::MAX_WAIT_SECONDS;
use self::prelude::*;
pub use self::retry::Retry;
pub use self::route::{step_index, step_position};
pub use self::step::{Produces, RenderedField, Step};
use super::string_enum::string_enum;

/// Passes every kind of step to another macro, in the order of the editor's menu.
macro_rules! with_step_kinds {
    ($callback:ident) => {
        $callback! {
            Note = "note" => note::NoteStep,
            Http = "http" => http::HttpStep,
            Respond = "respond" => respond::RespondStep,
            Command = "command" => command::CommandStep,
            Ai = "ai" => ai::AiStep,
            Email = "email" => email::EmailStep,
            SlackMessage = "slack.message" => slack_message::SlackMessageStep,
            Checkout = "git.checkout" => git_checkout::GitCheckoutStep,
            Publish = "git.publish" => git_publish::GitPublishStep,
            Comment = "github.comment" => github_comment::GithubCommentStep,
            Dispatch = "github.dispatch" => github_dispatch::GithubDispatchStep,
            Logs = "github.logs" => github_logs::GithubLogsStep,
            Issue = "github.issue" => github_issue::GithubIssueStep,
            Threads = "github.threads" => github_threads::GithubThreadsStep,
            AwaitMerge = "github.await_merge" => github_await_merge::GithubAwaitMergeStep,
            JiraIssue = "jira.issue" => jira_issue::JiraIssueStep,
            JiraComment = "jira.comment" => jira_comment::JiraCommentStep,
            JiraTransition = "jira.transition" => jira_transition::JiraTransitionStep,
            TemporalWorkflow = "temporal.workflow" => temporal_workflow::TemporalWorkflowStep,
            Paths = "control.paths" => control_paths::PathsStep,
            Repeat = "control.repeat" => control_repeat::RepeatStep,
            Each = "control.each" => control_each::EachStep,
            Wait = "control.wait" => control_wait::WaitStep,
            Approval = "approval" => approval::ApprovalStep,
        }
    };
}

pub(crate) use with_step_kinds;

macro_rules! declare_kinds {
    ($($variant:ident = $key:literal => $module:ident::$members:ident,)+) => {
        $(pub mod $module;)+

        string_enum! { StepKind { $($variant = $key),+ } }

        impl StepKind {
            pub fn descriptor(self) -> &'static StepDescriptor {
                match self { $(Self::$variant => &$module::$members::DESCRIPTOR),+ }
            }

            fn members_schema(self, generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                match self { $(Self::$variant => $module::$members::json_schema(generator)),+ }
            }

            fn outputs_schema(self, generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                match self { $(Self::$variant => <$module::$members as StepType>::Outputs::json_schema(generator)),+ }
            }
        }

        /// A step's kind with the members of that kind.
        #[derive(Debug, Clone, Serialize)]
        #[serde(tag = "kind")]
        pub enum Action { $(#[serde(rename = $key)] $variant($module::$members)),+ }

        impl Action {
            fn parse(kind: StepKind, members: Map<String, Value>) -> Result<Self, Invalid> {
                match kind { $(StepKind::$variant => $module::$members::parse(members).map(Self::$variant)),+ }
            }

            fn kind(&self) -> StepKind {
                match self { $(Self::$variant(_) => StepKind::$variant),+ }
            }

            fn check(&self) -> Result<(), Invalid> {
                match self { $(Self::$variant(members) => members.check()),+ }
            }

            fn texts(&self) -> LabelledTexts<'_> {
                match self { $(Self::$variant(members) => members.texts()),+ }
            }

            pub fn grants(&self) -> Vec<RequiredGrant<'_>> {
                match self { $(Self::$variant(members) => members.grants()),+ }
            }

            pub fn writes(&self) -> bool {
                match self { $(Self::$variant(members) => members.writes()),+ }
            }

            fn extra_paths(&self) -> Vec<Path> {
                match self { $(Self::$variant(members) => members.extra_paths()),+ }
            }

            fn extra_rendered(&self, scope: &Scope<'_>) -> Vec<(&'static str, String)> {
                match self { $(Self::$variant(members) => members.extra_rendered(scope)),+ }
            }

            fn mask(&mut self) {
                match self { $(Self::$variant(members) => members.mask()),+ }
            }
        }
    };
}

with_step_kinds!(declare_kinds);

impl StepKind {
    pub fn title(self) -> &'static str {
        self.descriptor().title
    }

    /// The id that the editor gives a new step of this kind.
    pub fn id_stem(self) -> &'static str {
        self.descriptor().id_stem.or(self.as_str().rsplit('.').next()).unwrap_or_default()
    }

    pub fn is_heavy(self) -> bool {
        self.descriptor().is_heavy
    }

    pub fn waits_for(self) -> WaitingFor {
        self.descriptor().waits_for
    }

    /// Whether such a step can change something outside, which its `produces` may then describe.
    pub fn acts(self) -> bool {
        self.descriptor().effect != Effect::None
    }

    /// Whether `timeoutSeconds` is a member of the kind itself, which then bounds its whole wait and not one attempt.
    pub fn has_own_timeout(self) -> bool {
        self.descriptor().fields.iter().any(|field| field.key == "timeoutSeconds")
    }

    /// Whether the steps inside such a step can run more than once.
    pub fn is_loop(self) -> bool {
        matches!(self, Self::Repeat | Self::Each)
    }

    /// Why such a step cannot be inside loops of these kinds, if it cannot.
    pub fn misfit_in(self, loops: &[Self]) -> Option<String> {
        let lists = loops.iter().filter(|kind| **kind == Self::Each).count();
        match self {
            Self::Repeat | Self::Checkout if loops.contains(&Self::Repeat) => {
                Some(format!("a {self} step cannot be inside a repeat; put it before the repeat"))
            }
            Self::Checkout if lists > 0 => {
                Some(format!("a {self} step cannot run for each item; put it before the control.each step"))
            }
            Self::Each if lists >= control_each::MAX_NESTING => Some(format!(
                "lists may be nested at most {} deep; a path with `*`, such as item.orders.*.lines, makes one list of many",
                control_each::MAX_NESTING
            )),
            _ => None,
        }
    }

    pub fn can_be_a_tool(self) -> bool {
        self.descriptor().effect == Effect::Immediate
    }
}
