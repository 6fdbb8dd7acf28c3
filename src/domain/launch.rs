//! From a selected occurrence to what its run starts with, and the same check ahead of time.

use std::collections::BTreeSet;

use serde_json::Value;

use super::batch;
use super::condition::Condition;
use super::git::{WORK_BRANCH_PREFIX, is_branch};
use super::ids::ConnectionId;
use super::inputs::{self, ALWAYS_FILLED, DeferredInputs, Inputs};
use super::invalid::Invalid;
use super::placeholder::{BATCH_ROOT, Escaping, Path, Scope, Text, UNTRUSTED_BANNER};
use super::problem::{Code, Result};
use super::request_head;
use super::schema::InputSchema;
use super::sources::{Channel, Occurrence, RunRequest, When};
use super::steps::Steps;
use super::text::{clip, is_ascii_word, plain};
use super::time::Timestamp;

const MAX_INPUTS_BYTES: usize = 1024 * 1024;

/// What an automation starts: a template's steps and schema, with the automation's options.
#[derive(Debug, Clone, Copy)]
pub struct LaunchSpec<'a> {
    pub schema: Option<&'a InputSchema>,
    pub steps: &'a Steps,
    pub options: &'a Inputs,
    /// A trigger's prompt, which becomes the input `description`.
    pub prompt: Option<&'a Text>,
    /// The repository the run acts on.
    pub connection: Option<&'a ConnectionId>,
}

/// What one run starts with.
#[derive(Debug, Clone)]
pub struct Launch {
    pub ticket: String,
    pub work_branch: Option<String>,
    pub inputs: Inputs,
}

/// What is known of an automation's inputs before any event has arrived.
pub struct ForeseenInputs {
    /// The template's defaults and the automation's options.
    pub settled: Inputs,
    /// The inputs that each event or call brings.
    pub open: Vec<String>,
}

