//! Following a running command: its log is stored as it comes, and it is killed when it must stop.

use crate::clients::sandbox::{ProcessEvent, RunningCommand};
use crate::domain::problem::Result;
use crate::domain::time::span_in_words;
use crate::runner::execution::{STOP_CHECK_EVERY, write_under_lease};
use crate::runner::gateway::Gateway;
use crate::runner::steps::command_log::{CommandLog, OutputStream};
use crate::runner::steps::prelude::*;

/// A command that floods its log replaces the whole end each time, so that is done only every five seconds.
const LOOKS_BETWEEN_STORES_WHEN_CUT: u32 = 20;

impl Execution<'_> {
    /// Returns only once the command and all it started have ended.
    pub(super) async fn follow(
        &mut self,
        mut running: RunningCommand,
        log: &mut CommandLog,
        seconds: u32,
        gateway: Option<&Gateway>,
    ) -> StepResult<Option<i32>> {
        let timeout = self.app_state.clock.elapsed() + Duration::from_secs(seconds.into());
        let mut looks =
            tokio::time::interval_at(tokio::time::Instant::now() + STOP_CHECK_EVERY, STOP_CHECK_EVERY);
        looks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut looked = 0_u32;
        let halt = loop {
            tokio::select! {
                event = running.next() => match event {
                    ProcessEvent::Stdout(bytes) => log.push(OutputStream::Out, &bytes),
                    ProcessEvent::Stderr(bytes) => log.push(OutputStream::Err, &bytes),
                    ProcessEvent::Exited(code) => {
                        return running.breach().map_or(Ok(code), |breach| Err(FailureKind::Limit.halt(breach)));
                    }
                },
                _ = looks.tick() => {
                    looked += 1;
                    if !log.kept.is_cut() || looked.is_multiple_of(LOOKS_BETWEEN_STORES_WHEN_CUT) {
                        // What could not be stored stays for the next look, which also decides whether to go on.
                        self.store_log(log).await.ok();
                    }
                    if let Some(gateway) = gateway {
                        self.store_transcript(gateway.recorder()).await.ok();
                    }
                    if let Err(halt) = self.check_interrupted().await {
                        break halt;
                    }
                    if let Some(error) = gateway.and_then(Gateway::overdue) {
                        break error.into();
                    }
                    if self.app_state.clock.elapsed() >= timeout {
                        break FailureKind::Time.halt(format!("the command ran past its limit of {}", span_in_words(seconds.into())));
                    }
                }
            }
        };
        running.kill().await;
        Err(halt)
    }

    pub(super) async fn store_log(&self, log: &mut CommandLog) -> Result<()> {
        let Some(update) = log.kept.update() else { return Ok(()) };
        let (position, after) = (self.record.position, log.numbered_after);
        let stored = write_under_lease(self.app_state, self.lease, move |conn, run| {
            update.store(conn, run, position, after)
        });
        log.numbered_after = Some(stored.await?);
        log.kept.mark_stored();
        Ok(())
    }
}
