//! Runs and their steps.

use diesel::sql_types::{Array, BigInt, Nullable, Text};
use diesel::upsert::excluded;

use super::alerts::AlertKind;
use super::index_ranges::{self, END, IndexRange, RangeQuery, range_query, unindexed};
use super::search::{Search, mentions};
use super::{Page, PageOptions, Visibility, run_tallies, visible};
use crate::domain::callback::Callback;
use crate::domain::commands::MeteredSpend;
use crate::domain::failure::RunFailure;
use crate::domain::guards::funding::BudgetWait;
use crate::domain::items::ItemNumbers;
use crate::domain::money::{Reservation, Usd};
use crate::domain::outcome::{RunStatus, StepStatus};
use crate::domain::resume::RunFiles;
use crate::domain::runs::{Usage, WaitingFor};
use crate::domain::steps::back_off::{BackOff, Outage};
use crate::domain::steps::verification::Check;
use crate::domain::steps::{RenderedField, StepKind, step_index};
use crate::domain::text::clip;
use crate::store::prelude::*;
use crate::store::schema::{open_runs, run_steps, runs};

/// One execution of a template.
#[derive(Debug, Clone, Queryable, Insertable)]
#[diesel(treat_none_as_default_value = false)]
pub struct Run {
    pub id: RunId,
    pub decision_id: DecisionId,
    pub automation_id: AutomationId,
    pub automation_name: String,
    pub template_id: TemplateId,
    pub template_version: i32,
    pub team_id: Option<TeamId>,
    pub connection_id: Option<ConnectionId>,
    /// The repository it acts on.
    pub target_connection_id: Option<ConnectionId>,
    /// Who pays.
    pub organization_id: OrganizationId,
    pub requested_by_id: Option<UserId>,
    pub workspace: Option<String>,
    pub ticket: String,
    pub work_branch: Option<String>,
    pub summary: String,
    pub status: RunStatus,
    pub error: Option<String>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    pub waiting_for: Option<WaitingFor>,
    pub waiting_until: Option<Timestamp>,
    pub usage: Json<Usage>,
    pub callback: Option<Json<Callback>>,
    pub inputs: Json<Value>,
    /// How often it has been resumed.
    pub resumes: i32,
    /// The time between its failures and the resumes that followed them.
    pub failed_millis: i64,
    /// The run that Run again started this one for.
    pub run_again_of: Option<RunId>,
    /// The run that Run again started for this one.
    pub run_again_as: Option<RunId>,
    /// The scope that it had when it last failed.
    pub scope_key: Option<Key>,
    /// The alert that counts its failure.
    pub alert_id: Option<AlertId>,
    /// `None` unless it had files when it failed.
    pub files: Option<RunFiles>,
}

/// The stored record of one step of a run.
#[derive(Debug, Clone, Queryable, Insertable)]
#[diesel(treat_none_as_default_value = false)]
pub struct RunStep {
    pub run_id: RunId,
    pub position: i32,
    pub step_id: String,
    pub kind: StepKind,
    pub status: StepStatus,
    pub attempts: i32,
    /// What it did to the outside, in a line.
    pub action: Option<String>,
    pub error: Option<String>,
    pub cost: Option<Usd>,
    pub started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub state: Json<StepState>,
    pub output: Option<Json<Value>>,
}

