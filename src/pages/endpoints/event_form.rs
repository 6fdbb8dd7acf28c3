//! Making an event endpoint, and changing how it reads what arrives.

use serde_json::Map;

use super::{chosen_team, is_on, led_teams, pasted_secret, show, typed_or};
use crate::domain::events::{EndpointSpecFields, Format, Preset};
use crate::domain::json::field_names;
use crate::domain::settings::Setting;
use crate::domain::signature::{Encoding, SchemeName};
use crate::manage::endpoints::{self, EndpointDraft, EndpointView};
use crate::manage::event_endpoints;
use crate::pages::display::joined;
use crate::pages::prelude::*;

/// The card for a sender that has no preset.
const CUSTOM: &str = "custom";

const FORMATS: [(Format, &str); 3] =
    [(Format::Json, "Any JSON"), (Format::CloudEvents, "CloudEvents"), (Format::Changes, "Database changes")];
const ENCODINGS: [(Encoding, &str); 2] = [(Encoding::Hex, "Hex"), (Encoding::Base64, "Base64")];

const TENANT_HELP: &str = "Where a record says whose it is, such as /workspaceId. Each automation then hears one \
    tenant, and a change without one is refused. Leave it empty if all the data is yours.";

/// A pointer's key, its label, and what it is for.
const POINTERS: [(&str, &str, &str); 6] = [
    ("typePointer", "Type", "What automations filter on. Without one, /type."),
    (
        "idPointer",
        "Id",
        "Tells a redelivery from a new event. Without one, the Idempotency-Key, or else the body for 3 minutes.",
    ),
    ("subjectPointer", "Subject", "One subject starts at most one run. Without one, the id."),
    ("scopePointer", "Scope", "What a cooldown is counted over. Without one, the type."),
    ("timePointer", "Time", "When the event happened, if the sender says."),
    ("itemsPointer", "Items", "A list whose elements are each an event of their own."),
];

#[derive(Template)]
#[template(path = "endpoints/event_form.html")]
struct EventEndpointFormPage<'a> {
    shell: Shell,
    form: &'a Form,
    /// `None` while the endpoint is being created.
    endpoint: Option<&'a EndpointView>,
    teams: Vec<(TeamId, String)>,
    team: TeamId,
    source_off: bool,
}

impl EventEndpointFormPage<'_> {
    fn action(&self) -> String {
        self.endpoint
            .map_or("/endpoints/new".to_owned(), |endpoint| format!("/endpoints/{}/edit", endpoint.id))
    }

    /// This form's address, with the choices made so far.
    fn return_address(&self) -> String {
        let preset = self.preset().map(Preset::as_str).or(self.shows_reading().then_some(CUSTOM));
        format!("{}?teamId={}&preset={}", self.action(), self.team, preset.unwrap_or_default())
    }

    fn preset(&self) -> Option<Preset> {
        match self.endpoint {
            Some(endpoint) => endpoint.spec.as_ref()?.preset,
            None => self.form.text("preset").parse().ok(),
        }
    }

    fn shows_reading(&self) -> bool {
        self.endpoint.is_some() || self.form.text("preset") == CUSTOM
    }

    /// The formats on offer. A preset that sends data changes takes only that format, and no other preset takes it.
    fn formats(&self) -> Vec<(Format, &'static str)> {
        let suits =
            |format| self.preset().is_none_or(|preset| preset.sends_changes() == (format == Format::Changes));
        FORMATS.into_iter().filter(|(format, _)| suits(*format)).collect()
    }

    fn asks_tenant(&self) -> bool {
        !self.shows_reading() && self.preset().is_some_and(Preset::sends_changes)
    }

    /// The tenant pointer, which follows the chosen preset until someone types otherwise.
    fn tenant(&self) -> &str {
        let offered = |field: &str| {
            if self.form.text(field).parse() == Ok(Preset::Documents) { "/workspaceId" } else { "" }
        };
        let typed = self.form.text("tenantPointer");
        if self.endpoint.is_none() && typed == offered("tenantFor") { offered("preset") } else { typed }
    }

    fn schemes(&self) -> Vec<(SchemeName, &'static str)> {
        SchemeName::ALL.iter().map(|&scheme| (scheme, scheme.label())).collect()
    }

    fn secret_help(&self) -> String {
        match self.preset() {
            Some(Preset::Asana) => {
                "Leave this empty. Asana sends its key when the webhook is created.".to_owned()
            }
            Some(Preset::Discord) => "Paste the app's public key, here or on the next page.".to_owned(),
            Some(preset) if preset.sender_issues_secret() => format!(
                "{} issues the secret, often only once it has the URL. If you do not have it yet, leave this \
                 empty and paste it on the next page.",
                preset.label()
            ),
            _ => "Leave this empty to have one generated, or paste the one that the sender already uses."
                .to_owned(),
        }
    }

    fn other_error(&self) -> String {
        let reading = field_names::<EndpointSpecFields>()
            .iter()
            .filter(|key| !["preset", "rules", "hook"].contains(key) && self.shows_reading());
        self.form.error_besides(&Vec::from_iter(reading.copied().chain(["name", "secret", "tenantPointer"])))
    }
}

