//! What happens around every request: an id, a count and a line in the log.

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix_web::dev::{Service, ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::http::header::{HeaderName, HeaderValue};
use tracing::{Instrument, Level};

use crate::clients::metrics::Metrics;
use crate::domain::problem::Problem;
use crate::domain::route_group::RouteGroup;

const ID: HeaderName = HeaderName::from_static("x-request-id");
const MAX_ID_BYTES: usize = 64;

/// A proxy's or a sender's own id is kept, if it is a short plain word.
fn id_of(request: &ServiceRequest) -> HeaderValue {
    let is_plain = |id: &&HeaderValue| {
        (1..=MAX_ID_BYTES).contains(&id.len())
            && id.as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte))
    };
    request.headers().get(ID).filter(is_plain).cloned().unwrap_or_else(|| {
        HeaderValue::try_from(format!("{:032x}", rand::random::<u128>())).expect("hex fits a header")
    })
}

/// For `wrap_fn`, outside all other middleware.
pub fn observe<S, B>(
    metrics: Arc<Metrics>,
    request: ServiceRequest,
    service: &S,
) -> impl Future<Output = actix_web::Result<ServiceResponse<B>>> + use<S, B>
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = actix_web::Error>,
{
    let (began, id) = (Instant::now(), id_of(&request));
    // At the highest level, so that whatever is logged meanwhile names the request.
    let span = tracing::error_span!("request", request_id = id.to_str().unwrap_or_default());
    let answering = service.call(request).instrument(span);
    async move {
        let mut response = answering.await?;
        let (surface, took) = (RouteGroup::of(response.request().match_info().as_str()), began.elapsed());
        metrics.answered(surface, response.status(), took);
        log(&response, surface, &id, took);
        response.headers_mut().insert(ID, id);
        Ok(response)
    }
}

/// The route's pattern stands for the address: a path or a query can hold a credential, and so can a mistyped one.
fn log<B>(response: &ServiceResponse<B>, surface: RouteGroup, id: &HeaderValue, took: Duration) {
    let (request, status) = (response.request(), response.status());
    let problem = response.response().error().and_then(actix_web::Error::as_error::<Problem>);
    macro_rules! log_at {
        ($level:expr) => {
            tracing::event!(
                $level,
                request_id = id.to_str().unwrap_or_default(),
                method = request.method().as_str(),
                route = request.match_pattern(),
                status = status.as_u16(),
                code = problem.map(|problem| problem.code.as_str()),
                milliseconds = took.as_micros() as f64 / 1000.0,
                peer = request.peer_addr().map(|peer| tracing::field::display(peer.ip())),
                "answered a request"
            )
        };
    }
    let is_change = matches!(surface, RouteGroup::Api | RouteGroup::Page) && !request.method().is_safe();
    if status.is_server_error() {
        log_at!(Level::WARN);
    } else if status != StatusCode::TOO_MANY_REQUESTS && (is_change || status.is_client_error()) {
        log_at!(Level::INFO);
    } else {
        log_at!(Level::DEBUG);
    }
}
