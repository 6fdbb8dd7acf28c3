//! The `respond` step: the run's own answer to the call that started it.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::body;
use super::prelude::*;
use crate::domain::http::RenderedBody;
use crate::domain::response::{self, Response, ResponseHead};
use crate::domain::slack_reply;
use crate::domain::string_enum::string_enum;
use crate::domain::text::{clip, is_ascii_word, plain};

const STATUSES: RangeInclusive<u16> = 200..=599;
const MAX_HEADERS: usize = 30;
/// Proxies refuse a response whose headers pass a few kilobytes.
const MAX_HEADER_BYTES: usize = 3 * 1024;
const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RespondStep {
    /// A number from 200 to 599, or a text with placeholders. Without one, 200.
    #[serde(default, serialize_with = "as_typed")]
    #[schemars(with = "Option<TypedStatus>")]
    pub status: Option<Text>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, Text>,
    /// Encoded as the Content-Type header says. Without one, a text is sent as plain text and anything else as JSON.
    pub body: Option<Value>,
    /// How long a caller waits for the run. Without a value, as long as its sender is known to allow.
    #[schemars(range(min = 1, max = 3600))]
    pub wait_seconds: Option<u32>,
    /// Whether everyone in the channel sees the reply to a Slack command.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_channel: bool,
}

/// How `status` is written: as a number, or as a text with placeholders.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum TypedStatus {
    Number(u16),
    Text(String),
}

fn as_typed<S: serde::Serializer>(status: &Option<Text>, serializer: S) -> Result<S::Ok, S::Error> {
    let typed =
        |text: String| text.trim().parse().map_or(TypedStatus::Text(text.clone()), TypedStatus::Number);
    status.as_ref().map(ToString::to_string).map(typed).serialize(serializer)
}

string_enum! {
    /// What became of a response.
    ResponseResult {
        Answered = "ANSWERED",
        /// The caller had stopped waiting, or Slack's time for replies had passed.
        TooLate = "TOO_LATE",
        /// The call had its response, or the command all the replies that Slack takes.
        AlreadyAnswered = "ALREADY_ANSWERED",
        NoCaller = "NO_CALLER",
        /// The reply to a Slack command had no text.
        Empty = "EMPTY",
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Outputs {
    /// Whether a caller was given this response
    pub answered: bool,
    /// ANSWERED, or why not
    pub result: ResponseResult,
    /// The response's status code
    pub status: u16,
}

impl Outputs {
    pub fn new(result: ResponseResult, status: u16) -> Self {
        Self { answered: result == ResponseResult::Answered, result, status }
    }
}

impl StepType for RespondStep {
    type Outputs = Outputs;
    const WRITES: bool = false;
    const DESCRIPTOR: StepDescriptor = StepDescriptor {
        fields: &[
            Field { is_wide: false, ..line("status", "Status").example("200").in_summary() },
            Field::new("headers", "Headers", FieldKind::Headers),
            Field::new("body", "Body", FieldKind::Body)
                .in_summary()
                .help("For a Slack command, the reply: a text, or fields such as text and blocks."),
            Field::new("inChannel", "Show a Slack reply to the whole channel", FieldKind::Checkbox),
            Field::new("waitSeconds", "Keep the caller waiting for", FieldKind::Duration).advanced().help(
                "Up to an hour. If blank, 8 seconds, and less for a service that gives up early, such as GitHub.",
            ),
        ],
        output_view: OutputView::Hidden,
        ..StepDescriptor::new("Respond", "reply", "Answer the caller")
    };

    fn parse(mut members: Map<String, Value>) -> Result<Self, Invalid> {
        if let Some(status @ Value::Number(_)) = members.get_mut("status") {
            *status = plain(status).into();
        }
        read(&members.into())
    }

    fn check(&self) -> Result<(), Invalid> {
        if let Some(typed) = self.status.as_ref().filter(|status| status.paths().next().is_none()) {
            let status =
                parse_status(&typed.to_string()).map_err(|message| Invalid::new("status", message))?;
            if self.body.is_some() && !response::takes_body(status) {
                return Err(Invalid::new(
                    "body",
                    format!("must be left out, because a {status} has no body"),
                ));
            }
        }
        if self.wait_seconds.is_some_and(|seconds| !(1..=response::MAX_WAIT_SECONDS).contains(&seconds)) {
            let message = format!("must be between 1 and {} (an hour)", response::MAX_WAIT_SECONDS);
            return Err(Invalid::new("waitSeconds", message));
        }
        check_count("headers", self.headers.len(), MAX_HEADERS)?;
        for (name, value) in &self.headers {
            self.check_header(name, value)
                .map_err(|message| Invalid::new(format!("headers.{name}"), message))?;
        }
        body::check_for("body", self.body.as_ref(), self.content_type().as_deref())
    }

    fn texts(&self) -> LabelledTexts<'_> {
        vec![("Status", self.status.as_ref())]
    }

    fn grants(&self) -> Vec<RequiredGrant<'_>> {
        Vec::new()
    }

    fn extra_paths(&self) -> Vec<Path> {
        self.headers.values().flat_map(Text::paths).cloned().chain(body::paths(self.body.as_ref())).collect()
    }

    fn extra_rendered(&self, scope: &Scope<'_>) -> Vec<(&'static str, String)> {
        let headers = self.render_headers(scope).unwrap_or_default();
        let headers = Vec::from_iter(headers.iter().map(|(name, value)| format!("{name}: {value}")));
        let body = body::preview_as(self.body.as_ref(), self.content_type().as_deref(), scope);
        vec![("Headers", headers.join("\n")), ("Body", body)]
    }
}

