//! Reading and adding to the forms of a page that has been drawn.

use std::cell::{Cell, RefCell};

use askama::Template;
use lol_html::errors::RewritingError;
use lol_html::html_content::{ContentType, Element};
use lol_html::{RewriteStrSettings, element, rewrite_str};

const FORMS: &str = "form[method=post]";
const CONTROLS: &str = "form[method=post] input, form[method=post] select, form[method=post] textarea";

/// Hidden inputs, by name and value.
#[derive(Template)]
#[template(
    source = r#"{% for (name, value) in fields %}<input type="hidden" name="{{ name }}" value="{{ value }}">{% endfor %}"#,
    ext = "html"
)]
pub struct HiddenFields<'a> {
    pub fields: Vec<(&'static str, &'a str)>,
}

/// A form that a person types or chooses in.
#[derive(Debug, Clone, Default)]
pub struct FilledForm {
    /// Its place among the page's forms.
    pub index: usize,
    /// The names of the controls that are drawn empty.
    pub blanks: Vec<String>,
}

fn posts_to(form: &Element<'_, '_>, path: &str) -> bool {
    form.get_attribute("action").is_some_and(|action| action.split(['?', '#']).next() == Some(path))
}

/// Finds the last form that posts to `path` and has more than buttons.
pub fn find_filled(page: &str, path: &str) -> Result<Option<FilledForm>, RewritingError> {
    let (count, is_inside, found) = (Cell::new(0), Cell::new(false), RefCell::new(None::<FilledForm>));
    let settings = RewriteStrSettings::new()
        .append_element_content_handler(element!(FORMS, |form| {
            count.set(count.get() + 1);
            is_inside.set(posts_to(form, path));
            Ok(())
        }))
        .append_element_content_handler(element!(CONTROLS, |control| {
            let kind = control.get_attribute("type").unwrap_or_default();
            if is_inside.get() && kind != "hidden" {
                let (index, mut found) = (count.get() - 1, found.borrow_mut());
                found.take_if(|earlier| earlier.index != index);
                let form = found.get_or_insert_with(|| FilledForm { index, blanks: Vec::new() });
                let is_blank = control.get_attribute("value").is_none_or(|value| value.is_empty());
                form.blanks.extend(control.get_attribute("name").filter(|_| kind == "password" && is_blank));
            }
            Ok(())
        }));
    rewrite_str(page, settings)?;
    Ok(found.take())
}

/// Begins each form with the markup that `opening` gives for its place, and for whether it posts to `path`.
pub fn begin_forms(
    page: &str,
    path: &str,
    opening: impl Fn(usize, bool) -> String,
) -> Result<String, RewritingError> {
    let index = Cell::new(0);
    let settings = RewriteStrSettings::new().append_element_content_handler(element!(FORMS, |form| {
        let markup = opening(index.replace(index.get() + 1), posts_to(form, path));
        form.prepend(&markup, ContentType::Html);
        Ok(())
    }));
    rewrite_str(page, settings)
}
