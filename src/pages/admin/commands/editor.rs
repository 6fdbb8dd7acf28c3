//! The form that registers and changes a command. Every button sends the whole form, and the server redraws it.

use super::fields::{self, ARGUMENT, ENV, MOUNTS, SECRETS, STORED};
use super::{LIST, teams_by_name};
use crate::domain::agents::AgentKind;
use crate::domain::integration::{IntegrationKind, Provider};
use crate::manage::commands::{self, CommandView};
use crate::manage::dependents::{self, Dependent};
use crate::manage::teams::TeamView;
use crate::pages::editing::{EditorForm, rows};
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "admin/command.html")]
struct CommandFormPage<'a> {
    shell: Shell,
    form: &'a EditorForm,
    /// `None` while the command is being registered.
    saved: Option<CommandView>,
    teams: Vec<TeamView>,
    /// What would break if the command were renamed or deleted.
    dependents: Vec<Dependent>,
}

impl CommandFormPage<'_> {
    fn action(&self) -> String {
        format!("{LIST}/{}", self.saved.as_ref().map_or("new", |saved| saved.id.as_str()))
    }

    fn heading(&self) -> &str {
        self.saved.as_ref().map_or("Register a command", |saved| &saved.name)
    }

    /// Each variable or mount of a list, with its name and its value.
    fn rows(&self, list: &str) -> Vec<(rows::FormRow, &str, &str)> {
        let row = |id: String| {
            let (name, value) =
                (self.form.text(&format!("{id}.name")), self.form.raw(&format!("{id}.value")));
            (rows::FormRow::new(self.form, &id), name, value)
        };
        self.form.rows(list).into_iter().map(row).collect()
    }

    fn providers(&self) -> Vec<(&'static str, &'static str)> {
        Provider::ALL
            .iter()
            .map(|&provider| (provider.as_str(), IntegrationKind::from(provider).title()))
            .collect()
    }

    fn wrappers(&self) -> Vec<(&'static str, &'static str)> {
        AgentKind::ALL.iter().map(|kind| (kind.as_str(), kind.title())).collect()
    }

    fn is_stored_secret(&self, list: &str, name: &str) -> bool {
        list == SECRETS && self.form.all(STORED).contains(&name)
    }

    fn is_granted(&self, team: &TeamView) -> bool {
        self.form.all("teamIds").contains(&team.id.as_str())
    }
}

async fn render(req: &PageRequest, form: &EditorForm, saved: Option<CommandView>) -> Reply {
    let (shell, teams) = (req.shell(Section::Commands), teams_by_name(req).await?);
    let dependents = match &saved {
        Some(saved) => dependents::of_command(&req.caller, saved.id.clone()).await?,
        None => Vec::new(),
    };
    in_place::with_form(req, form, CommandFormPage { shell, form, saved, teams, dependents })
}

async fn find(req: &PageRequest) -> Result<CommandView> {
    let saved = commands::get(&req.caller, req.id()?).await?;
    req.actor.require_admin().map(|()| saved)
}

pub async fn new(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    render(&req, &fields::load(None), None).await
}

pub async fn edit(req: PageRequest) -> Reply {
    let saved = find(&req).await?;
    render(&req, &fields::load(Some(&saved)), Some(saved)).await
}

pub async fn submit_new(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    submit(&req, None).await
}

pub async fn submit_saved(req: PageRequest) -> Reply {
    submit(&req, Some(find(&req).await?)).await
}

/// Adds or removes the row that a button named. Says whether one did.
fn change_rows(form: &mut EditorForm) -> bool {
    let [added, removed] = ["addRow", "removeRow"].map(|button| form.text(button).to_owned());
    let mut arguments: Vec<String> = form.all(ARGUMENT).into_iter().map(str::to_owned).collect();
    let (list, number) = rows::list_and_number(&removed);
    form.focus = match (added.as_str(), list) {
        (ARGUMENT, _) => {
            arguments.push(String::new());
            format!("{ARGUMENT}.{}", arguments.len() - 1)
        }
        (ENV | SECRETS | MOUNTS, _) => form.add_row(&added),
        (_, ARGUMENT) => {
            if let Some(index) = number.parse().ok().filter(|index| *index < arguments.len()) {
                arguments.remove(index);
            }
            list.to_owned()
        }
        (_, ENV | SECRETS | MOUNTS) => {
            form.remove_row(&removed);
            list.to_owned()
        }
        _ => return false,
    };
    form.set_all(ARGUMENT, arguments);
    true
}

async fn submit(req: &PageRequest, saved: Option<CommandView>) -> Reply {
    let mut form = EditorForm::new(&req.form);
    if !change_rows(&mut form) && !form.is_redraw() {
        let result = match (fields::draft(&form, saved.as_ref()), &saved) {
            (Ok(draft), Some(saved)) => commands::update(&req.caller, saved.id.clone(), draft).await,
            (Ok(draft), None) => commands::create(&req.caller, draft).await,
            (Err(problem), _) => Err(problem),
        };
        match result {
            Ok(command) => return req.done(LIST, format!("Saved {}.", command.name)),
            Err(problem) => form.refuse(fields::blame_row(&form, fixable(problem)?)),
        }
    }
    render(req, &form, saved).await
}
