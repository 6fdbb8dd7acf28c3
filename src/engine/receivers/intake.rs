//! What every receiver does, in order: size, address, proof, rate, and only then decoding.

use actix_web::http::Method;
use actix_web::{FromRequest, HttpRequest, HttpResponse, web};
use async_trait::async_trait;

use super::closed::{self, Closure};
use super::large_body::{self, BodyOutcome};
use super::responding::{self, ReturnPath};
use super::{answers, checks, recurrence};
use crate::domain::admission::Admission;
use crate::domain::chain;
use crate::domain::events::{CallLimits, Resends};
use crate::domain::headers::Headers;
use crate::domain::outline::Outline;
use crate::domain::query::Query;
use crate::domain::refusal::{Excess, RefusalCause};
use crate::domain::secret::Secret;
use crate::domain::signature::{EarlyProof, Scheme, SignedCall};
use crate::domain::text::digest;
use crate::engine::plan::{DeliveryContent, Plan, VerifiedDelivery};
use crate::engine::prelude::*;
use crate::engine::{DeliveryTarget, Receipt};
use crate::policy::settings::trusted_proxies;
use crate::store::models::{Endpoint, EndpointKind};
use crate::web::address::RemoteAddress;
use crate::web::body::{self, BodyError, IncomingBody, RequestBody};

/// Calls that fail verification, across all endpoints. Signed calls never count, so strangers cannot lock them out.
const UNVERIFIED_CALLS_PER_MINUTE: u32 = 600;
/// A stale catalog can only cost a second look: refusals are checked again, and so is every commit.
const CATALOG_AGE: Duration = Duration::from_secs(1);

/// A call to a receiver's route.
pub struct InboundCall {
    /// The part of the URL that names the endpoint.
    pub address: String,
    pub method: Method,
    /// The path as it was sent, without the public URL's own path.
    pub path: String,
    pub query: Query,
    /// For a GET that carries an event: its query, without the endpoint's secret.
    pub query_event: Option<Query>,
    pub headers: Headers,
    /// Empty until it has been read, which is after `Receiver::early_proof`.
    pub body: RequestBody,
    pub origin: RemoteAddress,
    pub now: Timestamp,
    pub app_state: Arc<AppState>,
}

impl InboundCall {
    pub fn digest(&self) -> String {
        self.carried_event().map_or_else(|| digest(&*self.body), |query| digest(query.raw()))
    }

    /// The query that stands in for the body, if one does.
    fn carried_event(&self) -> Option<&Query> {
        self.query_event.as_ref().filter(|_| self.body.is_empty())
    }

    /// The body as its declared type says, or the event that a GET carries in place of one.
    pub fn decode(&self, limit: usize, outline: Option<&Outline>) -> Result<Payload> {
        match self.carried_event() {
            Some(query) => Payload::of_query(query, limit),
            None => Payload::decode_in_outline(&self.headers, &self.body, limit, outline),
        }
    }

    /// The URL that the sender called, as far as the server's public URL says.
    pub fn url(&self) -> String {
        let mark = if self.query.raw().is_empty() { "" } else { "?" };
        self.app_state.url(format_args!("{}{mark}{}", self.path, self.query.raw()))
    }

    pub fn signed<'a>(&'a self, url: &'a str) -> SignedCall<'a> {
        SignedCall { method: self.method.as_str(), url, headers: &self.headers, body: &self.body }
    }

    pub fn check_signature(&self, scheme: Scheme, secrets: &[Secret]) -> Result<(), RefusalCause> {
        let verified = scheme.verify(secrets, &self.signed(&self.url()), self.now);
        verified.map_err(|fault| RefusalCause::BadSignature { scheme, fault })
    }

    pub fn early_proof(&self, scheme: Scheme, secrets: &[Secret]) -> Result<EarlyProof, RefusalCause> {
        let proof = scheme.early_proof(secrets, &self.signed(&self.url()), self.now);
        proof.map_err(|fault| RefusalCause::BadSignature { scheme, fault })
    }
}

/// What a receiver made of a verified call: where it arrived, the sender's name for it, and its events.
pub struct ParsedDelivery {
    pub place: DeliveryTarget,
    pub name: String,
    pub content: DeliveryContent,
}

/// Whether a call that may be a handshake has passed `Receiver::verify`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HandshakeStage {
    /// Any method. The body has been read, unless the call is a check. The caller's address has not been looked at.
    Unverified,
    Verified,
}

