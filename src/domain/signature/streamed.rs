//! Checks a proof without keeping the body, for a call that is too large to be taken.

use aws_lc_rs::hmac;
use subtle::ConstantTimeEq;

use super::keys::Key;
use super::offered_proof::OfferedProof;
use super::verify::is_gitea_form;
use super::{Scheme, SignatureError, SignedCall};
use crate::domain::secret::Secret;
use crate::domain::time::Timestamp;

/// What a call's headers say of its proof, before any of its body is read.
pub enum EarlyProof {
    /// The proof does not depend on the body, and is good.
    Good,
    /// The call is proven if any of these matches once it has been given the whole body.
    Macs(Vec<StreamedMac>),
    /// The call needs no proof, or has one that can be checked only with the whole body at hand.
    Unknown,
}

/// A MAC that is computed as the body goes by, and the values that the call offered for it.
pub struct StreamedMac {
    context: hmac::Context,
    offered: Vec<Vec<u8>>,
    /// What is signed behind the body.
    after: String,
    /// Set if what is signed is a form's decoded `payload` field.
    form: Option<PayloadField>,
}

impl StreamedMac {
    pub fn new(algorithm: hmac::Algorithm, key: &[u8], offered: Vec<Vec<u8>>) -> Self {
        let context = hmac::Context::with_key(&hmac::Key::new(algorithm, key));
        Self { context, offered, after: String::new(), form: None }
    }

    pub fn update(&mut self, chunk: &[u8]) {
        match &mut self.form {
            Some(form) => self.context.update(&form.decode(chunk)),
            None => self.context.update(chunk),
        }
    }

    pub fn matches(mut self) -> bool {
        self.context.update(self.after.as_bytes());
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
    /// Fails only where `verify` would fail in the same way, whatever the body is. The call's body is not looked at.
    pub fn early_proof(
        &self,
        secrets: &[Secret],
        call: &SignedCall<'_>,
        now: Timestamp,
    ) -> Result<EarlyProof, SignatureError> {
        match self {
            Self::Mailgun | Self::MicrosoftGraph => return Ok(EarlyProof::Unknown),
            Self::Twilio => return self.proof_header(call).map(|_| EarlyProof::Unknown),
            _ => {}
        }
        let OfferedProof::Signed(offered) = self.offered_proof(call)? else {
            return self.verify(secrets, call, now).map(|()| EarlyProof::Good);
        };
        offered.signed_at.map_or(Ok(()), |seconds| self.fresh(seconds, now))?;
        let mut macs = Vec::new();
        for key in secrets.iter().filter_map(|secret| self.key(secret).ok()) {
            // The library checks an Ed25519 signature only over a whole message.
            let Key::Shared(key) = key else { return Ok(EarlyProof::Unknown) };
            let new = || StreamedMac::new(offered.hash.algorithm(), &key, offered.macs.clone());
            for frame in &offered.frames {
                let mut mac = StreamedMac { after: frame.after.clone(), ..new() };
                mac.update(frame.before.as_bytes());
                macs.push(mac);
            }
            if *self == Self::Github && is_gitea_form(call.headers) {
                let form = PayloadField { name_left: "payload=".len(), carried: Vec::new() };
                macs.push(StreamedMac { form: Some(form), ..new() });
            }
        }
        Ok(EarlyProof::Macs(macs))
    }
}
