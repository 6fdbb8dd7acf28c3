//! The demo's company. `company.json` lists the API calls that make it, in order. `${name/member}` in a call
//! stands for a member of the answer to the earlier call of that name.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, ensure};
use reqwest::{Client, Method};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::app::App;
use crate::cli::send::request::{WebhookRequest, WebhookResponse};
use crate::clients::http;
use crate::domain::ids::UserId;
use crate::domain::secret::Secret;
use crate::domain::signature::Scheme;
use crate::engine::Engine;
use crate::manage::tokens::{self, NewToken};
use crate::manage::users::{self, NewUser};
use crate::manage::{Caller, access};

pub(super) const ADMIN: &str = "admin@example.com";

/// One call to the JSON API, as `company.json` lists it.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ApiRequest {
    /// The name under which later calls can read the response.
    name: Option<String>,
    /// The user who makes the call. The default is the admin.
    by: Option<String>,
    /// The method and the path.
    call: String,
    body: Option<Value>,
}

impl ApiRequest {
    pub(super) fn new(by: &str, call: &str, body: Value) -> Self {
        Self { name: None, by: Some(by.to_owned()), call: call.to_owned(), body: Some(body) }
    }
}

/// The demo's sample company, and the HTTP client that fills it.
pub(super) struct DemoCompany {
    pub engine: Arc<Engine>,
    client: Client,
    /// The address that the server listens on. Its public URL may lead anywhere, so that is not used.
    origin: Url,
    answers: Value,
    tokens: HashMap<String, Secret>,
}

impl DemoCompany {
    pub(super) async fn create(app: &App, sink: SocketAddr) -> anyhow::Result<Self> {
        let mut address = app.address;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let password = hex::encode(rand::random::<[u8; 10]>());
        let admin = NewUser {
            email: ADMIN.parse().map_err(anyhow::Error::msg)?,
            password: Secret::new(&password),
            admin: true,
        };
        let admin = users::create(&Caller::operator(app.engine.clone()), admin).await?;
        let mut company = Self {
            engine: app.engine.clone(),
            client: http::builder().build()?,
            origin: format!("http://{address}").parse()?,
            answers: json!({ "admin": admin, "password": password, "sink": format!("http://{sink}") }),
            tokens: HashMap::new(),
        };
        for request in serde_json::from_str::<Vec<ApiRequest>>(include_str!("company.json"))? {
            company.call_api(request).await?;
        }
        Ok(company)
    }

    pub(super) fn saved_value(&self, path: &str) -> anyhow::Result<&str> {
        let found = self.answers.pointer(&format!("/{path}")).and_then(Value::as_str);
        found.with_context(|| format!("no earlier answer holds {path}"))
    }

    fn fill(&self, text: &str) -> anyhow::Result<String> {
        let mut pieces = text.split("${");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (path, rest) = piece.split_once('}').context("a ${ is never closed")?;
            filled.extend([self.saved_value(path)?, rest]);
        }
        Ok(filled)
    }

    fn user(&self, name: &str) -> anyhow::Result<UserId> {
        self.saved_value(&format!("{name}/id"))?.parse().map_err(anyhow::Error::msg)
    }

    pub(super) async fn token(&mut self, user: &str) -> anyhow::Result<Secret> {
        if let Some(token) = self.tokens.get(user) {
            return Ok(token.clone());
        }
        let caller = Caller::new(self.engine.clone(), Some(self.user(user)?));
        let issued = tokens::create(&caller, NewToken { name: "demo".to_owned() }).await?;
        let token = issued.secret.context("a new token came without its secret")?;
        self.tokens.insert(user.to_owned(), token.clone());
        Ok(token)
    }

    pub(super) async fn sign_in_link(&self) -> anyhow::Result<String> {
        Ok(access::sign_in_link(&Caller::operator(self.engine.clone()), self.user("admin")?).await?)
    }

    pub(super) async fn call_api(
        &mut self,
        ApiRequest { name, by, call, body }: ApiRequest,
    ) -> anyhow::Result<Value> {
        let token = self.token(by.as_deref().unwrap_or("admin")).await?;
        let (method, path) = call.split_once(' ').context("a call is a method and a path")?;
        let mut request =
            self.client.request(method.parse::<Method>()?, self.origin.join(&self.fill(path)?)?);
        if let Some(body) = body {
            request = request.header("content-type", "application/json").body(self.fill(&body.to_string())?);
        }
        let response = request.bearer_auth(token.expose()).send().await?;
        let (status, answer) = (response.status(), response.json::<Value>().await?);
        ensure!(status.is_success(), "{call} was refused: {answer}");
        if let Some(name) = name {
            self.answers[name] = answer.clone();
        }
        Ok(answer)
    }

    /// Posts to the endpoint of that name, signed with its own secret unless another is given.
    pub(super) async fn deliver(
        &self,
        endpoint: &str,
        scheme: &Scheme,
        secret: Option<Secret>,
        call: WebhookRequest,
    ) -> anyhow::Result<WebhookResponse> {
        let url: Url = self.saved_value(&format!("{endpoint}/webhookUrl"))?.parse()?;
        let stored_secret = || {
            self.saved_value(&format!("{endpoint}-signing/secret"))
                .or_else(|_| self.saved_value(&format!("{endpoint}/secret")))
        };
        let secret = secret.map_or_else(|| stored_secret().map(Secret::new), Ok)?;
        let proof = scheme.sign(&secret, url.as_str(), &call.body, self.engine.app_state.clock.now())?;
        call.with_all(proof.headers).post(&self.client, self.origin.join(url.path())?).await
    }
}
