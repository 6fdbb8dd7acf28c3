//! What a person must carry to the sender, besides the secret. None of it is part of the view that is audited.

use super::{EndpointView, WithSecret};
use crate::domain::events::Preset;
use crate::domain::signature::{Scheme, url_with_secret};
use crate::manage::prelude::*;

impl EndpointView {
    /// The URL with the secret in it, if that is where the endpoint takes its secret.
    pub fn url_with(&self, secret: &Secret) -> Option<String> {
        let url = self.webhook_url.as_deref().filter(|_| self.scheme == Scheme::UrlSecret)?;
        Some(url_with_secret(url, secret.expose()))
    }

    pub(super) fn with_verify_token(self, tx: &Transaction<'_>) -> Self {
        let is_asked = self.spec.as_ref().is_some_and(|spec| spec.preset == Some(Preset::Meta));
        let verify_token = (is_asked && self.can_manage).then(|| tx.app_state.vault.verify_token(&self.id));
        Self { verify_token, ..self }
    }
}

impl WithSecret<EndpointView> {
    /// For the one answer that shows a new secret.
    pub(in crate::manage) fn of_endpoint(
        tx: &Transaction<'_>,
        view: EndpointView,
        secret: Option<Secret>,
    ) -> Self {
        let whole_url = secret.as_ref().and_then(|secret| view.url_with(secret));
        let view = EndpointView { webhook_url: whole_url.or(view.webhook_url.clone()), ..view };
        Self { item: view.with_verify_token(tx), secret }
    }
}
