//! Doubts about the event types of known senders.

use super::{asking, borrowed, likely, of_name, of_slips};
use crate::domain::events::{EndpointSpec, EndpointSpecFields, Preset};
use crate::domain::pattern::typed::{is_slip, letters};
use crate::domain::pattern::{TypePatterns, glob};
use crate::domain::sources::slack_trigger::{self, SlackRequestKind};

/// The types that a sender is known to send, with braces for alternatives.
struct KnownTypes {
    names: &'static str,
    /// Otherwise the list is whole only for the families of types, by their first word, that it has.
    has_every_family: bool,
}

const ALERTS: KnownTypes = KnownTypes { names: "firing resolved", has_every_family: true };

const STRIPE: KnownTypes = KnownTypes {
    names: "invoice.{created,deleted,finalization_failed,finalized,marked_uncollectible,overdue,overpaid,paid,sent,upcoming} \
        invoice.{payment_action_required,payment_attempt_required,payment_failed,payment_succeeded,updated,voided,will_be_due} \
        charge.{captured,expired,failed,pending,refunded,succeeded,updated,refund.updated} \
        charge.dispute.{closed,created,funds_reinstated,funds_withdrawn,updated} \
        checkout.session.{async_payment_failed,async_payment_succeeded,completed,expired} \
        customer.{created,deleted,updated} customer.{discount,source,tax_id,card,bank_account}.{created,deleted,updated} \
        customer.source.expiring customer.subscription.{created,deleted,paused,resumed,trial_will_end,updated} \
        customer.subscription.pending_update_{applied,expired} \
        payment_intent.{amount_capturable_updated,canceled,created,partially_funded,payment_failed,processing} \
        refund.{created,failed,updated} payment_intent.{requires_action,succeeded} \
        payout.{canceled,created,failed,paid,reconciliation_completed,updated}",
    has_every_family: false,
};

const SHOPIFY: KnownTypes = KnownTypes {
    names: "orders/{create,updated,edited,delete,paid,cancelled,fulfilled,partially_fulfilled,risk_assessment_changed} \
        orders/{link_requested,shopify_protect_eligibility_changed} products/{create,update,delete} refunds/create \
        checkouts/{create,update,delete} carts/{create,update} fulfillments/{create,update} disputes/{create,update}",
    has_every_family: false,
};

const LINEAR: KnownTypes = KnownTypes {
    names: "{Issue,Comment,Project,ProjectUpdate,Cycle,IssueLabel,Reaction,Attachment,Document}.{create,update,remove,restore}",
    has_every_family: false,
};

const SENTRY: KnownTypes = KnownTypes {
    names: "issue.{created,resolved,assigned,archived,ignored,unresolved} error.created event_alert.triggered \
        metric_alert.{critical,warning,resolved} comment.{created,updated,deleted} installation.{created,deleted}",
    has_every_family: false,
};

const PAGERDUTY: KnownTypes = KnownTypes {
    names: "incident.{triggered,acknowledged,unacknowledged,resolved,reopened,reassigned,escalated,delegated,annotated} \
        incident.{priority_updated,status_update_published,service_updated,responder.added,responder.replied} \
        incident.{conference_bridge.updated,custom_field_values.updated,incident_type.changed} \
        incident.workflow.{started,completed} service.{created,updated,deleted,custom_field_values.updated} pagey.ping",
    has_every_family: true,
};

const GITLAB: KnownTypes = KnownTypes {
    names: "push tag_push note note.{create,update} {issue,work_item}.{open,close,reopen,update} \
        merge_request.{open,close,reopen,update,merge,approved,unapproved,approval,unapproval} \
        {pipeline,build}.{created,waiting_for_resource,preparing,pending,running,success,failed,canceling,canceled} \
        {pipeline,build}.{skipped,manual,scheduled} deployment.{running,success,failed,canceled,blocked,approved,rejected} \
        {release,wiki_page}.{create,update,delete}",
    has_every_family: false,
};

const JIRA: KnownTypes = KnownTypes {
    names: "jira:issue_{created,updated,deleted} jira:version_{created,updated,deleted,released,unreleased,moved,merged} \
        jira:worklog_updated {comment,worklog,project,sprint}_{created,updated,deleted} sprint_{started,closed}",
    has_every_family: false,
};

const SLACK_EVENTS: &str = "app_mention message reaction_added reaction_removed app_home_opened member_joined_channel \
    member_left_channel channel_created channel_archive channel_rename team_join user_change file_shared link_shared pin_added";

