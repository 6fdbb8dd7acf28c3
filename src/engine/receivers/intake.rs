//! What every receiver does, in order: size, address, proof, rate, and only then decoding.

use actix_web::{FromRequest, HttpRequest, HttpResponse, web};

use crate::domain::chain;
use crate::domain::headers::Headers;
use crate::domain::outline::Outline;
use crate::domain::refusal::RefusalCause;
use crate::domain::secret::Secret;
use crate::domain::signature::Scheme;
use crate::domain::text::digest;
use crate::engine::plan::{DeliveryContent, Plan, VerifiedDelivery};
use crate::engine::prelude::*;
use crate::engine::{DeliveryTarget, Receipt};
use crate::policy::settings::trusted_proxies;
use crate::store::models::{Endpoint, EndpointKind};
use crate::web::address::RemoteAddress;
use crate::web::body::{self, BodyError, RequestBody};

/// Calls that fail verification, across all endpoints. Signed calls never count, so strangers cannot lock them out.
const UNVERIFIED_CALLS_PER_MINUTE: u32 = 600;
/// A stale catalog can only cost a second look: refusals are checked again, and so is every commit.
const CATALOG_AGE: Duration = Duration::from_secs(1);

/// A call to a receiver's route, with its whole body.
pub struct InboundCall {
    /// The part of the URL that names the endpoint.
    pub address: String,
    pub headers: Headers,
    pub body: RequestBody,
    pub origin: RemoteAddress,
    pub now: Timestamp,
    pub app_state: Arc<AppState>,
}

impl InboundCall {
    pub fn digest(&self) -> String {
        digest(&*self.body)
    }

    pub fn check_signature(&self, scheme: Scheme, secrets: &[Secret]) -> Result<(), RefusalCause> {
        let verified = scheme.verify(secrets, &self.headers, &self.body, self.now);
        verified.map_err(|fault| RefusalCause::BadSignature { scheme, fault })
    }
}

/// What a receiver made of a verified call: where it arrived, the sender's name for it, and its events.
pub struct ParsedDelivery {
    pub place: DeliveryTarget,
    pub name: String,
    pub content: DeliveryContent,
}

/// What differs between the routes that senders post to.
pub trait Receiver: Sync {
    fn kind(&self) -> EndpointKind;

    /// What names the endpoint: usually the route's only parameter.
    fn address(&self, _request: &HttpRequest, parameter: String) -> Result<String> {
        Ok(parameter)
    }

    /// The endpoints that may answer at this address; the first whose secret fits does.
    fn endpoints<'a>(&self, catalog: &'a Catalog, address: &str) -> Vec<&'a Endpoint> {
        Vec::from_iter(catalog.endpoint_at(self.kind(), &address.to_ascii_lowercase()))
    }

    /// The answer when no endpoint is at the address.
    fn missing(&self) -> Problem {
        Problem::not_found("endpoint")
    }

    /// For a sender of large bodies: all that `read` and its sources take from `Payload::outline`.
    fn outline(&self) -> Option<&'static Outline> {
        None
    }

    /// The answer to a call that is not even verified. Such a call starts and stores nothing.
    fn ignore(&self, _headers: &Headers, _body: &[u8]) -> Option<HttpResponse> {
        None
    }

    fn refuse(&self, cause: &RefusalCause) -> Problem {
        cause.problem()
    }

    /// Whether such a failed verification leaves a decision, once an hour.
    fn records_in_ledger(&self, _problem: &Problem) -> bool {
        false
    }

    fn verify(
        &self,
        call: &InboundCall,
        target: TargetEndpoint<'_>,
        secrets: &[Secret],
    ) -> Result<(), RefusalCause> {
        call.check_signature(target.catalog.scheme_of(target.endpoint), secrets)
    }

    /// Refuses a verified call before its body is looked at.
    fn admit(&self, _call: &InboundCall, _target: TargetEndpoint<'_>) -> Result<()> {
        Ok(())
    }

    /// Takes out of the body what must not be kept.
    fn redact(&self, payload: Payload, _target: TargetEndpoint<'_>) -> Payload {
        payload
    }

    /// Takes out of the headers what must not be kept, besides the credentials that every receiver hides.
    fn redact_headers(&self, headers: Headers, _target: TargetEndpoint<'_>) -> Headers {
        headers
    }

    fn read(
        &self,
        call: &InboundCall,
        payload: &Payload,
        target: TargetEndpoint<'_>,
    ) -> Result<ParsedDelivery>;

    fn answer(&self, verified: VerifiedCall<'_>) -> Result<HttpResponse>;
}

