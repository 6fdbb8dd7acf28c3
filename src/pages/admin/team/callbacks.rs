//! The addresses that a team's runs may call back, and the page of each.

use askama::Template;

use super::messages::Sent;
use super::{Frame, Tab};
use crate::domain::ids::CallbackEndpointId;
use crate::domain::problem::Problem;
use crate::domain::secret::Secret;
use crate::manage::callback_endpoints::{self as callbacks, CallbackEndpointDraft, CallbackEndpointView};
use crate::manage::endpoints::{DEFAULT_OVERLAP_HOURS, Issued, Rotation};
use crate::manage::messages::{self, MessageQuery, MessageView};
use crate::manage::teams::{self, TeamView};
use crate::pages::endpoints::OVERLAPS;
use crate::pages::form::Form;
use crate::pages::in_place;
use crate::pages::shell::{Section, Shell};
use crate::pages::tones::Badge;
use crate::pages::visit::{Reply, Visit, fixable, page};
use crate::policy::permissions::Access;
use crate::store::ledger::Window;

const RECENT_MESSAGES: usize = 10;

#[derive(Template)]
#[template(path = "admin/team/callbacks.html")]
struct ListPage<'a> {
    shell: Shell,
    frame: Frame,
    endpoints: Vec<CallbackEndpointView>,
    form: &'a Form,
}

#[derive(Template)]
#[template(path = "admin/team/callback.html")]
struct EndpointPage {
    shell: Shell,
    team: TeamView,
    endpoint: CallbackEndpointView,
    /// The one that this request made.
    secret: Option<Secret>,
    messages: Vec<MessageView>,
    form: Form,
    is_saved: bool,
}

fn address(id: &CallbackEndpointId) -> String {
    format!("/callbacks/{id}")
}

impl EndpointPage {
    async fn load(visit: &Visit, id: CallbackEndpointId) -> Result<Self, Problem> {
        let endpoint = callbacks::get(&visit.desk, id.clone()).await?;
        let (team, own) =
            (endpoint.team_id.clone(), MessageQuery { endpoint_id: Some(id), ..MessageQuery::default() });
        Ok(Self {
            messages: messages::list(&visit.desk, team.clone(), own, Window::first(RECENT_MESSAGES))
                .await?
                .items,
            team: teams::get(&visit.desk, team).await?,
            form: Form::from_iter([
                ("name", endpoint.name.clone()),
                ("url", endpoint.url.clone()),
                ("enabled", endpoint.enabled.to_string()),
                ("launches", endpoint.accept_template_webhook_launches.to_string()),
            ]),
            shell: visit.shell(Section::Teams),
            secret: None,
            is_saved: false,
            endpoint,
        })
    }

    fn asking_member(&self) -> String {
        format!(r#""callback": {{ "endpointId": "{}", "context": {{ "ticket": 42 }} }}"#, self.endpoint.id)
    }
}

async fn draw_list(visit: &Visit, wanted: Access, form: &Form) -> Reply {
    let frame = Frame::load(visit, Tab::Callbacks, wanted).await?;
    let endpoints = callbacks::list(&visit.desk, visit.id()?).await?;
    in_place::with_form(visit, form, ListPage { shell: visit.shell(Section::Teams), frame, endpoints, form })
}

async fn reveal(visit: &Visit, Issued { item, secret }: Issued<CallbackEndpointView>) -> Reply {
    in_place::arrived(
        &address(&item.id),
        EndpointPage { secret, ..EndpointPage::load(visit, item.id).await? },
    )
}

fn draft(form: &Form) -> CallbackEndpointDraft {
    CallbackEndpointDraft {
        name: Some(form.text("name").to_owned()),
        url: Some(form.text("url").to_owned()),
        enabled: None,
        accept_template_webhook_launches: Some(form.checked("launches")),
    }
}

pub async fn list(visit: Visit) -> Reply {
    draw_list(&visit, Access::Read, &Form::default()).await
}

pub async fn create(visit: Visit) -> Reply {
    match callbacks::create(&visit.desk, visit.id()?, draft(&visit.form)).await {
        Ok(issued) => reveal(&visit, issued).await,
        Err(problem) => draw_list(&visit, Access::Manage, &visit.form.refused(fixable(problem)?)).await,
    }
}

pub async fn show(visit: Visit) -> Reply {
    page(EndpointPage::load(&visit, visit.id()?).await?)
}

/// htmx replaces only the form and the heading, since the page may be the one showing of a secret.
pub async fn update(visit: Visit) -> Reply {
    let draft = CallbackEndpointDraft { enabled: Some(visit.form.checked("enabled")), ..draft(&visit.form) };
    match callbacks::update(&visit.desk, visit.id()?, draft).await {
        Ok(saved) if visit.is_partial() => {
            let drawn = EndpointPage { is_saved: true, ..EndpointPage::load(&visit, saved.id).await? };
            in_place::with_form(&visit, &visit.form, drawn)
        }
        Ok(saved) => visit.done(address(&saved.id), format!("Saved {}.", saved.name)),
        Err(problem) => {
            let form = visit.form.refused(fixable(problem)?);
            let drawn = EndpointPage { form: form.clone(), ..EndpointPage::load(&visit, visit.id()?).await? };
            in_place::with_form(&visit, &form, drawn)
        }
    }
}

pub async fn rotate(visit: Visit) -> Reply {
    let rotation = Rotation { overlap_hours: visit.form.whole_number("overlapHours")?, secret: None };
    reveal(&visit, callbacks::rotate(&visit.desk, visit.id()?, rotation).await?).await
}

pub async fn delete(visit: Visit) -> Reply {
    let endpoint = callbacks::get(&visit.desk, visit.id()?).await?;
    callbacks::delete(&visit.desk, endpoint.id).await?;
    visit.done(Tab::Callbacks.of(&endpoint.team_id), format!("Deleted {}.", endpoint.name))
}
