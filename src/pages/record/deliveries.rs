//! The delivery log, and what each automation made of one delivery.

use actix_web::HttpResponse;
use actix_web::http::header::ContentDisposition;

use super::{add_automation_filter, add_repository_filter};
use crate::domain::clause::Clause;
use crate::domain::sentence::Sentence;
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

impl DeliveryListPage<'_> {
    /// The line of the trace that a row shows: the chosen automation's, else one behind the result, a start first.
    fn headline_entry<'a>(&self, delivery: &'a DeliveryView) -> Option<&'a TraceEntry> {
        let chosen = self.listing.filter("automationId");
        let is_chosen =
            |entry: &&TraceEntry| entry.automation_id.as_ref().is_some_and(|id| id.as_str() == chosen);
        let weight =
            |entry: &&TraceEntry| (!is_chosen(entry), entry.result != delivery.result, entry.outcome);
        delivery.trace.iter().min_by_key(weight)
    }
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

/// How far one automation took one event.
struct TraceRow {
    entry: TraceEntry,
    decision: Option<DecisionView>,
    run: Option<RunView>,
}

impl TraceRow {
    async fn load(req: &PageRequest, entry: TraceEntry, is_expanded: bool) -> Self {
        let id = entry.decision_id.clone().filter(|_| is_expanded && entry.result == TraceResult::Decided);
        // The decision may have expired, or the reader may not be allowed to see it.
        let decision = async { decisions::get(&req.caller, id?).await.ok() }.await;
        let run = async { runs::get(&req.caller, decision.as_ref()?.run_id.clone()?).await.ok() }.await;
        Self { entry, decision, run }
    }

    fn is_selected(&self) -> bool {
        !matches!(self.entry.result, TraceResult::Filtered | TraceResult::Ignored | TraceResult::Refused)
    }

    /// The badge of the decision's present outcome, which differs from the logged one once a held decision is released.
    fn badge(&self) -> (&'static str, &'static str) {
        result_badge(
            self.entry.result,
            self.decision.as_ref().map(|decision| decision.outcome).or(self.entry.outcome),
        )
    }

    fn reason(&self) -> Sentence {
        self.decision
            .as_ref()
            .map_or_else(|| self.entry.reason.as_str().into(), |decision| decision.reason.clone())
    }

    fn guards(&self) -> &[Clause] {
        self.decision
            .as_ref()
            .and_then(|decision| decision.trace.get(self.entry.clauses.len()..))
            .unwrap_or_default()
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
    delivery.trace.sort_by_key(|entry| (entry.result, std::cmp::Reverse(entry.replayed_at), entry.outcome));
    let batch = delivery.trace.windows(2).any(|pair| pair[0].event_id != pair[1].event_id);
    let endpoint = readable_endpoint(&req, delivery.endpoint_id.clone()).await;
    let (left_out, mut trace_rows) = (delivery.trace.len().saturating_sub(MAX_TRACE_ROWS), Vec::new());
    for entry in delivery.trace.drain(..).take(MAX_TRACE_ROWS) {
        trace_rows.push(TraceRow::load(&req, entry, trace_rows.len() < MAX_EXPANDED_DECISIONS).await);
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
