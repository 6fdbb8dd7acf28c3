//! The template editor in a tab: type, press a button, and get the form back.

use super::tab::{Page, Tab, destination};
use crate::support::*;

pub struct Editor {
    pub tab: Tab,
    pub action: String,
    pub page: Page,
    typed: Vec<(String, String)>,
}

impl Editor {
    pub fn open(app: &TestApp, email: &str, address: &str) -> Self {
        let tab = Tab::of(app, email);
        let action = address.split('?').next().unwrap().to_owned();
        Self { page: tab.open(address), tab, action, typed: Vec::new() }
    }

    /// Starts afresh on another template, under the same sign-in.
    pub fn turn_to(&mut self, template: &str) {
        self.action = format!("/templates/{template}/edit");
        self.page = self.tab.open(&self.action);
    }

    pub fn of(app: &TestApp, template: &str) -> Self {
        Self::open(app, "lead@example.com", &format!("/templates/{template}/edit"))
    }

    /// Types into controls of one row, which must be on the page.
    #[track_caller]
    pub fn fill(&mut self, row: &str, values: &[(&str, &str)]) -> &mut Self {
        for (member, value) in values {
            let name = if row.is_empty() { (*member).to_owned() } else { format!("{row}.{member}") };
            self.page.text(&format!("[name='{name}']:not([type=hidden])"));
            self.typed.push((name, (*value).to_owned()));
        }
        self
    }

    fn send(&self, name: &str, value: &str) -> Reply {
        let typed =
            self.typed.iter().fold(self.page.form(&self.action), |form, (name, value)| form.set(name, value));
        self.tab.submit(&typed.set(name, value))
    }

    #[track_caller]
    pub fn answered(&mut self, name: &str, value: &str, status: u16) -> &mut Self {
        self.page.text(&format!("button[name='{name}'][value='{value}']"));
        self.page = Page::of(&self.send(name, value), status);
        self.typed.clear();
        self
    }

    #[track_caller]
    pub fn press(&mut self, button: &str) -> &mut Self {
        self.answered("press", button, 200)
    }

    #[track_caller]
    pub fn add_row(&mut self, list: &str) -> &mut Self {
        self.answered("addRow", list, 200)
    }

    /// The saved template, as the API shows it to an admin.
    #[track_caller]
    pub fn save(&self, app: &TestApp) -> Value {
        let reply = self.send("do", "save");
        let id = destination(&reply).rsplit('/').next().unwrap();
        app.admin().get(&format!("/api/v1/workflow-templates/{id}")).is(200)
    }

    pub fn offers(&self, control: &str) -> Vec<String> {
        Page::of(&self.send("pick", control), 200).attributes("[role=option][data-path]", "data-path")
    }
}
