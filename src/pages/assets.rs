//! The files under `static/`, served from inside the binary.

use actix_web::http::header;
use actix_web::{HttpRequest, HttpResponse, web};

use crate::domain::problem::{Problem, Result};

#[derive(rust_embed::Embed)]
#[folder = "static"]
struct Assets;

/// Browsers ask again each time and are told nothing changed, so an upgrade never leaves an old stylesheet.
pub async fn serve(request: HttpRequest, path: web::Path<String>) -> Result<HttpResponse> {
    let file = Assets::get(&path).ok_or_else(|| Problem::not_found("file"))?;
    let tag = format!("\"{}\"", hex::encode(&file.metadata.sha256_hash()[..12]));
    let unchanged = request.headers().get(header::IF_NONE_MATCH).is_some_and(|known| *known == *tag);
    let mut response = if unchanged { HttpResponse::NotModified() } else { HttpResponse::Ok() };
    response.insert_header((header::ETAG, tag)).insert_header((header::CACHE_CONTROL, "no-cache"));
    Ok(if unchanged {
        response.finish()
    } else {
        response.content_type(file.metadata.mimetype()).body(file.data)
    })
}
