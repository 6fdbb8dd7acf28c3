//! `sluicegate demo`: a throw-away instance that fills itself through its own API and receivers.

mod agent;
mod company;
mod history;
mod pull_requests;
mod scenes;
mod stub_server;

use std::path::Path;
use std::time::Duration;

use anyhow::Context;

use self::company::{ADMIN, DemoCompany};
use super::ServerFlags;
use super::serve::stop_signal;
use crate::app::{App, Config, Storage};
use crate::domain::text::{is_ascii_word, shell_quoted};
use crate::domain::time::Clock;

/// How far back the demo's history reaches. It is less than the delivery log keeps, so no delivery has expired.
const HISTORY: Duration = Duration::from_hours(6 * 24);
const SET_UP_AHEAD: Duration = Duration::from_hours(2);

pub(super) async fn demo(flags: ServerFlags) -> anyhow::Result<()> {
    let stopped = stop_signal()?;
    let directory = tempfile::Builder::new().prefix("sluicegate-demo-").tempdir();
    let directory = directory.context("could not make a temporary directory")?;
    let app = App::start(Config {
        storage: Storage { data_dir: directory.path().to_owned(), database_url: None, master_key: None },
        listen: flags.listen.unwrap_or_else(|| "127.0.0.1:8080".to_owned()),
        public_url: flags.public_url,
        clock: Clock::behind(HISTORY + SET_UP_AHEAD),
    })
    .await?;
    let shown = tokio::select! {
        failed = show(&app) => failed,
        () = stopped => Ok(()),
    };
    app.stop().await;
    shown
}

/// Fills the instance and serves the stub services. It returns only if it fails.
async fn show(app: &App) -> anyhow::Result<()> {
    println!("Filling a throw-away instance with six days of deliveries…");
    let (sink, serving) =
        stub_server::start().context("could not start the server that the demo's steps call")?;
    let fill = async {
        let mut company = DemoCompany::create(app, sink).await?;
        let posted = history::play(&mut company, HISTORY + SET_UP_AHEAD).await?;
        pull_requests::record(&mut company).await?;
        agent::start(&mut company).await?;
        println!("Posted {posted} deliveries.\n");
        print_instructions(&mut company).await
    };
    tokio::try_join!(fill, async { Ok(serving.await?) }).map(drop)
}

async fn print_instructions(company: &mut DemoCompany) -> anyhow::Result<()> {
    let token = company.token("admin").await?;
    println!(
        "Sign in (the link works once):

  {link}

  Email:     {ADMIN}
  Password:  {password}
  API token: {token}

The password also signs in payments-lead@example.com and web-developer@example.com, who see less.

Send a failed CI run, then another to meet the cooldown:

  {program} send {url} --secret {secret} --sample ci-failure --repository {repository}

Ctrl-C stops the demo and deletes its data.",
        link = company.sign_in_link().await?,
        password = company.saved_value("password")?,
        token = token.expose(),
        program = program(),
        url = shell_word(company.saved_value("storefront/webhookUrl")?),
        secret = company.saved_value("storefront/secret")?,
        repository = scenes::full_name("storefront"),
    );
    Ok(())
}

/// Returns a shell word that runs this binary from any directory.
fn program() -> String {
    let on_path = std::env::args_os().next().is_some_and(|name| Path::new(&name) == Path::new("sluicegate"));
    let path = std::env::current_exe().ok().filter(|_| !on_path);
    path.map_or_else(|| "sluicegate".to_owned(), |path| shell_word(&path.to_string_lossy()))
}

fn shell_word(text: &str) -> String {
    if is_ascii_word(text, "/:._-") { text.to_owned() } else { shell_quoted(text) }
}
