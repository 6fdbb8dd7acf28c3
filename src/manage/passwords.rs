//! Password hashing. A hash takes 19 MB and tens of milliseconds, so few run at once and none on the writer's thread.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use tokio::sync::Semaphore;

use super::prelude::*;

const LENGTH: std::ops::RangeInclusive<usize> = 8..=256;
static HASHERS: Semaphore = Semaphore::const_new(2);

async fn on_hashing_thread<T: Send + 'static>(
    work: impl FnOnce() -> Option<T> + Send + 'static,
) -> Result<T> {
    let turn = HASHERS.acquire().await;
    let done = tokio::task::spawn_blocking(move || (work(), turn).0).await;
    done.ok().flatten().ok_or_else(|| Code::Internal.because("The password could not be hashed."))
}

pub async fn hash(field: &str, password: Secret) -> Result<String> {
    if !LENGTH.contains(&password.expose().chars().count()) {
        return Err(Code::InvalidRequest
            .at(field, format!("must be {} to {} characters", LENGTH.start(), LENGTH.end())));
    }
    on_hashing_thread(move || {
        Argon2::default().hash_password(password.expose().as_bytes()).ok().map(|hash| hash.to_string())
    })
    .await
}

/// Checks a password. With no hash it does the same work and says no, so timing does not tell which addresses have
/// accounts.
pub async fn verify(password: Secret, hash: Option<String>) -> Result<bool> {
    on_hashing_thread(move || {
        let (argon2, password) = (Argon2::default(), password.expose().as_bytes());
        match hash {
            Some(hash) => Some(argon2.verify_password(password, &PasswordHash::new(&hash).ok()?).is_ok()),
            None => argon2.hash_password(password).ok().map(|_| false),
        }
    })
    .await
}
