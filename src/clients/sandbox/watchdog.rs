//! One shell that kills every command's process group when its input closes, which happens if the server dies. It
//! covers bare commands, and a sandbox that is still being built.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use parking_lot::Mutex;
use rustix::process::Pid;

/// Each line is a group to watch, or with `-` before it, one to forget.
const SCRIPT: &str = r#"
    groups=
    while read -r id; do
        case $id in
            -*) case $groups in *" $id "*) groups=${groups%%" $id "*}${groups#*" $id "} ;; esac ;;
            *) groups="$groups -$id " ;;
        esac
    done
    kill -s KILL -- $groups"#;

struct Watchdog {
    shell: Option<Child>,
    /// The watched groups, kept so that a new shell can be told of them if this one is killed.
    groups: Vec<Pid>,
}

static WATCHDOG: Mutex<Watchdog> = Mutex::new(Watchdog { shell: None, groups: Vec::new() });

impl Watchdog {
    fn tell(&mut self, sign: &str, group: Pid) {
        if let Some(input) = self.shell.as_mut().and_then(|shell| shell.stdin.as_mut()) {
            input.write_all(format!("{sign}{}\n", group.as_raw_nonzero()).as_bytes()).ok();
        }
    }
}

/// Makes sure that the shell is running. No command may start without it.
pub fn ensure_running() -> io::Result<()> {
    let mut watchdog = WATCHDOG.lock();
    if watchdog.shell.as_mut().is_some_and(|shell| matches!(shell.try_wait(), Ok(None))) {
        return Ok(());
    }
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT]).env_clear().process_group(0);
    let shell = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    watchdog.shell = Some(shell.map_err(|error| io::Error::other(format!("/bin/sh did not run ({error})")))?);
    watchdog.groups.clone().into_iter().for_each(|group| watchdog.tell("", group));
    Ok(())
}

pub fn watch(group: Pid) {
    let mut watchdog = WATCHDOG.lock();
    watchdog.groups.push(group);
    watchdog.tell("", group);
}

pub fn forget(group: Pid) {
    let mut watchdog = WATCHDOG.lock();
    watchdog.groups.retain(|watched| *watched != group);
    watchdog.tell("-", group);
}
