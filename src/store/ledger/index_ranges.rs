//! Listing a large table newest first, in a time that does not grow with it.
//!
//! A list names the index ranges that hold its rows, and takes the newest of each. Every other
//! filter is written on `unindexed!` columns, which keeps both databases' planners from preferring another index.

use diesel::dsl::{AsExprOf, sql};
use diesel::expression::{SqlLiteral, UncheckedBind};
use diesel::sql_types::{Bool, Text};

use super::{PageOptions, Visibility};
use crate::store::QueryResult;

/// With more ranges, a query for each costs more than one walk over the table is likely to.
const MAX_RANGES: usize = 50;
/// So few rows are looked through in about the time that a page takes anyway.
const FEW: usize = 1000;

/// A condition that an index answers in the order of ids: SQL up to its one value, the value, and SQL after it.
#[derive(Debug, Clone)]
pub struct IndexRange(&'static str, String, &'static str);

impl IndexRange {
    pub fn whole() -> Self {
        Self::of_all("'' = ")
    }

    /// `start` ends in `'' = `, so that every range has the same shape.
    pub fn of_all(start: &'static str) -> Self {
        Self::of(start, "")
    }

    pub fn of(start: &'static str, value: &str) -> Self {
        Self(start, value.to_owned(), "")
    }

    pub fn around(start: &'static str, value: &str, end: &'static str) -> Self {
        Self(start, value.to_owned(), end)
    }

    /// For a table with an index on `(team_id, id)`.
    pub fn visible(visibility: &Visibility) -> Vec<Self> {
        let Visibility::Only { teams, lenders, .. } = visibility else { return vec![Self::whole()] };
        let teams = teams.iter().chain(lenders).map(|team| Self::of("team_id = ", team.as_str()));
        // The platform's rows about a repository are its team's to see.
        Self::at_most(teams.chain([Self::of_all("team_id IS NULL AND '' = ")]).collect())
    }

    pub fn at_most(ranges: Vec<Self>) -> Vec<Self> {
        if ranges.len() > MAX_RANGES { vec![Self::whole()] } else { ranges }
    }

    pub fn condition(&self) -> SqlLiteral<Bool, UncheckedBind<SqlLiteral<Bool>, AsExprOf<String, Text>>> {
        sql::<Bool>(self.0).bind::<Text, _>(self.1.clone()).sql(self.2)
    }
}

/// A request for the ids of a range from `from` and before `before`, newest first.
pub struct RangeQuery<'a> {
    pub range: &'a IndexRange,
    pub from: &'a str,
    pub before: &'a str,
    /// Whether the list's filters apply.
    pub is_filtered: bool,
    pub offset: i64,
    pub limit: i64,
}

/// A boxed query for the ids of a span, to which a list adds its filters.
macro_rules! range_query {
    ($table:ident, $span:expr) => {
        $table::table
            .select($table::id)
            .filter($table::id.ge($span.from).and($table::id.lt($span.before)))
            .order($table::id.desc())
            .into_boxed()
            .filter($span.range.condition())
            .offset($span.offset)
            .limit($span.limit)
    };
}

/// A column that no index is to be used for.
macro_rules! unindexed {
    ($column:expr) => {
        diesel::TextExpressionMethods::concat($column, "")
    };
}

pub(super) use {range_query, unindexed};

/// Sorts after every id.
pub const END: &str = "~";

/// Chooses the ranges to read: `rare` if they hold few rows in all, and otherwise `usual`. Each set must hold every row
/// of the list.
pub fn narrowest(
    rare: Vec<IndexRange>,
    usual: Vec<IndexRange>,
    mut read: impl FnMut(RangeQuery<'_>) -> QueryResult<Vec<String>>,
) -> QueryResult<Vec<IndexRange>> {
    let Some(each) = FEW.checked_div(rare.len()) else { return Ok(usual) };
    for range in &rare {
        let beyond =
            RangeQuery { range, from: "", before: END, is_filtered: false, offset: each as i64, limit: 1 };
        if !read(beyond)?.is_empty() {
            return Ok(usual);
        }
    }
    Ok(rare)
}

/// The ids of a page, and the cursor of the next. `shortcuts` find rows beyond the window's reach by an exact key.
pub fn gather(
    ranges: &[IndexRange],
    shortcuts: &[IndexRange],
    (from, until): (&str, &str),
    window: &PageOptions,
    mut read: impl FnMut(RangeQuery<'_>) -> QueryResult<Vec<String>>,
) -> QueryResult<(Vec<String>, Option<String>)> {
    let (before, limit) = (window.cursor.as_deref().unwrap_or(END).min(until), window.limit as i64 + 1);
    let (mut ids, mut floor) = (Vec::<String>::new(), None::<String>);
    let add = |ids: &mut Vec<String>, more| {
        ids.extend::<Vec<String>>(more);
        ids.sort_unstable_by(|one, other| other.cmp(one));
        ids.dedup();
    };
    for range in ranges {
        let needed = [ids.get(window.limit), floor.as_ref()].into_iter().flatten().max();
        let mut from = needed.map_or(from, String::as_str).to_owned();
        if let Some(offset) = window.reach
            && let Some(last) =
                read(RangeQuery { range, from: &from, before, is_filtered: false, offset, limit: 1 })?.pop()
        {
            from.clone_from(&last);
            floor = Some(last);
        }
        add(&mut ids, read(RangeQuery { range, from: &from, before, is_filtered: true, offset: 0, limit })?);
    }
    if let Some(floor) = &floor {
        ids.retain(|id| id >= floor);
        for range in shortcuts {
            add(&mut ids, read(RangeQuery { range, from, before, is_filtered: true, offset: 0, limit })?);
        }
    }
    let has_more = ids.len() > window.limit;
    ids.truncate(window.limit);
    let next = ids.last().filter(|_| has_more).cloned().max(floor);
    Ok((ids, next))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

        #[test]
        fn paging_gives_each_match_once_and_in_order_whatever_the_reach(
            rows in prop::collection::vec((0..4_u8, any::<bool>()), 0..60),
            reach in prop::option::of(0..12_i64),
            limit in 1..8_usize,
        ) {
            let rows = Vec::from_iter(rows.iter().enumerate().rev().map(|(id, row)| (format!("{id:02}"), *row)));
            let ranges = ["0", "1", "2"].map(|number| IndexRange::of("", number));
            let read = |span: RangeQuery<'_>| {
                let found = rows.iter().filter(|(id, (range, matches))| {
                    range.to_string() == span.range.1
                        && (span.from..span.before).contains(&id.as_str())
                        && (*matches || !span.is_filtered)
                });
                Ok(found.skip(span.offset as usize).take(span.limit as usize).map(|(id, _)| id.clone()).collect())
            };
            let (mut window, mut found) = (PageOptions { cursor: None, limit, reach }, Vec::new());
            loop {
                let (ids, next) = gather(&ranges, &[], ("", END), &window, read).unwrap();
                prop_assert!(ids.len() <= limit);
                found.extend(ids);
                window.cursor = next;
                if window.cursor.is_none() {
                    break;
                }
            }
            let expected = rows.iter().filter(|(_, (range, matches))| *range < 3 && *matches);
            prop_assert_eq!(found, Vec::from_iter(expected.map(|(id, _)| id.clone())));
        }
    }
}
