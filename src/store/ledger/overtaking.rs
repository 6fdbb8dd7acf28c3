//! Finds the events that may have overtaken an older one: those that last started in its scope, and those that wait.

use diesel::dsl::sql;
use diesel::sql_types::Bool;

use super::decisions::Decision;
use crate::domain::keys::OwnerKey;
use crate::domain::outcome::Outcome;
use crate::domain::overtaking::PlacedEvent;
use crate::domain::sources::SourceKind;
use crate::store::prelude::*;
use crate::store::schema::{decisions, holds};

/// Written out, because a partial index is only used for a condition that has no parameter.
const HAS_STARTED: &str = "outcome = 'STARTED'";
const STARTS_LOOKED_AT: i64 = 25;
const HOLDS_LOOKED_AT: i64 = 500;

/// A decision that has started a run or is held.
#[derive(Debug, Clone, Queryable, Selectable)]
#[diesel(table_name = decisions)]
pub struct Rival {
    pub id: DecisionId,
    pub outcome: Outcome,
    pub summary: String,
    first_id: Option<DecisionId>,
    delivery_id: Option<DeliveryId>,
    owner_key: OwnerKey,
    source: SourceKind,
    scope_key: Option<String>,
    facts: Json<Value>,
}

impl Rival {
    pub fn placed(&self) -> PlacedEvent {
        let first = self.first_id.as_ref().unwrap_or(&self.id).clone();
        let scope = (self.owner_key.clone(), self.source, self.scope_key.clone());
        PlacedEvent::new(first, self.delivery_id.clone(), scope, &self.facts)
    }
}

impl Decision {
    pub fn placed(&self) -> PlacedEvent {
        let first = self.first_id.as_ref().unwrap_or(&self.id).clone();
        let scope = (self.owner_key.clone(), self.source, self.scope_key.clone());
        PlacedEvent::new(first, self.delivery_id.clone(), scope, &self.facts)
    }
}

/// The latest starts of an automation in one scope.
pub fn started(conn: &mut Conn, automation: &AutomationId, scope: Option<&str>) -> QueryResult<Vec<Rival>> {
    on!(conn, |conn| {
        let query = decisions::table
            .filter(decisions::automation_id.eq(automation))
            .filter(sql::<Bool>(HAS_STARTED))
            .select(Rival::as_select())
            .into_boxed();
        let query = match scope {
            Some(scope) => query.filter(decisions::scope_key.eq(scope)),
            None => query.filter(decisions::scope_key.is_null()),
        };
        query.order((decisions::scope_key.desc(), decisions::id.desc())).limit(STARTS_LOOKED_AT).load(conn)
    })
}

/// The newest of the decisions that an automation holds.
pub fn held(conn: &mut Conn, automation: &AutomationId) -> QueryResult<Vec<Rival>> {
    let newest = holds::table
        .filter(holds::automation_id.eq(automation))
        .select(holds::decision_id)
        .order(holds::decision_id.desc())
        .limit(HOLDS_LOOKED_AT);
    let ids: Vec<DecisionId> = on!(conn, |conn| newest.load(conn))?;
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    on!(conn, |conn| decisions::table
        .filter(decisions::id.eq_any(&ids))
        .select(Rival::as_select())
        .load(conn))
}
