//! From a command to the fields of its form, and back.

use std::collections::BTreeMap;

use crate::domain::commands::{
    DEFAULT_OUTPUT_BYTES, DEFAULT_TIMEOUT_SECONDS, MAX_OUTPUT_BYTES, Mount, check_variable,
};
use crate::domain::problem::{Code, Problem};
use crate::domain::secret::Secret;
use crate::manage::commands::{CommandDraft, CommandView};
use crate::pages::automations::sheet::Sheet;

/// Arguments are a repeated field, not rows of the sheet, since there can be more of them than a list has rows.
pub const ARGUMENT: &str = "argument";
pub const ENV: &str = "env";
pub const SECRETS: &str = "secrets";
pub const MOUNTS: &str = "mounts";
/// The secret variables that there were when the form was opened. Those without a row are removed.
pub const STORED: &str = "stored";

pub fn load(saved: Option<&CommandView>) -> Sheet {
    let mut sheet = Sheet::default();
    let Some(CommandView { name, registration: own, secret_names, team_ids, .. }) = saved else {
        sheet.set("timeoutSeconds", DEFAULT_TIMEOUT_SECONDS);
        sheet.set("maxOutputKb", DEFAULT_OUTPUT_BYTES / 1024);
        return sheet;
    };
    sheet.set("name", name);
    sheet.set("program", own.argv.first().map_or("", String::as_str));
    sheet.set_all(ARGUMENT, own.argv.iter().skip(1));
    sheet.set_all("teamIds", team_ids);
    sheet.set_all(STORED, secret_names);
    let mut add = |list, name: &str, value: String| {
        let row = sheet.add_row(list);
        sheet.set(&format!("{row}.name"), name);
        sheet.set(&format!("{row}.value"), value);
    };
    own.env.iter().for_each(|(name, text)| add(ENV, name, text.to_string()));
    secret_names.iter().for_each(|name| add(SECRETS, name, String::new()));
    own.mounts
        .iter()
        .for_each(|mount| add(MOUNTS, &mount.path.to_string_lossy(), mount.writable.to_string()));
    sheet.set("network", own.network);
    sheet.set("repeatable", own.repeatable);
    sheet.set("unsandboxed", own.unsandboxed);
    sheet.set("timeoutSeconds", own.timeout_seconds);
    sheet.set("maxOutputKb", own.max_output_bytes.div_ceil(1024));
    sheet.set_all("maxCostUsd", own.max_cost_usd.map(|cost| cost.dollars()));
    sheet.set_all("costPointer", own.cost_pointer.clone().map(String::from));
    sheet
}

/// Text that was left as saved stays exactly so, with its spaces and line ends. Other text is trimmed, or none.
fn kept_or_trimmed(typed: &str, saved: &[String]) -> Option<String> {
    let kept = saved.iter().find(|own| own.replace("\r\n", "\n").replace('\r', "\n") == typed);
    kept.cloned().or_else(|| Some(typed.trim().to_owned()).filter(|trimmed| !trimmed.is_empty()))
}

fn argv(sheet: &Sheet, saved: &[String]) -> Result<Vec<String>, Problem> {
    let program = kept_or_trimmed(sheet.raw("program"), saved).unwrap_or_default();
    let mut words = program.split_whitespace();
    let is_path =
        words.next().ok_or_else(|| Code::InvalidRequest.at("program", "is required"))?.contains('/');
    if saved.first() != Some(&program) && words.any(|word| !is_path || word.starts_with(['-', '/'])) {
        return Err(Code::InvalidRequest.at("program", "give the program alone, and each argument below it"));
    }
    let arguments = sheet.all(ARGUMENT).into_iter().filter_map(|typed| kept_or_trimmed(typed, saved));
    Ok([program].into_iter().chain(arguments).collect())
}

/// Each row that is not blank: its name field, its name, and its value as typed.
fn variables<'a>(sheet: &'a Sheet, list: &str) -> impl Iterator<Item = (String, &'a str, &'a str)> {
    sheet.rows(list).into_iter().filter_map(|row| {
        let (name, value) = (sheet.text(&format!("{row}.name")), sheet.raw(&format!("{row}.value")));
        (!name.is_empty() || !value.trim().is_empty()).then_some((row, name, value))
    })
}

