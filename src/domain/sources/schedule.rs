//! A slot of the clock.

use super::prelude::*;
use crate::domain::schedule::catch_up::{CatchUp, Slot};
use crate::domain::schedule::{Pattern, ScheduleRule, Timetable, dialects};
use crate::domain::time::Timestamp;
use crate::domain::zone::Zone;

/// 1 January 2027, for a schedule's example slot.
const SAMPLE_YEAR: Timestamp = Timestamp::from_seconds(1_798_761_600);
const YEAR_9999: Timestamp = Timestamp::from_seconds(253_370_764_800);

string_enum! {
    Mode {
        Recurring = "recurring",
        Once = "once",
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Filters {
    /// Without one, `runAt` alone means once.
    pub mode: Option<Mode>,
    /// Minute, hour, day of the month, month and day of the week.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cron: Option<String>,
    /// By default UTC.
    pub timezone: Option<String>,
    /// Milliseconds since 1970, RFC 3339, or a date and time in the time zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_at: Option<Value>,
    /// What becomes of slots that were missed.
    pub catch_up: Option<CatchUp>,
}

impl Filters {
    pub fn timetable(&self) -> Result<Timetable, Invalid> {
        let [cron, timezone] = [&self.cron, &self.timezone].map(|typed| typed.as_deref().unwrap_or_default());
        let (zone, cron) = dialects::split_zone(cron, timezone)?;
        let implied = if self.cron.is_none() && self.run_at.is_some() { Mode::Once } else { Mode::Recurring };
        let rule = match (self.mode.unwrap_or(implied), &self.cron, &self.run_at) {
            (Mode::Recurring, Some(_), None) => ScheduleRule::Recurring(Pattern::parse(cron)?),
            (Mode::Recurring, None, _) => {
                return Err(Invalid::new("cron", "give a pattern such as 0 9 * * 1-5"));
            }
            (Mode::Recurring, ..) => {
                return Err(Invalid::new("runAt", "is for the mode once, which has no cron"));
            }
            (Mode::Once, None, Some(at)) => ScheduleRule::Once(instant(at, &zone)?),
            (Mode::Once, _, None) => return Err(Invalid::new("runAt", "give the date and time to run at")),
            (Mode::Once, ..) => {
                return Err(Invalid::new("cron", "is for the mode recurring, which has no runAt"));
            }
        };
        Ok(Timetable { rule, zone })
    }

    pub fn catch_up(&self) -> CatchUp {
        self.catch_up.unwrap_or(CatchUp::Latest)
    }
}

fn instant(given: &Value, zone: &Zone) -> Result<Timestamp, Invalid> {
    let typed = plain(given);
    let millis =
        typed.trim().parse::<i64>().ok().map(|millis| Timestamp::from_micros(millis.saturating_mul(1000)));
    let at = millis.or_else(|| zone.read(&typed)).filter(|at| at.micros() >= 0 && *at < YEAR_9999);
    at.ok_or_else(|| {
        let forms = "a date and time such as 2027-03-01 09:30, or milliseconds since 1970";
        Invalid::new("runAt", format!("`{}` is not {forms}", clip(&typed, 60)))
    })
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Facts {
    slot: Timestamp,
    timezone: String,
    /// The schedule, in words.
    schedule: String,
    late: bool,
    /// It is caught up with others, and waits for a limit instead of being dropped.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    in_turn: bool,
    /// Tells the slot from its decision under a clock that had run ahead to this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rewound_from: Option<Timestamp>,
}

impl Facts {
    pub fn of(timetable: &Timetable, slot: &Slot) -> Self {
        Self {
            slot: slot.at,
            timezone: timetable.zone.name().to_owned(),
            schedule: clip(&timetable.describe(), 300),
            late: slot.late,
            in_turn: slot.in_turn,
            rewound_from: slot.rewound_from,
        }
    }

    pub fn slot(&self) -> Slot {
        let &Self { slot: at, late, in_turn, rewound_from, .. } = self;
        Slot { at, late, in_turn, missed: None, rewound_from }
    }

    /// The slot on the schedule's own clocks.
    fn local(&self, directives: &str) -> String {
        let zone = Zone::named(&self.timezone);
        zone.map_or_else(|_| self.slot.format(directives), |zone| zone.format(self.slot, directives))
    }
}

pub struct Schedule;

impl Source for Schedule {
    type Filters = Filters;
    type Facts = Facts;

    const DESCRIPTOR: Descriptor = Descriptor {
        limits: Limits { one_at_a_time: true, when_limited: WhenLimited::Drop, ..Limits::OPEN },
        filters: &[Field::new("mode", "Schedule", FieldKind::Timetable).initial("recurring")],
        ..Descriptor::new("Schedule", Channel::Poll)
    };

    fn tidy(filters: &mut Filters) -> Result<(), Invalid> {
        let Timetable { rule, zone } = filters.timetable()?;
        let (mode, cron, run_at) = match rule {
            ScheduleRule::Recurring(pattern) => (Mode::Recurring, Some(pattern.as_str().to_owned()), None),
            ScheduleRule::Once(at) => (Mode::Once, None, Some(json!(at))),
        };
        let (timezone, catch_up) = (Some(zone.name().to_owned()), Some(filters.catch_up()));
        *filters = Filters { mode: Some(mode), cron, timezone, run_at, catch_up };
        Ok(())
    }

    fn describe(filters: &Filters, _origin: &str) -> String {
        let words = filters.timetable().map_or_else(|invalid| invalid.to_string(), |table| table.describe());
        format!("it is due ({words})")
    }

    fn samples(filters: &Filters) -> Vec<(Facts, Value)> {
        let sample = |timetable: Timetable| {
            let at = match timetable.rule {
                ScheduleRule::Once(at) => at,
                ScheduleRule::Recurring(_) => timetable.after(SAMPLE_YEAR).next()?,
            };
            let slot = Slot { at, late: false, in_turn: false, missed: None, rewound_from: None };
            Some((Facts::of(&timetable, &slot), json!({})))
        };
        Vec::from_iter(filters.timetable().ok().and_then(sample))
    }

    fn requirements(_filters: &Filters, facts: &Facts) -> Requirements {
        Requirements { queues: facts.in_turn, ..Requirements::default() }
    }

    fn keys(facts: &Facts) -> OccurrenceKeys {
        let slot = match facts.rewound_from {
            Some(wrong) => format!("{}, after the clock was set back from {wrong}", facts.slot),
            None => facts.slot.to_string(),
        };
        OccurrenceKeys {
            subject: Some(NamedId::new("the slot", &slot)),
            identity: Some(slot),
            ..OccurrenceKeys::default()
        }
    }

    fn summary(facts: &Facts) -> String {
        facts.local("Scheduled for %a %-d %b %Y, %H:%M %Z")
    }

    fn placeholder_keys(facts: &Facts, _payload: &Value) -> Inputs {
        members(json!({
            "slot": facts.slot,
            "date": facts.local("%Y-%m-%d"),
            "time": facts.local("%H:%M"),
            "weekday": facts.local("%A"),
            "timezone": facts.timezone,
            "late": facts.late,
        }))
    }

    fn run_request(_filters: &Filters, facts: &Facts, _payload: &Value) -> RunRequest {
        RunRequest::unnamed(&facts.local("schedule-%Y%m%d-%H%M"), Self::summary(facts))
    }
}
