//! When a schedule fires: a cron pattern in a time zone, or one instant.

pub mod catch_up;
pub mod cursor;
pub mod dialects;
pub mod spacing;
mod words;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};

use super::invalid::Invalid;
use super::text::{clip, single_spaced};
use super::time::Timestamp;
use super::zone::Zone;

const MAX_PATTERN_CHARS: usize = 200;
/// Each cron field's name, its allowed values, and the count after which it wraps around.
const FIELDS: [(&str, &str, u32); 5] = [
    ("minute", "0 to 59", 60),
    ("hour", "0 to 23", 24),
    ("day of the month", "1 to 31, or L for the last", 31),
    ("month", "1 to 12, or JAN to DEC", 12),
    ("day of the week", "0 to 7, where both ends are Sunday, or SUN to SAT", 7),
];
const NICKNAMES: [(&str, &str); 7] = [
    ("@HOURLY", "0 * * * *"),
    ("@DAILY", "0 0 * * *"),
    ("@MIDNIGHT", "0 0 * * *"),
    ("@WEEKLY", "0 0 * * 0"),
    ("@MONTHLY", "0 0 1 * *"),
    ("@YEARLY", "0 0 1 1 *"),
    ("@ANNUALLY", "0 0 1 1 *"),
];

/// Undoes what word processors, shells and other schedulers do to a pattern.
fn spelled_plainly(typed: &str) -> String {
    let spaced = single_spaced(typed).to_uppercase();
    let text = spaced.trim_matches(['"', '\'', '`', ' ']).replace(['–', '—'], "-").replace('?', "*");
    let text = text.replace(", ", ",").replace(" - ", "-");
    let names = words::WEEKDAYS.iter().chain(&words::MONTHS).map(|name| name.to_uppercase());
    let text = names.fold(text, |text, name| text.replace(&name, &name[..3]));
    NICKNAMES.iter().find(|(name, _)| *name == text).map_or(text, |(_, long)| (*long).to_owned())
}

/// Five cron fields, read as cronie reads them.
#[derive(Debug, Clone)]
pub struct Pattern {
    text: String,
    cron: Box<Cron>,
}

impl Pattern {
    pub fn parse(typed: &str) -> Result<Self, Invalid> {
        let refuse = |message: String| Err(Invalid::new("cron", message));
        let text = spelled_plainly(typed);
        let fields: Vec<&str> = text.split_whitespace().collect();
        if text.len() > MAX_PATTERN_CHARS {
            return refuse(format!("must be at most {MAX_PATTERN_CHARS} characters"));
        }
        let &[_, _, day, _, weekday] = fields.as_slice() else {
            return refuse(dialects::why_not_five(&fields));
        };
        let parse = |text: &str, rule| {
            let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
            let both_days = day.starts_with('*') || weekday.starts_with('*');
            let parser = parser.dom_and_dow(both_days).sloppy_ranges(true).fixed_time_rule(rule).build();
            text.is_ascii().then(|| parser.parse(text).ok())?
        };
        for (index, (field, (name, range, round))) in fields.iter().zip(FIELDS).enumerate() {
            let mut alone = ["*"; 5];
            alone[index] = field;
            if parse(&alone.join(" "), FixedTimeRule::NoWildcard).is_none() {
                let order = if field.contains('-') { "; a range runs from low to high" } else { "" };
                return refuse(format!(
                    "`{}` cannot be the {name}, which takes {range}{order}",
                    clip(field, 40)
                ));
            }
            let mut steps = field.split(',').filter_map(|part| part.split_once('/')?.1.parse::<u32>().ok());
            if let Some(step) = steps.find(|step| *step > round) {
                return refuse(format!(
                    "cannot step by {step}, because the {name} starts again after {round}; list the times, or add a second schedule"
                ));
            }
        }
        // A pattern that names every hour is hourly however it is written, and so follows the clock.
        let cron = match parse(&text, FixedTimeRule::NoWildcard) {
            Some(cron) if cron.pattern.hours.values().len() == 24 => parse(&text, FixedTimeRule::SingleValue),
            other => other,
        };
        let Some(cron) = cron else { return refuse("is not a cron pattern such as 0 9 * * 1-5".to_owned()) };
        // Every day that a pattern can name comes round within 28 years.
        let (from, until) = (Timestamp::from_seconds(0), Timestamp::from_seconds(29 * 366 * 86_400));
        let pattern = Self { text, cron: Box::new(cron) };
        match pattern.next(&Zone::utc(), from).filter(|first| *first < until) {
            Some(_) => Ok(pattern),
            None => refuse("never fires, because none of its months has such a day".to_owned()),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    fn next(&self, zone: &Zone, after: Timestamp) -> Option<Timestamp> {
        let from = zone.local(Timestamp::from_seconds(after.seconds()))?;
        let next = self.cron.find_next_occurrence(&from, false).ok()?;
        Some(Timestamp::from_seconds(next.timestamp().as_second())).filter(|next| *next > after)
    }
}

#[derive(Debug, Clone)]
pub enum ScheduleRule {
    Recurring(Pattern),
    Once(Timestamp),
}

/// When a schedule fires: its rule and its time zone.
#[derive(Debug, Clone)]
pub struct Timetable {
    pub rule: ScheduleRule,
    pub zone: Zone,
}

impl Timetable {
    /// Its slots that are later than `start`, in order.
    pub fn after(&self, start: Timestamp) -> impl Iterator<Item = Timestamp> {
        let mut last = start;
        std::iter::from_fn(move || {
            last = match &self.rule {
                ScheduleRule::Recurring(pattern) => pattern.next(&self.zone, last)?,
                ScheduleRule::Once(at) => Some(*at).filter(|at| *at > last)?,
            };
            Some(last)
        })
    }

    /// Describes the timetable, as in "every weekday at 07:00, Berlin time".
    pub fn describe(&self) -> String {
        let zone = match self.zone.name() {
            "UTC" => " UTC".to_owned(),
            name => format!(", {} time", name.rsplit('/').next().unwrap_or(name).replace('_', " ")),
        };
        match &self.rule {
            ScheduleRule::Once(at) => {
                format!("once, on {}{zone}", self.zone.format(*at, "%-d %B %Y at %H:%M"))
            }
            ScheduleRule::Recurring(pattern) => words::describe(&pattern.cron, &zone),
        }
    }
}
