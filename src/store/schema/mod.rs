//! The tables, as both databases have them.

mod bulk;
mod changes;
mod configuration;
mod given_secrets;
mod health;
mod hosts;
mod record;
mod responses;
mod results;
mod saving;
mod status;
mod transcripts;

pub use self::bulk::*;
pub use self::changes::*;
pub use self::configuration::*;
pub use self::given_secrets::*;
pub use self::health::*;
pub use self::hosts::*;
pub use self::record::*;
pub use self::responses::*;
pub use self::results::*;
pub use self::saving::*;
pub use self::status::*;
pub use self::transcripts::*;
