//! The tables, as both databases have them.

mod configuration;
mod record;

pub use self::configuration::*;
pub use self::record::*;
