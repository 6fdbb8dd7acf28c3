//! The delivery log, and what each automation made of one delivery.

use std::collections::{BTreeMap, HashMap};

use actix_web::HttpResponse;
use actix_web::http::header::ContentDisposition;

use super::{add_automation_filter, add_repository_filter};
use crate::domain::clause::Clause;
use crate::domain::payload;
use crate::domain::status::EventStatus;
use crate::domain::trace::{TraceEntry, TraceResult};
use crate::manage::decisions::{self, DecisionView};
use crate::manage::deliveries::{self, DeliveryLogRange, DeliveryView};
use crate::manage::endpoints::{self, EndpointView};
use crate::manage::runs::{self, RunView};
use crate::pages::display::TextPreview;
use crate::pages::listing::{Listing, choices};
use crate::pages::prelude::*;
use crate::pages::tones::{badge_choices, result_badge};

const MAX_TRACE_ROWS: usize = 500;
/// Decisions after this many are shown as a link and not in full.
const MAX_EXPANDED_DECISIONS: usize = 20;

#[derive(Template)]
#[template(path = "record/deliveries.html")]
struct DeliveryListPage<'a> {
    shell: Shell,
    listing: &'a Listing,
    deliveries: Vec<DeliveryView>,
    reach: DeliveryLogRange,
}

async fn readable_endpoint(req: &PageRequest, id: Option<EndpointId>) -> Option<EndpointView> {
    endpoints::get(&req.caller, id?).await.ok()
}

impl Badge for EventStatus {
    fn badge(&self) -> (&'static str, &'static str) {
        result_badge(self.result, self.outcome)
    }
}

impl Badge for DeliveryView {
    fn badge(&self) -> (&'static str, &'static str) {
        result_badge(self.result, self.outcome)
    }
}

/// For a delivery of several events, how many have each badge. An event counts by the status that has got furthest.
fn tally(delivery: &DeliveryView) -> Vec<(&'static str, String)> {
    let mut events = HashMap::new();
    for status in &delivery.statuses {
        let shown = (status.progress(), status.badge());
        let furthest = events.entry(&status.event).or_insert(shown);
        *furthest = shown.min(*furthest);
    }
    if events.len() < 2 {
        return Vec::new();
    }
    let mut counts = BTreeMap::new();
    for (progress, badge) in events.into_values() {
        let (first, count) = counts.entry(badge).or_insert((progress, 0));
        (*first, *count) = (progress.min(*first), *count + 1);
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, (progress, _))| *progress);
    let in_words = |((tone, words), (_, count)): ((&'static str, &str), (_, i32))| {
        (tone, format!("{count} {}", words.to_lowercase()))
    };
    counts.into_iter().map(in_words).collect()
}

pub async fn list(req: PageRequest) -> Reply {
    let found = deliveries::list(&req.caller, req.query()?, req.window()?.with_scan_limit()).await?;
    let (mut listing, mut reach) = (Listing::of_bounded_search(&req, &found)?, DeliveryLogRange::default());
    if !listing.is_fragment {
        listing.add_search("Commit, ticket, alert or id");
        listing.add_select("result", "Result", "Any result", badge_choices(TraceResult::ALL));
        add_automation_filter(&req, &mut listing).await?;
        add_repository_filter(&req, &mut listing).await?;
        // A deleted endpoint's deliveries are still listed, under its id.
        let endpoint = readable_endpoint(&req, req.form.optional("endpointId")?).await;
        let endpoint = choices(endpoint.map(|endpoint| (endpoint.id, endpoint.name)));
        listing.add_select("endpointId", "Endpoint", "Any endpoint", endpoint);
        reach = deliveries::reach(&req.caller).await?;
    }
    let shell = req.shell(Section::Deliveries);
    listing.respond(DeliveryListPage { shell, listing: &listing, deliveries: found.items, reach })
}

#[derive(Template)]
#[template(path = "record/delivery.html")]
struct DeliveryPage {
    shell: Shell,
    delivery: DeliveryView,
    endpoint: Option<EndpointView>,
    /// Whether the delivery held several events, so that each line must say which it is about.
    batch: bool,
    trace_rows: Vec<TraceRow>,
    /// How many results are not shown.
    left_out: usize,
}

