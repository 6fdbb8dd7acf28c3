//! What follows from a model's name. A name that is not known here gets the cautious answer.

use super::Api;
use crate::domain::money::Usd;
use crate::domain::prices::Price;

/// Claude scales an image down to under 5,000 tokens, and OpenAI does so at the details `low` and `high`.
const SCALED_IMAGE_TOKENS: u64 = 8_000;
/// OpenAI takes 30,000 patches at 1.2 tokens each, and `gpt-4o-mini` counts up to 48,169 for an image.
const ANY_IMAGE_TOKENS: u64 = 50_000;

/// A model's name in lower case, without the vendor that a router puts before a slash.
#[derive(Debug, Clone)]
pub(super) struct ModelName(String);

impl ModelName {
    pub fn new(name: &str) -> Self {
        Self(name.rsplit('/').next().unwrap_or_default().to_ascii_lowercase())
    }

    /// `(5, 4)` for `gpt-5.4-mini`.
    fn gpt_version(&self) -> Option<(u32, u32)> {
        let rest = self.0.strip_prefix("gpt-")?;
        let number = rest.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next()?;
        let (major, minor) = number.split_once('.').unwrap_or((number, "0"));
        Some((major.parse().ok()?, minor.parse().ok()?))
    }

    fn is_o_series(&self) -> bool {
        self.0.strip_prefix('o').is_some_and(|rest| rest.starts_with(|letter: char| letter.is_ascii_digit()))
    }

    fn is_openai(&self) -> bool {
        self.is_o_series() || (self.0.starts_with("gpt-") && !self.0.starts_with("gpt-oss"))
    }

    /// Other servers may ignore `max_completion_tokens` without a word, and then nothing limits the answer.
    pub fn heeds_max_completion_tokens(&self) -> bool {
        self.is_openai() || self.0.starts_with("gemini-")
    }

    /// The limit for a request that gives none. Providers refuse one that is above the model's own.
    pub fn default_output_limit(&self, api: Api) -> u64 {
        match self.gpt_version() {
            Some((4, 1)) => 32_768,
            Some(_) if self.0.starts_with("gpt-4o") || self.0.contains("-chat") => 16_384,
            // Azure writes 3.5 as 35.
            Some((..=4 | 35, _)) => 4_096,
            Some(_) => 64_000,
            None if self.is_o_series() => 64_000,
            None if api == Api::Responses || self.0.starts_with("gemini-") => 32_000,
            None => 8_192,
        }
    }

    /// The most tokens that one image comes to. Its size in bytes says nothing about that.
    pub fn image_tokens(&self, detail: Option<&str>) -> u64 {
        let is_scaled =
            self.is_openai() && !self.0.contains("4o-mini") && matches!(detail, Some("low" | "high"));
        if is_scaled || self.0.contains("claude") { SCALED_IMAGE_TOKENS } else { ANY_IMAGE_TOKENS }
    }

    /// Past a certain length of input, some models bill the whole call at 2 times for input and 1.5 for output.
    pub fn price_at(&self, input_tokens: u64, price: Price) -> Price {
        let is_long = match self.gpt_version() {
            Some(version) => version >= (5, 4) && input_tokens >= 272_000,
            None => self.0.starts_with("gemini-") && self.0.contains("-pro") && input_tokens > 200_000,
        };
        if !is_long {
            return price;
        }
        let twice = |rate: Usd| rate + rate;
        Price {
            input: twice(price.input),
            output: price.output + Usd::from_micros((price.output.micros() + 1) / 2),
            cache_read: price.cache_read.map(twice),
            cache_write: price.cache_write.map(twice),
        }
    }
}
