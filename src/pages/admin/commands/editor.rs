//! The form that registers and changes a command. Every button sends the whole form, and the server redraws it.

use askama::Template;

use super::fields::{self, ARGUMENT, ENV, MOUNTS, SECRETS, STORED};
use super::{LIST, teams};
use crate::domain::problem::Problem;
use crate::manage::commands::{self, CommandView};
use crate::manage::teams::TeamView;
use crate::pages::automations::sheet::{MAX_ROWS, Sheet, membership};
use crate::pages::in_place;
use crate::pages::request::{PageRequest, Reply, fixable};
use crate::pages::shell::{Section, Shell};

#[derive(Template)]
#[template(path = "admin/command.html")]
struct EditorPage<'a> {
    shell: Shell,
    sheet: &'a Sheet,
    /// `None` while it is being registered.
    saved: Option<CommandView>,
    teams: Vec<TeamView>,
}

/// A variable or a mount.
struct Row {
    id: String,
    membership: (String, String),
    name: String,
    value: String,
    error: String,
    blames_value: bool,
    is_fresh: bool,
    is_stored: bool,
}

impl EditorPage<'_> {
    fn action(&self) -> String {
        format!("{LIST}/{}", self.saved.as_ref().map_or("new", |saved| saved.id.as_str()))
    }

    fn heading(&self) -> &str {
        self.saved.as_ref().map_or("Register a command", |saved| &saved.name)
    }

    fn rows(&self, list: &str) -> Vec<Row> {
        let sheet = self.sheet;
        let row = |id: String| {
            let (name, value) = (sheet.text(&format!("{id}.name")), format!("{id}.value"));
            Row {
                membership: membership(&id),
                name: name.to_owned(),
                value: sheet.raw(&value).to_owned(),
                error: sheet.take_error(&id),
                blames_value: !sheet.error(&value).is_empty(),
                is_fresh: sheet.fresh == id,
                is_stored: list == SECRETS && sheet.all(STORED).contains(&name),
                id,
            }
        };
        sheet.rows(list).into_iter().map(row).collect()
    }

    fn has_room(&self, list: &str) -> bool {
        self.sheet.rows(list).len() < MAX_ROWS
    }

    fn is_granted(&self, team: &TeamView) -> bool {
        self.sheet.all("teamIds").contains(&team.id.as_str())
    }
}

async fn draw(req: &PageRequest, sheet: &Sheet, saved: Option<CommandView>) -> Reply {
    let drawn = EditorPage { teams: teams(req).await?, shell: req.shell(Section::Commands), sheet, saved };
    in_place::with_form(req, sheet, drawn)
}

async fn find(req: &PageRequest) -> Result<CommandView, Problem> {
    let saved = commands::get(&req.caller, req.id()?).await?;
    req.actor.require_admin().map(|()| saved)
}

pub async fn new(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    draw(&req, &fields::load(None), None).await
}

pub async fn edit(req: PageRequest) -> Reply {
    let saved = find(&req).await?;
    draw(&req, &fields::load(Some(&saved)), Some(saved)).await
}

pub async fn submit_new(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    submit(&req, None).await
}

pub async fn submit_saved(req: PageRequest) -> Reply {
    submit(&req, Some(find(&req).await?)).await
}

/// Adds or removes the row that a button named. Says whether one did.
fn change_rows(sheet: &mut Sheet) -> bool {
    let [added, removed] = ["addRow", "removeRow"].map(|button| sheet.text(button).to_owned());
    let mut arguments: Vec<String> = sheet.all(ARGUMENT).into_iter().map(str::to_owned).collect();
    let (list, number) = membership(&removed);
    sheet.fresh = match (added.as_str(), list.as_str()) {
        (ARGUMENT, _) => {
            arguments.push(String::new());
            format!("{ARGUMENT}.{}", arguments.len() - 1)
        }
        (ENV | SECRETS | MOUNTS, _) => sheet.add_row(&added),
        (_, ARGUMENT) => {
            if let Some(index) = number.parse().ok().filter(|index| *index < arguments.len()) {
                arguments.remove(index);
            }
            list
        }
        (_, ENV | SECRETS | MOUNTS) => {
            sheet.remove_row(&removed);
            list
        }
        _ => return false,
    };
    sheet.set_all(ARGUMENT, arguments);
    true
}

async fn submit(req: &PageRequest, saved: Option<CommandView>) -> Reply {
    let mut sheet = Sheet::of(&req.form);
    if !change_rows(&mut sheet) {
        let result = match (fields::draft(&sheet, saved.as_ref()), &saved) {
            (Ok(draft), Some(saved)) => commands::update(&req.caller, saved.id.clone(), draft).await,
            (Ok(draft), None) => commands::create(&req.caller, draft).await,
            (Err(problem), _) => Err(problem),
        };
        match result {
            Ok(command) => return req.done(LIST, format!("Saved {}.", command.name)),
            Err(problem) => sheet.refuse(fields::placed(&sheet, fixable(problem)?)),
        }
    }
    draw(req, &sheet, saved).await
}
