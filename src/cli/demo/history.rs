//! Plays the scenarios in order, moving the clock from some days ago up to the present.

use std::cmp::Reverse;
use std::time::Duration;

use anyhow::ensure;
use serde_json::json;

use super::company::{ApiRequest, DemoCompany};
use super::scenes::{self, DemoAction};
use crate::domain::secret::Secret;
use crate::engine::Engine;
use crate::store::ledger::{polls, queue};

const LOOK_AGAIN_IN: Duration = Duration::from_millis(1);

/// Plays every scenario, and returns how many deliveries were posted. The clock starts `lag` behind and ends on time.
pub(super) async fn play(company: &mut DemoCompany, mut lag: Duration) -> anyhow::Result<usize> {
    let engine = company.engine.clone();
    let mut actions = scenes::script(engine.app_state.clock.now() + lag, company.saved_value("sink")?);
    actions.sort_by_key(|scheduled| Reverse(scheduled.ago));
    let mut posted = 0;
    for scheduled in actions {
        catch_up(&engine, &mut lag, scheduled.ago).await?;
        posted += usize::from(matches!(scheduled.act, DemoAction::Deliver { .. }));
        perform(company, scheduled.act).await?;
    }
    catch_up(&engine, &mut lag, Duration::ZERO).await?;
    company.engine.store_refusals().await?;
    company.engine.listen_for_silence().await?;
    Ok(posted)
}

async fn perform(company: &mut DemoCompany, act: DemoAction) -> anyhow::Result<()> {
    match act {
        DemoAction::Deliver { to, scheme, forged, call } => {
            let answer = company.deliver(to, &scheme, forged.then(|| Secret::generate("")), call).await?;
            ensure!(!answer.status.is_server_error(), "a delivery to {to} failed: {answer}");
        }
        DemoAction::Ask(request) => drop(company.call_api(request).await?),
        DemoAction::FreezeBudget => {
            let request =
                |method, body| ApiRequest::new("admin", &format!("{method} {}", scenes::ORGANIZATION), body);
            let organization = company.call_api(request("PATCH", json!({}))).await?;
            company
                .call_api(request("PATCH", json!({ "monthlyBudgetUsd": organization["spentUsd"] })))
                .await?;
        }
    }
    Ok(())
}

/// Advances the clock until it is only `ago` behind. The clock waits while a run works, and stops whenever a run
/// or a poll is due, so no lease lapses and every step gets a realistic time.
async fn catch_up(engine: &Engine, lag: &mut Duration, ago: Duration) -> anyhow::Result<()> {
    let app_state = &engine.app_state;
    loop {
        engine.release_held().await?;
        let (run, poll) =
            app_state.store.read(|conn| Ok((queue::foremost(conn)?, polls::next_due(conn)?))).await?;
        let next =
            run.into_iter().chain(poll.map(|due| (false, due))).min_by_key(|(leased, due)| (!leased, *due));
        let (now, left) = (app_state.clock.now(), lag.saturating_sub(ago));
        let step = match next {
            Some((leased, due)) if leased || due <= now => {
                app_state.store.work_queued().notify_one();
                tokio::time::sleep(LOOK_AGAIN_IN).await;
                continue;
            }
            Some((_, due)) => due.since(now).min(left),
            None => left,
        };
        app_state.clock.advance(step);
        *lag -= step;
        if step == left {
            return Ok(());
        }
    }
}
