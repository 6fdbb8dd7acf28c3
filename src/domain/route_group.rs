//! The group of routes that a request's path belongs to, which labels its metrics.

use super::string_enum::string_enum;

string_enum! {
    RouteGroup {
        Git = "git",
        Events = "events",
        Jira = "jira",
        TemplateWebhook = "template_webhook",
        Trigger = "trigger",
        Hook = "hook",
        Api = "api",
        Page = "page",
        Probe = "probe",
    }
}

impl RouteGroup {
    pub fn of(path: &str) -> Self {
        match path.strip_prefix("/api/v1/webhooks/") {
            Some(rest) if rest == "git" || rest.starts_with("git/") => Self::Git,
            Some(rest) if rest.starts_with("events/") => Self::Events,
            None if path.starts_with("/hooks/") => Self::Events,
            Some("jira") => Self::Jira,
            Some(_) => Self::TemplateWebhook,
            None if path.starts_with("/api/v1/triggers/") => Self::Trigger,
            None if path.starts_with("/api/automation/hook/") => Self::Hook,
            None if path.starts_with("/api/") => Self::Api,
            None if matches!(path, "/healthz" | "/readyz" | "/metrics") => Self::Probe,
            None => Self::Page,
        }
    }
}
