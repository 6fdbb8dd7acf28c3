//! GitHub and GitHub Enterprise Server.

use super::{EventNames, HostProfile, HostWords, HtmlRules};
use crate::domain::repository::Naming;

pub(super) const PROFILE: HostProfile = HostProfile {
    title: "GitHub",
    words: HostWords {
        repositories: "repositories",
        pull_request: "pull request",
        sign: '#',
        run: "workflow run",
    },
    service: Some(("github.com", "https://api.github.com")),
    api_path: "/api/v3",
    naming: Naming::Flat,
    webhook_setup: &[
        "In the repository on GitHub, open Settings → Webhooks and add a webhook.",
        "Enter this URL as the payload URL, choose application/json, and enter the secret.",
        "Choose the events that its automations listen for, and save. CI failures need Workflow runs, and following a \
         pull request to its merge needs Pull requests.",
    ],
    token_header: None,
    only_workflow: None,
    workflows_have_refs: false,
    events: EventNames { own: "", own_actions: &[], renamed: &[], with_branch: "" },
    has_definition_lists: false,
    html: HtmlRules {
        printed: "iframe noembed noframes plaintext script style textarea title xmp",
        swallowing: "",
        prints_instructions: false,
    },
};