/// The endpoint that a call is for, and the catalog it was found in.
#[derive(Clone, Copy)]
pub struct TargetEndpoint<'a> {
    pub endpoint: &'a Endpoint,
    pub catalog: &'a Catalog,
}

/// A call that passed verification, and what became of it.
pub struct VerifiedCall<'a> {
    pub call: &'a InboundCall,
    pub target: TargetEndpoint<'a>,
    pub payload: Option<&'a Payload>,
    pub receipt: Result<Receipt>,
}

/// The handler of every receiver's route.
pub async fn receive(
    receiver: &'static dyn Receiver,
    engine: web::Data<Engine>,
    request: HttpRequest,
    stream: web::Payload,
) -> Result<HttpResponse> {
    let parameter = web::Path::<String>::extract(&request).await.map(web::Path::into_inner);
    let address = receiver.address(&request, parameter.unwrap_or_default())?;
    let app_state = &engine.app_state;
    let mut catalog = app_state.store.catalog(CATALOG_AGE).await?;
    if receiver.endpoints(&catalog, &address).is_empty() {
        catalog = app_state.store.catalog(Duration::ZERO).await?;
    }
    // Returns the endpoint, if this is its first such refusal of the hour.
    let count = |catalog: &Catalog, cause: RefusalCause| {
        let endpoint = receiver.endpoints(catalog, &address).first().map(|endpoint| endpoint.id.clone());
        endpoint.filter(|id| engine.refusals.count(id, cause, app_state.clock.now()))
    };

    let limit =
        receiver.endpoints(&catalog, &address).iter().map(|endpoint| endpoint.ingress.max_body_bytes).max();
    let body = body::read(&request, stream, limit.unwrap_or(receiver.kind().ingress().max_body_bytes)).await;
    if let Err(BodyError::Refused(cause)) = &body {
        count(&catalog, cause.clone());
    }
    let (body, headers, origin) = (body?, body::headers(&request), RemoteAddress::of(&request));
    if let Some(answer) = receiver.ignore(&headers, &body) {
        return Ok(answer);
    }
    let (now, app_state) = (app_state.clock.now(), app_state.clone());
    let call = Arc::new(InboundCall { address: address.clone(), headers, body, origin, now, app_state });

    let mut verified = verify(receiver, &catalog, &call).map(|target| target.endpoint.id.clone());
    if verified.is_err() {
        catalog = call.app_state.store.catalog(Duration::ZERO).await?;
        verified = verify(receiver, &catalog, &call).map(|target| target.endpoint.id.clone());
    }
    let id = match verified {
        Ok(id) => id,
        Err(cause) => {
            let problem = cause.as_ref().map_or_else(|| receiver.missing(), |cause| receiver.refuse(cause));
            let first_at = cause.and_then(|cause| count(&catalog, cause));
            engine.rates.take("unverified", UNVERIFIED_CALLS_PER_MINUTE, "calls that fail verification")?;
            if let Some(endpoint) = first_at.filter(|_| receiver.records_in_ledger(&problem)) {
                engine.record_unverified(endpoint, problem.clone()).await?;
            }
            return Err(problem);
        }
    };
    let target = TargetEndpoint { endpoint: catalog.endpoint(&id)?, catalog: &catalog };
    let per_minute = target.endpoint.ingress.rate_per_minute;
    if let Err(problem) = engine.rates.take(id.as_str(), per_minute, "calls") {
        engine.refusals.count(&id, RefusalCause::RateLimited { per_minute }, now);
        return receiver.answer(VerifiedCall { call: &call, target, payload: None, receipt: Err(problem) });
    }

    let plan = plan(receiver, &call, target)?;
    // The payload is kept here until the answer, so that the writer never pays for freeing a large body.
    let payload = plan.delivery.as_ref().and_then(|(_, payload)| payload.clone());
    let again = call.clone();
    let planner = Arc::new(move |catalog: &Catalog| match verify(receiver, catalog, &again) {
        Ok(target) => self::plan(receiver, &again, target),
        Err(cause) => Err(cause.map_or_else(|| receiver.missing(), |cause| receiver.refuse(&cause))),
    });
    let receipt = engine.submit(planner, plan).await;
    let is_from_git_host = matches!(receiver.kind(), EndpointKind::Repository | EndpointKind::App);
    if let Some(payload) = payload.as_ref().filter(|_| is_from_git_host && receipt.is_ok()) {
        super::git::record_identity(&engine, target, payload.clone()).await;
    }
    receiver.answer(VerifiedCall { call: &call, target, payload: payload.as_ref(), receipt })
}

