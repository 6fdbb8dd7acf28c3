//! The dashboard over HTTP, as a browser without JavaScript uses it.

mod commands;
mod each;
mod failure_handling;
mod forms;
mod integrations;
mod limits;
pub mod permissions;
mod previews;
mod record;
mod repeats;
mod roles;
mod run;
mod secrets;
mod settings;
mod sign_in;
mod steering;
pub mod tab;
mod team;
mod template_editor;
pub mod template_form;
mod template_page;
