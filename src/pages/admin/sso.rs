//! Setting up single sign-on.

use crate::domain::sso::roles::{GroupRule, SsoRole};
use crate::manage::sso::{self, ProviderDraft, ProviderView, identities};
use crate::manage::users;
use crate::pages::prelude::*;

const PATH: &str = "/admin/single-sign-on";

#[derive(Template)]
#[template(path = "admin/sso.html")]
struct SsoProviderPage {
    shell: Shell,
    saved: Option<ProviderView>,
    redirect_uri: String,
    form: Form,
    rows: Vec<GroupRuleRow>,
    /// The roles that a group can give, as a select's options.
    roles: Vec<(String, String)>,
}

#[derive(Default)]
struct GroupRuleRow {
    group: String,
    role: String,
    /// Whether the row has just been added, and so takes the focus.
    is_fresh: bool,
}

impl SsoProviderPage {
    async fn load(req: &PageRequest, form: Form, rows: Vec<GroupRuleRow>) -> Result<Self> {
        let mut roles = Vec::new();
        for team in super::teams_by_name(req).await? {
            for (rank, word) in [(SsoRole::Member, "Member"), (SsoRole::Lead, "Lead")] {
                roles.push((format!("{rank} {}", team.id), format!("{word} of {}", team.name)));
            }
        }
        roles.push((SsoRole::Admin.to_string(), "Admin".to_owned()));
        Ok(Self {
            saved: sso::get(&req.caller).await?,
            shell: req.shell(Section::Users),
            redirect_uri: req.engine.app_state.url(sso::CALLBACK),
            form,
            rows: if rows.is_empty() { vec![GroupRuleRow::default()] } else { rows },
            roles,
        })
    }

    fn secret_placeholder(&self) -> &'static str {
        let is_stored = self.saved.as_ref().is_some_and(|saved| saved.has_secret);
        if is_stored { "Stored. Type to replace it." } else { "" }
    }
}

impl GroupRuleRow {
    fn of(rule: GroupRule) -> Self {
        let role = rule.team_id.map_or(rule.role.to_string(), |team| format!("{} {team}", rule.role));
        Self { group: rule.group, role, is_fresh: false }
    }

    fn typed(form: &Form) -> Vec<Self> {
        // One more than may be saved, so that too many are refused and not dropped.
        let pairs = form.all("group").into_iter().zip(form.all("role")).take(sso::MAX_RULES + 1);
        pairs.map(|(group, role)| Self { group: group.into(), role: role.into(), is_fresh: false }).collect()
    }

    fn rule(&self) -> Result<GroupRule> {
        let unknown = |_: String| Code::InvalidRequest.at("rules", "choose what each group gives");
        let (role, team) =
            self.role.split_once(' ').map_or((&*self.role, None), |(role, team)| (role, Some(team)));
        Ok(GroupRule {
            group: self.group.clone(),
            role: role.parse().map_err(unknown)?,
            team_id: team.map(str::parse).transpose().map_err(unknown)?,
        })
    }
}

pub async fn show(req: PageRequest) -> Reply {
    let (form, rows) = match sso::get(&req.caller).await? {
        Some(ProviderView { name, issuer, client_id, scopes, groups_claim, rules, .. }) => {
            let names = ["name", "issuer", "clientId", "scopes", "groupsClaim"];
            let fields = names.into_iter().zip([name, issuer, client_id, scopes, groups_claim]);
            (Form::from_iter(fields), rules.into_iter().map(GroupRuleRow::of).collect())
        }
        None => {
            let fields = [("scopes", sso::DEFAULT_SCOPES), ("groupsClaim", sso::DEFAULT_GROUPS_CLAIM)];
            (Form::from_iter(fields), Vec::new())
        }
    };
    page(SsoProviderPage::load(&req, form, rows).await?)
}

pub async fn submit(req: PageRequest) -> Reply {
    req.actor.require_admin()?;
    let (form, mut rows) = (&req.form, GroupRuleRow::typed(&req.form));
    if let Some(removed) = form.whole_number::<usize>("remove")?.filter(|index| *index < rows.len()) {
        rows.remove(removed);
    } else if form.checked("add") {
        rows.push(GroupRuleRow { is_fresh: true, ..GroupRuleRow::default() });
    } else if !form.is_redraw() {
        return save(&req, rows).await;
    }
    page(SsoProviderPage::load(&req, form.clone(), rows).await?)
}

async fn save(req: &PageRequest, rows: Vec<GroupRuleRow>) -> Reply {
    let (form, text) = (&req.form, |name: &str| req.form.text(name).to_owned());
    let saved = async {
        let filled = rows.iter().filter(|row| !row.group.trim().is_empty());
        let draft = ProviderDraft {
            name: text("name"),
            issuer: text("issuer"),
            client_id: text("clientId"),
            client_secret: form.secret("clientSecret"),
            scopes: Some(text("scopes")),
            groups_claim: Some(text("groupsClaim")),
            rules: filled.map(GroupRuleRow::rule).collect::<Result<_, _>>()?,
        };
        sso::put(&req.caller, draft).await
    };
    match saved.await {
        Ok(saved) => {
            let next = if req.caller.actor().await?.admin { PATH } else { "/account" };
            req.done(next, format!("Saved. People can sign in with {}.", saved.name))
        }
        Err(problem) => refused(SsoProviderPage::load(req, req.refusal(problem)?, rows).await?),
    }
}

pub async fn disconnect(req: PageRequest) -> Reply {
    sso::delete(&req.caller).await?;
    let is_admin = req.caller.actor().await?.admin;
    req.done(if is_admin { "/admin/users" } else { "/account" }, "Single sign-on is off.")
}

pub async fn unlink(req: PageRequest) -> Reply {
    let user = users::get(&req.caller, req.id()?).await?;
    identities::unlink(&req.caller, user.id.clone()).await?;
    req.done(format!("/admin/users/{}", user.id), format!("{} is unlinked, and signed out.", user.email))
}
