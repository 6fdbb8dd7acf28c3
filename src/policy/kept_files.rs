//! How long a failed run's files, and any ended run's stored change, are kept.

use super::settings::Settings;
use crate::domain::resume::RunFiles;
use crate::domain::settings::Setting;
use crate::domain::time::{DAY, Timestamp};
use crate::store::catalog::Catalog;
use crate::store::ledger::runs::Run;

/// `None` for a run that has no files, or that can never be resumed.
pub fn until(catalog: &Catalog, run: &Run) -> Option<Timestamp> {
    let is_needed = run.files == Some(RunFiles::Kept)
        && run.status.is_failure()
        && run.run_again_as.is_none()
        && catalog.automations.contains_key(&run.automation_id);
    change_until(catalog, run).filter(|_| is_needed)
}

/// `None` while the run is unfinished. A change is kept for a person too, so it does not matter how the run ended.
pub fn change_until(catalog: &Catalog, run: &Run) -> Option<Timestamp> {
    let days = Settings::of(catalog, None).number(Setting::FailedRunFilesDays)?;
    run.finished_at.map(|ended_at| ended_at + DAY * days)
}
