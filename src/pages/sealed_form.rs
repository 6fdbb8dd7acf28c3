//! The page that asks for a confirmation carries the form that was sent. It is sealed, since it may hold a secret.

use actix_session::SessionExt;
use actix_web::{HttpRequest, web};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::prelude::*;
use crate::domain::secret::Secret;
use crate::engine::Engine;

const FIELD: &str = "sealedForm";

fn engine(request: &HttpRequest) -> Result<&web::Data<Engine>> {
    request.app_data().ok_or_else(|| Code::Internal.because("The server is not ready."))
}

/// A sealed form opens only for the same sign-in, and at the same address.
fn holder(request: &HttpRequest) -> String {
    let sign_in: Option<String> = request.get_session().get("sign_in").ok().flatten();
    format!("{} {}", sign_in.unwrap_or_default(), request.path())
}

/// The hidden fields that send the form again. The CSRF token stays readable, since it is checked first.
pub fn seal(request: &HttpRequest, form: Form) -> Result<Vec<(String, String)>> {
    let (mut fields, typed): (Vec<_>, Vec<_>) =
        form.into_fields().into_iter().partition(|(name, _)| name == "csrf");
    let typed = Secret::new(json!(typed).to_string());
    let sealed = engine(request)?.app_state.vault.seal(&holder(request), &typed)?;
    fields.push((FIELD.to_owned(), URL_SAFE_NO_PAD.encode(sealed)));
    Ok(fields)
}

/// Puts the fields of a sealed form in its place, if one was sent.
pub fn open(request: &HttpRequest, form: &mut Form) -> Result<()> {
    if form.text(FIELD).is_empty() {
        return Ok(());
    }
    let vault = &engine(request)?.app_state.vault;
    let sealed = URL_SAFE_NO_PAD.decode(form.text(FIELD)).ok();
    let typed = sealed.and_then(|sealed| vault.unseal(&holder(request), &sealed).ok());
    let fields: Vec<(String, String)> =
        typed.and_then(|typed| serde_json::from_str(typed.expose()).ok()).ok_or_else(|| {
            Code::InvalidRequest.because("This confirmation cannot be read. Go back and send the form again.")
        })?;
    form.discard(|name, _| name == FIELD);
    fields.into_iter().for_each(|(name, value)| form.append(name, value));
    Ok(())
}
