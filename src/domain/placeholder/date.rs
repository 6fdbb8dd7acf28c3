//! The filter `date`: a time in a chosen format and zone.

use jiff::civil::Date;
use jiff::fmt::strtime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::domain::text::clip;
use crate::domain::time::Timestamp;
use crate::domain::zone::Zone;

const MAX_FORMAT_CHARS: usize = 100;
const RFC_3339: &str = "%Y-%m-%dT%H:%M:%S%:z";
const RFC_3339_IN_UTC: &str = "%Y-%m-%dT%H:%M:%SZ";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct DateFormat {
    directives: String,
    zone: TimeZone,
}

impl DateFormat {
    /// Takes a format, a zone, both or neither. Only a format has a `%`, so their order does not matter.
    pub fn new(arguments: &[&str]) -> Result<Self, String> {
        let (formats, zones): (Vec<&str>, Vec<&str>) = arguments.iter().partition(|text| text.contains('%'));
        if formats.len() > 1 {
            return Err("takes one format and one zone".to_owned());
        }
        let is_meant_as_format =
            |text: &str| ["yy", "dd", "hh"].iter().any(|part| text.to_lowercase().contains(part));
        let zone = match zones.as_slice() {
            [] => TimeZone::UTC,
            [typed] => {
                zone_named(typed).map_err(|cause| match formats.is_empty() && is_meant_as_format(typed) {
                    true => not_a_format(typed),
                    false => format!("cannot use its zone: {cause}"),
                })?
            }
            [first, ..] => return Err(not_a_format(first)),
        };
        let standard = if zone == TimeZone::UTC { RFC_3339_IN_UTC } else { RFC_3339 };
        let format = Self { directives: formats.first().copied().unwrap_or(standard).to_owned(), zone };
        if format.directives.chars().count() > MAX_FORMAT_CHARS {
            return Err(format!("takes a format of at most {MAX_FORMAT_CHARS} characters"));
        }
        match format.apply(&Value::from(0)) {
            Some(_) => Ok(format),
            None => Err(not_a_format(&format.directives)),
        }
    }

    /// `None` if the value is not a time.
    pub fn apply(&self, value: &Value) -> Option<String> {
        let bare_date = value.as_str().map(str::trim).filter(|text| text.len() <= "2026-03-01".len());
        // A bare date is the same day in every zone.
        let local = match bare_date.and_then(|text| text.parse::<Date>().ok()) {
            Some(date) => date.to_zoned_datetime(self.zone.clone()).ok()?,
            None => {
                let at = jiff::Timestamp::from_microsecond(Timestamp::as_sent(value)?.micros()).ok()?;
                at.to_zoned_datetime(self.zone.clone())
            }
        };
        strtime::format(&self.directives, &local).ok()
    }
}

fn zone_named(typed: &str) -> Result<TimeZone, String> {
    let offset = Some(typed.trim()).filter(|text| text.starts_with(['+', '-']));
    match offset.and_then(|offset| DateTimeParser::new().parse_time_zone(offset).ok()) {
        Some(zone) => Ok(zone),
        None => Zone::named(typed).map(TimeZone::from).map_err(|invalid| invalid.message),
    }
}

fn not_a_format(typed: &str) -> String {
    format!(r#"cannot use `{}` as a format; write one such as "%Y-%m-%d %H:%M""#, clip(typed, 60))
}
