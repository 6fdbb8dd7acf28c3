//! A schedule's fields, with what they say in words and the next times as one types.

use std::time::Duration;

use serde_json::Map;

use super::{Control, EditorForm, Widget};
use crate::domain::invalid::read;
use crate::domain::schedule::catch_up::CatchUp;
use crate::domain::schedule::{ScheduleRule, Timetable, spacing};
use crate::domain::sources::schedule::{Filters, Mode};
use crate::domain::time::Timestamp;
use crate::domain::zone::Zone;
use crate::pages::form::sentence;
use crate::pages::prelude::*;

pub const KEYS: [&str; 5] = ["mode", "cron", "runAt", "timezone", "catchUp"];
const TIMES_SHOWN: usize = 5;
const USUAL_PATTERN: &str = "0 9 * * 1-5";
const EXAMPLES: [(&str, &str); 5] = [
    ("Every 15 minutes", "*/15 * * * *"),
    ("Hourly", "0 * * * *"),
    ("Weekdays", USUAL_PATTERN),
    ("Mondays", "0 9 * * 1"),
    ("Monthly", "0 9 1 * *"),
];
const CATCH_UP: [(CatchUp, &str); 3] = [
    (CatchUp::Latest, "Run the latest missed time"),
    (CatchUp::Skip, "Skip what was missed"),
    (CatchUp::All, "Run each missed time in turn, up to 24"),
];

#[derive(Template)]
#[template(path = "editing/timetable.html")]
pub struct TimetableFields {
    /// The prefix of its fields' names.
    row: String,
    once: bool,
    cron: Control,
    run_at: Control,
    timezone: Control,
    catch_up: Option<Control>,
    floor_minutes: u64,
    preview: TimetablePreview,
}

#[derive(Template)]
#[template(path = "editing/timetable_preview.html")]
pub struct TimetablePreview {
    words: String,
    /// The next times, each with its day and its time of day in the schedule's time zone.
    times: Vec<(Timestamp, String, String)>,
    error: String,
}

pub fn load(form: &mut EditorForm, row: &str, filters: &Value) {
    for key in KEYS.into_iter().filter(|key| !filters[key].is_null()) {
        form.set(&format!("{row}.{key}"), plain(&filters[key]));
    }
    if let Ok(Timetable { rule: ScheduleRule::Once(at), zone }) =
        read::<Filters>(filters).and_then(|filters| filters.timetable())
    {
        let local = zone.format(at, "%Y-%m-%dT%H:%M");
        form.set(&format!("{row}.runAt"), &local);
        form.set(&format!("{row}.savedRunAt"), format!("{local} {} {at}", zone.name()));
    }
}

/// The filters that the fields hold. The pattern or the instant that is not in use is left out.
pub fn filters(form: &Form, row: &str) -> Map<String, Value> {
    let text = |key: &str| form.text(&format!("{row}.{key}"));
    let unused = if text("mode").parse() == Ok(Mode::Once) { "cron" } else { "runAt" };
    let typed = KEYS.into_iter().filter(|key| *key != unused && !text(key).is_empty());
    let mut filters: Map<String, Value> = typed.map(|key| (key.to_owned(), json!(text(key)))).collect();
    if form.all(&format!("{row}.cron")).is_empty() && unused != "cron" {
        filters.insert("cron".to_owned(), USUAL_PATTERN.into());
    }
    // The field shows minutes on the local clock, so an instant that was left alone is kept as it was saved.
    let untouched = text("savedRunAt").strip_prefix(&format!("{} {} ", text("runAt"), text("timezone")));
    if let (Some(exact), Some(shown)) = (untouched, filters.get_mut("runAt")) {
        *shown = exact.into();
    }
    filters
}

impl TimetableFields {
    pub fn new(form: &EditorForm, row: &str, floor: Duration, now: Timestamp) -> Self {
        let name = |key: &str| format!("{row}.{key}");
        let choices = CATCH_UP.iter().map(|(choice, words)| (choice.to_string(), (*words).to_owned()));
        let (latest, choices) = (CatchUp::Latest.as_str(), Widget::Select(choices.collect()));
        let mut fields = Self {
            row: row.to_owned(),
            once: form.text(&name("mode")).parse() == Ok(Mode::Once),
            cron: Control::with_initial(form, &name("cron"), "Pattern", Widget::CodeInput, USUAL_PATTERN)
                .help("Minute, hour, day of the month, month, day of the week."),
            run_at: Control::new(form, &name("runAt"), "Date and time", Widget::TextInput)
                .with_hidden(&name("savedRunAt"), form.text(&name("savedRunAt"))),
            timezone: Control::new(form, &name("timezone"), "Time zone", Widget::TextInput),
            catch_up: Some(Control::with_initial(form, &name("catchUp"), "After downtime", choices, latest)),
            floor_minutes: floor.as_secs() / 60,
            preview: TimetablePreview::of(form, row, floor, now),
        };
        // The preview shows the error, because it follows the typing and so drops an error once it is fixed.
        let refused = [&fields.cron, &fields.run_at, &fields.timezone].map(|control| control.error.as_str());
        if !refused.concat().is_empty() {
            fields.preview.error = refused.concat();
        }
        fields
    }

    #[must_use]
    pub fn without_catch_up(self) -> Self {
        Self { catch_up: None, ..self }
    }
}

impl TimetablePreview {
    fn of(form: &Form, row: &str, floor: Duration, now: Timestamp) -> Self {
        match read::<Filters>(&filters(form, row).into()).and_then(|filters| filters.timetable()) {
            Ok(timetable) => {
                let local = |at, directives| timetable.zone.format(at, directives);
                let time = |at| (at, local(at, "%a %-d %b %Y"), local(at, "%H:%M %Z"));
                let objection = spacing::objection(&timetable, &[], floor, now);
                Self {
                    words: sentence(&timetable.describe()),
                    times: timetable.after(now).take(TIMES_SHOWN).map(time).collect(),
                    error: objection.as_deref().map(sentence).unwrap_or_default(),
                }
            }
            Err(invalid) => {
                Self { words: String::new(), times: Vec::new(), error: sentence(&invalid.message) }
            }
        }
    }
}

pub async fn preview(req: PageRequest) -> Reply {
    let floor = Duration::from_mins(req.form.whole_number::<u16>("floor")?.unwrap_or(0).into());
    page(TimetablePreview::of(&req.form, req.form.text("row"), floor, req.engine.app_state.clock.now()))
}
