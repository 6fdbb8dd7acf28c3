//! The ordered rules of an endpoint that takes data changes.

use serde_json::Map;

use super::actions::managed;
use crate::domain::events::Format;
use crate::domain::events::changes::{ChangeRules, MAX_RULES};
use crate::domain::text::digest;
use crate::manage::endpoints::{self, EndpointDraft, EndpointView};
use crate::manage::revisions;
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "endpoints/rules.html")]
struct RulesPage<'a> {
    shell: Shell,
    endpoint: &'a EndpointView,
    rules: &'a ChangeRules,
    version: String,
    /// Whether the endpoint's preset has rules that differ from these.
    can_reset: bool,
    /// The button that was pressed, as it is now called, which keeps the focus.
    pressed: String,
    error: String,
}

impl RulesPage<'_> {
    fn shadow(&self, index: &usize) -> Option<String> {
        self.rules.shadowing(*index).map(|earlier| format!("Never reached: rule {} fits first", earlier + 1))
    }

    fn was_pressed(&self, verb: &str, index: &usize) -> bool {
        self.pressed == format!("{verb} {}", index + 1)
    }
}

pub(super) fn of(endpoint: &EndpointView) -> Result<&ChangeRules> {
    let spec = endpoint.spec.as_ref().filter(|spec| spec.format == Format::Changes);
    spec.map(|spec| &spec.rules)
        .ok_or_else(|| Code::NotFound.because("Only an endpoint for data changes has rules."))
}

pub(super) fn address(endpoint: &EndpointView) -> String {
    format!("/endpoints/{}/rules", endpoint.id)
}

/// Rules are known by their place, so a form says which list it was rendered from.
pub(super) fn version(rules: &ChangeRules) -> String {
    digest(json!(rules).to_string())
}

/// Saves rules that were made from the endpoint's present ones. Null restores the preset's.
pub(super) async fn save(req: &PageRequest, endpoint: &EndpointView, rules: Value) -> Result<EndpointView> {
    // The other rules were read by this request and not by the form, so only a change since then would be undone.
    req.caller.revisions.expect_form(req.caller.revisions.seen().of_configuration());
    let draft =
        EndpointDraft { spec: Map::from_iter([("rules".to_owned(), rules)]), ..EndpointDraft::default() };
    endpoints::update(&req.caller, endpoint.id.clone(), draft).await
}

fn render(req: &PageRequest, form: &Form, endpoint: &EndpointView, pressed: String) -> Reply {
    let rules = of(endpoint)?;
    let presets = endpoint.spec.as_ref().and_then(|spec| spec.preset?.rules().ok());
    let page = RulesPage {
        shell: req.shell(Section::Endpoints),
        rules,
        version: version(rules),
        can_reset: presets.is_some_and(|presets| !presets.is_empty() && presets != *rules),
        error: form.error("rules"),
        endpoint,
        pressed,
    };
    in_place::with_form(req, form, page)
}

pub async fn list(req: PageRequest) -> Reply {
    render(&req, &Form::default(), &endpoints::get(&req.caller, req.id()?).await?, String::new())
}

/// The rules after a press such as `up 3`, and what that button is then called.
fn arranged(rules: &ChangeRules, form: &Form) -> Result<(Value, String)> {
    let stale = || Code::Conflict.at("rules", "the rules have changed since this page was drawn; try again");
    if form.text("version") != version(rules) {
        return Err(stale());
    }
    let (verb, number) = form.text("press").split_once(' ').unwrap_or((form.text("press"), ""));
    if verb == "reset" {
        return Ok((Value::Null, String::new()));
    }
    let mut list = rules.0.clone();
    let index = number.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
    let index = index.filter(|index| *index < list.len()).ok_or_else(stale)?;
    let other = match verb {
        "up" => index.saturating_sub(1),
        "down" => (index + 1).min(list.len() - 1),
        "remove" => {
            list.remove(index);
            return Ok((json!(list), String::new()));
        }
        _ => return Err(stale()),
    };
    list.swap(index, other);
    Ok((json!(list), format!("{verb} {}", other + 1)))
}

pub async fn arrange(req: PageRequest) -> Reply {
    let endpoint = managed(&req).await?;
    let rules = of(&endpoint)?;
    let saved = async {
        if req.form.text("version") != version(rules) {
            revisions::explain_refusal(&req.caller, endpoint.id.clone()).await?;
        }
        let (rules, pressed) = arranged(rules, &req.form)?;
        Ok::<_, Problem>((save(&req, &endpoint, rules).await?, pressed))
    };
    match saved.await {
        Ok((saved, pressed)) if req.is_partial() => render(&req, &Form::default(), &saved, pressed),
        Ok(_) => req.done(address(&endpoint), "Saved the rules."),
        Err(problem) => render(&req, &req.refusal(problem)?, &endpoint, String::new()),
    }
}