/// What a step needs in order to be resumed, on any server.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StepState {
    /// The step as it was rendered. An approval also shows the step that follows it.
    pub input: Vec<RenderedField>,
    pub next: Option<StepPreview>,
    /// Set before it acts and cleared after, so a worker that finds it knows of an interruption.
    pub acting: Option<Repeatability>,
    /// Whether the write it is making has been taken out of the run's budgets. A repeat is not taken again.
    pub counted: bool,
    pub reserved: Option<Reservation>,
    /// Set while its run is in line for a monthly budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_wait: Option<BudgetWait>,
    /// What was left of an `ai` step's `maxCostUsd` when it last gave its reservation back in order to wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub money_left: Option<Usd>,
    /// Whether `cost` holds a reservation whose real cost was never learned.
    pub cost_unknown: bool,
    /// What a command has spent through the gateway since the step began or was last resumed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metered: Option<MeteredSpend>,
    /// When a wait or an approval ends by itself.
    pub until: Option<Timestamp>,
    /// When it ends instead, if the clock has been set back since it began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until_after_rewind: Option<Timestamp>,
    pub ruling: Option<HumanAnswer>,
    /// An `ai` step's exchange so far.
    pub conversation: Option<Value>,
    pub tools: Vec<ToolUse>,
    /// How many attempts failed at earlier turns of the exchange. Each turn has attempts of its own.
    pub earlier_attempts: i32,
    /// Set while the step is being retried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub back_off: Option<BackOff>,
    /// Set while Temporal does not answer a step that waits for a workflow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outage: Option<Outage>,
    /// How many attempts in a row were cut short by the end of their server.
    pub interruptions: u32,
    /// How often a contained command was tried again by itself after an interruption.
    pub restarts: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub committed: Option<PendingPush>,
    /// How many of the workflows that a `temporal.workflow` step started have failed or been lost.
    pub failed_workflows: u32,
    /// Whether the step failed and `continueOnError` let the run go on.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub continued: bool,
    /// On the step that failed the run, that failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<RunFailure>,
    /// On an `onFailure` step, the failure that it runs for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handles: Option<RunFailure>,
    /// On a step inside a repeat, its round, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<u32>,
    /// What such a step had cost when the run was last resumed, which does not count against its later rounds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_at_resume: Option<Usd>,
    /// On a step inside a `control.each`, the item that it runs for.
    #[serde(skip_serializing_if = "ItemNumbers::is_empty")]
    pub item: ItemNumbers,
    /// On a visit to a `control.each`, what people know the item by that it begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_name: Option<String>,
    /// On a command that `verifies`, what it found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    /// On a checkout, whether it ended the run because its pull request was no longer open.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub found_closed: bool,
}

/// What a `git.publish` step is about to push.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PendingPush {
    pub commit: String,
    /// The id of the commit's tree. It is empty in a record from before changes were stored.
    #[serde(default)]
    pub tree: String,
    pub files: u32,
}

/// One of a model's tool calls, cut to what a person would read.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ToolUse {
    pub name: String,
    pub arguments: String,
    /// `None` until it has ended.
    pub result: Option<String>,
    pub failed: bool,
}

/// The step that follows an approval, as the approver sees it.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct StepPreview {
    pub id: String,
    pub kind: StepKind,
    pub input: Vec<RenderedField>,
}

/// Whether the outside call that a step has begun is safe to repeat after an interruption.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Repeatability {
    Repeatable,
    Once,
    /// A command that can affect only the run's own files, and so can be repeated once they are put back.
    Contained(StartingFiles),
}

/// How the files that a contained command started with can be had again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StartingFiles {
    /// There were none, or only those of the run's checkout, so any server can make them again.
    Fresh,
    /// They were copied in the data directory.
    Copied,
    /// They are those of the stored change with this number. The data directory may also have a copy, which has the
    /// ignored files too.
    Stored(i32),
}

/// A person's answer to a waiting step: whether it is approved, or whether it happened.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Ruling")]
pub struct HumanAnswer {
    pub yes: bool,
    pub by: String,
    pub comment: Option<String>,
    pub at: Timestamp,
}

#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RunFilter {
    pub automation_id: Option<AutomationId>,
    pub status: Option<RunStatus>,
    /// Runs made at this time or later.
    pub since: Option<Timestamp>,
    /// Runs made before this time.
    pub until: Option<Timestamp>,
    /// Text to find in the summary, the error, the ticket, the id, or the name of the automation or the template.
    #[serde(rename = "q")]
    pub search: Option<String>,
    /// The templates whose names hold that text, since a run stores only its template's id.
    #[serde(skip)]
    pub searched_templates: Vec<TemplateId>,
}

impl Run {
    /// The path of the run's page.
    pub fn path(&self) -> String {
        format!("/runs/{}", self.id)
    }

    pub fn find(conn: &mut Conn, id: &RunId) -> QueryResult<Option<Self>> {
        on!(conn, |conn| runs::table.find(id).first(conn).optional())
    }

    pub fn find_all(conn: &mut Conn, ids: &[&RunId]) -> QueryResult<Vec<Self>> {
        on!(conn, |conn| runs::table.filter(runs::id.eq_any(ids.iter().copied())).load(conn))
    }

