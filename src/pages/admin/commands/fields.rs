//! From a command to the fields of its form, and back.

use std::collections::BTreeMap;

use crate::domain::agents::Agent;
use crate::domain::commands::{
    DEFAULT_OUTPUT_BYTES, DEFAULT_TIMEOUT_SECONDS, Limits, MAX_OUTPUT_BYTES, Mount, check_variable,
};
use crate::domain::hosts::HostPattern;
use crate::domain::problem::{Code, Problem, Result};
use crate::domain::secret::Secret;
use crate::manage::commands::{CommandDraft, CommandView, LimitsDraft};
use crate::pages::editing::EditorForm;

/// Arguments are a repeated field, not rows of the form, since there can be more of them than a list has rows.
pub const ARGUMENT: &str = "argument";
pub const ENV: &str = "env";
pub const SECRETS: &str = "secrets";
pub const MOUNTS: &str = "mounts";
/// The secret variables that there were when the form was opened. Those without a row are removed.
pub const STORED: &str = "stored";

pub fn load(saved: Option<&CommandView>) -> EditorForm {
    let mut form = EditorForm::default();
    let limits = saved.map_or_else(Limits::default, |saved| saved.registration.limits);
    form.set("limits.memoryMb", limits.memory_mb);
    form.set("limits.processes", limits.processes);
    form.set("limits.diskMb", limits.disk_mb);
    let Some(CommandView { name, registration, secret_names, team_ids, .. }) = saved else {
        form.set("timeoutSeconds", DEFAULT_TIMEOUT_SECONDS);
        form.set("maxOutputKb", DEFAULT_OUTPUT_BYTES / 1024);
        return form;
    };
    form.set("name", name);
    let mut words = registration.agent.iter().map(|agent| &agent.path).chain(&registration.argv);
    form.set("program", words.next().map_or("", String::as_str));
    form.set_all(ARGUMENT, words);
    form.set_all("agent.kind", registration.agent.as_ref().map(|agent| agent.kind));
    form.set_all("agent.model", registration.agent.as_ref().map(|agent| &agent.model));
    form.set_all("teamIds", team_ids);
    form.set_all(STORED, secret_names);
    let mut add = |list, name: &str, value: String| {
        let row = form.add_row(list);
        form.set(&format!("{row}.name"), name);
        form.set(&format!("{row}.value"), value);
    };
    registration.env.iter().for_each(|(name, text)| add(ENV, name, text.to_string()));
    secret_names.iter().for_each(|name| add(SECRETS, name, String::new()));
    registration
        .mounts
        .iter()
        .for_each(|mount| add(MOUNTS, &mount.path.to_string_lossy(), mount.writable.to_string()));
    form.set("network", registration.network);
    form.set(
        "allowedHosts",
        Vec::from_iter(registration.allowed_hosts.iter().map(ToString::to_string)).join("\n"),
    );
    form.set_all("modelProvider", registration.model_provider);
    form.set("trustedAgent", registration.trusted_agent);
    form.set("repeatable", registration.repeatable);
    form.set("unsandboxed", registration.unsandboxed);
    form.set("timeoutSeconds", registration.timeout_seconds);
    form.set("maxOutputKb", registration.max_output_bytes.div_ceil(1024));
    form.set_all("maxCostUsd", registration.max_cost_usd.map(|cost| cost.dollars()));
    form.set_all("costPointer", registration.cost_pointer.clone().map(String::from));
    form
}

/// Text that was left as saved stays exactly so, with its spaces and line ends. Other text is trimmed, or none.
fn kept_or_trimmed(typed: &str, saved: &[String]) -> Option<String> {
    let kept = saved.iter().find(|text| text.replace("\r\n", "\n").replace('\r', "\n") == typed);
    kept.cloned().or_else(|| Some(typed.trim().to_owned()).filter(|trimmed| !trimmed.is_empty()))
}

fn argv(form: &EditorForm, saved: &[String]) -> Result<Vec<String>> {
    let program = kept_or_trimmed(form.raw("program"), saved).unwrap_or_default();
    let mut words = program.split_whitespace();
    let is_path =
        words.next().ok_or_else(|| Code::InvalidRequest.at("program", "is required"))?.contains('/');
    if saved.first() != Some(&program) && words.any(|word| !is_path || word.starts_with(['-', '/'])) {
        return Err(Code::InvalidRequest.at("program", "give the program alone, and each argument below it"));
    }
    let arguments = form.all(ARGUMENT).into_iter().filter_map(|typed| kept_or_trimmed(typed, saved));
    Ok([program].into_iter().chain(arguments).collect())
}

/// Each row that is not blank: its name field, its name, and its value as typed.
fn variables<'a>(form: &'a EditorForm, list: &str) -> impl Iterator<Item = (String, &'a str, &'a str)> {
    form.rows(list).into_iter().filter_map(|row| {
        let (name, value) = (form.text(&format!("{row}.name")), form.raw(&format!("{row}.value")));
        (!name.is_empty() || !value.trim().is_empty()).then_some((row, name, value))
    })
}

fn check_names(form: &EditorForm) -> Result<()> {
    let mut seen = Vec::new();
    for (row, name, _) in variables(form, ENV).chain(variables(form, SECRETS)) {
        let field = format!("{row}.name");
        check_variable(&field, name)?;
        if seen.contains(&name) {
            return Err(Code::InvalidRequest.at(&field, format!("another variable is already called {name}")));
        }
        seen.push(name);
    }
    Ok(())
}

