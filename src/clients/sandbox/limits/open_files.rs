//! What a sandbox holds through descriptors alone: files that are deleted, and files in memory that never had a name.

use std::collections::HashSet;
use std::fs::File;
use std::io;

use rustix::fs::{AtFlags, Dir, FileType, readlinkat, statat};

use super::processes::Process;
use crate::clients::sandbox::directories::{FileId, allocated_bytes};

/// About what the kernel keeps for an open file or an idle socket.
const DESCRIPTOR_BYTES: u64 = 2048;

#[derive(Default)]
pub struct OpenFiles {
    pub disk_bytes: u64,
    pub memory_bytes: u64,
    /// The inodes of the files that `memory_bytes` counts.
    pub memory_files: HashSet<u64>,
    /// The processes whose descriptors the server may not list.
    pub hidden: HashSet<u32>,
    counted: HashSet<FileId>,
}

impl OpenFiles {
    /// Leaves out files on `counted_device`, and stops once it has found more than `enough` bytes of memory.
    pub fn of(processes: &[Process], counted_device: u64, enough: u64) -> Self {
        let mut open = Self::default();
        for process in processes.iter().filter(|process| process.is_alive()) {
            if open.memory_bytes > enough {
                break;
            }
            let added = open.add(process, counted_device);
            if added.is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
                open.hidden.insert(process.id);
            }
        }
        open
    }

    fn add(&mut self, process: &Process, counted_device: u64) -> io::Result<()> {
        let descriptors = File::open(process.path("fd"))?;
        for entry in Dir::read_from(&descriptors)? {
            let entry = entry?;
            self.memory_bytes += DESCRIPTOR_BYTES;
            let Ok(file) = statat(&descriptors, entry.file_name(), AtFlags::empty()) else { continue };
            let is_nameless =
                file.st_nlink == 0 && FileType::from_raw_mode(file.st_mode) == FileType::RegularFile;
            if !is_nameless || file.st_dev == counted_device || !self.counted.insert(FileId::of(&file)) {
                continue;
            }
            let Ok(target) = readlinkat(&descriptors, entry.file_name(), Vec::new()) else { continue };
            if target.to_bytes().starts_with(b"/memfd:") {
                self.memory_bytes += allocated_bytes(&file);
                self.memory_files.insert(file.st_ino);
            } else {
                self.disk_bytes += allocated_bytes(&file);
            }
        }
        Ok(())
    }
}
