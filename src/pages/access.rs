//! Signing in and out, with a password or through the identity provider, and the two one-time links.

use std::time::Duration;

use actix_session::SessionExt;
use actix_web::{HttpResponse, ResponseError};
use percent_encoding::percent_decode_str;

use super::prelude::*;
use super::request::{GuestRequest, page_with};
use crate::domain::secret::Secret;
use crate::manage::access;
use crate::manage::sso::sign_in::{self as sso, SsoAttempt, SsoCallback};
use crate::policy::settings::trusted_proxies;
use crate::store::tokens::TokenKind;
use crate::web::address::RemoteAddress;

const HOME: &str = "/overview";
/// The session's key for a single sign-on under way, and where it leads.
const ATTEMPT: &str = "sso";
/// The longest `next` path that single sign-on keeps. It travels in the cookie, which holds 4 KB.
const MAX_NEXT_BYTES: usize = 1000;

pub fn routes() -> Vec<Route> {
    vec![
        get("/", home),
        get("/login", login_form),
        post("/login", login),
        get("/login/sso", begin_sso),
        get(crate::manage::sso::CALLBACK, finish_sso),
        get("/login/link", link_form),
        post("/login/link", follow_link),
        get("/setup", setup_form),
        post("/setup", set_up),
        post("/logout", logout),
    ]
}

/// Where a form's `next` field asks to go, if that is on this site. Browsers read `//host` and `/\host` as
/// another site, and drop tabs and line ends before they look. `..` would climb out of the public URL's path.
pub fn next_path(form: &Form) -> Option<&str> {
    Some(form.text("next")).filter(|path| {
        path.starts_with('/')
            && !path.starts_with("//")
            && !climbs(path)
            && path.chars().all(|character| character.is_ascii_graphic() && character != '\\')
    })
}

pub fn with_next(path: &str, next: &str) -> String {
    format!("{path}?next={}", String::from_iter(form_urlencoded::byte_serialize(next.as_bytes())))
}

fn climbs(address: &str) -> bool {
    let path = address.split(['?', '#']).next().unwrap_or_default();
    path.split('/').any(|segment| percent_decode_str(segment).decode_utf8_lossy() == "..")
}

#[derive(Template)]
#[template(path = "access/login.html")]
struct LoginPage {
    csrf: String,
    form: Form,
    needs_setup: bool,
    /// The identity provider's name.
    provider: Option<String>,
}

impl LoginPage {
    async fn new(guest: &GuestRequest, form: Form) -> Result<Self> {
        let needs_setup = access::needs_setup(&guest.engine).await?;
        Ok(Self { csrf: guest.csrf(), form, needs_setup, provider: sso::provider_name(&guest.engine).await? })
    }

    /// The address of the sign-on link. It is no form, since the content security policy lets none lead off-site.
    fn sso_url(&self) -> String {
        with_next("/login/sso", next_path(&self.form).unwrap_or(HOME))
    }
}

#[derive(Template)]
#[template(path = "access/link.html")]
struct SignInLinkPage {
    csrf: String,
    form: Form,
}

#[derive(Template)]
#[template(path = "access/setup.html")]
struct SetupPage {
    csrf: String,
    form: Form,
}

async fn home(req: PageRequest) -> Reply {
    req.redirect(HOME)
}

async fn login_form(guest: GuestRequest) -> Reply {
    if let Some(sign_in) = guest.sign_in()
        && access::authenticate(guest.engine.clone(), TokenKind::Session, sign_in).await.is_ok()
    {
        return guest.redirect(next_path(&guest.form).unwrap_or(HOME));
    }
    page(LoginPage::new(&guest, guest.form.clone()).await?)
}

async fn login(guest: GuestRequest) -> Reply {
    let catalog = guest.engine.app_state.store.catalog(Duration::ZERO).await?;
    let client = RemoteAddress::of(&guest.request).client(&trusted_proxies(&catalog));
    let form = &guest.form;
    match access::sign_in(&guest.engine, form.text("email"), form.password("password"), client).await {
        Ok(sign_in) => enter(&guest, &sign_in),
        Err(problem) if problem.code == Code::Unauthenticated => {
            refused(LoginPage::new(&guest, form.refused(problem)).await?)
        }
        Err(problem) => login_again(&guest, form, problem).await,
    }
}

