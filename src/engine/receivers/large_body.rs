//! Reading a call's body. A large one is kept only if it fits the limit and its headers may yet prove it.

use super::intake::{InboundCall, Receiver, TargetEndpoint};
use crate::domain::refusal::RefusalCause;
use crate::domain::signature::EarlyProof;
use crate::engine::prelude::*;
use crate::web::body::{BodyError, FREE_BYTES, IncomingBody, RequestBody};

/// The most that is read of a body over its limit, to check its signature.
const MAX_CHECKED_BYTES: usize = 64 * 1024 * 1024;

/// What came of reading a body.
pub(super) enum BodyOutcome {
    Kept(RequestBody),
    /// `verified_by` is the endpoint whose secret the call proved, if it proved any.
    TooLarge {
        limit_bytes: usize,
        verified_by: Option<EndpointId>,
    },
    /// No body could have proven the call. There is no cause if no endpoint is at the address.
    Unverified(Option<RefusalCause>),
    Failed(BodyError),
}

fn size_limit(receiver: &dyn Receiver, catalog: &Catalog, call: &InboundCall) -> usize {
    let of_endpoint = |endpoint| TargetEndpoint { endpoint, catalog }.limits(call).max_body_bytes;
    let largest = receiver.endpoints(catalog, &call.address).into_iter().map(of_endpoint).max();
    let kind = receiver.kind();
    largest.unwrap_or_else(|| kind.limits_for_sender(kind.default_limits(), &call.headers).max_body_bytes)
}

/// `call` has no body yet.
pub(super) async fn read(
    receiver: &dyn Receiver,
    catalog: &Catalog,
    call: &InboundCall,
    mut body: IncomingBody,
) -> Result<BodyOutcome> {
    let keep =
        async |body: IncomingBody| body.keep().await.map_or_else(BodyOutcome::Failed, BodyOutcome::Kept);
    match body.receive(size_limit(receiver, catalog, call).min(FREE_BYTES)).await {
        Ok(()) => return Ok(keep(body).await),
        Err(BodyError::Refused(RefusalCause::BodyTooLarge { .. })) => {}
        Err(error) => return Ok(BodyOutcome::Failed(error)),
    }
    // A body that is let go cannot be looked at again, so this must not rest on a stale secret or limit.
    let catalog = call.app_state.store.catalog(Duration::ZERO).await?;
    let limit_bytes = size_limit(receiver, &catalog, call);
    let proofs = match early_proofs(receiver, &catalog, call) {
        Ok(proofs) => proofs,
        Err(cause) => {
            // A sender that is still writing would see a broken connection in place of the answer.
            body.skim(limit_bytes, |_| ()).await;
            return Ok(match body.is_over(limit_bytes) {
                true => BodyOutcome::TooLarge { limit_bytes, verified_by: None },
                false => BodyOutcome::Unverified(cause),
            });
        }
    };
    Ok(match body.receive(limit_bytes).await {
        Ok(()) => keep(body).await,
        Err(BodyError::Refused(RefusalCause::BodyTooLarge { .. })) => {
            BodyOutcome::TooLarge { limit_bytes, verified_by: proven(proofs, body).await }
        }
        Err(error) => BodyOutcome::Failed(error),
    })
}

/// The endpoints that the call may be for, each with what its headers prove. Fails if there is none.
fn early_proofs(
    receiver: &dyn Receiver,
    catalog: &Catalog,
    call: &InboundCall,
) -> Result<Vec<(EndpointId, EarlyProof)>, Option<RefusalCause>> {
    let (mut proofs, mut refusal) = (Vec::new(), None);
    for endpoint in receiver.endpoints(catalog, &call.address) {
        let target = TargetEndpoint { endpoint, catalog };
        match target.secrets_for(call).and_then(|secrets| receiver.early_proof(call, target, &secrets)) {
            Ok(proof) => proofs.push((endpoint.id.clone(), proof)),
            Err(cause) => refusal = Some(cause),
        }
    }
    if proofs.is_empty() { Err(refusal) } else { Ok(proofs) }
}

/// The endpoint whose secret an oversized call proves. The body is read only if a MAC needs it.
async fn proven(proofs: Vec<(EndpointId, EarlyProof)>, mut body: IncomingBody) -> Option<EndpointId> {
    let mut macs = Vec::new();
    for (endpoint, proof) in proofs {
        match proof {
            EarlyProof::Good => return Some(endpoint),
            EarlyProof::Macs(its) => macs.extend(its.into_iter().map(|mac| (endpoint.clone(), mac))),
            EarlyProof::Unknown => {}
        }
    }
    if macs.is_empty() {
        return None;
    }
    body.skim(MAX_CHECKED_BYTES, |chunk| macs.iter_mut().for_each(|(_, mac)| mac.update(chunk))).await?;
    macs.into_iter().find_map(|(endpoint, mac)| mac.matches().then_some(endpoint))
}
