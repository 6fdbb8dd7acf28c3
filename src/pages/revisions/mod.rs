//! Revisions in forms. They are read from every form that is sent, and put into every form that is drawn, so no
//! handler and no template deals with them.

mod conflict;
mod markup;
mod repeats;

use actix_web::body::{self, BoxBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header;
use actix_web::middleware::Next;
use actix_web::{HttpMessage, HttpRequest, HttpResponse};

use self::conflict::ConflictPanel;
use self::markup::HiddenFields;
use super::access::next_path;
use super::prelude::*;
use super::request::{is_partial, render};
use crate::domain::text::digest;
use crate::manage::Caller;
use crate::manage::revisions::REVISION;

/// Digests of the fields as they were first drawn, which `conflicts.js` adds and reads.
const REVISION_FIELDS: &str = "revisionFields";
/// The address of the page that first drew the form.
const DRAWN_ON: &str = "drawnOn";
/// Random for each drawing of a form, which tells a double click from a second save.
const SUBMISSION: &str = "submission";
/// A button of the conflict panel. Its value holds fields that replace the form's, and `without` names those to drop.
const RESEND: &str = "resend";

/// What a signed-in request leaves for `carry` to finish its answer with.
struct FormVisit {
    caller: Caller,
    /// The form that was sent, which is empty for a `GET`.
    form: Form,
    drawn_on: String,
    digest: Option<String>,
}

/// Has the caller's transactions check the form that was sent.
pub fn expect(caller: &Caller, request: &HttpRequest, form: &mut Form) -> Result<()> {
    let mut visit = FormVisit {
        caller: caller.clone(),
        form: Form::default(),
        drawn_on: request.uri().path_and_query().map(ToString::to_string).unwrap_or_default(),
        digest: None,
    };
    if !request.method().is_safe() {
        apply_resend(form);
        if let Some(revision) = form.whole_number(REVISION)? {
            caller.revisions.expect_form(revision);
        }
        if !form.text(SUBMISSION).is_empty() {
            let sent = json!([caller.user, request.path(), form.clone().into_fields()]);
            let sent = digest(sent.to_string());
            caller.revisions.expect_once(sent.clone());
            visit.digest = Some(sent);
        }
        let origin = Form::from_iter([("next", form.text(DRAWN_ON))]);
        (visit.drawn_on, visit.form) = (next_path(&origin).unwrap_or("/").to_owned(), form.clone());
    }
    request.extensions_mut().insert(visit);
    Ok(())
}

fn apply_resend(form: &mut Form) {
    let replacing = Form::parse(form.text(RESEND).as_bytes()).into_fields();
    let (dropped, added): (Vec<_>, Vec<_>) = replacing.into_iter().partition(|(name, _)| name == "without");
    let names =
        dropped.iter().map(|(_, name)| name.as_str()).chain(added.iter().map(|(name, _)| name.as_str()));
    let names = std::collections::HashSet::<&str>::from_iter(names.chain([RESEND]));
    form.discard(|name, _| names.contains(name));
    added.into_iter().for_each(|(name, value)| form.append(name, value));
}

/// For `from_fn`. Gives each form of a signed-in page its revision, and shows a conflict if the request met one.
pub async fn carry(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    let (request, response) = next.call(request).await?.map_into_boxed_body().into_parts();
    let visit = request.extensions_mut().remove::<FormVisit>();
    let finished = match visit {
        Some(visit) => visit.finish(&request, response).await,
        None => Ok(response),
    };
    Ok(ServiceResponse::new(request, finished.unwrap_or_else(HttpResponse::from_error)))
}

impl FormVisit {
    async fn finish(&self, request: &HttpRequest, response: HttpResponse) -> Reply {
        if let Some(digest) = &self.digest {
            if self.caller.revisions.has_saved() {
                repeats::remember(self, digest, &response).await;
            } else if response.status().is_client_error()
                && let Some(answer) = repeats::answer(self, digest, request).await?
            {
                return Ok(answer);
            }
        }
        let (conflict, status) = (self.caller.revisions.conflict(), response.status());
        let kind = response.headers().get(header::CONTENT_TYPE);
        if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html")) {
            return match &conflict {
                Some(conflict) => conflict::alone(self, conflict, status, is_partial(request)),
                None => Ok(response),
            };
        }
        let (head, page) = response.into_parts();
        let page = body::to_bytes(page).await.map_err(undrawn)?;
        let (page, mut panel) = (String::from_utf8_lossy(&page), None);
        if let Some(conflict) = &conflict {
            let Some(form) = markup::find_filled(&page, request.path()).map_err(undrawn)? else {
                return conflict::alone(self, conflict, status, is_partial(request));
            };
            panel = Some((form.index, render(&ConflictPanel::inside(self, conflict, &form))?));
        }
        let address = head.headers().get("hx-replace-url").and_then(|address| address.to_str().ok());
        let [fresh, redrawn] = self.hidden_fields(address.unwrap_or(&self.drawn_on))?;
        let opening = |index: usize, was_sent: bool| {
            let panel =
                panel.as_ref().filter(|(place, _)| *place == index).map_or("", |(_, panel)| panel.as_str());
            format!("{}{panel}", if was_sent { &redrawn } else { &fresh })
        };
        let page = markup::begin_forms(&page, request.path(), opening).map_err(undrawn)?;
        Ok(head.set_body(BoxBody::new(page)))
    }

    /// The markup for a form that is drawn from what is stored, and for the form that was sent. Until that one is
    /// saved it holds what was typed, so it keeps the revision that it was typed against.
    fn hidden_fields(&self, drawn_on: &str) -> Result<[String; 2]> {
        let (tracker, submission) = (&self.caller.revisions, format!("{:032x}", rand::random::<u128>()));
        let latest = tracker.seen().of_configuration().to_string();
        let common = [(DRAWN_ON, drawn_on), (SUBMISSION, submission.as_str())];
        let fresh = vec![(REVISION, latest.as_str())];
        let redrawn = match tracker.has_saved() || self.form.text(REVISION).is_empty() {
            true => fresh.clone(),
            false => {
                vec![(REVISION, self.form.text(REVISION)), (REVISION_FIELDS, self.form.text(REVISION_FIELDS))]
            }
        };
        let [fresh, redrawn] = [fresh, redrawn]
            .map(|own| render(&HiddenFields { fields: own.into_iter().chain(common).collect() }));
        Ok([fresh?, redrawn?])
    }
}

fn undrawn(error: impl std::fmt::Display) -> Problem {
    tracing::error!(%error, "a page's forms could not be given their revision");
    Code::Internal.because("The page could not be drawn; the log says why.")
}
