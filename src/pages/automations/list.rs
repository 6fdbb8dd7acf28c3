//! Every automation the person may see.

use super::{AutomationLabels, LIST};
use crate::explain::overview;
use crate::manage::automations::{self, AutomationKind, AutomationQuery, AutomationView, OwnerChoices};
use crate::manage::{connections, teams};
use crate::pages::explaining::bars::ActivityChart;
use crate::pages::listing::Listing;
use crate::pages::prelude::*;

const KINDS: [(Option<AutomationKind>, &str); 6] = [
    (None, "All"),
    (Some(AutomationKind::Event), "Events"),
    (Some(AutomationKind::Schedule), "Schedules"),
    (Some(AutomationKind::Trigger), "Triggers"),
    (Some(AutomationKind::TemplateWebhook), "Webhooks"),
    (Some(AutomationKind::OnDemand), "On demand"),
];

#[derive(Template)]
#[template(path = "automations/list.html")]
struct AutomationListPage {
    shell: Shell,
    items: Vec<(AutomationView, ActivityChart)>,
    listing: Listing,
    count: String,
    /// The value, the label, and whether it is chosen.
    kinds: Vec<(&'static str, &'static str, bool)>,
    only: Option<OwnerFilter>,
    narrowed: bool,
    owners: OwnerChoices,
    /// Where a new automation begins, for those who may make one.
    new_address: Option<String>,
}

/// The repository or team that the list is narrowed to.
struct OwnerFilter {
    parameter: &'static str,
    id: String,
    name: String,
}

#[derive(Template)]
#[template(path = "automations/switched.html")]
struct AutomationRow {
    shell: Shell,
    item: AutomationView,
    activity: ActivityChart,
}

async fn with_activity(
    req: &PageRequest,
    items: Vec<AutomationView>,
) -> Result<Vec<(AutomationView, ActivityChart)>> {
    let days = overview::activity(&req.caller, items.iter().map(|item| item.id.clone()).collect()).await?;
    let pair = |item: AutomationView| {
        let activity = ActivityChart::of(days.get(&item.id).map_or(&[], Vec::as_slice));
        (item, activity)
    };
    Ok(items.into_iter().map(pair).collect())
}

pub async fn row(req: &PageRequest, item: AutomationView) -> Reply {
    let (item, activity) = with_activity(req, vec![item]).await?.remove(0);
    page(AutomationRow { shell: req.shell(Section::Automations), item, activity })
}

pub async fn show(req: PageRequest) -> Reply {
    let (query, window): (AutomationQuery, _) = (req.query()?, req.window()?);
    let listed = automations::list(&req.caller, query.clone(), window.clone()).await?;
    let only = match (query.connection_id, query.team_id) {
        (Some(id), _) => {
            let name = connections::get(&req.caller, id.clone()).await?.full_name;
            Some(OwnerFilter { parameter: "connectionId", id: id.to_string(), name })
        }
        (None, Some(id)) => {
            let name = teams::get(&req.caller, id.clone()).await?.name;
            Some(OwnerFilter { parameter: "teamId", id: id.to_string(), name })
        }
        (None, None) => None,
    };
    let owners = automations::owners(&req.caller).await?;
    let owned_by = only.as_ref().map(|only| format!("?{}={}", only.parameter, only.id)).unwrap_or_default();
    let kind = |&(kind, label): &(Option<AutomationKind>, _)| {
        (kind.map_or("", AutomationKind::as_str), label, kind == query.kind)
    };
    page(AutomationListPage {
        shell: req.shell(Section::Automations),
        narrowed: query.q.is_some() || query.kind.is_some() || window.cursor.is_some(),
        listing: Listing::new(&req, &listed.page),
        kinds: KINDS.iter().map(kind).collect(),
        new_address: listed
            .can_manage
            .unwrap_or(!owners.teams.is_empty())
            .then(|| format!("{LIST}/new{owned_by}")),
        count: counted(listed.page.items.len() as i64, "automation"),
        items: with_activity(&req, listed.page.items).await?,
        only,
        owners,
    })
}
