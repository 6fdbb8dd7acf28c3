//! What the kernel itself enforces. The launcher sets it on itself, and the command inherits it and cannot undo it.

use std::fs;
use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{longest_file, priority, system_calls};
use crate::domain::commands::Limits;

/// The kernel refuses processes only this far over the limit. A command that is refused one often exits at once, and
/// before that the watch must have seen it over the limit, or the step's error could not say why.
const SPARE_PROCESSES: u64 = 256;

pub fn restrain(limits: Limits) -> io::Result<()> {
    priority::lower_own()?;
    for resource in [Resource::Nice, Resource::Rtprio, Resource::Core] {
        cap(resource, 0)?;
    }
    cap(Resource::Fsize, longest_file(limits))?;
    if counts_own_processes() {
        cap(Resource::Nproc, u64::from(limits.processes) + SPARE_PROCESSES)?;
    }
    system_calls::filter(longest_file(limits))
        .map_err(|error| io::Error::other(format!("its system calls could not be filtered: {error}")))
}

/// Keeps a lower limit that the server already has.
fn cap(resource: Resource, most: u64) -> io::Result<()> {
    let Rlimit { current, maximum } = getrlimit(resource);
    let lowered = |limit: Option<u64>| Some(limit.map_or(most, |limit| limit.min(most)));
    Ok(setrlimit(resource, Rlimit { current: lowered(current), maximum: lowered(maximum) })?)
}

/// Whether `RLIMIT_NPROC` counts this sandbox's processes alone. Before Linux 5.14, and without a user namespace, it
/// counts all of the user's.
fn counts_own_processes() -> bool {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let version: Vec<u32> = release.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
    let users = fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
    version.as_slice() >= [5, 14].as_slice() && users.split_whitespace().nth(2) == Some("1")
}
