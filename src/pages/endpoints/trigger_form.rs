//! Making a trigger, and changing its filter, prompt, workspace and template.

use super::{MAX_CHOICES, chosen_team, led_teams, pasted_secret, show, trigger_options, typed_or};
use crate::domain::form::{Field, FieldKind};
use crate::domain::sources::When;
use crate::explain::example;
use crate::explain::tester::TestedSource;
use crate::manage::automations::{self, TemplateChoice};
use crate::manage::endpoints::EndpointView;
use crate::manage::services::{self, ServiceView};
use crate::manage::triggers::{self, MAX_PER_SERVICE, TriggerDraft, TriggerSender, TriggerView};
use crate::manage::{Caller, seed};
use crate::pages::display::joined;
use crate::pages::editing::Control;
use crate::pages::editing::picker::{PICK, PlaceholderPicker};
use crate::pages::prelude::*;
use crate::store::models::Owner;

/// A sender, its label, what it sends, and the prompt that a new form starts with.
const SENDERS: [(TriggerSender, &str, &str, &str); 3] = [
    (
        TriggerSender::Github,
        "GitHub",
        "Any repository's events, also from Gitea",
        "{{sender}} caused a {{event}} event in {{repo}}.",
    ),
    (
        TriggerSender::Slack,
        "Slack",
        "A slash command or an event",
        "{{user_name}} wrote in {{channel_name}}: {{text}}",
    ),
    (TriggerSender::Generic, "Generic", "Anything that can sign JSON", "A call arrived: {{payload}}"),
];

#[derive(Template)]
#[template(path = "endpoints/trigger_form.html")]
struct TriggerFormPage<'a> {
    shell: Shell,
    form: &'a Form,
    /// `None` while the trigger is being created.
    trigger: Option<&'a TriggerView>,
    sender: TriggerSender,
    teams: Vec<(TeamId, String)>,
    team: TeamId,
    /// The team's services.
    services: Vec<ServiceView>,
    templates: Vec<TemplateChoice>,
    template: TemplateId,
    options: Vec<Control>,
}

fn field_name(field: &Field) -> String {
    format!("filter.{}", field.key)
}

fn filter(form: &Form, sender: TriggerSender) -> Value {
    let member = |field: &Field| {
        let typed = typed_or(form, &field_name(field), field.initial);
        let value = match field.kind {
            FieldKind::List => json!(Form::from_iter([("list", &typed)]).list("list")),
            _ => json!(typed),
        };
        // An empty list is no filter, except for the first field, which the source then asks for in words.
        (value != json!([]) || !field.initial.is_empty()).then(|| (field.key.to_owned(), value))
    };
    Value::Object(sender.source().descriptor().filters.iter().filter_map(member).collect())
}

