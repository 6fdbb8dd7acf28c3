//! What is allowed: who may see and change what, which settings hold, and what an automation may start.

pub mod actors;
pub mod agent_trust;
pub(crate) mod batches;
pub mod bodies;
pub(crate) mod coding_agent;
pub mod grants;
pub mod host_kinds;
pub mod kept_files;
pub mod launch;
pub mod pauses;
pub mod permissions;
pub mod readiness;
pub mod settings;
pub(crate) mod status_comments;
