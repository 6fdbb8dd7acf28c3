//! The one function that moves a run: do its next step, record it, and say what comes next.

use std::time::Duration;

use serde_json::{Map, Value};

use super::Runner;
use super::queue::LEASE;
use super::steps::{Attempt, Failed};
use crate::domain::outcome::{RunStatus, StepStatus};
use crate::domain::payload::Payload;
use crate::domain::placeholder::Scope;
use crate::domain::problem::{Code, Problem};
use crate::domain::sources::Facts;
use crate::domain::steps::Step;
use crate::domain::text::clip;
use crate::domain::time::{HOUR, Timestamp};
use crate::store::ledger::decisions::Decision;
use crate::store::ledger::queue::Lease;
use crate::store::ledger::runs::{Run, RunStep};
use crate::store::models::TemplateVersion;
use crate::store::{Conn, Json};

/// The wait after each failed attempt; a step has one attempt more than there are waits.
const BACK_OFF: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(10)];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Done,
    Again,
    SleepUntil(Timestamp),
}

/// A run as it stands before its next step.
struct Standing {
    run: Run,
    step: Step,
    is_last: bool,
    record: RunStep,
    /// The source's keys and the payload; `None` if they are needed and cannot be read.
    occurrence: Option<(Value, Option<Payload>)>,
    outputs: Value,
}

impl Standing {
    fn load(conn: &mut Conn, lease: &Lease, now: Timestamp) -> Result<Option<Self>, Problem> {
        let damaged = |what: &str| Code::Internal.because(format!("The run's {what} cannot be read."));
        let run = Run::find(conn, &lease.run_id)?.ok_or_else(|| damaged("record"))?;
        let version = TemplateVersion::find(conn, &run.template_id, run.template_version)?
            .ok_or_else(|| damaged("template"))?;
        let mut records =
            if run.status == RunStatus::Queued { Vec::new() } else { RunStep::of_run(conn, &run.id)? };
        let unfinished = records.pop_if(|record| record.status != StepStatus::Success);
        let steps = version.steps.list();
        let Some(step) = steps.get(records.len()).filter(|_| run.status.is_open()) else { return Ok(None) };

        let mut occurrence = Some((Value::Null, None));
        if version.steps.paths().iter().any(|path| !matches!(path.root.as_str(), "inputs" | "steps")) {
            let (source, facts, packed) = Decision::occurrence(conn, &run.decision_id)?;
            let payload = packed.as_deref().map(Payload::unpack).transpose().ok();
            occurrence = Facts::read(source, &facts).ok().zip(payload).map(|(facts, payload)| {
                (facts.slots(payload.as_ref().map_or(&Value::Null, Payload::json)), payload)
            });
        }
        let record = unfinished.unwrap_or_else(|| RunStep {
            run_id: run.id.clone(),
            position: records.len() as i32,
            step_id: step.id.clone(),
            kind: step.kind(),
            status: StepStatus::Running,
            attempts: 0,
            action: None,
            error: None,
            cost: None,
            started_at: now,
            finished_at: None,
            output: None,
        });
        let is_last = records.len() + 1 == steps.len();
        let outputs: Map<_, _> =
            records.into_iter().filter_map(|done| Some((done.step_id, done.output?.0))).collect();
        Ok(Some(Self { step: step.clone(), is_last, outputs: outputs.into(), run, record, occurrence }))
    }
}

impl Runner {
    pub async fn advance(&self, lease: &Lease) -> Result<Progress, Problem> {
        let (store, clock) = (&self.instance.store, &self.instance.clock);
        let (held, now) = (lease.clone(), clock.now());
        let Some(standing) = store.read(move |conn| Standing::load(conn, &held, now)).await? else {
            return Ok(Progress::Done);
        };
        let Standing { mut run, step, is_last, mut record, occurrence, outputs } = standing;
        run.status = RunStatus::Running;
        run.started_at.get_or_insert(now);

        let result = match &occurrence {
            None => Err(Failed::for_good("what fired the run can no longer be read")),
            Some(_) if record.attempts as usize > BACK_OFF.len() => {
                Err(Failed::for_good("its last attempt was interrupted"))
            }
            Some((keys, payload)) => {
                (record.status, record.attempts) = (StepStatus::Running, record.attempts + 1);
                let payload = payload.as_ref().map_or(&Value::Null, Payload::json);
                let scope = Scope { keys, payload, inputs: &run.inputs, steps: &outputs, now };
                self.execute(&step, Attempt { lease, run: &run, record: &mut record, scope }).await?
            }
        };

        let now = clock.now();
        let progress = conclude(&mut run, &mut record, result, is_last, now);
        let lease = lease.clone();
        store
            .write(move |conn| {
                let held = match progress {
                    Progress::Done => lease.close(conn)?,
                    Progress::Again => lease.extend(conn, now + LEASE)?,
                    Progress::SleepUntil(due) => lease.release(conn, due)?,
                };
                if !held {
                    return Ok(Progress::Done);
                }
                record.save(conn)?;
                run.save_progress(conn)?;
                Ok(progress)
            })
            .await
    }
}

fn conclude(
    run: &mut Run,
    record: &mut RunStep,
    result: Result<Value, Failed>,
    is_last: bool,
    now: Timestamp,
) -> Progress {
    match result {
        Ok(output) => {
            (record.status, record.output, record.error) = (StepStatus::Success, Some(Json(output)), None);
            record.finished_at = Some(now);
            if !is_last {
                return Progress::Again;
            }
            run.status = RunStatus::Success;
        }
        Err(Failed { error, output, retry_after, timed_out }) => {
            (record.error, record.output) = (Some(clip(&error, 1000)), output.map(Json));
            if let (Some(asked), Some(back_off)) =
                (retry_after, BACK_OFF.get((record.attempts as usize).saturating_sub(1)))
            {
                (record.status, run.status) = (StepStatus::Retrying, RunStatus::Waiting);
                return Progress::SleepUntil(now + asked.clamp(*back_off, HOUR));
            }
            (record.status, record.finished_at) = (StepStatus::Failed, Some(now));
            run.status = if timed_out { RunStatus::TimedOut } else { RunStatus::Failed };
            run.error = Some(clip(&format!("Step {} failed: {error}.", record.step_id), 1000));
        }
    }
    run.finished_at = Some(now);
    Progress::Done
}
