//! The warning for an automation that no event will ever reach.

use crate::domain::text::join_list;
use crate::engine::always_shadowed_by;
use crate::manage::prelude::*;
use crate::store::models::Automation;

const MAX_NAMED: usize = 3;

/// Set if older automations take all of its events. `catalog` may be newer than the transaction's own.
pub(crate) fn shadow_warning(
    tx: &mut Transaction<'_>,
    catalog: &Catalog,
    automation: &Automation,
) -> Result<Option<String>> {
    let older = always_shadowed_by(tx.conn, catalog, automation, tx.now)?;
    let is_readable = |other: &&&Automation| tx.actor.access(catalog, &other.owner()) != Access::None;
    let mut names: Vec<String> =
        older.iter().filter(is_readable).take(MAX_NAMED).map(|other| other.name.clone()).collect();
    let takers = match (older.len(), names.len()) {
        (0, _) => return Ok(None),
        (1, 0) => "an older automation that you cannot see takes".to_owned(),
        (_, 0) => "older automations that you cannot see take".to_owned(),
        (1, _) => format!("the older automation {} takes", names.concat()),
        (all, named) => {
            names.extend((all > named).then(|| format!("{} more", all - named)));
            format!("the older automations {} take", join_list(names, "and"))
        }
    };
    Ok(Some(format!(
        "It is always shadowed: {takers} every event that it listens for, until narrowed or switched off."
    )))
}
