//! What other schedulers add to a cron pattern: a time zone before it, seconds and a year.

use regex::regex;

use crate::domain::invalid::Invalid;
use crate::domain::text::clip;
use crate::domain::zone::Zone;

const FIVE_FIELDS: &str = "needs five fields (minute, hour, day of the month, month, day of the week)";

/// Takes a `CRON_TZ=` or `TZ=` prefix off a pattern. `chosen` is the time zone that was given beside the pattern.
pub fn split_zone<'a>(typed: &'a str, chosen: &str) -> Result<(Zone, &'a str), Invalid> {
    let zone = Zone::named(chosen)?;
    let Some(found) =
        regex!(r#"(?is)^[\s"'`]*((?:CRON_)?TZ)\s*=\s*["']?([^\s"']*)["']?(.*)"#).captures(typed)
    else {
        return Ok((zone, typed));
    };
    let (_, [variable, name, pattern]) = found.extract();
    let named = Zone::named(name).map_err(|invalid| Invalid::new("cron", invalid.message))?;
    if !chosen.trim().is_empty() && named.name() != zone.name() {
        let (named, zone) = (named.name(), zone.name());
        let message = format!(
            "has {variable}={named}, but the time zone is {zone}; remove the prefix, or make the time zone {named}"
        );
        return Err(Invalid::new("cron", message));
    }
    Ok((named, pattern))
}

/// Why these fields are not a pattern. A sixth is never just dropped, because schedulers disagree on whether it is
/// the seconds or the year, and on the numbers of the weekdays.
pub(super) fn why_not_five(fields: &[&str]) -> String {
    let is_cron = |field: &&str| {
        regex!(
            r"^([\d*,/#LW-]|SUN|MON|TUE|WED|THU|FRI|SAT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)+$"
        )
        .is_match(field)
    };
    let ends_in_year = fields.last().is_some_and(|last| regex!(r"^\d{4}").is_match(last));
    let (extra, rest) = match fields {
        [.., last] if fields.len() > 5 && !fields[5..].iter().all(is_cron) => {
            return format!("{FIVE_FIELDS} and nothing after them, but it ends in `{}`", clip(last, 40));
        }
        [rest @ .., _] if fields.len() == 6 && ends_in_year => ("a year", rest),
        [_, rest @ ..] if fields.len() == 6 => ("a sixth, which is usually seconds", rest),
        [_, rest @ .., _] if fields.len() == 7 => ("seconds and a year", rest),
        _ => return format!("{FIVE_FIELDS} such as 0 9 * * 1-5, and has {}", fields.len()),
    };
    let has_numbered_day = rest.last().is_some_and(|weekday| weekday.contains(char::is_numeric));
    let weekdays = if has_numbered_day { ", where 1 is Monday, although it is Sunday in Quartz" } else { "" };
    let aws = match fields {
        [first @ .., "*"] if fields.len() == 6 => {
            format!(". If its last field is the year, as in AWS, write {}", first.join(" "))
        }
        _ => String::new(),
    };
    format!(
        "{FIVE_FIELDS}, but also has {extra}. Schedules fire on whole minutes, so write {}{weekdays}{aws}",
        rest.join(" ")
    )
}
