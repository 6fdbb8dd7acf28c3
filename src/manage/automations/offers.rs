//! A template's options, narrowed to what the team is granted.

use crate::domain::grants::Grant;
use crate::domain::placeholder::Text;
use crate::domain::schema::{Declared, InputKind};
use crate::domain::steps::Steps;
use crate::manage::grants::{commands_of, workspaces_of};
use crate::policy::grants::Grants;

/// An input that a step takes as its command or its workspace becomes a choice among the granted ones.
pub(super) fn narrowed(grants: Grants<'_>, steps: &Steps, mut input: Declared) -> Declared {
    let own = format!("inputs.{}", input.key);
    let reads_it = |(_, text): &(Grant, &Text)| text.sole_path().is_some_and(|path| path.to_string() == own);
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
