//! The frame around every signed-in page.

use std::borrow::Borrow;

use askama::Template;

use crate::domain::text::counted;
use crate::domain::time::Timestamp;
use crate::manage::status_bar::StatusBar;
use crate::policy::permissions::Actor;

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
    Commands,
    Settings,
    Audit,
    Account,
}

/// A section, its label, its address and its icon.
type Link = (Section, &'static str, &'static str, &'static str);

const NAVIGATION: [(&str, &[Link]); 4] = [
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
            (Section::Commands, "Commands", "/commands", "terminal"),
            (Section::Settings, "Settings", "/admin/settings", "settings"),
            (Section::Audit, "Audit", "/admin/audit", "history"),
        ],
    ),
];

pub struct Shell {
    pub email: String,
    pub admin: bool,
    pub csrf: String,
    pub notice: Option<String>,
    pub nav: Vec<NavGroup>,
    pub status_bar: StatusBar,
    /// The address to come back to; empty on a page that answers a form.
    pub here: String,
    now: Timestamp,
}

// Templates of their own, since whatever a layout holds is compiled again for every page that extends it.
#[derive(Template)]
#[template(path = "layout/navigation.html")]
pub struct Navigation<'a> {
    shell: &'a Shell,
}

#[derive(Template)]
#[template(path = "layout/notices.html")]
pub struct Notices<'a> {
    shell: &'a Shell,
}

pub struct NavGroup {
    pub label: &'static str,
    pub items: Vec<NavItem>,
}

pub struct NavItem {
    pub label: &'static str,
    pub href: &'static str,
    pub icon: &'static str,
    pub current: bool,
    pub counts_alerts: bool,
}

impl Shell {
    pub(super) fn new(
        actor: &Actor,
        status_bar: StatusBar,
        (current, here): (Section, String),
        csrf: String,
        notice: Option<String>,
        now: Timestamp,
    ) -> Self {
        let item = |&(section, label, href, icon): &Link| {
            let for_admins = matches!(
                section,
                Section::Users
                    | Section::Integrations
                    | Section::Mailboxes
                    | Section::Commands
                    | Section::Settings
                    | Section::Audit
            );
            (actor.admin || !for_admins).then_some(NavItem {
                label,
                href,
                icon,
                current: section == current,
                counts_alerts: section == Section::Alerts,
            })
        };
        let nav = NAVIGATION
            .iter()
            .map(|(label, links)| NavGroup { label, items: links.iter().filter_map(item).collect() });
        Self {
            email: actor.name().to_owned(),
            admin: actor.admin,
            csrf,
            notice,
            nav: nav.collect(),
            status_bar,
            here,
            now,
        }
    }

    pub fn navigation(&self) -> Navigation<'_> {
        Navigation { shell: self }
    }

    pub fn notices(&self) -> Notices<'_> {
        Notices { shell: self }
    }

    /// The count in the navigation, which is empty for none.
    pub fn open_alerts(&self) -> String {
        match self.status_bar.open_alerts {
            0 => String::new(),
            count @ ..100 => count.to_string(),
            _ => "99+".to_owned(),
        }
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
