//! The `http` step: one request, rendered from the run.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use url::Url;

use super::body;
use super::prelude::*;
use crate::domain::http::{Method, RenderedBody, Request};
use crate::domain::text::{clip, is_ascii_word, plain};

const MAX_HEADERS: usize = 30;
/// The HTTP client takes no longer URL.
const MAX_URL_BYTES: usize = 65_534;
const FINAL_STATUSES: RangeInclusive<u16> = 200..=599;
const SET_BY_CLIENT: [&str; 4] = ["host", "content-length", "transfer-encoding", "connection"];
const METHODS: &[(&str, &str)] =
    &[("POST", "POST"), ("GET", "GET"), ("PUT", "PUT"), ("PATCH", "PATCH"), ("DELETE", "DELETE")];

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HttpStep {
    #[serde(default = "post")]
    pub method: Method,
    pub url: Text,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, Text>,
    /// Fields or one text, with placeholders inside its strings. It is encoded as the Content-Type header says.
    pub body: Option<Value>,
    pub basic_auth: Option<BasicAuth>,
    pub max_cost_usd: Option<Usd>,
    /// Statuses that count as success besides 2xx, such as 404. They are not retried.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(range(min = 200, max = 599)))]
    pub accept_statuses: Vec<u16>,
}

/// A user name and a password. At least one of them reads a team secret.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BasicAuth {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<Text>,
}

impl BasicAuth {
    const FIELDS: &[Field] = &[
        line("username", "Basic auth user").monospace(),
        line("password", "Basic auth password")
            .monospace()
            .example("{{secrets.API_TOKEN}}")
            .help("One of the two must be a team secret."),
    ];

    fn texts(&self) -> impl Iterator<Item = &Text> {
        self.username.iter().chain(&self.password)
    }

    fn check(&self) -> Result<(), Invalid> {
        if self.username.as_ref().is_some_and(|name| name.literal_prefix().contains(':')) {
            return Err(Invalid::new("username", "cannot hold a colon; what follows it is the password"));
        }
        if !self.texts().flat_map(Text::paths).any(|path| path.root == "secrets") {
            let advice = "must be a team secret, such as {{secrets.API_TOKEN}}, unless the user name is one";
            return Err(Invalid::new("password", advice));
        }
        Ok(())
    }

    /// The value of the Authorization header.
    fn render(&self, scope: &Scope<'_>) -> Result<String, String> {
        let render = |text: &Option<Text>| {
            let rendered = text.as_ref().map(|text| text.render(scope, Escaping::Header)).transpose();
            rendered.map(Option::unwrap_or_default).map_err(|error| error.to_string())
        };
        let (username, password) = (render(&self.username)?, render(&self.password)?);
        if username.contains(':') {
            return Err("the rendered user name for basic auth holds a colon".to_owned());
        }
        Ok(format!("Basic {}", STANDARD.encode(format!("{}:{}", username.trim(), password.trim()))))
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// The answer's status code
    pub status: u16,
    /// The answer; add .name for a part
    pub body: Value,
    /// The answer's headers; add .location for one
    pub headers: BTreeMap<String, String>,
    /// Whether the answer was too long, and its body was cut
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

impl StepType for HttpStep {
    type Outputs = Outputs;
    const WRITES: bool = true;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            Field::new("method", "Method", FieldKind::Select(METHODS)).in_summary(),
            line("url", "URL")
                .with_secrets()
                .monospace()
                .required()
                .in_summary()
                .example("https://example.com/hooks/{{inputs.ticketId}}"),
            Field::new("headers", "Headers", FieldKind::Headers)
                .with_secrets()
                .help("Keep tokens in the team's secrets, and insert them as placeholders."),
            Field::new("body", "Body", FieldKind::Body)
                .with_secrets()
                .help("Dots in a field's name nest: fields.summary, or labels.0 for a list."),
            Field::new("basicAuth", "Basic auth", FieldKind::Group(BasicAuth::FIELDS))
                .with_secrets()
                .advanced(),
            Field::new("acceptStatuses", "Accepted statuses", FieldKind::List)
                .advanced()
                .example("404, 409")
                .help("They count as success, as 2xx does."),
            Field::new("maxCostUsd", "Cost of a call", FieldKind::Dollars)
                .advanced()
                .help("In dollars. Reserved against the monthly budget first."),
        ],
        effect: Effect::Immediate,
        ..StepDescriptor::new("HTTP request", "webhook", "Call a URL")
    };

    fn parse(mut members: Map<String, Value>) -> Result<Self, Invalid> {
        let typed = members.shift_remove("acceptStatuses").unwrap_or_default();
        let accept_statuses = statuses(&typed).map_err(|message| Invalid::new("acceptStatuses", message))?;
        Ok(Self { accept_statuses, ..read(&members.into())? })
    }

