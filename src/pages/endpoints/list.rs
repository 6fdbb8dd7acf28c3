//! One list of endpoints of every kind.

use super::MAX_CHOICES;
use super::kinds::{EndpointDisplay, KINDS};
use crate::manage::endpoints::{self, EndpointView};
use crate::manage::teams;
use crate::pages::listing::Listing;
use crate::pages::prelude::*;
use crate::store::ledger::Page;

#[derive(Template)]
#[template(path = "endpoints/list.html")]
struct EndpointListPage {
    shell: Shell,
    listing: Listing,
    endpoints: Page<EndpointView>,
    teams: Vec<(TeamId, String)>,
    can_add: bool,
}

pub async fn list(req: PageRequest) -> Reply {
    let endpoints = endpoints::list(&req.caller, req.query()?, req.window()?).await?;
    let teams = teams::list(&req.caller, PageOptions::first(MAX_CHOICES)).await?.items;
    page(EndpointListPage {
        shell: req.shell(Section::Endpoints),
        listing: Listing::new(&req, &endpoints),
        can_add: teams.iter().any(|team| team.can_manage && team.active),
        teams: teams.into_iter().map(|team| (team.id, team.name)).collect(),
        endpoints,
    })
}
