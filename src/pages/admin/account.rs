//! One's own password and API tokens.

use super::role_name;
use crate::domain::secret::Secret;
use crate::manage::sso::identities;
use crate::manage::tokens::{self, NewToken, TokenView};
use crate::manage::users::{self, PasswordChange, UserView};
use crate::pages::prelude::*;

#[derive(Template)]
#[template(path = "admin/account.html")]
struct AccountPage {
    shell: Shell,
    user: UserView,
    tokens: Vec<TokenView>,
    password_works: bool,
    password: Form,
    new_token: Form,
    /// The token that this request made.
    issued: Option<Secret>,
    api_url: String,
}

impl AccountPage {
    async fn load(req: &PageRequest) -> Result<Self> {
        let user = users::me(&req.caller).await?;
        let identity = identities::of_user(&req.caller, user.id.clone()).await?;
        Ok(Self {
            user,
            password_works: identity.is_none_or(|identity| identity.password_works),
            tokens: tokens::list(&req.caller).await?,
            shell: req.shell(Section::Account),
            password: Form::default(),
            new_token: Form::default(),
            issued: None,
            api_url: req.engine.app_state.url(format_args!("/api/v1")),
        })
    }

    fn sample_call(&self, token: &Secret) -> String {
        format!("curl -H 'Authorization: Bearer {}' {}/decisions", token.expose(), self.api_url)
    }
}

pub async fn show(req: PageRequest) -> Reply {
    page(AccountPage::load(&req).await?)
}

pub async fn change_password(req: PageRequest) -> Reply {
    let form = &req.form;
    let changed = async {
        let change = PasswordChange {
            current_password: form.password("currentPassword"),
            new_password: form.repeated_password("newPassword")?,
        };
        users::change_own_password(&req.caller, change).await
    };
    match changed.await {
        Ok(sign_in) => {
            req.set_sign_in(Some(&sign_in));
            req.done("/account", "Your password is changed. Every other browser is signed out.")
        }
        Err(problem) => {
            refused(AccountPage { password: req.refusal(problem)?, ..AccountPage::load(&req).await? })
        }
    }
}

pub async fn create_token(req: PageRequest) -> Reply {
    let created = tokens::create(&req.caller, NewToken { name: req.form.text("name").to_owned() }).await;
    let account = AccountPage::load(&req).await?;
    match created {
        Ok(token) => in_place::page_at("/account", AccountPage { issued: token.secret, ..account }),
        Err(problem) => {
            let form = req.refusal(problem)?;
            in_place::with_form(&req, &form, AccountPage { new_token: form.clone(), ..account })
        }
    }
}

pub async fn revoke_token(req: PageRequest) -> Reply {
    tokens::revoke(&req.caller, req.id()?).await?;
    req.done("/account", "The token is revoked.")
}
