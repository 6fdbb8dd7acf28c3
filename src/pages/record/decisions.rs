//! The ledger, and one decision with everything that led to it.

use askama::Template;

use super::{automation_choices, repository_choice};
use crate::domain::guards::holding::HeldFor;
use crate::domain::ids::UserId;
use crate::domain::outcome::Outcome;
use crate::domain::problem::{Code, Problem};
use crate::domain::sources::SourceKind;
use crate::domain::time::DAY;
use crate::manage::decisions::{self, DecisionQuery, DecisionView};
use crate::manage::holds::{self, HoldView};
use crate::manage::runs::{self, RunView};
use crate::manage::teams;
use crate::manage::{accounts, users};
use crate::pages::display;
use crate::pages::listing::{Choices, Listing, sorted};
use crate::pages::request::{PageRequest, Reply, page};
use crate::pages::shell::{Section, Shell};
use crate::pages::tones::Badge;
use crate::store::ledger::Window;

#[derive(Template)]
#[template(path = "record/ledger.html", blocks = ["list"])]
struct LedgerPage {
    shell: Shell,
    listing: Listing,
    decisions: Vec<DecisionView>,
    selects: Selects,
}

#[derive(Default)]
struct Selects {
    outcomes: Choices,
    automations: Choices,
    sources: Choices,
    teams: Choices,
    repository: Choices,
}

impl Selects {
    async fn load(req: &PageRequest, listing: &Listing) -> Result<Self, Problem> {
        let idle = Outcome::ALL.iter().filter(|outcome| **outcome != Outcome::Started);
        let idle = idle.map(|outcome| outcome.as_str()).collect::<Vec<_>>().join(",");
        let mut outcomes: Choices =
            Outcome::ALL.iter().map(|outcome| (outcome.to_string(), outcome.words().to_owned())).collect();
        outcomes.insert(1, (idle, "Anything but started".to_owned()));
        let sources =
            SourceKind::ALL.iter().map(|kind| (kind.to_string(), kind.descriptor().title.to_owned()));
        let teams = teams::list(&req.caller, Window::WHOLE).await?.items;
        let teams = teams.into_iter().map(|team| (team.id.to_string(), team.name));
        Ok(Self {
            outcomes: listing.choices("outcome", outcomes),
            automations: automation_choices(req, listing).await?,
            sources: listing.choices("source", sorted(sources)),
            teams: listing.choices("teamId", sorted(teams)),
            repository: repository_choice(req).await?,
        })
    }
}

fn is_bare_date(typed: &str) -> bool {
    typed.len() <= "2026-03-01".len()
}

/// A day picked as the end of the range is part of it.
pub fn query(req: &PageRequest) -> Result<DecisionQuery, Problem> {
    let mut query: DecisionQuery = req.query()?;
    if is_bare_date(req.form.text("until")) {
        query.until = query.until.map(|midnight| midnight + DAY);
    }
    Ok(query)
}

pub async fn list(req: PageRequest) -> Reply {
    let found = decisions::list(&req.caller, query(&req)?, req.window()?.at_a_glance()).await?;
    let mut ledger = LedgerPage {
        shell: req.shell(Section::Ledger),
        listing: Listing::of(&req, &found)?,
        decisions: found.items,
        selects: Selects::default(),
    };
    if req.is_partial() {
        return ledger.listing.fragment(&req, ledger.as_list());
    }
    ledger.selects = Selects::load(&req, &ledger.listing).await?;
    page(ledger)
}

#[derive(Template)]
#[template(path = "record/decision.html")]
struct DecisionPage {
    shell: Shell,
    decision: DecisionView,
    run: Option<RunView>,
    hold: Option<HoldView>,
    /// Whom its unlinked account could be linked to.
    users: Vec<(UserId, String)>,
}

/// Whether a fact is the event's own page at its sender.
fn is_link(fact: &str, found: &str) -> bool {
    fact == "url" && ["https://", "http://"].iter().any(|scheme| found.starts_with(scheme))
}

impl DecisionPage {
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
        let all = users::list(&req.caller, Window::WHOLE).await?.items;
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

pub async fn retry(req: PageRequest) -> Reply {
    let earlier = decisions::get(&req.caller, req.id()?).await?;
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
