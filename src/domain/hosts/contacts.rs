//! The record of the hosts that a command asked for. Their names are the command's text, so they are masked and
//! limited in number.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::MAX_NAME_BYTES;
use super::destination::Destination;
use crate::domain::redactor::{MASK, Redactor};
use crate::domain::secret::Secret;
use crate::domain::string_enum::string_enum;
use crate::domain::text::clip;
use crate::domain::time::Timestamp;

/// How many refused hosts are named, and how many others. So neither kind can crowd out the other.
const MAX_NAMED: usize = 100;

string_enum! {
    /// What became of a request for a host.
    HostOutcome {
        Contacted = "CONTACTED",
        /// It is allowed, but its name was not found or it did not answer.
        Unreachable = "UNREACHABLE",
        /// It is not in the command's `allowedHosts`.
        NotAllowed = "NOT_ALLOWED",
        /// It is allowed, but its address is private and not in `egress.allowedNetworks`.
        PrivateAddress = "PRIVATE_ADDRESS",
        /// Its address is link-local or that of a metadata service.
        ForbiddenAddress = "FORBIDDEN_ADDRESS",
        /// It is not a name or an address as those are usually written.
        Malformed = "MALFORMED",
    }
}

impl HostOutcome {
    pub fn is_refusal(self) -> bool {
        !matches!(self, Self::Contacted | Self::Unreachable)
    }
}

/// The requests for one host and port that had one outcome.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostContact {
    /// With secrets masked. It is `None` in the entry that counts all hosts beyond those that are named.
    pub host: Option<String>,
    pub port: Option<u16>,
    pub outcome: HostOutcome,
    /// The address that was refused, if that was the reason.
    pub address: Option<IpAddr>,
    /// How many tunnels and plain HTTP requests were asked for.
    pub count: u32,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
}

impl HostContact {
    /// It is `None` if the host is masked, malformed or not named.
    pub fn destination(&self) -> Option<Destination> {
        Destination::new(self.host.as_ref()?, self.port?).filter(|_| self.outcome != HostOutcome::Malformed)
    }
}

/// Contacts in the order in which each first happened.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostLog(Vec<HostContact>);

impl HostLog {
    pub fn add(&mut self, contact: HostContact) {
        let is_same = |known: &HostContact| {
            (&known.host, known.port, known.outcome) == (&contact.host, contact.port, contact.outcome)
        };
        if let Some(known) = self.0.iter_mut().find(|known| is_same(known)) {
            known.count = known.count.saturating_add(contact.count);
            (known.address, known.last_at) = (contact.address, contact.last_at);
            return;
        }
        let alike = |known: &&HostContact| known.outcome.is_refusal() == contact.outcome.is_refusal();
        if contact.host.is_some() && self.0.iter().filter(alike).count() >= MAX_NAMED {
            self.add(HostContact { host: None, port: None, address: None, ..contact });
        } else {
            self.0.push(contact);
        }
    }

    /// This log, continued by that of a later attempt.
    #[must_use]
    pub fn followed_by(mut self, later: Self) -> Self {
        later.0.into_iter().for_each(|contact| self.add(contact));
        self
    }

    pub fn has_refusals(&self) -> bool {
        self.0.iter().any(|contact| contact.outcome.is_refusal())
    }

    pub fn into_contacts(self) -> Vec<HostContact> {
        self.0
    }
}

/// Masks secrets in the name of a host, where they lose their case and may be cut into labels or written in hex.
pub struct HostMask {
    as_given: Redactor,
    folded: Redactor,
}

fn fold(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

impl HostMask {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a Secret>) -> Self {
        let secrets = Vec::from_iter(secrets);
        let spellings =
            secrets.iter().flat_map(|secret| [fold(secret.expose()), hex::encode(secret.expose())]);
        let folded = Vec::from_iter(spellings.map(Secret::new));
        Self { as_given: Redactor::new(secrets), folded: Redactor::new(&folded) }
    }

    /// What to record of a host that a command wrote as `typed`. `known_as` is its usual spelling.
    pub fn apply(&self, typed: &str, known_as: &str) -> String {
        let holds_secret = |redactor: &Redactor, text: &str| redactor.text(text) != text;
        if holds_secret(&self.as_given, typed) {
            let masked = self.as_given.text(typed);
            // The rest is shown, so that a reader sees where the secret was going, unless it holds one too.
            if !holds_secret(&self.folded, &fold(&masked)) {
                return clip(&masked.to_ascii_lowercase(), MAX_NAME_BYTES);
            }
        }
        if holds_secret(&self.folded, &fold(typed)) {
            MASK.to_owned()
        } else {
            clip(known_as, MAX_NAME_BYTES)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contact(host: &str, outcome: HostOutcome) -> HostContact {
        let at = Timestamp::from_seconds(1);
        let host = Some(host.to_owned());
        HostContact { host, port: Some(443), outcome, address: None, count: 1, first_at: at, last_at: at }
    }

    #[test]
    fn a_flood_of_refusals_is_counted_and_leaves_room_for_what_was_contacted() {
        let mut log = HostLog::default();
        (0..150).for_each(|number| log.add(contact(&format!("h{number}.example"), HostOutcome::NotAllowed)));
        log.add(contact("a.example", HostOutcome::Contacted));

        let contacts = log.clone().followed_by(log).into_contacts();

        assert_eq!(contacts.len(), MAX_NAMED + 2);
        assert_eq!(contacts[0].count, 2);
        assert_eq!((&contacts[MAX_NAMED].host, contacts[MAX_NAMED].count), (&None, 100));
        assert_eq!(contacts[MAX_NAMED + 1].host.as_deref(), Some("a.example"));
    }

    #[test]
    fn a_secret_is_masked_however_a_name_spells_it() {
        let mask = HostMask::new([&Secret::new("Tok_9fQ2x")]);
        for (typed, recorded) in [
            ("Tok_9fQ2x.Thief.example", "[secret].thief.example"),
            ("tok_9fq2x.thief.example", MASK),
            ("tok.9fq-2x.thief.example", MASK),
            ("546f6b5f39.66513278.thief.example", MASK),
            ("Tok_9fQ2x.tok_9fq2x.example", MASK),
            ("Plain.example", "plain.example"),
        ] {
            assert_eq!(mask.apply(typed, &typed.to_lowercase()), recorded);
        }
    }
}
