//! The dashboard over HTTP, as a browser without JavaScript uses it.

mod forms;
mod permissions;
mod record;
mod secrets;
mod sign_in;
pub mod tab;
