//! The coding agents whose wrappers ship with the server.

pub mod trial;

use serde::{Deserialize, Serialize};

use super::integration::{IntegrationKind, Provider};
use super::invalid::Invalid;
use super::string_enum::string_enum;
use super::text::is_ascii_word;

const MAX_PATH_BYTES: usize = 4096;
const MAX_MODEL_BYTES: usize = 100;

string_enum! {
    AgentKind with title -> &'static str {
        Claude = "claude" => "Claude Code",
        Codex = "codex" => "Codex",
        Aider = "aider" => "aider",
    }
}

impl AgentKind {
    /// The only provider that it can call, or `None` if it can call either.
    pub fn provider(self) -> Option<Provider> {
        match self {
            Self::Claude => Some(Provider::Anthropic),
            Self::Codex => Some(Provider::OpenAi),
            Self::Aider => None,
        }
    }
}

/// A coding agent that is installed on the server, and is run through the wrapper that ships for its kind.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub kind: AgentKind,
    /// Its program: a full path, one that starts with `~/`, or a name on the server's `PATH`.
    pub path: String,
    /// The model's name at the provider, under which it also has its price.
    pub model: String,
}

impl Agent {
    /// Takes away what comes along when a path is copied from a shell, or a model's name from aider's settings.
    pub fn tidied(self, provider: Option<Provider>) -> Self {
        let model = self.model.trim();
        let bare = model.strip_prefix("anthropic/").filter(|_| provider == Some(Provider::Anthropic));
        let path = self.path.trim().trim_matches(['"', '\'']).to_owned();
        Self { kind: self.kind, path, model: bare.unwrap_or(model).to_owned() }
    }

    /// Checks it together with the members of its command that it depends on.
    pub fn check(&self, provider: Option<Provider>, argv: &[String]) -> Result<(), Invalid> {
        let Self { kind, path, model } = self;
        let is_located = path.starts_with('/') || path.starts_with("~/") || is_ascii_word(path, "._-");
        if path.is_empty() || !is_located || path.len() > MAX_PATH_BYTES || path.contains(char::is_control) {
            return Err(Invalid::new(
                "agent.path",
                format!("must be a full path, such as /opt/agents/bin/{kind}"),
            ));
        }
        let is_name = model.starts_with(|first: char| first.is_ascii_alphanumeric());
        if !is_name || !is_ascii_word(model, "._-/:@+") || model.len() > MAX_MODEL_BYTES {
            return Err(Invalid::new(
                "agent.model",
                "must be the model's name in the provider's API, without spaces",
            ));
        }
        match (provider, kind.provider()) {
            (None, _) => Err(Invalid::new("modelProvider", "is required with an agent: anthropic or openai")),
            (Some(chosen), Some(only)) if chosen != only => {
                let (agent, api) = (kind.title(), IntegrationKind::from(only).title());
                Err(Invalid::new(
                    "modelProvider",
                    format!("must be {only}, since {agent} calls the {api} API"),
                ))
            }
            _ if argv.first().is_some_and(|first| !first.starts_with('-')) => Err(Invalid::new(
                "argv",
                "with an agent, holds only options to add to its command line; leave the program out",
            )),
            _ => Ok(()),
        }
    }
}
