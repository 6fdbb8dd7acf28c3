//! The delivery log, and what each automation made of one delivery.

use actix_web::HttpResponse;
use actix_web::http::header::ContentDisposition;
use askama::Template;

use super::{automation_choices, repository_choice};
use crate::domain::clause::Clause;
use crate::domain::ids::EndpointId;
use crate::domain::problem::{Code, Problem};
use crate::domain::text::counted;
use crate::domain::trace::{Entry, Fate};
use crate::manage::decisions::{self, DecisionView};
use crate::manage::deliveries::{self, DeliveryView, Reach};
use crate::manage::endpoints::{self, EndpointView};
use crate::manage::runs::{self, RunView};
use crate::pages::display::{self, Drawn};
use crate::pages::listing::{Choices, Listing};
use crate::pages::request::{PageRequest, Reply, page};
use crate::pages::shell::{Section, Shell};
use crate::pages::tones::{Badge, of_result};

const MAX_DRAWN_ENTRIES: usize = 500;
/// Beyond these, a decision is a link and not drawn in full.
const MAX_DRAWN_DECISIONS: usize = 20;

#[derive(Template)]
#[template(path = "record/deliveries.html", blocks = ["list"])]
struct DeliveriesPage {
    shell: Shell,
    listing: Listing,
    deliveries: Vec<DeliveryView>,
    selects: Selects,
    reach: Reach,
}

#[derive(Default)]
struct Selects {
    results: Choices,
    automations: Choices,
    repository: Choices,
    endpoint: Choices,
}

async fn readable_endpoint(req: &PageRequest, id: Option<EndpointId>) -> Option<EndpointView> {
    endpoints::get(&req.caller, id?).await.ok()
}

impl Selects {
    async fn load(req: &PageRequest, listing: &Listing) -> Result<Self, Problem> {
        let results = Fate::ALL.iter().map(|fate| (fate.to_string(), fate.words().to_owned()));
        // A deleted endpoint's deliveries are still listed, under its id.
        let endpoint = readable_endpoint(req, req.form.optional("endpointId")?).await;
        let endpoint = endpoint.map(|endpoint| (endpoint.id.to_string(), endpoint.name));
        Ok(Self {
            results: listing.choices("result", results.collect()),
            automations: automation_choices(req, listing).await?,
            repository: repository_choice(req).await?,
            endpoint: listing.choices("endpointId", Choices::from_iter(endpoint)),
        })
    }
}

impl DeliveriesPage {
    /// The line of the trace that a row shows: the chosen automation's, else one behind the result, a start first.
    fn telling<'a>(&self, delivery: &'a DeliveryView) -> Option<&'a Entry> {
        let chosen = self.listing.filter("automationId");
        let own = |entry: &&Entry| entry.automation_id.as_ref().is_some_and(|id| id.as_str() == chosen);
        let weight = |entry: &&Entry| (!own(entry), entry.result != delivery.result, entry.outcome);
        delivery.trace.iter().min_by_key(weight)
    }
}

pub async fn list(req: PageRequest) -> Reply {
    let found = deliveries::list(&req.caller, req.query()?, req.window()?.at_a_glance()).await?;
    let mut log = DeliveriesPage {
        shell: req.shell(Section::Deliveries),
        listing: Listing::of(&req, &found)?,
        deliveries: found.items,
        selects: Selects::default(),
        reach: Reach::default(),
    };
    if req.is_partial() {
        return log.listing.fragment(&req, log.as_list());
    }
    log.selects = Selects::load(&req, &log.listing).await?;
    log.reach = deliveries::reach(&req.caller).await?;
    page(log)
}

#[derive(Template)]
#[template(path = "record/delivery.html")]
struct DeliveryPage {
    shell: Shell,
    delivery: DeliveryView,
    endpoint: Option<EndpointView>,
    /// Whether the delivery held several events, so that each line must say which it is about.
    batch: bool,
    legs: Vec<Leg>,
    /// Results beyond those that are drawn.
    left_out: usize,
}

/// How far one automation took one event.
struct Leg {
    entry: Entry,
    decision: Option<DecisionView>,
    run: Option<RunView>,
}

impl Leg {
    async fn follow(req: &PageRequest, entry: Entry, is_drawn_in_full: bool) -> Self {
        let id = entry.decision_id.clone().filter(|_| is_drawn_in_full && entry.result == Fate::Decided);
        // It may have outlived its decision, or be out of the reader's sight.
        let decision = async { decisions::get(&req.caller, id?).await.ok() }.await;
        let run = async { runs::get(&req.caller, decision.as_ref()?.run_id.clone()?).await.ok() }.await;
        Self { entry, decision, run }
    }

    fn is_selected(&self) -> bool {
        !matches!(self.entry.result, Fate::Filtered | Fate::Ignored | Fate::Refused)
    }

    /// What it has come to, since one that was held has moved on.
    fn badge(&self) -> (&'static str, &'static str) {
        of_result(
            self.entry.result,
            self.decision.as_ref().map(|decision| decision.outcome).or(self.entry.outcome),
        )
    }

    fn reason(&self) -> &str {
        self.decision.as_ref().map_or(&self.entry.reason, |decision| &decision.reason)
    }

    fn guards(&self) -> &[Clause] {
        self.decision
            .as_ref()
            .and_then(|decision| decision.trace.get(self.entry.clauses.len()..))
            .unwrap_or_default()
    }
}

/// Decisions name their delivery for longer than the log keeps it.
async fn find(req: &PageRequest) -> Result<DeliveryView, Problem> {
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
    let (left_out, mut legs) = (delivery.trace.len().saturating_sub(MAX_DRAWN_ENTRIES), Vec::new());
    for entry in delivery.trace.drain(..).take(MAX_DRAWN_ENTRIES) {
        legs.push(Leg::follow(&req, entry, legs.len() < MAX_DRAWN_DECISIONS).await);
    }
    page(DeliveryPage { shell: req.shell(Section::Deliveries), delivery, endpoint, batch, legs, left_out })
}

pub async fn body(req: PageRequest) -> Reply {
    let delivery = find(&req).await?;
    let body = delivery.body.ok_or_else(|| Problem::not_found("body"))?;
    Ok(HttpResponse::Ok()
        .insert_header(ContentDisposition::attachment(format!("{}.json", delivery.id)))
        .json(body))
}
