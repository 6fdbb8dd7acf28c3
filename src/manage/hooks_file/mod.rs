//! Reading adnanh/webhook's hooks file as entries to apply: for each hook an endpoint, a command, a template and
//! an automation.
//!
//! A hook is left out whole if it would fire for other calls, or its command would be given something else.

mod answer;
mod checks;
mod command;
mod condition;
mod parameter;
mod paths;
mod pattern;
mod rules;

use std::sync::LazyLock;

use regex::{Captures, Regex};
use sha2::{Digest, Sha256};

use self::answer::OwnAnswer;
use self::checks::CallerChecks;
pub use self::paths::BaseDirectory;
use self::paths::CommandPaths;
use self::rules::TriggerRule;
use super::files::{
    ApplyRequest, ConfigFiles, FileEntry, FileError, LineNumbers, ListKind, Variables, YamlDocument,
    parse_bool, problem_of,
};
use super::prelude::*;
use crate::domain::commands::DEFAULT_TIMEOUT_SECONDS;
use crate::domain::events::hook::{Hook, Proof, RequestPart};
use crate::domain::events::hook_call::{Parameter, PassedValue, Reading};
use crate::domain::payload::MAX_BODY_BYTES;
use crate::domain::sources::SourceKind;
use crate::domain::text::{clip, plain};

const MAX_HOOKS: usize = 200;
const RUNS_PER_DAY: u32 = 500;
const UNSIGNED_BODY_BYTES: usize = 1024 * 1024;
/// Marks a parameter whose text came from `getenv`. It has capitals, so no key of a normalized hook equals it.
const FROM_ENVIRONMENT: &str = "fromEnvironment";

const KNOWN_KEYS: [&str; 17] = [
    "id",
    "execute-command",
    "command-working-directory",
    "response-message",
    "response-headers",
    "include-command-output-in-response",
    "include-command-output-in-response-on-error",
    "pass-environment-to-command",
    "pass-arguments-to-command",
    "pass-file-to-command",
    "parse-parameters-as-json",
    "incoming-payload-content-type",
    "trigger-rule",
    "trigger-rule-mismatch-http-response-code",
    "trigger-signature-soft-failures",
    "success-http-response-code",
    "http-methods",
];

/// A hooks file as entries to apply, with notes on what did not carry over.
pub struct HooksImport {
    pub request: ApplyRequest,
    /// How many hooks are imported.
    pub hooks: usize,
    /// How the imported hooks will behave differently.
    pub differences: Vec<FileError>,
    pub left_out: Vec<FileError>,
}

/// The entries and secrets that one hook becomes.
#[derive(Default)]
struct ConvertedHook {
    entries: Vec<(ListKind, Value)>,
    secrets: Variables,
    differences: Vec<String>,
}

impl ConvertedHook {
    fn refer_to(&mut self, secret: &str, variable: String) -> Value {
        self.secrets.insert(variable.clone(), Secret::new(secret));
        json!({ "env": variable })
    }
}

