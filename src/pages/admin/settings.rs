//! Settings: what holds for everyone, an organization or a team, and where each value comes from.

use super::{commands, organizations, prices};
use crate::domain::settings::{Setting, SettingType};
use crate::manage::commands::CommandView;
use crate::manage::settings::{self, SettingDraft, SettingScope, SettingView};
use crate::manage::teams::{self, TeamView};
use crate::pages::access::next_path;
use crate::pages::display::joined;
use crate::pages::listing::{Choices, sorted};
use crate::pages::prelude::*;
use crate::policy::settings::SettingOrigin;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SettingGroup {
    Sources,
    Repositories,
    Limits,
    Models,
    Grants,
    Server,
}

/// The page's sections, each with its anchor and its heading.
const GROUPS: [(SettingGroup, &str, &str); 6] = [
    (SettingGroup::Sources, "sources", "Sources"),
    (SettingGroup::Repositories, "repositories", "Repositories"),
    (SettingGroup::Limits, "limits", "Limits"),
    (SettingGroup::Models, "models", "Agent and models"),
    (SettingGroup::Grants, "grants", "Grants"),
    (SettingGroup::Server, "server", "Network and storage"),
];

impl SettingGroup {
    pub fn of(setting: Setting) -> Self {
        match setting {
            Setting::CiFailures | Setting::IssueLabels | Setting::PrFeedback => Self::Sources,
            Setting::InboundEvents | Setting::RequireWebhookSignature | Setting::Redelivery => Self::Sources,
            Setting::JiraPolling | Setting::JiraPollSeconds | Setting::MailInterval => Self::Sources,
            Setting::MaxRunsPerDay | Setting::QueueDepth | Setting::ScheduleFloor => Self::Limits,
            Setting::HeavySteps | Setting::HeavyStepsEach => Self::Limits,
            Setting::CiFixPush | Setting::PrFeedbackOthers | Setting::AccessGate => Self::Repositories,
            Setting::ReceiptCost | Setting::StatusComments => Self::Repositories,
            Setting::AgentCommand | Setting::ModelPrices => Self::Models,
            Setting::GrantedChannels
            | Setting::GrantedRecipients
            | Setting::GrantedWorkspaces
            | Setting::GrantedTaskQueues
            | Setting::JiraProjects => Self::Grants,
            Setting::AllowedNetworks
            | Setting::TrustedProxies
            | Setting::MetricsNetworks
            | Setting::DecisionRetentionDays
            | Setting::DeliveryRetentionDays
            | Setting::FailedRunFilesDays
            | Setting::FailedRunFilesMegabytes
            | Setting::DeliveryMegabytes => Self::Server,
        }
    }
}

#[derive(Template)]
#[template(path = "admin/settings.html")]
struct SettingsPage {
    shell: Shell,
    scope: SettingScope,
    organizations: Choices,
    teams: Choices,
    settings: Vec<SettingView>,
    commands: Vec<CommandView>,
    /// The setting that this request saved or was refused for, and what was typed.
    submitted: Option<(Setting, Form)>,
}

/// Links name a team or an organization as the API does. The picker is one select, so it sends either id as `scope`.
fn scope(form: &Form) -> Result<SettingScope> {
    let (team, organization) = match form.text("scope") {
        "" => ("teamId", "organizationId"),
        picked if picked.starts_with("org_") => ("teamId", "scope"),
        _ => ("scope", "organizationId"),
    };
    Ok(SettingScope { team_id: form.optional(team)?, organization_id: form.optional(organization)? })
}

fn scope_id(scope: &SettingScope) -> &str {
    let team = scope.team_id.as_ref().map(|id| id.as_str());
    team.or(scope.organization_id.as_ref().map(|id| id.as_str())).unwrap_or_default()
}

fn url(scope: &SettingScope) -> String {
    match scope_id(scope) {
        "" => "/admin/settings".to_owned(),
        id => format!("/admin/settings?scope={id}"),
    }
}

pub fn in_words(setting: &SettingView) -> String {
    match (&setting.value, setting.key.definition().shape) {
        (Value::Bool(true), _) => "On".to_owned(),
        (Value::Bool(false), _) => "Off".to_owned(),
        (Value::Null, SettingType::Number { .. }) => "No limit".to_owned(),
        (Value::Object(prices), _) if prices.is_empty() => "None".to_owned(),
        (Value::Object(prices), _) => format!("For {}", counted(prices.len() as i64, "model")),
        (other, _) => match joined(other, "\n") {
            typed if typed.is_empty() => "None".to_owned(),
            typed => typed.replace('\n', ", "),
        },
    }
}

fn example(setting: &SettingView) -> &'static str {
    match setting.key {
        Setting::GrantedChannels => "One a line, such as #deploys",
        Setting::GrantedRecipients => "One a line: @example.com",
        Setting::JiraProjects => "One a line, such as PAY",
        Setting::GrantedWorkspaces => "One name a line",
        _ => "One a line: 10.0.0.0/8",
    }
}

pub fn origin_in_words(setting: &SettingView) -> &'static str {
    match setting.origin {
        SettingOrigin::Team => "Set for this team",
        SettingOrigin::Organization => "Set for the organization",
        SettingOrigin::Global => "Set for everyone",
        SettingOrigin::Default => "Default",
    }
}