fn parse_status(text: &str) -> Result<u16, String> {
    let status = text.trim().parse().ok().filter(|status| STATUSES.contains(status));
    status.ok_or_else(|| format!("`{}` is not a status between 200 and 599", clip(text.trim(), 40)))
}

fn check_size(bytes: usize) -> Result<(), String> {
    let limit = response::MAX_BODY_BYTES;
    if bytes > limit { Err(format!("the rendered body is over {} MB", limit >> 20)) } else { Ok(()) }
}

/// The type of a body that is this text, when no header names one. `None` stands for JSON.
pub fn type_of_text(typed: &str) -> Option<&'static str> {
    Text::as_whole_value(typed).is_none().then_some(PLAIN_TEXT)
}

impl RespondStep {
    /// How long the step asks a caller to wait, if it says.
    pub fn wait(&self) -> Option<Duration> {
        self.wait_seconds.map(|seconds| Duration::from_secs(seconds.into()))
    }

    fn check_header(&self, name: &str, value: &Text) -> Result<(), String> {
        if name.is_empty() || !is_ascii_word(name, "-_") {
            return Err("a header's name is letters, digits, `-` and `_`".to_owned());
        }
        response::check_header(name)?;
        if self.headers.keys().filter(|other| other.eq_ignore_ascii_case(name)).count() > 1 {
            return Err("is given twice".to_owned());
        }
        let typed = value.to_string();
        if typed.trim().contains(char::is_control) {
            return Err("must be one line".to_owned());
        }
        match name.eq_ignore_ascii_case("content-type") {
            true if value.paths().next().is_some() => Err("cannot hold a placeholder".to_owned()),
            true => response::check_content_type(&typed),
            false => Ok(()),
        }
    }

    /// `None` stands for JSON.
    fn content_type(&self) -> Option<String> {
        let chosen = body::content_type(&self.headers).map(|chosen| chosen.to_string().trim().to_owned());
        chosen.or_else(|| type_of_text(self.body.as_ref()?.as_str()?).map(str::to_owned))
    }

    pub fn render_status(&self, scope: &Scope<'_>) -> Result<u16, String> {
        let Some(status) = &self.status else { return Ok(200) };
        parse_status(&status.render(scope, Escaping::Header).map_err(|error| error.to_string())?)
    }

    fn render_headers(&self, scope: &Scope<'_>) -> Result<Vec<(String, String)>, String> {
        let mut headers = Vec::new();
        for (name, value) in &self.headers {
            let is_in_url =
                name.eq_ignore_ascii_case("location") && !value.literal_prefix().trim().is_empty();
            let rendered = value.render(scope, if is_in_url { Escaping::Url } else { Escaping::Header });
            headers.push((name.clone(), rendered.map_err(|error| error.to_string())?.trim().to_owned()));
        }
        if headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_HEADER_BYTES {
            return Err(format!("the rendered headers are over {} KB", MAX_HEADER_BYTES / 1024));
        }
        Ok(headers)
    }

    pub fn render(&self, scope: &Scope<'_>) -> Result<Response, String> {
        let (status, mut headers) = (self.render_status(scope)?, self.render_headers(scope)?);
        let mut bytes = Vec::new();
        if let Some(body) = self.body.as_ref().filter(|_| response::takes_body(status)) {
            let rendered = RenderedBody::of(body, self.content_type().as_deref(), scope)?;
            check_size(rendered.bytes.len())?;
            headers.retain(|(name, _)| !name.eq_ignore_ascii_case("content-type"));
            headers.push(("Content-Type".to_owned(), rendered.content_type));
            bytes = rendered.bytes;
        }
        Ok(Response { head: ResponseHead { status, headers }, body: bytes })
    }

    /// The reply to a Slack command, or `None` if it has nothing to say.
    pub fn render_for_slack(&self, scope: &Scope<'_>) -> Result<Option<Value>, String> {
        let mut body = self.body.clone().unwrap_or_default();
        fill_for_slack(&mut body, scope, &mut 0)?;
        Ok(slack_reply::message(body, self.in_channel))
    }
}

fn fill_for_slack(value: &mut Value, scope: &Scope<'_>, bytes: &mut usize) -> Result<(), String> {
    match value {
        Value::String(typed) => {
            let filled = match Text::as_whole_value(typed) {
                Some(whole) => whole.render_json(scope).map(escape_for_slack),
                None => typed.parse::<Text>()?.render(scope, Escaping::Slack).map(Value::String),
            };
            *value = filled.map_err(|error| error.to_string())?;
            *bytes += value.to_string().len();
            check_size(*bytes)
        }
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill_for_slack(item, scope, bytes)),
        Value::Object(members) => {
            members.values_mut().try_for_each(|member| fill_for_slack(member, scope, bytes))
        }
        _ => Ok(()),
    }
}

fn escape_for_slack(value: Value) -> Value {
    let escape = |text| Escaping::Slack.escape(text);
    match value {
        Value::String(text) => escape(text).into(),
        Value::Array(items) => items.into_iter().map(escape_for_slack).collect(),
        Value::Object(members) => Value::Object(
            members.into_iter().map(|(name, member)| (escape(name), escape_for_slack(member))).collect(),
        ),
        other => other,
    }
}