impl LaunchSpec<'_> {
    /// Fails as `prepare` would, if that would fail for every shape of occurrence that the whens can select.
    pub fn foresee(&self, whens: &[When]) -> Result<ForeseenInputs> {
        let declared = self.schema.map(InputSchema::declared).unwrap_or_default();
        let mut open = Vec::from_iter(ALWAYS_FILLED.map(str::to_owned));
        let (mut refusal, mut fits_any) = (None, false);
        for when in whens {
            let (mapped, descriptor) = (when.mapped_inputs(), when.source().descriptor());
            let pending = match descriptor.caller_gives_inputs {
                true => DeferredInputs::Anything,
                false => DeferredInputs::These(&mapped),
            };
            for work in when.samples().into_iter().filter_map(|sample| when.run_request(&sample)) {
                open.extend(work.brought.filled.keys().cloned());
                match self.build(work, pending) {
                    Ok(_) => fits_any = true,
                    Err(invalid) => refusal = refusal.or(Some(invalid)),
                }
            }
            open.extend(mapped);
            open.extend(descriptor.fills.iter().map(|key| (*key).to_owned()));
        }
        if let Some(invalid) = refusal.filter(|_| !fits_any) {
            return Err(Code::InvalidInputs.of(invalid));
        }
        let defaults = declared.iter().filter_map(|input| Some((input.key.clone(), input.default.clone()?)));
        let settled: Inputs = defaults.chain(self.options.clone()).collect();
        if whens.iter().any(|when| when.source().descriptor().caller_gives_inputs) {
            let asked =
                declared.into_iter().filter(|input| input.required && !settled.contains_key(&input.key));
            open.extend(asked.map(|input| input.key));
        } else {
            self.check_inputs_read(|key| open.iter().any(|open| open == key))?;
        }
        Ok(ForeseenInputs { settled, open })
    }

    pub fn prepare(&self, when: &When, occurrence: &Occurrence, at: Timestamp) -> Result<Launch> {
        let mut work = when
            .run_request(occurrence)
            .ok_or_else(|| Code::Internal.because("The when is of another source."))?;
        if when.source().descriptor().caller_gives_inputs
            && let Some(branch) = work.brought.filled.get("baseBranch")
        {
            check_base_branch(branch).map_err(|invalid| Code::InvalidInputs.of(invalid))?;
        }
        let mut read = self.prompt.into_iter().flat_map(Text::paths).chain(self.steps.paths());
        if let Some(path) = read.find(|path| occurrence.has_lost(path)) {
            return Err(Code::NotRetryable.because(format!(
                "The run reads {path}, and this call's headers and query were not kept. Have the sender send it again."
            )));
        }
        let described = work.brought.given.get("description").is_some_and(|given| !given.is_null());
        if let Some(prompt) = self.prompt.filter(|_| !described) {
            let payload = occurrence.payload.json();
            // A call has none of the sender's keys, so its payload stands in for them.
            let called = when.source().descriptor().channel == Channel::Call;
            let keys = if called { payload.clone() } else { occurrence.facts.placeholder_keys(payload) };
            let hint = if called {
                " Give it in the payload, or give a description in place of the prompt."
            } else {
                ""
            };
            let rendered = prompt.render(&occurrence.scope(&keys, at), Escaping::Prompt);
            let rendered = rendered.map_err(|error| {
                Code::TriggerTemplateError.because(format!("In the prompt, {error}.{hint}"))
            })?;
            work.description = format!("{UNTRUSTED_BANNER}\n{rendered}");
        }
        let launch =
            self.build(work, DeferredInputs::Nothing).map_err(|invalid| Code::InvalidInputs.of(invalid))?;
        if serde_json::to_vec(&launch.inputs).map_or(0, |bytes| bytes.len()) > MAX_INPUTS_BYTES {
            return Err(Code::InvalidInputs.because("The run's inputs are over 1 MB."));
        }
        self.check_inputs_read(|key| {
            launch.inputs.contains_key(key) || when.mapped_inputs().iter().any(|mapped| mapped == key)
        })?;
        Ok(launch)
    }

    fn build(&self, request: RunRequest, pending: DeferredInputs<'_>) -> Result<Launch, Invalid> {
        let RunRequest { ticket, description, branch_suffix, mut brought } = request;
        let mut take = |key: &str| brought.given.shift_remove(key).filter(|given| !given.is_null());
        let ticket = take("ticketId").map_or(Ok(ticket), |given| checked_ticket(&given))?;
        let description = take("description").unwrap_or(description.into());
        brought.given.shift_remove("connectionId");
        let mapped = brought.filled.entry("description").or_insert(Value::Null);
        if mapped.is_null() {
            *mapped = description;
        }
        brought.filled.insert("ticketId".to_owned(), ticket.clone().into());
        brought.filled.extend(self.connection.map(|id| ("connectionId".to_owned(), id.as_str().into())));
        Ok(Launch {
            inputs: inputs::build(self.schema, self.options, brought, pending)?,
            work_branch: self.connection.map(|_| format!("{WORK_BRANCH_PREFIX}{ticket}{branch_suffix}")),
            ticket,
        })
    }

    /// With a schema, an input the steps read must be declared or set. Without one the template fits any source.
    fn check_inputs_read(&self, is_set: impl Fn(&str) -> bool) -> Result<()> {
        let Some(schema) = self.schema else { return Ok(()) };
        let unknown = |key: &str| !schema.declares(key) && !ALWAYS_FILLED.contains(&key) && !is_set(key);
        let is_unknown = |path: &&Path| path.root == "inputs" && path.first_member().is_some_and(unknown);
        let Some(path) = self.steps.paths().iter().find(is_unknown) else { return Ok(()) };
        let message =
            format!("the template reads {{{{{path}}}}}, which it does not declare and nothing fills");
        Err(Code::InvalidInputs.at("templateId", message))
    }

    /// Builds a run for every shape of occurrence the whens can select, and refuses placeholders that none fills.
    pub fn check(&self, whens: &[When], condition: Option<&Condition>, at: Timestamp) -> Result<()> {
        let (mut filled, mut slots) = (Vec::new(), Vec::new());
        for when in whens {
            let mapped = when.mapped_inputs();
            let undeclared = |key: &&String| {
                self.schema.is_some_and(|schema| !schema.declares(key)) && *key != "description"
            };
            if let Some(key) = mapped.iter().find(undeclared) {
                return Err(Code::InvalidInputs
                    .at(&format!("filters.fields.{key}"), "is not an input of the template"));
            }
            let pending = if when.source().descriptor().caller_gives_inputs {
                DeferredInputs::Anything
            } else {
                DeferredInputs::These(&mapped)
            };
            for sample in when.samples() {
                let Some(work) = when.run_request(&sample) else { continue };
                filled.extend(work.brought.filled.keys().cloned());
                self.build(work, pending).map_err(|invalid| Code::InvalidInputs.of(invalid))?;
                slots.push(sample.facts.placeholder_keys(sample.payload.json()));
            }
            filled.extend(mapped);
        }
        let any = |test: fn(&When) -> bool| whens.iter().any(test);
        if !any(|when| when.source().descriptor().caller_gives_inputs) {
            self.check_inputs_read(|key| filled.iter().any(|filled| filled == key))?;
        }
        let open_keys = any(|when| when.source().descriptor().open_keys);
        let is_open = |path: &Path| {
            let mut open = whens.iter().flat_map(|when| when.source().descriptor().open_paths);
            open.any(|parent| {
                path.to_string().strip_prefix(*parent).is_some_and(|rest| rest.starts_with(['.', '[']))
            })
        };
        let unfilled = |path: &&Path| {
            let is_filled = open_keys
                || is_open(path)
                || path.root == "payload"
                || (request_head::is_root(&path.root) && any(|when| when.source().has_head()))
                || slots.iter().any(|keys| Scope::of_occurrence(keys, &Value::Null, at).get(path).is_some());
            !is_filled
        };
        let refuse = |code: Code, field: &str, reader: &str, path: &Path| {
            let keys = slots.iter().filter_map(Value::as_object).flat_map(|keys| keys.keys().cloned());
            let keys = Vec::from_iter(BTreeSet::from_iter(keys)).join(", ");
            let hint = match request_head::is_root(&path.root) {
                true => "only calls to event endpoints, triggers, hooks and template webhooks have that"
                    .to_owned(),
                false if path.root == BATCH_ROOT => format!(
                    "only steps can read batch, as in batch.*.payload, and each of its events has {keys}, payload and receivedAt"
                ),
                false => format!("there are {keys} and payload"),
            };
            let message = format!("{reader} reads {{{{{path}}}}}, which no when fills; {hint}");
            Err(code.at(field, message))
        };
        let early = |path: &&Path| matches!(path.root.as_str(), "inputs" | "steps") || unfilled(path);
        if let Some(path) = self.prompt.and_then(|prompt| prompt.paths().find(early)) {
            return refuse(Code::TriggerTemplateError, "template", "the prompt", path);
        }
        if let Some(path) = condition.map(Condition::paths).unwrap_or_default().iter().find(early) {
            return refuse(Code::InvalidFilters, "condition", "the condition", path);
        }
        let is_unfilled = |path: &&Path| batch::within_event(path).is_some_and(|read| unfilled(&&read));
        match self.steps.paths().iter().filter(|path| !path.is_run_only()).find(is_unfilled) {
            Some(path) => refuse(Code::InvalidTemplate, "templateId", "the template", path),
            None => Ok(()),
        }
    }
}

/// A caller's ticket names a branch, so it must be one that git takes.
fn checked_ticket(given: &Value) -> Result<String, Invalid> {
    let ticket = plain(given).trim().to_owned();
    if is_ascii_word(&ticket, "_-") && (1..=100).contains(&ticket.len()) {
        return Ok(ticket);
    }
    let message = format!("`{}` must be 1 to 100 letters, digits, `_` or `-`", clip(&ticket, 40));
    Err(Invalid::new("ticketId", message))
}

/// A caller hears of a bad name at once, and not from a run that fails at its checkout. Blank is the default branch.
fn check_base_branch(given: &Value) -> Result<(), Invalid> {
    if given.is_null() || given.as_str().is_some_and(|name| name.is_empty() || is_branch(name)) {
        Ok(())
    } else {
        Err(Invalid::new("baseBranch", format!("`{}` is not a branch's name", clip(&plain(given), 40))))
    }
}
