//! Giving a command the values of an imported hook's call exactly: a missing one is unset, a sealed one is put back
//! byte for byte, and a file is written.

use std::io::{self, Write};
use std::path::Path;

use tempfile::TempPath;

use crate::clients::sandbox::{Job, WORKSPACE};
use crate::domain::commands::CommandConfig;
use crate::domain::events::hook_call::PASSED;
use crate::domain::hook_secrets::{ExactValue, HookSecrets, NOT_SENT, is_stand_in};
use crate::runner::steps::prelude::*;

/// The variables whose rendered text is not what the command is to get. One without a value stays unset.
#[derive(Default)]
pub(super) struct PassedValues(Vec<(String, Option<ExactValue>)>);

/// The input that a variable is, if it is nothing else.
fn sole_input(text: &Text) -> Option<&str> {
    text.sole_path().filter(|path| path.root == "inputs" && path.members.len() == 1)?.first_member()
}

impl Execution<'_> {
    pub(super) fn passed_values(
        &self,
        registered: &CommandConfig,
        scope: &Scope<'_>,
        sent: Option<&HookSecrets>,
    ) -> StepResult<PassedValues> {
        let mut values = PassedValues::default();
        let Some(endpoint) = &self.endpoint else { return Ok(values) };
        let automation = self.catalog.automations.get(&self.run.automation_id);
        let is_passed = |input: &str| {
            let mut fields = automation.into_iter().flat_map(|automation| automation.mapped_fields(endpoint));
            fields.any(|(name, pointer)| name == input && pointer.path().first_member() == Some(PASSED))
        };
        let spec = self.catalog.endpoints.get(endpoint).and_then(|endpoint| endpoint.spec.as_deref());
        if spec.is_none_or(|spec| spec.hook.is_none()) && sent.is_none() {
            return Ok(values);
        }
        for (variable, input) in
            registered.env.iter().filter_map(|(name, text)| Some((name, sole_input(text)?)))
        {
            let value = match scope.inputs.get(input).map(Value::as_str) {
                Some(Some(NOT_SENT)) if scope.payload[PASSED].is_object() => None,
                Some(Some(text))
                    if is_stand_in(text)
                        && let Some(exact) = sent.and_then(|sent| sent.exact(text)) =>
                {
                    Some(exact)
                }
                None if is_passed(input) => {
                    let why = "the call arrived before the hook was imported with it; have it sent again";
                    return Err(format!("the value for {variable} is not known, because {why}").into());
                }
                _ => continue,
            };
            values.0.push((variable.clone(), value));
        }
        Ok(values)
    }
}

impl PassedValues {
    /// Takes the variables out of `job`. Returns those to start it with, and the files, which go when they are dropped.
    pub(super) async fn hand_over(
        self,
        job: &mut Job,
    ) -> StepResult<(Vec<(String, Vec<u8>)>, Vec<TempPath>)> {
        let (mut variables, mut files) = (Vec::new(), Vec::new());
        for (name, value) in self.0 {
            job.env.retain(|(other, _)| *other != name);
            match value {
                None => {}
                Some(ExactValue::Text(bytes)) => variables.push((name, bytes)),
                Some(ExactValue::File(content)) => {
                    let directory = job.directory.clone();
                    let written = tokio::task::spawn_blocking(move || write(&directory, &content)).await;
                    let file = written
                        .unwrap_or_else(|error| Err(error.into()))
                        .map_err(|error| format!("the file for {name} could not be written: {error}"))?;
                    let inside = file.file_name().filter(|_| job.sandbox.is_some());
                    let seen =
                        inside.map_or_else(|| file.to_path_buf(), |name| Path::new(WORKSPACE).join(name));
                    variables.push((name, seen.into_os_string().into_encoded_bytes()));
                    files.push(file);
                }
            }
        }
        Ok((variables, files))
    }
}

/// Only the server's user can read the file. Its path is absolute, since the command changes its directory.
fn write(directory: &Path, content: &[u8]) -> io::Result<TempPath> {
    let mut file = tempfile::Builder::new().prefix("hook-").tempfile_in(directory.canonicalize()?)?;
    file.write_all(content)?;
    Ok(file.into_temp_path())
}