fn check_names(sheet: &Sheet) -> Result<(), Problem> {
    let mut seen = Vec::new();
    for (row, name, _) in variables(sheet, ENV).chain(variables(sheet, SECRETS)) {
        let field = format!("{row}.name");
        check_variable(&field, name)?;
        if seen.contains(&name) {
            return Err(Code::InvalidRequest.at(&field, format!("another variable is already called {name}")));
        }
        seen.push(name);
    }
    Ok(())
}

fn secrets(sheet: &Sheet) -> Result<BTreeMap<String, Option<Secret>>, Problem> {
    let mut secrets: BTreeMap<_, _> =
        sheet.all(STORED).into_iter().map(|name| (name.to_owned(), None)).collect();
    for (row, name, value) in variables(sheet, SECRETS) {
        if !value.trim().is_empty() {
            secrets.insert(name.to_owned(), Some(Secret::new(value)));
        } else if secrets.remove(name).is_none() {
            return Err(Code::InvalidRequest.at(&format!("{row}.value"), "give the secret's value"));
        }
    }
    Ok(secrets)
}

fn mount_rows(sheet: &Sheet) -> impl Iterator<Item = (String, &str, &str)> {
    variables(sheet, MOUNTS).filter(|(_, path, _)| !path.is_empty())
}

fn output_bytes(sheet: &Sheet, saved: Option<u32>) -> Result<u32, Problem> {
    const MAX_KB: u32 = MAX_OUTPUT_BYTES / 1024;
    match sheet.whole_number("maxOutputKb")?.unwrap_or(DEFAULT_OUTPUT_BYTES / 1024) {
        // The API sets it to the byte, which the form shows rounded up.
        typed @ 1..=MAX_KB => Ok(saved.filter(|bytes| bytes.div_ceil(1024) == typed).unwrap_or(typed * 1024)),
        _ => Err(Code::InvalidRequest.at("maxOutputKb", format!("must be between 1 and {MAX_KB}"))),
    }
}

pub fn draft(sheet: &Sheet, saved: Option<&CommandView>) -> Result<CommandDraft, Problem> {
    let saved = saved.map(|saved| &saved.registration);
    let argv = argv(sheet, saved.map_or(&[], |own| &own.argv))?;
    check_names(sheet)?;
    let saved_values: Vec<String> =
        saved.iter().flat_map(|own| own.env.values()).map(ToString::to_string).collect();
    let variable = |(row, name, value): (String, &str, &str)| {
        let text = kept_or_trimmed(value, &saved_values).unwrap_or_default().parse();
        let text = text.map_err(|error| Code::InvalidRequest.at(&format!("{row}.value"), error))?;
        Ok::<_, Problem>((name.to_owned(), text))
    };
    let mount =
        |(_, path, writable): (_, &str, &str)| Mount { path: path.into(), writable: writable == "true" };
    Ok(CommandDraft {
        name: Some(sheet.text("name").to_owned()),
        argv: Some(argv),
        team_ids: Some(sheet.all("teamIds").into_iter().filter_map(|id| id.parse().ok()).collect()),
        env: Some(variables(sheet, ENV).map(variable).collect::<Result<_, _>>()?),
        secrets: Some(secrets(sheet)?),
        mounts: Some(mount_rows(sheet).map(mount).collect()),
        network: Some(sheet.checked("network")),
        timeout_seconds: Some(sheet.whole_number("timeoutSeconds")?.unwrap_or(DEFAULT_TIMEOUT_SECONDS)),
        max_output_bytes: Some(output_bytes(sheet, saved.map(|own| own.max_output_bytes))?),
        repeatable: Some(sheet.checked("repeatable")),
        unsandboxed: Some(sheet.checked("unsandboxed")),
        max_cost_usd: Some(sheet.optional("maxCostUsd")?),
        cost_pointer: Some(sheet.optional("costPointer")?),
    })
}

/// Saving knows a variable by its name and a mount by its place; the form knows both by their row.
pub fn placed(sheet: &Sheet, problem: Problem) -> Problem {
    let field = problem.field.as_deref().unwrap_or_default();
    let named =
        |list| variables(sheet, list).map(move |(row, name, _)| (format!("{list}.{name}"), row + ".value"));
    let mounts =
        mount_rows(sheet).enumerate().map(|(index, (row, ..))| (format!("{MOUNTS}[{index}]"), row + ".name"));
    match named(ENV).chain(named(SECRETS)).chain(mounts).find(|(known_as, _)| known_as == field) {
        Some((_, own)) => problem.code.at(&own, problem.detail.trim_start_matches(&format!("{field}: "))),
        None => problem,
    }
}
