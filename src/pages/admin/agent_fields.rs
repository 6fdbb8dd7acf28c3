//! The fields that set up a shipped coding agent, for the Coding agent page and the guided recipe.

use super::price_fields::{self, PriceFields};
use crate::domain::agents::AgentKind;
use crate::domain::http::BaseUrl;
use crate::domain::integration::{IntegrationConfig, IntegrationKind, Provider};
use crate::manage::agent::{AgentDraft, CHANGE_SHARED};
use crate::manage::integrations::{self, IntegrationView};
use crate::pages::prelude::*;

pub const USUAL_LIMIT: &str = "5";

/// What the form says about one kind of agent.
struct KindInfo {
    purpose: &'static str,
    install: &'static str,
    path: &'static str,
}

fn info(kind: &AgentKind) -> KindInfo {
    let (purpose, install, path) = match kind {
        AgentKind::Claude => (
            "Anthropic's models. Reads CLAUDE.md.",
            "npm install --global --prefix /opt/agents @anthropic-ai/claude-code",
            "/opt/agents/bin/claude",
        ),
        AgentKind::Codex => (
            "OpenAI's models. Reads AGENTS.md.",
            "npm install --global --prefix /opt/agents @openai/codex",
            "/opt/agents/bin/codex",
        ),
        AgentKind::Aider => (
            "Either provider. Reads CONVENTIONS.md. Edits files, but runs no commands.",
            "python3 -m venv /opt/agents/aider && /opt/agents/aider/bin/pip install aider-chat",
            "/opt/agents/aider/bin/aider",
        ),
    };
    KindInfo { purpose, install, path }
}

#[derive(Template)]
#[template(path = "admin/agent_fields.html")]
pub struct AgentFields<'a> {
    form: &'a Form,
    /// Where the form is posted to be drawn again.
    address: &'static str,
    integrations: Vec<IntegrationView>,
    price: PriceFields<'a>,
}

impl<'a> AgentFields<'a> {
    pub async fn load(req: &PageRequest, form: &'a Form, address: &'static str) -> Result<Self> {
        let integrations = integrations::list(&req.caller).await?;
        Ok(Self { form, address, integrations, price: PriceFields { form } })
    }

    fn kind(&self) -> AgentKind {
        self.form.text("kind").parse().unwrap_or(AgentKind::Claude)
    }

    fn is_chosen(&self, kind: &AgentKind) -> bool {
        self.kind() == *kind
    }

    fn provider(&self) -> Provider {
        provider(self.kind(), self.form)
    }

    fn providers(&self) -> Vec<(&'static str, &'static str)> {
        Provider::ALL.iter().map(|&one| (one.as_str(), IntegrationKind::from(one).title())).collect()
    }

    /// The address of the chosen provider, if it is connected.
    fn connected_at(&self) -> Option<String> {
        let chosen = self.integrations.iter().find(|row| row.kind == self.provider().into())?;
        chosen.config.as_ref().map(IntegrationConfig::address)
    }
}

fn provider(kind: AgentKind, form: &Form) -> Provider {
    kind.provider().or(form.text("modelProvider").parse().ok()).unwrap_or(Provider::Anthropic)
}

/// Empties what the form holds of the saved agent once another is chosen, since one model would otherwise be saved
/// at the prices of another. Choosing the saved agent again brings them back.
pub fn after_choice(typed: &Form, saved: &Form) -> Form {
    let choice = |form: &Form| {
        let kind = form.text("kind").parse().unwrap_or(AgentKind::Claude);
        (kind, provider(kind, form))
    };
    let ((kind, api), (saved_kind, saved_api)) = (choice(typed), choice(saved));
    let of_model = Vec::from_iter(price_fields::MEMBERS.iter().map(|(member, ..)| *member).chain(["model"]));
    let mut form = typed.clone();
    for (members, is_as_saved) in [(vec!["path"], kind == saved_kind), (of_model, api == saved_api)] {
        if is_as_saved && members.iter().all(|member| typed.text(member).is_empty()) {
            form.discard(|name, _| members.contains(&name));
            members.iter().for_each(|member| form.append(*member, saved.text(member)));
        } else if !is_as_saved && members.iter().all(|member| typed.text(member) == saved.text(member)) {
            form.discard(|name, _| members.contains(&name));
        }
    }
    form
}

/// The agent's teams and hosts are left as they are.
pub fn read(form: &Form) -> Result<AgentDraft> {
    let kind = form.required("kind")?;
    let (path, model) = (form.required("path")?, form.required("model")?);
    let base_url = form.optional::<String>("baseUrl")?.map(BaseUrl::try_from).transpose();
    Ok(AgentDraft {
        kind,
        path,
        model,
        model_provider: Some(provider(kind, form)),
        key: form.secret("key"),
        base_url: base_url.map_err(|fault| Code::InvalidRequest.at("baseUrl", fault))?,
        price: price_fields::read(form)?,
        max_cost_usd: form.required("maxCostUsd")?,
        team_ids: None,
        allowed_hosts: None,
        change_shared: form.checked(CHANGE_SHARED),
    })
}
