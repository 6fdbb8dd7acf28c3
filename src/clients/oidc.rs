//! An OpenID Connect provider: discovery, and the authorization code flow with PKCE.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use reqwest::RequestBuilder;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use sha2::{Digest, Sha256};

use super::error::root_cause;
use super::http;
use super::prelude::*;
use super::service::ServiceResponse;
use crate::domain::sso::claims::{ExpectedClaims, SsoUser};
use crate::domain::sso::{Endpoints, SsoConfig, secure_url};

const TIMEOUT: Duration = Duration::from_secs(10);
const DISCOVERY: &str = "/.well-known/openid-configuration";

fn client() -> ClientResult<&'static reqwest::Client> {
    static CLIENT: LazyLock<reqwest::Result<reqwest::Client>> =
        LazyLock::new(|| http::builder().timeout(TIMEOUT).pool_max_idle_per_host(0).build());
    CLIENT
        .as_ref()
        .map_err(|error| ClientError::permanent(format!("TLS could not be set up: {}.", root_cause(error))))
}

/// `what` names the endpoint. `secret` is what the provider must not be quoted echoing.
async fn ask(what: &str, request: RequestBuilder, secret: Option<&Secret>) -> ClientResult<Value> {
    let name = format!("The provider's {what}");
    let response = request.header(ACCEPT, "application/json").send().await.map_err(|error| {
        ClientError::permanent(format!("{name} could not be reached: {}.", root_cause(&error.without_url())))
    })?;
    if response.status().is_redirection() {
        return Err(ClientError::permanent(format!(
            "{name} answered with a redirect, which is not followed."
        )));
    }
    let ServiceResponse { status, body, .. } = ServiceResponse::read(&name, response, TIMEOUT).await?;
    match body["error"].as_str() {
        None if status == 200 && body.is_object() => Ok(body),
        None => {
            Err(ClientError::permanent(format!("{name} answered {status}, without the JSON that it should.")))
        }
        Some("invalid_client") => Err(ClientError::permanent(
            "The provider refused the client ID or secret. An admin can correct them under Single sign-on.",
        )),
        Some(error) => {
            let said = quote(&format!("{error} {}", plain(&body["error_description"])), secret);
            Err(ClientError::permanent(format!("{name} refused: {said}.")))
        }
    }
}

/// Takes an issuer or the address of its discovery document, and returns the issuer as its tokens spell it.
pub async fn discover(typed: &str) -> ClientResult<(String, Endpoints)> {
    let base = typed.trim_end_matches('/').trim_end_matches(DISCOVERY);
    let found = ask("discovery document", client()?.get(format!("{base}{DISCOVERY}")), None).await?;
    let issuer = plain(&found["issuer"]);
    if issuer.trim_end_matches('/') != base {
        let other = quote(&issuer, None);
        return Err(ClientError::permanent(format!(
            "The provider calls itself `{other}`. Enter that as the issuer."
        )));
    }
    let endpoint = |name: &str| {
        let url = secure_url(&plain(&found[name]));
        url.map(String::from)
            .map_err(|fault| ClientError::permanent(format!("The provider's {name} {fault}.")))
    };
    let methods = found["token_endpoint_auth_methods_supported"].as_array();
    let endpoints = Endpoints {
        authorization: endpoint("authorization_endpoint")?,
        token: endpoint("token_endpoint")?,
        keys: endpoint("jwks_uri")?,
        user_info: found["userinfo_endpoint"]
            .is_string()
            .then(|| endpoint("userinfo_endpoint"))
            .transpose()?,
        secret_in_form: methods
            .is_some_and(|known| known.iter().all(|method| method != "client_secret_basic")),
    };
    Ok((issuer, endpoints))
}

/// One sign-in, on its way to the provider or back.
pub struct SignInFlow<'a> {
    pub config: &'a SsoConfig,
    pub redirect: &'a str,
    pub verifier: &'a Secret,
}

