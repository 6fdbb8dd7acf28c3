//! The rules for replaced secrets, which endpoints and callback endpoints share. A secret that was promised until a
//! time works until then, unless someone ends it.

use std::time::Duration;

use super::prelude::*;
use crate::store::models::PreviousSecret;

/// Each one is tried against every call, or signs every callback, so their number bounds that work.
const MAX_PREVIOUS_SECRETS: usize = 5;

/// A secret that has been replaced and still works.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "PreviousSecret")]
pub struct PreviousSecretView {
    pub id: String,
    /// When it stops working.
    pub until: Timestamp,
}

pub(super) fn views(secrets: &[PreviousSecret]) -> Vec<PreviousSecretView> {
    secrets.iter().map(|secret| PreviousSecretView { id: secret.id(), until: secret.until }).collect()
}

/// When the last of them stops working.
pub(super) fn last_end(secrets: &[PreviousSecret]) -> Option<Timestamp> {
    secrets.iter().map(|secret| secret.until).max()
}

/// The previous secrets after a rotation. The overlap is for the replaced secret only, and the others keep their ends.
pub(super) fn after_rotation(
    mut secrets: Vec<PreviousSecret>,
    replaced: Option<Vec<u8>>,
    overlap: Duration,
    now: Timestamp,
) -> Result<Vec<PreviousSecret>> {
    let Some(sealed) = replaced.filter(|_| !overlap.is_zero()) else { return Ok(secrets) };
    if secrets.len() >= MAX_PREVIOUS_SECRETS {
        let message = format!(
            "{MAX_PREVIOUS_SECRETS} old secrets still work, which is the most there can be; end one of them first, \
             or let the replaced secret stop at once"
        );
        return Err(Code::Conflict.at("overlapHours", message));
    }
    secrets.insert(0, PreviousSecret { sealed, until: now + overlap });
    Ok(secrets)
}

/// The previous secrets that are left when the one with this id is ended.
pub(super) fn without(mut secrets: Vec<PreviousSecret>, id: &str) -> Result<Vec<PreviousSecret>> {
    let ended = || Code::NotFound.because("There is no such old secret. It may have ended already.");
    secrets.remove(secrets.iter().position(|secret| secret.id() == id).ok_or_else(ended)?);
    Ok(secrets)
}
