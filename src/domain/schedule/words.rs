//! A cron pattern as a person would say it.

use croner::Cron;

use crate::domain::text::join_list;

pub(super) const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
/// More times of day than this are told as minutes and hours.
const MAX_LISTED_TIMES: usize = 6;

/// `zone` follows the time of day, and brings its own punctuation.
pub(super) fn describe(cron: &Cron, zone: &str) -> String {
    let pattern = &cron.pattern;
    let (minutes, hours) = (pattern.minutes.values(), pattern.hours.values());
    let days = days(cron);
    if minutes.len() * hours.len() <= MAX_LISTED_TIMES {
        let times = hours.iter().flat_map(|hour| minutes.iter().map(move |minute| clock(*hour, *minute)));
        return format!("{} at {}{zone}", days.as_deref().unwrap_or("every day"), all(times.collect()));
    }
    let past = || all(minutes.iter().map(|minute| format!(":{minute:02}")).collect());
    let rate = match (step(&minutes, 60), minutes.as_slice(), step(&hours, 24)) {
        (_, [0], Some(hours @ 2..)) => format!("every {hours} hours from 00:00"),
        (_, [minute], Some(hours @ 2..)) => format!("every {hours} hours from 00:{minute:02}"),
        (_, [0], _) => "every hour".to_owned(),
        (Some(1), ..) => "every minute".to_owned(),
        (Some(minutes), ..) => format!("every {minutes} minutes"),
        _ => format!("every hour at {}", past()),
    };
    let window = match (runs(&hours).as_slice(), minutes.first().zip(minutes.last())) {
        ([(0, 23)], _) | (_, None) => String::new(),
        _ if minutes.len() == 1 && step(&hours, 24).is_some() => String::new(),
        (spans, Some((first, last))) => {
            let span = |&(from, to): &(u16, u16)| match (clock(from, *first), clock(to, *last)) {
                (from, to) if from == to => format!("at {from}"),
                (from, to) => format!("from {from} to {to}"),
            };
            format!(" {}", all(spans.iter().map(span).collect()))
        }
    };
    match days {
        None if hours.len() == 24 => rate,
        None => format!("{rate}{window}{zone}"),
        Some(days) if window.is_empty() && zone == " UTC" => format!("{days}, {rate} (UTC)"),
        Some(days) => format!("{days}, {rate}{window}{zone}"),
    }
}

/// Describes the days on which the pattern fires, or returns `None` for every day.
fn days(cron: &Cron) -> Option<String> {
    let pattern = &cron.pattern;
    if pattern.days.has_modifiers() || pattern.days_of_week.has_modifiers() {
        return Some(special_days(cron));
    }
    let (dates, months) = (pattern.days.values(), pattern.months.values());
    let mut weekdays: Vec<u16> = pattern.days_of_week.values().iter().map(|day| (day + 6) % 7).collect();
    weekdays.sort_unstable();
    weekdays.dedup();
    let weekday = match weekdays.as_slice() {
        [0, 1, 2, 3, 4] => "weekday".to_owned(),
        days => spans(days, |day| name(&WEEKDAYS, day)),
    };
    let month = (months.len() < 12).then(|| spans(&months, |month| name(&MONTHS, month.wrapping_sub(1))));
    let date =
        || format!("on the {} of {}", spans(&dates, ordinal), month.as_deref().unwrap_or("every month"));
    let in_months = month.as_ref().map(|month| format!(" in {month}")).unwrap_or_default();
    let both = pattern.matches_dom_and_dow();
    match (dates.len() < 31, weekdays.len() < 7) {
        (true, true) if both => {
            Some(format!("{}, if that is a {},", date(), weekday.replace(" and ", " or ")))
        }
        (true, true) => Some(format!("{} and every {weekday}{in_months}", date())),
        (true, false) if both => Some(date()),
        (false, true) if both => Some(format!("every {weekday}{in_months}")),
        _ => month.is_some().then(|| format!("every day{in_months}")),
    }
}

/// Days such as the last of the month or its second Tuesday, in the parser's own words.
fn special_days(cron: &Cron) -> String {
    let words = cron.describe();
    let days = words.find(", on ").map_or(words.as_str(), |start| &words[start + 2..]);
    days.trim_end_matches('.').to_owned()
}

fn clock(hour: u16, minute: u16) -> String {
    format!("{hour:02}:{minute:02}")
}

fn name(names: &[&str], index: u16) -> String {
    names.get(usize::from(index)).copied().unwrap_or_default().to_owned()
}

fn ordinal(day: u16) -> String {
    let suffix = match (day % 10, day / 10) {
        (1, 0 | 2..) => "st",
        (2, 0 | 2..) => "nd",
        (3, 0 | 2..) => "rd",
        _ => "th",
    };
    format!("{day}{suffix}")
}

/// The even distance between values that start at zero and go all the way round.
fn step(values: &[u16], round: u16) -> Option<u16> {
    let step = *values.get(1)?;
    let even = round.is_multiple_of(step) && values.iter().copied().eq((0..round).step_by(step.into()));
    even.then_some(step)
}

/// The first and last of each unbroken run.
fn runs(values: &[u16]) -> Vec<(u16, u16)> {
    let runs = values.chunk_by(|one, next| one + 1 == *next);
    runs.filter_map(|run| Some((*run.first()?, *run.last()?))).collect()
}

/// Lists values as in "1st to 7th, 10th and 11th".
fn spans(values: &[u16], word: impl Fn(u16) -> String) -> String {
    let span = |(first, last): (u16, u16)| match last - first {
        0 | 1 => (first..=last).map(&word).collect(),
        _ => vec![format!("{} to {}", word(first), word(last))],
    };
    all(runs(values).into_iter().flat_map(span).collect())
}

fn all(items: Vec<String>) -> String {
    join_list(items, "and")
}
