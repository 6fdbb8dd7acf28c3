//! The answers that handlers give. The type of each holds its status and its schema.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;

use super::openapi::shapes;
use super::operation::SchemaFn;
use crate::domain::problem::Result;
use crate::manage::runs::Patch;
use crate::store::ledger::Page;
use crate::web::download;

pub type ApiResult<R = HttpResponse> = Result<R>;

/// What a handler returns, with the statuses and the schema that the OpenAPI document gives for it.
pub trait ApiResponse: 'static {
    const STATUSES: &'static [u16];
    const MEDIA_TYPE: &'static str = "application/json";

    fn shape() -> Option<SchemaFn>;

    fn into_response(self) -> HttpResponse;
}

pub struct Json<T, const STATUS: u16 = 200>(T);

/// An answer without a body.
pub struct Empty<const STATUS: u16>;

/// The answer to a request to run an automation, which is the same as its hook gives.
pub struct RunResponse(pub HttpResponse);

/// A download that `git apply` takes.
pub struct PatchFile(pub Patch);

fn status(number: u16) -> StatusCode {
    StatusCode::from_u16(number).unwrap_or_default()
}

impl<T: Serialize + JsonSchema + 'static, const STATUS: u16> ApiResponse for Json<T, STATUS> {
    const STATUSES: &'static [u16] = &[STATUS];

    fn shape() -> Option<SchemaFn> {
        Some(SchemaGenerator::subschema_for::<T>)
    }

    fn into_response(self) -> HttpResponse {
        HttpResponse::build(status(STATUS)).json(self.0)
    }
}

impl<const STATUS: u16> ApiResponse for Empty<STATUS> {
    const STATUSES: &'static [u16] = &[STATUS];

    fn shape() -> Option<SchemaFn> {
        None
    }

    fn into_response(self) -> HttpResponse {
        HttpResponse::build(status(STATUS)).finish()
    }
}

impl ApiResponse for RunResponse {
    const STATUSES: &'static [u16] = &[200, 202];

    fn shape() -> Option<SchemaFn> {
        Some(shapes::run_response)
    }

    fn into_response(self) -> HttpResponse {
        self.0
    }
}

impl ApiResponse for PatchFile {
    const STATUSES: &'static [u16] = &[200];
    const MEDIA_TYPE: &'static str = download::PATCH_TYPE;

    fn shape() -> Option<SchemaFn> {
        Some(SchemaGenerator::subschema_for::<String>)
    }

    fn into_response(self) -> HttpResponse {
        download::patch(self.0.file_name, self.0.bytes)
    }
}

pub fn ok<T>(body: T) -> ApiResult<Json<T>> {
    Ok(Json(body))
}

/// A list that is short enough always to come whole.
pub fn all<T>(items: Vec<T>) -> ApiResult<Json<Page<T>>> {
    ok(Page { items, next: None })
}

pub fn created<T>(body: T) -> ApiResult<Json<T, 201>> {
    Ok(Json(body))
}

pub fn accepted<T>(body: T) -> ApiResult<Json<T, 202>> {
    Ok(Json(body))
}

pub fn accepted_empty((): ()) -> ApiResult<Empty<202>> {
    Ok(Empty)
}

pub fn no_content((): ()) -> ApiResult<Empty<204>> {
    Ok(Empty)
}
