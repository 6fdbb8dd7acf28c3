//! Connecting the mailboxes that automations read, and granting them to teams.

use serde_json::Map;

use super::integrations::SECURITIES;
use crate::domain::mail::account::MailProvider;
use crate::domain::text::clip;
use crate::manage::automations;
use crate::manage::integrations::ConnectionTest;
use crate::manage::mailboxes::{self, CALLBACK, MailboxView};
use crate::pages::prelude::*;

const LIST: &str = "/mailboxes";
const ADDRESSES: [(&str, &str); 3] =
    [("authorizeUrl", "Sign-in address"), ("tokenUrl", "Token address"), ("apiUrl", "API address")];

pub fn routes() -> Vec<Route> {
    vec![
        get(LIST, async |req: PageRequest| render_list(&req, None).await),
        get("/mailboxes/new", new),
        post("/mailboxes/new", async |req: PageRequest| submit(&req, None).await),
        get(CALLBACK, signed_in),
        get("/mailboxes/{id}", edit),
        post("/mailboxes/{id}", async |req: PageRequest| submit(&req, Some(find(&req).await?)).await),
        get("/mailboxes/{id}/sign-in", sign_in),
        post("/mailboxes/{id}/test", test),
        post("/mailboxes/{id}/delete", delete),
    ]
}

#[derive(Template)]
#[template(path = "admin/mailboxes.html")]
struct MailboxListPage {
    shell: Shell,
    mailboxes: Vec<MailboxView>,
    teams: Vec<(TeamId, String)>,
    tested: Option<(MailboxId, ConnectionTest)>,
}

impl MailboxListPage {
    fn team_names(&self, mailbox: &MailboxView) -> String {
        let granted = self.teams.iter().filter(|(id, _)| mailbox.team_ids.contains(id));
        let names: Vec<&str> = granted.map(|(_, name)| name.as_str()).collect();
        if names.is_empty() { "Granted to no team".to_owned() } else { names.join(", ") }
    }

    fn trial_of(&self, mailbox: &MailboxView) -> Option<&ConnectionTest> {
        self.tested.as_ref().filter(|(id, _)| *id == mailbox.id).map(|(_, trial)| trial)
    }
}

fn location(mailbox: &MailboxView) -> String {
    let member = |name: &str| mailbox.account.get(name).map(plain).unwrap_or_default();
    match mailbox.provider {
        MailProvider::Imap => format!("{} of {} at {}", member("folder"), member("username"), member("host")),
        MailProvider::Gmail => "Gmail".to_owned(),
        MailProvider::Outlook => format!("{} in Outlook", member("folder")),
    }
}

fn stall(mailbox: &MailboxView) -> Option<&String> {
    mailbox.automations.iter().find_map(|reader| reader.stall.as_ref()).filter(|_| mailbox.connected)
}

#[derive(Template)]
#[template(path = "admin/mailbox.html")]
struct MailboxFormPage {
    shell: Shell,
    saved: Option<MailboxView>,
    provider: MailProvider,
    form: Form,
    teams: Vec<(TeamId, String)>,
    redirect_uri: String,
}

impl MailboxFormPage {
    async fn load(req: &PageRequest, saved: Option<MailboxView>, form: Form) -> Result<Self> {
        Ok(Self {
            provider: provider(saved.as_ref(), &form)?,
            teams: automations::owners(&req.caller).await?.teams,
            redirect_uri: req.engine.app_state.url(CALLBACK),
            shell: req.shell(Section::Mailboxes),
            saved,
            form,
        })
    }

    fn action(&self) -> String {
        format!("{LIST}/{}", self.saved.as_ref().map_or("new", |saved| saved.id.as_str()))
    }

    fn is_granted(&self, team: &TeamId) -> bool {
        self.form.all("teamIds").contains(&team.as_str())
    }

    fn has_addresses(&self) -> bool {
        ADDRESSES.iter().any(|(name, _)| !self.form.text(name).is_empty())
    }

    fn secret_label(&self) -> &'static str {
        if self.provider == MailProvider::Imap { "Password" } else { "Client secret" }
    }

    /// The help and the placeholder of the secret's field.
    fn secret_notes(&self) -> (&'static str, &'static str) {
        match self.saved {
            Some(_) => ("Leave empty to keep the stored one.", "Stored"),
            None => ("Stored sealed, and never shown again.", ""),
        }
    }
}

