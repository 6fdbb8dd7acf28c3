//! Whether calls are let in, and whether anything of the automation's own kind has come.

use super::check::Precedence;
use super::history::History;
use super::{Check, CheckCause, page};
use crate::domain::refusal::RefusalCause;
use crate::domain::sentence::sentence;
use crate::domain::signature::SignatureError;
use crate::domain::sources::{Channel, When};
use crate::domain::text::{counted, join_list};
use crate::domain::time::{DAY, span_in_words};
use crate::engine::{DeliveryTarget, silent_since};
use crate::explain::prelude::*;
use crate::manage::automations;
use crate::manage::endpoints::has_new_secret_since;
use crate::store::ledger::refusals::Refusal;
use crate::store::models::{Endpoint, EndpointKind, Owner};

/// The endpoints whose calls the automation may hear. An endpoint that serves many owners counts once a
/// delivery has come through it.
fn endpoints<'a>(tx: &Transaction<'a>, automation: &Automation, history: &History) -> Vec<&'a Endpoint> {
    let places = DeliveryTarget::heard_by(tx.catalog, automation);
    let hears_jira = automation.whens().iter().any(|when| matches!(when, When::JiraTransition(_)));
    let is_heard = |endpoint: &&Endpoint| {
        places.contains(&DeliveryTarget::of(endpoint))
            || (hears_jira && endpoint.kind == EndpointKind::Jira)
            || history.last_endpoint.as_ref() == Some(&endpoint.id)
    };
    tx.catalog.endpoints.values().filter(is_heard).collect()
}

/// Returns `None` if no call has been refused lately. A refusal is in the way only if nothing was let in after it.
pub(super) fn let_in(
    tx: &mut Transaction<'_>,
    automation: &Automation,
    history: &History,
) -> Result<Option<Check>> {
    let mut refusals = Vec::new();
    for endpoint in endpoints(tx, automation, history) {
        refusals.extend(
            Refusal::recent(tx.conn, &endpoint.id, 1)?.into_iter().map(|refusal| (endpoint, refusal)),
        );
    }
    let Some((endpoint, refusal)) = refusals.into_iter().max_by_key(|(_, refusal)| refusal.last_at) else {
        return Ok(None);
    };
    let check = if history.last_at.is_none_or(|at| at < refusal.last_at) {
        Some(refused(tx, endpoint, &refusal)?)
    } else {
        let finding = format!("The latest call was let in. An earlier one was not: {}", refusal.reason);
        let path = format!("/endpoints/{}", endpoint.id);
        (tx.now < refusal.last_at + DAY)
            .then(|| Check::fine(finding).shown_by("The endpoint", path, refusal.last_at))
    };
    Ok(check.map(|check| check.answering("Are calls let in?")))
}

/// A row that was stored without its cause shows its sentence and gets no advice.
fn refused(tx: &mut Transaction<'_>, endpoint: &Endpoint, refusal: &Refusal) -> Result<Check> {
    let (obstacle, fix) = refusal.cause.as_deref().map(advice).unzip();
    let (obstacle, path) =
        (obstacle.unwrap_or(CheckCause::TurnedAway), format!("/endpoints/{}", endpoint.id));
    let finding = match refusal.calls {
        1 => format!("The latest call was turned away. {}", refusal.reason),
        calls => format!("The latest call was turned away, one of {calls} in that hour. {}", refusal.reason),
    };
    let check = if refusal.cause.as_deref().is_some_and(|cause| is_mended(endpoint, cause)) {
        let fix = "A call that is turned away is not kept, so have the sender send it again.";
        obstacle.found(format!("{finding} That setting has been widened since."), fix).into_warning()
    } else if obstacle == CheckCause::WrongSecret && has_new_secret_since(tx, endpoint, refusal.last_at)? {
        let finding =
            "The latest call had the wrong secret, and the endpoint's secret has been changed since.";
        let fix =
            "A call that is turned away is not kept, so have the sender send it again with the new secret.";
        obstacle.found(finding, fix).into_warning()
    } else {
        Check { fix: fix.map(str::to_owned), ..obstacle.found(finding, "") }
            .fixed_at("Open the endpoint", &path)
    };
    let check = check.shown_by("Refused calls", path, refusal.last_at);
    // Every team shares Jira's webhook, so the refused call may have had nothing to do with this one.
    Ok(if endpoint.kind == EndpointKind::Jira { check.into_warning() } else { check })
}

