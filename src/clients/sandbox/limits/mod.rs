//! Holding a sandboxed command to its `limits`, without cgroups and without privileges.
//!
//! The kernel has no limit on the sum of a process tree that an ordinary user may set. So the launcher sets what the
//! kernel can enforce (`restraints`), and takes away the ways to hold memory or disk unseen (`system_calls`). The
//! server then measures the rest many times a second, and kills a tree that is over a limit (`watch`).

mod breach;
mod disk;
mod gauges;
mod memory;
mod open_files;
pub(super) mod priority;
mod processes;
mod restraints;
mod system_calls;
mod watch;

use std::path::{Path, PathBuf};

pub use self::breach::Breach;
use self::disk::DiskAllowance;
pub(super) use self::gauges::Gauge;
pub(super) use self::restraints::restrain;
pub(super) use self::watch::Watch;
use super::StartError;
use crate::domain::commands::Limits;

/// How much of the machine a sandbox may take, and where.
#[derive(Debug, Clone, Default)]
pub struct Confinement {
    pub limits: Limits,
    /// Where the directory that the sandbox sees as `/tmp` is made. The default is the system's own place for that.
    pub tmp_parent: Option<PathBuf>,
    /// Whether the working directory outlasts the run, as a named workspace does.
    pub is_lasting: bool,
}

/// What one attempt may take. Dropping it deletes the attempt's `/tmp`.
pub(super) struct Allowance {
    limits: Limits,
    disk: DiskAllowance,
}

impl Allowance {
    /// Measures the working directory, and makes an empty `/tmp`.
    pub async fn prepare(confinement: &Confinement, directory: &Path) -> Result<Self, StartError> {
        let (confinement, directory) = (confinement.clone(), directory.to_owned());
        let prepare = move || {
            Ok(Self { limits: confinement.limits, disk: DiskAllowance::prepare(&confinement, directory)? })
        };
        tokio::task::spawn_blocking(prepare).await.map_err(std::io::Error::other)?
    }

    pub fn tmp(&self) -> &Path {
        self.disk.tmp()
    }
}

fn bytes(megabytes: u32) -> u64 {
    u64::from(megabytes) << 20
}

/// The length at which the kernel stops a file. It is just over the limit, so such a file shows what happened.
fn longest_file(limits: Limits) -> u64 {
    bytes(limits.disk_mb) + 1
}