impl TriggerFormPage<'_> {
    fn action(&self) -> String {
        self.trigger
            .map_or("/triggers/new".to_owned(), |trigger| format!("/endpoints/{}/edit", trigger.endpoint_id))
    }

    fn fields(&self) -> &'static [Field] {
        self.sender.source().descriptor().filters
    }

    fn typed(&self, field: &Field) -> String {
        typed_or(self.form, &field_name(field), field.initial)
    }

    /// A change is checked as its automation's, which calls them `filters`.
    fn filter_error(&self, field: &Field) -> String {
        self.form.error(&field_name(field)) + &self.form.error(&format!("filters.{}", field.key))
    }

    fn choices(&self, field: &Field) -> Vec<(&'static str, String)> {
        match field.kind {
            FieldKind::OneOf(words) => words.iter().map(|word| (*word, format!("A Slack {word}"))).collect(),
            _ => Vec::new(),
        }
    }

    /// A starter that nobody touched follows the sender.
    fn prompt(&self) -> &str {
        let typed = self.form.text("template");
        let untouched =
            self.form.all("template").is_empty() || SENDERS.iter().any(|(.., starter)| *starter == typed);
        let starter = SENDERS
            .iter()
            .find(|(sender, ..)| *sender == self.sender)
            .filter(|_| untouched && self.trigger.is_none());
        starter.map_or(typed, |(.., starter)| starter)
    }

    /// The placeholders that this filter's occurrences fill. While the filter is unfinished, those of any.
    fn keys(&self) -> Vec<String> {
        let source = self.sender.source();
        let any = match self.sender {
            TriggerSender::Github => json!({ "events": ["push"] }),
            TriggerSender::Slack => json!({ "type": "command", "name": "any" }),
            TriggerSender::Generic => return Vec::new(),
        };
        let when =
            When::accept(source, &filter(self.form, self.sender)).or_else(|_| When::accept(source, &any));
        let mut keys = Vec::new();
        for sample in when.iter().flat_map(When::samples) {
            for key in sample
                .facts
                .placeholder_keys(sample.payload.json())
                .as_object()
                .into_iter()
                .flat_map(|slots| slots.keys())
            {
                if key != "trigger" && !keys.contains(key) {
                    keys.push(key.clone());
                }
            }
        }
        keys
    }

    fn named_services(&self) -> Vec<(&ServiceId, &str)> {
        let named = self.services.iter().filter(|service| !service.is_default);
        named.map(|service| (&service.id, service.name.as_str())).collect()
    }

    /// The workspaces on offer. They include the saved one even if its grant has gone, so that saving keeps it.
    fn workspaces(&self) -> Vec<(&str, String)> {
        let chosen = self
            .trigger
            .and_then(|trigger| trigger.service_id.as_ref())
            .map_or(self.form.text("serviceId"), ServiceId::as_str);
        let named = self.services.iter().find(|service| service.id.as_str() == chosen);
        let service = named.or(self.services.iter().find(|service| service.is_default));
        let allowed = service.map_or(&[][..], |service| &service.allowed_workspaces);
        let revoked = self
            .trigger
            .and_then(|trigger| trigger.workspace.as_ref())
            .filter(|name| !allowed.contains(name));
        let revoked = revoked.map(|name| (name.as_str(), format!("{name} (no longer allowed)")));
        allowed.iter().map(|name| (name.as_str(), name.clone())).chain(revoked).collect()
    }

    fn template_names(&self) -> Vec<(&TemplateId, &str)> {
        let gone = self.templates.iter().all(|choice| choice.id != self.template);
        let gone = gone.then_some((&self.template, "A template that is no longer available"));
        self.templates.iter().map(|choice| (&choice.id, choice.name.as_str())).chain(gone).collect()
    }

    fn chosen(&self) -> Option<&TemplateChoice> {
        self.templates.iter().find(|choice| choice.id == self.template)
    }

    fn template_help(&self) -> &str {
        self.chosen().map_or("", |choice| &choice.description)
    }

    fn template_warning(&self) -> Option<&str> {
        self.chosen()?.warning.as_deref()
    }

    fn other_error(&self) -> String {
        if self.options.iter().any(|option| !option.error.is_empty())
            || self.fields().iter().any(|field| !self.filter_error(field).is_empty())
        {
            return String::new();
        }
        self.form.error_besides(&["name", "template", "templateId", "secret"])
    }
}

/// What the prompt can read: the fields of the trigger's latest call, or of a sample.
async fn prompt_picker(req: &PageRequest, tested: TestedSource, filter: &Value) -> Result<PlaceholderPicker> {
    let (when, mut picker) = (When::accept(tested.source, filter).ok(), PlaceholderPicker::for_paths());
    if let Some(example) = example::for_source(&req.caller, tested, when).await? {
        picker.add_example(&example, &req.shell(Section::Endpoints));
    }
    picker.add_common();
    Ok(picker)
}

async fn render(req: &PageRequest, form: &Form, saved: Option<(&TriggerView, &EndpointView)>) -> Reply {
    let (teams, trigger) = (led_teams(req).await?, saved.map(|(trigger, _)| trigger));
    let team = chosen_team(saved.map(|(_, endpoint)| endpoint), &teams, form)?;
    let sender = trigger
        .and_then(|trigger| trigger.source)
        .or(form.text("source").parse().ok())
        .unwrap_or(TriggerSender::Github);
    if !form.text(PICK).is_empty() {
        let automation = saved.and_then(|(_, endpoint)| endpoint.automation_id.clone());
        let tested =
            TestedSource { owner: Owner::Team(team), automation, source: sender.source(), endpoint: None };
        return page(prompt_picker(req, tested, &filter(form, sender)).await?);
    }
    let mut services = services::list(&req.caller, PageOptions::first(MAX_CHOICES)).await?.items;
    services.retain(|service| service.team_id == team);
    let templates = trigger_options::choices(&req.caller, team.clone()).await?;
    let offered = |id: &TemplateId| trigger.is_some() || templates.iter().any(|choice| choice.id == *id);
    let wanted =
        [form.text("templateId").parse().ok(), Some(seed::default_template()?)].into_iter().flatten();
    let template = wanted.chain(templates.first().map(|choice| choice.id.clone())).find(offered);
    let template = template.map_or_else(seed::default_template, Ok)?;
    let chosen = templates.iter().find(|choice| choice.id == template);
    let options = trigger_options::controls(&req.caller, form, trigger, chosen).await?;
    let shell = req.shell(Section::Endpoints);
    let view =
        TriggerFormPage { shell, form, trigger, sender, teams, team, services, templates, template, options };
    in_place::with_form(req, form, view)
}

