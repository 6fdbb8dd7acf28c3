//! The page of one endpoint, of any kind.

use super::kinds::EndpointDisplay;
use super::setup::SetupGuide;
use super::snippet::CurlSnippet;
use super::{is_on, rules, typed_or};
use crate::domain::events::changes::ChangeRules;
use crate::domain::refusal::size_in_words;
use crate::domain::secret::Secret;
use crate::domain::settings::Setting;
use crate::domain::signature::Scheme;
use crate::manage::automations::{self, AutomationView};
use crate::manage::endpoints::{
    self, DEFAULT_OVERLAP_HOURS, EndpointActivity, EndpointView, MAX_OVERLAP_HOURS,
};
use crate::manage::templates::{self, TemplateView};
use crate::pages::prelude::*;
use crate::store::ledger::refusals::Refusal;
use crate::store::models::EndpointKind;

const MAX_LISTENERS: usize = 50;

pub const OVERLAPS: [(u32, &str); 4] = [
    (0, "Stops at once"),
    (1, "Works for 1 more hour"),
    (DEFAULT_OVERLAP_HOURS, "Works for 24 more hours"),
    (MAX_OVERLAP_HOURS, "Works for 7 more days"),
];

/// A secret or a URL that is shown once, in the answer to the POST that made it.
#[derive(Default)]
pub struct RevealedSecret {
    pub secret: Option<Secret>,
    /// The person pasted the secret, so they need not copy it.
    pub pasted: bool,
    /// The URL of a template webhook, or of an endpoint whose secret is part of it.
    pub url: Option<String>,
}

#[derive(Template)]
#[template(path = "endpoints/show.html")]
struct EndpointPage<'a> {
    shell: Shell,
    form: &'a Form,
    endpoint: EndpointView,
    reveal: RevealedSecret,
    setup: SetupGuide,
    snippet: CurlSnippet,
    activity: EndpointActivity,
    listeners: Vec<AutomationView>,
    /// The template that a trigger, hook or template webhook starts.
    template: Option<TemplateView>,
    /// Warnings about the automation that the endpoint starts.
    warnings: Vec<String>,
    source_off: bool,
    limits_saved: bool,
}

#[derive(Template)]
#[template(path = "endpoints/activity.html")]
struct ActivityFragment {
    shell: Shell,
    activity: EndpointActivity,
}

/// The hours with the same reason, added up under the latest of them.
fn by_reason(activity: &EndpointActivity) -> Vec<Refusal> {
    let mut totals: Vec<Refusal> = Vec::new();
    for refusal in &activity.refusals {
        match totals.iter_mut().find(|total| total.reason == refusal.reason) {
            Some(total) => {
                (total.calls, total.hour) = (total.calls + refusal.calls, total.hour.max(refusal.hour))
            }
            None => totals.push(refusal.clone()),
        }
    }
    totals
}

