//! A GitHub App: its key signs a short-lived JWT, for which an installation gives a token.

use std::collections::HashMap;
use std::sync::LazyLock;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use reqwest::Method;
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;

use crate::clients::git_host::Host;
use crate::clients::git_host::session::{ApiSession, unexpected_response};
use crate::clients::prelude::*;
use crate::domain::git::RepositoryName;

/// A token lasts an hour, and a step that takes one must be able to finish with it.
const TOKEN_REUSE: Duration = Duration::from_mins(30);

/// Cached installation tokens and their expiry, keyed by a digest of the key, the API and the repository.
static TOKENS: LazyLock<Mutex<HashMap<String, (Secret, Timestamp)>>> = LazyLock::new(Mutex::default);

fn key_pair(pem: &Secret) -> ClientResult<RsaKeyPair> {
    let pair = match PrivateKeyDer::from_pem_slice(pem.expose().as_bytes()) {
        Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
        Ok(PrivateKeyDer::Pkcs8(key)) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
        _ => None,
    };
    pair.ok_or_else(|| {
        ClientError::permanent("It is not an RSA private key. Paste the whole .pem file of the App.")
    })
}

impl Host {
    pub fn check_key(pem: &Secret) -> ClientResult<()> {
        key_pair(pem).map(drop)
    }

    pub(super) fn as_app(&self, id: &str, key: &Secret) -> ClientResult<ApiSession> {
        // GitHub takes at most ten minutes, and its clock may be a little behind.
        let claims = json!({ "iat": self.now.seconds() - 60, "exp": self.now.seconds() + 8 * 60, "iss": id });
        let parts = [json!({ "alg": "RS256", "typ": "JWT" }), claims];
        let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let pair = key_pair(key)?;
        let mut signature = vec![0; pair.public_modulus_len()];
        pair.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
            .map_err(|_| ClientError::permanent("The App's key could not sign. Generate another."))?;
        Ok(self.session(Secret::new(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))))
    }

    /// Opens a session whose token reaches only that repository.
    pub(super) async fn installed_on(
        &self,
        id: &str,
        key: &Secret,
        name: &RepositoryName,
    ) -> ClientResult<ApiSession> {
        let holder = Secret::new(format!("{} {id} {} {name:?}", key.expose(), self.access.api_url)).hash();
        // One that would last much longer was kept under a clock that has since been set back.
        let is_fresh = |until| self.now < until && until < self.now + TOKEN_REUSE * 2;
        if let Some((token, _)) = TOKENS.lock().get(&holder).filter(|(_, until)| is_fresh(*until)) {
            return Ok(self.session(token.clone()));
        }
        let (app, full_name) = (self.as_app(id, key)?, &name.full_name);
        let installation = app.find(&format!("/repos/{full_name}/installation")).await?;
        let installation = installation.ok_or_else(|| {
            ClientError::permanent(format!("The App is not installed on {full_name}. Install it there."))
        })?;
        let only = match name.id {
            Some(id) => json!({ "repository_ids": [id] }),
            None => json!({ "repositories": [full_name.rsplit('/').next()] }),
        };
        let session =
            app.token_of(installation["id"].as_u64().ok_or_else(unexpected_response)?, &only).await?;
        let mut tokens = TOKENS.lock();
        tokens.retain(|_, (_, until)| is_fresh(*until));
        tokens.insert(holder, (session.token.clone(), self.now + TOKEN_REUSE));
        Ok(session)
    }
}

impl ApiSession {
    async fn token_of(&self, installation: u64, reach: &Value) -> ClientResult<Self> {
        let issued = self
            .write(Method::POST, &format!("/app/installations/{installation}/access_tokens"), reach)
            .await;
        let issued = issued.map_err(ClientError::into_retryable)?;
        Ok(self.host.session(Secret::new(issued["token"].as_str().ok_or_else(unexpected_response)?)))
    }

    pub(super) async fn installations(&self) -> ClientResult<Vec<Self>> {
        let working = |listed: &Value| listed["id"].as_u64().filter(|_| listed["suspended_at"].is_null());
        let mut sessions = Vec::new();
        for installation in self.pages("/app/installations", "", working).await? {
            sessions.push(self.token_of(installation, &json!({})).await?);
        }
        Ok(sessions)
    }
}
