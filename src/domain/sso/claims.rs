//! Validates an ID token's claims, and reads the user from them.

use serde_json::Value;

use crate::domain::account::Email;
use crate::domain::secret::Secret;
use crate::domain::time::Timestamp;

const CLOCK_SKEW_SECONDS: f64 = 60.0;
const MAX_SUBJECT_BYTES: usize = 255;
pub const MAX_GROUP_BYTES: usize = 300;
const MAX_GROUPS: usize = 2000;

/// What an ID token must say to be the answer to one sign-in.
pub struct ExpectedClaims<'a> {
    pub issuer: &'a str,
    pub client_id: &'a str,
    pub nonce: &'a Secret,
    pub now: Timestamp,
}

#[derive(Debug)]
pub struct SsoUser {
    /// The provider's own id for them, which never changes or passes to another.
    pub subject: String,
    pub email: Option<Email>,
    pub is_verified: bool,
    /// The user's groups, or `None` if the provider did not say.
    pub groups: Option<Vec<String>>,
}

fn texts(claim: &Value) -> Vec<&str> {
    match claim {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        single => single.as_str().into_iter().collect(),
    }
}

impl ExpectedClaims<'_> {
    /// The error ends a sentence that begins "The token".
    pub fn check(&self, claims: &Value) -> Result<(), &'static str> {
        let (audience, now) = (texts(&claims["aud"]), self.now.seconds() as f64);
        let is_ours = match claims["azp"].as_str() {
            Some(party) => party == self.client_id && audience.contains(&self.client_id),
            None => audience == [self.client_id],
        };
        let is_current = claims["exp"].as_f64().is_some_and(|ends| now < ends + CLOCK_SKEW_SECONDS)
            && claims["nbf"].as_f64().is_none_or(|begins| begins < now + CLOCK_SKEW_SECONDS);
        if claims["iss"] != self.issuer {
            Err("is from another issuer")
        } else if !is_ours {
            Err("is for another client")
        } else if !is_current {
            Err("has expired, or this server's clock is wrong")
        } else if !claims["nonce"].as_str().is_some_and(|nonce| self.nonce.is(nonce)) {
            Err("belongs to another sign-in")
        } else {
            Ok(())
        }
    }
}

impl SsoUser {
    /// `groups_claim` is a member's name, or else a path with dots.
    pub fn of(claims: &Value, groups_claim: &str) -> Result<Self, &'static str> {
        let subject = claims["sub"].as_str().filter(|subject| {
            (1..=MAX_SUBJECT_BYTES).contains(&subject.len()) && !subject.contains(char::is_control)
        });
        let nested = || groups_claim.split('.').try_fold(claims, |within, name| within.get(name));
        let groups = claims.get(groups_claim).or_else(nested).map(|groups| {
            let names = texts(groups).into_iter().filter(|name| name.len() <= MAX_GROUP_BYTES);
            names.take(MAX_GROUPS).map(str::to_owned).collect()
        });
        // Amazon Cognito sends text. Microsoft Entra has a claim of its own, for an address in a proven domain.
        let is_true = |name: &str| claims[name] == true || claims[name] == "true";
        Ok(Self {
            subject: subject.ok_or("names nobody")?.to_owned(),
            email: claims["email"].as_str().and_then(exact_address),
            is_verified: is_true("email_verified") || is_true("xms_edov"),
            groups,
        })
    }

    pub fn is_complete(&self) -> bool {
        self.email.is_some() && self.is_verified && self.groups.is_some()
    }

    /// Fills gaps from the UserInfo answer. An address and its verification come from the same place.
    pub fn complete_with(&mut self, other: Self) {
        if other.subject != self.subject {
            return;
        }
        if (self.email.is_none() || !self.is_verified) && other.email.is_some() {
            (self.email, self.is_verified) = (other.email, other.is_verified);
        }
        self.groups = self.groups.take().or(other.groups);
    }
}

/// Lower-casing turns some letters into others, such as the Kelvin sign into `k`, and so one address into another.
fn exact_address(given: &str) -> Option<Email> {
    given.parse::<Email>().ok().filter(|email| email.as_str().eq_ignore_ascii_case(given))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_must_answer_this_very_sign_in() {
        let nonce = Secret::new("n");
        let expected =
            ExpectedClaims { issuer: "i", client_id: "c", nonce: &nonce, now: Timestamp::from_seconds(1000) };
        let check = |name: &str, value: Value| {
            let mut claims = json!({ "iss": "i", "aud": "c", "exp": 1000, "nonce": "n" });
            claims[name] = value;
            expected.check(&claims).is_ok()
        };
        assert!(check("aud", json!(["c"])) && check("azp", json!("c")) && check("exp", json!(941)));
        let wrong = json!([
            ["iss", "j"],
            ["aud", "d"],
            ["aud", ["c", "d"]],
            ["aud", null],
            ["azp", "d"],
            ["exp", 940],
            ["exp", null],
            ["nbf", 1061],
            ["nonce", "m"],
            ["nonce", null]
        ]);
        for case in wrong.as_array().unwrap() {
            assert!(!check(case[0].as_str().unwrap(), case[1].clone()), "{case}");
        }
    }

    #[test]
    fn groups_are_found_by_name_or_by_path() {
        let claims = json!({ "sub": "1", "https://a.b/groups": "ops", "realm": { "roles": ["dev", 7] } });
        let groups = |claim| SsoUser::of(&claims, claim).unwrap().groups;
        assert_eq!(groups("https://a.b/groups").unwrap(), ["ops"]);
        assert_eq!(groups("realm.roles").unwrap(), ["dev"]);
        assert_eq!(groups("groups"), None);
    }

    #[test]
    fn one_address_cannot_pass_for_another() {
        let person = |claims: Value| SsoUser::of(&claims, "groups").unwrap();
        assert!(person(json!({ "sub": "1", "email": "\u{212a}im@example.com" })).email.is_none());

        let mut unverified = person(json!({ "sub": "1", "email": "Kim@example.com" }));
        unverified.complete_with(person(json!({ "sub": "1", "email_verified": true })));
        unverified.complete_with(person(json!({ "sub": "2", "email": "a@b.c", "email_verified": true })));
        assert_eq!((unverified.email.unwrap().as_str(), unverified.is_verified), ("kim@example.com", false));
    }
}
