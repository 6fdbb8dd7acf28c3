//! What the audit log records, and the sentences that its entries read as.

mod action;

pub use self::action::{AuditAction, AuditKind};
