//! Numbers compared digit by digit, because a float cannot tell long ids apart.

use std::cmp::Ordering;

use serde_json::Number;

/// A number as people and forms write it: outer spaces, a sign, digits around a point, and an exponent.
///
/// A comma is refused, since it marks thousands in some countries and decimals in others.
struct Written<'a> {
    is_negative: bool,
    whole: &'a str,
    fraction: &'a str,
    exponent: i64,
}

impl<'a> Written<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        const MINUS: [char; 2] = ['-', '\u{2212}'];
        let text = text.trim();
        let unsigned = text.strip_prefix(MINUS).or_else(|| text.strip_prefix('+')).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mut digits = whole.bytes().chain(fraction.bytes()).peekable();
        if digits.peek().is_none() || !digits.all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        Some(Self { is_negative: text.starts_with(MINUS), whole, fraction, exponent: exponent.parse().ok()? })
    }
}

/// Reads numeric text as a JSON number with the same digits, so `"+0199.00"` becomes `199.00`.
pub fn json_number(text: &str) -> Option<Number> {
    let Written { is_negative, whole, fraction, exponent } = Written::parse(text)?;
    let sign = if is_negative { "-" } else { "" };
    let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
    let point = if fraction.is_empty() { "" } else { "." };
    let exponent = if exponent == 0 { String::new() } else { format!("e{exponent}") };
    format!("{sign}{whole}{point}{fraction}{exponent}").parse().ok()
}

/// The value `0.digits × 10^magnitude`. No zero leads or ends `digits`, so equal numbers are equal here.
#[derive(Debug, PartialEq, Eq)]
pub struct Decimal {
    /// How the number compares with zero.
    sign: Ordering,
    magnitude: i64,
    digits: String,
}

impl Decimal {
    pub fn parse(text: &str) -> Option<Self> {
        let Written { is_negative, whole, fraction, exponent } = Written::parse(text)?;
        let sign = if is_negative { Ordering::Less } else { Ordering::Greater };
        let written = [whole, fraction].concat();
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

    pub fn compare(&self, other: &Self) -> Ordering {
        let by_size = (self.magnitude, &self.digits).cmp(&(other.magnitude, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign.is_lt() { by_size.reverse() } else { by_size })
    }
}
