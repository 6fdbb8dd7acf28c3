//! The alert `RUN_FAILED`, which counts an automation's failed runs until someone has dealt with them.
//!
//! Each run remembers the alert that counted it. So the count falls only for those runs, and never takes a search.

use super::alerts::{AlertSubject, AlertWords, CountedAlert};
use crate::domain::ids::{AutomationId, RunId};
use crate::domain::text::counted;
use crate::domain::time::Clock;
use crate::store::catalog::Catalog;
use crate::store::ledger::alerts::AlertKind;
use crate::store::ledger::runs::Run;
use crate::store::{Conn, QueryResult};

const KIND: AlertKind = AlertKind::RunFailed;
const ADVICE: &str = "Once the cause is mended, Resume goes on from the step that failed.";

/// Reads a run as it is now, and keeps others from resuming it, running it again or deleting its files.
pub fn lock(conn: &mut Conn, automation: &AutomationId, run: &RunId) -> QueryResult<Option<Run>> {
    CountedAlert::lock(conn, KIND, automation.as_str())?;
    Run::find(conn, run)
}

/// Counts a run that has just failed, and notes the alert in it. The caller saves the run.
pub fn count(conn: &mut Conn, catalog: &Catalog, clock: &Clock, run: &mut Run) -> QueryResult<()> {
    let Some(about) = subject(catalog, run) else { return Ok(()) };
    let latest = format!("The latest: {}\n{}", run.error.as_deref().unwrap_or_default(), run.summary);
    alert(about).add(conn, catalog, clock, 1, |total| AlertWords {
        text: headline(about.name, total),
        details: format!("{latest}\n{ADVICE}"),
    })?;
    run.alert_id = CountedAlert::lock(conn, KIND, run.automation_id.as_str())?.map(|alert| alert.id);
    Ok(())
}

/// Takes a run that was resumed or run again out of the count, if the open alert has it. The caller saves the run.
pub fn discount(conn: &mut Conn, catalog: &Catalog, clock: &Clock, run: &mut Run) -> QueryResult<()> {
    let counted_by = run.alert_id.take();
    let open = CountedAlert::lock(conn, KIND, run.automation_id.as_str())?;
    let open = open.filter(|open| counted_by.as_ref() == Some(&open.id));
    let Some((open, about)) = open.zip(subject(catalog, run)) else { return Ok(()) };
    alert(about).set(conn, catalog, clock, open.count - 1, |total| AlertWords {
        text: headline(about.name, total),
        details: ADVICE.to_owned(),
    })
}

/// Ends the alerts for failed runs and failed starts of an automation that is being deleted.
pub fn clear(conn: &mut Conn, automation: &AutomationId) -> QueryResult<()> {
    CountedAlert::clear(conn, KIND, automation.as_str())?;
    CountedAlert::clear(conn, AlertKind::FailedToStart, automation.as_str())
}

fn headline(automation: &str, total: i64) -> String {
    format!("{} of {automation} failed.", counted(total, "run"))
}

/// `None` once the automation is deleted, since its runs can then be neither resumed nor run again.
fn subject<'a>(catalog: &'a Catalog, run: &Run) -> Option<AlertSubject<'a>> {
    Some(AlertSubject::of(catalog, catalog.automations.get(&run.automation_id)?))
}

fn alert(about: AlertSubject<'_>) -> CountedAlert<'_> {
    about.counted(KIND, format!("/admin/automations/{}/resume-failed", about.id))
}
