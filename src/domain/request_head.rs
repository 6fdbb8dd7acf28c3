//! What a call brought besides its body: the roots `headers` and `query`, which never hold a credential.

use std::collections::BTreeSet;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::headers::{self, Headers, REDACTED};
use super::query::{self, Query};
use super::secret_names::may_be_secret;

/// The headers of the call that brought an event.
pub const HEADERS_ROOT: &str = "headers";
/// The query of the call that brought an event.
pub const QUERY_ROOT: &str = "query";
/// A larger head is stored only with the decisions of automations that read it, since one call can make thousands.
pub const MAX_UNREAD_BYTES: usize = 8 * 1024;
/// How the log begins the stand-in for a credential that an imported hook passes to its command.
pub const STAND_IN_START: &str = "[secret /";
/// A shorter secret is looked for only as a whole value, because ordinary values would hold it by chance.
const MIN_QUOTED_SECRET_BYTES: usize = 8;

pub fn is_root(name: &str) -> bool {
    name == HEADERS_ROOT || name == QUERY_ROOT
}

/// The headers and the query of one call. Clones share them.
#[derive(Debug, Clone)]
pub struct RequestHead {
    data: Arc<HeadData>,
    is_behind_keys: bool,
}

#[derive(Debug)]
struct HeadData {
    roots: Value,
    stored: String,
}

impl RequestHead {
    /// Both have been through `Credentials`. What that hid is left out, and so is a blank header.
    pub fn of(headers: &Headers, query: &Query) -> Self {
        let sent = headers.iter().map(|(name, value)| (name, value.trim()));
        let sent = sent.filter(|(_, value)| {
            !value.is_empty() && *value != REDACTED && !value.starts_with(STAND_IN_START)
        });
        let headers = Map::from_iter(sent.map(|(name, value)| (name.to_owned(), value.into())));
        let query = Query::from_iter(query.iter().filter(|(_, value)| *value != REDACTED));
        let roots = json!({ HEADERS_ROOT: headers, QUERY_ROOT: query.to_json() });
        Self::new(roots.to_string(), roots)
    }

    /// Reads what `stored` gave.
    pub fn read(stored: String) -> Option<Self> {
        serde_json::from_str(&stored).ok().map(|roots| Self::new(stored, roots))
    }

    fn new(stored: String, roots: Value) -> Self {
        Self { data: Arc::new(HeadData { roots, stored }), is_behind_keys: false }
    }

    pub fn stored(&self) -> &str {
        &self.data.stored
    }

    /// For a source whose keys are the members of its body, which may itself have one called `headers` or `query`.
    #[must_use]
    pub fn behind_keys(self) -> Self {
        Self { is_behind_keys: true, ..self }
    }

    pub fn is_behind_keys(&self) -> bool {
        self.is_behind_keys
    }

    /// The object under `headers` or `query`. Behind keys an empty one is absent, so that `query exists` still tells
    /// whether the body has that member.
    pub fn root(&self, name: &str) -> Option<&Value> {
        let is_empty = |members: &Value| members.as_object().is_none_or(Map::is_empty);
        self.data.roots.get(name).filter(|members| !(self.is_behind_keys && is_empty(members)))
    }
}

/// Where the calls to one endpoint may carry a credential, besides the names that always suggest one.
#[derive(Debug, Default)]
pub struct Credentials {
    /// In lower case.
    headers: BTreeSet<String>,
    parameters: BTreeSet<String>,
    secrets: Vec<String>,
}

impl Credentials {
    /// `root` says whether `name` is a header's or a query parameter's.
    pub fn add_name(&mut self, root: &str, name: &str) {
        match root {
            HEADERS_ROOT => self.headers.insert(name.to_ascii_lowercase()),
            _ => self.parameters.insert(name.to_owned()),
        };
    }

    pub fn add_secret(&mut self, secret: &str) {
        // A `+` that a person pasted into a URL arrives as a space.
        self.secrets.extend(secret.contains('+').then(|| secret.replace('+', " ")));
        self.secrets.extend((!secret.is_empty()).then(|| secret.to_owned()));
    }