    pub fn list(
        conn: &mut Conn,
        visibility: &Visibility,
        filter: &RunFilter,
        window: &PageOptions,
    ) -> QueryResult<Page<Self>> {
        let has_error = |status: &RunStatus| {
            matches!(status, RunStatus::Failed | RunStatus::TimedOut | RunStatus::Cancelled)
        };
        let by_error = |status: RunStatus| IndexRange::of("error IS NOT NULL AND status = ", status.as_str());
        let by_error = Vec::from_iter(filter.status.filter(has_error).map(by_error));
        let usual = match (&filter.automation_id, filter.status) {
            (_, Some(status)) if status.is_open() => {
                vec![IndexRange::of_all("id IN (SELECT run_id FROM open_runs) AND '' = ")]
            }
            (Some(id), _) => vec![IndexRange::of("automation_id = ", id.as_str())],
            (None, _) if !by_error.is_empty() && matches!(visibility, Visibility::Everything) => {
                by_error.clone()
            }
            (None, _) => IndexRange::visible(visibility),
        };
        let shortcuts = filter.search.iter().map(|typed| clip(typed.trim(), 200)).flat_map(|named| {
            let by_ticket = IndexRange::around("id IN (SELECT id FROM runs WHERE ticket = ", &named, ")");
            [IndexRange::of("id = ", &named.to_lowercase()), by_ticket]
        });
        let mut read = |span: RangeQuery<'_>| {
            on!(conn, |conn| {
                let mut query = range_query!(runs, span);
                if !span.is_filtered {
                    return query.load(conn);
                }
                query = visible!(query, runs, visibility);
                if let Some(id) = &filter.automation_id {
                    query = query.filter(unindexed!(runs::automation_id).eq(id));
                }
                if let Some(status) = filter.status {
                    query = query.filter(unindexed!(runs::status).eq(status));
                }
                if let Some(search) = &filter.search {
                    let search = Search::new(search);
                    let names = runs::summary.concat(" ").concat(runs::automation_name).concat(" ");
                    let text = names.concat(runs::ticket).concat(" ").concat(runs::id);
                    let in_error = mentions!(runs, runs::error.assume_not_null(), search);
                    let of_template = unindexed!(runs::template_id).eq_any(&filter.searched_templates);
                    query = query.filter(mentions!(runs, text, search).or(in_error).or(of_template));
                }
                query.load(conn)
            })
        };
        let ranges = index_ranges::narrowest(by_error, usual, &mut read)?;
        let [since, until] = [filter.since, filter.until].map(|at| at.map(RunId::floor));
        let bounds = (since.as_ref().map_or("", RunId::as_str), until.as_ref().map_or(END, RunId::as_str));
        let (ids, next) = index_ranges::gather(&ranges, &Vec::from_iter(shortcuts), bounds, window, read)?;
        let rows = runs::table.filter(runs::id.eq_any(ids)).order(runs::id.desc());
        Ok(Page { items: on!(conn, |conn| rows.load(conn))?, next })
    }

    /// Oldest first.
    pub fn waiting_for_people(conn: &mut Conn, visibility: &Visibility, most: i64) -> QueryResult<Vec<Self>> {
        let asked = Vec::from_iter(WaitingFor::ALL.iter().filter(|what| what.is_a_person()));
        on!(conn, |conn| visible!(runs::table.into_boxed(), runs, visibility)
            .filter(runs::id.eq_any(open_runs::table.select(open_runs::run_id)))
            .filter(runs::waiting_for.eq_any(asked))
            .order(runs::id)
            .limit(most)
            .load(conn))
    }

    /// Writes the members that change while a run moves. A run that has ended is counted, so save each ending once.
    pub fn save_progress(&self, conn: &mut Conn) -> QueryResult<()> {
        run_tallies::note(conn, &[self])?;
        let progress = (
            runs::status.eq(self.status),
            runs::error.eq(&self.error),
            runs::started_at.eq(self.started_at),
            runs::finished_at.eq(self.finished_at),
            runs::waiting_for.eq(self.waiting_for),
            runs::waiting_until.eq(self.waiting_until),
            runs::usage.eq(&self.usage),
        );
        on!(conn, |conn| diesel::update(runs::table.find(&self.id)).set(progress).execute(conn).map(drop))
    }

    /// `save_progress` for runs that have ended, in one statement.
    pub fn save_endings(conn: &mut Conn, runs: &[&Self]) -> QueryResult<()> {
        run_tallies::note(conn, runs)?;
        let conn = match conn {
            Conn::Sqlite(conn) => return Self::save_endings_in_sqlite(conn, runs),
            Conn::Postgres(conn) => conn,
        };
        macro_rules! each {
            ($member:ident) => {
                Vec::from_iter(runs.iter().map(|run| &run.$member))
            };
        }
        diesel::sql_query(
            "UPDATE runs SET status = new.status, error = new.error, started_at = new.started_at,
                 finished_at = new.finished_at, usage = new.usage, waiting_for = NULL, waiting_until = NULL
             FROM unnest($1, $2, $3, $4, $5, $6) AS new (id, status, error, started_at, finished_at, usage)
             WHERE runs.id = new.id AND runs.id = ANY ($1)",
        )
        .bind::<Array<Text>, _>(each!(id))
        .bind::<Array<Text>, _>(each!(status))
        .bind::<Array<Nullable<Text>>, _>(each!(error))
        .bind::<Array<Nullable<BigInt>>, _>(each!(started_at))
        .bind::<Array<Nullable<BigInt>>, _>(each!(finished_at))
        .bind::<Array<Text>, _>(each!(usage))
        .execute(conn)
        .map(drop)
    }

    fn save_endings_in_sqlite(conn: &mut SqliteConnection, runs: &[&Self]) -> QueryResult<()> {
        let micros = |time: Option<Timestamp>| time.map(Timestamp::micros);
        let endings = runs.iter().map(|run| {
            (&run.id, run.status, &run.error, micros(run.started_at), micros(run.finished_at), &run.usage)
        });
        diesel::sql_query(
            "UPDATE runs SET status = value ->> 1, error = value ->> 2, started_at = value ->> 3,
                 finished_at = value ->> 4, usage = value ->> 5, waiting_for = NULL, waiting_until = NULL
             FROM json_each(?) WHERE runs.id = value ->> 0",
        )
        .bind::<Text, _>(Json(Vec::from_iter(endings)))
        .execute(conn)
        .map(drop)
    }
}

