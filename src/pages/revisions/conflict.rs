//! What a person sees when their save would undo a later change.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;

use super::markup::FilledForm;
use super::{FormVisit, RESEND};
use crate::manage::revisions::{Conflict, REVISION};
use crate::pages::prelude::*;
use crate::pages::request::page_with;

/// Says who changed what and when, with the ways to go on.
#[derive(Template)]
#[template(path = "revisions/conflict.html")]
pub struct ConflictPanel<'a> {
    conflict: &'a Conflict,
    /// The page that shows how things are now.
    current: &'a str,
    /// The fields that stand for the button which was pressed, if the panel is inside the form.
    pressed: Option<String>,
    has_lost_secret: bool,
    is_toast: bool,
}

#[derive(Template)]
#[template(path = "revisions/refused.html")]
struct ConflictPage<'a> {
    panel: ConflictPanel<'a>,
}

impl<'a> ConflictPanel<'a> {
    /// For the top of a form that has been drawn again as it was typed.
    pub fn inside(visit: &'a FormVisit, conflict: &'a Conflict, form: &FilledForm) -> Self {
        let mut pressed = form_urlencoded::Serializer::new(String::new());
        pressed.extend_pairs(visit.form.all("do").into_iter().map(|verb| ("do", verb)));
        Self {
            conflict,
            current: &visit.drawn_on,
            pressed: Some(pressed.finish()),
            has_lost_secret: form.blanks.iter().any(|name| !visit.form.text(name).is_empty()),
            is_toast: false,
        }
    }

    /// The value of the button that saves the form over the later changes.
    fn replacing(&self) -> Option<String> {
        Some(format!("{REVISION}={}&{}", self.conflict.replacing?, self.pressed.as_ref()?))
    }
}

/// The answer to a button or a switch, where nothing was typed that could be kept.
pub fn alone(visit: &FormVisit, conflict: &Conflict, status: StatusCode, is_partial: bool) -> Reply {
    let current = &visit.drawn_on;
    let panel =
        ConflictPanel { conflict, current, pressed: None, has_lost_secret: false, is_toast: is_partial };
    let mut response = HttpResponse::build(status);
    if !is_partial {
        return page_with(&mut response, ConflictPage { panel });
    }
    response
        .insert_header(("hx-retarget", "#alerts"))
        .insert_header(("hx-reselect", ".conflict"))
        .insert_header(("hx-reswap", "innerHTML"))
        .insert_header(("hx-push-url", "false"));
    page_with(&mut response, panel)
}
