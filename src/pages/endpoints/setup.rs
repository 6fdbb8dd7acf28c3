//! What to do in the sender, for each kind of endpoint.

use crate::domain::signature::Scheme;
use crate::domain::sources::SourceKind;
use crate::manage::endpoints::EndpointView;
use crate::store::models::EndpointKind;

type Instructions = &'static [&'static str];

const OPEN_WEBHOOKS: &str = "In the repository on GitHub, Gitea or Forgejo, open Settings → Webhooks and add a \
    webhook. Gitea and Forgejo ask for a type: choose their own.";
const FILL_WEBHOOK: &str =
    "Enter this URL as the payload or target URL, choose application/json, and enter the secret.";

const ANY_REPOSITORY: Instructions = &[
    "In the repository on GitHub, GitLab, Gitea or Forgejo, open Settings → Webhooks and add a webhook. Gitea and \
     Forgejo ask for a type: choose their own.",
    "Enter this URL and the secret, which GitLab calls the Secret token. If the host asks, choose application/json.",
    "Choose the events that its automations listen for, and save. CI failures need Workflow runs, or on GitLab \
     Pipeline events.",
];

const GITHUB_TRIGGER: Instructions =
    &[OPEN_WEBHOOKS, FILL_WEBHOOK, "Choose the events that the trigger's filter names, and save."];

const APP: Instructions = &[
    "On GitHub, open the App under Settings → Developer settings → GitHub Apps. On Gitea or Forgejo, add an \
     organization or system webhook instead.",
    "Make its webhook active, and enter this URL and the secret.",
    "Subscribe to the events that automations listen for. CI failures need read access to Actions and the \
     Workflow run event.",
    "Install the App on the repositories, and register each one here. Deliveries about any other are ignored.",
];

const JIRA: Instructions = &[
    "As a Jira administrator, open Settings → System → WebHooks and create a webhook with this URL.",
    "Enter the secret in its Secret field. A Data Center version without that field cannot sign: poll it instead.",
    "Under Issue, tick updated. Leave Exclude body unticked, and save.",
];

const SLACK: Instructions = &[
    "Open your Slack app's Basic Information page, copy its Signing Secret and paste it here. Do this first: \
     Slack checks the URL with a signed call.",
    "For a command, create it under Slash Commands with this URL as its Request URL. For an event, enter the URL \
     under Event Subscriptions and subscribe to the event.",
    "Install the app in the workspace, or reinstall it if Slack asks.",
];

const GENERIC_TRIGGER: Instructions = &[
    "Post JSON to this URL, signed with the secret in the header below. Its members fill the prompt.",
    "Send an Idempotency-Key header, so that a retry starts nothing twice. Without one, the same body is a \
     duplicate for an hour.",
];

const CUSTOM_EVENTS: Instructions = &[
    "Have the sender post each event to this URL as JSON.",
    "Give it the secret, to prove each call with the header below.",
];

const URL_SECRET_EVENTS: Instructions = &[
    "Give the sender the whole URL, and have it post each event there. It needs no header and no other secret.",
];

const BASIC_EVENTS: Instructions = &[
    "Have the sender post each event to this URL, with basic auth.",
    "If the secret is user:password, give it both. Otherwise the secret is the password, and any user will do.",
    "If the sender has no fields for them, write them in the URL, as https://user:password@host/….",
];

const KEY_PAIR_EVENTS: Instructions = &[
    "Have the sender post each event to this URL.",
    "It signs each call with its private key, in the header below. The endpoint needs only the public key.",
];

const HOOK: Instructions = &[
    "Post a JSON object or array to this URL. Steps read it as {{payload.…}}.",
    "Send the secret in the header below, or as X-Hero-Webhook-Secret.",
    "Send an Idempotency-Key header, so that a retry gets the first run back.",
];

const POST_INPUTS: &str = "Post the template's inputs to the URL as one JSON object.";

const SIGNED_WEBHOOK: Instructions = &[
    POST_INPUTS,
    "Sign each call with the secret in the header below, within five minutes of sending it.",
    "Retry with the same timestamp and body. Signing again makes a new call, which starts another run.",
];

const UNSIGNED_WEBHOOK: Instructions = &[
    POST_INPUTS,
    "Send an Idempotency-Key header, so that a retry starts nothing twice.",
    "Whoever has the URL can start a run, so keep it secret, or generate a signing secret and require it.",
];

pub struct SetupGuide {
    pub steps: Instructions,
    /// The proof's header, where the reader writes the sender and no product does it for them.
    pub proof: Option<String>,
}

impl SetupGuide {
    pub fn of(endpoint: &EndpointView) -> Self {
        if let Some(hook) = endpoint.hook() {
            let steps =
                &["Call this URL. A condition reads the call as payload.body, .headers, .query and .method."];
            return Self { steps, proof: hook.proof_in_words() };
        }
        let preset = endpoint.spec.as_ref().and_then(|spec| spec.preset);
        let (steps, is_custom_sender) = match (endpoint.kind, endpoint.source) {
            (EndpointKind::Repository, _) => {
                (endpoint.host_kind.map_or(ANY_REPOSITORY, |host| host.profile().webhook_setup), false)
            }
            (EndpointKind::App, _) => (APP, false),
            (EndpointKind::Jira, _) => (JIRA, false),
            (EndpointKind::Events, _) => match (preset, &endpoint.scheme) {
                (Some(preset), _) => (preset.setup_steps(), false),
                (None, Scheme::UrlSecret) => (URL_SECRET_EVENTS, false),
                (None, Scheme::Basic) => (BASIC_EVENTS, false),
                (None, scheme) if scheme.uses_key_pair() => (KEY_PAIR_EVENTS, true),
                (None, _) => (CUSTOM_EVENTS, true),
            },
            (EndpointKind::Trigger, Some(SourceKind::GithubTrigger)) => (GITHUB_TRIGGER, false),
            (EndpointKind::Trigger, Some(SourceKind::SlackTrigger)) => (SLACK, false),
            (EndpointKind::Trigger, _) => (GENERIC_TRIGGER, true),
            (EndpointKind::Hook, _) => (HOOK, true),
            (EndpointKind::TemplateWebhook, _) if endpoint.signed => (SIGNED_WEBHOOK, true),
            (EndpointKind::TemplateWebhook, _) => (UNSIGNED_WEBHOOK, false),
        };
        Self { steps, proof: is_custom_sender.then(|| endpoint.scheme.describe()) }
    }
}
