//! The delivery log: everything verified that arrived, and why each automation did or did not act.

use super::index_ranges::{self, END, IndexRange, range_query, unindexed};
use super::search::{Search, containing, mentions};
use super::{Page, PageOptions, Visibility, visible};
use crate::domain::admission::Admission;
use crate::domain::headers::Headers;
use crate::domain::keys::OwnerKey;
use crate::domain::payload::Payload;
use crate::domain::query::Query;
use crate::domain::request_head::RequestHead;
use crate::domain::status;
use crate::domain::text::clip;
use crate::domain::trace::{self, TraceEntry, TraceResult};
use crate::store::conn::insert_all;
use crate::store::prelude::*;
use crate::store::schema::deliveries;

/// A row of the delivery log, without its body.
#[derive(Debug, Clone, Queryable, Selectable, Insertable)]
#[diesel(table_name = deliveries, treat_none_as_default_value = false)]
pub struct Delivery {
    pub id: DeliveryId,
    /// `None` when a person asked.
    pub endpoint_id: Option<EndpointId>,
    pub owner_key: OwnerKey,
    pub team_id: Option<TeamId>,
    pub connection_id: Option<ConnectionId>,
    /// The sender's name for it.
    pub event: String,
    pub summary: String,
    /// The furthest that any automation has taken any of its events.
    pub result: TraceResult,
    pub trace: Json<Vec<TraceEntry>>,
    pub received_at: Timestamp,
    pub headers: Json<Headers>,
    /// `None` for what came through no endpoint, and in a row from before this was logged.
    pub admission: Option<Admission>,
}

#[derive(Debug, Clone, Default)]
pub struct DeliveryFilter {
    /// The owners to list; empty means all. The index is on this column, so give it along with any other filter.
    pub owner_keys: Vec<OwnerKey>,
    /// Deliveries this automation looked at, or that no automation did.
    pub automation_id: Option<AutomationId>,
    pub endpoint_id: Option<EndpointId>,
    /// With `automation_id`, this finds the deliveries in which any entry has the result, and the caller narrows them.
    pub result: Option<TraceResult>,
    /// Found in the id, the summary or the facts.
    pub search: Option<String>,
}

/// What is stored of a new delivery besides its row and its body.
pub struct DeliveryContents {
    /// What its receiver read, as JSON.
    pub events: Option<String>,
    /// The packed payloads of events that are not the whole body.
    pub parts: Option<Vec<u8>>,
    /// The query string without credentials, for a call whose headers and query can be read. It is kept with the body.
    pub query: Option<String>,
    pub has_body: bool,
}

/// A delivery with all that was kept of it.
#[derive(Clone, Queryable)]
pub struct LoggedDelivery {
    pub delivery: Delivery,
    pub events: Option<String>,
    pub body: Option<Vec<u8>>,
    pub parts: Option<Vec<u8>>,
    /// `None` if no query was kept, which is not the same as a call that had none.
    pub query: Option<String>,
}

/// A team's deliveries at some places over a span of time, to be read oldest first.
#[derive(Debug, Clone)]
pub struct DeliveryRange {
    /// With none, the platform's.
    pub team_id: Option<TeamId>,
    pub owner_keys: Vec<OwnerKey>,
    pub after: Option<DeliveryId>,
    pub until: Timestamp,
}

macro_rules! in_range {
    ($range:expr) => {{
        let after = $range.after.as_ref().map_or("", DeliveryId::as_str);
        let query = deliveries::table
            .filter(deliveries::owner_key.eq_any(&$range.owner_keys))
            .filter(deliveries::id.gt(after).and(deliveries::id.lt(DeliveryId::floor($range.until))))
            .into_boxed();
        match &$range.team_id {
            Some(team) => query.filter(unindexed!(deliveries::team_id).eq(team)),
            None => query.filter(unindexed!(deliveries::team_id).is_null()),
        }
    }};
}

impl DeliveryRange {
    pub fn count(&self, conn: &mut Conn) -> QueryResult<i64> {
        on!(conn, |conn| in_range!(self).count().get_result(conn))
    }

