//! A call's query string, independent of any HTTP library.

use serde_json::Value;

use super::members::Members;
use super::secret::Secret;
use super::secret_names::may_be_secret;

/// The parameters of a URL, in their order. A name may be there several times.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Query {
    raw: String,
    parameters: Vec<(String, String)>,
}

impl Query {
    /// `raw` is what follows the `?`.
    pub fn parse(raw: &str) -> Self {
        Self {
            raw: raw.to_owned(),
            parameters: form_urlencoded::parse(raw.as_bytes()).into_owned().collect(),
        }
    }

    /// The query exactly as it was sent, without the `?`.
    pub fn raw(&self) -> &str {
        &self.raw
    }

    /// The decoded value of the first parameter of that name.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find_map(|(known, value)| (known == name).then_some(value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn is_empty(&self) -> bool {
        self.parameters.is_empty()
    }

    /// An object of texts, in which a name that is repeated has a list.
    pub fn to_json(&self) -> Value {
        self.iter().map(|(name, value)| (name.to_owned(), Value::from(value))).collect::<Members>().into()
    }

    /// A copy without the parameters that hold one of `secrets`.
    #[must_use]
    pub fn without_secrets(&self, secrets: &[Secret]) -> Self {
        // A `+` that a person pasted into a URL arrives as a space.
        let is_secret = |value: &str| {
            secrets.iter().any(|secret| secret.is(value.trim()) || secret.is(&value.trim().replace(' ', "+")))
        };
        self.iter().filter(|(_, value)| !is_secret(value)).collect()
    }
}

/// Whether a parameter of this name is likely to hold a credential or a signature.
pub fn names_a_credential(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    may_be_secret(name)
        || matches!(lower.as_str(), "key" | "sig" | "jwt")
        || ["signature", "hmac"].iter().any(|mark| lower.contains(mark))
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Query {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let parameters: Vec<(String, String)> =
            pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let raw = form_urlencoded::Serializer::new(String::new()).extend_pairs(&parameters).finish();
        Self { raw, parameters }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn repeated_names_are_kept_and_secrets_are_left_out() {
        let query = Query::parse("a=1&b=x+y&a=2&next=%2Fup");
        assert_eq!(query.get("a"), Some("1"));
        assert_eq!(query.to_json(), json!({ "a": ["1", "2"], "b": "x y", "next": "/up" }));
        assert_eq!(Query::parse("a=1&token=t%0A").without_secrets(&[Secret::new("t")]).raw(), "a=1");
    }
}
