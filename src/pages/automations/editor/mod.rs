//! The form that makes and changes an automation. Every button sends the whole form, and the server redraws it.

mod backtest;
mod changes;
mod defaults;
mod limits;
mod picker;
mod state;
mod view;
mod whens;

use self::backtest::BacktestPanel;
pub use self::limits::WHEN_LIMITED;
use self::state::AutomationEditor;
use super::recipes::Recipe;
use super::{address, choose, finish, tester};
use crate::domain::sources::SourceKind;
use crate::explain::tester::TesterResult;
use crate::explain::{fields, why_not};
use crate::manage::automations::{self, AutomationDraft, AutomationView};
use crate::manage::endpoints;
use crate::manage::settings::{self, SettingDraft};
use crate::pages::editing::picker::PICK;
use crate::pages::editing::{EditorForm, comparisons, timetable};
use crate::pages::prelude::*;

/// The form for events like a logged one, with a line of the condition for each field that was ticked.
async fn open_like(req: &PageRequest, delivery: DeliveryId) -> Reply {
    let example = fields::example(&req.caller, delivery, req.form.whole_number("event")?).await?;
    let mut form = EditorForm::default();
    form.set_all("connectionId", &example.connection_id);
    form.set_all("teamId", &example.team_id);
    form.set_all("endpointId", &example.endpoint_id);
    let source: SourceKind = req.form.required("source")?;
    match example.when(source) {
        Some(when) => whens::load(&mut form, &when),
        None => _ = whens::add(&mut form, source.as_str()),
    }
    comparisons::load_condition(&mut form, state::CONDITION, &example.condition(&req.form.all("field")));
    open(req, form, None).await
}

async fn open_recipe(req: &PageRequest, form: EditorForm, recipe: Recipe) -> Reply {
    let mut editor = AutomationEditor::new(req, form, None).await?;
    match recipe.fill(&req.caller, &editor.choices, &mut editor.form).await? {
        Some(when) => whens::load(&mut editor.form, &when),
        None => _ = whens::add(&mut editor.form, recipe.card().source.as_str()),
    }
    editor.sync_fields();
    answer(req, &editor, Vec::new()).await
}

/// Brings a recipe's form up to date with what was set up while it was open. Says whether anything was.
async fn catch_up_with_recipe(req: &PageRequest, editor: &mut AutomationEditor) -> Result<bool> {
    let Some(recipe) = editor.form.optional::<Recipe>("recipe")? else { return Ok(false) };
    let Some(caught_up) = recipe.catch_up(&req.caller, &editor.choices, &mut editor.form).await? else {
        return Ok(false);
    };
    // A when that the person has given an endpoint or another source is left as it is.
    let is_waiting = |row: &String| {
        editor.form.text(&format!("{row}.source")) == recipe.card().source.as_str()
            && editor.form.text(&format!("{row}.endpointId")).is_empty()
    };
    if let Some((when, row)) = caught_up.when.zip(editor.form.rows(whens::WHENS).into_iter().find(is_waiting))
    {
        editor.form.remove_row(&row);
        whens::load(&mut editor.form, &when);
    }
    Ok(true)
}

pub async fn open_new(req: PageRequest) -> Reply {
    if let Some(delivery) = req.form.optional("deliveryId")? {
        return open_like(&req, delivery).await;
    }
    let mut form = EditorForm::default();
    for name in ["connectionId", "teamId", "endpointId"] {
        form.set(name, req.form.text(name));
    }
    let mut source: Option<SourceKind> = req.form.optional("source")?;
    if let Some(id) = req.form.optional("endpointId")? {
        let endpoint = endpoints::get(&req.caller, id).await?;
        form.set("teamId", endpoint.team_id.ok_or_else(|| Problem::not_found("endpoint"))?);
        source = endpoint.spec.map(|spec| spec.source());
    }
    if form.text("connectionId").is_empty() && form.text("teamId").is_empty() {
        return choose::show(&req).await;
    }
    if let Some(recipe) = req.form.optional("recipe")? {
        return open_recipe(&req, form, recipe).await;
    }
    let first = whens::add(&mut form, source.map_or("", SourceKind::as_str));
    if source == Some(SourceKind::Schedule) {
        // The Schedules page sends what was typed there.
        form.set(&format!("{first}.drawn"), SourceKind::Schedule);
        for key in timetable::KEYS.into_iter().filter(|key| !req.form.text(key).is_empty()) {
            form.set(&format!("{first}.{key}"), req.form.text(key));
        }
    }
    open(&req, form, None).await
}

