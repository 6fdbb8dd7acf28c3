//! The ledger: one row for each decision.

use super::index_ranges::{self, END, IndexRange, RangeQuery, range_query, unindexed};
use super::search::{Search, mentions};
use super::tallies::{self, TallyKey};
use super::{Page, PageOptions, Visibility, visible};
use crate::domain::chain::Chain;
use crate::domain::clause::Clause;
use crate::domain::guards::DecisionCause;
use crate::domain::keys::OwnerKey;
use crate::domain::outcome::Outcome;
use crate::domain::payload::{Payload, unpacked_bytes};
use crate::domain::problem::Code;
use crate::domain::request_head::RequestHead;
use crate::domain::sentence::Sentence;
use crate::domain::sources::{Facts, Occurrence, SourceKind};
use crate::domain::text::clip;
use crate::store::conn::insert_all;
use crate::store::prelude::*;
use crate::store::schema::decisions;

/// A row of the ledger: what one automation made of one occurrence.
#[derive(Debug, Clone, Queryable, Selectable, Insertable)]
#[diesel(treat_none_as_default_value = false)]
pub struct Decision {
    pub id: DecisionId,
    pub automation_id: AutomationId,
    pub automation_name: String,
    pub revision: i32,
    pub source: SourceKind,
    pub owner_key: OwnerKey,
    pub team_id: Option<TeamId>,
    pub connection_id: Option<ConnectionId>,
    pub delivery_id: Option<DeliveryId>,
    pub dedupe_key: Option<Key>,
    pub subject_key: Option<String>,
    pub scope_key: Option<String>,
    pub outcome: Outcome,
    /// Why it failed to start, for programs.
    pub code: Option<Code>,
    /// `None` in a row from before causes were stored, which has only its sentence.
    pub cause: Option<Json<DecisionCause>>,
    /// The sentence made from the cause. It is stored so that it can be searched.
    pub reason: String,
    pub summary: String,
    pub run_id: Option<RunId>,
    pub retried_at: Option<Timestamp>,
    pub created_at: Timestamp,
    pub facts: Json<Value>,
    pub trace: Json<Vec<Clause>>,
    /// The runs that led to it, if any did.
    pub chain: Option<Json<Chain>>,
    /// Its endpoint keeps no bodies, so the payload is stored only while something needs it.
    pub payload_is_transient: bool,
    /// The decision that took this one again.
    pub retried_as: Option<DecisionId>,
    /// The decision that this one takes again.
    pub retry_of: Option<DecisionId>,
    /// The event's first decision, unless this is it.
    pub first_id: Option<DecisionId>,
    /// The run that Run again asked to repeat.
    pub run_again_of: Option<RunId>,
}

#[derive(Debug, Clone, Default)]
pub struct DecisionFilter {
    pub automation_id: Option<AutomationId>,
    /// Any of these; empty is all.
    pub outcomes: Vec<Outcome>,
    pub source: Option<SourceKind>,
    pub team_id: Option<TeamId>,
    pub owner_key: Option<OwnerKey>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Found in the summary, the subject, the reason or the automation's name, or its own or the run's id.
    pub search: Option<String>,
}

/// A decision's occurrence as it is stored, with its payload still compressed.
#[derive(Queryable, Selectable)]
#[diesel(table_name = decisions)]
pub struct PackedOccurrence {
    pub created_at: Timestamp,
    source: SourceKind,
    facts: Json<Value>,
    payload: Option<Vec<u8>>,
    request_head: Option<String>,
}

impl PackedOccurrence {
    pub fn of(conn: &mut Conn, id: &DecisionId) -> QueryResult<Self> {
        on!(conn, |conn| decisions::table.find(id).select(Self::as_select()).first(conn))
    }

    pub fn body_bytes(&self) -> usize {
        self.payload.as_deref().and_then(unpacked_bytes).unwrap_or(0)
    }

    /// A payload that was not kept reads as null.
    pub fn unpack(self) -> Result<Occurrence> {
        let payload = self.payload.map_or_else(|| Ok(Payload::null()), |packed| Payload::unpack(&packed));
        let payload =
            payload.map_err(|_| Code::NotRetryable.because("Its payload can no longer be read."))?;
        let mut occurrence = Occurrence { facts: Facts::read(self.source, &self.facts)?, payload };
        if let Some(head) = self.request_head.and_then(RequestHead::read) {
            occurrence.set_head(head);
        }
        Ok(occurrence)
    }
}

impl Decision {
    /// Sets the cause, and the outcome and the sentence that follow from it.
    pub fn set_cause(&mut self, cause: DecisionCause) {
        (self.outcome, self.reason, self.cause) = (cause.outcome(), cause.sentence(), Some(Json(cause)));
    }

