//! The ledger, and one decision with everything that led to it.

use super::{add_automation_filter, add_repository_filter};
use crate::domain::guards::holding::HeldFor;
use crate::domain::outcome::Outcome;
use crate::domain::sources::{Facts, SourceKind};
use crate::manage::decisions::{self, DecisionQuery, DecisionView};
use crate::manage::holds::{self, HoldView};
use crate::manage::runs::{self, RunView};
use crate::manage::teams;
use crate::manage::{accounts, users};
use crate::pages::display;
use crate::pages::listing::{Listing, end_of_range, sorted};
use crate::pages::prelude::*;
use crate::pages::tones::badge_choices;

#[derive(Template)]
#[template(path = "record/ledger.html")]
struct LedgerPage<'a> {
    shell: Shell,
    listing: &'a Listing,
    decisions: Vec<DecisionView>,
}

async fn add_filters(req: &PageRequest, listing: &mut Listing) -> Result<()> {
    let not_started = Outcome::ALL.iter().filter(|outcome| !outcome.has_run());
    let not_started = not_started.map(|outcome| outcome.as_str()).collect::<Vec<_>>().join(",");
    let mut outcomes = badge_choices(Outcome::ALL);
    outcomes.insert(1, (not_started, "Anything but started".to_owned()));
    let sources = SourceKind::ALL.iter().map(|kind| (kind, kind.descriptor().title));
    let teams = teams::list(&req.caller, PageOptions::WHOLE).await?.items;
    listing.add_search("Commit, subject, reason or run id");
    listing.add_select("outcome", "Outcome", "Any outcome", outcomes);
    add_automation_filter(req, listing).await?;
    listing.add_select("source", "Source", "Any source", sorted(sources));
    listing.add_select("teamId", "Team", "Any team", sorted(teams.iter().map(|team| (&team.id, &team.name))));
    add_repository_filter(req, listing).await?;
    listing.add_date_range();
    Ok(())
}

pub fn query(req: &PageRequest) -> Result<DecisionQuery> {
    let query: DecisionQuery = req.query()?;
    Ok(DecisionQuery { until: end_of_range(req, query.until), ..query })
}

pub async fn list(req: PageRequest) -> Reply {
    let found = decisions::list(&req.caller, query(&req)?, req.window()?.with_scan_limit()).await?;
    let mut listing = Listing::of_bounded_search(&req, &found)?;
    if !listing.is_fragment {
        add_filters(&req, &mut listing).await?;
    }
    listing.respond(LedgerPage {
        shell: req.shell(Section::Ledger),
        listing: &listing,
        decisions: found.items,
    })
}

#[derive(Template)]
#[template(path = "record/decision.html")]
struct DecisionPage {
    shell: Shell,
    decision: DecisionView,
    run: Option<RunView>,
    hold: Option<HoldView>,
    /// The users that the decision's unlinked account could be linked to.
    users: Vec<(UserId, String)>,
}

/// Whether a fact is the event's own page at its sender.
fn is_link(fact: &str, found: &str) -> bool {
    fact == "url" && display::is_web_url(found)
}

impl DecisionPage {
    fn identity_in_words(&self) -> &'static str {
        let facts = Facts::read(self.decision.source, &self.decision.facts).ok();
        match facts.and_then(|facts| facts.keys().identity_lapses) {
            Some(_) => "It has no id, so the same body is a duplicate only for a short time.",
            None => "A redelivery with the same one is a duplicate.",
        }
    }

    fn checks_in_words(&self) -> String {
        let trace = &self.decision.trace;
        format!("{} of {} passed", trace.iter().filter(|clause| clause.holds).count(), trace.len())
    }

    /// What an outcome means, where its reason takes that for granted.
    fn meaning(&self) -> Option<&'static str> {
        match self.decision.outcome {
            Outcome::Superseded => Some(
                "This event was held, and the automation keeps only the newest of those that wait. No run started from it.",
            ),
            Outcome::Discarded => {
                Some("This event was held, and was dropped before its wait was over. No run started from it.")
            }
            Outcome::Batched => Some(
                "The automation gathers events, and one run takes a whole batch. The run's page lists its events.",
            ),
            Outcome::Missed => {
                Some("This slot passed during downtime and started no run. Decide again takes it now.")
            }
            Outcome::Loop => Some(
                "Runs were setting each other off, so the chain was stopped here. To break it for good, narrow the filters of one of its automations.",
            ),
            _ => None,
        }
    }
}

pub async fn show(req: PageRequest) -> Reply {
    let hold = holds::of_decision(&req.caller, req.id()?).await?;
    let decision = match &hold {
        Some(hold) => hold.decision.clone(),
        None => decisions::get(&req.caller, req.id()?).await?,
    };
    let run = match decision.run_id.clone() {
        Some(id) => Some(runs::get(&req.caller, id).await?),
        None => None,
    };
    let mut users = Vec::new();
    if decision.unlinked_account.is_some() {
        let all = users::list(&req.caller, PageOptions::WHOLE).await?.items;
        users.extend(all.into_iter().map(|user| (user.id, user.email.to_string())));
        users.sort_by(|a, b| a.1.cmp(&b.1));
    }
    page(DecisionPage { shell: req.shell(Section::Ledger), decision, run, hold, users })
}

pub async fn link(req: PageRequest) -> Reply {
    let decision = decisions::get(&req.caller, req.id()?).await?;
    req.actor.require_admin()?;
    let account = decision
        .unlinked_account
        .ok_or_else(|| Code::Conflict.because("This decision has no account to link."))?;
    let linked = accounts::link(&req.caller, req.form.required("userId")?, account).await?;
    let notice = format!("Linked {}. Decide again to act on what they asked for.", linked.login);
    req.done(format!("/admin/decisions/{}", decision.id), notice)
}

/// Sends the person to the decision's page, unless their form has warned that a newer event has overtaken it.
pub fn warn_first(req: &PageRequest, decision: &DecisionView) -> Option<Reply> {
    let is_unwarned = decision.can_retry && decision.overtaken_by.is_some() && !req.form.checked("warned");
    is_unwarned.then(|| req.redirect(format!("/admin/decisions/{}", decision.id)))
}

pub async fn retry(req: PageRequest) -> Reply {
    let earlier = decisions::get(&req.caller, req.id()?).await?;
    if let Some(warning) = warn_first(&req, &earlier) {
        return warning;
    }
    let automation = earlier
        .automation_id
        .ok_or_else(|| Code::NotRetryable.because("The automation that decided this has been deleted."))?;
    let decided = decisions::retry(&req.caller, automation, earlier.id).await?;
    let notice = match decided.outcome {
        Outcome::Started => "Decided again, and this time a run started.",
        Outcome::Held => "Decided again, and this time it is held. This is the new decision.",
        _ => "Decided again, and still no run started. This is the new decision.",
    };
    req.done(format!("/admin/decisions/{}", decided.id), notice)
}
