//! Where the calls to an event endpoint carry their proof.

use super::EndpointSpec;
use super::hook::RequestPart;
use crate::domain::request_head::{Credentials, HEADERS_ROOT, QUERY_ROOT};
use crate::domain::signature::Scheme;

impl EndpointSpec {
    /// The headers and the query parameters that hold the endpoint's own proof.
    pub fn credentials(&self) -> Credentials {
        let mut credentials = Credentials::default();
        let root = if self.scheme == Scheme::UrlSecret { QUERY_ROOT } else { HEADERS_ROOT };
        credentials.add_name(root, self.scheme.header());
        for proof in self.hook.iter().flat_map(|hook| &hook.proofs) {
            match proof.part {
                RequestPart::Header => credentials.add_name(HEADERS_ROOT, &proof.name),
                RequestPart::Query => credentials.add_name(QUERY_ROOT, &proof.name),
                RequestPart::Body => {}
            }
        }
        credentials
    }
}
