//! What the search box finds.

use askama::Template;

use crate::domain::time::Timestamp;
use crate::explain::search::{self, HITS_OF_EACH, Hits};
use crate::pages::listing::Listing;
use crate::pages::request::{PageRequest, Reply, page};
use crate::pages::shell::{Section, Shell};
use crate::pages::tones::{Badge, of_result};

#[derive(Template)]
#[template(path = "explaining/search.html", blocks = ["list"])]
struct SearchPage {
    shell: Shell,
    listing: Listing,
    groups: Vec<Group>,
    /// The lists of which only the newest were searched, each with the address that goes on from there.
    unfinished: Vec<(&'static str, String)>,
}

struct Group {
    title: &'static str,
    /// The list it is from.
    path: &'static str,
    next: Option<String>,
    hits: Vec<Hit>,
}

struct Hit {
    id: String,
    badge: (&'static str, &'static str),
    title: String,
    detail: String,
    at: Timestamp,
}

fn groups(Hits { automations, deliveries, decisions, runs }: Hits) -> Vec<Group> {
    let automations = automations.map(|own| Hit {
        id: own.id.to_string(),
        badge: if own.definition.enabled { ("good", "On") } else { ("muted", "Off") },
        title: own.definition.name,
        detail: own.sentence,
        at: own.updated_at,
    });
    let deliveries = deliveries.map(|own| {
        let telling = own.telling();
        Hit {
            id: own.id.to_string(),
            badge: telling.map_or(own.result.badge(), |entry| of_result(entry.result, entry.outcome)),
            detail: format!("{}. {}", own.owner_name, telling.map_or("", |entry| &entry.reason)),
            title: own.summary,
            at: own.received_at,
        }
    });
    let decisions = decisions.map(|own| Hit {
        id: own.id.to_string(),
        badge: own.outcome.badge(),
        title: own.summary,
        detail: format!("{}. {}", own.automation_name, own.reason),
        at: own.created_at,
    });
    let runs = runs.map(|own| Hit {
        id: own.id.to_string(),
        badge: own.status.badge(),
        title: own.summary,
        detail: format!("{}. Ticket {}", own.automation_name, own.ticket_id),
        at: own.created_at,
    });
    let kinds = [
        ("Automations", "/admin/automations", automations),
        ("Runs", "/runs", runs),
        ("Deliveries", "/deliveries", deliveries),
        ("Decisions", "/admin/decisions", decisions),
    ];
    kinds
        .into_iter()
        .map(|(title, path, found)| Group { title, path, next: found.next, hits: found.items })
        .collect()
}

pub async fn show(req: PageRequest) -> Reply {
    let (mut groups, listing) =
        (groups(search::find(&req.caller, req.query()?).await?), Listing::new(&req, None));
    let is_asked_for = |hit: &&Hit| hit.id.eq_ignore_ascii_case(listing.filter("q"));
    let named = groups
        .iter()
        .find_map(|group| Some(format!("{}/{}", group.path, group.hits.iter().find(is_asked_for)?.id)));
    if let Some(path) = named.filter(|_| !req.is_partial()) {
        return req.redirect(path);
    }
    let cut_short = groups.iter_mut().filter(|group| group.hits.len() < HITS_OF_EACH);
    let unfinished =
        cut_short.filter_map(|own| Some((own.title, listing.url(own.path, Some(&own.next.take()?)))));
    let unfinished = unfinished.collect();
    groups.retain(|group| !group.hits.is_empty());
    let shown = SearchPage { shell: req.shell(Section::Search), listing, groups, unfinished };
    if req.is_partial() { shown.listing.fragment(&req, shown.as_list()) } else { page(shown) }
}
