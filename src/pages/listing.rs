//! A filtered, paged list. Its whole state is its URL, so every view of it can be linked to.

use actix_web::HttpResponse;

use super::prelude::*;
use super::request::page_with;
use crate::domain::time::{DAY, Timestamp};
use crate::store::ledger::Page;

/// The values and the texts of a select's options.
pub type Choices = Vec<(String, String)>;

/// The filters and the paging of a page that extends `layout/list.html`. Its blocks are that layout's controls.
#[derive(Template)]
#[template(path = "layout/listing.html", blocks = ["filter_form", "live", "pager"])]
pub struct Listing {
    pub path: String,
    /// The names and values in the query string, without blank ones and the cursor.
    filters: Vec<(String, String)>,
    controls: Vec<FilterControl>,
    /// The label of the button that submits the filters without JavaScript.
    pub submit_label: &'static str,
    next_cursor: Option<String>,
    pub is_first_page: bool,
    pub is_empty: bool,
    /// Whether the search stopped before the page was full.
    pub is_cut_short: bool,
    /// Whether htmx asked for the list alone. The controls are then not rendered, so their choices need no loading.
    pub is_fragment: bool,
    /// Whether a change of filters sent the request. Such a change enters the browser's history; a poll does not.
    is_filter_change: bool,
}

enum FilterControl {
    Search { placeholder: &'static str },
    Select { name: &'static str, label: &'static str, any: &'static str, choices: Choices },
    DateRange,
}

/// Whether a bound of a date range is empty or a day with no time.
fn is_bare_date(typed: &str) -> bool {
    typed.len() <= "2026-03-01".len()
}

/// The instant at which a page's date range ends. A day picked as its end is part of it.
pub fn end_of_range(req: &PageRequest, until: Option<Timestamp>) -> Option<Timestamp> {
    until.map(|until| if is_bare_date(req.form.text("until")) { until + DAY } else { until })
}

impl Listing {
    /// For a page that has filters and no paging.
    pub fn unpaged(req: &PageRequest) -> Self {
        let filters = form_urlencoded::parse(req.request.query_string().as_bytes())
            .filter(|(name, value)| name != "cursor" && !value.trim().is_empty())
            .map(|(name, value)| (name.into_owned(), value.trim().to_owned()));
        Self {
            path: req.request.path().to_owned(),
            filters: filters.collect(),
            controls: Vec::new(),
            submit_label: "Filter",
            next_cursor: None,
            is_first_page: req.form.text("cursor").is_empty(),
            is_empty: false,
            is_cut_short: false,
            is_fragment: req.is_partial(),
            is_filter_change: req.request.headers().get("hx-trigger").is_some_and(|id| id == "filters"),
        }
    }

    pub fn new<T>(req: &PageRequest, found: &Page<T>) -> Self {
        Self { next_cursor: found.next.clone(), is_empty: found.items.is_empty(), ..Self::unpaged(req) }
    }

    /// For a search that examines a bounded number of rows, and so may stop before its page is full.
    pub fn of_bounded_search<T>(req: &PageRequest, found: &Page<T>) -> Result<Self> {
        let is_cut_short = found.next.is_some() && found.items.len() < req.window()?.limit;
        Ok(Self { is_cut_short, ..Self::new(req, found) })
    }

    /// Adds the search box, whose filter is `q`.
    pub fn add_search(&mut self, placeholder: &'static str) {
        self.controls.push(FilterControl::Search { placeholder });
    }

    /// Adds a select unless there is nothing to choose. `any` labels the option that filters nothing. A filter's
    /// value that no choice has becomes one, so that the select never claims a wider list than is shown.
    pub fn add_select(
        &mut self,
        name: &'static str,
        label: &'static str,
        any: &'static str,
        mut choices: Choices,
    ) {
        let value = self.filter(name);
        if !value.is_empty() && choices.iter().all(|(choice, _)| choice != value) {
            choices.push((value.to_owned(), value.to_owned()));
        }
        if !choices.is_empty() {
            self.controls.push(FilterControl::Select { name, label, any, choices });
        }
    }

    /// Adds the inputs of the filters `since` and `until`.
    pub fn add_date_range(&mut self) {
        self.controls.push(FilterControl::DateRange);
    }

    /// The value of a filter, which is empty if it is not set.
    pub fn filter(&self, name: &str) -> &str {
        self.filters.iter().find(|(filter, _)| filter == name).map_or("", |(_, value)| value)
    }

    pub fn is_filtered(&self) -> bool {
        self.filters.iter().any(|(name, _)| name != "limit")
    }

    pub fn url(&self, path: &str, cursor: Option<&str>) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(&self.filters).extend_pairs(cursor.map(|cursor| ("cursor", cursor)));
        match query.finish() {
            query if query.is_empty() => path.to_owned(),
            query => format!("{path}?{query}"),
        }
    }

    /// The same filters at another address.
    pub fn at(&self, path: &str) -> String {
        self.url(path, None)
    }

    pub fn newest(&self) -> String {
        self.at(&self.path)
    }

    pub fn older(&self) -> Option<String> {
        self.next_cursor.as_deref().map(|cursor| self.url(&self.path, Some(cursor)))
    }

    /// Answers with a page that extends `layout/list.html`, which renders only its list for a fragment.
    pub fn respond(&self, page: impl Template) -> Reply {
        let mut response = HttpResponse::Ok();
        if self.is_fragment && self.is_filter_change {
            response.insert_header(("hx-push-url", self.newest()));
        }
        page_with(&mut response, page)
    }
}

/// A select's options, in the order given.
pub fn choices(pairs: impl IntoIterator<Item = (impl ToString, impl ToString)>) -> Choices {
    pairs.into_iter().map(|(value, text)| (value.to_string(), text.to_string())).collect()
}

/// A select's options, in the order of their texts.
pub fn sorted(pairs: impl IntoIterator<Item = (impl ToString, impl ToString)>) -> Choices {
    let mut choices = choices(pairs);
    choices.sort_by_cached_key(|(_, text)| text.to_lowercase());
    choices
}
