//! The tabs of a team's page: what its runs may use, and where they report.

pub mod alerts;
pub mod callbacks;
pub mod grants;
pub mod messages;
pub mod secrets;

use crate::manage::pauses;
use crate::manage::teams::{self, TeamView};
use crate::pages::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TeamTab {
    Overview,
    Grants,
    Secrets,
    Alerts,
    Callbacks,
    Messages,
}

impl TeamTab {
    const ALL: [Self; 6] =
        [Self::Overview, Self::Grants, Self::Secrets, Self::Alerts, Self::Callbacks, Self::Messages];

    /// The end of the tab's address, and its label.
    fn link(self) -> (&'static str, &'static str) {
        match self {
            Self::Overview => ("", "Overview"),
            Self::Grants => ("/grants", "Grants"),
            Self::Secrets => ("/secrets", "Secrets"),
            Self::Alerts => ("/alerts", "Alerts"),
            Self::Callbacks => ("/callbacks", "Callbacks"),
            Self::Messages => ("/messages", "Outgoing messages"),
        }
    }

    pub fn of(self, team: &TeamId) -> String {
        format!("/teams/{team}{}", self.link().0)
    }
}

/// The heading and the tabs of a team's page.
#[derive(Template)]
#[template(path = "admin/team/header.html")]
pub struct TeamHeader {
    pub team: TeamView,
    /// Whether the team has a pause of its own.
    pub is_paused: bool,
    tab: TeamTab,
    csrf: String,
}

impl TeamHeader {
    pub async fn load(req: &PageRequest, tab: TeamTab, wanted: Access) -> Result<Self> {
        let id: TeamId = req.id()?;
        req.actor.team_access(&id).require(wanted, "team")?;
        let is_paused =
            pauses::list(&req.caller).await?.iter().any(|pause| pause.scope.team_id.as_ref() == Some(&id));
        Ok(Self { team: teams::get(&req.caller, id).await?, is_paused, tab, csrf: req.csrf() })
    }

    pub fn here(&self) -> String {
        self.tab.of(&self.team.id)
    }

    /// Each tab's address and label, and whether it is the current tab.
    pub fn tabs(&self) -> Vec<(String, &'static str, bool)> {
        let open = TeamTab::ALL.into_iter().filter(|tab| *tab != TeamTab::Messages || self.team.can_manage);
        open.map(|tab| (tab.of(&self.team.id), tab.link().1, tab == self.tab)).collect()
    }
}
