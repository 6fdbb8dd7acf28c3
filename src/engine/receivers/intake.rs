//! What every receiver does, in order: size, address, proof, rate, and only then decoding.

use std::sync::Arc;
use std::time::Duration;

use actix_web::{HttpRequest, web};

use crate::domain::cause;
use crate::domain::headers::Headers;
use crate::domain::ids::EndpointId;
use crate::domain::outline::Outline;
use crate::domain::payload::Payload;
use crate::domain::problem::{Code, Problem};
use crate::domain::secret::Secret;
use crate::domain::signature::Scheme;
use crate::domain::text::digest;
use crate::domain::time::Timestamp;
use crate::engine::plan::{Arrival, Content, Plan};
use crate::engine::{Engine, Place, Receipt};
use crate::policy::settings::trusted_proxies;
use crate::state::AppState;
use crate::store::catalog::Catalog;
use crate::store::models::{Endpoint, EndpointKind};
use crate::web::address::Origin;
use crate::web::body::{self, Body};

/// Calls that fail verification, across all endpoints. Signed calls never count, so strangers cannot lock them out.
const UNVERIFIED_CALLS_PER_MINUTE: u32 = 600;
/// A stale catalog can only cost a second look: refusals are checked again, and so is every commit.
const CATALOG_AGE: Duration = Duration::from_secs(1);

pub struct Call {
    /// The part of the URL that names the endpoint.
    pub address: String,
    pub headers: Headers,
    pub body: Body,
    pub origin: Origin,
    pub now: Timestamp,
    pub app_state: Arc<AppState>,
}

impl Call {
    pub fn digest(&self) -> String {
        digest(&*self.body)
    }

    pub fn prove(&self, scheme: &Scheme, secrets: &[Secret], code: Code) -> Result<(), Problem> {
        scheme
            .verify(secrets, &self.headers, &self.body, self.now)
            .map_err(|rejection| code.because(scheme.explain(rejection)))
    }
}

pub struct Reading {
    pub place: Place,
    pub name: String,
    pub content: Content,
}

pub trait Receiver: 'static {
    const KIND: EndpointKind;

    /// The endpoints that may answer at this address; the first whose secret fits does.
    fn endpoints<'a>(catalog: &'a Catalog, address: &str) -> Vec<&'a Endpoint> {
        Vec::from_iter(catalog.endpoint_at(Self::KIND, &address.to_ascii_lowercase()))
    }

    fn missing() -> Problem {
        Problem::not_found("endpoint")
    }

    /// For a sender of large bodies: all that `read` and its sources take from `Payload::outline`.
    fn outline() -> Option<&'static Outline> {
        None
    }

    /// Answers a call before it is verified, which must start and store nothing.
    fn ignores_before_verifying(_headers: &Headers, _body: &[u8]) -> bool {
        false
    }

    fn verify(call: &Call, endpoint: &Endpoint, secrets: &[Secret], catalog: &Catalog)
    -> Result<(), Problem>;

    /// Refusals of a verified call that come before its body is looked at.
    fn admit(_call: &Call, _endpoint: &Endpoint, _catalog: &Catalog) -> Result<(), Problem> {
        Ok(())
    }

    /// Takes out of the body what must not be kept.
    fn redact(payload: Payload, _endpoint: &Endpoint, _catalog: &Catalog) -> Payload {
        payload
    }

    /// The same for the headers, besides the credentials that every receiver hides.
    fn redact_headers(headers: Headers, _endpoint: &Endpoint, _catalog: &Catalog) -> Headers {
        headers
    }

    fn read(
        call: &Call,
        payload: &Payload,
        endpoint: &Endpoint,
        catalog: &Catalog,
    ) -> Result<Reading, Problem>;
}

pub struct Received {
    pub receipt: Result<Receipt, Problem>,
    pub call: Arc<Call>,
    pub endpoint: EndpointId,
    pub payload: Option<Payload>,
    pub catalog: Arc<Catalog>,
}

pub enum Rejection {
    Ignored,
    /// `first_at` is the endpoint, if this was its first such refusal of the hour.
    Refused {
        problem: Problem,
        first_at: Option<EndpointId>,
    },
}

impl From<Problem> for Rejection {
    fn from(problem: Problem) -> Self {
        Self::Refused { problem, first_at: None }
    }
}

