//! The limits that an automation gets where nobody has chosen any.

use super::SourceKind;
use crate::domain::limits::{Limits, WhenLimited};

/// Whether the defaults of an automation with these sources depend on what its template can cost.
pub fn follow_cost(sources: &[SourceKind]) -> bool {
    sources.iter().any(|source| source.descriptor().limits_if_paid.is_some())
}

/// The default limits for an automation's sources, in the order of its whens, before any ceiling.
///
/// They are the first source's, unless the template can spend money and a source has stricter ones for that. Limits
/// bind all whens alike, so the two that can discard an event take the value that discards the least.
pub fn limits(sources: &[SourceKind], can_spend: bool) -> Limits {
    let each = || sources.iter().map(|source| source.descriptor());
    let paid = each().find_map(|descriptor| descriptor.limits_if_paid.filter(|_| can_spend));
    let first = paid.or(each().next().map(|descriptor| descriptor.limits)).unwrap_or(Limits::OPEN);
    let is_wanted = |wanted: &WhenLimited| each().any(|descriptor| descriptor.limits.when_limited == *wanted);
    let when_limited = [WhenLimited::Queue, WhenLimited::Latest].into_iter().find(is_wanted);
    Limits {
        when_limited: when_limited.unwrap_or(first.when_limited),
        refuse_at_quota: when_limited.is_some(),
        debounce_seconds: each().map(|descriptor| descriptor.limits.debounce_seconds).min().unwrap_or(0),
        ..first
    }
}
