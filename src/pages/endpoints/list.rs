//! One list of endpoints of every kind.

use askama::Template;

use super::MAX_CHOICES;
use super::kinds::{Described, KINDS};
use crate::domain::ids::TeamId;
use crate::manage::endpoints::{self, EndpointView};
use crate::manage::teams;
use crate::pages::form::Form;
use crate::pages::shell::{Section, Shell};
use crate::pages::visit::{Reply, Visit, page};
use crate::store::ledger::{Page, Window};

#[derive(Template)]
#[template(path = "endpoints/list.html")]
struct ListPage<'a> {
    shell: Shell,
    form: &'a Form,
    endpoints: Page<EndpointView>,
    teams: Vec<(TeamId, String)>,
    can_add: bool,
}

impl ListPage<'_> {
    fn is_filtered(&self) -> bool {
        !self.form.text("kind").is_empty() || !self.form.text("teamId").is_empty()
    }

    fn address_at(&self, cursor: &str) -> String {
        let pairs =
            [("kind", self.form.text("kind")), ("teamId", self.form.text("teamId")), ("cursor", cursor)];
        let mut query = form_urlencoded::Serializer::new(String::new());
        format!(
            "/endpoints?{}",
            query.extend_pairs(pairs.iter().filter(|(_, value)| !value.is_empty())).finish()
        )
    }
}

pub async fn list(visit: Visit) -> Reply {
    let endpoints = endpoints::list(&visit.desk, visit.query()?, visit.window()?).await?;
    let teams = teams::list(&visit.desk, Window::first(MAX_CHOICES)).await?.items;
    page(ListPage {
        shell: visit.shell(Section::Endpoints),
        form: &visit.form,
        can_add: teams.iter().any(|team| team.can_manage && team.active),
        teams: teams.into_iter().map(|team| (team.id, team.name)).collect(),
        endpoints,
    })
}
