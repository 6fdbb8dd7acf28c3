//! The delivery log, and what each automation made of one delivery.

use actix_web::HttpResponse;
use actix_web::http::header::ContentDisposition;
use askama::Template;

use super::{automation_choices, repository_choice};
use crate::domain::ids::EndpointId;
use crate::domain::problem::{Code, Problem};
use crate::domain::trace::{Entry, Fate};
use crate::engine::DELIVERY_DAYS;
use crate::manage::deliveries::{self, DeliveryView};
use crate::manage::endpoints::{self, EndpointView};
use crate::pages::display::{self, Drawn};
use crate::pages::listing::{Choices, Listing};
use crate::pages::shell::{Section, Shell};
use crate::pages::tones::Badge;
use crate::pages::visit::{Reply, Visit, page};

const MAX_DRAWN_ENTRIES: usize = 500;

#[derive(Template)]
#[template(path = "record/deliveries.html", blocks = ["list"])]
struct DeliveriesPage {
    shell: Shell,
    listing: Listing,
    deliveries: Vec<DeliveryView>,
    selects: Selects,
}

#[derive(Default)]
struct Selects {
    results: Choices,
    automations: Choices,
    repository: Choices,
    endpoint: Choices,
}

async fn readable_endpoint(visit: &Visit, id: Option<EndpointId>) -> Option<EndpointView> {
    endpoints::get(&visit.desk, id?).await.ok()
}

impl Selects {
    async fn load(visit: &Visit, listing: &Listing) -> Result<Self, Problem> {
        let results = Fate::ALL.iter().map(|fate| (fate.to_string(), fate.words().to_owned()));
        // A deleted endpoint's deliveries are still listed, under its id.
        let endpoint = readable_endpoint(visit, visit.form.optional("endpointId")?).await;
        let endpoint = endpoint.map(|endpoint| (endpoint.id.to_string(), endpoint.name));
        Ok(Self {
            results: listing.choices("result", results.collect()),
            automations: automation_choices(visit, listing).await?,
            repository: repository_choice(visit).await?,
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

pub async fn list(visit: Visit) -> Reply {
    let found = deliveries::list(&visit.desk, visit.query()?, visit.window()?).await?;
    let mut log = DeliveriesPage {
        shell: visit.shell(Section::Deliveries),
        listing: Listing::new(&visit, found.next),
        deliveries: found.items,
        selects: Selects::default(),
    };
    if visit.is_partial() {
        return log.listing.fragment(&visit, log.as_list());
    }
    log.selects = Selects::load(&visit, &log.listing).await?;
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
}

/// Decisions name their delivery for longer than the log keeps it.
async fn find(visit: &Visit) -> Result<DeliveryView, Problem> {
    deliveries::get(&visit.desk, visit.id()?).await.map_err(|problem| match problem.code {
        Code::NotFound => {
            Code::NotFound.because(format!("{problem} The log keeps deliveries for {DELIVERY_DAYS} days."))
        }
        _ => problem,
    })
}

pub async fn show(visit: Visit) -> Reply {
    let mut delivery = find(&visit).await?;
    delivery.trace.sort_by_key(|entry| entry.result);
    let batch = delivery.trace.windows(2).any(|pair| pair[0].event_id != pair[1].event_id);
    let endpoint = readable_endpoint(&visit, delivery.endpoint_id.clone()).await;
    page(DeliveryPage { shell: visit.shell(Section::Deliveries), delivery, endpoint, batch })
}

pub async fn body(visit: Visit) -> Reply {
    let delivery = find(&visit).await?;
    let body = delivery.body.ok_or_else(|| Problem::not_found("body"))?;
    Ok(HttpResponse::Ok()
        .insert_header(ContentDisposition::attachment(format!("{}.json", delivery.id)))
        .json(body))
}
