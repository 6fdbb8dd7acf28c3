//! Saying what an automation would do, without doing it.

pub mod tester;
