//! The `http` step: one request, rendered from the run.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::body;
use crate::domain::http::{Method, Request};
use crate::domain::invalid::Invalid;
use crate::domain::money::Usd;
use crate::domain::placeholder::{Landing, Path, Scope, Text};

const MAX_HEADERS: usize = 30;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Http {
    #[serde(default = "post")]
    pub method: Method,
    pub url: Text,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, Text>,
    /// JSON, with placeholders inside its strings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    /// What the call costs, reserved against the month's budgets before it is made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_cost_usd: Option<Usd>,
}

fn post() -> Method {
    Method::Post
}

impl Http {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        let prefix = self.url.literal_prefix().trim();
        let origin_ends = prefix.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?']));
        let url = Url::parse(prefix).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        if url.is_none() || !(origin_ends || self.url.paths().next().is_none()) {
            return Err(Invalid::new(
                "url",
                "must start with http:// or https:// and a host; placeholders may follow the first `/`",
            ));
        }
        if self.headers.len() > MAX_HEADERS {
            return Err(Invalid::new("headers", format!("must be at most {MAX_HEADERS}")));
        }
        for (name, value) in &self.headers {
            let field = format!("headers.{name}");
            if name.is_empty()
                || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
            {
                return Err(Invalid::new(field, "a header's name is letters, digits, `-` and `_`"));
            }
            if ["host", "content-length", "transfer-encoding", "connection"]
                .contains(&name.to_ascii_lowercase().as_str())
            {
                return Err(Invalid::new(field, "is set by the client and cannot be chosen"));
            }
            if value.to_string().trim().contains(char::is_control) {
                return Err(Invalid::new(field, "must be one line"));
            }
        }
        body::check("body", self.body.as_ref())
    }

    /// Where the request goes. No placeholder can change it.
    pub fn origin(&self) -> String {
        let url = Url::parse(self.url.literal_prefix().trim());
        url.map(|url| url.origin().ascii_serialization()).unwrap_or_default()
    }

    /// The path and headers stay out: they may hold a token, and more people read runs than templates.
    pub(super) fn shown(&self, scope: &Scope<'_>) -> Vec<(&'static str, String)> {
        let body = body::shown(self.body.as_ref(), scope);
        vec![("Request", format!("{} {}", self.method, self.origin())), ("Body", body)]
    }

    /// Hides the places where a credential goes: header values, and all of the URL but its origin.
    pub(super) fn mask(&mut self) {
        self.url = Text::literal(format!("{}/…", self.origin()));
        self.headers.values_mut().for_each(|value| *value = Text::literal("[hidden]"));
    }

    pub(super) fn paths(&self) -> Vec<Path> {
        let texts = [&self.url].into_iter().chain(self.headers.values());
        texts.flat_map(Text::paths).cloned().chain(body::paths(self.body.as_ref())).collect()
    }

    pub fn secret_names(&self) -> BTreeSet<String> {
        let secrets = self.paths().into_iter().filter(|path| path.root == "secrets");
        secrets.filter_map(|path| path.members.into_iter().next()).collect()
    }

    pub fn render(&self, scope: &Scope<'_>) -> Result<Request, String> {
        let render = |text: &Text, landing| text.render(scope, landing).map_err(|error| error.to_string());
        let url = render(&self.url, Landing::Url)?;
        // Percent-encoding cannot stop a value of `..` from climbing the path: parsers decode it first.
        if url
            .split(['?', '#'])
            .next()
            .unwrap_or_default()
            .split('/')
            .any(|segment| matches!(segment, "." | ".."))
        {
            return Err("the rendered URL has a `.` or `..` segment".to_owned());
        }
        let header = |(name, value): (&String, &Text)| {
            Ok((name.clone(), render(value, Landing::Header)?.trim().to_owned()))
        };
        let body = body::render(self.body.as_ref(), scope)?;
        Ok(Request {
            method: self.method,
            url: Url::parse(&url).map_err(|error| format!("the rendered URL is not valid: {error}"))?,
            headers: self.headers.iter().map(header).collect::<Result<_, String>>()?,
            body,
        })
    }
}
