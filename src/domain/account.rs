//! Email addresses, and the roles that users have in a team.

use serde::{Deserialize, Serialize};
use std::collections::HashSet;

use super::string_enum::string_enum;
use super::text::{clip, string_conversions, string_newtype};

string_enum! {
    Role {
        Lead = "LEAD",
        Member = "MEMBER",
    }
}

/// An address in lower case, so that it signs in however it is typed.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Email(String);

string_newtype!(Email);

impl Email {
    /// Addresses with commas, semicolons or spaces between them.
    pub fn list(typed: &str) -> Result<Vec<Self>, String> {
        const MAX_ADDRESSES: usize = 50;
        let parts = typed.split(|c: char| c.is_whitespace() || c == ',' || c == ';');
        let mut addresses = Vec::<Self>::new();
        for address in parts.filter(|part| !part.is_empty()).map(str::parse).take(MAX_ADDRESSES + 1) {
            addresses.push(address?);
        }
        if !(1..=MAX_ADDRESSES).contains(&addresses.len()) {
            return Err(format!("must be between 1 and {MAX_ADDRESSES} email addresses"));
        }
        let mut seen = HashSet::new();
        addresses.retain(|address| seen.insert(address.clone()));
        Ok(addresses)
    }
}

impl std::str::FromStr for Email {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let email = typed.trim().to_lowercase();
        let two_parts = email
            .split_once('@')
            .is_some_and(|(name, host)| !name.is_empty() && !host.is_empty() && !host.contains('@'));
        if two_parts && email.len() <= 254 && !email.contains(|c: char| c.is_whitespace() || c.is_control()) {
            Ok(Self(email))
        } else {
            Err(format!("`{}` is not an email address", clip(typed, 60)))
        }
    }
}

string_conversions!(Email);
