//! A hook's command, with what it is passed.
//!
//! No sender's text enters a registered command's `argv`. So each value travels as an input and then a variable,
//! and a fixed line of shell hands the variables on as arguments, without reading them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::parameter::ParameterReader;
use super::{FROM_ENVIRONMENT, items};
use crate::domain::commands::check_variable;
use crate::domain::condition::Pointer;
use crate::domain::events::hook::Proof;
use crate::domain::placeholder::MAX_VALUE_CHARS;
use crate::domain::secret_names::{may_be_secret, sounds_secret};
use crate::domain::text::{clip, plain};

const MAX_PASSED: usize = 50;

/// How a hook's command is run: its arguments, its variables and the inputs that fill them.
#[derive(Default)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub secrets: BTreeMap<String, String>,
    /// Each input, and where in the payload it is.
    pub fields: BTreeMap<String, Pointer>,
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn literal(parameter: &Value) -> Option<String> {
    (parameter["source"] == "string").then(|| plain(&parameter["name"]))
}

/// Whether a parameter came from `getenv` and so must stay out of plans and exports. A secret is stored trimmed, so
/// text that trimming would change cannot be one.
fn is_private(parameter: &Value) -> bool {
    parameter[FROM_ENVIRONMENT] == true
        && literal(parameter).is_some_and(|text| !text.is_empty() && text.trim() == text)
}

pub fn read(
    hook: &Value,
    reader: &ParameterReader,
    proofs: &[Proof],
    differences: &mut Vec<String>,
) -> Result<Invocation, String> {
    if items(&hook["pass-file-to-command"]).next().is_some() {
        return Err("it passes a file; have the command read the payload from its standard input".to_owned());
    }
    let (program, directory) = (plain(&hook["execute-command"]), plain(&hook["command-working-directory"]));
    let program = match (program.starts_with('/'), directory.as_str()) {
        _ if program.is_empty() => return Err("it has no execute-command".to_owned()),
        (true, "") => program,
        (false, "") if !program.contains('/') => program,
        _ if !directory.starts_with('/') => {
            return Err("its paths are relative to where webhook ran; make them absolute".to_owned());
        }
        (true, _) => program,
        (false, _) => format!("{}/{program}", directory.trim_end_matches('/')),
    };
    let (variables, arguments) = (&hook["pass-environment-to-command"], &hook["pass-arguments-to-command"]);
    if items(variables).count() + items(arguments).count() > MAX_PASSED {
        return Err(format!("it passes more than {MAX_PASSED} values"));
    }

    let mut invocation = Invocation::default();
    let mut pass = |invocation: &mut Invocation, variable: &str, name: &str, parameter: &Value| {
        let read = reader.read(parameter)?;
        let is_proof =
            |proof: &Proof| read.part == Some(proof.part) && read.name_in_part().as_ref() == Ok(&proof.name);
        if read.is_withheld() || proofs.iter().any(is_proof) {
            return Err(format!(
                "it passes on {}, which is a credential and is not kept",
                clip(&read.name, 60)
            ));
        }
        if plain(&parameter["source"]).starts_with("entire-") {
            differences.push(format!(
                "{} is cut at {MAX_VALUE_CHARS} characters; all of the call is on the command's standard input",
                plain(&parameter["source"])
            ));
        }
        // The input's name is what marks its value as secret, whatever the sender calls the field.
        let kind = if may_be_secret(name) { "secret" } else { "value" };
        let input = format!("{kind}{}", invocation.fields.len() + 1);
        invocation.env.insert(variable.to_owned(), format!("{{{{inputs.{input}}}}}"));
        invocation.fields.insert(input, read.pointer()?);
        Ok(())
    };
    // A variable whose name no shell accepts, such as HOOK_pusher.name, is set through `env`.
    let mut words = Vec::new();
    for (index, parameter) in items(variables).enumerate() {
        let named = Some(plain(&parameter["envname"])).filter(|name| !name.is_empty());
        let name = named.unwrap_or_else(|| format!("HOOK_{}", plain(&parameter["name"])));
        let variable =
            check_variable("", &name).map_or(format!("HOOK_VARIABLE_{}", index + 1), |()| name.clone());
        words.extend((variable != name).then(|| format!(r#"{}"${variable}""#, quoted(&format!("{name}=")))));
        match literal(parameter) {
            Some(text) if is_private(parameter) || (sounds_secret(&name) && !text.trim().is_empty()) => {
                drop(invocation.secrets.insert(variable, text))
            }
            Some(text) => drop(invocation.env.insert(variable, text)),
            None => pass(&mut invocation, &variable, &name, parameter)?,
        }
    }
    let is_direct = words.is_empty() && directory.is_empty() && !items(arguments).any(is_private);
    if let (Some(literals), true) = (items(arguments).map(literal).collect::<Option<Vec<_>>>(), is_direct) {
        return Ok(Invocation { argv: [vec![program], literals].concat(), ..invocation });
    }
    if !words.is_empty() {
        words.splice(..0, ["env".to_owned(), "--".to_owned()]);
    }
    words.push(quoted(&program));
    for (index, parameter) in items(arguments).enumerate() {
        let variable = format!("HOOK_ARGUMENT_{}", index + 1);
        words.push(match literal(parameter) {
            Some(text) if is_private(parameter) => {
                invocation.secrets.insert(variable.clone(), text);
                format!(r#""${variable}""#)
            }
            Some(text) => quoted(&text),
            None => pass(&mut invocation, &variable, "", parameter).map(|()| format!(r#""${variable}""#))?,
        });
    }
    let enter = if directory.is_empty() { String::new() } else { format!("cd {} && ", quoted(&directory)) };
    invocation.argv = vec!["/bin/sh".to_owned(), "-c".to_owned(), format!("{enter}exec {}", words.join(" "))];
    Ok(invocation)
}
