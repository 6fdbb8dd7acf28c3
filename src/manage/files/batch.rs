//! Many changes in one transaction, each of which sees those before it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::Request;
use crate::domain::commands::check_variable;
use crate::domain::invalid::read;
use crate::domain::problem::{Code, Problem};
use crate::domain::secret::Secret;
use crate::manage::Transaction;
use crate::policy::permissions::Actor;
use crate::state::AppState;
use crate::store::catalog::Catalog;
use crate::store::models::Automation;
use crate::store::{Conn, sealed};

/// The environment that secrets are taken from.
pub type Variables = BTreeMap<String, Secret>;

pub type Work = Box<dyn FnOnce(&mut Transaction<'_>) -> Result<(), Problem>>;

/// What there is to say of an entry that its members do not show.
#[derive(Debug, Default)]
pub struct Remarks {
    pub notes: Vec<String>,
    /// The paths of the URLs that were made.
    pub urls: Vec<String>,
    /// What was generated and cannot be read again: secrets, and a template webhook's URL.
    pub generated: Vec<(&'static str, Secret)>,
}

enum Stale {
    Wholly,
    But(Box<Automation>),
}

pub struct Batch<'a> {
    conn: &'a mut Conn,
    pub app_state: &'a AppState,
    actor: Actor,
    catalog: Arc<Catalog>,
    stale: Option<Stale>,
    pub request: &'a Request,
    is_trial: bool,
    /// Of the entry in hand.
    pub remarks: Remarks,
    /// Making the entry in hand inactive, which waits until what depends on it is saved.
    pub retirement: Option<Work>,
}

/// `{env: NAME}`, with the variable's value if it is set.
pub struct Reference {
    variable: String,
    pub value: Option<Secret>,
}

impl<'a> Batch<'a> {
    pub fn begin(tx: &'a mut Transaction<'_>, request: &'a Request, is_trial: bool) -> Result<Self, Problem> {
        tx.actor.require_admin()?;
        // The server could not open what is sealed with another key.
        if sealed::Tally::of(tx.conn, &tx.app_state.vault)?.is_of_another_key() {
            return Err(Code::Conflict.because(
                "The database's secrets were sealed with another master key. Give the server's --data-dir, or \
                 its SLUICEGATE_MASTER_KEY.",
            ));
        }
        Ok(Self {
            catalog: Arc::new(Catalog::load(tx.conn)?),
            conn: tx.conn,
            app_state: tx.app_state,
            actor: tx.actor.clone(),
            stale: None,
            remarks: Remarks::default(),
            retirement: None,
            request,
            is_trial,
        })
    }

    pub fn catalog(&mut self) -> Result<Arc<Catalog>, Problem> {
        match (self.stale.take(), Arc::get_mut(&mut self.catalog)) {
            (None, _) => {}
            (Some(Stale::But(own)), Some(catalog)) => drop(catalog.automations.insert(own.id.clone(), *own)),
            (Some(_), _) => self.catalog = Arc::new(Catalog::load(self.conn)?),
        }
        Ok(self.catalog.clone())
    }

    pub fn into_catalog(self) -> Result<Catalog, Problem> {
        Ok(Catalog::load(self.conn)?)
    }

    pub fn transact<T>(
        &mut self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let catalog = self.catalog()?;
        let mut tx = Transaction::new(self.conn, &catalog, self.app_state, self.actor.clone());
        tx.audits_idle_updates = false;
        let result = work(&mut tx);
        self.stale = tx.has_audited.then_some(Stale::Wholly);
        result
    }

    /// For work that saves one automation and nothing else. Loading the whole catalog after each of thousands
    /// would hold up every delivery.
    pub fn sit_for_automation(
        &mut self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<Automation, Problem>,
    ) -> Result<Automation, Problem> {
        let saved = self.transact(work)?;
        self.stale = self.stale.take().map(|_| Stale::But(Box::new(saved.clone())));
        Ok(saved)
    }

    pub fn reference(&self, field: &str, typed: Option<Value>) -> Result<Option<Reference>, Problem> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Typed {
            env: String,
        }
        let Some(typed) = typed else { return Ok(None) };
        // What was typed may be the secret itself, so it is not quoted.
        let Typed { env } = read(&typed).map_err(|_| {
            Code::InvalidRequest
                .at(field, "a secret is never written in a file; name its variable, as {env: NAME}")
        })?;
        let variable = env.trim().to_owned();
        check_variable(field, &variable)?;
        let value = self.request.variables.get(&variable).map(|value| value.expose().trim());
        Ok(Some(Reference { value: value.filter(|value| !value.is_empty()).map(Secret::new), variable }))
    }

    /// The secret to store in place of `current`, if that is to change.
    pub fn replacement(&mut self, reference: Option<Reference>, current: &Secret) -> Option<Secret> {
        let Reference { variable, value } = reference?;
        let value = value.filter(|value| !current.is(&value.expose().replace("\r\n", "\n")))?;
        self.remarks.notes.push(format!("Its secret is replaced with the value of {variable}."));
        Some(value)
    }

    /// For a secret that only its owner can supply. A plan does without, so that it can run where secrets are not.
    pub fn supplied(&mut self, field: &str, reference: Option<Reference>) -> Result<Secret, Problem> {
        let Reference { variable, value } = crate::manage::required(field, reference)?;
        match value {
            Some(value) => Ok(value),
            None if self.is_trial => {
                self.remarks.notes.push(format!("Applying it needs the variable {variable}."));
                Ok(Secret::generate(""))
            }
            None => Err(Code::InvalidRequest.at(field, format!("set the variable {variable} to its value"))),
        }
    }

    /// Makes something with the referenced secret or, failing that, a generated one.
    pub fn issue<T>(
        &mut self,
        reference: Option<Reference>,
        make: impl FnOnce(&mut Transaction<'_>, Option<Secret>) -> Result<(T, Option<Secret>), Problem>,
    ) -> Result<T, Problem> {
        let given = reference.as_ref().and_then(|own| own.value.clone());
        let is_generated = given.is_none();
        let (made, secret) = self.transact(|tx| make(tx, given))?;
        if let Some(secret) = secret.filter(|_| is_generated) {
            let unset =
                reference.map(|own| format!("{} is not set, so a secret is generated.", own.variable));
            self.remarks.notes.extend(unset);
            self.remarks.generated.push(("secret", secret));
        }
        Ok(made)
    }
}