    /// The newest delivery that is not among the `count` newest.
    pub fn beyond_newest(&self, conn: &mut Conn, count: i64) -> QueryResult<Option<DeliveryId>> {
        on!(conn, |conn| {
            in_range!(self)
                .select(deliveries::id)
                .order(deliveries::id.desc())
                .offset(count)
                .first(conn)
                .optional()
        })
    }

    /// Reads the oldest deliveries, up to `most`.
    pub fn read(&self, conn: &mut Conn, with_bodies: bool, most: usize) -> QueryResult<Vec<LoggedDelivery>> {
        // The ids first, from the index, since putting several places in order would otherwise sort whole rows.
        let ids: Vec<DeliveryId> = on!(conn, |conn| {
            in_range!(self).select(deliveries::id).order(deliveries::id).limit(most as i64).load(conn)
        })?;
        let rows = deliveries::table.filter(deliveries::id.eq_any(&ids)).order(deliveries::id);
        if with_bodies {
            return on!(conn, |conn| rows
                .select((
                    Delivery::as_select(),
                    deliveries::events,
                    deliveries::body,
                    deliveries::parts,
                    deliveries::query
                ))
                .load(conn));
        }
        let rows: Vec<(Delivery, Option<String>)> =
            on!(conn, |conn| rows.select((Delivery::as_select(), deliveries::events)).load(conn))?;
        Ok(rows
            .into_iter()
            .map(|(delivery, events)| LoggedDelivery {
                delivery,
                events,
                body: None,
                parts: None,
                query: None,
            })
            .collect())
    }
}

impl LoggedDelivery {
    /// The headers and the query as its events read them when it arrived, if they are kept.
    pub fn head(&self) -> Option<RequestHead> {
        Some(RequestHead::of(&self.delivery.headers, &Query::parse(self.query.as_ref()?)))
    }

    pub fn find(conn: &mut Conn, id: &DeliveryId) -> QueryResult<Option<Self>> {
        on!(conn, |conn| deliveries::table
            .find(id)
            .select((
                Delivery::as_select(),
                deliveries::events,
                deliveries::body,
                deliveries::parts,
                deliveries::query
            ))
            .first(conn)
            .optional())
    }
}

impl Delivery {
    /// What came through no endpoint was asked for or polled for one automation, and is no other's to hear.
    pub fn is_open_to(&self, automation: &AutomationId) -> bool {
        self.endpoint_id.is_some()
            || self.trace.iter().any(|entry| entry.automation_id.as_ref() == Some(automation))
    }

    pub fn insert_all(
        conn: &mut Conn,
        rows: &[(Self, Option<Payload>, DeliveryContents)],
    ) -> QueryResult<()> {
        insert_all!(conn, deliveries::table, rows, |(row, body, kept)| (
            row,
            deliveries::body.eq(body.as_ref().map(Payload::packed)),
            deliveries::events.eq(kept.events.as_deref()),
            deliveries::parts.eq(kept.parts.as_deref()),
            deliveries::query.eq(kept.query.as_deref())
        ));
        Ok(())
    }

    /// The trace as it is stored now. It is empty if the delivery has expired.
    pub fn stored_trace(conn: &mut Conn, id: &DeliveryId) -> QueryResult<Vec<TraceEntry>> {
        let query = deliveries::table.find(id).select(deliveries::trace);
        let stored: Option<Json<Vec<TraceEntry>>> = on!(conn, |conn| query.first(conn).optional())?;
        Ok(stored.map(|trace| trace.0).unwrap_or_default())
    }

    /// Adds what a replay made of a delivery to its trace. The transaction has the lock of the delivery's owner.
    pub fn add_replay(conn: &mut Conn, id: &DeliveryId, entries: Vec<TraceEntry>) -> QueryResult<()> {
        let mut stored = Self::stored_trace(conn, id)?;
        trace::add_replay(&mut stored, entries);
        let change = (deliveries::result.eq(status::result_of(&stored)), deliveries::trace.eq(Json(stored)));
        on!(conn, |conn| diesel::update(deliveries::table.find(id)).set(change).execute(conn).map(drop))
    }

