//! The dashboard over HTTP, as a browser without JavaScript uses it.

mod forms;
mod permissions;
mod record;
mod run;
mod secrets;
mod sign_in;
mod steering;
pub mod tab;