impl RunStep {
    /// The step's place among all of its template's steps.
    pub fn index(&self) -> usize {
        step_index(self.position as usize)
    }

    /// The step at which the run failed, and from which it can be resumed.
    pub fn that_failed(records: &[Self]) -> Option<&Self> {
        records.iter().find(|record| {
            record.status == StepStatus::Failed && !record.state.continued && record.state.handles.is_none()
        })
    }

    /// The attempts since the step last made progress.
    pub fn attempts_in_a_row(&self) -> u32 {
        (self.attempts - self.state.earlier_attempts).max(0).unsigned_abs()
    }

    /// What it asks of a person, and the key of the alert that asks it.
    pub fn question(&self) -> Option<(AlertKind, Key)> {
        let kind = match (self.status, self.kind) {
            (StepStatus::Unknown, _) => AlertKind::OutcomeUnknown,
            (StepStatus::Waiting, StepKind::Approval) => AlertKind::Approval,
            _ => return None,
        };
        let occasion = format!("{}.{}", self.position, self.attempts);
        Some((kind, Key::new(&[kind.as_str(), self.run_id.as_str()], &occasion)))
    }

    pub fn of_run(conn: &mut Conn, run: &RunId) -> QueryResult<Vec<Self>> {
        on!(conn, |conn| run_steps::table
            .filter(run_steps::run_id.eq(run))
            .order(run_steps::position)
            .load(conn))
    }

    /// In the order of their positions.
    pub fn of_runs(conn: &mut Conn, runs: &[&RunId]) -> QueryResult<Vec<Self>> {
        let query = run_steps::table.filter(run_steps::run_id.eq_any(runs.iter().copied()));
        on!(conn, |conn| query.order((run_steps::run_id, run_steps::position)).load(conn))
    }

    pub fn save(&self, conn: &mut Conn) -> QueryResult<()> {
        Self::save_all(conn, vec![self])
    }

    pub fn save_all(conn: &mut Conn, steps: Vec<&Self>) -> QueryResult<()> {
        macro_rules! newer {
            ($($column:ident),+) => { ($(run_steps::$column.eq(excluded(run_steps::$column))),+) };
        }
        match conn {
            Conn::Sqlite(conn) => steps.into_iter().try_for_each(|step| {
                diesel::replace_into(run_steps::table).values(step).execute(conn).map(drop)
            }),
            Conn::Postgres(conn) => diesel::insert_into(run_steps::table)
                .values(steps)
                .on_conflict(run_steps::table.primary_key())
                .do_update()
                .set(newer!(status, attempts, action, error, cost, started_at, finished_at, state, output))
                .execute(conn)
                .map(drop),
        }
    }
}
