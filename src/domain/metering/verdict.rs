//! Whether a request fits the money that is left.

use super::{Request, TokenCounts, Usage};
use crate::domain::money::{Reservation, Usd};
use crate::domain::prices::Price;

/// A request waits for those in flight rather than have its limit lowered below this because of them.
const AMPLE_OUTPUT_TOKENS: u64 = 32_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Go(Allowance),
    /// Only the stakes of requests in flight stand in its way. Ask again when one of them has ended.
    Wait,
    /// Its shortest useful answer may cost `needed`, and no more than `left` can become free.
    Refuse {
        needed: Usd,
        left: Usd,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Allowance {
    /// The most that the request can cost with this limit.
    pub stake: Usd,
    pub output_limit: u64,
    /// The money did not buy the limit that the request asked for.
    pub is_lowered: bool,
}

impl Request {
    pub fn decide(&self, price: Price, counts: &TokenCounts, reservation: &Reservation) -> Verdict {
        let tokens = counts.bound(&self.input);
        let price = self.model_name.price_at(tokens, price);
        let input = Usage::dearest_input(tokens, self.input.cache_lifetime, price);
        let (asked, choices, least) = (self.output.asked, self.output.choices, self.output.least());
        let stake = |limit: u64| Usage { output: limit.saturating_mul(choices), ..input }.cost(price);
        let limit_for =
            |money: Usd| input.output_within(money, price).map_or(0, |all| asked.min(all / choices));

        let at_best = reservation.left() + reservation.in_flight();
        let (limit, limit_alone) = (limit_for(reservation.left()), limit_for(at_best));
        if limit_alone < least {
            Verdict::Refuse { needed: stake(least), left: at_best }
        } else if limit < limit_alone.min(AMPLE_OUTPUT_TOKENS) {
            Verdict::Wait
        } else {
            Verdict::Go(Allowance { stake: stake(limit), output_limit: limit, is_lowered: limit < asked })
        }
    }
}
