//! Senders that host code, images and deployments.

use serde_json::json;

use super::PresetDefinition;
use crate::domain::events::{CallLimits, Resends};
use crate::domain::signature::SchemeName;

const GITLAB_ACTION: &str =
    "/object_attributes/action || /action || /object_attributes/status || /build_status || /status";

pub(super) const GITLAB: PresetDefinition = PresetDefinition {
    label: "GitLab",
    steps: &[
        "In the GitLab project or group, open Settings → Webhooks and add a webhook with this URL.",
        "Enter the secret as its secret token.",
        "Tick the events to send, and save.",
    ],
    examples: &["pipeline.failed", "merge_request.open", "issue.*", "push"],
    scheme: SchemeName::SharedSecret,
    header: Some("X-Gitlab-Token"),
    resends: Resends::Never,
    limits: CallLimits::WIDEST,
    kind: &["/object_kind || /event_name", GITLAB_ACTION],
    id: &["header:Idempotency-Key"],
    subject: &["body:digest"],
    scope: &[
        "/object_kind || /event_name",
        GITLAB_ACTION,
        "/project/id || /project_id",
        "/object_attributes/id || /build_id || /deployment_id || /ref || body:digest",
    ],
    sample: |_, now| {
        let pipeline = json!({ "id": 1001, "status": "failed", "ref": "main", "finished_at": now });
        json!({ "object_kind": "pipeline", "project": { "id": 1, "name": "shop" }, "object_attributes": pipeline })
    },
    ..PresetDefinition::PLAIN
};

/// Cloud and Data Center sign alike, and differ in their header for the id and in the names of their members.
pub(super) const BITBUCKET: PresetDefinition = PresetDefinition {
    label: "Bitbucket",
    steps: &[
        "In the Bitbucket repository, open Repository settings → Webhooks and add a webhook with this URL.",
        "Enter the secret in its Secret field.",
        "Choose the triggers, and save.",
    ],
    examples: &["repo:push", "pullrequest:created", "pullrequest:*"],
    scheme: SchemeName::Hmac,
    header: Some("X-Hub-Signature"),
    prefix: Some("sha256="),
    resends: Resends::AfterServerErrors,
    kind: &["header:X-Event-Key || /eventKey"],
    id: &["header:X-Request-UUID || header:X-Request-Id"],
    subject: &["body:digest"],
    scope: &[
        "header:X-Event-Key || /eventKey",
        "/repository/uuid || /repository/id || /pullRequest/toRef/repository/id",
        "/pullrequest/id || /pullRequest/id || /issue/id || /push/changes/0/new/name || /changes/0/refId || body:digest",
    ],
    sample_headers: &[("X-Event-Key", "repo:push")],
    sample: |_, now| {
        let branch = json!({ "type": "branch", "name": "main", "target": { "hash": "5a3b1e", "date": now } });
        let repository = json!({ "uuid": "{sample}", "full_name": "example/shop" });
        json!({ "repository": repository, "push": { "changes": [{ "new": branch }] } })
    },
    ..PresetDefinition::PLAIN
};

/// Docker Hub takes only a URL, and sends only pushes.
pub(super) const DOCKER_HUB: PresetDefinition = PresetDefinition {
    label: "Docker Hub",
    steps: &[
        "In the Docker Hub repository, open the Webhooks tab.",
        "Give the webhook a name, and enter the whole URL with its token.",
    ],
    examples: &["push"],
    scheme: SchemeName::UrlSecret,
    resends: Resends::Never,
    kind: &["text:push"],
    id: &["/repository/repo_name", "/push_data/tag", "/push_data/pushed_at"],
    scope: &["/repository/repo_name", "/push_data/tag"],
    time: &["/push_data/pushed_at"],
    credentials: &["/callback_url"],
    sample: |id, now| {
        let push = json!({ "pushed_at": now.seconds(), "pusher": "developer", "tag": id });
        json!({ "push_data": push, "repository": { "repo_name": "example/shop", "name": "shop" } })
    },
    ..PresetDefinition::PLAIN
};

/// Only the payload format CloudEvents has an id. The default format has the event's time.
pub(super) const HARBOR: PresetDefinition = PresetDefinition {
    label: "Harbor",
    steps: &[
        "In the Harbor project, open Webhooks and add a webhook of the notify type http, with this URL.",
        "As its Auth Header, enter Bearer, a space and the secret.",
        "Tick the events to send, and save.",
    ],
    examples: &["PUSH_ARTIFACT", "SCANNING_COMPLETED", "QUOTA_*"],
    scheme: SchemeName::Bearer,
    id: &["/id || body:content"],
    scope: &[
        "/type",
        "/event_data/resources/0/resource_url || /data/resources/0/resource_url || body:content",
    ],
    time: &["/occur_at || /time"],
    sample: |id, now| {
        let artifact = json!({ "tag": id, "resource_url": format!("harbor.example.com/example/shop:{id}") });
        let data = json!({ "resources": [artifact], "repository": { "repo_full_name": "example/shop" } });
        json!({ "type": "PUSH_ARTIFACT", "occur_at": now.seconds(), "operator": "developer", "event_data": data })
    },
    ..PresetDefinition::PLAIN
};

pub(super) const VERCEL: PresetDefinition = PresetDefinition {
    label: "Vercel",
    steps: &[
        "In your Vercel team's settings, open Webhooks and create a webhook with this URL.",
        "Choose the events and the projects.",
        "Paste the secret here. Vercel shows it only once. For an integration, paste its client secret.",
    ],
    examples: &["deployment.succeeded", "deployment.error", "project.*"],
    issues_secret: true,
    scheme: SchemeName::HmacSha1,
    header: Some("x-vercel-signature"),
    id: &["/id"],
    scope: &["/type", "/payload/deployment/id || /payload/domain/name || /payload/project/id || /id"],
    time: &["/createdAt"],
    sample: |id, now| {
        let deployment = json!({ "id": "dpl_sample", "name": "shop", "url": "shop.example.com" });
        let payload = json!({ "deployment": deployment, "target": "production" });
        json!({ "id": id, "type": "deployment.succeeded", "createdAt": now.micros() / 1000, "payload": payload })
    },
    ..PresetDefinition::PLAIN
};
