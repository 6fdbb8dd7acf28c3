//! Pull requests for the runs that fixed a build. The demo has no git host, so they are stored directly.

use std::time::Duration;

use serde_json::Value;

use super::company::{ApiRequest, DemoCompany};
use crate::domain::ids::RunId;
use crate::domain::pull_requests::PullRequestStatus::{Closed, Merged, Open};
use crate::domain::pull_requests::following::Following;
use crate::domain::time::Timestamp;
use crate::store::Conn;
use crate::store::ledger::pull_requests::OpenedPullRequest;
use crate::store::ledger::pushes::Push;
use crate::store::ledger::runs::Run;

const FIRST_NUMBER: i64 = 461;
const REVIEWED_WITHIN: Duration = Duration::from_mins(95);

pub(super) async fn record(company: &mut DemoCompany) -> anyhow::Result<()> {
    let call = "GET /api/v1/runs?automationId=${fixer/id}&status=SUCCESS";
    let listed = company.call_api(ApiRequest::new("admin", call, Value::Null)).await?;
    let oldest_first = listed["items"].as_array().into_iter().flatten().rev();
    let ids: Vec<RunId> = oldest_first.filter_map(|run| run["id"].as_str()?.parse().ok()).collect();
    let (app_state, url) = (&company.engine.app_state, company.saved_value("payments-api/url")?.to_owned());
    let now = app_state.clock.now();
    let write = move |conn: &mut Conn| {
        let statuses = [Merged, Closed, Merged, Open].into_iter().cycle();
        for ((id, status), number) in ids.iter().zip(statuses).zip(FIRST_NUMBER..) {
            let Some(run) = Run::find(conn, id)? else { continue };
            let (Some(repository), Some(at)) = (run.target_connection_id.clone(), run.finished_at) else {
                continue;
            };
            let reviewed = Following::opened(at).after_answer(status, Some(at + REVIEWED_WITHIN), now);
            let known = Following { due_at: Timestamp::NEVER, ..reviewed };
            let pull =
                OpenedPullRequest::new(&run, repository, number, format!("{url}/pull/{number}"), known);
            pull.insert(conn)?;
            Push::record(conn, &pull, &run, None, at)?;
        }
        Ok(())
    };
    Ok(app_state.store.write(write).await?)
}
