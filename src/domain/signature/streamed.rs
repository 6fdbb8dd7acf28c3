//! Checks a proof without keeping the body, for a call that is too large to be taken.

use aws_lc_rs::hmac;
use subtle::ConstantTimeEq;

use super::offered_proof::OfferedProof;
use super::verify::{fresh, is_gitea_form};
use super::{Scheme, SignatureError};
use crate::domain::headers::Headers;
use crate::domain::secret::Secret;
use crate::domain::time::Timestamp;

/// What a call's headers say of its proof, before any of its body is read.
pub enum EarlyProof {
    /// The proof does not depend on the body, and is good.
    Good,
    /// The call is proven if any of these matches once it has been given the whole body.
    Macs(Vec<StreamedMac>),
    /// The call needs no proof, or has it inside the body.
    Unknown,
}

/// A MAC that is computed as the body goes by, and the values that the call offered for it.
pub struct StreamedMac {
    context: hmac::Context,
    offered: Vec<Vec<u8>>,
    /// Set if what is signed is a form's decoded `payload` field.
    form: Option<PayloadField>,
}

impl StreamedMac {
    pub fn new(algorithm: hmac::Algorithm, key: &[u8], offered: Vec<Vec<u8>>) -> Self {
        Self { context: hmac::Context::with_key(&hmac::Key::new(algorithm, key)), offered, form: None }
    }

    pub fn update(&mut self, chunk: &[u8]) {
        match &mut self.form {
            Some(form) => self.context.update(&form.decode(chunk)),
            None => self.context.update(chunk),
        }
    }

    pub fn matches(self) -> bool {
        let expected = self.context.sign();
        self.offered.iter().any(|offered| expected.as_ref().ct_eq(offered.as_slice()).into())
    }
}

/// Decodes a form that consists of `payload=` and a value, one chunk at a time.
struct PayloadField {
    /// How many bytes of the field's name have yet to be passed over.
    name_left: usize,
    /// The start of an escape that the last chunk ended in.
    carried: Vec<u8>,
}

impl PayloadField {
    fn decode(&mut self, chunk: &[u8]) -> Vec<u8> {
        let (name, value) = chunk.split_at(self.name_left.min(chunk.len()));
        self.name_left -= name.len();
        let mut text = std::mem::take(&mut self.carried);
        text.extend(value.iter().map(|byte| if *byte == b'+' { b' ' } else { *byte }));
        if let Some(from_end) = text.iter().rev().take(2).position(|byte| *byte == b'%') {
            self.carried = text.split_off(text.len() - 1 - from_end);
        }
        percent_encoding::percent_decode(&text).collect()
    }
}

impl Scheme {
    /// Fails only where `verify` would fail in the same way, whatever the body is.
    pub fn early_proof(
        &self,
        secrets: &[Secret],
        headers: &Headers,
        now: Timestamp,
    ) -> Result<EarlyProof, SignatureError> {
        let OfferedProof::Macs { tags, preamble, signed_at } = self.offered_proof(headers)? else {
            return self.verify(secrets, headers, &[], now).map(|()| EarlyProof::Good);
        };
        signed_at.map_or(Ok(()), |seconds| fresh(seconds, now))?;
        let mut macs = Vec::new();
        for key in secrets.iter().filter_map(|secret| self.key(secret).ok()) {
            let new = || StreamedMac::new(hmac::HMAC_SHA256, &key, tags.iter().map(Vec::from).collect());
            let mut mac = new();
            mac.update(preamble.as_bytes());
            macs.push(mac);
            if *self == Self::Github && is_gitea_form(headers) {
                let form = PayloadField { name_left: "payload=".len(), carried: Vec::new() };
                macs.push(StreamedMac { form: Some(form), ..new() });
            }
        }
        Ok(EarlyProof::Macs(macs))
    }
}
