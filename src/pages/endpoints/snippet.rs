//! The `curl` line of an endpoint, with a call that it accepts.

use serde_json::{Value, json};

use crate::domain::inputs::ALWAYS_FILLED;
use crate::domain::placeholder::{Member, Path};
use crate::domain::schema::{InputKind, InputSchema};
use crate::domain::secret::Secret;
use crate::domain::signature::{Scheme, URL_VARIABLE, unsigned_curl};
use crate::domain::sources::SourceKind;
use crate::domain::time::Timestamp;
use crate::manage::automations::AutomationDefinition;
use crate::manage::endpoints::EndpointView;
use crate::manage::templates::TemplateView;
use crate::store::models::EndpointKind;

/// Placeholder roots that are not members of a generic trigger's body.
const BUILT_IN_ROOTS: [&str; 5] = ["inputs", "steps", "now", "today", "trigger"];

pub struct CurlSnippet {
    pub command: String,
    /// What running the command does.
    pub effect: &'static str,
    /// The shell variables to set first.
    pub variables: Vec<&'static str>,
}

/// The one automation that an endpoint serves, and its template.
pub type AutomationWithTemplate<'a> = (&'a AutomationDefinition, &'a TemplateView);

impl CurlSnippet {
    pub fn of(
        endpoint: &EndpointView,
        secret: Option<&Secret>,
        served: Option<AutomationWithTemplate<'_>>,
        now: Timestamp,
    ) -> Self {
        let token_header = endpoint.host_kind.and_then(|host| host.profile().token_header);
        let (headers, body, effect) = match (&endpoint.spec, endpoint.source, served) {
            (Some(spec), ..) => {
                let (headers, body) = spec.sample(now);
                (headers, body, "This sends a sample event, which starts any automation that matches it.")
            }
            _ if endpoint.kind == EndpointKind::Jira => (
                Vec::new(),
                json!({ "webhookEvent": "test" }).to_string(),
                "This sends an event that is no transition, which starts nothing.",
            ),
            (_, Some(SourceKind::SlackTrigger), _) => (
                Vec::new(),
                json!({ "type": "url_verification", "challenge": "sample" }).to_string(),
                "This sends Slack's URL check, which starts nothing.",
            ),
            _ if token_header.is_some() => (
                Vec::new(),
                json!({ "object_kind": "ping" }).to_string(),
                "This sends a ping with the token, as the host would send it. It starts nothing.",
            ),
            (_, Some(SourceKind::GithubTrigger), _) | (_, _, None) => (
                vec![("X-GitHub-Event".to_owned(), "ping".to_owned())],
                json!({ "zen": "A test from curl." }).to_string(),
                "This sends a ping, which starts nothing.",
            ),
            (_, _, Some(served)) if endpoint.kind == EndpointKind::Hook && lacks_inputs(served) => (
                Vec::new(),
                call_body(endpoint.kind, served, now).to_string(),
                "The template requires inputs that the automation does not set, and a hook brings none. Set them \
                 on the automation, or every call fails to start.",
            ),
            (_, _, Some(served)) => {
                (Vec::new(), call_body(endpoint.kind, served, now).to_string(), "This starts a real run.")
            }
        };
        let url = endpoint.webhook_url.as_deref();
        let target = url.unwrap_or(URL_VARIABLE);
        let command = match endpoint.signed {
            _ if let Some(hook) = endpoint.hook() => hook.curl(target, secret),
            true if let Some(header) = token_header => {
                Scheme::SharedSecret { header: header.to_owned() }.curl(target, secret, &body, &headers)
            }
            true => endpoint.scheme.curl(target, secret, &body, &headers),
            false => unsigned_curl(target, &body),
        };
        let secret = secret.filter(|secret| endpoint.scheme.can_sign_with(secret));
        let variables =
            [url.is_none().then_some("URL"), (endpoint.signed && secret.is_none()).then_some("SECRET")];
        Self { command, effect, variables: variables.into_iter().flatten().collect() }
    }
}

fn lacks_inputs((automation, template): AutomationWithTemplate<'_>) -> bool {
    let is_set = |key: &str| ALWAYS_FILLED.contains(&key) || automation.inputs.contains_key(key);
    let mut declared = template.input_schema.iter().flat_map(InputSchema::declared);
    declared.any(|input| input.required && input.default.is_none() && !is_set(&input.key))
}

/// A body with every member that the prompt and the steps read, and every input that the template requires.
fn call_body(
    kind: EndpointKind,
    (automation, template): AutomationWithTemplate<'_>,
    now: Timestamp,
) -> Value {
    let mut body = match kind {
        EndpointKind::TemplateWebhook => sample_inputs(template.input_schema.as_ref()),
        // A generic trigger takes the same body for a duplicate.
        _ => json!({ "message": "Hello", "sentAt": now }),
    };
    let prompt = automation.prompt.iter().flat_map(|prompt| prompt.paths());
    let of_items = template.steps.item_paths();
    for Path { root, members } in prompt.chain(template.steps.paths()).chain(&of_items) {
        if root == "payload" {
            ensure(&mut body, members.iter());
        } else if kind == EndpointKind::Trigger && !BUILT_IN_ROOTS.contains(&root.as_str()) {
            ensure(&mut body, [&Member::from(root.as_str())].into_iter().chain(members));
        }
    }
    body
}

fn ensure<'a>(body: &mut Value, path: impl Iterator<Item = &'a Member>) {
    let leaf = path.fold(body, |value, member| match member {
        Member::Name(name) => {
            if !value.is_object() {
                *value = json!({});
            }
            &mut value[name]
        }
        Member::Any => {
            if !value.is_array() {
                *value = json!([null]);
            }
            &mut value[0]
        }
    });
    if leaf.is_null() {
        *leaf = "sample".into();
    }
}

fn sample_inputs(schema: Option<&InputSchema>) -> Value {
    let Some(schema) = schema else { return json!({ "description": "A test from curl" }) };
    // The run's repository and ticket are checked against real things, so no sample can stand for them.
    let declared =
        schema.declared().into_iter().filter(|input| !matches!(&*input.key, "connectionId" | "ticketId"));
    let samples = declared.filter(|input| input.required || input.default.is_some()).map(|input| {
        let property = &schema.json()["properties"][&input.key];
        let stated =
            [&property["default"], &property["const"], &property["examples"][0], &property["minimum"]];
        let sample = stated.into_iter().find(|value| !value.is_null()).cloned().unwrap_or(match input.kind {
            InputKind::Text => json!("sample"),
            InputKind::Integer | InputKind::Number => json!(1),
            InputKind::Boolean => json!(true),
            InputKind::Choice(choices) => choices.into_iter().next().unwrap_or_default(),
            InputKind::List => json!(["sample"]),
            InputKind::Json if property["type"] == "array" => json!([]),
            InputKind::Json => json!({}),
        });
        (input.key, sample)
    });
    Value::Object(samples.collect())
}
