//! Connecting mail, Slack, models, Jira and Temporal, and trying each of them and the sandbox.

use serde_json::Map;

use super::price_fields::{self, PriceFields};
use crate::domain::integration::{Encryption, IntegrationConfig, IntegrationKind, OpenAiApi};
use crate::domain::jira::Edition;
use crate::manage::commands;
use crate::manage::endpoints::{self, EndpointQuery};
use crate::manage::git_hosts::{self, GitHostView};
use crate::manage::integrations::{self, ConnectionTest, IntegrationView};
use crate::manage::jira::{self, NewWebhook};
use crate::pages::endpoints::{RevealedSecret, reveal};
use crate::pages::prelude::*;
use crate::store::models::EndpointKind;

const LIST: &str = "/integrations";

pub(super) const SECURITIES: [(Encryption, &str); 3] = [
    (Encryption::StartTls, "STARTTLS"),
    (Encryption::Tls, "TLS from the start"),
    (Encryption::Plain, "None"),
];

const OPENAI_APIS: [(OpenAiApi, &str); 2] = [
    (OpenAiApi::Responses, OpenAiApi::Responses.title()),
    (OpenAiApi::ChatCompletions, OpenAiApi::ChatCompletions.title()),
];

const EDITIONS: [(Edition, &str); 2] = [(Edition::Cloud, "Cloud"), (Edition::DataCenter, "Data Center")];

/// The icon and the help texts of one kind of integration.
struct IntegrationInfo {
    icon: &'static str,
    purpose: &'static str,
    secret: &'static str,
    secret_help: &'static str,
    address_help: &'static str,
}

fn info(kind: &IntegrationKind) -> IntegrationInfo {
    let (icon, purpose, secret, secret_help, address_help) = match kind {
        IntegrationKind::Smtp => (
            "mail",
            "Sends email steps, alerts and requests for approval through an SMTP server.",
            "Password",
            "A relay on your own network may need none.",
            "",
        ),
        IntegrationKind::Slack => (
            "message-square",
            "Posts messages and alerts to the channels that each team is granted.",
            "Bot token",
            "On your Slack app's OAuth & Permissions page. It starts with xoxb- and needs the scope chat:write.",
            "Leave empty for Slack itself.",
        ),
        IntegrationKind::Anthropic => (
            "layers",
            "Answers AI steps with Claude models.",
            "API key",
            "From the Anthropic Console.",
            "Leave empty for Anthropic itself, or give a gateway's.",
        ),
        IntegrationKind::Jira => (
            "ticket",
            "Starts runs from issues, and reads, comments on and moves them.",
            "Token",
            "Cloud: an API token of that account, which lasts a year at most. Data Center: a personal access token.",
            "Where people open Jira in the browser.",
        ),
        IntegrationKind::Temporal => (
            "history",
            "Starts your own workflows on the task queues that each team is granted, and waits for their results.",
            "API key",
            "Sent as a bearer token. A server on your own network may need none.",
            "Of its HTTP API, usually on port 7243. The gRPC port, 7233, does not work here.",
        ),
        IntegrationKind::OpenAi => (
            "layers",
            "Answers AI steps through OpenAI, or any server with its API, such as llama.cpp or vLLM.",
            "API key",
            "A server on your own network may need none.",
            "Leave empty for OpenAI itself.",
        ),
    };
    IntegrationInfo { icon, purpose, secret, secret_help, address_help }
}

fn summary(config: &IntegrationConfig) -> String {
    match config {
        IntegrationConfig::Smtp(smtp) => format!("{}:{}, from {}", smtp.host, smtp.port, smtp.from),
        IntegrationConfig::Slack(_) => config.address(),
        IntegrationConfig::Jira(site) => match &site.email {
            Some(email) => format!("{}, as {email}", config.address()),
            None => format!("{}, Data Center", config.address()),
        },
        IntegrationConfig::Temporal(api) => format!("{} at {}", api.namespace, config.address()),
        IntegrationConfig::Model(api) => format!("{} at {}", api.model, config.address()),
    }
}

#[derive(Template)]
#[template(path = "admin/integrations.html")]
struct IntegrationListPage {
    shell: Shell,
    integrations: Vec<IntegrationView>,
    jira_webhook: Option<EndpointId>,
    hosts: Vec<GitHostView>,
    /// The result of the test that this request ran, with the id of its row.
    tested: Option<(String, ConnectionTest)>,
}

impl IntegrationListPage {
    fn trial_of(&self, row: &str) -> Option<&ConnectionTest> {
        self.tested.as_ref().filter(|(tested, _)| tested == row).map(|(_, trial)| trial)
    }
}

#[derive(Template)]
#[template(path = "admin/integration.html")]
struct IntegrationFormPage {
    shell: Shell,
    saved: IntegrationView,
    form: Form,
}