impl EndpointPage<'_> {
    fn is(&self, kind: EndpointKind) -> bool {
        self.endpoint.kind == kind
    }

    fn has_secret_in_url(&self) -> bool {
        self.endpoint.scheme == Scheme::UrlSecret
    }

    /// Whether the sender brings its key in a handshake.
    fn learns_secret(&self) -> bool {
        self.endpoint.spec.as_ref().is_some_and(|spec| spec.learns_secret())
    }

    /// What the sender calls the thing that is pasted here.
    fn secret_noun(&self) -> &'static str {
        if self.endpoint.scheme.uses_key_pair() { "public key" } else { "secret" }
    }

    fn rotation_help(&self) -> &'static str {
        match self.endpoint.scheme {
            _ if self.learns_secret() => {
                "Leave this empty to wait an hour for a new key from Asana, or paste one that it gave you."
            }
            Scheme::Ed25519 { .. } => {
                "Paste the sender's public key, or leave this empty to have a private key generated."
            }
            Scheme::UrlSecret => "Leave this empty to have one generated. The new URL is shown once.",
            Scheme::Basic => {
                "Write user:password or a password alone, or leave this empty to have a password generated."
            }
            _ => "Leave this empty to have one generated, or paste the sender's own.",
        }
    }

    fn is_git(&self) -> bool {
        self.is(EndpointKind::Repository) || self.is(EndpointKind::App)
    }

    fn served_automation(&self) -> Option<&AutomationView> {
        self.listeners.first().filter(|_| self.endpoint.automation_id.is_some())
    }

    fn add_listener(&self) -> Option<String> {
        let EndpointView { id, kind, team_id, connection_id, can_manage, .. } = &self.endpoint;
        let query = match (kind, team_id, connection_id) {
            (EndpointKind::Events, Some(team), _) => {
                format!("teamId={team}&endpointId={id}")
            }
            (EndpointKind::Repository, _, Some(connection)) => format!("connectionId={connection}"),
            (EndpointKind::Jira, ..) => "source=jira.issue.transitioned".to_owned(),
            _ => return None,
        };
        can_manage.then(|| format!("/admin/automations/new?{query}"))
    }

    /// A secret that the sender has never used is not worth keeping, and triggers and hooks regenerate at once.
    fn overlap(&self) -> String {
        let unused = self.endpoint.issuer().is_some() && self.activity.last_delivery.is_none();
        let at_once = unused || self.is(EndpointKind::Trigger) || self.is(EndpointKind::Hook);
        typed_or(self.form, "overlapHours", if at_once { 0 } else { DEFAULT_OVERLAP_HOURS })
    }

    fn rate(&self) -> String {
        let chosen = self.endpoint.ingress.chosen_rate();
        typed_or(self.form, "ratePerMinute", chosen.map(|rate| rate.to_string()).unwrap_or_default())
    }

    fn kilobytes(&self) -> String {
        let chosen = self.endpoint.ingress.chosen_size().map(|bytes| bytes.div_ceil(1024));
        typed_or(self.form, "maxBodyKb", chosen.map(|kilobytes| kilobytes.to_string()).unwrap_or_default())
    }

    fn default_rate(&self) -> String {
        match self.endpoint.ingress.defaults.rate_per_minute {
            0 => "No limit".to_owned(),
            rate => rate.to_string(),
        }
    }

    fn default_kilobytes(&self) -> String {
        (self.endpoint.ingress.defaults.max_body_bytes / 1024).to_string()
    }

    fn rate_help(&self) -> String {
        match self.endpoint.ingress.defaults.rate_per_minute {
            0 => "Leave empty for no limit, which suits this sender's bursts.".to_owned(),
            rate if self.endpoint.hook().is_some() && !self.endpoint.signature_required => {
                format!("0 is no limit. Leave empty for {rate}.")
            }
            rate => format!(
                "0 is no limit. Leave empty for the default of {rate}, which does not bind senders that would lose \
                 a refused call, such as GitHub."
            ),
        }
    }

    fn size_help(&self) -> String {
        format!("Leave empty for {}.", size_in_words(self.endpoint.ingress.defaults.max_body_bytes))
    }

    fn largest_body(&self) -> String {
        size_in_words(self.endpoint.ingress.max_body_bytes)
    }

    fn keeps_bodies(&self) -> bool {
        typed_or(self.form, "keepBodies", self.endpoint.ingress.keep_bodies) == "true"
    }

    fn allows_get(&self) -> bool {
        typed_or(self.form, "allowGet", self.endpoint.ingress.allow_get) == "true"
    }

    fn networks(&self) -> String {
        typed_or(self.form, "allowedNetworks", self.endpoint.ingress.allowed_networks.ranges().join("\n"))
    }

    /// The pointers that are set, each with its entries on lines of their own.
    fn pointers(&self) -> Vec<(&'static str, String)> {
        let pointers = self.endpoint.spec.iter().flat_map(|spec| {
            [
                ("Type", &spec.type_pointer),
                ("Id", &spec.id_pointer),
                ("Subject", &spec.subject_pointer),
                ("Scope", &spec.scope_pointer),
                ("Time", &spec.time_pointer),
                ("Items", &spec.items_pointer),
                ("Tenant", &spec.tenant_pointer),
            ]
        });
        pointers
            .filter(|(_, set)| !set.is_empty())
            .map(|(label, set)| (label, set.written().join("\n")))
            .collect()
    }

    /// The rules of an endpoint of format `changes`.
    fn rules(&self) -> Option<&ChangeRules> {
        rules::of(&self.endpoint).ok()
    }

    fn other_error(&self) -> String {
        self.form.error_besides(&["secret", "overlapHours", "ratePerMinute", "maxBodyKb", "allowedNetworks"])
    }

    fn switch_label(&self) -> String {
        let what = match self.endpoint.kind {
            EndpointKind::Hook => " the automation",
            EndpointKind::Repository => " the repository",
            _ => "",
        };
        format!("{}{what}", if self.endpoint.enabled { "Disable" } else { "Enable" })
    }

    fn delete_question(&self) -> String {
        let name = &self.endpoint.name;
        match self.endpoint.kind {
            EndpointKind::Hook => {
                format!("Delete the hook of {name}? Its URL stops working; the automation stays.")
            }
            EndpointKind::App => {
                format!("Delete the App secret of {name}? The App's deliveries will be refused.")
            }
            _ => format!("Delete {name}? Its URL stops working for good. Its decisions stay in the ledger."),
        }
    }
}