    /// Whether the header or the query parameter of this name is always hidden.
    pub fn is_name(&self, root: &str, name: &str) -> bool {
        if root != HEADERS_ROOT {
            return query::names_a_credential(name) || self.parameters.contains(name);
        }
        let name = name.to_ascii_lowercase();
        headers::names_a_credential(&name)
            || self.headers.contains(&name)
            || name.split('-').any(|word| ["jwt", "sig", "oidc"].contains(&word))
            // Bitbucket names its event in `X-Event-Key`.
            || (may_be_secret(&name) && name != "x-event-key")
    }

    fn is_quoted_in(&self, value: &str) -> bool {
        self.secrets.iter().any(|secret| match secret.len() {
            ..MIN_QUOTED_SECRET_BYTES => value.trim() == secret,
            _ => value.contains(secret.as_str()),
        })
    }

    /// Whether the value holds a secret, or is an address with a credential in its query, as a proxy's copy of the
    /// call's own can be.
    fn is_in(&self, value: &str) -> bool {
        let decoded = percent_decode_str(value).decode_utf8_lossy();
        let is_in_address = |(_, raw): (&str, &str)| {
            Query::parse(raw)
                .iter()
                .any(|(name, value)| self.is_name(QUERY_ROOT, name) || self.is_quoted_in(value))
        };
        self.is_quoted_in(value)
            || self.is_quoted_in(&decoded)
            || decoded.split_once('?').is_some_and(is_in_address)
    }

    /// Copies that have `[redacted]` in place of each credential, and of each value that quotes one.
    pub fn hide(mut self, headers: &Headers, query: &Query) -> (Headers, Query) {
        let sent = headers
            .iter()
            .map(|pair| (HEADERS_ROOT, pair))
            .chain(query.iter().map(|pair| (QUERY_ROOT, pair)));
        let offered = sent.filter(|(root, (name, _))| self.is_name(root, name));
        // The last word leaves out a scheme such as `Bearer`.
        let offered = offered.filter_map(|(_, (_, value))| value.split_whitespace().next_back());
        let offered = Vec::from_iter(offered.filter(|value| value.len() >= 2 * MIN_QUOTED_SECRET_BYTES));
        offered.into_iter().for_each(|secret| self.add_secret(secret));
        let shown = |root: &str, (name, value): (&str, &str)| {
            let is_hidden = self.is_name(root, name) || self.is_in(value);
            (name.to_owned(), if is_hidden { REDACTED } else { value }.to_owned())
        };
        (
            headers.iter().map(|pair| shown(HEADERS_ROOT, pair)).collect(),
            query.iter().map(|pair| shown(QUERY_ROOT, pair)).collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_left_out_wherever_it_is_quoted() {
        let mut credentials = Credentials::default();
        credentials.add_name(HEADERS_ROOT, "X-Proof");
        credentials.add_secret("open+sesame");
        credentials.add_secret("1");
        let headers = Headers::from_iter([
            ("X-Proof", "p"),
            ("Authorization", "Bearer sixteen-letters-long"),
            ("X-Copy", "was sixteen-letters-long"),
            ("X-Original-Uri", "/in?a=b&token=t"),
            ("X-Forwarded-Path", "/in/open%2Bsesame"),
            ("X-Functions-Key", "k"),
            ("X-Event-Key", "repo:push"),
            ("Idempotency-Key", "k-1"),
            ("Referer", "https://example.com/?page=12"),
        ]);
        let (headers, query) =
            credentials.hide(&headers, &Query::parse("a=open+sesame&b=1&b=12&sig=s&c=%C3%A9"));
        let head = RequestHead::read(RequestHead::of(&headers, &query).stored().to_owned()).unwrap();

        let kept = json!({ "idempotency-key": "k-1", "referer": "https://example.com/?page=12", "x-event-key": "repo:push" });
        assert_eq!(head.root(HEADERS_ROOT), Some(&kept));
        assert_eq!(head.root(QUERY_ROOT), Some(&json!({ "b": "12", "c": "é" })));
    }
}
