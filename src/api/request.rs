//! An authenticated API request, and the parts of it that a handler can take as arguments.

use std::rc::Rc;
use std::str::FromStr;

use actix_web::dev::Payload;
use actix_web::http::Method;
use actix_web::{FromRequest, HttpRequest, web};
use futures_util::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::operation::OperationSpec;
use crate::domain::invalid::read;
use crate::domain::problem::{Code, Problem, Result};
use crate::domain::secret::Secret;
use crate::engine::Engine;
use crate::manage::{Caller, access};
use crate::store::ledger::PageOptions;
use crate::store::tokens::TokenKind;
use crate::web::{body, query};

const MAX_BODY_BYTES: usize = 1024 * 1024;
const CHANGES_PER_MINUTE: u32 = 3000;

/// An API request whose token has been checked. The body is read only once the token has proved good.
#[derive(Clone)]
pub struct ApiRequest {
    pub caller: Caller,
    request: HttpRequest,
    query: String,
    body: Rc<body::RequestBody>,
    /// What the handler is given in place of the body.
    replaced_body: Option<Value>,
}

impl FromRequest for ApiRequest {
    type Error = actix_web::Error;
    type Future = LocalBoxFuture<'static, Result<Self, actix_web::Error>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let (request, parts) =
            (request.clone(), <(web::Data<Engine>, web::Payload)>::from_request(request, payload));
        Box::pin(async move {
            let (engine, stream) = parts.await?;
            let token = bearer(&request).ok_or_else(|| {
                Code::Unauthenticated.because("Send an API token as `Authorization: Bearer <token>`.")
            })?;
            let caller = access::authenticate(engine.into_inner(), TokenKind::Api, token).await?;
            if let Some(user) = caller.user.as_ref().filter(|_| !request.method().is_safe()) {
                caller.engine.rates.take(user.as_str(), CHANGES_PER_MINUTE, "changes")?;
            }
            let body = body::read(&request, stream, MAX_BODY_BYTES).await.map_err(Problem::from)?;
            let query = request.query_string().to_owned();
            Ok(Self { caller, request, query, body: Rc::new(body), replaced_body: None })
        })
    }
}

fn header<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a str> {
    std::str::from_utf8(request.headers().get(name)?.as_bytes()).ok()
}

pub fn bearer(request: &HttpRequest) -> Option<Secret> {
    header(request, "authorization").and_then(Secret::from_bearer)
}

impl ApiRequest {
    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.request, name)
    }

    pub fn method(&self) -> &Method {
        self.request.method()
    }

    /// A parameter of the query, unless it is blank.
    pub fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = form_urlencoded::parse(self.query.as_bytes());
        pairs
            .find(|(key, value)| key == name && !value.trim().is_empty())
            .map(|(_, value)| value.into_owned())
    }

    /// Takes a parameter out of the query, so that the handler does not see it.
    pub fn take_parameter(&mut self, name: &str) -> Option<String> {
        let taken = self.parameter(name)?;
        let others = form_urlencoded::parse(self.query.as_bytes()).filter(|(key, _)| key != name);
        self.query = form_urlencoded::Serializer::new(String::new()).extend_pairs(others).finish();
        Some(taken)
    }

    /// The body, which must be a JSON object.
    pub fn object(&self) -> Result<Value> {
        self.replaced_body.clone().map_or_else(|| object(&self.body), Ok)
    }

    pub fn replace_body(&mut self, body: Value) {
        self.replaced_body = Some(body);
    }

    pub fn id<T: FromStr>(&self) -> Result<T> {
        self.part("id")
    }

    pub fn part<T: FromStr>(&self, name: &str) -> Result<T> {
        self.request
            .match_info()
            .get(name)
            .and_then(|part| part.parse().ok())
            .ok_or_else(|| Problem::not_found(name))
    }
}

/// A handler's argument that is read from the request and described in the OpenAPI document.
pub trait FromApiRequest: Sized {
    fn read(req: &ApiRequest) -> Result<Self>;

    fn describe(signature: OperationSpec) -> OperationSpec;
}

/// The JSON body.
pub struct Body<T>(pub T);

/// The query string, without the paging.
pub struct Query<T>(pub T);

pub struct IdempotencyKey(pub Option<String>);

/// An empty body is an empty object.
fn object(body: &[u8]) -> Result<Value> {
    let text = String::from_utf8_lossy(body);
    let body: Value = match text.trim_start_matches('\u{feff}').trim() {
        "" => json!({}),
        text => crate::domain::json::parse(text, MAX_BODY_BYTES, Code::InvalidRequest)?,
    };
    if body.is_object() {
        Ok(body)
    } else {
        Err(Code::InvalidRequest.because("The body must be a JSON object."))
    }
}

impl<T: DeserializeOwned + JsonSchema> FromApiRequest for Body<T> {
    fn read(req: &ApiRequest) -> Result<Self> {
        Ok(Self(read(&req.object()?)?))
    }

    fn describe(signature: OperationSpec) -> OperationSpec {
        OperationSpec { body: Some(T::json_schema), ..signature }
    }
}

impl<T: DeserializeOwned + JsonSchema> FromApiRequest for Query<T> {
    fn read(req: &ApiRequest) -> Result<Self> {
        query::filters(&req.query).map(Self)
    }

    fn describe(signature: OperationSpec) -> OperationSpec {
        OperationSpec { query: Some(T::json_schema), ..signature }
    }
}

impl FromApiRequest for PageOptions {
    fn read(req: &ApiRequest) -> Result<Self> {
        query::window(&req.query)
    }

    fn describe(signature: OperationSpec) -> OperationSpec {
        OperationSpec { is_paged: true, ..signature }
    }
}

impl FromApiRequest for IdempotencyKey {
    fn read(req: &ApiRequest) -> Result<Self> {
        Ok(Self(req.header("idempotency-key").map(str::to_owned)))
    }

    fn describe(signature: OperationSpec) -> OperationSpec {
        OperationSpec { takes_idempotency_key: true, ..signature }
    }
}
