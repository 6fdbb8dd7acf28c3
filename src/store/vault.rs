//! The master key, and secrets sealed under it with AES-256-GCM.

use std::path::Path;

use aes_gcm::aead::{Aead, KeyInit, Payload};
use aes_gcm::{Aes256Gcm, Nonce};
use anyhow::ensure;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, Mac};
use serde_json::{Value, json};
use sha2::Sha512;

use super::key_file::KeyFile;
use crate::domain::hook_secrets::{HookSecrets, SEALED};
use crate::domain::ids::{EndpointId, RunId};
use crate::domain::problem::{Code, Result};
use crate::domain::secret::Secret;

const MIN_KEY_CHARS: usize = 32;
const NONCE_BYTES: usize = 12;

/// Encrypts and decrypts secrets with the master key.
#[derive(Clone)]
pub struct Vault {
    cipher: Aes256Gcm,
    cookie_key: [u8; 64],
    cause_mac: Hmac<Sha512>,
}

impl Vault {
    /// Uses the given key, else the key file in the data directory, which is made on first use.
    pub fn open(data_dir: &Path, given: Option<Secret>) -> anyhow::Result<Self> {
        Self::with_key(&given.map_or_else(|| KeyFile { data_dir }.current_or_new(), Ok)?)
    }

    pub fn with_key(master: &Secret) -> anyhow::Result<Self> {
        let master = master.expose().trim();
        ensure!(
            master.len() >= MIN_KEY_CHARS,
            "the master key must be at least {MIN_KEY_CHARS} random characters"
        );
        let derive = |purpose: &str| {
            Hmac::<Sha512>::new_from_slice(master.as_bytes())
                .map(|mac| mac.chain_update(purpose).finalize().into_bytes())
        };
        Ok(Self {
            cipher: Aes256Gcm::new_from_slice(&derive("secrets")?[..32])?,
            cookie_key: derive("cookies")?.into(),
            cause_mac: Hmac::new_from_slice(&derive("causes")?)?,
        })
    }

    pub fn cookie_key(&self) -> &[u8; 64] {
        &self.cookie_key
    }

    /// What a run's calls and mail carry, to say that they are its doing.
    pub fn cause_marker(&self, run: &RunId) -> String {
        let tag = self.cause_mac.clone().chain_update(run.as_str()).finalize().into_bytes();
        format!("{run}.{}", hex::encode(&tag[..16]))
    }

    /// The run that a marker names, if this server made the marker.
    pub fn marked_run(&self, marker: &str) -> Option<RunId> {
        let run = marker.split_once('.')?.0.parse().ok()?;
        Secret::new(self.cause_marker(&run)).is(marker.trim()).then_some(run)
    }

    /// What a person gives Meta, to be shown again in its check of the endpoint's URL. It outlasts the endpoint's secret.
    pub fn verify_token(&self, endpoint: &EndpointId) -> String {
        let mac = self.cause_mac.clone().chain_update("verify token ").chain_update(endpoint.as_str());
        hex::encode(&mac.finalize().into_bytes()[..16])
    }

    /// `holder` is the id of the row that keeps the result, which then opens for that row only. A column that
    /// keeps one belongs in `SEALED_COLUMNS`.
    pub fn seal(&self, holder: &str, secret: &Secret) -> Result<Vec<u8>> {
        self.seal_bytes(holder, secret.expose().as_bytes())
    }

    pub fn unseal(&self, holder: &str, sealed: &[u8]) -> Result<Secret> {
        self.unseal_bytes(holder, sealed).map(|bytes| Secret::new(String::from_utf8_lossy(&bytes)))
    }

    pub(super) fn seal_bytes(&self, holder: &str, msg: &[u8]) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let sealed = self.cipher.encrypt(&nonce.into(), Payload { msg, aad: holder.as_bytes() });
        Ok([&nonce[..], &sealed.map_err(|_| Code::Internal.because("The secret could not be sealed."))?]
            .concat())
    }

    pub(super) fn unseal_bytes(&self, holder: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        let opened = sealed.split_first_chunk::<NONCE_BYTES>().and_then(|(nonce, msg)| {
            self.cipher.decrypt(&Nonce::from(*nonce), Payload { msg, aad: holder.as_bytes() }).ok()
        });
        opened.ok_or_else(|| Code::Unavailable.because("A stored secret was sealed with another master key."))
    }

    /// Adds the credentials of a hook's call to its payload, sealed for its endpoint.
    pub fn seal_into(&self, payload: &mut Value, endpoint: &EndpointId, secrets: &HookSecrets) -> Result<()> {
        if !secrets.is_empty() {
            let sealed = self.seal(endpoint.as_str(), &Secret::new(json!(secrets).to_string()))?;
            payload[SEALED] = STANDARD.encode(sealed).into();
        }
        Ok(())
    }

    /// Opens what `seal_into` added to a payload that arrived at this endpoint.
    pub fn unseal_from(&self, payload: &Value, endpoint: &EndpointId) -> Option<HookSecrets> {
        let sealed = STANDARD.decode(payload[SEALED].as_str()?).ok()?;
        serde_json::from_str(self.unseal(endpoint.as_str(), &sealed).ok()?.expose()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_opens_only_with_its_key_and_for_its_holder() {
        let dir = tempfile::tempdir().unwrap();
        let sealed = Vault::open(dir.path(), None).unwrap().seal("ep_1", &Secret::new("hunter2")).unwrap();
        let reopened = Vault::open(dir.path(), None).unwrap();
        assert_eq!(reopened.unseal("ep_1", &sealed).unwrap().expose(), "hunter2");
        assert!(reopened.unseal("ep_2", &sealed).is_err());
        assert!(
            Vault::open(dir.path(), Some(Secret::generate(""))).unwrap().unseal("ep_1", &sealed).is_err()
        );
    }
}
