//! What nearly every file of page handlers uses.

pub(super) use askama::Template;

pub(super) use super::form::Form;
pub(super) use super::in_place;
pub(super) use super::request::{PageRequest, Reply, page, refused};
pub(super) use super::shell::{Section, Shell};
pub(super) use super::tones::Badge;
pub(super) use crate::domain::problem::{Code, Problem};