fn provider(saved: Option<&MailboxView>, form: &Form) -> Result<MailProvider> {
    Ok(saved.map(|saved| saved.provider).or(form.optional("provider")?).unwrap_or(MailProvider::Imap))
}

async fn find(req: &PageRequest) -> Result<MailboxView> {
    let mailbox = mailboxes::get(&req.caller, req.id()?).await?;
    req.actor.require_admin().map(|()| mailbox)
}

async fn render_list(req: &PageRequest, tested: Option<(MailboxId, ConnectionTest)>) -> Reply {
    req.actor.require_admin()?;
    let view = MailboxListPage {
        mailboxes: mailboxes::list(&req.caller, PageOptions::WHOLE).await?.items,
        teams: automations::owners(&req.caller).await?.teams,
        shell: req.shell(Section::Mailboxes),
        tested,
    };
    in_place::with_form(req, &Form::default(), view)
}

async fn new(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    // Only the provider is taken from the address, so that no link can fill in where a secret is sent.
    let form = Form::from_iter([("provider", req.form.text("provider")), ("security", "tls")]);
    page(MailboxFormPage::load(&req, None, form).await?)
}

async fn edit(req: PageRequest) -> Reply {
    let saved = find(&req).await?;
    let mut form: Form = saved.account.iter().map(|(name, value)| (name, plain(value))).collect();
    form.append("name", &saved.name);
    saved.team_ids.iter().for_each(|team| form.append("teamIds", team.as_str()));
    page(MailboxFormPage::load(&req, Some(saved), form).await?)
}

fn members(provider: MailProvider, form: &Form) -> Result<Map<String, Value>> {
    let (fields, addresses): (&[&str], &[_]) = match provider {
        MailProvider::Imap => (&["host", "security", "username", "folder"], &[]),
        MailProvider::Gmail => (&["clientId"], &ADDRESSES),
        MailProvider::Outlook => (&["clientId", "tenant", "folder"], &ADDRESSES),
    };
    let names = fields.iter().chain(&["name", "secret"]).chain(addresses.iter().map(|(name, _)| name));
    let mut members: Map<String, Value> =
        names.map(|name| ((*name).to_owned(), json!(form.text(name)))).collect();
    members.insert("port".to_owned(), json!(form.whole_number::<u16>("port")?));
    members.insert("provider".to_owned(), json!(provider));
    members.insert("teamIds".to_owned(), json!(form.list("teamIds")));
    Ok(members)
}

async fn submit(req: &PageRequest, saved: Option<MailboxView>) -> Reply {
    req.actor.require_admin()?;
    let save = async {
        let members = members(provider(saved.as_ref(), &req.form)?, &req.form)?;
        match &saved {
            Some(saved) => mailboxes::update(&req.caller, saved.id.clone(), members).await,
            None => mailboxes::create(&req.caller, members).await,
        }
    };
    match save.await {
        Ok(MailboxView { name, connected: false, .. }) => {
            req.done(LIST, format!("Saved {name}. Now sign in to it."))
        }
        Ok(MailboxView { name, .. }) => {
            req.done(LIST, format!("Saved {name}. Test it to see that it works."))
        }
        Err(problem) => refused(MailboxFormPage::load(req, saved, req.refusal(problem)?).await?),
    }
}

async fn test(req: PageRequest) -> Reply {
    let trial = mailboxes::test(&req.caller, req.id()?).await?;
    render_list(&req, Some((req.id()?, trial))).await
}

/// A link and not a form, since the content security policy lets no form end up on another site.
async fn sign_in(req: PageRequest) -> Reply {
    req.redirect(mailboxes::consent_url(&req.caller, req.id()?).await?)
}

async fn signed_in(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    let code = req.form.secret("code").ok_or_else(|| {
        let said = clip(req.form.text("error"), 60);
        Code::InvalidRequest
            .because(format!("Access was not given ({said}). Sign in again from Mailboxes, and allow it."))
    })?;
    let id = mailboxes::finish_sign_in(&req.caller, req.form.text("state").to_owned(), code).await?;
    req.done(LIST, format!("Signed in to {}.", mailboxes::get(&req.caller, id).await?.name))
}

async fn delete(req: PageRequest) -> Reply {
    let mailbox = find(&req).await?;
    mailboxes::delete(&req.caller, mailbox.id).await?;
    req.done(LIST, format!("Removed {}, and deleted its credentials.", mailbox.name))
}
