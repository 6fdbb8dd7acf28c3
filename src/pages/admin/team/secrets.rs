//! The secrets that a team's HTTP steps send.

use super::{TeamHeader, TeamTab};
use crate::manage::team_secrets::{self, SecretDraft, SecretView};
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "admin/team/secrets.html")]
struct SecretsPage {
    shell: Shell,
    header: TeamHeader,
    secrets: Vec<SecretView>,
    form: Form,
}

impl SecretsPage {
    async fn load(req: &PageRequest, wanted: Access, form: Form) -> Result<Self> {
        let header = TeamHeader::load(req, TeamTab::Secrets, wanted).await?;
        let mut secrets = team_secrets::list(&req.caller, req.id()?).await?;
        secrets.sort_by_cached_key(|secret| secret.name.to_lowercase());
        Ok(Self { shell: req.shell(Section::Teams), header, secrets, form })
    }

    fn is_replacing(&self) -> bool {
        self.secrets.iter().any(|secret| secret.name == self.form.text("name"))
    }
}

/// With `replace`, the form starts with that secret's name and origin.
pub async fn show(req: PageRequest) -> Reply {
    let mut view = SecretsPage::load(&req, Access::Read, Form::default()).await?;
    if let Some(secret) = view.secrets.iter().find(|secret| secret.name == req.form.text("replace")) {
        view.form = Form::from_iter([("name", &secret.name), ("origin", &secret.origin)]);
    }
    page(view)
}

pub async fn put(req: PageRequest) -> Reply {
    let form = &req.form;
    let draft = SecretDraft {
        name: form.text("name").to_owned(),
        origin: form.text("origin").to_owned(),
        value: form.password("value"),
    };
    match team_secrets::put(&req.caller, req.id()?, draft).await {
        Ok(secret) => req
            .done(TeamTab::Secrets.of(&req.id()?), format!("Saved {}, for {}.", secret.name, secret.origin)),
        Err(problem) => refused(SecretsPage::load(&req, Access::Manage, req.refusal(problem)?).await?),
    }
}

pub async fn delete(req: PageRequest) -> Reply {
    team_secrets::delete(&req.caller, req.id()?, req.part("secret")?).await?;
    req.done(TeamTab::Secrets.of(&req.id()?), "Deleted the secret.")
}
