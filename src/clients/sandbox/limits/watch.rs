//! Measures a sandbox for as long as it has processes, and kills it when it is over a limit.
//!
//! Processes, descriptors, directories and sessions each have a thread, so a command that makes one of them slow to measure
//! gains no time with the others.

use std::collections::HashSet;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, OnceLock};
use std::thread::Builder;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::gauges::{Gauge, Gauges};
use super::memory::{Finding, MemoryMeter};
use super::open_files::OpenFiles;
use super::{Allowance, Breach, bytes, priority};
use crate::clients::sandbox::supervisor::KillSwitch;
use crate::domain::commands::Limits;

const PAUSE: Duration = Duration::from_millis(20);
/// A new command is looked at more often, since many end within moments.
const FIRST_PAUSE: Duration = Duration::from_millis(4);
const NEW_FOR: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
const PAUSE_BETWEEN_WALKS: Duration = Duration::from_millis(250);
/// A pause is this many times as long as the look before it, so that a large command is cheap to watch too.
const REST: u32 = 10;
/// What cannot be measured this many times in a row stops the command.
const BLIND_LOOKS: u32 = 10;
/// The exit code of a command that the kernel killed for a file's length.
const FILE_TOO_LONG: i32 = 128 + libc::SIGXFSZ;

pub struct Watch {
    limits: Limits,
    /// `None` once the verdict has come.
    verdict: Option<oneshot::Receiver<Option<Breach>>>,
    breach: Option<Breach>,
}

impl Watch {
    pub fn start(
        allowance: Allowance,
        gauges: Vec<(Gauge, OwnedFd)>,
        kill_switch: KillSwitch,
    ) -> io::Result<Self> {
        let (limits, (tell, verdict)) = (allowance.limits, oneshot::channel());
        let watcher = Watcher {
            allowance,
            gauges: Gauges::new(gauges)?,
            kill_switch,
            started: Instant::now(),
            open_files: Mutex::default(),
            breach: OnceLock::new(),
            has_ended: Mutex::new(false),
            ending: Condvar::new(),
        };
        thread().spawn(move || tell.send(watcher.run()).ok())?;
        Ok(Self { limits, verdict: Some(verdict), breach: None })
    }

    /// Waits until the sandbox is empty, has been measured a last time, and has lost its `/tmp`. Cancel-safe.
    pub async fn ended(&mut self) {
        if let Some(verdict) = &mut self.verdict {
            self.breach = verdict.await.unwrap_or(Some(Breach::Unwatched));
            self.verdict = None;
        }
    }

    pub fn breach(&self, exit_code: Option<i32>) -> Option<Breach> {
        self.breach.or((exit_code == Some(FILE_TOO_LONG)).then_some(Breach::FileTooLong(self.limits.disk_mb)))
    }
}

fn thread() -> Builder {
    Builder::new().name("limits".to_owned())
}

struct Watcher {
    allowance: Allowance,
    gauges: Gauges,
    kill_switch: KillSwitch,
    started: Instant,
    /// What the latest look at the descriptors found.
    open_files: Mutex<Arc<OpenFiles>>,
    breach: OnceLock<Breach>,
    has_ended: Mutex<bool>,
    ending: Condvar,
}

impl Watcher {
    fn run(self) -> Option<Breach> {
        std::thread::scope(|scope| {
            let started = [
                thread().spawn_scoped(scope, || self.enforce(self.watch_descriptors())),
                thread().spawn_scoped(scope, || self.enforce(self.watch_directories())),
                thread().spawn_scoped(scope, || self.watch_sessions()),
            ];
            self.enforce(if started.iter().all(Result::is_ok) {
                self.watch_processes()
            } else {
                Err(Breach::Unwatched)
            });
            while !self.gauges.processes.is_empty() {
                std::thread::sleep(FIRST_PAUSE);
            }
            *self.has_ended.lock() = true;
            self.ending.notify_all();
        });
        self.breach.get().copied().or_else(|| self.look_at_what_is_left())
    }

    fn enforce(&self, watched: Result<(), Breach>) {
        if let Err(breach) = watched {
            self.breach.get_or_init(|| breach);
            self.kill_switch.kill();
        }
    }

    /// Returns whether to go on.
    fn pause(&self, length: Duration) -> bool {
        let mut has_ended = self.has_ended.lock();
        if !*has_ended {
            self.ending.wait_for(&mut has_ended, length);
        }
        !*has_ended && self.breach.get().is_none()
    }

    fn open_files(&self) -> Arc<OpenFiles> {
        self.open_files.lock().clone()
    }

