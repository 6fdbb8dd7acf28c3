//! An API route. Its handler's signature both reads the request and describes it in the OpenAPI document.

use std::rc::Rc;

use actix_web::Handler;
use actix_web::http::Method;
use futures_util::future::LocalBoxFuture;
use schemars::{Schema, SchemaGenerator};

use super::request::{ApiRequest, FromApiRequest};
use super::response::{ApiResponse, ApiResult};
use crate::domain::problem::Result;
use crate::web::routes::Route;

/// Makes a type's JSON schema.
pub type SchemaFn = fn(&mut SchemaGenerator) -> Schema;

/// What an operation takes, besides the parts of its path, and what it gives.
#[derive(Clone, Copy, Default)]
pub struct OperationSpec {
    pub query: Option<SchemaFn>,
    pub is_paged: bool,
    pub takes_idempotency_key: bool,
    pub body: Option<SchemaFn>,
    pub statuses: &'static [u16],
    pub answer: Option<SchemaFn>,
    pub answer_type: &'static str,
}

/// A handler, boxed so that the router's machinery is compiled once.
pub type Handle = Rc<dyn Fn(ApiRequest) -> LocalBoxFuture<'static, ApiResult>>;

/// One API route, with its handler and its description.
pub struct Operation {
    pub method: Method,
    pub path: &'static str,
    pub summary: &'static str,
    pub signature: OperationSpec,
    pub handle: Handle,
}

impl Operation {
    /// Describes a body that the handler takes as a bare object.
    pub fn taking(mut self, body: SchemaFn) -> Self {
        self.signature.body = Some(body);
        self
    }

    pub fn into_route(self) -> Route {
        let handle = self.handle;
        Route::new(self.method, self.path, move |req: ApiRequest| handle(req))
    }
}

/// A handler's arguments: the request, then what is read from it.
pub trait Arguments: Sized + 'static {
    fn read(req: ApiRequest) -> Result<Self>;

    fn signature() -> OperationSpec;
}

macro_rules! arguments {
    ($($part:ident $value:ident),*) => {
        impl<$($part: FromApiRequest + 'static),*> Arguments for (ApiRequest, $($part),*) {
            fn read(req: ApiRequest) -> Result<Self> {
                $(let $value = $part::read(&req)?;)*
                Ok((req, $($value),*))
            }

            fn signature() -> OperationSpec {
                let signature = OperationSpec::default();
                $(let signature = $part::describe(signature);)*
                signature
            }
        }
    };
}

arguments!();
arguments!(A first);
arguments!(A first, B second);

macro_rules! methods {
    ($($name:ident = $method:ident),+) => {$(
        pub fn $name<F, Args, R>(path: &'static str, summary: &'static str, handler: F) -> Operation
        where
            F: Handler<Args, Output = Result<R>>,
            Args: Arguments,
            R: ApiResponse,
        {
            let handle = move |req| -> LocalBoxFuture<'static, ApiResult> {
                let answering = Args::read(req).map(|arguments| handler.call(arguments));
                Box::pin(async move { answering?.await.map(R::into_response) })
            };
            let (statuses, answer, answer_type) = (R::STATUSES, R::shape(), R::MEDIA_TYPE);
            let signature = OperationSpec { statuses, answer, answer_type, ..Args::signature() };
            Operation { method: Method::$method, path, summary, signature, handle: Rc::new(handle) }
        }
    )+};
}

methods!(get = GET, post = POST, put = PUT, patch = PATCH, delete = DELETE);

/// An operation that only passes the request on to one function, which gets the caller as its first argument.
///
/// The other arguments are the path's parameters, by name and in quotes, and then any of `query`, `body` and
/// `window`.
macro_rules! operation {
    (@extract body $value:ident) => { $crate::api::request::Body($value) };
    (@extract query $value:ident) => { $crate::api::request::Query($value) };
    (@extract window $value:ident) => { $value @ $crate::store::ledger::PageOptions { .. } };
    ($method:ident $path:literal $summary:literal
        => $respond:ident($module:ident::$function:ident($($part:literal $(,)?)* $($input:ident),*))) => {
        $method($path, $summary,
            async |req: $crate::api::request::ApiRequest $(, operation!(@extract $input $input))*| {
                $respond($module::$function(&req.caller $(, req.part($part)?)* $(, $input)*).await?)
            })
    };
}

pub(super) use operation;