impl IntegrationFormPage {
    fn price_fields(&self) -> PriceFields<'_> {
        PriceFields { form: &self.form }
    }
}

async fn all(req: &PageRequest) -> Result<Vec<IntegrationView>> {
    req.actor.require_admin()?;
    integrations::list(&req.caller).await
}

async fn find(req: &PageRequest) -> Result<IntegrationView> {
    let kind: IntegrationKind = req.part("kind")?;
    let found = all(req).await?.into_iter().find(|integration| integration.kind == kind);
    found.ok_or_else(|| Problem::not_found("integration"))
}

async fn render_list(req: &PageRequest, tested: Option<(String, ConnectionTest)>) -> Reply {
    let (integrations, hosts) = (all(req).await?, git_hosts::list(&req.caller).await?);
    let query = EndpointQuery { kind: Some(EndpointKind::Jira), ..EndpointQuery::default() };
    let jira_webhook = endpoints::list(&req.caller, query, PageOptions::first(1))
        .await?
        .items
        .pop()
        .map(|endpoint| endpoint.id);
    let shell = req.shell(Section::Integrations);
    let view = IntegrationListPage { shell, integrations, jira_webhook, hosts, tested };
    in_place::with_form(req, &Form::default(), view)
}

pub async fn list(req: PageRequest) -> Reply {
    render_list(&req, None).await
}

pub async fn test(req: PageRequest) -> Reply {
    let kind: IntegrationKind = req.part("kind")?;
    render_list(&req, Some((kind.to_string(), integrations::test(&req.caller, kind).await?))).await
}

pub async fn test_host(req: PageRequest) -> Reply {
    let id: GitHostId = req.id()?;
    render_list(&req, Some((id.to_string(), git_hosts::test(&req.caller, id).await?))).await
}

pub async fn test_sandbox(req: PageRequest) -> Reply {
    render_list(&req, Some(("sandbox".to_owned(), commands::test_sandbox(&req.caller).await?))).await
}

pub async fn create_jira_webhook(req: PageRequest) -> Reply {
    let issued = jira::create_webhook(&req.caller, NewWebhook::default()).await?;
    reveal(&req, issued.item.id, RevealedSecret { secret: issued.secret, ..RevealedSecret::default() }).await
}

pub async fn edit(req: PageRequest) -> Reply {
    let saved = find(&req).await?;
    let config = json!(saved.config);
    let form = config.as_object().into_iter().flatten().map(|(name, value)| (name, plain(value))).collect();
    page(IntegrationFormPage { shell: req.shell(Section::Integrations), saved, form })
}

/// A blank secret is left out, which keeps the stored one.
fn members(kind: IntegrationKind, form: &Form) -> Result<Map<String, Value>> {
    let text = |name| (name, json!(form.text(name)));
    let required = |name| form.required::<String>(name).map(|typed| (name, json!(typed)));
    let mut members = match kind {
        IntegrationKind::Smtp => vec![
            required("host")?,
            ("port", json!(form.whole_number::<u16>("port")?)),
            text("security"),
            text("username"),
            required("from")?,
        ],
        IntegrationKind::Slack => vec![text("baseUrl")],
        IntegrationKind::Jira => vec![required("baseUrl")?, text("edition"), text("email")],
        IntegrationKind::Temporal => vec![required("baseUrl")?, text("namespace")],
        IntegrationKind::Anthropic => vec![text("baseUrl"), required("model")?],
        IntegrationKind::OpenAi => vec![text("baseUrl"), required("model")?, text("api")],
    };
    if !form.text("secret").is_empty() || form.checked("forget") {
        members.push(text("secret"));
    }
    Ok(members.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

pub async fn save(req: PageRequest) -> Reply {
    let (saved, form) = (find(&req).await?, &req.form);
    let put = async {
        let (members, price) = (members(saved.kind, form)?, price_fields::read(form)?);
        integrations::put_with_price(&req.caller, saved.kind, members, price).await
    };
    match put.await {
        Ok(is_unpriced) => {
            let next = match is_unpriced {
                true => "Its model has no price, so AI steps take it to be very dear until you give it one.",
                false => "Test the connection to see that it works.",
            };
            req.done(LIST, format!("Saved {}. {next}", saved.kind.title()))
        }
        Err(problem) => {
            let shell = req.shell(Section::Integrations);
            refused(IntegrationFormPage { shell, saved, form: req.refusal(problem)? })
        }
    }
}

pub async fn disconnect(req: PageRequest) -> Reply {
    let kind: IntegrationKind = req.part("kind")?;
    integrations::delete(&req.caller, kind).await?;
    req.done(LIST, format!("Disconnected {}, and deleted its credentials.", kind.title()))
}
