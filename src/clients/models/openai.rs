//! Reaching OpenAI and the servers that imitate it, whichever of its two APIs they are asked through.

use super::{Model, SERVICE, unreadable};
use crate::clients::http;
use crate::clients::prelude::*;
use crate::clients::service::ServiceRequest;

/// `/v1` is added unless the base URL's path names a version, as in `/v1`, `/api/v4` or `/v1beta/openai`.
pub fn call(model: &Model<'_>, path: &str, body: Option<&Value>) -> ClientResult<ServiceRequest> {
    let base = model.api.base_url.as_str();
    let is_version = |segment: &str| matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]);
    let version = if base.split('/').skip(3).any(is_version) { "" } else { "/v1" };
    ServiceRequest::new(SERVICE, &format!("{base}{version}/{path}"), body)?.credential(
        "authorization",
        "Bearer ",
        model.key,
    )
}

/// A model that is not listed is no fault: a server with one model answers to any name.
pub async fn test(model: &Model<'_>) -> ClientResult<String> {
    let list = model.accept(call(model, "models", None)?.send(http::TIMEOUT).await?)?;
    let ids: Vec<&str> = list["data"]
        .as_array()
        .ok_or_else(unreadable)?
        .iter()
        .filter_map(|model| model["id"].as_str())
        .collect();
    let name = quote(model.name, None);
    Ok(if ids.contains(&model.name) {
        format!("The API answers and offers the model {name}.")
    } else if ids.is_empty() {
        format!("The API answers, but lists no models, so {name} may not work.")
    } else {
        format!("The API answers, but does not list {name}. It offers {}.", quote(&ids.join(", "), model.key))
    })
}
