//! The part of a trigger rule that says who may call: signatures, secrets and addresses. An endpoint checks
//! those before anything is logged, so each must be one that every call has to pass.

use super::rules::{Match, ONE_WAY, TriggerRule};
use crate::domain::events::hook::Proof;
use crate::domain::network::Networks;
use crate::domain::secret::Secret;
use crate::domain::signature::Scheme;

const SEVERAL_SECRETS: &str = "it checks more than one secret, and an endpoint has one";
const ONE_LIST: &str = "it needs exactly one list of addresses, with an address in it";

/// The proofs, secret and networks that a hook requires of every call.
#[derive(Default, PartialEq)]
pub struct CallerChecks {
    pub proofs: Vec<Proof>,
    pub secret: Option<String>,
    pub networks: Networks,
}

/// The rule's matches, if the rule is nothing but a choice of matches.
fn alternatives(rule: &TriggerRule) -> Option<Vec<&Match>> {
    match rule {
        TriggerRule::Match(one) => Some(vec![one]),
        TriggerRule::Or(rules) if !rules.is_empty() => {
            Some(rules.iter().map(alternatives).collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}

impl CallerChecks {
    /// Splits a rule into these checks and whatever is left of it.
    pub fn split(rule: Option<TriggerRule>) -> Result<(Self, Option<TriggerRule>), String> {
        let mut checks = Self::default();
        let rest = rule.map(|rule| checks.take(rule)).transpose()?.flatten();
        if let Some(secret) = &checks.secret {
            let accepted = Scheme::AutosweV1.accept_secret(&Secret::new(secret));
            let accepted = accepted
                .map_err(|invalid| format!("its secret {}; change it, in the sender too", invalid.message))?;
            if !accepted.is(secret) {
                return Err("its secret starts or ends with a space; change it, in the sender too".to_owned());
            }
        }
        Ok((checks, rest))
    }

    fn take(&mut self, rule: TriggerRule) -> Result<Option<TriggerRule>, String> {
        if let TriggerRule::And(rules) = rule {
            let rest: Vec<_> = rules.into_iter().map(|rule| self.take(rule)).collect::<Result<_, _>>()?;
            let rest: Vec<TriggerRule> = rest.into_iter().flatten().collect();
            return Ok((!rest.is_empty()).then_some(TriggerRule::And(rest)));
        }
        let Some(matches) = alternatives(&rule) else {
            return if let TriggerRule::Or(rules) = rule { self.take_common(rules) } else { Ok(Some(rule)) };
        };
        let proofs = matches
            .iter()
            .map(|one| if let Match::Proof(proof, secret) = one { Some((proof, secret)) } else { None });
        let ranges =
            matches.iter().map(|one| if let Match::Addresses(ranges) = one { Some(ranges) } else { None });
        if let Some(proofs) = proofs.collect::<Option<Vec<_>>>() {
            if proofs.windows(2).any(|pair| pair[0].1 != pair[1].1) {
                return Err(SEVERAL_SECRETS.to_owned());
            }
            let secret = proofs.first().map(|(_, secret)| (*secret).clone());
            self.add(Self {
                secret,
                proofs: proofs.into_iter().map(|(proof, _)| proof.clone()).collect(),
                ..Self::default()
            })?;
        } else if let Some(ranges) = ranges.collect::<Option<Vec<_>>>() {
            let typed = ranges.iter().flat_map(|ranges| ranges.split_whitespace()).map(str::to_owned);
            let networks = Networks::try_from(Vec::from_iter(typed))?;
            if networks.is_empty() {
                return Err(ONE_LIST.to_owned());
            }
            self.add(Self { networks, ..Self::default() })?;
        } else {
            return Ok(Some(rule));
        }
        Ok(None)
    }

    /// Takes the checks out of an `or` whose branches all have the same ones.
    fn take_common(&mut self, branches: Vec<TriggerRule>) -> Result<Option<TriggerRule>, String> {
        let (mut common, mut rests) = (None::<Self>, Vec::new());
        for branch in branches {
            let mut checks = Self::default();
            rests.push(checks.take(branch)?);
            if common.as_ref().is_some_and(|common| *common != checks) {
                return Err(ONE_WAY.to_owned());
            }
            common = Some(checks);
        }
        self.add(common.unwrap_or_default())?;
        // A branch that is nothing but its checks always holds.
        Ok(rests.into_iter().collect::<Option<_>>().map(TriggerRule::Or))
    }

    fn add(&mut self, Self { proofs, secret, networks }: Self) -> Result<(), String> {
        if secret.is_some() {
            if self.secret.is_some() && (&self.secret, &self.proofs) != (&secret, &proofs) {
                return Err(SEVERAL_SECRETS.to_owned());
            }
            (self.secret, self.proofs) = (secret, proofs);
        }
        if !networks.is_empty() {
            if !self.networks.is_empty() && self.networks != networks {
                return Err(ONE_LIST.to_owned());
            }
            self.networks = networks;
        }
        Ok(())
    }
}
