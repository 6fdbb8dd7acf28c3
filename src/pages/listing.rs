//! A filtered, paged list. Its whole state is its URL, so every view of it can be linked to.

use actix_web::HttpResponse;
use askama::Template;

use super::request::{PageRequest, Reply, page_with};
use crate::domain::problem::Problem;
use crate::store::ledger::Page;

/// The values and the texts of a select's options.
pub type Choices = Vec<(String, String)>;

pub struct Listing {
    pub path: String,
    filters: Vec<(String, String)>,
    /// Whether this is the newest page.
    pub first: bool,
    next: Option<String>,
    /// Whether the search stopped before the page was full.
    pub is_cut_short: bool,
}

impl Listing {
    pub fn new(req: &PageRequest, next: Option<String>) -> Self {
        let filters = form_urlencoded::parse(req.request.query_string().as_bytes())
            .filter(|(name, value)| name != "cursor" && !value.trim().is_empty())
            .map(|(name, value)| (name.into_owned(), value.trim().to_owned()));
        Self {
            path: req.request.path().to_owned(),
            filters: filters.collect(),
            first: req.form.text("cursor").is_empty(),
            next,
            is_cut_short: false,
        }
    }

    /// For a page that was read at a glance.
    pub fn of<T>(req: &PageRequest, found: &Page<T>) -> Result<Self, Problem> {
        let is_cut_short = found.next.is_some() && found.items.len() < req.window()?.limit;
        Ok(Self { is_cut_short, ..Self::new(req, found.next.clone()) })
    }

    /// Empty if it is not set.
    pub fn filter(&self, name: &str) -> &str {
        self.filters.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }

    pub fn is_filtered(&self) -> bool {
        self.filters.iter().any(|(name, _)| name != "limit")
    }

    /// Adds the filter's value if no choice has it, so that the select never claims a wider list than is shown.
    pub fn choices(&self, name: &str, mut choices: Choices) -> Choices {
        let value = self.filter(name);
        if !value.is_empty() && choices.iter().all(|(own, _)| own != value) {
            choices.push((value.to_owned(), value.to_owned()));
        }
        choices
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
        self.next.as_deref().map(|cursor| self.url(&self.path, Some(cursor)))
    }

    /// The list alone. A change of filters enters the browser's history, without the blank ones; a poll does not.
    pub fn fragment(&self, req: &PageRequest, list: impl Template) -> Reply {
        let mut response = HttpResponse::Ok();
        if req.request.headers().get("hx-trigger").is_some_and(|element| element == "filters") {
            response.insert_header(("hx-push-url", self.newest()));
        }
        page_with(&mut response, list)
    }
}

/// In the order of their texts.
pub fn sorted(choices: impl IntoIterator<Item = (String, String)>) -> Choices {
    let mut choices = Choices::from_iter(choices);
    choices.sort_by_cached_key(|(_, text)| text.to_lowercase());
    choices
}
