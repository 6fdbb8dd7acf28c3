//! GitLab, hosted and self-managed.

use super::{EventNames, HostProfile, HostWords, HtmlRules};
use crate::domain::repository::Naming;

/// A project has one pipeline, which is known by this name wherever its file is kept.
pub const PIPELINE_FILE: &str = ".gitlab-ci.yml";

const OWN_ACTIONS: &[(&str, &str)] = &[
    (
        "pull_request",
        "update updated merge merged approved approval unapproved unapproval submitted dismissed",
    ),
    ("pull_request_review", "update approved approval unapproved unapproval"),
    ("issues", "update updated"),
    ("issue_comment pull_request_review_comment commit_comment wiki", "update updated edited"),
    ("gollum", "created update updated edited deleted"),
    ("note wiki_page", "create created update updated edited delete deleted"),
    ("pipeline workflow_run job build workflow_job", STATUSES),
    ("deployment deployment_status", "running success failed canceled blocked approved rejected"),
    ("release", "update"),
    ("tag_push", ""),
];
const STATUSES: &str = "completed failed failure success canceled skipped running in_progress created pending \
    requested queued manual scheduled preparing waiting_for_resource canceling";

pub(super) const PROFILE: HostProfile = HostProfile {
    title: "GitLab",
    words: HostWords { repositories: "projects", pull_request: "merge request", sign: '!', run: "pipeline" },
    service: Some(("gitlab.com", "https://gitlab.com/api/v4")),
    api_path: "/api/v4",
    naming: Naming::Nested,
    webhook_setup: &[
        "In the project on GitLab, open Settings → Webhooks and add a new webhook. That takes the Maintainer role.",
        "Enter this URL, and the secret as its Secret token.",
        "Tick Pipeline events for CI failures, Issue events (or Work item events) for labels, and Comments and Merge \
         request events for feedback and merges. Then save.",
        "If this server has a private address, a GitLab administrator must allow it under Admin → Settings → Network → \
         Outbound requests.",
    ],
    token_header: Some("X-Gitlab-Token"),
    only_workflow: Some(PIPELINE_FILE),
    workflows_have_refs: false,
    events: EventNames {
        own: "tag_push note pipeline job build wiki_page work_item feature_flag emoji access_token vulnerability",
        own_actions: OWN_ACTIONS,
        renamed: &[("pull_request", "merge_request"), ("issues", "issue"), ("workflow_run", "pipeline")],
        // A comment on a merge request has that request's base.
        with_branch: "issue_comment",
    },
    has_definition_lists: false,
    html: HtmlRules {
        printed: "",
        swallowing: "iframe noembed noframes noscript plaintext script style xmp",
        prints_instructions: false,
    },
};