fn draft(form: &Form, sender: TriggerSender) -> Result<TriggerDraft> {
    Ok(TriggerDraft {
        name: Some(form.text("name").to_owned()),
        source: Some(sender),
        filter: Some(filter(form, sender)),
        workspace: Some(form.optional("workspace")?),
        template: Some(form.text("template").to_owned()),
        template_id: form.optional("templateId")?,
        ..TriggerDraft::default()
    })
}

pub async fn new(req: PageRequest) -> Reply {
    let preset = ["teamId", "source", "serviceId", "templateId", "name", "filter.name"]
        .map(|key| (key, req.form.text(key)));
    render(&req, &Form::from_iter(preset), None).await
}

pub async fn create(req: PageRequest) -> Reply {
    let form = &req.form;
    if form.is_redraw() {
        return render(&req, form, None).await;
    }
    let created = async {
        let inputs = trigger_options::read(&req.caller, form, form.required("teamId")?, None).await?;
        let draft =
            TriggerDraft { inputs, secret: pasted_secret(form), ..draft(form, form.required("source")?)? };
        let service = match form.optional("serviceId")? {
            Some(named) => named,
            None => services::default_of(&req.caller, form.required("teamId")?).await?,
        };
        triggers::create(&req.caller, service, draft).await
    };
    match created.await {
        Ok(issued) => show::issued(&req, issued.item.endpoint_id, issued.secret).await,
        Err(problem) => render(&req, &req.refusal(problem)?, None).await,
    }
}

async fn find(caller: &Caller, endpoint: &EndpointView) -> Result<(ServiceId, TriggerView)> {
    let missing = || Problem::not_found("trigger");
    let automation = automations::get(caller, endpoint.automation_id.clone().ok_or_else(missing)?).await?;
    let service = automation.definition.service_id.ok_or_else(missing)?;
    let siblings = triggers::list(caller, service.clone(), PageOptions::first(MAX_PER_SERVICE)).await?.items;
    let trigger = siblings.into_iter().find(|trigger| trigger.endpoint_id == endpoint.id);
    Ok((service, trigger.ok_or_else(missing)?))
}

pub async fn edit(req: &PageRequest, endpoint: &EndpointView) -> Reply {
    let (_, trigger) = find(&req.caller, endpoint).await?;
    let written = |(key, value): (&String, &Value)| (format!("filter.{key}"), joined(value, ", "));
    let fields = [
        ("name", trigger.name.clone()),
        ("workspace", trigger.workspace.clone().unwrap_or_default()),
        ("template", trigger.template.as_ref().map(ToString::to_string).unwrap_or_default()),
        ("templateId", trigger.template_id.to_string()),
    ];
    let filters = trigger.filter.as_object().into_iter().flatten().map(written);
    let form = filters.chain(fields.map(|(key, value)| (key.to_owned(), value))).collect();
    render(req, &form, Some((&trigger, endpoint))).await
}

pub async fn update(req: &PageRequest, endpoint: &EndpointView) -> Reply {
    let (form, (service, trigger)) = (&req.form, find(&req.caller, endpoint).await?);
    if form.is_redraw() {
        return render(req, form, Some((&trigger, endpoint))).await;
    }
    let updated = async {
        let draft = draft(form, trigger.source.ok_or_else(|| Problem::not_found("trigger"))?)?;
        let team = endpoint.team_id.clone().ok_or_else(|| Problem::not_found("team"))?;
        let inputs = trigger_options::read(&req.caller, form, team, Some(&trigger)).await?;
        triggers::update(&req.caller, service, trigger.id.clone(), TriggerDraft { inputs, ..draft }).await
    };
    match updated.await {
        Ok(saved) => req.done(format!("/endpoints/{}", endpoint.id), format!("Saved {}.", saved.name)),
        Err(problem) => render(req, &req.refusal(problem)?, Some((&trigger, endpoint))).await,
    }
}