/// Whether the endpoint's settings show that the rule which refused a call has been loosened.
fn is_mended(endpoint: &Endpoint, cause: &RefusalCause) -> bool {
    let ingress = &endpoint.ingress;
    match cause {
        RefusalCause::RateLimited { per_minute } => {
            ingress.rate_per_minute.is_some_and(|rate| rate == 0 || rate > *per_minute)
        }
        RefusalCause::BodyTooLarge { limit_bytes } => {
            ingress.max_body_bytes.is_some_and(|most| most > *limit_bytes)
        }
        RefusalCause::AddressNotAllowed => ingress.allowed_networks.is_empty(),
        RefusalCause::NoSigningSecret => endpoint.secret.is_some() || !endpoint.signature_required,
        _ => false,
    }
}

fn advice(cause: &RefusalCause) -> (CheckCause, &'static str) {
    use RefusalCause::*;
    match cause {
        BadSignature { fault: SignatureError::Mismatch, .. } | SecretMismatch => (
            CheckCause::WrongSecret,
            "Give the sender the current secret. If it is lost, rotate it. If the sender issues the secret, \
             rotate to that one. Then have it send the call again.",
        ),
        BadSignature { fault: SignatureError::Stale, .. } => (
            CheckCause::StaleTimestamp,
            "Set the sender's clock right, and have it sign just before it sends.",
        ),
        BadSignature { fault: SignatureError::Missing, .. } | SecretMissing => {
            (CheckCause::Unsigned, "Set the secret at the sender, so that it signs its calls.")
        }
        BadSignature { fault: SignatureError::Malformed, .. } => {
            (CheckCause::Unsigned, "Check that the endpoint's scheme is the one the sender signs with.")
        }
        ProofFailed { .. } => {
            (CheckCause::WrongSecret, "Have the sender send that proof, made with the current secret.")
        }
        VerifyTokenMismatch => {
            (CheckCause::WrongSecret, "Enter the verify token from the endpoint's page at Meta.")
        }
        HandshakeUnexpected => (
            CheckCause::WrongSecret,
            "Rotate the endpoint's secret, and create the webhook again within an hour.",
        ),
        NoSigningSecret => (CheckCause::Unsigned, "Generate a signing secret on the template's page."),
        RateLimited { .. } => {
            (CheckCause::RateLimited, "Raise the endpoint's calls a minute, or have the sender try again.")
        }
        BodyTooLarge { .. } => (CheckCause::TooLarge, "Raise the endpoint's largest body."),
        AddressNotAllowed => {
            (CheckCause::AddressRefused, "Add the sender's address to the endpoint's allowed addresses.")
        }
        MethodNotAllowed { .. } => {
            (CheckCause::TurnedAway, "Have the sender use a method that the hook takes.")
        }
        BodyTooSlow { .. } => {
            (CheckCause::TurnedAway, "Check the sender's connection, and have it send the call again.")
        }
        TooManySlowBodies => (
            CheckCause::TurnedAway,
            "The server was busy with slow uploads. Have the sender try again, or send faster.",
        ),
        NoRoomForBody => (
            CheckCause::TurnedAway,
            "Have the sender try again. If it goes on, check the server's space for temporary files.",
        ),
        SecretUnreadable => (
            CheckCause::TurnedAway,
            "An admin can start the server with the right master key. Or rotate the secret.",
        ),
    }
}

/// Returns `None` unless a filter names something that its sender is not known to send.
pub(super) fn doubted(tx: &Transaction<'_>, automation: &Automation, history: &History) -> Option<Check> {
    let doubts = automations::filter_doubts(tx.catalog, automation);
    // It is only a doubt, so what became of real events comes first.
    let precedence = if history.events.is_empty() { Precedence::SetUp } else { Precedence::Repeat };
    (!doubts.is_empty()).then(|| {
        let check =
            CheckCause::DoubtfulFilter.found(doubts.join(" "), "If that is a slip, correct the filter.");
        let check = check.fixed_at("Edit", page(&automation.id, "/edit")).into_warning();
        check.ranked(precedence).answering("Can its filters match?")
    })
}

