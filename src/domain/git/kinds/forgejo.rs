//! Forgejo, which follows Gitea in all that is not said here.

use super::{HostProfile, HtmlRules, gitea};

pub(super) const PROFILE: HostProfile = HostProfile {
    title: "Forgejo",
    webhook_setup: &[
        "In the repository on Forgejo, open Settings → Webhooks and add a webhook of the type Forgejo.",
        "Enter this URL as the target URL, choose application/json, and enter the secret.",
        "Choose the events that its automations listen for, and save. CI failures need Failure under the Action run \
         events, and following a pull request to its merge needs the pull request events.",
    ],
    workflows_have_refs: false,
    has_definition_lists: true,
    html: HtmlRules {
        printed: "",
        swallowing: "frameset iframe noembed noframes noscript nostyle object script style title",
        prints_instructions: false,
    },
    ..gitea::PROFILE
};