async fn load<'a>(
    req: &PageRequest,
    id: EndpointId,
    mut reveal: RevealedSecret,
    form: &'a Form,
) -> Result<EndpointPage<'a>> {
    let mut endpoint = endpoints::get(&req.caller, id.clone()).await?;
    endpoint.webhook_url = endpoint.webhook_url.or(reveal.url.clone());
    reveal.url = reveal.url.or(reveal.secret.as_ref().and_then(|secret| endpoint.url_with(secret)));
    let listeners = automations::listening_to(&req.caller, id.clone(), MAX_LISTENERS).await?;
    let automation = listeners
        .first()
        .filter(|_| endpoint.automation_id.is_some())
        .map(|automation| &automation.definition);
    let template = match automation {
        Some(automation) => Some(templates::get(&req.caller, automation.template_id.clone()).await?),
        None => None,
    };
    let warnings = match endpoint.automation_id.clone() {
        Some(automation) => automations::get(&req.caller, automation).await?.warnings,
        None => Vec::new(),
    };
    let now = req.engine.app_state.clock.now();
    Ok(EndpointPage {
        snippet: CurlSnippet::of(&endpoint, reveal.secret.as_ref(), automation.zip(template.as_ref()), now),
        setup: SetupGuide::of(&endpoint),
        activity: endpoints::activity(&req.caller, id).await?,
        source_off: endpoint.kind == EndpointKind::Events
            && !is_on(req, Setting::InboundEvents, endpoint.team_id.clone()).await?,
        shell: req.shell(Section::Endpoints),
        limits_saved: false,
        form,
        endpoint,
        reveal,
        listeners,
        warnings,
        template,
    })
}

pub async fn show(req: PageRequest) -> Reply {
    page(load(&req, req.id()?, RevealedSecret::default(), &Form::default()).await?)
}

pub async fn activity(req: PageRequest) -> Reply {
    let id: EndpointId = req.id()?;
    let activity = endpoints::activity(&req.caller, id.clone()).await?;
    if !req.is_partial() {
        return req.redirect(format!("/endpoints/{id}"));
    }
    page(ActivityFragment { activity, shell: req.shell(Section::Endpoints) })
}

/// The endpoint's page with the one showing of its secret or URL.
pub async fn reveal(req: &PageRequest, id: EndpointId, reveal: RevealedSecret) -> Reply {
    in_place::page_at(&format!("/endpoints/{id}"), load(req, id, reveal, &Form::default()).await?)
}

/// Like `reveal`, after a form in which the secret could be pasted.
pub(super) async fn issued(req: &PageRequest, id: EndpointId, secret: Option<Secret>) -> Reply {
    let pasted = super::pasted_secret(&req.form).is_some();
    reveal(req, id, RevealedSecret { secret, pasted, url: None }).await
}

/// Leaves the rest of the page as it is, since that may be the one showing of a secret.
pub(super) async fn limits_saved(req: &PageRequest, id: EndpointId) -> Reply {
    let form = Form::default();
    let saved = EndpointPage { limits_saved: true, ..load(req, id, RevealedSecret::default(), &form).await? };
    in_place::with_form(req, &form, saved)
}

/// The part of the page that htmx asked for, as it is now.
pub(super) async fn redrawn(req: &PageRequest, id: EndpointId) -> Reply {
    let form = Form::default();
    in_place::with_form(req, &form, load(req, id, RevealedSecret::default(), &form).await?)
}

pub(super) async fn refused(req: &PageRequest, id: EndpointId, problem: Problem) -> Reply {
    let form = req.refusal(problem)?;
    in_place::with_form(req, &form, load(req, id, RevealedSecret::default(), &form).await?)
}