/// What differs between the routes that senders post to.
#[async_trait(?Send)]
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

    /// The answer to a sender's challenge, which starts nothing. It is asked for at each stage.
    async fn handshake(
        &self,
        _engine: &Engine,
        _call: &InboundCall,
        _target: TargetEndpoint<'_>,
        _stage: HandshakeStage,
    ) -> Result<Option<HttpResponse>> {
        Ok(None)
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

    /// As much of `verify` as can be done before the body is read. It fails only where `verify` would.
    fn early_proof(
        &self,
        call: &InboundCall,
        target: TargetEndpoint<'_>,
        secrets: &[Secret],
    ) -> Result<EarlyProof, RefusalCause> {
        call.early_proof(target.catalog.scheme_of(target.endpoint), secrets)
    }

    /// How a call that has passed `verify` proved itself.
    fn admission(&self, _call: &InboundCall, target: TargetEndpoint<'_>) -> Admission {
        Admission::by(&target.catalog.scheme_of(target.endpoint))
    }

    /// Why the endpoint starts nothing now. A verified call is still logged with its events, for a replay.
    fn closure(&self, _target: TargetEndpoint<'_>, _place: &DeliveryTarget) -> Option<Closure> {
        None
    }

    /// Whether every call is answered as if no endpoint were at the address.
    fn is_hidden(&self, _target: TargetEndpoint<'_>) -> bool {
        false
    }

    fn decode(&self, call: &InboundCall, target: TargetEndpoint<'_>) -> Result<Payload> {
        call.decode(target.limits(call).max_body_bytes, self.outline())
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

impl TargetEndpoint<'_> {
    pub fn limits(self, call: &InboundCall) -> CallLimits {
        self.endpoint.limits_for(self.catalog.paired_source(self.endpoint), &call.headers)
    }

    /// The secrets that the call may prove itself with, if its address is allowed.
    pub fn secrets_for(self, call: &InboundCall) -> Result<Vec<Secret>, RefusalCause> {
        let allowed = &self.endpoint.ingress.allowed_networks;
        let client = || call.origin.client(&trusted_proxies(self.catalog));
        if !allowed.is_empty() && !client().is_some_and(|client| allowed.contains(client)) {
            return Err(RefusalCause::AddressNotAllowed);
        }
        self.endpoint.secrets(&call.app_state.vault, call.now).map_err(|_| RefusalCause::SecretUnreadable)
    }

    /// Whether the sender gives up on a 429 but tries again after a 503.
    fn resends_only_after_server_errors(self, call: &InboundCall) -> bool {
        let by_endpoint = self.endpoint.spec.as_deref().map(|spec| spec.resends());
        [by_endpoint, Some(Resends::of_call(&call.headers))].contains(&Some(Resends::AfterServerErrors))
    }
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
    let (catalog, call) = arrive(receiver, &engine, &request).await?;
    take_in(receiver, &engine, catalog, call, IncomingBody::new(&request, stream)).await
}

/// Returns the call without its body, and a catalog that has its endpoint if there is one.
pub async fn arrive(
    receiver: &dyn Receiver,
    engine: &Engine,
    request: &HttpRequest,
) -> Result<(Arc<Catalog>, InboundCall)> {
    let parameter = web::Path::<String>::extract(request).await.map(web::Path::into_inner);
    let address = receiver.address(request, parameter.unwrap_or_default())?;
    let app_state = &engine.app_state;
    let mut catalog = app_state.store.catalog(CATALOG_AGE).await?;
    if receiver.endpoints(&catalog, &address).is_empty() {
        catalog = app_state.store.catalog(Duration::ZERO).await?;
    }
    let call = InboundCall {
        address,
        method: request.method().clone(),
        path: request.path().to_owned(),
        query: Query::parse(request.query_string()),
        query_event: None,
        headers: body::headers(request),
        body: RequestBody::default(),
        origin: RemoteAddress::of(request),
        now: app_state.clock.now(),
        app_state: app_state.clone(),
    };
    Ok((catalog, call))
}

/// Reads the call's body, verifies it and takes it.
pub async fn take_in(
    receiver: &'static dyn Receiver,
    engine: &Engine,
    mut catalog: Arc<Catalog>,
    mut call: InboundCall,
    body: IncomingBody,
) -> Result<HttpResponse> {
    let app_state = &engine.app_state;
    let body = large_body::read(receiver, &catalog, &call, body).await?;
    // Reading a large body may have brought newer limits.
    (catalog, call.now) = (app_state.store.catalog(CATALOG_AGE).await?, app_state.clock.now());
    let early_refusal = match body {
        BodyOutcome::Kept(body) => {
            call.body = body;
            None
        }
        BodyOutcome::Unverified(cause) => Some(cause),
        BodyOutcome::TooLarge { limit_bytes, verified_by: Some(id) } => {
            let problem = refuse_oversized(engine, engine.catalog().await?.endpoint(&id)?, limit_bytes);
            return Err(closed::disguise(receiver, &catalog, &call).unwrap_or(problem));
        }
        BodyOutcome::TooLarge { limit_bytes, verified_by: None } => {
            let cause = RefusalCause::BodyTooLarge { limit_bytes };
            count_refusal(receiver, engine, &catalog, &call, cause.clone());
            return Err(closed::disguise(receiver, &catalog, &call).unwrap_or_else(|| cause.problem()));
        }
        BodyOutcome::Failed(error) => {
            if let BodyError::Refused(cause) = &error {
                count_refusal(receiver, engine, &catalog, &call, cause.clone());
            }
            return Err(error.into());
        }
    };
    if let Some(answer) = receiver.ignore(&call.headers, &call.body) {
        return Ok(answer);
    }
    if let Some(answer) = checks::open_handshake(receiver, engine, &catalog, &call).await? {
        return Ok(answer);
    }

    let find = |catalog: &Catalog| verify(receiver, catalog, &call).map(|target| target.endpoint.id.clone());
    let mut verified = early_refusal.clone().map_or_else(|| find(&catalog), Err);
    if verified.is_err() && early_refusal.is_none() {
        catalog = engine.catalog().await?;
        verified = find(&catalog);
    }
    match verified {
        Ok(id) => {
            let target = TargetEndpoint { endpoint: catalog.endpoint(&id)?, catalog: &catalog };
            if let Some(answer) = receiver.handshake(engine, &call, target, HandshakeStage::Verified).await? {
                return Ok(answer);
            }
            let taken = take(receiver, engine, Arc::new(call), target).await;
            let is_limit =
                |problem: &Problem| matches!(problem.code, Code::RateLimited | Code::PayloadTooLarge);
            taken.map_err(|problem| {
                if is_limit(&problem) && receiver.is_hidden(target) { receiver.missing() } else { problem }
            })
        }
        Err(cause) => {
            let problem = cause.as_ref().map_or_else(|| receiver.missing(), |cause| receiver.refuse(cause));
            let problem = closed::disguise(receiver, &catalog, &call).unwrap_or(problem);
            let first_at = cause.and_then(|cause| count_refusal(receiver, engine, &catalog, &call, cause));
            engine.rates.take("unverified", UNVERIFIED_CALLS_PER_MINUTE, "calls that fail verification")?;
            if let Some(endpoint) = first_at.filter(|_| receiver.records_in_ledger(&problem)) {
                engine.record_unverified(endpoint, problem.clone()).await?;
            }
            Err(problem)
        }
    }
}

/// Counts a call that was not verified. Returns the endpoint, if this is its first such refusal of the hour.
fn count_refusal(
    receiver: &dyn Receiver,
    engine: &Engine,
    catalog: &Catalog,
    call: &InboundCall,
    cause: RefusalCause,
) -> Option<EndpointId> {
    let endpoint = receiver.endpoints(catalog, &call.address).first().map(|endpoint| endpoint.id.clone());
    endpoint.filter(|id| engine.refusals.count(id, cause, call.now))
}

/// Counts a verified call that is too large, and returns its answer.
fn refuse_oversized(engine: &Engine, endpoint: &Endpoint, limit_bytes: usize) -> Problem {
    let cause = RefusalCause::BodyTooLarge { limit_bytes };
    engine.refusals.count(&endpoint.id, cause.clone(), engine.app_state.clock.now());
    engine.refused_calls.count(endpoint, Excess::Size { limit_bytes });
    cause.problem()
}

/// Holds a verified call to its limits, stores it, and answers it.
async fn take(
    receiver: &'static dyn Receiver,
    engine: &Engine,
    call: Arc<InboundCall>,
    target: TargetEndpoint<'_>,
) -> Result<HttpResponse> {
    let endpoint = target.endpoint;
    let CallLimits { rate_per_minute: per_minute, max_body_bytes: limit_bytes } = target.limits(&call);
    // Several endpoints can share an address, where the body was read up to the largest of their limits.
    if call.body.len() > limit_bytes {
        return Err(refuse_oversized(engine, endpoint, limit_bytes));
    }
    if let Err(problem) = engine.rates.take(endpoint.id.as_str(), per_minute, "calls") {
        engine.refusals.count(&endpoint.id, RefusalCause::RateLimited { per_minute }, call.now);
        engine.refused_calls.count(endpoint, Excess::Rate { per_minute });
        return receiver.answer(VerifiedCall { call: &call, target, payload: None, receipt: Err(problem) });
    }

    let mut plan = plan(receiver, &call, target, None)?;
    let taken_back = recurrence::taken_back(&call, &plan).await?;
    if taken_back.is_some() {
        plan = self::plan(receiver, &call, target, taken_back)?;
    }
    // The payload is kept here until the answer, so that the writer never pays for freeing a large body.
    let payload = plan.delivery.as_ref().and_then(|(_, payload)| payload.clone());
    let again = call.clone();
    let planner = Arc::new(move |catalog: &Catalog| match verify(receiver, catalog, &again) {
        Ok(target) => self::plan(receiver, &again, target, taken_back),
        Err(cause) => Err(cause.map_or_else(|| receiver.missing(), |cause| receiver.refuse(&cause))),
    });
    let mut receipt = engine.submit(planner, plan).await;
    let excess = match (receipt.as_ref().err().map(|problem| problem.code), &payload, &endpoint.spec) {
        (Some(Code::PayloadTooLarge), ..) => Some(Excess::Size { limit_bytes }),
        (Some(Code::InvalidEvent), Some(payload), Some(spec)) => {
            spec.exceeded_capacity(payload.json()).map(|most| Excess::Events { most })
        }
        _ => None,
    };
    if let Some(excess) = excess {
        engine.refused_calls.count(endpoint, excess);
    }
    let is_from_git_host = matches!(receiver.kind(), EndpointKind::Repository | EndpointKind::App);
    if let Some(payload) = payload.as_ref().filter(|_| is_from_git_host && receipt.is_ok()) {
        super::git::follow(engine, target, &call.headers, payload).await?;
    }
    if let Ok(receipt) = &receipt
        && target.resends_only_after_server_errors(&call)
        && let Some(problem) = answers::quota_problem(receipt)
    {
        return Err(Problem { code: Code::Unavailable, ..problem });
    }
    let awaited = receipt.as_mut().ok().and_then(|receipt| receipt.awaited.take());
    let usual = receiver.answer(VerifiedCall { call: &call, target, payload: payload.as_ref(), receipt });
    let usual = usual.map(|usual| responding::acknowledge_command(usual, payload.as_ref(), target));
    let Some(awaited) = awaited else { return usual };
    // A caller that waits holds none of the memory for bodies.
    drop((call, payload));
    responding::answer(engine, endpoint, awaited, usual).await
}

/// The error has no cause if no endpoint is at the address.
fn verify<'a>(
    receiver: &dyn Receiver,
    catalog: &'a Catalog,
    call: &InboundCall,
) -> Result<TargetEndpoint<'a>, Option<RefusalCause>> {
    let mut refusal = None;
    for endpoint in receiver.endpoints(catalog, &call.address) {
        let target = TargetEndpoint { endpoint, catalog };
        match target.secrets_for(call).and_then(|secrets| receiver.verify(call, target, &secrets)) {
            Ok(()) => return Ok(target),
            Err(RefusalCause::SecretUnreadable) => return Err(Some(RefusalCause::SecretUnreadable)),
            Err(cause) => refusal = Some(cause),
        }
    }
    Err(refusal)
}

