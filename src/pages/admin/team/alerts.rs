//! Where a team's alerts go.

use askama::Template;

use super::{Frame, Tab};
use crate::domain::problem::Problem;
use crate::manage::alerts::{self, DestinationDraft, DestinationView};
use crate::pages::form::Form;
use crate::pages::request::{PageRequest, Reply, fixable, page, refused};
use crate::pages::shell::{Section, Shell};
use crate::policy::permissions::Access;
use crate::store::models::DestinationKind;

/// One kind of destination. Its field is named after it, so that choosing another loses nothing typed.
struct Offer {
    kind: DestinationKind,
    title: &'static str,
    label: &'static str,
    example: &'static str,
    help: &'static str,
}

const OFFERS: [Offer; 3] = [
    Offer {
        kind: DestinationKind::Slack,
        title: "Slack",
        label: "Channel",
        example: "#alerts",
        help: "One that the team is granted.",
    },
    Offer {
        kind: DestinationKind::Email,
        title: "Mail",
        label: "Addresses",
        example: "on-call@example.com",
        help: "Members of the team, or addresses that it is granted, with commas between.",
    },
    Offer {
        kind: DestinationKind::Webhook,
        title: "Webhook",
        label: "URL",
        example: "https://chat.example.com/hooks/…",
        help: "Each alert is posted to it as JSON. Once saved, only its origin is shown.",
    },
];

#[derive(Template)]
#[template(path = "admin/team/alerts.html")]
struct AlertsPage {
    shell: Shell,
    frame: Frame,
    destination: Option<DestinationView>,
    form: Form,
}

impl AlertsPage {
    async fn load(req: &PageRequest, wanted: Access, form: Form) -> Result<Self, Problem> {
        let frame = Frame::load(req, Tab::Alerts, wanted).await?;
        let destination = alerts::destination(&req.caller, req.id()?).await?;
        Ok(Self { shell: req.shell(Section::Teams), frame, destination, form })
    }

    fn is_chosen(&self, offer: &Offer) -> bool {
        self.form.text("kind").parse().unwrap_or(OFFERS[0].kind) == offer.kind
    }

    /// A webhook's URL is not shown again, so a blank field keeps it.
    fn has_stored_url(&self, kind: DestinationKind) -> bool {
        kind == DestinationKind::Webhook && self.destination.as_ref().is_some_and(|own| own.kind == kind)
    }

    fn placeholder(&self, offer: &Offer) -> &'static str {
        if self.has_stored_url(offer.kind) { "Stored. Type to replace it." } else { offer.example }
    }

    fn error(&self, offer: &Offer) -> String {
        if self.is_chosen(offer) { self.form.error("target") } else { String::new() }
    }
}

fn title(destination: &DestinationView) -> &'static str {
    OFFERS.iter().find(|offer| offer.kind == destination.kind).map_or("", |offer| offer.title)
}

pub async fn show(req: PageRequest) -> Reply {
    let mut drawn = AlertsPage::load(&req, Access::Read, Form::default()).await?;
    if let Some(DestinationView { kind, label }) = &drawn.destination {
        drawn.form.append("kind", kind.as_str());
        if *kind != DestinationKind::Webhook {
            drawn.form.append(kind.as_str(), label);
        }
    }
    page(drawn)
}

pub async fn save(req: PageRequest) -> Reply {
    let (form, drawn) = (&req.form, AlertsPage::load(&req, Access::Manage, Form::default()).await?);
    let kind: DestinationKind = form.required("kind")?;
    if drawn.has_stored_url(kind) && form.text(kind.as_str()).is_empty() {
        return req.done(drawn.frame.here(), "Alerts still go to the stored URL.");
    }
    let draft = DestinationDraft { kind, target: form.password(kind.as_str()) };
    match alerts::set_destination(&req.caller, req.id()?, draft).await {
        Ok(saved) => req.done(
            drawn.frame.here(),
            format!("Alerts now go to {}. Send a test to see one arrive.", saved.label),
        ),
        Err(problem) => refused(AlertsPage { form: form.refused(fixable(problem)?), ..drawn }),
    }
}

pub async fn remove(req: PageRequest) -> Reply {
    alerts::remove_destination(&req.caller, req.id()?).await?;
    req.done(Tab::Alerts.of(&req.id()?), "Alerts now show only in the dashboard.")
}

/// Leads to the message's own page, which follows it until it has arrived.
pub async fn test(req: PageRequest) -> Reply {
    let message = alerts::send_test(&req.caller, req.id()?).await?;
    req.redirect(format!("{}/{message}", Tab::Messages.of(&req.id()?)))
}
