//! Answering a sender's check of an event endpoint's URL. It starts nothing, and leaves a line in the delivery log.

use actix_web::HttpResponse;
use actix_web::http::header::{self, ContentType};
use serde_json::json;

use super::intake::{InboundCall, TargetEndpoint};
use crate::domain::admission::Admission;
use crate::domain::audit::{AuditAction, AuditDetail, AuditKind};
use crate::domain::events::{Challenge, ChallengeAnswer};
use crate::domain::headers::Headers;
use crate::domain::refusal::RefusalCause;
use crate::domain::secret::Secret;
use crate::domain::signature::{Scheme, SignatureError};
use crate::engine::DeliveryTarget;
use crate::engine::plan::{DeliveryContent, Plan, VerifiedDelivery};
use crate::engine::prelude::*;
use crate::store::Json;
use crate::store::ledger::audit::AuditEntry;
use crate::store::models::Endpoint;

/// Some challenges need no proof, so only this many of an endpoint's are logged. The rest are only answered.
const LOGGED_PER_MINUTE: u32 = 10;

/// The answer to the call, if it is a challenge. An endpoint that is off answers too, or its sender would give it up.
pub(super) async fn answer(
    engine: &Engine,
    call: &InboundCall,
    endpoint: &Endpoint,
) -> Result<Option<HttpResponse>> {
    let challenge =
        endpoint.spec.as_deref().and_then(|spec| spec.challenge(&call.signed(&call.url()), &call.query));
    let Some(challenge) = challenge else { return Ok(None) };
    // A challenge often comes a moment after its secret was saved.
    let catalog = engine.catalog().await?;
    let target = TargetEndpoint { endpoint: catalog.endpoint(&endpoint.id)?, catalog: &catalog };
    let refuse = |cause: RefusalCause| {
        engine.refusals.count(&endpoint.id, cause.clone(), call.now);
        cause.problem()
    };
    let (scheme, secrets) = (catalog.scheme_of(target.endpoint), target.secrets_for(call).map_err(refuse)?);
    let is_known = |offered: &Secret| secrets.iter().any(|secret| secret.is(offered.expose()));
    let mut proven = None;
    let admission = match &challenge {
        Challenge::Subscription { verify_token, .. } => {
            let is_in_url =
                scheme == Scheme::UrlSecret && call.check_signature(scheme.clone(), &secrets).is_ok();
            let expected = call.app_state.vault.verify_token(&endpoint.id);
            if !(is_in_url || is_known(verify_token) || verify_token.is(&expected)) {
                return Err(refuse(RefusalCause::VerifyTokenMismatch));
            }
            Admission::Secret
        }
        // Its first answer may have been lost.
        Challenge::Asana { key } if is_known(key) => Admission::Secret,
        Challenge::Asana { key } => {
            if !target.endpoint.awaits_handshake(call.now)
                || !keep_key(call, &endpoint.id, &scheme, key).await?
            {
                return Err(refuse(RefusalCause::HandshakeUnexpected));
            }
            Admission::UrlCheck
        }
        _ if challenge.needs_no_proof(&scheme) => Admission::UrlCheck,
        _ => {
            call.check_signature(scheme.clone(), &secrets).map_err(refuse)?;
            // While a rotation overlaps, the answer must be made with the secret that the sender still has.
            let proves = |secret: &&Secret| {
                call.check_signature(scheme.clone(), std::slice::from_ref(*secret)).is_ok()
            };
            proven = secrets.iter().find(proves);
            Admission::by(&scheme)
        }
    };
    let title = challenge.title();
    let unanswerable =
        || refuse(RefusalCause::BadSignature { scheme: scheme.clone(), fault: SignatureError::Malformed });
    let answer = challenge.answer(proven).ok_or_else(unanswerable)?;
    if engine.rates.take(&format!("challenge {}", endpoint.id), LOGGED_PER_MINUTE, "checks").is_ok()
        && let Err(problem) = log(engine, endpoint.id.clone(), title, admission, call.now).await
    {
        tracing::warn!(%problem, "could not log a sender's check of an endpoint");
    }
    Ok(Some(response(answer)))
}

/// An echo is a stranger's text on the dashboard's origin, so a browser must never take it for a page or a script.
fn response(answer: ChallengeAnswer) -> HttpResponse {
    let mut response = HttpResponse::Ok();
    response.insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"));
    response.insert_header((header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox"));
    response.insert_header((header::CACHE_CONTROL, "no-store"));
    match answer {
        ChallengeAnswer::Text(text) => response.content_type(ContentType::plaintext()).body(text),
        ChallengeAnswer::Json(json) => response.json(json),
        ChallengeAnswer::Headers(headers) => {
            for header in headers {
                response.insert_header(header);
            }
            response.finish()
        }
        ChallengeAnswer::NoContent => super::acknowledgements::no_content(),
    }
}

/// Nothing of the call itself is kept, since it may hold a key or a stranger's text.
async fn log(
    engine: &Engine,
    id: EndpointId,
    title: &'static str,
    admission: Admission,
    now: Timestamp,
) -> Result<()> {
    let planner = move |catalog: &Catalog| -> Result<Plan> {
        let arrival = VerifiedDelivery {
            place: DeliveryTarget::of(catalog.endpoint(&id)?),
            endpoint: Some(id.clone()),
            name: title.to_owned(),
            headers: Headers::default(),
            cause: None,
            payload: None,
            content: DeliveryContent::Ignored(format!(
                "{title} was answered. It is no event, and starts nothing."
            )),
        };
        let mut plan = Plan::of(catalog, arrival, now)?;
        if let Some((delivery, _)) = &mut plan.delivery {
            delivery.admission = Some(admission);
        }
        Ok(plan)
    };
    engine.plan_and_submit(Arc::new(planner)).await.map(drop)
}

/// Makes the sender's key the endpoint's secret, and ends the wait for it. Returns false if nobody waits for one.
async fn keep_key(call: &InboundCall, id: &EndpointId, scheme: &Scheme, key: &Secret) -> Result<bool> {
    let sealed = call.app_state.vault.seal(id.as_str(), &scheme.accept_secret(key)?)?;
    let (id, now) = (id.clone(), call.now);
    let keep = move |conn: &mut Conn, catalog: &Catalog| -> Result<bool> {
        let endpoint = catalog.endpoint(&id)?;
        if !endpoint.awaits_handshake(now) {
            return Ok(false);
        }
        Endpoint { secret: Some(sealed), handshake_until: None, ..endpoint.clone() }.save(conn)?;
        let before = json!({ "handshakeUntil": endpoint.handshake_until });
        let entry = AuditEntry {
            id: AuditId::new(now),
            actor: "Asana's handshake".to_owned(),
            action: AuditAction::ReplaceSecret,
            entity: AuditKind::Endpoint,
            entity_id: id.to_string(),
            name: endpoint.name.clone(),
            detail: Json(AuditDetail::between(&before, &json!({ "handshakeUntil": null }))),
            created_at: now,
        };
        entry.insert(conn)?;
        Ok(true)
    };
    call.app_state.store.configure(keep).await
}
