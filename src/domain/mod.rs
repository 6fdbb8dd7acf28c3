//! The product's rules, with no I/O: everything here is a function of its arguments.

pub mod clause;
pub mod headers;
pub mod invalid;
pub mod placeholder;
pub mod secret;
pub mod text;
pub mod time;
pub mod words;