/// What has become of one event for one automation.
struct TraceRow {
    status: EventStatus,
    /// What the trace said when the event arrived, if that has changed since.
    arrival: Option<TraceEntry>,
    decision: Option<DecisionView>,
    run: Option<RunView>,
}

impl TraceRow {
    async fn load(
        req: &PageRequest,
        status: EventStatus,
        arrival: Option<TraceEntry>,
        is_expanded: bool,
    ) -> Self {
        let decided =
            status.decision.as_ref().filter(|_| is_expanded && status.result == TraceResult::Decided);
        // The reader may not be allowed to see the decision or the run.
        let decision = async { decisions::get(&req.caller, decided?.id.clone()).await.ok() }.await;
        let run = status.run.as_ref().filter(|_| is_expanded);
        let run = async { runs::get(&req.caller, run?.id.clone()).await.ok() }.await;
        let arrival = arrival.filter(|entry| entry.decision_id.is_none() && entry.result != status.result);
        Self { status, arrival, decision, run }
    }

    /// The clauses under their headings. A decision lists the filters before the guards, and after Decide again its
    /// filters may not be those of the trace.
    fn checks(&self) -> Vec<(&'static str, &[Clause])> {
        let filters = self.status.clauses.as_slice();
        let decided = self.decision.as_ref().map_or(filters, |decision| decision.trace.as_slice());
        let mut checks = match decided.strip_prefix(filters) {
            Some(guards) => vec![("Filters and condition", filters), ("Guards", guards)],
            None => vec![("Filters and guards", decided)],
        };
        checks.retain(|(_, clauses)| !clauses.is_empty());
        checks
    }
}

impl DeliveryPage {
    /// The body's text, if that is all it holds. It reads better without JSON's escapes.
    fn plain_text(&self) -> Option<&serde_json::Value> {
        payload::plain_text(self.delivery.body.as_ref()?)
    }

    /// Names an event within a group by what it is about, else by its id or its number.
    fn event_name(&self, status: &EventStatus) -> String {
        let event = &status.event;
        let named = self.delivery.event_summaries.get(event).or(event.id.as_ref());
        named.cloned().unwrap_or_else(|| format!("Event {}", event.nth + 1))
    }
}

/// Decisions name their delivery for longer than the log keeps it.
async fn find(req: &PageRequest) -> Result<DeliveryView> {
    match deliveries::get(&req.caller, req.id()?).await {
        Err(problem) if problem.code == Code::NotFound => {
            let days = counted(deliveries::reach(&req.caller).await?.days, "day");
            Err(Code::NotFound.because(format!("{problem} The log keeps deliveries for {days}.")))
        }
        found => found,
    }
}

pub async fn show(req: PageRequest) -> Reply {
    let mut delivery = find(&req).await?;
    let batch = delivery.statuses.windows(2).any(|pair| pair[0].event != pair[1].event);
    let endpoint = readable_endpoint(&req, delivery.endpoint_id.clone()).await;
    let arrived = delivery.trace.drain(..).filter(|entry| entry.replayed_at.is_none());
    let mut arrivals: HashMap<_, _> =
        arrived.map(|entry| ((entry.event(), entry.automation_id.clone()), entry)).collect();
    let mut statuses = Vec::from_iter(&delivery.statuses);
    statuses.sort_by_key(|status| status.progress());
    let (left_out, mut trace_rows) = (statuses.len().saturating_sub(MAX_TRACE_ROWS), Vec::new());
    for status in statuses.into_iter().take(MAX_TRACE_ROWS) {
        let arrival = arrivals.remove(&(status.event.clone(), status.automation_id.clone()));
        let is_expanded = trace_rows.len() < MAX_EXPANDED_DECISIONS;
        trace_rows.push(TraceRow::load(&req, status.clone(), arrival, is_expanded).await);
    }
    page(DeliveryPage {
        shell: req.shell(Section::Deliveries),
        delivery,
        endpoint,
        batch,
        trace_rows,
        left_out,
    })
}

pub async fn body(req: PageRequest) -> Reply {
    let delivery = find(&req).await?;
    let body = delivery.body.ok_or_else(|| Problem::not_found("body"))?;
    Ok(HttpResponse::Ok()
        .insert_header(ContentDisposition::attachment(format!("{}.json", delivery.id)))
        .json(body))
}
