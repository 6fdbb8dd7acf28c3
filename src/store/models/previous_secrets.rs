//! The secrets that a rotation has replaced, each of which works until the time that it was promised.

use std::collections::BTreeMap;

use super::{CallbackEndpoint, Endpoint};
use crate::domain::secret::Secret;
use crate::domain::text::digest;
use crate::store::prelude::*;
use crate::store::vault::Vault;

/// The column for all previous secrets but the newest. A key is the secret's place in the list and its end in
/// microseconds, such as `0 1767225600000000`. An object of sealed values is what `rotate-key` can seal again.
pub type OlderSecrets = Option<Json<BTreeMap<String, Vec<u8>>>>;

/// A secret that has been replaced and still works.
pub struct PreviousSecret {
    pub sealed: Vec<u8>,
    pub until: Timestamp,
}

impl PreviousSecret {
    /// It is made from the ciphertext, so it says nothing about the secret.
    pub fn id(&self) -> String {
        digest(&self.sealed).chars().take(16).collect()
    }
}

macro_rules! with_previous_secrets {
    ($($model:ident),+) => {$(
        impl $model {
            /// The replaced secrets that still work, starting with the one that was replaced last.
            pub fn previous_secrets(&self, now: Timestamp) -> Vec<PreviousSecret> {
                let newest = self.previous_secret.as_ref().zip(self.previous_until);
                let older = self.older_secrets.iter().flat_map(|older| older.iter());
                let older = older.filter_map(|(key, sealed)| Some((sealed, end_in(key)?)));
                let working = newest.into_iter().chain(older).filter(|(_, until)| now < *until);
                working.map(|(sealed, until)| PreviousSecret { sealed: sealed.clone(), until }).collect()
            }

            pub fn set_previous_secrets(&mut self, secrets: Vec<PreviousSecret>) {
                let mut secrets = secrets.into_iter().map(|secret| (secret.sealed, secret.until));
                (self.previous_secret, self.previous_until) = secrets.next().unzip();
                let keyed = |(place, (sealed, until)): (usize, (Vec<u8>, Timestamp))| {
                    (format!("{place} {}", until.micros()), sealed)
                };
                let older = BTreeMap::from_iter(secrets.enumerate().map(keyed));
                self.older_secrets = (!older.is_empty()).then_some(Json(older));
            }

            /// One that was sealed with a lost master key is left out, so that setting a new secret mends the row.
            pub(super) fn open_previous_secrets(&self, vault: &Vault, now: Timestamp) -> Vec<Secret> {
                let open = |secret: &PreviousSecret| vault.unseal(self.id.as_str(), &secret.sealed).ok();
                self.previous_secrets(now).iter().filter_map(open).collect()
            }
        }
    )+};
}

with_previous_secrets!(Endpoint, CallbackEndpoint);

fn end_in(key: &str) -> Option<Timestamp> {
    key.split_once(' ')?.1.parse().ok().map(Timestamp::from_micros)
}