    /// The reason, with the runs and times that it names. A row without a cause has only its text.
    pub fn explanation(&self) -> Sentence {
        self.cause
            .as_ref()
            .map_or_else(|| Sentence::recorded(self.reason.as_str()), |cause| cause.explanation())
    }

    /// A payload is kept with a decision that may be taken again, or whose run reads it.
    pub fn insert_all(conn: &mut Conn, rows: &[(Self, Option<Payload>)]) -> QueryResult<()> {
        insert_all!(conn, decisions::table, rows, |(row, payload)| (
            row,
            decisions::payload.eq(payload.as_ref().map(Payload::packed)),
            decisions::request_head.eq(payload.as_ref().and_then(Payload::head).map(RequestHead::stored))
        ));
        let counted = |(row, _): &(Self, _)| {
            let Self { automation_id, team_id, connection_id, outcome, created_at, .. } = row;
            (
                TallyKey(
                    automation_id.clone(),
                    team_id.clone(),
                    connection_id.clone(),
                    *outcome,
                    *created_at,
                ),
                1,
            )
        };
        tallies::note(conn, rows.iter().map(counted))
    }

    pub fn find(conn: &mut Conn, id: &DecisionId) -> QueryResult<Option<Self>> {
        on!(conn, |conn| decisions::table.find(id).select(Self::as_select()).first(conn).optional())
    }

    pub fn occurrence(conn: &mut Conn, id: &DecisionId) -> Result<Occurrence> {
        PackedOccurrence::of(conn, id)?.unpack()
    }

    pub fn body_bytes(conn: &mut Conn, id: &DecisionId) -> QueryResult<usize> {
        Ok(PackedOccurrence::of(conn, id).optional()?.map_or(0, |packed| packed.body_bytes()))
    }

    pub fn with_dedupe_keys(conn: &mut Conn, keys: &[&Key]) -> QueryResult<Vec<Self>> {
        let mut found = Vec::new();
        for keys in keys.chunks(1000) {
            let query = decisions::table.filter(decisions::dedupe_key.eq_any(keys.iter().copied()));
            found.extend(on!(conn, |conn| query.select(Self::as_select()).load(conn))?);
        }
        Ok(found)
    }

    pub fn has_payload(conn: &mut Conn, id: &DecisionId) -> QueryResult<bool> {
        on!(conn, |conn| decisions::table.find(id).select(decisions::payload.is_not_null()).first(conn))
    }

    /// Removes the payloads of those of these decisions whose endpoint keeps no bodies.
    pub fn drop_transient_payloads(conn: &mut Conn, ids: &[&DecisionId]) -> QueryResult<()> {
        for ids in ids.chunks(1000) {
            let rows = decisions::table.filter(decisions::id.eq_any(ids.iter().copied()));
            let change = diesel::update(rows.filter(decisions::payload_is_transient));
            let nothing =
                (decisions::payload.eq(None::<Vec<u8>>), decisions::request_head.eq(None::<String>));
            on!(conn, |conn| change.set(nothing).execute(conn))?;
        }
        Ok(())
    }

    /// Writes what a held decision came to when it was taken again.
    pub fn save_verdict(&self, conn: &mut Conn) -> QueryResult<()> {
        tallies::note_outcome(conn, std::slice::from_ref(&self.id), self.outcome)?;
        let verdict = (
            decisions::automation_name.eq(&self.automation_name),
            decisions::revision.eq(self.revision),
            decisions::outcome.eq(self.outcome),
            decisions::code.eq(self.code),
            decisions::cause.eq(&self.cause),
            decisions::reason.eq(&self.reason),
            decisions::run_id.eq(&self.run_id),
            decisions::trace.eq(&self.trace),
            // The git host's answer may have added to these.
            decisions::facts.eq(&self.facts),
            decisions::summary.eq(&self.summary),
            decisions::subject_key.eq(&self.subject_key),
        );
        on!(conn, |conn| diesel::update(decisions::table.find(&self.id)).set(verdict).execute(conn).map(drop))
    }

    /// Frees the dedupe key for a new decision, in this copy only.
    pub fn step_aside(&mut self) {
        let moved = |key: &Key| match key.as_str().ends_with(self.id.as_str()) {
            true => Some(key.clone()),
            false => format!("{}~{}", key.as_str(), self.id).parse().ok(),
        };
        self.dedupe_key = self.dedupe_key.as_ref().and_then(moved);
    }

    /// Links the two decisions of one event and frees the dedupe key for the later, in these copies only.
    pub fn give_way_to(&mut self, later: &mut Self) {
        self.step_aside();
        (self.retried_at, self.retried_as) = (Some(later.created_at), Some(later.id.clone()));
        later.retry_of = Some(self.id.clone());
        later.first_id.get_or_insert_with(|| self.first_id.as_ref().unwrap_or(&self.id).clone());
    }

