//! Single sign-on through OpenID Connect: the provider's settings, what it says of a person, and the roles that follow.

pub mod claims;
pub mod roles;

use serde::{Deserialize, Serialize};
use url::{Host, Url};

use self::roles::GroupRule;

const MAX_URL_BYTES: usize = 2000;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SsoConfig {
    /// What the sign-in button calls the provider.
    pub name: String,
    pub client_id: String,
    pub scopes: Vec<String>,
    pub groups_claim: String,
    pub rules: Vec<GroupRule>,
    pub endpoints: Endpoints,
}

/// The provider's URLs, from its discovery document as it was when an admin last saved.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Endpoints {
    pub authorization: String,
    pub token: String,
    pub keys: String,
    pub user_info: Option<String>,
    /// The provider takes the client's secret in the form, and not as HTTP Basic.
    pub secret_in_form: bool,
}

/// Secrets and tokens travel to and from these addresses, so they are HTTPS unless they stay on this machine.
pub fn secure_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|_| text.len() <= MAX_URL_BYTES);
    let url = url.ok_or("must be a URL such as https://login.example.com")?;
    let is_local = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    match url.scheme() {
        _ if !url.username().is_empty() || url.password().is_some() => {
            Err("must not hold a name or password")
        }
        "https" => Ok(url),
        "http" if is_local => Ok(url),
        _ => Err("must start with https://, unless it is on this machine"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_only_for_this_machine() {
        for good in ["https://login.example.com/realms/a", "http://127.0.0.1:5556", "http://localhost/dex"] {
            assert!(secure_url(good).is_ok(), "{good}");
        }
        for bad in ["http://example.com", "http://localhost.example.com", "javascript:x", "https://a:b@c.d"] {
            assert!(secure_url(bad).is_err(), "{bad}");
        }
    }
}