    fn check(&self) -> Result<(), Invalid> {
        let prefix = self.url.literal_prefix().trim();
        let origin_ends = prefix.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?']));
        let url = Url::parse(prefix).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        if url.is_none() || !(origin_ends || self.url.paths().next().is_none()) {
            return Err(Invalid::new(
                "url",
                "must start with http:// or https:// and a host; placeholders may follow the first `/`",
            ));
        }
        check_count("headers", self.headers.len(), MAX_HEADERS)?;
        for (name, value) in &self.headers {
            let field = format!("headers.{name}");
            if name.is_empty() || !is_ascii_word(name, "-_") {
                return Err(Invalid::new(field, "a header's name is letters, digits, `-` and `_`"));
            }
            if SET_BY_CLIENT.contains(&name.to_ascii_lowercase().as_str()) {
                return Err(Invalid::new(field, "is set by the client and cannot be chosen"));
            }
            if name.eq_ignore_ascii_case("authorization") && self.basic_auth.is_some() {
                return Err(Invalid::new(field, "is set by basic auth; remove one of the two"));
            }
            if value.to_string().trim().contains(char::is_control) {
                return Err(Invalid::new(field, "must be one line"));
            }
        }
        self.basic_auth
            .iter()
            .try_for_each(BasicAuth::check)
            .map_err(|invalid| invalid.within("basicAuth"))?;
        let content_type = body::content_type(&self.headers).map(Text::to_string);
        body::check_for("body", self.body.as_ref(), content_type.as_deref())
    }

    fn texts(&self) -> LabelledTexts<'_> {
        Vec::new()
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        let secret = |name| RequiredGrant::Secret { name, origin: self.origin() };
        self.secret_names().into_iter().map(secret).collect()
    }

    fn writes(&self) -> bool {
        self.method.writes()
    }

    fn extra_paths(&self) -> Vec<Path> {
        let texts = [&self.url].into_iter().chain(self.headers.values());
        let texts = texts.chain(self.basic_auth.iter().flat_map(BasicAuth::texts));
        texts.flat_map(Text::paths).cloned().chain(body::paths(self.body.as_ref())).collect()
    }

    /// The path and headers stay out: they may hold a token, and more people read runs than templates.
    fn extra_rendered(&self, scope: &Scope<'_>) -> Vec<(&'static str, String)> {
        let content_type = self.content_type(scope).unwrap_or_default();
        let body = body::preview_as(self.body.as_ref(), content_type.as_deref(), scope);
        vec![("Request", format!("{} {}", self.method, self.origin())), ("Body", body)]
    }

    /// Hides the places where a credential goes: header values, and all of the URL but its origin.
    fn mask(&mut self) {
        self.url = Text::literal(format!("{}/…", self.origin()));
        self.headers.values_mut().for_each(|value| *value = Text::literal("[hidden]"));
    }
}

fn post() -> Method {
    Method::Post
}

/// Reads statuses that are typed as numbers, or as text with commas or spaces between, and gives each once, in order.
fn statuses(typed: &Value) -> Result<Vec<u16>, String> {
    let text = match typed {
        Value::Null => return Ok(Vec::new()),
        Value::Array(items) => Vec::from_iter(items.iter().map(plain)).join(","),
        Value::Number(_) | Value::String(_) => plain(typed),
        _ => return Err("must be a list of statuses, such as [404, 409]".to_owned()),
    };
    let status = |word: &str| {
        let status = word.parse::<u16>().ok().filter(|status| FINAL_STATUSES.contains(status));
        status.ok_or_else(|| format!("`{}` is not a status between 200 and 599", clip(word, 40)))
    };
    let words = text.split(',').flat_map(str::split_whitespace);
    words.map(status).collect::<Result<BTreeSet<_>, _>>().map(Vec::from_iter)
}

impl HttpStep {
    /// Whether an answer with this status is a success.
    pub fn accepts(&self, status: u16) -> bool {
        (200..300).contains(&status) || self.accept_statuses.contains(&status)
    }

    /// Where the request goes. No placeholder can change it.
    pub fn origin(&self) -> String {
        let url = Url::parse(self.url.literal_prefix().trim());
        url.map(|url| url.origin().ascii_serialization()).unwrap_or_default()
    }

    pub fn secret_names(&self) -> BTreeSet<String> {
        let secrets = self.extra_paths().into_iter().filter(|path| path.root == "secrets");
        secrets.filter_map(|path| path.first_member().map(str::to_owned)).collect()
    }

    fn content_type(&self, scope: &Scope<'_>) -> Result<Option<String>, String> {
        let rendered = body::content_type(&self.headers).map(|text| text.render(scope, Escaping::Header));
        Ok(rendered.transpose().map_err(|error| error.to_string())?.map(|text| text.trim().to_owned()))
    }

    pub fn render(&self, scope: &Scope<'_>) -> Result<Request, String> {
        let render = |text: &Text, landing| text.render(scope, landing).map_err(|error| error.to_string());
        let url = render(&self.url, Escaping::Url)?;
        if url.len() > MAX_URL_BYTES {
            return Err("the rendered URL is over 64 KB; send long values in the body".to_owned());
        }
        // Percent-encoding cannot stop a value of `..` from climbing the path: parsers decode it first.
        let path = url.split(['?', '#']).next().unwrap_or_default();
        if path.split('/').any(|segment| matches!(segment, "." | "..")) {
            return Err("the rendered URL has a `.` or `..` segment".to_owned());
        }
        let header = |(name, value): (&String, &Text)| {
            Ok((name.clone(), render(value, Escaping::Header)?.trim().to_owned()))
        };
        let mut headers: Vec<_> = self.headers.iter().map(header).collect::<Result<_, String>>()?;
        if let Some(basic_auth) = &self.basic_auth {
            headers.push(("Authorization".to_owned(), basic_auth.render(scope)?));
        }
        let content_type = self.content_type(scope)?;
        let body = self.body.as_ref().map(|body| RenderedBody::of(body, content_type.as_deref(), scope));
        Ok(Request {
            method: self.method,
            url: Url::parse(&url).map_err(|error| format!("the rendered URL is not valid: {error}"))?,
            headers,
            body: body.transpose()?,
        })
    }
}
