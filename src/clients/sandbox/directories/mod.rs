//! Measuring and removing what commands have written, whatever its permissions, its depth and its links.
//!
//! Every function here blocks.

mod walk;

use std::collections::HashSet;
use std::ffi::CStr;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{AtFlags, Stat, unlinkat};

pub(super) use self::walk::FileId;
use self::walk::{Next, Permissions, Visitor, is_directory, walk};

/// The least that a file counts for, since even an empty one takes an inode.
const MIN_FILE_BYTES: u64 = 4096;
/// A file of this size is counted once even if it is moved during the walk. Smaller ones are too many to remember
/// on every walk.
const REMEMBERED_BYTES: u64 = 1 << 20;
/// Some file systems skip entries of a directory that shrinks while it is read.
const REMOVAL_PASSES: usize = 3;

/// The space that a file takes on its device, which for a sparse file is less than its length.
pub(super) fn allocated_bytes(file: &Stat) -> u64 {
    u64::try_from(file.st_blocks).unwrap_or_default().saturating_mul(512)
}

/// The space that some trees take together. A file with several names counts once.
pub struct DiskUsage {
    pub bytes: u64,
    /// The length of the longest file.
    pub longest: u64,
    /// Whether something could not be read, and so is not counted.
    pub is_partial: bool,
    enough: u64,
    remembered_bytes: u64,
    counted: HashSet<FileId>,
}

impl DiskUsage {
    /// Stops counting once it has found more than `enough` bytes.
    pub fn of(roots: &[impl AsRef<Path>], enough: u64) -> Self {
        Self::remembering(REMEMBERED_BYTES, roots, enough)
    }

    /// Takes more memory than `of`, and counts no file twice, however it is moved during the walk.
    pub fn exactly(roots: &[impl AsRef<Path>], enough: u64) -> Self {
        Self::remembering(0, roots, enough)
    }

    fn remembering(remembered_bytes: u64, roots: &[impl AsRef<Path>], enough: u64) -> Self {
        let mut usage = Self {
            bytes: 0,
            longest: 0,
            is_partial: false,
            enough,
            remembered_bytes,
            counted: HashSet::new(),
        };
        for root in roots {
            let walked = walk(root.as_ref(), Permissions::Restore, &mut usage);
            usage.is_partial |= walked.is_err();
        }
        usage
    }
}

impl Visitor for DiskUsage {
    fn visit(&mut self, _: BorrowedFd<'_>, _: &CStr, entry: &Stat) -> rustix::io::Result<Next> {
        let bytes = allocated_bytes(entry).max(MIN_FILE_BYTES);
        let may_recur = is_directory(entry) || entry.st_nlink > 1 || bytes >= self.remembered_bytes;
        // A directory is entered all the same, since it may have been moved before the walk got inside.
        if !may_recur || self.counted.insert(FileId::of(entry)) {
            self.bytes = self.bytes.saturating_add(bytes);
            self.longest = self.longest.max(u64::try_from(entry.st_size).unwrap_or_default());
        }
        Ok(if self.bytes > self.enough { Next::Stop } else { Next::Enter })
    }
}

/// Deletes a tree, and succeeds if there is none. Another file system that is mounted inside it is left alone.
pub fn remove(root: &Path) -> io::Result<()> {
    #[derive(Default)]
    struct Removal {
        device: Option<u64>,
    }

    impl Visitor for Removal {
        fn visit(&mut self, parent: BorrowedFd<'_>, name: &CStr, entry: &Stat) -> rustix::io::Result<Next> {
            if !is_directory(entry) {
                return unlinkat(parent, name, AtFlags::empty()).map(|()| Next::Skip);
            }
            Ok(if *self.device.get_or_insert(entry.st_dev) == entry.st_dev {
                Next::Enter
            } else {
                Next::Skip
            })
        }

        fn leave(&mut self, parent: BorrowedFd<'_>, name: &CStr) -> rustix::io::Result<()> {
            unlinkat(parent, name, AtFlags::REMOVEDIR)
        }
    }

    let mut walked = Ok(());
    for _ in 0..REMOVAL_PASSES {
        walked = walk(root, Permissions::Widen, &mut Removal::default());
        if root.symlink_metadata().is_err() {
            return walked;
        }
    }
    walked.and(Err(io::ErrorKind::PermissionDenied.into()))
}

/// Lets the server's user read and write every directory of a tree.
pub fn unlock(root: &Path) -> io::Result<()> {
    struct Everything;

    impl Visitor for Everything {
        fn visit(&mut self, _: BorrowedFd<'_>, _: &CStr, _: &Stat) -> rustix::io::Result<Next> {
            Ok(Next::Enter)
        }
    }

    walk(root, Permissions::Widen, &mut Everything)
}

/// Moves a directory to another parent, which the system allows only if the directory itself is writable.
pub fn relocate(directory: &Path, place: &Path) -> io::Result<()> {
    let found = directory.symlink_metadata()?;
    if found.is_dir() && found.permissions().mode() & 0o200 == 0 {
        std::fs::set_permissions(directory, std::fs::Permissions::from_mode(0o700))?;
    }
    std::fs::rename(directory, place)
}