pub async fn receive<R: Receiver>(
    engine: &Engine,
    request: &HttpRequest,
    stream: web::Payload,
    address: String,
) -> Result<Received, Rejection> {
    let app_state = engine.app_state.clone();
    let mut catalog = app_state.store.catalog(CATALOG_AGE).await?;
    if R::endpoints(&catalog, &address).is_empty() {
        catalog = app_state.store.catalog(Duration::ZERO).await?;
    }
    let refuse = |catalog: &Catalog, problem: Problem| {
        let endpoint = R::endpoints(catalog, &address).first().map(|endpoint| endpoint.id.clone());
        let first_at = endpoint.filter(|id| engine.refusals.count(id, &problem, app_state.clock.now()));
        Rejection::Refused { problem, first_at }
    };

    let limit = R::endpoints(&catalog, &address).iter().map(|endpoint| endpoint.ingress.max_body_bytes).max();
    let body = body::read(request, stream, limit.unwrap_or(R::KIND.ingress().max_body_bytes)).await;
    let body = body.map_err(|problem| {
        if problem.code == Code::InvalidRequest { problem.into() } else { refuse(&catalog, problem) }
    })?;
    let (headers, origin) = (body::headers(request), Origin::of(request));
    if R::ignores_before_verifying(&headers, &body) {
        return Err(Rejection::Ignored);
    }
    let call = Arc::new(Call {
        address: address.clone(),
        headers,
        body,
        origin,
        now: app_state.clock.now(),
        app_state: app_state.clone(),
    });

    let mut verified = verify::<R>(&app_state, &catalog, &call).map(|endpoint| endpoint.id.clone());
    if verified.is_err() {
        catalog = app_state.store.catalog(Duration::ZERO).await?;
        verified = verify::<R>(&app_state, &catalog, &call).map(|endpoint| endpoint.id.clone());
    }
    let id = verified.map_err(|problem| {
        let refused = refuse(&catalog, problem);
        engine
            .rates
            .take("door", UNVERIFIED_CALLS_PER_MINUTE, "calls that fail verification")
            .map_or_else(Rejection::from, |()| refused)
    })?;
    let endpoint = catalog.endpoint(&id)?;
    if let Err(problem) = engine.rates.take(id.as_str(), endpoint.ingress.rate_per_minute, "calls") {
        engine.refusals.count(&id, &problem, call.now);
        return Ok(Received { receipt: Err(problem), call, endpoint: id, payload: None, catalog });
    }

    let plan = plan::<R>(&app_state, &catalog, &call, endpoint)?;
    // Held here until the answer, so that the writer never pays for freeing a large body.
    let payload = plan.delivery.as_ref().and_then(|(_, payload)| payload.clone());
    let again = call.clone();
    let planner = Arc::new(move |catalog: &Catalog| {
        self::plan::<R>(&app_state, catalog, &again, verify::<R>(&app_state, catalog, &again)?)
    });
    let receipt = engine.submit(planner, plan).await;
    Ok(Received { receipt, call, endpoint: id, payload, catalog })
}

fn verify<'a, R: Receiver>(
    app_state: &AppState,
    catalog: &'a Catalog,
    call: &Call,
) -> Result<&'a Endpoint, Problem> {
    let mut refusal = R::missing();
    for endpoint in R::endpoints(catalog, &call.address) {
        let allowed = &endpoint.ingress.allowed_networks;
        if !allowed.is_empty()
            && !call.origin.client(&trusted_proxies(catalog)).is_some_and(|client| allowed.contains(client))
        {
            refusal =
                Code::AddressNotAllowed.because("The caller's address is not on the endpoint's allowlist.");
            continue;
        }
        match R::verify(call, endpoint, &endpoint.secrets(&app_state.vault, call.now)?, catalog) {
            Ok(()) => return Ok(endpoint),
            Err(problem) => refusal = problem,
        }
    }
    Err(refusal)
}

/// From here on the caller is known, so even a refusal is logged with its body.
fn plan<R: Receiver>(
    app_state: &AppState,
    catalog: &Catalog,
    call: &Call,
    endpoint: &Endpoint,
) -> Result<Plan, Problem> {
    let payload =
        Payload::decode_in_outline(&call.headers, &call.body, endpoint.ingress.max_body_bytes, R::outline())
            .map(|payload| R::redact(payload, endpoint, catalog));
    let reading = R::admit(call, endpoint, catalog)
        .and_then(|()| R::read(call, payload.as_ref().map_err(Problem::clone)?, endpoint, catalog));
    let Reading { place, name, content } = reading.unwrap_or_else(|problem| Reading {
        place: Place::of(endpoint),
        name: "Refused call".to_owned(),
        content: Content::Refused(problem),
    });
    let token = (R::KIND == EndpointKind::TemplateWebhook).then_some(call.address.as_str());
    let headers = call
        .headers
        .without_credentials(endpoint.spec.as_ref().map(|spec| spec.scheme.header()), token.as_slice());
    let headers = R::redact_headers(headers, endpoint, catalog);
    let cause = call.headers.get(cause::HEADER).and_then(|marker| app_state.vault.marked_run(marker));
    Plan::of(
        catalog,
        Arrival {
            place,
            endpoint: Some(endpoint.id.clone()),
            name,
            headers,
            cause,
            payload: payload.ok(),
            content,
        },
        call.now,
    )
}

impl Rejection {
    /// For receivers that wave nothing off.
    pub fn into_problem(self) -> Problem {
        match self {
            Self::Refused { problem, .. } => problem,
            Self::Ignored => Problem::not_found("endpoint"),
        }
    }
}
