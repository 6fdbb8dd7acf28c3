//! The outside services an admin connects once for every team: mail, Slack, models, Jira and Temporal.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::account::Email;
use super::http::{BaseUrl, parse_url};
use super::invalid::{Invalid, read};
use super::jira::Site;
use super::string_enum::string_enum;
use super::text::is_ascii_word;
use super::validate;

string_enum! {
    IntegrationKind with title -> &'static str {
        Smtp = "smtp" => "Mail",
        Slack = "slack" => "Slack",
        Anthropic = "anthropic" => "Anthropic",
        OpenAi = "openai" => "OpenAI-compatible",
        Jira = "jira" => "Jira",
        Temporal = "temporal" => "Temporal",
    }
}

impl IntegrationKind {
    /// A mail relay or a model server on one's own network may ask for no credential.
    pub fn needs_secret(self) -> bool {
        matches!(self, Self::Slack | Self::Anthropic | Self::Jira)
    }
}

string_enum! {
    /// The API through which a language model is called.
    Provider {
        Anthropic = "anthropic",
        OpenAi = "openai",
    }
}

impl From<Provider> for IntegrationKind {
    fn from(provider: Provider) -> Self {
        match provider {
            Provider::Anthropic => Self::Anthropic,
            Provider::OpenAi => Self::OpenAi,
        }
    }
}

