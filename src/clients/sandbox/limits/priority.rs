//! Commands come last for the processor and the disk, and first when the kernel must free memory.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::process::Child;
use std::time::Duration;

use rustix::process::{Pid, setpriority_pgrp, setpriority_process};

use super::processes::Process;

const LOWEST: i32 = 19;
/// A few sessions that each have the server's share cannot starve it. They keep that share for this long, so that a
/// short command is quick on a busy machine.
const GRACE: Duration = Duration::from_secs(10);
const SESSIONS_IN_GRACE: usize = 3;
/// The kernel lets all ordinary users together lower ten sessions a second.
const TRY_AGAIN_AFTER: Duration = Duration::from_millis(15);
const TRIES_FOR_A_SESSION: u32 = 50;

/// Whether a program runs at the priority of the server, or at that of a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    Server,
    Lowest,
}

/// Applies to the calling thread and to what it starts. The priority for the disk follows from it.
pub(super) fn lower_own() -> io::Result<()> {
    Ok(setpriority_process(None, LOWEST)?)
}

/// The same for an unsandboxed command that has just started, with whatever it has started already.
pub fn lower_group(child: &Child) {
    // This fails only if the processes have ended or have changed their user.
    setpriority_pgrp(Some(Pid::from_child(child)), LOWEST).ok();
}

/// Has the kernel kill this process, and those that it goes on to start, before any other when memory runs out.
pub fn make_expendable(child: &Child) {
    fs::write(format!("/proc/{}/oom_score_adj", child.id()), "1000").ok();
}

/// The name of the scheduler's group in a line such as `/autogroup-12 nice 0`, unless it has the lowest priority.
fn group_to_lower(line: &str) -> Option<&str> {
    let (group, nice) = line.trim_end().split_once(" nice ")?;
    (nice.parse::<i32>() != Ok(LOWEST)).then_some(group)
}

/// Many kernels share the processor evenly among sessions, and heed `nice` only within one. A sandbox is a session,
/// and can start more. So each of them is lowered as a whole. That takes time, so the busy ones go first.
pub(super) fn lower_sessions(processes: &[Process], age: Duration) {
    let own = fs::read_to_string("/proc/self/autogroup").unwrap_or_default();
    let (mut all, mut running) = (HashSet::new(), HashSet::new());
    for process in processes {
        let line = process.read("autogroup").unwrap_or_default();
        let Some(group) = group_to_lower(&line).filter(|_| line != own) else { continue };
        all.insert(group.to_owned());
        running.extend(process.is_running().then(|| group.to_owned()));
    }
    if !all.is_empty() && (age >= GRACE || all.len() > SESSIONS_IN_GRACE) {
        lower_autogroups(if running.is_empty() { all } else { running }).ok();
    }
}

/// Goes through the server's own `/proc`, because the sandbox's is read-only.
fn lower_autogroups(mut groups: HashSet<String>) -> io::Result<()> {
    // The newest processes are usually the last.
    for process in Vec::from_iter(fs::read_dir("/proc")?.flatten()).into_iter().rev() {
        if groups.is_empty() {
            break;
        }
        let mut line = String::new();
        let opened = File::options().read(true).write(true).open(process.path().join("autogroup"));
        if let Ok(mut file) = opened
            && file.read_to_string(&mut line).is_ok()
            && group_to_lower(&line).is_some_and(|group| groups.remove(group))
        {
            for _ in 0..TRIES_FOR_A_SESSION {
                match file.write_all(LOWEST.to_string().as_bytes()) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                        std::thread::sleep(TRY_AGAIN_AFTER)
                    }
                    _ => break,
                }
            }
        }
    }
    Ok(())
}
