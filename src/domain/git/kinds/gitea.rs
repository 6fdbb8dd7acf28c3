//! Gitea, which follows GitHub in all that is not said here.

use super::{HostProfile, HtmlRules, github};

pub(super) const PROFILE: HostProfile = HostProfile {
    title: "Gitea",
    service: None,
    api_path: "/api/v1",
    webhook_setup: &[
        "In the repository on Gitea, open Settings → Webhooks and add a webhook of the type Gitea.",
        "Enter this URL as the target URL, choose application/json, and enter the secret.",
        "Choose the events that its automations listen for, and save. CI failures need Workflow Run, and following a \
         pull request to its merge needs Pull Request.",
    ],
    workflows_have_refs: true,
    has_definition_lists: true,
    html: HtmlRules {
        printed: "head html script style",
        swallowing: "frameset iframe noembed noframes noscript nostyle object title",
        prints_instructions: true,
    },
    ..github::PROFILE
};
