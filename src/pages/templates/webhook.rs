//! The buttons of a template's Webhook section. A new URL or secret is shown on the webhook's own page.

use crate::manage::endpoints::RotationRequest;
use crate::manage::template_webhooks::{self, SignatureRequirement};
use crate::pages::endpoints::{RevealedSecret, reveal};
use crate::pages::prelude::*;

fn done(req: &PageRequest, notice: &str) -> Reply {
    req.done(format!("/templates/{}", req.id::<TemplateId>()?), notice)
}

pub async fn generate(req: PageRequest) -> Reply {
    let webhook = template_webhooks::generate(&req.caller, req.id()?).await?;
    reveal(&req, webhook.id, RevealedSecret { url: webhook.webhook_url, ..RevealedSecret::default() }).await
}

pub async fn delete(req: PageRequest) -> Reply {
    template_webhooks::delete(&req.caller, req.id()?).await?;
    done(&req, "Deleted the webhook.")
}

pub async fn rotate_secret(req: PageRequest) -> Reply {
    let issued = template_webhooks::rotate_secret(&req.caller, req.id()?, RotationRequest::default()).await?;
    reveal(&req, issued.item.id, RevealedSecret { secret: issued.secret, ..RevealedSecret::default() }).await
}

pub async fn remove_secret(req: PageRequest) -> Reply {
    template_webhooks::remove_secret(&req.caller, req.id()?).await?;
    done(&req, "Removed the signing secret.")
}

pub async fn require_signature(req: PageRequest) -> Reply {
    let required = req.form.checked("required");
    template_webhooks::require_signature(&req.caller, req.id()?, SignatureRequirement { required }).await?;
    done(&req, if required { "Unsigned calls are now refused." } else { "Signing is now optional." })
}
