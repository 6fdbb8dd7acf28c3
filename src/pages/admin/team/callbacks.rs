//! The addresses that a team's runs may call back, and the page of each.

use super::messages::MessageDisplay;
use super::{TeamHeader, TeamTab};
use crate::domain::secret::Secret;
use crate::manage::callback_endpoints::{self as callbacks, CallbackEndpointDraft, CallbackEndpointView};
use crate::manage::endpoints::{DEFAULT_OVERLAP_HOURS, RotationRequest, WithSecret};
use crate::manage::messages::{self, MessageView};
use crate::manage::teams::{self, TeamView};
use crate::pages::endpoints::OVERLAPS;
use crate::pages::prelude::*;
use crate::store::ledger::outbox::MessageFilter;

const RECENT_MESSAGES: usize = 10;

#[derive(Template)]
#[template(path = "admin/team/callbacks.html")]
struct CallbackListPage<'a> {
    shell: Shell,
    header: TeamHeader,
    endpoints: Vec<CallbackEndpointView>,
    form: &'a Form,
}

#[derive(Template)]
#[template(path = "admin/team/callback.html")]
struct CallbackPage {
    shell: Shell,
    team: TeamView,
    endpoint: CallbackEndpointView,
    /// The secret that this request made, which is shown only once.
    secret: Option<Secret>,
    messages: Vec<MessageView>,
    form: Form,
    is_saved: bool,
}

fn address(id: &CallbackEndpointId) -> String {
    format!("/callbacks/{id}")
}

impl CallbackPage {
    async fn load(req: &PageRequest, id: CallbackEndpointId) -> Result<Self> {
        let endpoint = callbacks::get(&req.caller, id.clone()).await?;
        let team = endpoint.team_id.clone();
        let query = MessageFilter { endpoint_id: Some(id), ..MessageFilter::default() };
        let recent =
            messages::list(&req.caller, team.clone(), query, PageOptions::first(RECENT_MESSAGES)).await?;
        Ok(Self {
            messages: recent.items,
            team: teams::get(&req.caller, team).await?,
            form: Form::from_iter([
                ("name", endpoint.name.clone()),
                ("url", endpoint.url.clone()),
                ("enabled", endpoint.enabled.to_string()),
                ("launches", endpoint.accept_template_webhook_launches.to_string()),
            ]),
            shell: req.shell(Section::Teams),
            secret: None,
            is_saved: false,
            endpoint,
        })
    }

    fn sample_request_member(&self) -> String {
        format!(r#""callback": {{ "endpointId": "{}", "context": {{ "ticket": 42 }} }}"#, self.endpoint.id)
    }
}

async fn render_list(req: &PageRequest, wanted: Access, form: &Form) -> Reply {
    let header = TeamHeader::load(req, TeamTab::Callbacks, wanted).await?;
    let endpoints = callbacks::list(&req.caller, req.id()?).await?;
    let shell = req.shell(Section::Teams);
    in_place::with_form(req, form, CallbackListPage { shell, header, endpoints, form })
}

async fn reveal(req: &PageRequest, WithSecret { item, secret }: WithSecret<CallbackEndpointView>) -> Reply {
    in_place::page_at(&address(&item.id), CallbackPage { secret, ..CallbackPage::load(req, item.id).await? })
}

fn draft(form: &Form) -> CallbackEndpointDraft {
    CallbackEndpointDraft {
        name: Some(form.text("name").to_owned()),
        url: Some(form.text("url").to_owned()),
        enabled: None,
        accept_template_webhook_launches: Some(form.checked("launches")),
    }
}

pub async fn list(req: PageRequest) -> Reply {
    render_list(&req, Access::Read, &Form::default()).await
}

pub async fn create(req: PageRequest) -> Reply {
    match callbacks::create(&req.caller, req.id()?, draft(&req.form)).await {
        Ok(issued) => reveal(&req, issued).await,
        Err(problem) => render_list(&req, Access::Manage, &req.refusal(problem)?).await,
    }
}

pub async fn show(req: PageRequest) -> Reply {
    page(CallbackPage::load(&req, req.id()?).await?)
}

/// htmx replaces only the form and the heading, since the page may be the one showing of a secret.
pub async fn update(req: PageRequest) -> Reply {
    let draft = CallbackEndpointDraft { enabled: Some(req.form.checked("enabled")), ..draft(&req.form) };
    match callbacks::update(&req.caller, req.id()?, draft).await {
        Ok(saved) if req.is_partial() => {
            let view = CallbackPage { is_saved: true, ..CallbackPage::load(&req, saved.id).await? };
            in_place::with_form(&req, &req.form, view)
        }
        Ok(saved) => req.done(address(&saved.id), format!("Saved {}.", saved.name)),
        Err(problem) => {
            let form = req.refusal(problem)?;
            let view = CallbackPage { form: form.clone(), ..CallbackPage::load(&req, req.id()?).await? };
            in_place::with_form(&req, &form, view)
        }
    }
}

pub async fn rotate(req: PageRequest) -> Reply {
    let rotation = RotationRequest { overlap_hours: req.form.whole_number("overlapHours")?, secret: None };
    reveal(&req, callbacks::rotate(&req.caller, req.id()?, rotation).await?).await
}

/// htmx replaces only the list of old secrets, since the page may be the one showing of the new secret.
pub async fn end_previous_secret(req: PageRequest) -> Reply {
    callbacks::end_previous_secret(&req.caller, req.id()?, req.part("secret")?).await?;
    match req.is_partial() {
        true => in_place::with_form(&req, &req.form, CallbackPage::load(&req, req.id()?).await?),
        false => req.done(address(&req.id()?), "The old secret signs no more callbacks."),
    }
}

pub async fn delete(req: PageRequest) -> Reply {
    let endpoint = callbacks::get(&req.caller, req.id()?).await?;
    callbacks::delete(&req.caller, endpoint.id).await?;
    req.done(TeamTab::Callbacks.of(&endpoint.team_id), format!("Deleted {}.", endpoint.name))
}