impl SettingsPage {
    async fn load(req: &PageRequest, submitted: Option<(Setting, Form)>) -> Result<Self> {
        req.actor.require_admin()?;
        let scope = scope(&req.form)?;
        let settings = settings::effective(&req.caller, scope.clone()).await?;
        let teams = teams::list(&req.caller, PageOptions::WHOLE).await?.items;
        let label = |team: &TeamView| format!("{} · {}", team.name, team.organization_name);
        Ok(Self {
            teams: sorted(teams.iter().map(|team| (&team.id, label(team)))),
            organizations: organizations::choices(req).await?,
            commands: commands::all(req).await?,
            shell: req.shell(Section::Settings),
            scope,
            settings,
            submitted,
        })
    }

    fn level(&self) -> SettingOrigin {
        match &self.scope {
            SettingScope { team_id: Some(_), .. } => SettingOrigin::Team,
            SettingScope { organization_id: Some(_), .. } => SettingOrigin::Organization,
            _ => SettingOrigin::Global,
        }
    }

    fn in_group(&self, group: &SettingGroup) -> Vec<&SettingView> {
        self.settings.iter().filter(|setting| SettingGroup::of(setting.key) == *group).collect()
    }

    fn is_editable(&self, setting: &SettingView) -> bool {
        setting.key.definition().scoped || self.level() == SettingOrigin::Global
    }

    fn form_of(&self, setting: &SettingView) -> Option<&Form> {
        self.submitted.as_ref().filter(|(key, _)| *key == setting.key).map(|(_, form)| form)
    }

    fn refused_form(&self, setting: &SettingView) -> Option<&Form> {
        self.form_of(setting).filter(|form| form.problem.is_some())
    }

    fn typed(&self, setting: &SettingView) -> String {
        self.refused_form(setting)
            .map_or_else(|| joined(&setting.value, "\n"), |form| form.text("value").to_owned())
    }

    fn command_choices(&self, setting: &SettingView) -> Choices {
        commands::choices(&self.commands, &self.typed(setting))
    }

    /// What the command that the setting names exposes as the coding agent.
    fn exposure(&self, setting: &SettingView) -> Option<&String> {
        let name = setting.value.as_str().filter(|_| setting.key == Setting::AgentCommand)?;
        self.commands.iter().find(|command| command.name.eq_ignore_ascii_case(name))?.warnings.first()
    }

    /// The rows of the prices table, with a blank one last for another model.
    fn price_rows(&self, setting: &SettingView) -> Vec<prices::PriceRow> {
        let mut rows =
            self.refused_form(setting).map_or_else(|| prices::saved(&setting.value), prices::typed);
        rows.push(prices::PriceRow::default());
        rows
    }

    fn has_cell_error(&self, setting: &SettingView, row: &usize, column: &usize) -> bool {
        self.form_of(setting).is_some_and(|form| !form.error(&prices::cell(*row, *column)).is_empty())
    }

    fn error(&self, setting: &SettingView) -> String {
        self.form_of(setting)
            .map(|form| form.error("value") + &form.error_besides(&["value"]))
            .unwrap_or_default()
    }
}

pub async fn show(req: PageRequest) -> Reply {
    page(SettingsPage::load(&req, None).await?)
}

fn read_value(key: Setting, form: &Form) -> Result<Value> {
    Ok(match key.definition().shape {
        SettingType::Switch { .. } => json!(form.checked("value")),
        SettingType::Number { .. } => json!(form.whole_number::<i64>("value")?),
        SettingType::Networks | SettingType::Names => json!(form.list("value")),
        SettingType::Name | SettingType::OneOf(_) => json!(form.text("value")),
        SettingType::Prices => prices::value(form)?,
    })
}

async fn put(req: &PageRequest, key: Setting, value: Value) -> Result<SettingView> {
    let SettingScope { team_id, organization_id } = scope(&req.form)?;
    settings::put(&req.caller, key, SettingDraft { value: Some(value), team_id, organization_id }).await
}

fn change_notice(setting: &SettingView) -> String {
    format!("{}: {}. {}.", setting.key.definition().title, in_words(setting), origin_in_words(setting))
}

fn done(req: &PageRequest, setting: &SettingView) -> Reply {
    let here = url(&scope(&req.form)?);
    req.done(next_path(&req.form).unwrap_or(&here), change_notice(setting))
}

/// htmx replaces the one row, so that what is being typed in the others stays.
async fn answer(req: &PageRequest, key: Setting, changed: Result<SettingView>) -> Reply {
    let form = match changed {
        Ok(setting) if !req.is_partial() => return done(req, &setting),
        Ok(_) => Form::default(),
        Err(problem) => req.refusal(problem)?,
    };
    in_place::with_form(req, &form, SettingsPage::load(req, Some((key, form.clone()))).await?)
}

pub async fn save(req: PageRequest) -> Reply {
    let key = req.part("key")?;
    let saved = async { put(&req, key, read_value(key, &req.form)?).await }.await;
    answer(&req, key, saved).await
}

pub async fn reset(req: PageRequest) -> Reply {
    let key = req.part("key")?;
    answer(&req, key, settings::reset(&req.caller, key, scope(&req.form)?).await).await
}

/// The switch that other pages offer an admin, which leads back to them.
pub async fn enable(req: PageRequest) -> Reply {
    done(&req, &put(&req, req.part("key")?, json!(true)).await?)
}
