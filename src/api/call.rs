//! An authenticated API request, and the answers handlers give.

use std::str::FromStr;

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest, HttpResponse, web};
use futures_util::future::LocalBoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::domain::invalid::read;
use crate::domain::problem::{Code, Problem};
use crate::domain::secret::Secret;
use crate::engine::Engine;
use crate::manage::{Desk, access};
use crate::store::ledger::{Page, Window};
use crate::store::tokens::TokenKind;
use crate::web::{body, query};

const MAX_BODY_BYTES: usize = 1024 * 1024;
const CHANGES_PER_MINUTE: u32 = 3000;

pub type Answer = Result<HttpResponse, Problem>;

/// The body is read only once the token has proved good.
pub struct Call {
    pub desk: Desk,
    request: HttpRequest,
    body: body::Body,
}

impl FromRequest for Call {
    type Error = actix_web::Error;
    type Future = LocalBoxFuture<'static, Result<Self, actix_web::Error>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let (request, parts) =
            (request.clone(), <(web::Data<Engine>, web::Payload)>::from_request(request, payload));
        Box::pin(async move {
            let (engine, stream) = parts.await?;
            let token = header(&request, "authorization").and_then(Secret::from_bearer);
            let token = token.ok_or_else(|| {
                Code::Unauthenticated.because("Send an API token as `Authorization: Bearer <token>`.")
            })?;
            let desk = access::authenticate(engine.into_inner(), TokenKind::Api, token).await?;
            if let Some(user) = desk.user.as_ref().filter(|_| !request.method().is_safe()) {
                desk.engine.rates.take(user.as_str(), CHANGES_PER_MINUTE, "changes")?;
            }
            let body = body::read(&request, stream, MAX_BODY_BYTES).await?;
            Ok(Self { desk, request, body })
        })
    }
}

fn header<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a str> {
    std::str::from_utf8(request.headers().get(name)?.as_bytes()).ok()
}

impl Call {
    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.request, name)
    }

    pub fn id<T: FromStr>(&self) -> Result<T, Problem> {
        self.part("id")
    }

    pub fn part<T: FromStr>(&self, name: &str) -> Result<T, Problem> {
        self.request
            .match_info()
            .get(name)
            .and_then(|part| part.parse().ok())
            .ok_or_else(|| Problem::not_found(name))
    }

    /// An empty body is an empty object.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        let text = String::from_utf8_lossy(&self.body);
        let body: Value = match text.trim_start_matches('\u{feff}').trim() {
            "" => json!({}),
            text => crate::domain::json::parse(text, MAX_BODY_BYTES, Code::InvalidRequest)?,
        };
        if body.is_object() {
            Ok(read(&body)?)
        } else {
            Err(Code::InvalidRequest.because("The body must be a JSON object."))
        }
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        query::filters(self.request.query_string())
    }

    pub fn window(&self) -> Result<Window, Problem> {
        query::window(self.request.query_string())
    }
}

pub fn ok(body: impl Serialize) -> Answer {
    Ok(HttpResponse::Ok().json(body))
}

/// A list that is short enough always to come whole.
pub fn all(items: Vec<impl Serialize>) -> Answer {
    ok(Page { items, next: None })
}

pub fn created(body: impl Serialize) -> Answer {
    Ok(HttpResponse::Created().json(body))
}

pub fn gone((): ()) -> Answer {
    Ok(HttpResponse::NoContent().finish())
}
