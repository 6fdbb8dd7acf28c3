//! Why not? What stands between an event and a run now, and what became of the events that came.

mod arrivals;
mod check;
mod events;
mod fixes;
mod groups;
mod history;
mod latest;
mod named;
mod setup;

use serde::Deserialize;

use self::check::CheckCause;
pub use self::check::{Action, Check, CheckStatus};
pub use self::events::Fate;
pub use self::groups::Group;
use self::history::History;
pub use self::history::{LookBack, OtherKind};
use super::prelude::*;
use crate::manage::automations;

/// How many deliveries of the automation's own kind the page reads, and how many the one line does.
const PAGE_DEPTH: usize = 500;
const LINE_DEPTH: usize = 50;

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhyNotQuery {
    /// Asks about one event: an id of its delivery, decision or run, the sender's id, a commit, a ticket or a name.
    pub event: Option<String>,
}

/// Everything that Why not? says about one automation.
#[derive(Debug, Clone)]
pub struct WhyNot {
    /// What became of each event that the question names, the likeliest first.
    pub named: Vec<Check>,
    /// The checks, in the order an event meets them.
    pub checks: Vec<Check>,
    pub groups: Vec<Group>,
    pub other_kinds: Vec<OtherKind>,
    /// `None` when an event is named, since the whole log is searched for it.
    pub look_back: Option<LookBack>,
}

/// Why not? as the API gives it.
#[derive(Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WhyNotAnswer {
    /// The checks, worst first. Those about an event that was named come before the others.
    items: Vec<Check>,
    /// Always null, since the checks come whole.
    next: Option<String>,
    /// The recent events of the automation's own kind by cause, or only those that were named.
    groups: Vec<Group>,
    /// What else came where it listens, commonest first.
    other_kinds: Vec<OtherKind>,
    /// Null when an event is named, since the whole log is searched for it.
    look_back: Option<LookBack>,
}

impl From<WhyNot> for WhyNotAnswer {
    fn from(WhyNot { mut named, mut checks, groups, other_kinds, look_back }: WhyNot) -> Self {
        checks.sort_by_key(Check::rank);
        named.append(&mut checks);
        Self { items: named, next: None, groups, other_kinds, look_back }
    }
}

fn worst(checks: &[Check]) -> Option<&Check> {
    checks.iter().filter(|check| check.status != CheckStatus::Fine).min_by_key(|check| check.rank())
}

impl WhyNot {
    /// The answer: what became of the event that was named, or else what is in the way, if anything is.
    pub fn first(&self) -> Option<&Check> {
        self.named.first().or_else(|| worst(&self.checks))
    }
}

pub async fn ask(caller: &Caller, id: AutomationId, query: WhyNotQuery) -> Result<WhyNot> {
    // Refusals are counted in memory for a few seconds, and whoever asks has often just caused one.
    caller.engine.store_refusals().await?;
    let asking = caller.read(move |tx| {
        let automation = automations::find(tx, &id, Access::Read)?;
        let name = query.event.as_deref().and_then(named::Name::read);
        let mut history = History::read(tx, automation, PAGE_DEPTH)?;
        let mut checks = before_selection(tx, automation, &history)?;
        let Some(name) = name else {
            let groups = groups::of(tx, automation, &mut history.events)?;
            checks.extend(latest::checks(tx, automation, &history.events)?);
            let History { other_kinds, look_back, .. } = history;
            return Ok(WhyNot { named: Vec::new(), checks, groups, other_kinds, look_back: Some(look_back) });
        };
        let mut events = name.find(tx, automation, &history)?;
        let groups = groups::of(tx, automation, &mut events)?;
        let named = name.checks(tx, automation, &events, &history)?;
        Ok(WhyNot { named, checks, groups, other_kinds: Vec::new(), look_back: None })
    });
    asking.await
}

/// The answer alone, for the automation's page.
pub async fn in_one_line(caller: &Caller, id: AutomationId) -> Result<Option<Check>> {
    caller.engine.store_refusals().await?;
    let asking = caller.read(move |tx| {
        let automation = automations::find(tx, &id, Access::Read)?;
        let mut history = History::read(tx, automation, LINE_DEPTH)?;
        let mut checks = before_selection(tx, automation, &history)?;
        groups::foresee(tx, automation, latest::telling(&mut history.events))?;
        checks.extend(latest::checks(tx, automation, &history.events)?);
        Ok(worst(&checks).cloned())
    });
    asking.await
}

/// What would stop the next event, whatever that is.
pub async fn setup_fault(caller: &Caller, id: AutomationId) -> Result<Option<Check>> {
    let asking = caller.read(move |tx| {
        let automation = automations::find(tx, &id, Access::Read)?;
        Ok(worst(&setup::checks(tx, automation)?).cloned())
    });
    asking.await
}

fn before_selection(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    history: &History,
) -> Result<Vec<Check>> {
    let mut checks = setup::checks(tx, automation)?;
    checks.extend(arrivals::let_in(tx, automation, history)?);
    checks.extend(arrivals::doubted(tx, automation, history));
    checks.push(arrivals::arrived(tx, automation, history)?.answering("Has anything arrived?"));
    Ok(checks)
}

fn page(id: &AutomationId, part: &str) -> String {
    format!("/admin/automations/{id}{part}")
}