string_enum! {
    /// How a connection to a mail server is encrypted.
    Encryption {
        StartTls = "starttls",
        Tls = "tls",
        Plain = "none",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Smtp {
    pub host: String,
    pub port: u16,
    pub security: Encryption,
    pub username: Option<String>,
    pub from: Email,
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SlackApi {
    pub base_url: BaseUrl,
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ModelApi {
    /// With or without a closing `/v1`, since vendors' instructions differ.
    pub base_url: BaseUrl,
    /// For steps that name none.
    pub model: String,
    /// For `openai` only. Without one: Responses at OpenAI's own address, and Chat Completions at any other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api: Option<OpenAiApi>,
}

string_enum! {
    /// The API through which `ai` steps ask an OpenAI-compatible server.
    OpenAiApi with title -> &'static str {
        Responses = "responses" => "Responses",
        ChatCompletions = "chatCompletions" => "Chat Completions",
    }
}

impl ModelApi {
    /// OpenAI's current models take tools only through Responses, which most other servers do not offer.
    pub fn openai_api(&self) -> OpenAiApi {
        let url = parse_url(self.base_url.as_str());
        let host = url.as_ref().and_then(url::Url::domain).unwrap_or_default();
        // Its regional addresses are such as eu.api.openai.com.
        let is_openai = host == "api.openai.com" || host.ends_with(".api.openai.com");
        self.api.unwrap_or(if is_openai { OpenAiApi::Responses } else { OpenAiApi::ChatCompletions })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TemporalApi {
    /// Of its HTTP API, which has another port than gRPC.
    pub base_url: BaseUrl,
    pub namespace: String,
}

/// An integration's settings, without its secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum IntegrationConfig {
    Smtp(Smtp),
    Slack(SlackApi),
    Model(ModelApi),
    Temporal(TemporalApi),
    Jira(Site),
}

impl IntegrationConfig {
    /// Members that are absent or null take the service's usual values.
    pub fn accept(kind: IntegrationKind, typed: &Value) -> Result<Self, Invalid> {
        let mut members: serde_json::Map<String, Value> = read(typed)?;
        members
            .retain(|_, value| !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty()));
        let mut default = |key: &str, value: Value| members.entry(key).or_insert(value).clone();
        let usual_url = match kind {
            IntegrationKind::Smtp => {
                let security = default("security", Encryption::StartTls.as_str().into());
                let port = match read(&security).map_err(|invalid| invalid.within("security"))? {
                    Encryption::StartTls => 587,
                    Encryption::Tls => 465,
                    Encryption::Plain => 25,
                };
                default("port", port.into());
                let smtp: Smtp = read(&members.into())?;
                let host = mail_host(&smtp.host, smtp.port, "smtp")?;
                let username = smtp.username.map(|name| validate::name("username", &name)).transpose()?;
                return Ok(Self::Smtp(Smtp { host, username, ..smtp }));
            }
            IntegrationKind::Jira => return Site::accept(members).map(Self::Jira),
            IntegrationKind::Temporal => {
                default("namespace", "default".into());
                let api: TemporalApi = read(&members.into())?;
                let namespace = api.namespace.trim().to_owned();
                let is_plain = namespace.starts_with(|c: char| c.is_ascii_alphanumeric())
                    && is_ascii_word(&namespace, "._-");
                if !is_plain || namespace.len() > 255 {
                    let rule =
                        "must be up to 255 letters, digits, `.`, `_` or `-`, the first a letter or digit";
                    return Err(Invalid::new("namespace", rule));
                }
                return Ok(Self::Temporal(TemporalApi { namespace, ..api }));
            }
            IntegrationKind::Slack => "https://slack.com/api",
            IntegrationKind::Anthropic => "https://api.anthropic.com",
            IntegrationKind::OpenAi => "https://api.openai.com",
        };
        default("baseUrl", usual_url.into());
        if kind == IntegrationKind::Slack {
            return read(&members.into()).map(Self::Slack);
        }
        let api: ModelApi = read(&members.into())?;
        if kind == IntegrationKind::Anthropic && api.api.is_some() {
            return Err(Invalid::new(
                "api",
                "is only for the openai integration, since Anthropic has one API",
            ));
        }
        Ok(Self::Model(ModelApi { model: validate::name("model", &api.model)?, ..api }))
    }

    /// Returns where the secret is sent. If this changes, the stored secret must be entered again.
    pub fn address(&self) -> String {
        match self {
            Self::Smtp(Smtp { host, port, security, .. }) => format!("{host}:{port} ({security})"),
            Self::Slack(SlackApi { base_url }) | Self::Model(ModelApi { base_url, .. }) => {
                base_url.to_string()
            }
            Self::Jira(site) => site.base_url.to_string(),
            Self::Temporal(api) => api.base_url.to_string(),
        }
    }
}

/// Checks a mail server's host and port, and returns the host as it is stored.
pub(super) fn mail_host(typed: &str, port: u16, protocol: &str) -> Result<String, Invalid> {
    match url::Host::parse(typed.trim()) {
        Err(_) => Err(Invalid::new("host", format!("must be a host name, such as {protocol}.example.com"))),
        Ok(_) if port == 0 => Err(Invalid::new("port", "must be between 1 and 65535")),
        Ok(host) => Ok(host.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn settings_take_the_usual_values_and_read_back_as_stored() {
        for (kind, typed, address) in [
            (
                IntegrationKind::Smtp,
                json!({ "host": " Mail.Example.com ", "from": "a@example.com", "port": "" }),
                "mail.example.com:587 (starttls)",
            ),
            (IntegrationKind::Slack, json!({}), "https://slack.com/api"),
            (
                IntegrationKind::OpenAi,
                json!({ "baseUrl": " http://models.example/v1/ ", "model": "m" }),
                "http://models.example/v1",
            ),
        ] {
            let stored = serde_json::to_string(&IntegrationConfig::accept(kind, &typed).unwrap()).unwrap();
            assert_eq!(serde_json::from_str::<IntegrationConfig>(&stored).unwrap().address(), address);
        }
    }

    #[test]
    fn only_openai_itself_is_asked_through_responses_unless_an_admin_chooses() {
        for (address, chosen, used) in [
            ("", "", OpenAiApi::Responses),
            ("https://EU.api.openai.com/v1", "", OpenAiApi::Responses),
            ("https://api.openai.com.example/v1", "", OpenAiApi::ChatCompletions),
            ("http://127.0.0.1:8080", " Responses", OpenAiApi::Responses),
            ("", "chatCompletions", OpenAiApi::ChatCompletions),
        ] {
            let typed = json!({ "baseUrl": address, "model": "m", "api": chosen });
            let Ok(IntegrationConfig::Model(api)) =
                IntegrationConfig::accept(IntegrationKind::OpenAi, &typed)
            else {
                panic!("{typed} was refused")
            };
            assert_eq!(api.openai_api(), used, "{typed}");
        }
    }

    #[test]
    fn an_address_that_cannot_work_is_refused() {
        let smtp = |host, port| json!({ "host": host, "port": port, "from": "a@example.com" });
        assert!(IntegrationConfig::accept(IntegrationKind::Smtp, &smtp("example.com", 0)).is_err());
        assert!(IntegrationConfig::accept(IntegrationKind::Smtp, &smtp("example.com:25", 25)).is_err());
        assert!(
            IntegrationConfig::accept(
                IntegrationKind::Slack,
                &json!({ "baseUrl": "https://u:p@example.com" })
            )
            .is_err()
        );
    }
}
