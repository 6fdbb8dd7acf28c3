//! Every schedule the person may see, soonest first, beside the first step of a new one.

use super::{AutomationLabels, LIST};
use crate::domain::sources::{SourceKind, When};
use crate::domain::time::Timestamp;
use crate::manage::automations;
use crate::manage::schedules::{self, ScheduleQuery, ScheduleView};
use crate::pages::editing::EditorForm;
use crate::pages::editing::timetable::{self, TimetableFields};
use crate::pages::form::sentence;
use crate::pages::prelude::*;

pub const SCHEDULES: &str = "/admin/schedules";
/// The name that the editor gives its first when.
const ROW: &str = "when.0";

#[derive(Template)]
#[template(path = "schedules/list.html")]
struct SchedulesPage {
    shell: Shell,
    items: Vec<ScheduleView>,
    /// This is present for those who may make a schedule.
    new_schedule: Option<NewScheduleForm>,
}

struct NewScheduleForm {
    fields: TimetableFields,
    /// Each owner as the query that names it, with its name.
    repositories: Vec<(String, String)>,
    teams: Vec<(String, String)>,
}

fn in_words(item: &ScheduleView) -> String {
    let timetables = item.automation.definition.when.iter().filter_map(When::timetable);
    sentence(&timetables.map(|timetable| timetable.describe()).collect::<Vec<_>>().join("; "))
}

pub async fn show(req: PageRequest) -> Reply {
    let owners = automations::owners(&req.caller).await?;
    let mut new_schedule = None;
    if let Some((team, _)) = owners.teams.first() {
        let choices = automations::editor_choices(&req.caller, None, Some(team.clone())).await?;
        let fields = TimetableFields::new(&EditorForm::default(), ROW, choices.schedule_floor, choices.now);
        let repositories =
            owners.repositories.into_iter().map(|(id, name)| (format!("connectionId={id}"), name));
        new_schedule = Some(NewScheduleForm {
            fields: fields.without_catch_up(),
            repositories: repositories.collect(),
            teams: owners.teams.into_iter().map(|(id, name)| (format!("teamId={id}"), name)).collect(),
        });
    }
    let mut offered = new_schedule
        .iter()
        .flat_map(|new_schedule| new_schedule.teams.iter().chain(&new_schedule.repositories));
    if let Some((owner, _)) = offered.find(|(query, _)| query == req.form.text("owner")) {
        let typed = timetable::KEYS.map(|key| (key, req.form.text(&format!("{ROW}.{key}"))));
        let typed = form_urlencoded::Serializer::new(String::new()).extend_pairs(typed).finish();
        return req.redirect(format!("{LIST}/new?{owner}&source={}&{typed}", SourceKind::Schedule));
    }
    let mut items = schedules::list(&req.caller, ScheduleQuery::default(), PageOptions::WHOLE).await?.items;
    items.sort_by_key(|item| item.next_run_at.unwrap_or(Timestamp::NEVER));
    page(SchedulesPage { shell: req.shell(Section::Schedules), items, new_schedule })
}