/// A check whose fix is at the sender.
pub(super) fn at_the_sender(
    tx: &Transaction<'_>,
    automation: &Automation,
    history: &History,
    check: Check,
) -> Check {
    let is_readable = |endpoint: &&Endpoint| tx.access(&tx.catalog.owner_of(endpoint)) != Access::None;
    match endpoints(tx, automation, history).into_iter().find(is_readable) {
        Some(endpoint) => check.fixed_at("Set-up steps", format!("/endpoints/{}", endpoint.id)),
        None => check.fixed_at("Open the automation", page(&automation.id, "")),
    }
}

pub(super) fn arrived(tx: &mut Transaction<'_>, automation: &Automation, history: &History) -> Result<Check> {
    if let Some(since) = silent_since(tx.conn, tx.catalog, automation, tx.now)? {
        let every = span_in_words(u64::from(automation.limits.expect_every_minutes.unwrap_or(0)) * 60);
        let finding = sentence![
            "Nothing has arrived since ",
            since,
            format!(", and something is expected every {every}.")
        ];
        let check = CheckCause::Silent.found(finding, nothing_arrived(automation));
        return Ok(at_the_sender(tx, automation, history, check));
    }
    let all = format!("/deliveries?automationId={}", automation.id);
    if let Some(latest) = history.events.first() {
        let others = history.other_kinds.iter().map(|kind| kind.count).sum::<i64>();
        let own = counted(history.events.len() as i64, "event");
        let finding = match others {
            0 => format!("{own} of its kind."),
            _ => format!("{own} of its kind, and {others} that it does not listen for."),
        };
        return Ok(Check::fine(finding).shown_by("Its deliveries", all, latest.last_sent_at));
    }
    if let Some(check) = only_other_kinds(automation, history) {
        return Ok(check);
    }
    let team = tx.catalog.team_of(&automation.owner()).map(|team| Owner::Team(team.id.clone()));
    if team.is_some_and(|team| tx.access(&team) == Access::None) && automation.listens_on(Channel::Tracker) {
        return Ok(Check::fine("What arrives from Jira is shown only to the team that owns the repository."));
    }
    let check = CheckCause::NothingArrived.found("The log has nothing for it.", nothing_arrived(automation));
    Ok(at_the_sender(tx, automation, history, check).into_warning())
}

fn only_other_kinds(automation: &Automation, history: &History) -> Option<Check> {
    const MAX_NAMED: usize = 5;
    let latest = history.latest_other.as_ref()?;
    let kinds =
        history.other_kinds.iter().take(MAX_NAMED).map(|kind| format!("{} ({})", kind.kind, kind.count));
    let more = history.other_kinds.len().checked_sub(MAX_NAMED).filter(|more| *more > 0);
    let kinds = join_list(kinds.chain(more.map(|more| format!("{more} more"))).collect(), "and");
    let among = match history.look_back.is_whole {
        true => "Nothing of its kind has come, only".to_owned(),
        false => format!(
            "Nothing of its kind is among the latest {} deliveries, only",
            history.look_back.deliveries
        ),
    };
    let finding = sentence![format!("{among} {kinds}. The latest was {}. ", latest.summary), &latest.reason];
    let fix = "Have the sender send those events that it listens for. If one of these was meant for it, \
               widen its filters, and the event can then be replayed here.";
    let check =
        Check::blocked(latest.fate.cause(), finding, fix).fixed_at("Edit", page(&automation.id, "/edit"));
    Some(latest.showing(Check { clauses: latest.clauses.clone(), ..check }).routine().into_warning())
}

fn nothing_arrived(automation: &Automation) -> &'static str {
    match automation.whens().first().map(|when| when.source().descriptor().channel) {
        Some(Channel::Repository) => {
            "Check that the repository's webhook has this server's URL, and sends these events."
        }
        Some(Channel::Call) => "It starts only when called. Press Run, or call its hook or the API.",
        Some(Channel::Poll) => {
            "It acts on what comes due or turns up after it is saved. Check its schedule or query."
        }
        Some(Channel::Tracker) => {
            "Check that its query finds a new issue, or that Jira's webhook reaches this server."
        }
        _ => "Check that the sender has the right URL and can reach this server.",
    }
}
