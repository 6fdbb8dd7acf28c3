//! A machine's clock that jumps and is corrected.

mod keeping;
mod replicas;
mod schedules;
mod waiting;

use std::time::Duration;

use sluicegate::domain::time::{DOUBTED_FOR, TOLERANCE, Timestamp};

use crate::support::*;

const MONTH: Duration = Duration::from_hours(30 * 24);

fn at(time: &str) -> Timestamp {
    time.parse().unwrap()
}

/// Sets the machine's clock, leaves it so for long enough to be believed, and waits until the server has taken that in.
fn set_clock(app: &TestApp, to: Timestamp) {
    app.clock.set_machine_time(to - DOUBTED_FOR);
    app.advance_with_runs_open(DOUBTED_FOR);
    await_report(app);
}

/// Waits until every server has recorded the present time, which it does after any rewind.
fn await_report(app: &TestApp) {
    eventually("the time to be recorded", || {
        let now = app.clock.now();
        let (early, late) = ((now - TOLERANCE).micros(), (now + TOLERANCE).micros());
        let others = app.database.rows(&format!("clocks WHERE reached NOT BETWEEN {early} AND {late}"));
        (others == 0).then_some(())
    });
}

/// Stops the server, sets the machine's clock, and starts the server again.
fn restart_at(app: &mut TestApp, to: Timestamp) {
    let clock = app.clock.clone();
    app.restart_around(|| {
        clock.set_machine_time(to - DOUBTED_FOR);
        clock.advance(DOUBTED_FOR);
    });
}
