//! Secret text, which is hidden from `Debug` and read only through `expose`.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Deserialize;
use subtle::ConstantTimeEq;

#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// `prefix` followed by 32 random bytes in base64url.
    pub fn generate(prefix: &str) -> Self {
        Self(format!("{prefix}{}", URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())))
    }

    /// The token of an `Authorization: Bearer` header.
    pub fn from_bearer(header: &str) -> Option<Self> {
        let (scheme, token) = header.trim().split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| Self::new(token.trim()))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// What is stored of a generated secret that is only ever compared.
    pub fn hash(&self) -> String {
        super::text::digest(&self.0)
    }

    /// Compares in constant time.
    pub fn is(&self, offered: &str) -> bool {
        self.hash().as_bytes().ct_eq(super::text::digest(offered).as_bytes()).into()
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("[secret]")
    }
}
