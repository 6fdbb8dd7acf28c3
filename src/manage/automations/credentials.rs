//! Finds where an automation reads a header or a query parameter that is taken out of every call as a credential.

use crate::domain::placeholder::Path;
use crate::domain::request_head;
use crate::domain::sources::When;
use crate::manage::prelude::*;
use crate::store::models::Automation;

/// Refuses such a path, unless a call's body can fill it.
pub(super) fn check(catalog: &Catalog, automation: &Automation) -> Result<()> {
    match first_read(catalog, automation).filter(|_| !has_open_keys(automation)) {
        Some((code, field, fault)) => Err(code.at(field, fault)),
        None => Ok(()),
    }
}

/// For a source whose body may have a member of that name.
pub(super) fn warning(catalog: &Catalog, automation: &Automation) -> Option<String> {
    let (.., fault) = first_read(catalog, automation).filter(|_| has_open_keys(automation))?;
    Some(format!("Unless the body has such a member, {fault}."))
}

fn has_open_keys(automation: &Automation) -> bool {
    automation.whens().iter().any(|when| when.source().descriptor().open_keys)
}

/// The code and the field of the refusal, and what is wrong.
fn first_read(catalog: &Catalog, automation: &Automation) -> Option<(Code, &'static str, String)> {
    let whens = Vec::from_iter(automation.whens().iter().filter(|when| when.source().has_head()));
    let is_hidden = |path: &Path, when: &When| {
        let spec = when.endpoint().and_then(|id| catalog.endpoints.get(id)?.spec.as_deref());
        let credentials = spec.map(|spec| spec.credentials()).unwrap_or_default();
        path.first_member().is_some_and(|name| credentials.is_name(&path.root, name))
    };
    let is_credential = |path: &Path| {
        request_head::is_root(&path.root)
            && !whens.is_empty()
            && whens.iter().all(|when| is_hidden(path, when))
    };
    let tested = automation.condition.iter().flat_map(|condition| condition.paths()).collect();
    let prompted = automation.prompt.iter().flat_map(|prompt| prompt.paths().cloned()).collect();
    let version = catalog.active_version(&automation.template_id);
    let in_steps = version.map(|version| version.steps.paths().to_vec()).unwrap_or_default();
    let readers: [(Code, &str, &str, Vec<Path>); 4] = [
        (
            Code::InvalidFilters,
            "filters.match",
            "a filter",
            whens.iter().flat_map(|when| when.payload_paths()).collect(),
        ),
        (Code::InvalidFilters, "condition", "the condition", tested),
        (Code::TriggerTemplateError, "template", "the prompt", prompted),
        (Code::InvalidTemplate, "templateId", "the template", in_steps),
    ];
    readers.into_iter().find_map(|(code, field, reader, paths)| {
        let path = paths.into_iter().find(is_credential)?;
        let fault = format!(
            "{reader} reads {path}, which never has a value, because credentials are taken out of each call; \
             to check a caller, use the endpoint's secret, and to pass one on, a team secret"
        );
        Some((code, field, fault))
    })
}