pub async fn open_saved(req: PageRequest) -> Reply {
    let saved = automations::get(&req.caller, req.id()?).await?;
    open(&req, state::load(&saved), Some(saved)).await
}

async fn open(req: &PageRequest, form: EditorForm, saved: Option<AutomationView>) -> Reply {
    let mut editor = AutomationEditor::new(req, form, saved).await?;
    editor.sync_fields();
    answer(req, &editor, Vec::new()).await
}

pub async fn submit_new(req: PageRequest) -> Reply {
    submit(&req, None).await
}

pub async fn submit_saved(req: PageRequest) -> Reply {
    let saved = automations::get(&req.caller, req.id()?).await?;
    submit(&req, Some(saved)).await
}

async fn submit(req: &PageRequest, saved: Option<AutomationView>) -> Reply {
    let mut editor = AutomationEditor::new(req, EditorForm::new(&req.form), saved).await?;
    if !req.form.text(PICK).is_empty() {
        editor.sync_fields();
        return page(picker::of(req, &editor, req.form.text(PICK)).await?);
    }
    if let Some(setting) = req.form.optional("enable")? {
        let team_id = editor.choices.team.as_ref().map(|(id, _)| id.clone());
        let on = SettingDraft { value: Some(true.into()), team_id, organization_id: None };
        settings::put(&req.caller.aside(), setting, on).await?;
        editor.choices.switched_off.retain(|off| *off != setting);
    }
    let has_caught_up = catch_up_with_recipe(req, &mut editor).await?;
    if req.form.text("do") == "poll" && !has_caught_up {
        return Ok(actix_web::HttpResponse::NoContent().finish());
    }
    editor.change_rows();
    let has_unseen_fields = editor.sync_fields();
    if backtest::is_requested(req) {
        return page(BacktestPanel::of(req, &editor).await?);
    }
    if req.form.text("do") == "backtest" {
        let mut view = editor.draw(req, Vec::new()).await?;
        view.backtest = Some(BacktestPanel::of(req, &editor).await?);
        return page(view);
    }
    let tried = match req.form.text("do") {
        // Without JavaScript, choosing a source or a template does not redraw by itself.
        "save" if has_unseen_fields => Err(Code::InvalidRequest
            .because("Not saved yet: your choice brought new fields. Look them over, then save again.")),
        "save" => match save(req, &editor).await {
            Ok(automation) => {
                let fault = why_not::setup_fault(&req.caller, automation.id.clone()).await?;
                let obstacle = fault.map(|check| format!(" {}", check.finding));
                let notice = format!("Saved {}.{}", automation.definition.name, obstacle.unwrap_or_default());
                return finish(req, &automation, &address(&automation.id), notice).await;
            }
            Err(problem) => Err(problem),
        },
        "test" => test(req, &editor).await,
        _ => Ok(Vec::new()),
    };
    match tried {
        Ok(trials) => answer(req, &editor, trials).await,
        Err(problem) => {
            editor.refuse(fixable(problem)?);
            answer(req, &editor, Vec::new()).await
        }
    }
}

async fn save(req: &PageRequest, editor: &AutomationEditor) -> Result<AutomationView> {
    let draft = editor.draft()?;
    let Some(saved) = &editor.saved else { return automations::create(&req.caller, draft).await };
    automations::update(&req.caller, saved.id.clone(), draft).await
}

async fn test(req: &PageRequest, editor: &AutomationEditor) -> Result<Vec<TesterResult>> {
    let id = editor.saved.as_ref().map(|saved| saved.id.clone());
    let draft = AutomationDraft { name: None, ..editor.draft()? };
    let unsaved = automations::preview(&req.caller, id, Some(draft)).await?;
    tester::try_out(req, &editor.form, &editor.sources(), unsaved).await
}

async fn answer(req: &PageRequest, editor: &AutomationEditor, trials: Vec<TesterResult>) -> Reply {
    let view = editor.draw(req, trials).await?;
    if req.is_partial() { editor.form.reply(view.as_form()) } else { editor.form.reply(view) }
}
