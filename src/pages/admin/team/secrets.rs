//! The secrets that a team's HTTP steps send.

use askama::Template;

use super::{Frame, Tab};
use crate::domain::problem::Problem;
use crate::manage::team_secrets::{self, SecretDraft, SecretView};
use crate::pages::form::Form;
use crate::pages::shell::{Section, Shell};
use crate::pages::visit::{Reply, Visit, fixable, page, refused};
use crate::policy::permissions::Access;

#[derive(Template)]
#[template(path = "admin/team/secrets.html")]
struct SecretsPage {
    shell: Shell,
    frame: Frame,
    secrets: Vec<SecretView>,
    form: Form,
}

impl SecretsPage {
    async fn load(visit: &Visit, wanted: Access, form: Form) -> Result<Self, Problem> {
        let frame = Frame::load(visit, Tab::Secrets, wanted).await?;
        let mut secrets = team_secrets::list(&visit.desk, visit.id()?).await?;
        secrets.sort_by_cached_key(|secret| secret.name.to_lowercase());
        Ok(Self { shell: visit.shell(Section::Teams), frame, secrets, form })
    }

    fn is_replacing(&self) -> bool {
        self.secrets.iter().any(|secret| secret.name == self.form.text("name"))
    }
}

/// With `replace`, the form starts with that secret's name and origin.
pub async fn show(visit: Visit) -> Reply {
    let mut drawn = SecretsPage::load(&visit, Access::Read, Form::default()).await?;
    if let Some(secret) = drawn.secrets.iter().find(|secret| secret.name == visit.form.text("replace")) {
        drawn.form = Form::from_iter([("name", &secret.name), ("origin", &secret.origin)]);
    }
    page(drawn)
}

pub async fn put(visit: Visit) -> Reply {
    let form = &visit.form;
    let draft = SecretDraft {
        name: form.text("name").to_owned(),
        origin: form.text("origin").to_owned(),
        value: form.password("value"),
    };
    match team_secrets::put(&visit.desk, visit.id()?, draft).await {
        Ok(secret) => visit
            .done(Tab::Secrets.of(&visit.id()?), format!("Saved {}, for {}.", secret.name, secret.origin)),
        Err(problem) => {
            refused(SecretsPage::load(&visit, Access::Manage, form.refused(fixable(problem)?)).await?)
        }
    }
}

pub async fn delete(visit: Visit) -> Reply {
    team_secrets::delete(&visit.desk, visit.id()?, visit.part("secret")?).await?;
    visit.done(Tab::Secrets.of(&visit.id()?), "Deleted the secret.")
}