/// The error has no cause if no endpoint is at the address.
fn verify<'a>(
    receiver: &dyn Receiver,
    catalog: &'a Catalog,
    call: &InboundCall,
) -> Result<TargetEndpoint<'a>, Option<RefusalCause>> {
    let mut refusal = None;
    for endpoint in receiver.endpoints(catalog, &call.address) {
        let (target, allowed) = (TargetEndpoint { endpoint, catalog }, &endpoint.ingress.allowed_networks);
        if !allowed.is_empty()
            && !call.origin.client(&trusted_proxies(catalog)).is_some_and(|client| allowed.contains(client))
        {
            refusal = Some(RefusalCause::AddressNotAllowed);
            continue;
        }
        let secrets =
            endpoint.secrets(&call.app_state.vault, call.now).map_err(|_| RefusalCause::SecretUnreadable)?;
        match receiver.verify(call, target, &secrets) {
            Ok(()) => return Ok(target),
            Err(cause) => refusal = Some(cause),
        }
    }
    Err(refusal)
}

/// From here on the caller is known, so even a refusal is logged with its body.
fn plan(receiver: &dyn Receiver, call: &InboundCall, target: TargetEndpoint<'_>) -> Result<Plan> {
    let TargetEndpoint { endpoint, catalog } = target;
    let payload = Payload::decode_in_outline(
        &call.headers,
        &call.body,
        endpoint.ingress.max_body_bytes,
        receiver.outline(),
    )
    .map(|payload| receiver.redact(payload, target));
    let parsed = receiver
        .admit(call, target)
        .and_then(|()| receiver.read(call, payload.as_ref().map_err(Problem::clone)?, target));
    let ParsedDelivery { place, name, content } = parsed.unwrap_or_else(|problem| ParsedDelivery {
        place: DeliveryTarget::of(endpoint),
        name: "Refused call".to_owned(),
        content: DeliveryContent::Refused(problem),
    });
    let token = (receiver.kind() == EndpointKind::TemplateWebhook).then_some(call.address.as_str());
    let headers = call
        .headers
        .without_credentials(endpoint.spec.as_ref().map(|spec| spec.scheme.header()), token.as_slice());
    let headers = receiver.redact_headers(headers, target);
    let cause = call.headers.get(chain::HEADER).and_then(|marker| call.app_state.vault.marked_run(marker));
    let (endpoint, payload) = (Some(endpoint.id.clone()), payload.ok());
    Plan::of(catalog, VerifiedDelivery { place, endpoint, name, headers, cause, payload, content }, call.now)
}
