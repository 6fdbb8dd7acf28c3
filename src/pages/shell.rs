//! The frame around every signed-in page.

use std::borrow::Borrow;

use super::prelude::*;
use crate::domain::text::digest;
use crate::domain::time::Timestamp;
use crate::manage::status_bar::StatusBar;

/// The entry of the navigation that a page belongs under.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Overview,
    Search,
    Ledger,
    Runs,
    Held,
    Deliveries,
    Spend,
    Alerts,
    Automations,
    Schedules,
    Connections,
    Templates,
    Endpoints,
    Teams,
    Users,
    Integrations,
    Mailboxes,
    Agent,
    Commands,
    Settings,
    Audit,
    Account,
}

/// A section, its label, its address and its icon.
type NavLink = (Section, &'static str, &'static str, &'static str);

const NAVIGATION: [(&str, &[NavLink]); 4] = [
    ("", &[(Section::Overview, "Overview", "/overview", "layout-dashboard")]),
    (
        "Configuration",
        &[
            (Section::Automations, "Automations", "/admin/automations", "zap"),
            (Section::Schedules, "Schedules", "/admin/schedules", "calendar-clock"),
            (Section::Connections, "Connections", "/connections", "git-branch"),
            (Section::Templates, "Templates", "/templates", "layers"),
            (Section::Endpoints, "Triggers and secrets", "/endpoints", "key-round"),
        ],
    ),
    (
        "Activity",
        &[
            (Section::Ledger, "Ledger", "/admin/decisions", "scroll-text"),
            (Section::Runs, "Runs", "/runs", "play"),
            (Section::Held, "Held", "/held", "hourglass"),
            (Section::Deliveries, "Deliveries", "/deliveries", "inbox"),
            (Section::Spend, "Spend", "/spend", "wallet"),
            (Section::Alerts, "Alerts", "/alerts", "bell"),
        ],
    ),
    (
        "Administration",
        &[
            (Section::Teams, "Teams", "/teams", "users"),
            (Section::Users, "Users", "/admin/users", "user"),
            (Section::Integrations, "Integrations", "/integrations", "plug"),
            (Section::Mailboxes, "Mailboxes", "/mailboxes", "mail"),
            (Section::Agent, "Coding agent", "/agent", "sparkles"),
            (Section::Commands, "Commands", "/commands", "terminal"),
            (Section::Settings, "Settings", "/admin/settings", "settings"),
            (Section::Audit, "Audit", "/admin/audit", "history"),
        ],
    ),
];

/// What the layout of a signed-in page needs to know about the request.
pub struct Shell {
    /// The user's id, under which the browser keeps their drafts.
    pub user: String,
    pub email: String,
    pub admin: bool,
    pub csrf: String,
    pub notice: Option<String>,
    pub section: Section,
    pub status_bar: StatusBar,
    /// The address to come back to. It is empty on a page that answers a form.
    pub here: String,
    pub(super) now: Timestamp,
}

/// The HTML document around a page's content. Pages call its blocks, so that it is compiled only once.
#[derive(Template)]
#[template(path = "layout/document.html", blocks = ["before_title", "before_head", "before_content", "after_content"])]
pub struct Layout<'a> {
    shell: Option<&'a Shell>,
}

impl Layout<'_> {
    /// The centred panel of pages that need no sign-in.
    pub fn plain() -> Self {
        Self { shell: None }
    }
}

impl Shell {
    pub fn layout(&self) -> Layout<'_> {
        Layout { shell: Some(self) }
    }

    /// Whether the navigation offers this user the section.
    fn shows(&self, section: &Section) -> bool {
        use Section::{Agent, Audit, Commands, Integrations, Mailboxes, Settings, Users};
        self.admin
            || !matches!(section, Users | Integrations | Mailboxes | Agent | Commands | Settings | Audit)
    }

    /// The count in the navigation, which is empty for none.
    pub fn open_alerts(&self) -> String {
        match self.status_bar.open_alerts {
            0 => String::new(),
            count @ ..100 => count.to_string(),
            _ => "99+".to_owned(),
        }
    }

    /// Changes whenever a pause begins or ends.
    pub fn pauses_version(&self) -> String {
        let begun =
            self.status_bar.pauses.iter().map(|pause| format!("{} {}\n", pause.created_at, pause.name));
        digest(String::from_iter(begun)).chars().take(8).collect()
    }

    /// Like `ago`, for something that is still to happen even if its time has come.
    pub fn ahead(&self, at: impl Borrow<Timestamp>) -> String {
        if at.borrow().since(self.now).as_secs() < 5 { "in a moment".to_owned() } else { self.ago(at) }
    }

    /// "4 min ago", "in 3 hours", or the date when it is over a month away.
    pub fn ago(&self, at: impl Borrow<Timestamp>) -> String {
        let at = *at.borrow();
        let span = match (at.seconds() - self.now.seconds()).abs() {
            0..5 => return "just now".to_owned(),
            seconds @ 5..60 => format!("{seconds} s"),
            seconds @ 60..3570 => format!("{} min", (seconds + 30) / 60),
            seconds @ 3570..86_400 => counted((seconds + 1800) / 3600, "hour"),
            seconds @ 86_400..2_592_000 => counted((seconds + 43_200) / 86_400, "day"),
            _ => return at.format("%-d %b %Y"),
        };
        if at > self.now { format!("in {span}") } else { format!("{span} ago") }
    }
}