    pub fn save_step_aside(&self, conn: &mut Conn) -> QueryResult<()> {
        let change = (
            decisions::dedupe_key.eq(&self.dedupe_key),
            decisions::retried_at.eq(self.retried_at),
            decisions::retried_as.eq(&self.retried_as),
        );
        on!(conn, |conn| diesel::update(decisions::table.find(&self.id)).set(change).execute(conn).map(drop))
    }

    pub fn list(
        conn: &mut Conn,
        visibility: &Visibility,
        filter: &DecisionFilter,
        window: &PageOptions,
    ) -> QueryResult<Page<Self>> {
        let (ids, next) = filter.ids(conn, visibility, window)?;
        let mut items = Vec::new();
        for ids in ids.chunks(1000) {
            let rows = decisions::table.filter(decisions::id.eq_any(ids)).order(decisions::id.desc());
            items.extend(on!(conn, |conn| rows.select(Self::as_select()).load(conn))?);
        }
        Ok(Page { items, next })
    }

    /// The automation of each decision that `list` would give.
    pub fn automations(
        conn: &mut Conn,
        visibility: &Visibility,
        filter: &DecisionFilter,
        window: &PageOptions,
    ) -> QueryResult<Vec<AutomationId>> {
        let rows = decisions::table.filter(decisions::id.eq_any(filter.ids(conn, visibility, window)?.0));
        on!(conn, |conn| rows.select(decisions::automation_id).load(conn))
    }
}

impl DecisionFilter {
    /// The index ranges of the filter that is likely to leave the fewest rows.
    fn ranges(&self, visibility: &Visibility) -> Vec<IndexRange> {
        match self {
            Self { automation_id: Some(id), .. } => vec![IndexRange::of("automation_id = ", id.as_str())],
            Self { owner_key: Some(key), .. } => vec![IndexRange::of("owner_key = ", key.as_str())],
            Self { team_id: Some(id), .. } => vec![IndexRange::of("team_id = ", id.as_str())],
            _ if !self.outcomes.is_empty() && matches!(visibility, Visibility::Everything) => {
                self.by_outcome()
            }
            _ => IndexRange::visible(visibility),
        }
    }

    fn by_outcome(&self) -> Vec<IndexRange> {
        self.outcomes.iter().map(|outcome| IndexRange::of("outcome = ", outcome.as_str())).collect()
    }

    fn ids(
        &self,
        conn: &mut Conn,
        visibility: &Visibility,
        window: &PageOptions,
    ) -> QueryResult<(Vec<String>, Option<String>)> {
        let named = self.search.iter().map(|typed| clip(typed.trim(), 200).to_lowercase());
        let shortcuts = named.flat_map(|id| {
            [
                IndexRange::of("id = ", &id),
                IndexRange::around("id = (SELECT decision_id FROM runs WHERE runs.id = ", &id, ")"),
            ]
        });
        let [since, until] = [self.since, self.until].map(|at| at.map(DecisionId::floor));
        let range =
            (since.as_ref().map_or("", DecisionId::as_str), until.as_ref().map_or(END, DecisionId::as_str));
        let mut read = |span: RangeQuery<'_>| {
            on!(conn, |conn| {
                let mut query = range_query!(decisions, span);
                if !span.is_filtered {
                    return query.load(conn);
                }
                query = visible!(query, decisions, visibility);
                if let Some(id) = &self.automation_id {
                    query = query.filter(unindexed!(decisions::automation_id).eq(id));
                }
                if !self.outcomes.is_empty() {
                    query = query.filter(unindexed!(decisions::outcome).eq_any(&self.outcomes));
                }
                if let Some(source) = self.source {
                    query = query.filter(decisions::source.eq(source));
                }
                if let Some(id) = &self.team_id {
                    query = query.filter(unindexed!(decisions::team_id).eq(id));
                }
                if let Some(key) = &self.owner_key {
                    query = query.filter(unindexed!(decisions::owner_key).eq(key));
                }
                if let Some(search) = &self.search {
                    let text = decisions::summary
                        .concat(" ")
                        .concat(decisions::reason)
                        .concat(" ")
                        .concat(decisions::automation_name)
                        .concat(" ")
                        .concat(decisions::id);
                    let search = Search::new(search);
                    let in_keys = mentions!(decisions, decisions::subject_key.assume_not_null(), search);
                    let is_run = decisions::run_id.like(search.pattern.clone()).escape('\\');
                    query = query.filter(mentions!(decisions, text, search).or(in_keys).or(is_run));
                }
                query.load(conn)
            })
        };
        let ranges = index_ranges::narrowest(self.by_outcome(), self.ranges(visibility), &mut read)?;
        index_ranges::gather(&ranges, &Vec::from_iter(shortcuts), range, window, read)
    }
}