    /// When something last arrived at a place.
    pub fn latest(conn: &mut Conn, owner: &OwnerKey, now: Timestamp) -> QueryResult<Option<Timestamp>> {
        let newest = deliveries::table
            .filter(deliveries::owner_key.eq(owner))
            .filter(deliveries::id.lt(DeliveryId::horizon(now)))
            .order(deliveries::id.desc());
        on!(conn, |conn| newest.select(deliveries::received_at).first(conn).optional())
    }

    /// When the oldest visible delivery arrived. `with_body` leaves out deliveries whose body is gone.
    pub fn oldest(
        conn: &mut Conn,
        visibility: &Visibility,
        with_body: bool,
    ) -> QueryResult<Option<Timestamp>> {
        let mut oldest = Vec::new();
        for range in IndexRange::visible(visibility) {
            oldest.extend(on!(conn, |conn| {
                let mut query = visible!(deliveries::table.into_boxed(), deliveries, visibility)
                    .filter(range.condition());
                if with_body {
                    query = query.filter(deliveries::body.is_not_null());
                }
                query
                    .select(deliveries::received_at)
                    .order(deliveries::id)
                    .first::<Timestamp>(conn)
                    .optional()
            })?);
        }
        Ok(oldest.into_iter().min())
    }

    pub fn list(
        conn: &mut Conn,
        visibility: &Visibility,
        filter: &DeliveryFilter,
        window: &PageOptions,
    ) -> QueryResult<Page<Self>> {
        let ranges = match filter.owner_keys.as_slice() {
            [] => IndexRange::visible(visibility),
            keys => IndexRange::at_most(
                keys.iter().map(|key| IndexRange::of("owner_key = ", key.as_str())).collect(),
            ),
        };
        let named = filter
            .search
            .as_ref()
            .map(|typed| IndexRange::of("id = ", &clip(typed.trim(), 200).to_lowercase()));
        let (ids, next) = index_ranges::gather(&ranges, named.as_slice(), ("", END), window, |span| {
            on!(conn, |conn| {
                let mut query = range_query!(deliveries, span);
                if !span.is_filtered {
                    return query.load(conn);
                }
                query = visible!(query, deliveries, visibility);
                if !filter.owner_keys.is_empty() {
                    query = query.filter(unindexed!(deliveries::owner_key).eq_any(&filter.owner_keys));
                }
                if let Some(id) = &filter.automation_id {
                    let names = |id: &str| {
                        deliveries::trace.like(containing(&format!(r#""automationId":{id}"#))).escape('\\')
                    };
                    query = query.filter(names(&format!(r#""{id}""#)).or(names("null")));
                }
                if let Some(id) = &filter.endpoint_id {
                    query = query.filter(deliveries::endpoint_id.eq(id));
                }
                if let Some(result) = filter.result {
                    query = match filter.automation_id {
                        Some(_) => query.filter(deliveries::trace.like(format!(r#"%"result":"{result}"%"#))),
                        None => query.filter(deliveries::result.eq(result)),
                    };
                }
                if let Some(search) = &filter.search {
                    let search = Search::new(search);
                    let in_facts = mentions!(deliveries, deliveries::events.assume_not_null(), search);
                    // An issue's facts hold its title, which is not for every reader. Its key is in the summary.
                    let in_facts =
                        in_facts.and(deliveries::events.assume_not_null().not_like(r#"%["jira.%"#));
                    let words = deliveries::summary.concat(" ").concat(deliveries::id);
                    query = query.filter(mentions!(deliveries, words, search).or(in_facts));
                }
                query.load(conn)
            })
        })?;
        let rows = deliveries::table.filter(deliveries::id.eq_any(ids)).order(deliveries::id.desc());
        Ok(Page { items: on!(conn, |conn| rows.select(Self::as_select()).load(conn))?, next })
    }
}
