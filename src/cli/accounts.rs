//! `sluicegate user` and `sluicegate token`. Both work while a server is running.

use clap::Subcommand;

use super::operator;
use crate::app::Storage;
use crate::domain::account::Email;
use crate::domain::secret::Secret;
use crate::manage::Caller;
use crate::manage::tokens::{self, NewToken};
use crate::manage::users::{self, NewUser};

#[derive(Subcommand)]
pub(super) enum UserCommand {
    /// Add a user
    Add {
        email: Email,
        #[arg(long)]
        admin: bool,
        /// Read the password from standard input
        #[arg(long, required = true)]
        password_stdin: bool,
    },
}

#[derive(Subcommand)]
pub(super) enum TokenCommand {
    /// Print a new API token for a user
    Create {
        email: Email,
        /// What the token is called on the user's account page
        #[arg(long, default_value = "command line")]
        name: String,
    },
}

impl UserCommand {
    pub(super) async fn run(self, storage: &Storage) -> anyhow::Result<()> {
        let Self::Add { email, admin, .. } = self;
        let mut line = String::new();
        std::io::stdin().read_line(&mut line)?;
        let password = Secret::new(line.trim_end_matches(['\r', '\n']));
        let user = users::create(&operator(storage).await?, NewUser { email, password, admin }).await?;
        println!("Added {} as {}", user.email, user.id);
        Ok(())
    }
}

impl TokenCommand {
    pub(super) async fn run(self, storage: &Storage) -> anyhow::Result<()> {
        let Self::Create { email, name } = self;
        let caller = operator(storage).await?;
        let user = Some(users::find(&caller, email).await?);
        let token = tokens::create(&Caller { user, ..caller }, NewToken { name }).await?;
        token.secret.iter().for_each(|secret| println!("{}", secret.expose()));
        Ok(())
    }
}