fn secrets(form: &EditorForm) -> Result<BTreeMap<String, Option<Secret>>> {
    let mut secrets: BTreeMap<_, _> =
        form.all(STORED).into_iter().map(|name| (name.to_owned(), None)).collect();
    for (row, name, value) in variables(form, SECRETS) {
        if !value.trim().is_empty() {
            secrets.insert(name.to_owned(), Some(Secret::new(value)));
        } else if secrets.remove(name).is_none() {
            return Err(Code::InvalidRequest.at(&format!("{row}.value"), "give the secret's value"));
        }
    }
    Ok(secrets)
}

fn mount_rows(form: &EditorForm) -> impl Iterator<Item = (String, &str, &str)> {
    variables(form, MOUNTS).filter(|(_, path, _)| !path.is_empty())
}

fn output_bytes(form: &EditorForm, saved: Option<u32>) -> Result<u32> {
    const MAX_KB: u32 = MAX_OUTPUT_BYTES / 1024;
    match form.whole_number("maxOutputKb")?.unwrap_or(DEFAULT_OUTPUT_BYTES / 1024) {
        // The API sets it to the byte, which the form shows rounded up.
        typed @ 1..=MAX_KB => Ok(saved.filter(|bytes| bytes.div_ceil(1024) == typed).unwrap_or(typed * 1024)),
        _ => Err(Code::InvalidRequest.at("maxOutputKb", format!("must be between 1 and {MAX_KB}"))),
    }
}

/// Hosts are typed on lines, or with commas, semicolons or spaces between them.
pub fn typed_hosts(typed: &str) -> Result<Vec<HostPattern>> {
    let typed = typed.split(|c: char| c.is_whitespace() || matches!(c, ',' | ';'));
    let hosts = typed.filter(|host| !host.is_empty()).map(str::parse::<HostPattern>);
    hosts.map(|host| host.map_err(|fault| Code::InvalidRequest.at("allowedHosts", fault))).collect()
}

/// A limit that is left blank has its default. The fields are hidden while the sandbox is off.
fn limits(form: &EditorForm) -> Result<Option<LimitsDraft>> {
    if form.checked("unsandboxed") {
        return Ok(None);
    }
    Ok(Some(LimitsDraft {
        memory_mb: Some(form.whole_number("limits.memoryMb")?),
        processes: Some(form.whole_number("limits.processes")?),
        disk_mb: Some(form.whole_number("limits.diskMb")?),
    }))
}

pub fn draft(form: &EditorForm, saved: Option<&CommandView>) -> Result<CommandDraft> {
    let saved = saved.map(|saved| &saved.registration);
    let mut argv = argv(form, saved.map_or(&[], |saved| &saved.argv))?;
    // An agent's wrapper starts the program, so the command itself keeps only the arguments.
    let agent = form.optional("agent.kind")?;
    let agent =
        agent.map(|kind| Agent { kind, path: argv.remove(0), model: form.text("agent.model").to_owned() });
    check_names(form)?;
    let saved_values: Vec<String> =
        saved.iter().flat_map(|saved| saved.env.values()).map(ToString::to_string).collect();
    let variable = |(row, name, value): (String, &str, &str)| {
        let text = kept_or_trimmed(value, &saved_values).unwrap_or_default().parse();
        let text = text.map_err(|error| Code::InvalidRequest.at(&format!("{row}.value"), error))?;
        Ok::<_, Problem>((name.to_owned(), text))
    };
    let mount =
        |(_, path, writable): (_, &str, &str)| Mount { path: path.into(), writable: writable == "true" };
    let shows_trust =
        form.checked("network") || form.checked("unsandboxed") || !form.rows(SECRETS).is_empty();
    Ok(CommandDraft {
        name: Some(form.text("name").to_owned()),
        argv: Some(argv),
        agent: Some(agent),
        team_ids: Some(form.all("teamIds").into_iter().filter_map(|id| id.parse().ok()).collect()),
        env: Some(variables(form, ENV).map(variable).collect::<Result<_, _>>()?),
        secrets: Some(secrets(form)?),
        mounts: Some(mount_rows(form).map(mount).collect()),
        network: Some(form.checked("network")),
        model_provider: Some(form.optional("modelProvider")?),
        allowed_hosts: Some(typed_hosts(form.text("allowedHosts"))?),
        limits: Some(limits(form)?),
        trusted_agent: shows_trust.then(|| form.checked("trustedAgent")),
        timeout_seconds: Some(form.whole_number("timeoutSeconds")?.unwrap_or(DEFAULT_TIMEOUT_SECONDS)),
        max_output_bytes: Some(output_bytes(form, saved.map(|saved| saved.max_output_bytes))?),
        repeatable: Some(form.checked("repeatable")),
        unsandboxed: Some(form.checked("unsandboxed")),
        max_cost_usd: Some(form.optional("maxCostUsd")?),
        cost_pointer: Some(form.optional("costPointer")?),
    })
}

/// Saving knows a variable by its name and a mount by its place; the form knows both by their row.
pub fn blame_row(form: &EditorForm, problem: Problem) -> Problem {
    let field = problem.field.as_deref().unwrap_or_default();
    let named =
        |list| variables(form, list).map(move |(row, name, _)| (format!("{list}.{name}"), row + ".value"));
    let mounts =
        mount_rows(form).enumerate().map(|(index, (row, ..))| (format!("{MOUNTS}[{index}]"), row + ".name"));
    let program = [("agent.path".to_owned(), "program".to_owned())];
    match named(ENV)
        .chain(named(SECRETS))
        .chain(mounts)
        .chain(program)
        .find(|(known_as, _)| known_as == field)
    {
        Some((_, row_field)) => problem.code.at(&row_field, &problem.message),
        None => problem,
    }
}
