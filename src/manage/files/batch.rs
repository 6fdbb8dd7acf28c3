//! The transaction in which files are applied, and the secrets that their entries refer to.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ApplyRequest;
use crate::domain::commands::check_variable;
use crate::domain::invalid::read;
use crate::manage::endpoints::WithSecret;
use crate::manage::prelude::*;
use crate::policy::permissions::Actor;
use crate::state::AppState;
use crate::store::models::Automation;
use crate::store::{Conn, sealed};

/// The environment variables that secrets are taken from.
pub type Variables = BTreeMap<String, Secret>;

/// A change that runs after every entry is saved.
pub type DeferredWork = Box<dyn FnOnce(&mut Transaction<'_>) -> Result<()>>;

/// What the report says about an entry besides its members.
#[derive(Debug, Default)]
pub struct EntryNotes {
    pub notes: Vec<String>,
    /// The paths of the URLs that were made.
    pub urls: Vec<String>,
    /// What was generated and cannot be read again: secrets, and a template webhook's URL.
    pub generated: Vec<(&'static str, Secret)>,
}

/// Which part of the batch's catalog the last change made out of date.
enum StaleCatalog {
    Everything,
    OneAutomation(Box<Automation>),
}

/// Many changes in one transaction, each of which sees those before it.
pub struct ApplyBatch<'a> {
    conn: &'a mut Conn,
    pub app_state: &'a AppState,
    actor: Actor,
    catalog: Arc<Catalog>,
    stale: Option<StaleCatalog>,
    pub request: &'a ApplyRequest,
    is_plan: bool,
    /// The notes about the current entry.
    pub remarks: EntryNotes,
    /// Makes the current entry inactive. That waits until whatever depends on the entry is saved.
    pub deactivation: Option<DeferredWork>,
}

/// A secret's member as the file has it. That may be the secret itself, so no error quotes it.
#[derive(Deserialize, JsonSchema)]
#[schemars(description = "Names the variable that holds a secret.", extend("writeOnly" = true))]
pub struct SecretMember(#[schemars(with = "SecretVariable")] Value);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SecretVariable {
    /// The environment variable that holds the secret when the file is applied.
    env: String,
}

/// A secret's `{env: NAME}`, with the variable's value if it is set.
pub struct SecretReference {
    variable: String,
    pub value: Option<Secret>,
}

impl<'a> ApplyBatch<'a> {
    pub fn begin(tx: &'a mut Transaction<'_>, request: &'a ApplyRequest, is_plan: bool) -> Result<Self> {
        tx.actor.require_admin()?;
        // The server could not open secrets that were sealed here with another key.
        if sealed::KeyCheck::of(tx.conn, &tx.app_state.vault)?.is_of_another_key() {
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
            remarks: EntryNotes::default(),
            deactivation: None,
            request,
            is_plan,
        })
    }

    pub fn catalog(&mut self) -> Result<Arc<Catalog>> {
        match (self.stale.take(), Arc::get_mut(&mut self.catalog)) {
            (None, _) => {}
            (Some(StaleCatalog::OneAutomation(saved)), Some(catalog)) => {
                drop(catalog.automations.insert(saved.id.clone(), *saved))
            }
            (Some(_), _) => self.catalog = Arc::new(Catalog::load(self.conn)?),
        }
        Ok(self.catalog.clone())
    }

    pub fn transact<T>(&mut self, work: impl FnOnce(&mut Transaction<'_>) -> Result<T>) -> Result<T> {
        let catalog = self.catalog()?;
        let mut tx = Transaction::new(self.conn, &catalog, self.app_state, self.actor.clone());
        tx.audits_unchanged = false;
        let result = work(&mut tx);
        self.stale = tx.has_audited.then_some(StaleCatalog::Everything);
        result
    }

    /// Runs work that saves one automation and nothing else, and updates only that in the catalog. Loading the whole
    /// catalog after each of thousands would hold up every delivery.
    pub fn save_automation(
        &mut self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<Automation>,
    ) -> Result<Automation> {
        let saved = self.transact(work)?;
        self.stale = self.stale.take().map(|_| StaleCatalog::OneAutomation(Box::new(saved.clone())));
        Ok(saved)
    }

    pub fn reference(&self, field: &str, member: Option<SecretMember>) -> Result<Option<SecretReference>> {
        let Some(SecretMember(member)) = member else { return Ok(None) };
        let SecretVariable { env } = read(&member).map_err(|_| {
            Code::InvalidRequest
                .at(field, "a secret is never written in a file; name its variable, as {env: NAME}")
        })?;
        let variable = env.trim().to_owned();
        check_variable(field, &variable)?;
        let value = self.request.variables.get(&variable).map(|value| value.expose().trim());
        Ok(Some(SecretReference {
            value: value.filter(|value| !value.is_empty()).map(Secret::new),
            variable,
        }))
    }

    /// The secret to store in place of `current`, if that is to change.
    pub fn replacement(&mut self, reference: Option<SecretReference>, current: &Secret) -> Option<Secret> {
        let SecretReference { variable, value } = reference?;
        let value = value.filter(|value| !current.is(&value.expose().replace("\r\n", "\n")))?;
        self.remarks.notes.push(format!("Its secret is replaced with the value of {variable}."));
        Some(value)
    }

    /// Returns a secret that cannot be generated. A plan uses a stand-in, so that it can run where the secrets are not
    /// set.
    pub fn required_secret(&mut self, field: &str, reference: Option<SecretReference>) -> Result<Secret> {
        let SecretReference { variable, value } = crate::manage::required(field, reference)?;
        match value {
            Some(value) => Ok(value),
            None if self.is_plan => {
                self.remarks.notes.push(format!("Applying it needs the variable {variable}."));
                Ok(Secret::generate(""))
            }
            None => Err(Code::InvalidRequest.at(field, format!("set the variable {variable} to its value"))),
        }
    }

    /// Creates something with the referenced secret or, if that is not set, with a generated one.
    pub fn issue<T>(
        &mut self,
        reference: Option<SecretReference>,
        make: impl FnOnce(&mut Transaction<'_>, Option<Secret>) -> Result<WithSecret<T>>,
    ) -> Result<T> {
        let given = reference.as_ref().and_then(|reference| reference.value.clone());
        let is_generated = given.is_none();
        let WithSecret { item, secret } = self.transact(|tx| make(tx, given))?;
        if let Some(secret) = secret.filter(|_| is_generated) {
            let unset = reference
                .map(|reference| format!("{} is not set, so a secret is generated.", reference.variable));
            self.remarks.notes.extend(unset);
            self.remarks.generated.push(("secret", secret));
        }
        Ok(item)
    }
}
