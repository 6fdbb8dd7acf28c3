//! The files through which the server looks into a sandbox. They show the sandbox's own namespaces, so the launcher
//! opens them there and hands them over.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::processes::ProcessTable;

/// What the kernel keeps for a file in memory, and for a message or a semaphore, besides their contents.
const INODE_BYTES: u64 = 1024;
const IPC_ITEM_BYTES: u64 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Gauge {
    Processes,
    /// The sandbox's only writable file system in memory, which holds `/dev/shm`.
    Devices,
    Segments,
    MessageQueues,
    Semaphores,
}

impl Gauge {
    /// Opens those that this kernel has.
    pub fn open_all() -> impl Iterator<Item = (Self, File)> {
        let paths = [
            (Self::Processes, "/proc"),
            (Self::Devices, "/dev"),
            (Self::Segments, "/proc/sysvipc/shm"),
            (Self::MessageQueues, "/proc/sysvipc/msg"),
            (Self::Semaphores, "/proc/sysvipc/sem"),
        ];
        paths.into_iter().filter_map(|(gauge, path)| Some((gauge, File::open(path).ok()?)))
    }
}

pub struct Gauges {
    files: HashMap<Gauge, File>,
    pub processes: ProcessTable,
    /// The device number of the sandbox's `/dev`.
    pub memory_device: u64,
}

impl Gauges {
    pub fn new(opened: Vec<(Gauge, OwnedFd)>) -> io::Result<Self> {
        let files: HashMap<_, _> =
            opened.into_iter().map(|(gauge, file)| (gauge, File::from(file))).collect();
        let required = |gauge: Gauge| {
            files.get(&gauge).ok_or_else(|| io::Error::other("the sandbox has no /proc or /dev"))
        };
        let root = PathBuf::from(format!("/proc/self/fd/{}", required(Gauge::Processes)?.as_raw_fd()));
        let memory_device = rustix::fs::fstat(required(Gauge::Devices)?)?.st_dev;
        Ok(Self { files, processes: ProcessTable { root }, memory_device })
    }

    /// The memory that belongs to no one process: the files in `/dev`, and System V objects.
    pub fn shared_memory(&self) -> u64 {
        let devices = self.files.get(&Gauge::Devices).and_then(|devices| rustix::fs::fstatvfs(devices).ok());
        let files = devices.map_or(0, |space| {
            space.f_blocks.saturating_sub(space.f_bfree) * space.f_frsize
                + space.f_files.saturating_sub(space.f_ffree) * INODE_BYTES
        });
        files
            + self.total(Gauge::Segments, &[("rss", 1), ("swap", 1)])
            + self.total(Gauge::MessageQueues, &[("cbytes", 1), ("qnum", IPC_ITEM_BYTES)])
            + self.total(Gauge::Semaphores, &[("nsems", IPC_ITEM_BYTES)])
    }

    /// Adds up some columns of a table, each multiplied by the bytes that one of its units takes.
    fn total(&self, gauge: Gauge, columns: &[(&str, u64)]) -> u64 {
        let mut table = String::new();
        if let Some(mut file) = self.files.get(&gauge) {
            file.rewind().and_then(|()| file.read_to_string(&mut table)).ok();
        }
        let mut rows = table.lines();
        let bytes_in =
            |name: &str| columns.iter().find(|(column, _)| *column == name).map_or(0, |(_, bytes)| *bytes);
        let units: Vec<u64> = rows.next().unwrap_or_default().split_whitespace().map(bytes_in).collect();
        let cells = rows.flat_map(|row| row.split_whitespace().zip(&units));
        cells.map(|(cell, unit)| cell.parse::<u64>().unwrap_or_default().saturating_mul(*unit)).sum()
    }
}