/// From here on the caller is known, so even a refusal is logged with its body.
fn plan(
    receiver: &dyn Receiver,
    call: &InboundCall,
    target: TargetEndpoint<'_>,
    taken_back: Option<Duration>,
) -> Result<Plan> {
    let TargetEndpoint { endpoint, catalog } = target;
    let mut payload = receiver.decode(call, target).map(|payload| receiver.redact(payload, target));
    let return_path = ReturnPath::take_from(&mut payload, call, target)?;
    let parsed =
        payload.as_ref().map_err(Problem::clone).and_then(|payload| receiver.read(call, payload, target));
    let ParsedDelivery { place, name, mut content } = parsed.unwrap_or_else(|problem| ParsedDelivery {
        place: DeliveryTarget::of(endpoint),
        name: "Refused call".to_owned(),
        content: DeliveryContent::Refused(problem),
    });
    if let Some(ago) = taken_back {
        recurrence::mark(&mut content, ago);
    }
    let (headers, query) = super::head::keep(receiver, call, target, &mut content);
    let cause = call.headers.get(chain::HEADER).and_then(|marker| call.app_state.vault.marked_run(marker));
    let (endpoint, payload) = (Some(endpoint.id.clone()), payload.ok());
    let closure = receiver.closure(target, &place);
    let arrival = VerifiedDelivery { place, endpoint, name, headers, cause, payload, content };
    let mut plan = Plan::of(catalog, arrival, call.now)?;
    if let Some((delivery, _)) = &mut plan.delivery {
        delivery.admission = Some(receiver.admission(call, target));
    }
    if let Some(kept) = plan.recording.as_mut().filter(|kept| kept.has_body) {
        kept.query = query.map(|query| query.raw().to_owned());
    }
    if let Some(closure) = closure {
        closure.apply(&mut plan);
    }
    plan.caller = return_path.caller(&plan, call, target)?;
    Ok(plan)
}
