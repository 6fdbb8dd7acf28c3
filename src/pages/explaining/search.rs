//! What the search box finds.

use crate::domain::sentence::{Sentence, sentence};
use crate::domain::time::Timestamp;
use crate::explain::search::{self, HITS_OF_EACH, SearchResults};
use crate::pages::listing::Listing;
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "explaining/search.html")]
struct SearchPage<'a> {
    shell: Shell,
    listing: &'a Listing,
    groups: Vec<HitGroup>,
    /// The lists of which only the newest were searched, each with the address that goes on from there.
    unfinished: Vec<(&'static str, String)>,
}

struct HitGroup {
    title: &'static str,
    /// The address of the list that the hits are from.
    path: &'static str,
    next: Option<String>,
    hits: Vec<SearchHit>,
}

struct SearchHit {
    id: String,
    badge: (&'static str, &'static str),
    title: String,
    detail: Sentence,
    at: Timestamp,
}

fn groups(
    SearchResults { automations, endpoints, deliveries, decisions, runs }: SearchResults,
) -> Vec<HitGroup> {
    let automations = automations.map(|automation| SearchHit {
        id: automation.id.to_string(),
        badge: if automation.definition.enabled { ("good", "On") } else { ("muted", "Off") },
        title: automation.definition.name,
        detail: automation.sentence.into(),
        at: automation.updated_at,
    });
    let endpoints = endpoints.map(|endpoint| SearchHit {
        id: endpoint.id.to_string(),
        badge: if endpoint.enabled { ("good", "On") } else { ("muted", "Off") },
        detail: format!("{}. {}", endpoint.title(), endpoint.team_name.as_deref().unwrap_or("No team"))
            .into(),
        title: endpoint.name,
        at: endpoint.created_at,
    });
    let deliveries = deliveries.map(|delivery| {
        let status = delivery.leading_status();
        SearchHit {
            id: delivery.id.to_string(),
            badge: delivery.badge(),
            detail: sentence![
                &delivery.owner_name,
                ". ",
                status.map(|status| status.reason.clone()).unwrap_or_default()
            ],
            title: delivery.summary,
            at: delivery.received_at,
        }
    });
    let decisions = decisions.map(|decision| SearchHit {
        id: decision.id.to_string(),
        badge: decision.outcome.badge(),
        title: decision.summary,
        detail: sentence![decision.automation_name, ". ", decision.reason],
        at: decision.created_at,
    });
    let runs = runs.map(|run| SearchHit {
        id: run.id.to_string(),
        badge: run.status.badge(),
        title: run.summary,
        detail: format!("{}. Ticket {}", run.automation_name, run.ticket_id).into(),
        at: run.created_at,
    });
    let kinds = [
        ("Automations", "/admin/automations", automations),
        ("Endpoints", "/endpoints", endpoints),
        ("Runs", "/runs", runs),
        ("Deliveries", "/deliveries", deliveries),
        ("Decisions", "/admin/decisions", decisions),
    ];
    kinds
        .into_iter()
        .map(|(title, path, found)| HitGroup { title, path, next: found.next, hits: found.items })
        .collect()
}

pub async fn show(req: PageRequest) -> Reply {
    let mut groups = groups(search::find(&req.caller, req.query()?).await?);
    let listing = &Listing::unpaged(&req);
    let is_asked_for = |hit: &&SearchHit| hit.id.eq_ignore_ascii_case(listing.filter("q"));
    let named = groups
        .iter()
        .find_map(|group| Some(format!("{}/{}", group.path, group.hits.iter().find(is_asked_for)?.id)));
    if let Some(path) = named.filter(|_| !req.is_partial()) {
        return req.redirect(path);
    }
    let cut_short = groups.iter_mut().filter(|group| group.hits.len() < HITS_OF_EACH);
    let unfinished =
        cut_short.filter_map(|group| Some((group.title, listing.url(group.path, Some(&group.next.take()?)))));
    let unfinished = unfinished.collect();
    groups.retain(|group| !group.hits.is_empty());
    listing.respond(SearchPage { shell: req.shell(Section::Search), listing, groups, unfinished })
}
