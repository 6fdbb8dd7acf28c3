//! A request to a model, measured once.

use serde_json::{Value, json};

use super::counts::InputSize;
use super::model_name::ModelName;
use super::output_limit::OutputLimit;
use super::survey::Survey;
use super::{Api, Unbounded, UsageReader, chat_completions, messages, responses};

#[derive(Debug)]
pub struct Request {
    pub(super) api: Api,
    pub(super) model_name: ModelName,
    pub(super) input: InputSize,
    pub(super) output: OutputLimit,
    body: Value,
}

impl Request {
    /// Takes a request from a caller who may be hostile, unless something in it has no bound on its cost.
    pub fn check(api: Api, mut body: Value) -> Result<Self, Unbounded> {
        if body["model"].as_str().is_none_or(str::is_empty) {
            return Err(Unbounded::malformed("model", "the name of a model"));
        }
        if !body["stream"].is_null() && !body["stream"].is_boolean() {
            return Err(Unbounded::malformed("stream", "true or false"));
        }
        OutputLimit::check(api, &body)?;
        match api {
            Api::Messages => messages::leave_out_returned_pdfs(&mut body),
            Api::ChatCompletions => chat_completions::drop_provider_fields(&mut body),
            Api::Responses => responses::drop_reasoning_ids(&mut body),
        }
        let (mut request, refusal) = Self::measure(api, body);
        request.output.add_heeded_spelling(&request.model_name);
        refusal.map_or(Ok(request), Err)
    }

    /// Takes a request that the server wrote. It may repeat whatever a provider put in an earlier answer.
    pub fn trusted(api: Api, body: Value) -> Self {
        Self::measure(api, body).0
    }

    fn measure(api: Api, body: Value) -> (Self, Option<Unbounded>) {
        let model_name = ModelName::new(body["model"].as_str().unwrap_or_default());
        let mut survey = Survey::new(model_name.clone());
        match api {
            Api::Messages => messages::survey(&mut survey, &body),
            Api::ChatCompletions => chat_completions::survey(&mut survey, &body),
            Api::Responses => responses::survey(&mut survey, &body),
        }
        let (input, refusal) = survey.finish();
        let output = OutputLimit::of(api, &model_name, &body);
        (Self { api, model_name, input, output, body }, refusal)
    }

    /// The name exactly as the provider gets it, which is the one that needs a price.
    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    pub fn is_streamed(&self) -> bool {
        self.body["stream"] == true
    }

    /// Whether the provider is asked for a last chunk with the usage, which the caller does not expect.
    pub fn adds_usage_chunk(&self) -> bool {
        self.api == Api::ChatCompletions
            && self.is_streamed()
            && self.body["stream_options"]["include_usage"] != true
    }

    /// The body as it was measured, with the caller's own limit.
    pub fn body(&self) -> &Value {
        &self.body
    }

    /// The body to send. The caller's own bytes are never sent, since the provider may read them differently:
    /// it may take the other of two members with one name, for example.
    pub fn limited_to(&self, output_limit: u64) -> Value {
        let mut body = self.body.as_object().cloned().unwrap_or_default();
        self.output.write(output_limit, &mut body);
        if self.adds_usage_chunk() {
            body.insert("stream_options".to_owned(), json!({ "include_usage": true }));
        }
        body.into()
    }

    /// A reader for the answer to this request.
    pub fn reader(&self) -> UsageReader {
        UsageReader::new(self)
    }
}