    fn watch_processes(&self) -> Result<(), Breach> {
        let limits = self.allowance.limits;
        let (mut memory, mut blind_looks) = (MemoryMeter::new(bytes(limits.memory_mb)), 0);
        while !self.gauges.processes.is_empty() {
            let began = Instant::now();
            let listed = self.gauges.processes.list();
            blind_looks = if listed.is_ok() { 0 } else { blind_looks + 1 };
            if blind_looks >= BLIND_LOOKS {
                return Err(Breach::Unwatched);
            }
            let processes = listed.unwrap_or_default();
            if processes.iter().map(|process| process.threads()).sum::<u64>() > u64::from(limits.processes) {
                return Err(Breach::Processes(limits.processes));
            }
            match memory.look(&self.gauges, &processes, &self.open_files()) {
                Finding::Over => return Err(Breach::Memory(limits.memory_mb)),
                Finding::LookAgain => continue,
                Finding::Within => {}
            }
            if self.allowance.disk.is_nearly_full() {
                return Err(Breach::DiskNearlyFull(limits.disk_mb));
            }
            let is_new = self.started.elapsed() < NEW_FOR;
            if !self.pause(if is_new {
                FIRST_PAUSE
            } else {
                (began.elapsed() * REST).clamp(PAUSE, LONGEST_PAUSE)
            }) {
                break;
            }
        }
        Ok(())
    }

    fn watch_descriptors(&self) -> Result<(), Breach> {
        let enough = bytes(self.allowance.limits.memory_mb);
        let (mut hidden, mut blind_looks) = (HashSet::new(), 0);
        loop {
            let began = Instant::now();
            let processes = self.gauges.processes.list().unwrap_or_default();
            let open = OpenFiles::of(&processes, self.gauges.memory_device, enough);
            // A process that is ending is hidden for a moment too.
            blind_looks = if open.hidden.is_disjoint(&hidden) { 0 } else { blind_looks + 1 };
            if blind_looks >= BLIND_LOOKS {
                return Err(Breach::HiddenProcess);
            }
            hidden.clone_from(&open.hidden);
            *self.open_files.lock() = Arc::new(open);
            if !self.pause((began.elapsed() * REST).clamp(PAUSE * 2, LONGEST_PAUSE * 5)) {
                return Ok(());
            }
        }
    }

    /// Walks the directories now and then, and sooner if the disk has lost as much as the command had left.
    fn watch_directories(&self) -> Result<(), Breach> {
        let disk = &self.allowance.disk;
        let mut blind_looks = 0;
        loop {
            let (began, free, deleted) = (Instant::now(), disk.free_space(), self.open_files().disk_bytes);
            let usage = disk.measure(deleted);
            // A file that was deleted during the walk may be in both, and one that was closed is gone.
            if disk.is_exceeded(&usage, deleted.min(self.open_files().disk_bytes)) {
                return Err(Breach::Disk(self.allowance.limits.disk_mb));
            }
            blind_looks = if usage.is_partial { blind_looks + 1 } else { 0 };
            if blind_looks >= BLIND_LOOKS {
                return Err(Breach::HiddenDirectories);
            }
            let (took, room) = (began.elapsed(), disk.most.saturating_sub(usage.bytes + deleted));
            drop(usage);
            let due = Instant::now() + (took * REST).max(PAUSE_BETWEEN_WALKS);
            let mut pause = took.clamp(PAUSE, LONGEST_PAUSE);
            loop {
                if !self.pause(pause) {
                    return Ok(());
                }
                if Instant::now() >= due || disk.free_space().has_lost(free, room) {
                    break;
                }
                pause = PAUSE;
            }
        }
    }

    fn watch_sessions(&self) {
        let mut pause = LONGEST_PAUSE;
        while self.pause(pause) {
            let began = Instant::now();
            let processes = self.gauges.processes.list().unwrap_or_default();
            pause = (began.elapsed() * REST).clamp(LONGEST_PAUSE, LONGEST_PAUSE * 5);
            priority::lower_sessions(&processes, self.started.elapsed());
        }
    }

    /// Finds a burst that ended between two looks, and a write that the kernel refused.
    fn look_at_what_is_left(&self) -> Option<Breach> {
        let Allowance { limits, disk } = &self.allowance;
        if self.gauges.shared_memory() > bytes(limits.memory_mb) {
            return Some(Breach::Memory(limits.memory_mb));
        }
        disk.is_exceeded(&disk.measure(0), 0).then_some(Breach::Disk(limits.disk_mb))
    }
}
