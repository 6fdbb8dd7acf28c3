//! How much of the machine a sandboxed command may take.

use serde::{Deserialize, Serialize};

use crate::domain::invalid::Invalid;

/// Each limit binds the command together with everything that it starts. A megabyte is 1,048,576 bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "CommandLimits")]
#[serde(default, rename_all = "camelCase")]
pub struct Limits {
    /// What all its processes hold together.
    pub memory_mb: u32,
    /// Its processes and their threads.
    pub processes: u32,
    /// Its working directory and `/tmp` together.
    pub disk_mb: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory_mb: 4096, processes: 2048, disk_mb: 10_240 }
    }
}

impl Limits {
    pub(super) fn check(self) -> Result<(), Invalid> {
        let ranges = [
            ("limits.memoryMb", self.memory_mb, 16..=1_048_576),
            ("limits.processes", self.processes, 8..=65_536),
            ("limits.diskMb", self.disk_mb, 1..=16_777_216),
        ];
        match ranges.into_iter().find(|(_, value, range)| !range.contains(value)) {
            Some((field, _, range)) => {
                Err(Invalid::new(field, format!("must be between {} and {}", range.start(), range.end())))
            }
            None => Ok(()),
        }
    }
}
