//! Files that both a page and the API hand out.

use actix_web::HttpResponse;
use actix_web::http::header::{CACHE_CONTROL, ContentDisposition, X_CONTENT_TYPE_OPTIONS};

pub const PATCH_TYPE: &str = "text/x-diff";

/// A command wrote what is in it, so a browser is told to save it and never to show it.
pub fn patch(file_name: String, bytes: Vec<u8>) -> HttpResponse {
    HttpResponse::Ok()
        .content_type(PATCH_TYPE)
        .insert_header((X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .insert_header((CACHE_CONTROL, "no-store"))
        .insert_header(ContentDisposition::attachment(file_name))
        .body(bytes)
}
