//! `sluicegate send`: plays the sender, signing a body and posting it.

pub(super) mod request;
mod route;
pub(super) mod sample;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{IsTerminal, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, anyhow, bail, ensure};
use clap::{Args, ValueEnum};
use reqwest::header::HeaderValue;
use url::Url;

use self::request::WebhookRequest;
use self::route::ReceiverRoute;
use self::sample::WorkflowRun;
use crate::clients::http;
use crate::domain::events::{EndpointSpec, EndpointSpecFields, Format, Preset};
use crate::domain::http::parse_url;
use crate::domain::invalid::Invalid;
use crate::domain::payload::MAX_BODY_BYTES;
use crate::domain::repository::is_full_name;
use crate::domain::secret::Secret;
use crate::domain::signature::{Encoding, Scheme, SchemeName, URL_PARAMETER, header_name};
use crate::domain::time::{Clock, Timestamp};

const GITHUB_EVENT: &str = "X-GitHub-Event";

#[derive(Args)]
pub(super) struct SendFlags {
    /// The endpoint's URL
    #[arg(value_parser = web_address)]
    url: Url,
    /// The endpoint's secret, or for Ed25519 the private key
    #[arg(long, env = "SLUICEGATE_SECRET", hide_env_values = true, allow_hyphen_values = true)]
    secret: Option<String>,
    /// How to sign, such as github, slack or hmac-sha256 [default: what the URL's route expects]
    #[arg(long)]
    scheme: Option<SchemeName>,
    /// Sign as a known sender does, such as stripe or alertmanager
    #[arg(long)]
    preset: Option<Preset>,
    /// The header that carries the proof, for the hmac schemes, ed25519 and shared-secret-header
    #[arg(long, value_name = "NAME")]
    signature_header: Option<String>,
    /// Text in front of the signature, for the hmac schemes and ed25519
    #[arg(long, value_name = "TEXT")]
    signature_prefix: Option<String>,
    /// hex or base64, for the hmac schemes and ed25519
    #[arg(long, value_name = "ENCODING")]
    signature_encoding: Option<Encoding>,
    /// The body [default: standard input]
    #[arg(long, short, group = "body", value_name = "TEXT")]
    data: Option<String>,
    /// Read the body from a file, or from standard input if it is -
    #[arg(long, short, group = "body", value_name = "PATH")]
    file: Option<PathBuf>,
    /// Send a built-in body, with new ids each time
    #[arg(long, group = "body", ignore_case = true)]
    sample: Option<SampleBody>,
    /// The repository that the ci-failure sample is about
    #[arg(long, value_name = "OWNER/NAME")]
    repository: Option<String>,
    /// The branch that the ci-failure sample is about [default: main]
    #[arg(long)]
    branch: Option<String>,
    /// The event's name, for senders that put it in a header
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// Another header; it replaces one of the same name. May be repeated
    #[arg(long, short = 'H', value_name = "NAME: VALUE", value_parser = header_line)]
    header: Vec<(String, String)>,
    /// Calls with the same key start one run. For GitHub's scheme this is the delivery id
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum SampleBody {
    /// A failed GitHub workflow run, or with --preset gitlab a failed pipeline
    CiFailure,
    /// The preset's own event, or a plain one
    Event,
}

fn web_address(typed: &str) -> Result<Url, &'static str> {
    parse_url(typed).ok_or("it must start with http:// or https:// and a host")
}

fn header_line(typed: &str) -> Result<(String, String), String> {
    let (name, value) = typed.split_once(':').ok_or("write it as 'Name: value'")?;
    HeaderValue::try_from(value.trim()).map_err(|_| "its value must be one line of text")?;
    Ok((header_name(name)?, value.trim().to_owned()))
}

/// Rewords a validation error, which names an API field, in terms of the command-line flag.
fn flag_error(Invalid { field, message, .. }: Invalid) -> anyhow::Error {
    if field == "body" {
        return anyhow!("the body {message}");
    }
    let dashed = |c: char| c.is_ascii_uppercase().then_some('-').into_iter().chain([c.to_ascii_lowercase()]);
    anyhow!("--{} {message}", field.chars().flat_map(dashed).collect::<String>())
}

