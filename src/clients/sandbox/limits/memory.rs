//! How much memory a sandbox holds. Address space that is only reserved does not count, and neither do pages of files
//! on disk, which the kernel can drop.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader};

use super::gauges::Gauges;
use super::open_files::OpenFiles;
use super::processes::{Process, bytes_in};

/// What a process shares with no other.
const PRIVATE: [&str; 2] = ["VmPTE:", "HugetlbPages:"];
/// What it may share, so that a sum over processes is too high.
const SHAREABLE: [&str; 3] = ["RssAnon:", "VmSwap:", "RssShmem:"];
/// A process that seems to borrow its parent's memory is counted all the same after this many looks in a row.
const LOOKS_WHILE_BORROWING: u32 = 25;

pub enum Finding {
    Within,
    /// Processes are read one after another, so one look can count a page that moved between them twice.
    LookAgain,
    Over,
}

pub struct MemoryMeter {
    limit: u64,
    was_over: bool,
    looks_while_borrowing: u32,
}

impl MemoryMeter {
    pub fn new(limit: u64) -> Self {
        Self { limit, was_over: false, looks_while_borrowing: 0 }
    }

    pub fn look(&mut self, gauges: &Gauges, processes: &[Process], open: &OpenFiles) -> Finding {
        let private: u64 = processes.iter().map(|process| process.bytes(&PRIVATE)).sum();
        let certain = gauges.shared_memory() + open.memory_bytes + private;
        let at_most: u64 = processes.iter().map(|process| process.bytes(&SHAREABLE)).sum();
        // An exact count walks page tables, so it is made only if the quick one is over.
        if certain + at_most <= self.limit {
            *self = Self::new(self.limit);
            return Finding::Within;
        }
        let (mut own, mut borrowed) = (certain, 0);
        for process in processes {
            let sum = if gauges.processes.may_borrow_memory(process) { &mut borrowed } else { &mut own };
            *sum += share_of(process, &open.memory_files);
        }
        self.looks_while_borrowing =
            if own + borrowed > self.limit { self.looks_while_borrowing + 1 } else { 0 };
        let was_over = std::mem::replace(&mut self.was_over, own > self.limit);
        match self.was_over {
            _ if self.looks_while_borrowing > LOOKS_WHILE_BORROWING => Finding::Over,
            true if was_over => Finding::Over,
            true => Finding::LookAgain,
            false => Finding::Within,
        }
    }
}

/// A process's memory, in which a page that several have counts in equal parts for each.
fn share_of(process: &Process, counted_files: &HashSet<u64>) -> u64 {
    let exact = || -> io::Result<u64> {
        let totals = process.read("smaps_rollup")?;
        // Kernels before 5.3 do not divide the total by kind.
        let anonymous = bytes_in(&totals, "Pss_Anon:").unwrap_or_else(|| process.bytes(&["RssAnon:"]));
        let shared =
            if process.bytes(&["RssShmem:"]) > 0 { shared_mappings(process, counted_files)? } else { 0 };
        Ok(anonymous + bytes_in(&totals, "SwapPss:").unwrap_or_default() + shared)
    };
    exact().unwrap_or_else(|error| match error.kind() {
        io::ErrorKind::PermissionDenied => process.bytes(&SHAREABLE),
        _ => 0,
    })
}

/// The shared memory that only a mapping holds. What has a name or a descriptor is counted through that.
fn shared_mappings(process: &Process, counted_files: &HashSet<u64>) -> io::Result<u64> {
    let (mut bytes, mut counts) = (0, false);
    for line in BufReader::new(File::open(process.path("smaps"))?).split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        let mut words = line.split_whitespace();
        if !words.next().unwrap_or_default().ends_with(':') {
            let (inode, name) =
                (words.nth(3).and_then(|inode| inode.parse::<u64>().ok()), words.next().unwrap_or_default());
            counts = name == "/dev/zero"
                || name.starts_with("[anon_shmem:")
                || name.starts_with("/memfd:") && inode.is_none_or(|inode| !counted_files.contains(&inode));
        } else if counts {
            bytes += bytes_in(&line, "Pss:").unwrap_or_default();
        }
    }
    Ok(bytes)
}