impl SignInFlow<'_> {
    pub fn authorization_url(&self, state: &Secret, nonce: &Secret) -> String {
        let (scope, state) =
            (self.config.scopes.join(" "), [("state", state.expose()), ("nonce", nonce.expose())]);
        let query = authorization_query(&self.config.client_id, self.redirect, &scope, &state, self.verifier);
        let endpoint = &self.config.endpoints.authorization;
        format!("{endpoint}{}{query}", if endpoint.contains('?') { '&' } else { '?' })
    }

    /// Spends the code, and says whom it was for.
    pub async fn redeem(
        &self,
        secret: Option<&Secret>,
        code: &Secret,
        expected: &ExpectedClaims<'_>,
    ) -> ClientResult<SsoUser> {
        let SsoConfig { endpoints, groups_claim, .. } = self.config;
        let tokens = ask("token endpoint", self.token_request(secret, code)?, secret).await?;
        // Fetched for each sign-in, so that a new key works and a withdrawn one does not, at once.
        let keys = ask("list of keys", client()?.get(&endpoints.keys), None).await?;
        let person = signed_claims(&plain(&tokens["id_token"]), &keys)
            .and_then(|claims| expected.check(&claims).and_then(|()| SsoUser::of(&claims, groups_claim)));
        let mut person =
            person.map_err(|fault| ClientError::permanent(format!("The provider's ID token {fault}.")))?;
        if let Some(url) = endpoints.user_info.as_ref().filter(|_| !person.is_complete()) {
            let access = Secret::new(plain(&tokens["access_token"]));
            let request = client()?.get(url).bearer_auth(access.expose());
            if let Ok(more) =
                SsoUser::of(&ask("UserInfo endpoint", request, Some(&access)).await?, groups_claim)
            {
                person.complete_with(more);
            }
        }
        Ok(person)
    }

    fn token_request(&self, secret: Option<&Secret>, code: &Secret) -> ClientResult<RequestBuilder> {
        let SsoConfig { endpoints, client_id, .. } = self.config;
        let mut request = client()?.post(&endpoints.token);
        let mut fields = vec![
            ("grant_type", "authorization_code"),
            ("code", code.expose()),
            ("redirect_uri", self.redirect),
            ("code_verifier", self.verifier.expose()),
        ];
        match secret.map(Secret::expose) {
            Some(secret) if !endpoints.secret_in_form => {
                // OAuth has both form-encoded before they are joined.
                let encoded =
                    |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
                request = request.basic_auth(encoded(client_id), Some(encoded(secret)));
            }
            Some(secret) => fields.extend([("client_id", client_id.as_str()), ("client_secret", secret)]),
            None => fields.push(("client_id", client_id.as_str())),
        }
        Ok(request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form(&fields)))
    }
}

/// Builds the query that starts OAuth's authorization code flow with PKCE.
pub(super) fn authorization_query(
    id: &str,
    redirect: &str,
    scope: &str,
    state: &[(&str, &str)],
    verifier: &Secret,
) -> String {
    let client = [("response_type", "code"), ("client_id", id), ("redirect_uri", redirect), ("scope", scope)];
    let challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(verifier.expose()));
    form(&[&client[..], state, &[("code_challenge", &challenge), ("code_challenge_method", "S256")]].concat())
}

pub(super) fn form(fields: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}

/// Checks only the signature: the claims are judged by the injected clock.
fn signed_claims(token: &str, keys: &Value) -> Result<Value, &'static str> {
    let header = jsonwebtoken::decode_header(token).map_err(|_| "is missing, encrypted or unsigned")?;
    if header.alg.family() == AlgorithmFamily::Hmac {
        return Err("is signed with a shared secret; have the provider sign with RS256");
    }
    let mut validation = Validation::new(header.alg);
    validation.required_spec_claims.clear();
    (validation.validate_exp, validation.validate_aud) = (false, false);
    let open = |key: &Value| {
        let key = DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(key.clone()).ok()?).ok()?;
        jsonwebtoken::decode::<Value>(token, &key, &validation).ok()
    };
    let is_named = |key: &&Value| header.kid.as_ref().is_none_or(|id| key["kid"] == *id);
    let opened = keys["keys"].as_array().into_iter().flatten().filter(is_named).find_map(open);
    opened.map(|token| token.claims).ok_or("is not signed with any of its keys")
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_providers_own_signature_opens_a_token() {
        let [ours, other] = [(); 2].map(|()| Ed25519KeyPair::generate().unwrap());
        let public = URL_SAFE_NO_PAD.encode(ours.public_key());
        let keys = json!({ "keys": [{ "kty": "?" }, { "kty": "OKP", "crv": "Ed25519", "x": public }] });
        let signed = |algorithm: &str, key: &Ed25519KeyPair| {
            let parts = [json!({ "alg": algorithm }), json!({ "sub": "1", "exp": 5, "aud": ["c"] })];
            let message = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
            format!("{message}.{}", URL_SAFE_NO_PAD.encode(key.sign(message.as_bytes())))
        };

        assert_eq!(signed_claims(&signed("EdDSA", &ours), &keys).unwrap()["sub"], "1");
        for (algorithm, key) in [("EdDSA", &other), ("none", &ours), ("HS256", &ours), ("RS256", &ours)] {
            assert!(signed_claims(&signed(algorithm, key), &keys).is_err(), "{algorithm}");
        }
    }
}
