//! Time zones, by their IANA names.

use jiff::tz::TimeZone;

use super::invalid::Invalid;
use super::text::clip;
use super::time::Timestamp;

/// A time zone from the database that is built into the binary, so that every replica agrees.
#[derive(Debug, Clone)]
pub struct Zone(TimeZone);

impl From<Zone> for TimeZone {
    fn from(zone: Zone) -> Self {
        zone.0
    }
}

impl Zone {
    pub fn utc() -> Self {
        Self(TimeZone::UTC)
    }

    /// Blank is UTC. Case does not matter, and a space may stand for an underscore.
    pub fn named(typed: &str) -> Result<Self, Invalid> {
        let name = typed.split_whitespace().collect::<Vec<_>>().join("_");
        if name.is_empty() {
            return Ok(Self::utc());
        }
        let known = TimeZone::get(&name).ok().filter(|zone| !zone.is_unknown());
        known.map(Self).ok_or_else(|| {
            let city = format!("/{}", name.rsplit('/').next().unwrap_or_default().to_lowercase());
            let hint = match Self::names().into_iter().find(|known| known.to_lowercase().ends_with(&city)) {
                Some(meant) => format!("did you mean {meant}?"),
                None => "use a name such as Europe/Berlin or UTC".to_owned(),
            };
            Invalid::new("timezone", format!("`{}` is not a time zone; {hint}", clip(typed.trim(), 60)))
        })
    }

    /// The zones that are named after a place.
    pub fn names() -> Vec<String> {
        let names = jiff::tz::db().available().map(|name| name.to_string());
        let mut names: Vec<_> =
            names.filter(|name| name.contains('/') && !name.starts_with("Etc/")).collect();
        names.sort();
        names
    }

    pub fn name(&self) -> &str {
        self.0.iana_name().unwrap_or("UTC")
    }

    /// Formats on this zone's clocks, with `strftime` directives.
    pub fn format(&self, at: Timestamp, directives: &str) -> String {
        self.local(at).map(|local| local.strftime(directives).to_string()).unwrap_or_default()
    }

    /// Formats a time as in "Fri 1 Jan 2027, 07:00 CET".
    pub fn in_words(&self, at: Timestamp) -> String {
        self.format(at, "%a %-d %b %Y, %H:%M %Z")
    }

    /// Reads RFC 3339, or a date and time with no offset as this zone's clocks show it.
    pub fn read(&self, typed: &str) -> Option<Timestamp> {
        let padded = match typed.trim().split_once(' ').map(|(date, time)| (date, time.trim())) {
            Some((date, time)) if time.find(':') == Some(1) => format!("{date} 0{time}"),
            _ => typed.trim().to_owned(),
        };
        let local = || self.0.to_timestamp(padded.parse().ok()?).ok();
        let at = typed.trim().parse::<jiff::Timestamp>().ok().or_else(local)?;
        Some(Timestamp::from_micros(at.as_microsecond()))
    }

    pub(super) fn local(&self, at: Timestamp) -> Option<jiff::ZonedDateTime> {
        Some(jiff::Timestamp::from_microsecond(at.micros()).ok()?.to_zoned_datetime(self.0.clone()))
    }
}
