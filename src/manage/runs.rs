//! Reading runs.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Desk, Sitting};
use crate::domain::account::Email;
use crate::domain::ids::{AutomationId, ConnectionId, DecisionId, RunId, TeamId, TemplateId, UserId};
use crate::domain::money::Usd;
use crate::domain::outcome::{RunStatus, StepStatus};
use crate::domain::problem::Problem;
use crate::domain::steps::StepKind;
use crate::domain::time::Timestamp;
use crate::store::ledger::runs::{Run, RunFilter, RunStep};
use crate::store::ledger::{Page, Window};
use crate::store::models::TemplateVersion;

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunView {
    pub id: RunId,
    pub status: RunStatus,
    pub error: Option<String>,
    pub summary: String,
    pub decision_id: DecisionId,
    /// `None` once the automation is deleted.
    pub automation_id: Option<AutomationId>,
    pub automation_name: String,
    pub template_id: TemplateId,
    pub template_name: String,
    pub template_version: i32,
    pub team_id: Option<TeamId>,
    /// The repository it acts on.
    pub connection_id: Option<ConnectionId>,
    pub repository: Option<String>,
    pub requested_by_id: Option<UserId>,
    pub requested_by: Option<Email>,
    pub workspace: Option<String>,
    pub ticket_id: String,
    pub work_branch: Option<String>,
    pub inputs: Value,
    /// Those that have begun.
    pub steps: Vec<StepView>,
    /// Those that have not; left out of lists.
    #[serde(skip)]
    pub later_steps: Vec<(String, StepKind)>,
    /// `None` when no step declares a cost.
    pub cost_usd: Option<Usd>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StepView {
    pub id: String,
    pub kind: StepKind,
    pub status: StepStatus,
    pub attempts: i32,
    pub action: Option<String>,
    pub output: Option<Value>,
    pub error: Option<String>,
    pub cost_usd: Option<Usd>,
    pub started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RunQuery {
    pub automation_id: Option<AutomationId>,
    pub status: Option<RunStatus>,
}

fn step_view(
    RunStep { step_id, kind, status, attempts, action, output, error, cost, started_at, finished_at, .. }: RunStep,
) -> StepView {
    StepView {
        id: step_id,
        kind,
        status,
        attempts,
        action,
        output: output.map(|output| output.0),
        error,
        cost_usd: cost,
        started_at,
        finished_at,
    }
}

fn view(sitting: &mut Sitting<'_>, run: Run) -> Result<RunView, Problem> {
    let catalog = sitting.catalog;
    let steps: Vec<StepView> = RunStep::of_run(sitting.conn, &run.id)?.into_iter().map(step_view).collect();
    Ok(RunView {
        template_name: catalog.template(&run.template_id)?.name.clone(),
        repository: run
            .target_connection_id
            .as_ref()
            .and_then(|id| catalog.connections.get(id))
            .map(|own| own.full_name.clone()),
        requested_by: run
            .requested_by_id
            .as_ref()
            .and_then(|id| catalog.users.get(id))
            .map(|user| user.email.clone()),
        automation_id: Some(run.automation_id).filter(|id| catalog.automations.contains_key(id)),
        cost_usd: steps.iter().filter_map(|step| step.cost_usd).reduce(std::ops::Add::add),
        id: run.id,
        status: run.status,
        error: run.error,
        summary: run.summary,
        decision_id: run.decision_id,
        automation_name: run.automation_name,
        template_id: run.template_id,
        template_version: run.template_version,
        team_id: run.team_id,
        connection_id: run.target_connection_id,
        requested_by_id: run.requested_by_id,
        workspace: run.workspace,
        ticket_id: run.ticket,
        work_branch: run.work_branch,
        inputs: run.inputs.0,
        later_steps: Vec::new(),
        created_at: run.created_at,
        started_at: run.started_at,
        finished_at: run.finished_at,
        steps,
    })
}

pub async fn list(desk: &Desk, query: RunQuery, window: Window) -> Result<Page<RunView>, Problem> {
    desk.read(move |sitting| {
        let filter = RunFilter { automation_id: query.automation_id, status: query.status };
        let page = Run::list(sitting.conn, &sitting.actor.sight(sitting.catalog), &filter, &window)?;
        Ok(Page {
            items: page.items.into_iter().map(|run| view(sitting, run)).collect::<Result<_, _>>()?,
            next: page.next,
        })
    })
    .await
}

pub async fn get(desk: &Desk, id: RunId) -> Result<RunView, Problem> {
    desk.read(move |sitting| {
        let sight = sitting.actor.sight(sitting.catalog);
        let run = Run::find(sitting.conn, &id)?
            .filter(|run| sight.covers(run.team_id.as_ref(), run.connection_id.as_ref()));
        let mut run = view(sitting, run.ok_or_else(|| Problem::not_found("run"))?)?;
        if let Some(version) = TemplateVersion::find(sitting.conn, &run.template_id, run.template_version)? {
            run.later_steps = version
                .steps
                .list()
                .iter()
                .skip(run.steps.len())
                .map(|step| (step.id.clone(), step.kind()))
                .collect();
        }
        Ok(run)
    })
    .await
}
