//! The processes of one sandbox, as its own `/proc` lists them. No process can leave that list, however it detaches.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// bubblewrap's own process, which ends last and is not counted.
const FIRST: u32 = 1;
/// The kernel's `PF_FORKNOEXEC`.
const HAS_NOT_EXECUTED: u64 = 0x40;

pub struct ProcessTable {
    pub root: PathBuf,
}

pub struct Process {
    pub id: u32,
    /// The directory in `/proc` of one of its living threads.
    directory: PathBuf,
    status: String,
}

/// A process chooses its own name, which need not be text.
fn read_text(path: PathBuf) -> io::Result<String> {
    fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// The first word after a label such as `Threads:`.
fn field<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()
}

/// Reads a line such as `RssAnon: 12 kB`.
pub fn bytes_in(text: &str, label: &str) -> Option<u64> {
    Some(field(text, label)?.parse::<u64>().ok()? * 1024)
}

/// Whether an error says only that the process has ended.
fn has_vanished(error: &io::Error) -> bool {
    [Some(libc::ENOENT), Some(libc::ESRCH)].contains(&error.raw_os_error())
}

fn numbers_in(directory: &Path) -> io::Result<Vec<u32>> {
    Ok(fs::read_dir(directory)?
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect())
}

impl ProcessTable {
    pub fn list(&self) -> io::Result<Vec<Process>> {
        let mut processes = Vec::new();
        for id in numbers_in(&self.root)?.into_iter().filter(|id| *id != FIRST) {
            match self.read(id) {
                Ok(process) => processes.push(process.through_living_thread()),
                Err(error) if has_vanished(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(processes)
    }

    /// Whether every process has ended. The kernel lets the first one end only after all the others.
    pub fn is_empty(&self) -> bool {
        match self.read(FIRST) {
            Ok(first) => matches!(first.state(), "Z" | "X"),
            Err(error) => has_vanished(&error),
        }
    }

    /// Whether a process may be between `vfork` and `exec`, when its parent's memory shows as its own too.
    pub fn may_borrow_memory(&self, process: &Process) -> bool {
        let stat = process.read("stat").unwrap_or_default();
        let flags =
            stat.rsplit_once(')').and_then(|(_, rest)| rest.split_whitespace().nth(6)?.parse::<u64>().ok());
        let parent = || self.read(field(&process.status, "PPid:")?.parse().ok()?).ok();
        flags.is_some_and(|flags| flags & HAS_NOT_EXECUTED != 0)
            && parent().is_some_and(|parent| parent.each_thread().any(|thread| thread.state() == "D"))
    }

    fn read(&self, id: u32) -> io::Result<Process> {
        Process::at(id, self.root.join(id.to_string()))
    }
}

impl Process {
    fn at(id: u32, directory: PathBuf) -> io::Result<Self> {
        Ok(Self { id, status: read_text(directory.join("status"))?, directory })
    }

    /// A process whose first thread has ended shows no memory and no files, though its other threads hold them.
    fn through_living_thread(self) -> Self {
        if self.is_alive() || self.threads() <= 1 {
            return self;
        }
        let living = self.each_thread().find(Self::is_alive);
        living.unwrap_or(self)
    }

    fn each_thread(&self) -> impl Iterator<Item = Self> + use<> {
        let (id, threads) = (self.id, self.directory.join("task"));
        let numbers = numbers_in(&threads).unwrap_or_default();
        numbers.into_iter().filter_map(move |thread| Self::at(id, threads.join(thread.to_string())).ok())
    }

    pub fn is_alive(&self) -> bool {
        field(&self.status, "VmSize:").is_some()
    }

    fn state(&self) -> &str {
        field(&self.status, "State:").unwrap_or_default()
    }

    pub fn is_running(&self) -> bool {
        self.state() == "R"
    }

    pub fn threads(&self) -> u64 {
        field(&self.status, "Threads:").and_then(|threads| threads.parse().ok()).unwrap_or(1)
    }

    /// Adds up some of the amounts in its status.
    pub fn bytes(&self, labels: &[&str]) -> u64 {
        labels.iter().filter_map(|label| bytes_in(&self.status, label)).sum()
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.directory.join(file)
    }

    pub fn read(&self, file: &str) -> io::Result<String> {
        read_text(self.path(file))
    }
}
