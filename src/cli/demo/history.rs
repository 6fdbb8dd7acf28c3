//! Plays the scenes in order, moving the clock from some days ago up to the present.

use std::cmp::Reverse;
use std::time::Duration;

use anyhow::ensure;
use serde_json::json;

use super::company::{Company, Request};
use super::scenes::{self, Act};
use crate::domain::secret::Secret;
use crate::engine::Engine;
use crate::store::ledger::{polls, queue};

const LOOK_AGAIN_IN: Duration = Duration::from_millis(1);

/// `lag` is how far behind the clock is; afterwards it is not. Returns how many deliveries were posted.
pub(super) async fn play(company: &mut Company, mut lag: Duration) -> anyhow::Result<usize> {
    let engine = company.engine.clone();
    let mut cues = scenes::script(engine.app_state.clock.now() + lag, company.recall("sink")?);
    cues.sort_by_key(|cue| Reverse(cue.ago));
    let mut posted = 0;
    for cue in cues {
        catch_up(&engine, &mut lag, cue.ago).await?;
        posted += usize::from(matches!(cue.act, Act::Deliver { .. }));
        perform(company, cue.act).await?;
    }
    catch_up(&engine, &mut lag, Duration::ZERO).await?;
    company.engine.store_refusals().await?;
    company.engine.listen_for_silence().await?;
    Ok(posted)
}

async fn perform(company: &mut Company, act: Act) -> anyhow::Result<()> {
    match act {
        Act::Deliver { to, scheme, forged, call } => {
            let answer = company.deliver(to, &scheme, forged.then(|| Secret::generate("")), call).await?;
            ensure!(!answer.status.is_server_error(), "a delivery to {to} failed: {answer}");
        }
        Act::Ask(request) => drop(company.ask(request).await?),
        Act::FreezeBudget => {
            let ask =
                |method, body| Request::new("admin", &format!("{method} {}", scenes::ORGANIZATION), body);
            let organization = company.ask(ask("PATCH", json!({}))).await?;
            company.ask(ask("PATCH", json!({ "monthlyBudgetUsd": organization["spentUsd"] }))).await?;
        }
    }
    Ok(())
}

/// Moves the clock until it is only `ago` behind. It stands still while a run works, and stops wherever a
/// waiting one or a poll is due, so no lease lapses and every step carries the time it really would have.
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