async fn render(req: &PageRequest, form: &Form, endpoint: Option<&EndpointView>) -> Reply {
    let teams = led_teams(req).await?;
    let team = chosen_team(endpoint, &teams, form)?;
    let source_off = !is_on(req, Setting::InboundEvents, Some(team.clone())).await?;
    let shell = req.shell(Section::Endpoints);
    in_place::with_form(req, form, EventEndpointFormPage { shell, form, endpoint, teams, team, source_off })
}

/// The posted scheme, format and pointers, without the fields that the chosen scheme or format hides.
fn reading(form: &Form) -> Result<Map<String, Value>> {
    let scheme: Option<SchemeName> = form.optional("scheme")?;
    let has_layout = scheme.is_some_and(SchemeName::has_layout);
    let is_changes = form.optional("format")? == Some(Format::Changes);
    let used = |key: &'static str, is_used: bool| {
        (key, json!(Some(form.text(key)).filter(|typed| is_used && !typed.is_empty())))
    };
    let settings = [
        ("scheme", json!(scheme)),
        used("signatureHeader", has_layout || scheme == Some(SchemeName::SharedSecret)),
        used("signaturePrefix", has_layout),
        used("signatureEncoding", has_layout),
        used("format", true),
        used("tenantPointer", is_changes),
    ];
    let pointers = POINTERS
        .map(|(key, ..)| (key, json!(Vec::from_iter(form.text(key).lines().filter(|_| !is_changes)))));
    Ok(settings.into_iter().chain(pointers).map(|(key, value)| (key.to_owned(), value)).collect())
}

pub async fn new(req: PageRequest) -> Reply {
    render(&req, &Form::from_iter(["teamId", "preset"].map(|key| (key, req.form.text(key)))), None).await
}

pub async fn create(req: PageRequest) -> Reply {
    let form = &req.form;
    if form.is_redraw() {
        return render(&req, form, None).await;
    }
    let created = async {
        let spec = match form.text("preset") {
            "" => return Err(Code::InvalidRequest.because("Choose the sender, or “Something else”.")),
            CUSTOM => reading(form)?,
            preset => {
                let has_tenants = preset.parse().is_ok_and(Preset::sends_changes);
                let tenant =
                    has_tenants.then(|| ("tenantPointer".to_owned(), form.text("tenantPointer").into()));
                [("preset".to_owned(), preset.into())].into_iter().chain(tenant).collect()
            }
        };
        let name = Some(form.text("name").to_owned());
        let draft = EndpointDraft { name, secret: pasted_secret(form), spec, ..EndpointDraft::default() };
        event_endpoints::create(&req.caller, form.required("teamId")?, draft).await
    };
    match created.await {
        Ok(issued) => show::issued(&req, issued.item.id, issued.secret).await,
        Err(problem) => render(&req, &req.refusal(problem)?, None).await,
    }
}

pub async fn edit(req: &PageRequest, endpoint: &EndpointView) -> Reply {
    let written = |(key, value): (String, Value)| (key, joined(&value, "\n"));
    let members = endpoint.spec.iter().flat_map(|spec| spec.to_json()).map(written);
    render(req, &members.chain([("name".to_owned(), endpoint.name.clone())]).collect(), Some(endpoint)).await
}

pub async fn update(req: &PageRequest, endpoint: &EndpointView) -> Reply {
    let form = &req.form;
    let updated = async {
        let name = Some(typed_or(form, "name", &endpoint.name));
        let draft = EndpointDraft { name, spec: reading(form)?, ..EndpointDraft::default() };
        endpoints::update(&req.caller, endpoint.id.clone(), draft).await
    };
    match updated.await {
        Ok(saved) => req.done(format!("/endpoints/{}", saved.id), format!("Saved {}.", saved.name)),
        Err(problem) => render(req, &req.refusal(problem)?, Some(endpoint)).await,
    }
}
