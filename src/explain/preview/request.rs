//! The request of an `http` step, as a preview shows it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::stand_ins::StandIns;
use crate::domain::chain;
use crate::domain::http::{BodyFormat, Method, charset};
use crate::domain::placeholder::Scope;
use crate::domain::steps::http::HttpStep;
use crate::domain::text::clip;
use crate::explain::prelude::*;

const MAX_SHOWN_CHARS: usize = 20_000;
/// The stand-ins for what the runner adds to a request, and for credentials that it encodes.
pub(super) const ADDED: [&str; 3] = ["‹the step's key›", "‹the run's marker›", "‹user:password in base64›"];

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequestPreview {
    pub method: Method,
    pub url: String,
    pub headers: BTreeMap<String, String>,
    /// The body as it would be sent. Past 20,000 characters it is cut, and ends in an ellipsis.
    pub body: Option<String>,
    /// A JSON body with a member on each line.
    #[serde(skip)]
    pub indented_body: Option<String>,
}

impl RequestPreview {
    pub(super) fn of(step: &HttpStep, scope: &Scope<'_>, stand_ins: &StandIns) -> Result<Self, String> {
        let request = step.render(scope)?;
        let show = |text: &str| stand_ins.put_into(&clip(text, MAX_SHOWN_CHARS));
        let [key, marker, credentials] = ADDED;
        // As when it is sent, a later header replaces an earlier one.
        let mut sent = vec![("Idempotency-Key".to_owned(), key.to_owned())];
        sent.extend(request.headers);
        sent.extend(
            step.basic_auth.as_ref().map(|_| ("Authorization".to_owned(), format!("Basic {credentials}"))),
        );
        sent.push((chain::HEADER.to_owned(), marker.to_owned()));
        sent.extend(request.body.as_ref().map(|body| ("Content-Type".to_owned(), body.content_type.clone())));
        let mut headers = BTreeMap::new();
        for (name, value) in sent {
            headers.retain(|earlier: &String, _| !earlier.eq_ignore_ascii_case(&name));
            headers.insert(name, show(&value));
        }
        let (mut body, mut indented_body) = (None, None);
        if let Some(rendered) = &request.body {
            let (text, ..) =
                charset(&rendered.content_type).unwrap_or(encoding_rs::UTF_8).decode(&rendered.bytes);
            let is_json = BodyFormat::of(Some(&rendered.content_type)) == BodyFormat::Json;
            let json = is_json.then(|| serde_json::from_str::<Value>(&text).ok()).flatten();
            (body, indented_body) = (Some(show(&text)), json.map(|json| show(&format!("{json:#}"))));
        }
        Ok(Self { method: request.method, url: show(request.url.as_str()), headers, body, indented_body })
    }
}
