//! What is on offer: the templates that suit a source, and their options narrowed to what the team is granted.

use crate::domain::form::FieldKind;
use crate::domain::grants::Grant;
use crate::domain::ids::TemplateId;
use crate::domain::inputs::ALWAYS_FILLED;
use crate::domain::placeholder::Text;
use crate::domain::schema::{Declared, InputKind, InputSchema};
use crate::domain::sources::SourceKind;
use crate::domain::steps::Steps;
use crate::manage::grants::{commands_of, workspaces_of};
use crate::policy::grants::Grants;

/// False if the template requires an input that belongs to an occurrence, and this source cannot bring it. Such an
/// input is read-only, or is filled by the source whose default the template is.
pub(super) fn suits_source(source: SourceKind, template: &TemplateId, schema: &InputSchema) -> bool {
    let descriptor = source.descriptor();
    let brings_any = descriptor.caller_gives_inputs
        || descriptor.filters.iter().any(|field| field.kind == FieldKind::Mapping);
    let is_an_occurrences = |input: &Declared| {
        let mut sources = SourceKind::ALL.iter().map(|other| other.descriptor());
        input.read_only
            || sources.any(|other| {
                other.default_template == Some(template.as_str()) && other.fills.contains(&input.key.as_str())
            })
    };
    let is_lacking = |input: &Declared| {
        let key = input.key.as_str();
        let is_brought =
            input.default.is_some() || ALWAYS_FILLED.contains(&key) || descriptor.fills.contains(&key);
        input.required && !is_brought && is_an_occurrences(input)
    };
    brings_any || !schema.declared().iter().any(is_lacking)
}

/// An input that a step takes as its command or its workspace becomes a choice among the granted ones.
pub(super) fn narrow_to_grants(grants: Grants<'_>, steps: &Steps, mut input: Declared) -> Declared {
    let input_path = format!("inputs.{}", input.key);
    let reads_it =
        |(_, text): &(Grant, &Text)| text.sole_path().is_some_and(|path| path.to_string() == input_path);
    let need = steps.with_tools().into_iter().flat_map(|(_, step)| step.needs()).find(reads_it);
    let (grant, names) = match (need, &input.kind) {
        (Some((grant @ Grant::Command, _)), InputKind::Text) => (grant, commands_of(grants)),
        (Some((grant @ Grant::Workspace, _)), InputKind::Text) => (grant, workspaces_of(grants)),
        _ => return input,
    };
    if names.is_empty() {
        input.description =
            Some(format!("No {} is granted yet. An admin can grant one on the team's page.", grant.noun()));
    }
    Declared { kind: InputKind::Choice(names.into_iter().map(Into::into).collect()), ..input }
}
