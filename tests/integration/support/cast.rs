//! The standing cast, written in one transaction because hashing five passwords would dominate a test.

use std::sync::LazyLock;

use argon2::{Argon2, PasswordHasher};
use serde::{Deserialize, Serialize};
use sluicegate::domain::account::Role;
use sluicegate::domain::ids::{TeamId, TokenId, UserId};
use sluicegate::domain::secret::Secret;
use sluicegate::state::AppState;
use sluicegate::store::models::{Membership, Team, User};
use sluicegate::store::tokens::{Token, TokenKind};

use super::block_on;

/// Everyone's.
pub const PASSWORD: &str = "correct horse battery";

#[derive(Clone, Serialize, Deserialize)]
pub struct Person {
    pub id: String,
    pub email: String,
    pub token: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Cast {
    pub organization: String,
    /// Owns whatever the harness makes.
    pub team: String,
    /// Every repository the harness registers is shared with it.
    pub partner_team: String,
    pub other_team: String,
    /// In no team.
    pub admin: Person,
    pub lead: Person,
    pub member: Person,
    /// Leads the partner team.
    pub partner: Person,
    /// Leads the other team.
    pub outsider: Person,
}

impl Cast {
    pub fn seed(app_state: &AppState) -> Self {
        static HASH: LazyLock<String> =
            LazyLock::new(|| Argon2::default().hash_password(PASSWORD.as_bytes()).unwrap().to_string());
        let clock = app_state.clock.clone();
        let seeded = app_state.store.configure(move |conn, catalog| {
            let owning = catalog.teams.values().next().unwrap();
            let [partner, other] = ["Partners", "Others"].map(|name| {
                let team = Team { id: TeamId::new(clock.now()), name: name.into(), ..owning.clone() };
                team.save(conn).unwrap();
                team.id
            });
            let mut person = |name: &str, place: Option<(&TeamId, Role)>| {
                let (now, email, secret) =
                    (clock.now(), format!("{name}@example.com"), Secret::generate("sg_"));
                let user = User {
                    id: UserId::new(now),
                    email: email.parse().unwrap(),
                    password_hash: HASH.clone(),
                    admin: place.is_none(),
                    created_at: now,
                };
                user.save(conn).unwrap();
                if let Some((team, role)) = place {
                    Membership { team_id: team.clone(), user_id: user.id.clone(), role }.save(conn).unwrap();
                }
                let token = Token {
                    id: TokenId::new(now),
                    kind: TokenKind::Api,
                    user_id: Some(user.id.clone()),
                    name: "tests".into(),
                    hash: secret.hash(),
                    created_at: now,
                    expires_at: None,
                };
                token.insert(conn).unwrap();
                Person { id: user.id.to_string(), email, token: secret.expose().into() }
            };
            Ok(Self {
                admin: person("admin", None),
                lead: person("lead", Some((&owning.id, Role::Lead))),
                member: person("member", Some((&owning.id, Role::Member))),
                partner: person("partner", Some((&partner, Role::Lead))),
                outsider: person("outsider", Some((&other, Role::Lead))),
                organization: owning.organization_id.to_string(),
                team: owning.id.to_string(),
                partner_team: partner.to_string(),
                other_team: other.to_string(),
            })
        });
        block_on(seeded).unwrap()
    }
}
