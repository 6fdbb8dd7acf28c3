//! What a list shows of an endpoint, which is also what a search finds it by.

use super::EndpointView;
use crate::store::models::EndpointKind;

impl EndpointView {
    /// Its kind in words, such as "Stripe endpoint".
    pub fn title(&self) -> String {
        let preset = self.spec.as_ref().and_then(|spec| spec.preset);
        match (self.kind, preset) {
            (EndpointKind::Events, Some(preset)) => format!("{} endpoint", preset.label()),
            (EndpointKind::Events, None) => "Event endpoint".to_owned(),
            (EndpointKind::Repository, _) => "Repository webhook".to_owned(),
            (EndpointKind::App, _) => "App secret".to_owned(),
            (EndpointKind::Jira, _) => "Jira webhook".to_owned(),
            (EndpointKind::Hook, _) => "Hook".to_owned(),
            (EndpointKind::TemplateWebhook, _) => "Template webhook".to_owned(),
            (EndpointKind::Trigger, _) => {
                self.source.map_or("Trigger", |source| source.descriptor().title).to_owned()
            }
        }
    }

    /// Whether each of the typed words occurs in its row, whatever the case.
    pub(super) fn mentions(&self, typed: &str) -> bool {
        let team = self.team_name.as_deref().unwrap_or_default();
        let shown = format!("{} {} {} {team}", self.id, self.name, self.title()).to_lowercase();
        typed.split_whitespace().take(10).all(|word| shown.contains(&word.to_lowercase()))
    }
}