async fn login_again(guest: &GuestRequest, form: &Form, problem: Problem) -> Reply {
    let status = problem.status_code();
    page_with(&mut HttpResponse::build(status), LoginPage::new(guest, form.refused(problem)).await?)
}

async fn begin_sso(guest: GuestRequest) -> Reply {
    let (url, attempt) = sso::begin(&guest.engine).await?;
    let next = next_path(&guest.form).filter(|next| next.len() <= MAX_NEXT_BYTES).unwrap_or(HOME);
    let kept = guest.request.get_session().insert(ATTEMPT, (attempt, next));
    kept.map_err(|_| Code::Internal.because("The sign-in could not be written to the cookie."))?;
    guest.redirect(url)
}

async fn finish_sso(guest: GuestRequest) -> Reply {
    let catalog = guest.engine.app_state.store.catalog(Duration::ZERO).await?;
    let client = RemoteAddress::of(&guest.request).client(&trusted_proxies(&catalog));
    let begun = guest.request.get_session().remove_as::<(SsoAttempt, String)>(ATTEMPT);
    let (attempt, next) = begun.and_then(Result::ok).unzip();
    let (form, next) = (&guest.form, next.as_deref().unwrap_or(HOME));
    let callback = SsoCallback {
        state: form.text("state"),
        code: Secret::new(form.text("code")),
        issuer: form.text("iss"),
        error: form.text("error"),
        error_description: form.text("error_description"),
    };
    match sso::finish(guest.engine.clone(), attempt, callback, client).await {
        Ok(sign_in) => {
            guest.set_sign_in(Some(&sign_in));
            guest.redirect(next)
        }
        Err(problem) => login_again(&guest, &Form::from_iter([("next", next)]), problem).await,
    }
}

fn enter(guest: &GuestRequest, sign_in: &Secret) -> Reply {
    guest.set_sign_in(Some(sign_in));
    guest.redirect(next_path(&guest.form).unwrap_or(HOME))
}

fn link(guest: &GuestRequest) -> Secret {
    Secret::new(guest.form.text("token"))
}

/// Only a POST spends the link, so a chat or mail client that previews it does not.
async fn link_form(guest: GuestRequest) -> Reply {
    access::check_link(&guest.engine, TokenKind::SignIn, link(&guest)).await?;
    page(SignInLinkPage { csrf: guest.csrf(), form: guest.form })
}

async fn follow_link(guest: GuestRequest) -> Reply {
    enter(&guest, &access::follow_link(&guest.engine, link(&guest)).await?)
}

async fn setup_form(guest: GuestRequest) -> Reply {
    if !access::needs_setup(&guest.engine).await? {
        return guest.redirect("/login");
    }
    access::check_link(&guest.engine, TokenKind::Setup, link(&guest)).await?;
    page(SetupPage { csrf: guest.csrf(), form: guest.form })
}

async fn set_up(guest: GuestRequest) -> Reply {
    let form = &guest.form;
    let created = async {
        let (email, password) = (form.required("email")?, form.repeated_password("password")?);
        access::set_up(guest.engine.clone(), link(&guest), email, password).await
    };
    match created.await {
        Ok(sign_in) => enter(&guest, &sign_in),
        Err(problem) => refused(SetupPage { csrf: guest.csrf(), form: guest.refusal(problem)? }),
    }
}

async fn logout(req: PageRequest) -> Reply {
    if let Some(sign_in) = req.sign_in() {
        access::sign_out(&req.engine, sign_in).await?;
    }
    req.set_sign_in(None);
    req.redirect("/login")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn next_is_only_ever_a_local_path() {
        let next = |typed: &str| next_path(&Form::from_iter([("next", typed)])).map(str::to_owned);
        assert_eq!(next(" /runs?status=FAILED ").as_deref(), Some("/runs?status=FAILED"));
        for elsewhere in [
            "",
            "runs",
            "https://example.com",
            "//example.com",
            "/\\example.com",
            "/\t/example.com",
            "/../a",
            "/a/%2E./..",
        ] {
            assert_eq!(next(elsewhere), None, "{elsewhere}");
        }
    }
}