/// Converts a hooks file. `environment` fills in `{{ getenv "NAME" }}`, as webhook's `-template` does.
pub fn read(
    file: &str,
    text: &str,
    team: &str,
    environment: &Variables,
    base: &BaseDirectory,
) -> Result<HooksImport> {
    static GETENV: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\{\{-? *getenv +["`](\w+)["`] *(?:\| *js *)?-?\}\}"#).expect("the pattern is fixed")
    });
    // A value goes in only after parsing, so that no character in it can change what the file says.
    let marked = GETENV.replace_all(text, "$$getenv($1)");
    let document = YamlDocument::read(file, marked.as_bytes()).map_err(|fault| problem_of(&[fault]))?;
    let Some(hooks) = document.value.as_array().filter(|hooks| hooks.len() <= MAX_HOOKS) else {
        let message = format!("a hooks file is a list of at most {MAX_HOOKS} hooks, each with an id");
        return Err(problem_of(&[FileError::new(file, Some(1), message)]));
    };
    let (mut files, mut variables) = (ConfigFiles::default(), Variables::new());
    let (mut count, mut differences, mut left_out) = (0, respelled_scalars(file, text), Vec::new());
    let mut add = |list, members: Value, line| {
        let members = members.as_object().cloned().unwrap_or_default();
        files.entries.push(FileEntry {
            list,
            members,
            file: file.to_owned(),
            lines: LineNumbers::only(line),
        });
    };
    for (index, hook) in hooks.iter().enumerate() {
        let line = document.lines(None, index, hook).of("").unwrap_or(1);
        let remark = |text: &str| {
            FileError::new(file, Some(line), format!("{}: {text}", clip(&plain(&hook["id"]), 80)))
        };
        let converted = braces_in(hook, marked != text).and_then(|note| {
            let mut converted = convert(&normalize(hook, environment)?, index + 1, team, base)?;
            converted.differences.extend(note);
            Ok(converted)
        });
        match converted {
            Ok(converted) => {
                count += 1;
                converted.entries.into_iter().for_each(|(list, members)| add(list, members, line));
                variables.extend(converted.secrets);
                differences.extend(converted.differences.iter().map(|text| remark(text)));
            }
            Err(reason) => left_out.push(remark(&reason)),
        }
    }
    if count > 0 {
        add(ListKind::Settings, json!({ "key": Setting::InboundEvents, "team": team, "value": true }), 1);
    }
    Ok(HooksImport {
        request: ApplyRequest { files, variables, prunes: false },
        hooks: count,
        differences,
        left_out,
    })
}

/// Notes each bare value that webhook's YAML reader would spell otherwise, such as `yes`, `1.10` and `007`.
fn respelled_scalars(file: &str, text: &str) -> Vec<FileError> {
    static SCALAR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"(?xi) (?:^|[\s{,]) ["']? (value|name|secret|regex|id|response-message) ["']? : \s*
            (?: y|n|yes|no|on|off | (?-i:True|TRUE|False|FALSE) | \+[0-9]+ | -?0[0-9_]+ | 0x[0-9a-f]+ | [0-9]+_[0-9_]+
              | [0-9]{20,} | [-+]?[0-9]*\.[0-9]+(?:e[-+]?[0-9]+)? | [0-9]+e[-+]?[0-9]+ ) \s* (?:[,}\#]|$)"#,
        )
        .expect("the pattern is fixed")
    });
    let note = |(line, text): (u64, &str)| {
        let key = SCALAR.captures(text).filter(|_| !text.trim_start().starts_with('#'))?[1].to_owned();
        let message = format!(
            "webhook may respell this {key}, as it does yes to true and 1.10 to 1.1; put the text that you mean in quotes"
        );
        Some(FileError::new(file, Some(line), message))
    };
    (1..).zip(text.lines()).filter_map(note).collect()
}

/// webhook reads `{{` as a template's only if it runs with `-template`. In a file that shows no sign of that, braces in
/// what a hook passes or answers are text, as in `docker ps --format {{.ID}}`. Returns the note that says so.
fn braces_in(hook: &Value, is_template: bool) -> Result<Option<String>, String> {
    const MAY_HAVE_BRACES: [&str; 3] =
        ["pass-arguments-to-command", "pass-environment-to-command", "response-message"];
    // JSON itself never has two opening braces in a row.
    let members =
        hook.as_object().into_iter().flatten().filter(|(_, member)| member.to_string().contains("{{"));
    let keys = Vec::from_iter(members.map(|(key, _)| key.to_lowercase()));
    if keys.iter().any(|key| is_template || !MAY_HAVE_BRACES.contains(&key.as_str())) {
        return Err("it has a template action other than getenv".to_owned());
    }
    Ok(keys
        .first()
        .map(|key| format!("the braces in its {key} are taken as text, as by webhook without -template")))
}

/// Fills in variables, and puts keys in lower case, since webhook reads them without regard to it.
fn normalize(value: &Value, environment: &Variables) -> Result<Value, String> {
    static MARK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$getenv\((\w+)\)").expect("the pattern is fixed"));
    match value {
        Value::Array(items) => items.iter().map(|item| normalize(item, environment)).collect(),
        Value::Object(members) => {
            let mut normalized = Map::new();
            for (key, member) in members {
                if key.eq_ignore_ascii_case("name") && member.as_str().is_some_and(|text| MARK.is_match(text))
                {
                    normalized.insert(FROM_ENVIRONMENT.to_owned(), Value::Bool(true));
                }
                normalized.insert(key.to_lowercase(), normalize(member, environment)?);
            }
            Ok(Value::Object(normalized))
        }
        Value::String(text) => {
            if let Some(unset) = MARK.captures_iter(text).find(|found| !environment.contains_key(&found[1])) {
                return Err(format!("it reads the variable {}; set that and import again", &unset[1]));
            }
            let value = |found: &Captures<'_>| environment.get(&found[1]).map_or("", Secret::expose);
            Ok(MARK.replace_all(text, value).into())
        }
        other => Ok(other.clone()),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn is_set(flag: &Value) -> bool {
    parse_bool(&plain(flag)) == Some(true)
}

/// Reads who may call the hook, and what it reads from each call.
fn read_rule(hook: &Value, passed: Vec<PassedValue>) -> Result<(CallerChecks, Reading), String> {
    let typed = Some(&hook["trigger-rule"]).filter(|rule| !rule.is_null());
    let (checks, rest) =
        CallerChecks::split(typed.map(|rule| TriggerRule::read(rule, &passed)).transpose()?)?;
    let proofs = Vec::from_iter(checks.proofs.iter().map(Proof::parameter));
    let is_private = |tested: &Parameter| {
        let overlaps = |other: &Parameter| tested.covers(other) || other.covers(tested);
        tested.source.is_whole()
            || proofs.iter().any(overlaps)
            || passed
                .iter()
                .any(|one| overlaps(&one.parameter) && (one.is_secret() || tested.may_be_secret()))
    };
    let rule = rest.map(|rule| rule.into_rule(&is_private, false)).transpose()?;
    let content_type = Some(plain(&hook["incoming-payload-content-type"])).filter(|text| !text.is_empty());
    Ok((checks, Reading { content_type, parse_as_json: parameter::parsed_as_json(hook)?, rule, passed }))
}

fn convert(hook: &Value, number: usize, team: &str, base: &BaseDirectory) -> Result<ConvertedHook, String> {
    let (id, mut converted) = (plain(&hook["id"]), ConvertedHook::default());
    let paths = CommandPaths::read(hook, base, &mut converted.differences)?;
    let command::Invocation { argv, env, secrets, fields, passed, .. } =
        command::read(hook, paths, answer::has_output(hook), &mut converted.differences)?;
    let (checks, reading) = read_rule(hook, passed)?;
    let condition = reading.rule.as_ref().map(condition::of).transpose()?;
    let (name, variable) = (format!("Hook {id}"), format!("HOOK_{number}"));

    let mut endpoint = json!({
        "name": name,
        "team": team,
        "hook": hook_settings(hook, &checks, reading, &mut converted.differences)?,
        "allowedNetworks": checks.networks,
        "maxBodyBytes": UNSIGNED_BODY_BYTES,
    });
    match &checks.secret {
        Some(secret) => endpoint["secret"] = converted.refer_to(secret, variable.clone()),
        None if checks.networks.is_empty() => converted.differences.push(
            "it has no secret, so anyone who can reach the server can run it, at most 120 times a minute"
                .to_owned(),
        ),
        None => {}
    }
    // A body that must be decoded to find the proof stays small.
    if checks.secret.is_some() && checks.proofs.iter().all(|proof| proof.part != RequestPart::Body) {
        (endpoint["ratePerMinute"], endpoint["maxBodyBytes"]) = (0.into(), MAX_BODY_BYTES.into());
    }

    let secret = |(key, value): (String, String)| {
        let reference = converted.refer_to(&value, format!("{variable}_{}", converted.secrets.len()));
        (key, reference)
    };
    let secrets: Map<String, Value> = secrets.into_iter().map(secret).collect();
    let slug = command_name(&id);
    let command = json!({ "name": slug, "teams": [team], "argv": argv, "env": env, "secrets": secrets, "unsandboxed": true });
    let (steps, on_failure) = answer::steps(hook, &slug);
    let template = json!({
        "name": name,
        "team": team,
        "description": format!("Runs the command of /hooks/{id}."),
        "steps": steps,
        "onFailure": on_failure,
    });
    let automation = json!({
        "name": name,
        "team": team,
        "source": SourceKind::Inbound,
        "filters": { "endpoint": name, "fields": fields },
        "condition": condition,
        "template": name,
        "cooldownMinutes": 0,
        "oneAtATime": false,
        "maxRunsPerDay": RUNS_PER_DAY,
        "disableAfterFailures": null,
        "runBudget": { "wallClockMinutes": DEFAULT_TIMEOUT_SECONDS / 60 },
    });
    converted.entries = vec![
        (ListKind::Commands, command),
        (ListKind::Templates, template),
        (ListKind::Endpoints, endpoint),
        (ListKind::Automations, automation),
    ];
    converted.differences.extend(ignored_keys(hook));
    Ok(converted)
}

/// An id that a command's name cannot spell gets a digest, or `a/b` and `a-b` would run the same command.
fn command_name(id: &str) -> String {
    let spelled = id.replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "-");
    if spelled == id && id.len() <= 59 {
        format!("hook-{id}")
    } else {
        format!("hook-{spelled:.50}-{:.8}", hex::encode(Sha256::digest(id.as_bytes())))
    }
}

/// Reads how the hook is called and how it answers.
fn hook_settings(
    hook: &Value,
    checks: &CallerChecks,
    reading: Reading,
    differences: &mut Vec<String>,
) -> Result<Hook, String> {
    let OwnAnswer { status, message, headers } = OwnAnswer::read(hook, differences);
    let hook_settings = Hook {
        id: plain(&hook["id"]),
        methods: items(&hook["http-methods"])
            .map(|method| plain(method).parse())
            .collect::<Result<_, String>>()?,
        proofs: checks.proofs.clone(),
        status,
        message,
        headers,
        mismatch_status: answer::status(&hook["trigger-rule-mismatch-http-response-code"]),
        reading: Some(reading),
    };
    hook_settings.check().map(|()| hook_settings).map_err(|invalid| invalid.to_string())
}

fn ignored_keys(hook: &Value) -> impl Iterator<Item = String> {
    let keys = hook.as_object().into_iter().flat_map(Map::keys);
    keys.filter(|key| !KNOWN_KEYS.contains(&key.as_str()))
        .map(|key| format!("{} is not carried over, and webhook 2.8 does not know it either", clip(key, 60)))
}
