//! Saying what an automation would do and why it did not, without doing anything.

pub mod backtest;
pub mod example;
pub mod fields;
pub mod needs;
pub mod overview;
mod prelude;
pub mod preview;
pub mod search;
pub mod tester;
pub mod why_not;
