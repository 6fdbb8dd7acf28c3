//! The buttons of a template's Webhook section. A new URL or secret is shown on the webhook's own page.

use crate::domain::ids::TemplateId;
use crate::manage::endpoints::Rotation;
use crate::manage::template_webhooks::{self, Requirement};
use crate::pages::endpoints::{Reveal, reveal};
use crate::pages::visit::{Reply, Visit};

fn done(visit: &Visit, notice: &str) -> Reply {
    visit.done(format!("/templates/{}", visit.id::<TemplateId>()?), notice)
}

pub async fn generate(visit: Visit) -> Reply {
    let webhook = template_webhooks::generate(&visit.desk, visit.id()?).await?;
    reveal(&visit, webhook.id, Reveal { url: webhook.webhook_url, ..Reveal::default() }).await
}

pub async fn delete(visit: Visit) -> Reply {
    template_webhooks::delete(&visit.desk, visit.id()?).await?;
    done(&visit, "Deleted the webhook.")
}

pub async fn rotate_secret(visit: Visit) -> Reply {
    let issued = template_webhooks::rotate_secret(&visit.desk, visit.id()?, Rotation::default()).await?;
    reveal(&visit, issued.item.id, Reveal { secret: issued.secret, ..Reveal::default() }).await
}

pub async fn remove_secret(visit: Visit) -> Reply {
    template_webhooks::remove_secret(&visit.desk, visit.id()?).await?;
    done(&visit, "Removed the signing secret.")
}

pub async fn require_signature(visit: Visit) -> Reply {
    let required = visit.form.checked("required");
    template_webhooks::require_signature(&visit.desk, visit.id()?, Requirement { required }).await?;
    done(&visit, if required { "Unsigned calls are now refused." } else { "Signing is now optional." })
}
