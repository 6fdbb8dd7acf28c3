//! Numbers compared digit by digit, because a float cannot tell long ids apart.

use std::cmp::Ordering;

/// The value `0.digits × 10^magnitude`. No zero leads or ends `digits`, so equal numbers are equal here.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Decimal {
    /// How the number compares with zero.
    sign: Ordering,
    magnitude: i64,
    digits: String,
}

impl Decimal {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let sign = if text.starts_with('-') { Ordering::Less } else { Ordering::Greater };
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let exponent: i64 = exponent.parse().ok()?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let written = [whole, fraction].concat();
        if written.is_empty() || !written.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let significant = written.trim_start_matches('0');
        if significant.is_empty() {
            return Some(Self { sign: Ordering::Equal, magnitude: 0, digits: String::new() });
        }
        let places = i64::try_from(significant.len()).ok()? - i64::try_from(fraction.len()).ok()?;
        Some(Self {
            sign,
            magnitude: exponent.checked_add(places)?,
            digits: significant.trim_end_matches('0').into(),
        })
    }

    pub(super) fn compare(&self, other: &Self) -> Ordering {
        let by_size = (self.magnitude, &self.digits).cmp(&(other.magnitude, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign.is_lt() { by_size.reverse() } else { by_size })
    }
}
