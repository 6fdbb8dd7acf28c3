//! Where a team's alerts go.

use super::{TeamHeader, TeamTab};
use crate::manage::alerts::{self, DestinationDraft, DestinationView};
use crate::pages::prelude::*;
use crate::store::models::DestinationKind;

/// One kind of destination. Its field is named after it, so that choosing another loses nothing typed.
struct DestinationOption {
    kind: DestinationKind,
    title: &'static str,
    label: &'static str,
    example: &'static str,
    help: &'static str,
}

const DESTINATION_OPTIONS: [DestinationOption; 3] = [
    DestinationOption {
        kind: DestinationKind::Slack,
        title: "Slack",
        label: "Channel",
        example: "#alerts",
        help: "One that the team is granted.",
    },
    DestinationOption {
        kind: DestinationKind::Email,
        title: "Mail",
        label: "Addresses",
        example: "on-call@example.com",
        help: "Members of the team, or addresses that it is granted, with commas between.",
    },
    DestinationOption {
        kind: DestinationKind::Webhook,
        title: "Webhook",
        label: "URL",
        example: "https://chat.example.com/hooks/…",
        help: "Each alert is posted to it as JSON. Once saved, only its origin is shown.",
    },
];

#[derive(Template)]
#[template(path = "admin/team/alerts.html")]
struct AlertDestinationPage {
    shell: Shell,
    header: TeamHeader,
    destination: Option<DestinationView>,
    form: Form,
}

impl AlertDestinationPage {
    async fn load(req: &PageRequest, wanted: Access, form: Form) -> Result<Self> {
        let header = TeamHeader::load(req, TeamTab::Alerts, wanted).await?;
        let destination = alerts::destination(&req.caller, req.id()?).await?;
        Ok(Self { shell: req.shell(Section::Teams), header, destination, form })
    }

    fn is_chosen(&self, option: &DestinationOption) -> bool {
        self.form.text("kind").parse().unwrap_or(DESTINATION_OPTIONS[0].kind) == option.kind
    }

    /// A webhook's URL is not shown again, so a blank field keeps it.
    fn has_stored_url(&self, kind: DestinationKind) -> bool {
        kind == DestinationKind::Webhook
            && self.destination.as_ref().is_some_and(|current| current.kind == kind)
    }

    fn placeholder(&self, option: &DestinationOption) -> &'static str {
        if self.has_stored_url(option.kind) { "Stored. Type to replace it." } else { option.example }
    }

    fn error(&self, option: &DestinationOption) -> String {
        if self.is_chosen(option) { self.form.error("target") } else { String::new() }
    }
}

fn title(destination: &DestinationView) -> &'static str {
    let option = DESTINATION_OPTIONS.iter().find(|option| option.kind == destination.kind);
    option.map_or("", |option| option.title)
}

pub async fn show(req: PageRequest) -> Reply {
    let mut view = AlertDestinationPage::load(&req, Access::Read, Form::default()).await?;
    if let Some(DestinationView { kind, label }) = &view.destination {
        view.form.append("kind", kind.as_str());
        if *kind != DestinationKind::Webhook {
            view.form.append(kind.as_str(), label);
        }
    }
    page(view)
}

pub async fn save(req: PageRequest) -> Reply {
    let (form, view) = (&req.form, AlertDestinationPage::load(&req, Access::Manage, Form::default()).await?);
    let kind: DestinationKind = form.required("kind")?;
    if view.has_stored_url(kind) && form.text(kind.as_str()).is_empty() {
        return req.done(view.header.here(), "Alerts still go to the stored URL.");
    }
    let draft = DestinationDraft { kind, target: form.password(kind.as_str()) };
    match alerts::set_destination(&req.caller, req.id()?, draft).await {
        Ok(saved) => req.done(
            view.header.here(),
            format!("Alerts now go to {}. Send a test to see one arrive.", saved.label),
        ),
        Err(problem) => refused(AlertDestinationPage { form: req.refusal(problem)?, ..view }),
    }
}

pub async fn remove(req: PageRequest) -> Reply {
    alerts::remove_destination(&req.caller, req.id()?).await?;
    req.done(TeamTab::Alerts.of(&req.id()?), "Alerts now show only in the dashboard.")
}

/// Leads to the message's own page, which follows it until it has arrived.
pub async fn test(req: PageRequest) -> Reply {
    let message = alerts::send_test(&req.caller, req.id()?).await?;
    req.redirect(format!("{}/{message}", TeamTab::Messages.of(&req.id()?)))
}
