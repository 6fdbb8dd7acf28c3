//! A mailbox's connection settings, without its secrets.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::domain::http::BaseUrl;
use crate::domain::integration::{Encryption, mail_host};
use crate::domain::invalid::{Invalid, read};
use crate::domain::string_enum::string_enum;
use crate::domain::{text, validate};

string_enum! {
    MailProvider with title -> &'static str {
        Imap = "imap" => "IMAP",
        Gmail = "gmail" => "Gmail",
        Outlook = "outlook" => "Outlook",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Imap {
    pub host: String,
    pub port: u16,
    pub security: Encryption,
    pub username: String,
    pub folder: String,
}

/// A service that is signed in to with OAuth, through the admin's own client.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Hosted")]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OAuthMailbox {
    pub client_id: String,
    /// Outlook's directory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// Outlook's. Gmail's labels are chosen in the query.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// These three replace the service's own addresses, as a national cloud needs.
    pub authorize_url: Option<BaseUrl>,
    pub token_url: Option<BaseUrl>,
    pub api_url: Option<BaseUrl>,
}

/// A mailbox's connection settings.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "provider", rename_all = "lowercase")]
pub enum MailAccount {
    Imap(Imap),
    Gmail(OAuthMailbox),
    Outlook(OAuthMailbox),
}

/// A hosted mailbox's client, with every address filled in.
pub struct OAuthClient {
    pub provider: MailProvider,
    /// The company that the admin signs in with: Google or Microsoft.
    pub vendor: &'static str,
    pub id: String,
    pub scope: String,
    pub authorize_url: String,
    pub token_url: String,
    pub api_url: String,
    pub folder: String,
}

impl MailAccount {
    /// Members that are absent, null or blank take their usual values.
    pub fn accept(mut members: Map<String, Value>) -> Result<Self, Invalid> {
        members.retain(|_, value| !text::plain(value).trim().is_empty());
        let provider = members.shift_remove("provider");
        let provider = provider.ok_or_else(|| Invalid::new("provider", "give imap, gmail or outlook"))?;
        let provider: MailProvider = read(&provider).map_err(|invalid| invalid.within("provider"))?;
        let needed: &[&str] =
            if provider == MailProvider::Imap { &["host", "username"] } else { &["clientId"] };
        if let Some(missing) = needed.iter().find(|key| !members.contains_key(**key)) {
            return Err(Invalid::new(*missing, "is required"));
        }
        if provider == MailProvider::Imap {
            return Imap::accept(members).map(Self::Imap);
        }
        let mut hosted: OAuthMailbox = read(&members.into())?;
        hosted.client_id = hosted.client_id.trim().to_owned();
        if hosted.client_id.len() > 300 || !hosted.client_id.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Invalid::new("clientId", "must be one word of at most 300 characters"));
        }
        match (provider, &hosted.tenant, &hosted.folder) {
            (MailProvider::Outlook, tenant, folder) => Ok(Self::Outlook(OAuthMailbox {
                tenant: Some(validate::slug("tenant", tenant.as_deref().unwrap_or("common"))?),
                folder: Some(validate::name("folder", folder.as_deref().unwrap_or("Inbox"))?),
                ..hosted.clone()
            })),
            (_, Some(_), _) => Err(Invalid::new("tenant", "is for Outlook")),
            (_, _, Some(_)) => {
                Err(Invalid::new("folder", "is not for Gmail; put label: in an automation's query"))
            }
            _ => Ok(Self::Gmail(hosted)),
        }
    }

    pub fn provider(&self) -> MailProvider {
        match self {
            Self::Imap(_) => MailProvider::Imap,
            Self::Gmail(_) => MailProvider::Gmail,
            Self::Outlook(_) => MailProvider::Outlook,
        }
    }

    /// Returns the OAuth client, or `None` for IMAP.
    pub fn oauth(&self) -> Option<OAuthClient> {
        let (Self::Gmail(hosted) | Self::Outlook(hosted)) = self else { return None };
        let given =
            |url: &Option<BaseUrl>, usual: &str| url.as_ref().map_or(usual, BaseUrl::as_str).to_owned();
        let login = format!(
            "https://login.microsoftonline.com/{}/oauth2/v2.0",
            hosted.tenant.as_deref().unwrap_or_default()
        );
        let (vendor, scope, authorize, token, api) = match self {
            Self::Gmail(_) => (
                "Google",
                "https://www.googleapis.com/auth/gmail.readonly".to_owned(),
                "https://accounts.google.com/o/oauth2/v2/auth".to_owned(),
                "https://oauth2.googleapis.com/token".to_owned(),
                "https://gmail.googleapis.com/gmail/v1",
            ),
            _ => {
                // A bare permission means the global cloud's Graph, so it is named with the one in use.
                let api = "https://graph.microsoft.com/v1.0";
                let graph =
                    url::Url::parse(&given(&hosted.api_url, api)).ok()?.origin().ascii_serialization();
                let scope = format!("offline_access {graph}/Mail.Read");
                ("Microsoft", scope, format!("{login}/authorize"), format!("{login}/token"), api)
            }
        };
        Some(OAuthClient {
            provider: self.provider(),
            id: hosted.client_id.clone(),
            authorize_url: given(&hosted.authorize_url, &authorize),
            token_url: given(&hosted.token_url, &token),
            api_url: given(&hosted.api_url, api),
            folder: hosted.folder.clone().unwrap_or_default(),
            vendor,
            scope,
        })
    }

    /// Returns where the secrets are sent. If this changes, the stored secrets must be entered again.
    pub fn address(&self) -> String {
        match (self, self.oauth()) {
            (Self::Imap(Imap { host, port, security, .. }), _) => format!("{host}:{port} ({security})"),
            (_, client) => client
                .map(|client| format!("{} {} {}", client.id, client.token_url, client.api_url))
                .unwrap_or_default(),
        }
    }
}

impl Imap {
    fn accept(mut members: Map<String, Value>) -> Result<Self, Invalid> {
        let security = members.entry("security").or_insert(json!(Encryption::Tls));
        let security: Encryption = read(security).map_err(|invalid| invalid.within("security"))?;
        members.entry("port").or_insert(json!(if security == Encryption::Tls { 993 } else { 143 }));
        members.entry("folder").or_insert(json!("INBOX"));
        let imap: Self = read(&members.into())?;
        Ok(Self {
            host: mail_host(&imap.host, imap.port, "imap")?,
            username: validate::name("username", &imap.username)?,
            folder: validate::name("folder", &imap.folder)?,
            ..imap
        })
    }
}