/// `None` unless the endpoint reads types as its preset does.
fn known_types(spec: &EndpointSpec) -> Option<(Preset, KnownTypes)> {
    let preset = spec.preset?;
    let known = match preset {
        Preset::Alertmanager | Preset::Grafana => ALERTS,
        Preset::Stripe => STRIPE,
        Preset::Shopify => SHOPIFY,
        Preset::Linear => LINEAR,
        Preset::Sentry => SENTRY,
        Preset::PagerDuty => PAGERDUTY,
        Preset::Gitlab => GITLAB,
        Preset::Jira => JIRA,
        _ => return None,
    };
    let usual =
        EndpointSpec::build(EndpointSpecFields { preset: Some(preset), ..Default::default() }).ok()?;
    (usual.type_pointer == spec.type_pointer).then_some((preset, known))
}

fn family(kind: &str) -> String {
    kind.split(['.', '/', ':']).next().unwrap_or(kind).to_lowercase()
}

/// The pattern that was plainly meant by one that matches none of these types.
fn meant_type(pattern: &str, types: &[&str]) -> Option<String> {
    // GitLab's settings call `merge_request` Merge request events, and its header Merge Request Hook.
    let word = letters(pattern);
    let word = ["hook", "events"].iter().find_map(|suffix| word.strip_suffix(suffix)).unwrap_or(&word);
    let word = if word == "job" { "build" } else { word };
    let is_same = |kind: &&str| {
        let own = letters(kind);
        let in_other_tense = |one: &str, other: &str| matches!(one.strip_prefix(other), Some("d" | "ed"));
        is_slip(word, kind) || in_other_tense(word, &own) || in_other_tense(&own, word)
    };
    let of_family = |kind: &&str| {
        let mut cuts = kind.match_indices(['.', '/']).map(|(at, _)| at);
        cuts.find(|at| is_slip(word, &kind[..*at])).map(|at| format!("{}*", &kind[..=at]))
    };
    let is_its_end = |kind: &&str| kind.match_indices(['.', ':']).any(|(at, _)| letters(&kind[at..]) == word);
    let is_a_type = |word: &str| types.iter().any(|kind| kind.eq_ignore_ascii_case(word));
    let words = Vec::from_iter(pattern.split_whitespace());
    let listed = (words.len() > 1 && words.iter().copied().all(is_a_type)).then(|| words.join(", "));
    let find = |test: &dyn Fn(&&str) -> bool| types.iter().copied().find(test).map(str::to_owned);
    listed
        .or_else(|| find(&is_same))
        .or_else(|| types.iter().find_map(of_family))
        .or_else(|| find(&is_its_end))
}

pub(super) fn of_types(patterns: &TypePatterns, spec: Option<&EndpointSpec>, seen: &[String]) -> Vec<String> {
    let mut doubts = patterns.doubts();
    let as_regex = |pattern: &str| glob::from_regex(pattern).filter(|_| pattern.contains(['^', '$', '\\']));
    let Some((preset, known)) = spec.and_then(known_types) else {
        let seen = borrowed(seen);
        let misread = patterns.matching_none_of(&seen).into_iter().filter_map(|pattern| {
            let meant = as_regex(&pattern)?;
            Some(format!(
                "`{pattern}` is a regular expression, and a filter takes wildcards.{}",
                asking(Some(meant))
            ))
        });
        doubts.extend(misread.chain(of_slips("type", patterns, &seen)));
        return doubts;
    };
    let listed = Vec::from_iter(
        known.names.split_whitespace().flat_map(|names| glob::expand(names).unwrap_or_default()),
    );
    let types = [borrowed(&listed), borrowed(seen)].concat();
    for pattern in patterns.matching_none_of(&types) {
        let meant = as_regex(&pattern).or_else(|| meant_type(&pattern, &types));
        if meant.is_some()
            || known.has_every_family
            || listed.iter().any(|kind| family(kind) == family(&pattern))
        {
            let advice = match meant.or_else(|| likely(&pattern, &types).map(str::to_owned)) {
                None => format!(" Its types are such as {}.", preset.example_types().join(", ")),
                meant => asking(meant),
            };
            doubts.push(format!(
                "{} is not known to send an event of the type `{pattern}`.{advice}",
                preset.label()
            ));
        }
    }
    doubts
}

pub(super) fn of_slack(filters: &slack_trigger::Filters, seen: &[String]) -> Option<String> {
    let (name, known) = (&filters.name, Vec::from_iter(SLACK_EVENTS.split_whitespace()));
    if filters.kind == SlackRequestKind::Command {
        return of_name("command", name, seen);
    }
    if known.contains(&name.as_str()) || seen.contains(name) {
        return None;
    }
    let meant = match name.split(['.', ':']).next().unwrap_or(name) {
        "message" => {
            return Some(format!(
                "`{name}` is the name of a subscription, whose events Slack sends as `message`. Listen for that, and \
                 choose among them with a condition on payload.event.channel_type."
            ));
        }
        "mention" | "mentions" => "app_mention",
        stem => known
            .iter()
            .copied()
            .find(|event| is_slip(stem, event) || event.strip_suffix("ed") == Some(stem))?,
    };
    Some(format!("Slack sends no event called `{name}`.{}", asking(Some(meant))))
}