fn read_body(source: impl Read) -> anyhow::Result<Vec<u8>> {
    let mut body = Vec::new();
    source.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut body)?;
    ensure!(body.len() <= MAX_BODY_BYTES, "it is over {} MB, which no endpoint takes", MAX_BODY_BYTES >> 20);
    Ok(body)
}

impl SendFlags {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        // The flags are checked before waiting on standard input, and the time is read after it.
        let (spec, secret) = (self.spec()?, self.secret()?);
        let (url, call) = self.signed(&spec, secret, self.given_body()?, Clock::system().now())?;
        let posted = call.post(&http::builder().build()?, url).await;
        let answer = posted
            .with_context(|| format!("could not post to {}", self.url.origin().ascii_serialization()))?;
        writeln!(std::io::stdout(), "{answer}")?;
        ensure!(answer.status.is_success(), "the call was refused with {}", answer.status);
        Ok(())
    }

    fn has_secret_in_url(&self) -> bool {
        ReceiverRoute::of(&self.url) == Some(ReceiverRoute::Events)
            && self.url.query_pairs().any(|(name, _)| name == URL_PARAMETER)
    }

    /// Only a URL that is itself a credential may be called without a secret.
    fn secret(&self) -> anyhow::Result<Option<Secret>> {
        let secret = self.secret.as_deref().map(str::trim).filter(|secret| !secret.is_empty());
        let optional =
            ReceiverRoute::of(&self.url) == Some(ReceiverRoute::TemplateWebhook) || self.has_secret_in_url();
        ensure!(secret.is_some() || optional, "give the endpoint's secret in --secret or SLUICEGATE_SECRET");
        Ok(secret.map(Secret::new))
    }

    fn spec(&self) -> anyhow::Result<EndpointSpec> {
        let mut fields = EndpointSpecFields {
            preset: self.preset,
            scheme: self.scheme,
            signature_header: self.signature_header.clone(),
            signature_prefix: self.signature_prefix.clone(),
            signature_encoding: self.signature_encoding,
            ..EndpointSpecFields::default()
        };
        if self.preset.is_none() && self.scheme.is_none() {
            let route = ReceiverRoute::of(&self.url).context(
                "the URL's path is not one of Sluicegate's receivers; check it, or give --scheme or --preset",
            )?;
            let scheme = match self.has_secret_in_url() && self.secret.is_none() {
                true => Scheme::UrlSecret,
                false => route.scheme(self.event.is_some() || self.sample == Some(SampleBody::CiFailure)),
            };
            fields.scheme = Some(scheme.name());
            if let Scheme::Hmac { header, prefix, .. } = scheme {
                fields.signature_header.get_or_insert(header);
                fields.signature_prefix.get_or_insert(prefix);
            }
        }
        EndpointSpec::build(fields).map_err(flag_error)
    }

    /// Reads the body. It returns `None` if none was given or a sample was asked for.
    fn given_body(&self) -> anyhow::Result<Option<Vec<u8>>> {
        let piped = || read_body(std::io::stdin()).context("could not read the body from standard input");
        Ok(match (&self.data, &self.file) {
            (Some(data), _) if data.starts_with('@') => {
                bail!("--data is the body itself; give a path in --file")
            }
            (Some(data), _) => Some(data.clone().into_bytes()),
            (_, Some(path)) if path.as_os_str() == "-" => Some(piped()?),
            (_, Some(path)) => {
                let read = File::open(path).map_err(anyhow::Error::from).and_then(read_body);
                Some(read.with_context(|| format!("could not read {}", path.display()))?)
            }
            _ if self.sample.is_some() || std::io::stdin().is_terminal() => None,
            _ => Some(piped()?).filter(|body| !body.is_empty()),
        })
    }

    /// The call with its proof, and the URL to post it to.
    fn signed(
        &self,
        spec: &EndpointSpec,
        secret: Option<Secret>,
        given: Option<Vec<u8>>,
        now: Timestamp,
    ) -> anyhow::Result<(Url, WebhookRequest)> {
        let (mut url, mut call) = (self.url.clone(), self.unsigned(spec, given, now)?);
        // A fragment is not sent, so it is not signed.
        url.set_fragment(None);
        if let Some(secret) = secret {
            let proof = spec.scheme.sign(&secret, url.as_str(), &call.body, now).map_err(flag_error)?;
            url = proof.url.parse()?;
            call = WebhookRequest { body: proof.body, ..call }.with_all(proof.headers);
        }
        Ok((url, call.with_all(self.header.clone())))
    }

    fn unsigned(
        &self,
        spec: &EndpointSpec,
        given: Option<Vec<u8>>,
        now: Timestamp,
    ) -> anyhow::Result<WebhookRequest> {
        let describes_run = self.repository.is_some() || self.branch.is_some();
        ensure!(
            !describes_run || self.sample == Some(SampleBody::CiFailure),
            "--repository and --branch are only for --sample ci-failure"
        );
        let mut call = match (given, self.sample.or(self.preset.map(|_| SampleBody::Event))) {
            (Some(body), _) if spec.format == Format::CloudEvents && !self.names_attributes() => {
                let mode = if body.trim_ascii_start().starts_with(b"[") { "-batch" } else { "" };
                WebhookRequest::of(body).with("Content-Type", format!("application/cloudevents{mode}+json"))
            }
            (Some(body), _) => WebhookRequest::of(body),
            (None, Some(SampleBody::CiFailure)) => self.ci_failure(now)?,
            (None, Some(SampleBody::Event)) => {
                let (headers, body) = spec.sample(now);
                WebhookRequest::of(body).with_all(headers)
            }
            (None, None) => bail!("there is no body; give --data, --file or --sample, or pipe one in"),
        };
        if let Some(event) = &self.event {
            let header = event_header(spec).context(
                "--event is for senders that name the event in a header; this one names it in the body",
            )?;
            call = call.with(&header, event.trim());
        }
        let key = self.idempotency_key.as_deref().map(str::trim);
        let is_gitlabs = self.header.iter().any(|(name, _)| name.eq_ignore_ascii_case("x-gitlab-event"));
        if spec.scheme == Scheme::Github
            && !is_gitlabs
            && ReceiverRoute::of(&self.url) != Some(ReceiverRoute::Events)
        {
            let mut headers = call.headers.iter().chain(&self.header);
            let is_named = headers.any(|(name, _)| name.to_ascii_lowercase().ends_with("-event"));
            ensure!(is_named, "a GitHub delivery needs its event's name, such as --event workflow_run");
            return Ok(call.with("X-GitHub-Delivery", key.map_or_else(sample::delivery_id, str::to_owned)));
        }
        Ok(call.with_all(key.map(|key| ("Idempotency-Key".to_owned(), key.to_owned()))))
    }

    /// Whether a CloudEvent's attributes are given as headers, for binary mode.
    fn names_attributes(&self) -> bool {
        self.header.iter().any(|(name, _)| name.to_ascii_lowercase().starts_with("ce-"))
    }

    fn ci_failure(&self, now: Timestamp) -> anyhow::Result<WebhookRequest> {
        let repository = self.repository.as_deref().map(str::trim).filter(|name| is_full_name(name));
        let repository =
            repository.context("--sample ci-failure needs --repository, written as owner/name")?;
        let branch = self.branch.as_deref().map_or("main", str::trim);
        ensure!(!branch.is_empty(), "--branch is blank");
        let run = WorkflowRun::failed(repository, branch);
        Ok(if self.preset == Some(Preset::Gitlab) { run.pipeline_call(now) } else { run.call(now) })
    }
}

fn event_header(spec: &EndpointSpec) -> Option<String> {
    if spec.scheme == Scheme::Github {
        return Some(GITHUB_EVENT.to_owned());
    }
    spec.type_pointer.first_header().map(str::to_owned)
}
