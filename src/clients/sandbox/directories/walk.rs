//! A walk through a tree that a command made, and may still be changing.
//!
//! Every call names one entry of an open directory and follows no link, so the walk cannot be led out of the tree and
//! needs no path of any length. It keeps few descriptors open and does not recurse, so any depth will do.

use std::ffi::{CStr, CString};
use std::io;
use std::mem::replace;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{self, Access, AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use rustix::process::geteuid;

/// Below this depth, a directory is closed while the walk is under it, and is found again through `..`.
const OPEN_LEVELS: usize = 32;
const PLACE: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// What a walk does about a directory whose permissions shut out its owner.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Permissions {
    /// Makes it readable while the walk is inside.
    Restore,
    /// Makes it readable and writable for good.
    Widen,
}

pub enum Next {
    /// Goes on, into the entry if it is a directory.
    Enter,
    Skip,
    Stop,
}

pub trait Visitor {
    /// Is called for every entry, the root included.
    fn visit(&mut self, parent: BorrowedFd<'_>, name: &CStr, entry: &Stat) -> rustix::io::Result<Next>;

    /// Is called for a directory after everything in it.
    fn leave(&mut self, _parent: BorrowedFd<'_>, _name: &CStr) -> rustix::io::Result<()> {
        Ok(())
    }
}

/// What tells one file from every other, whatever its names.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

impl FileId {
    pub fn of(entry: &Stat) -> Self {
        Self { device: entry.st_dev, inode: entry.st_ino }
    }
}

pub fn is_directory(entry: &Stat) -> bool {
    FileType::from_raw_mode(entry.st_mode) == FileType::Directory
}

enum Parent {
    Open(OwnedFd),
    Closed(FileId),
}

/// A directory that the walk is inside.
struct Level {
    name: CString,
    parent: Parent,
    /// The parent's other directories that are still to be entered.
    siblings: Vec<CString>,
    /// Its permissions, if the walk changed them and is to put them back.
    original_mode: Option<Mode>,
}

struct Walk<'a, V> {
    visitor: &'a mut V,
    permissions: Permissions,
    is_stopped: bool,
    first_error: Option<Errno>,
}

/// Goes on past what it cannot read, and returns the first such error. An entry that has vanished is no error.
pub fn walk(root: &Path, permissions: Permissions, visitor: &mut impl Visitor) -> io::Result<()> {
    let (parent, name) = root.parent().zip(root.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let name = CString::new(name.as_bytes())?;
    let mut walk = Walk { visitor, permissions, is_stopped: false, first_error: None };
    if let Some(parent) = walk.note(fs::open(parent, PLACE, Mode::empty())) {
        let mut pending = Vec::new();
        walk.visit(parent.as_fd(), &name, &mut pending);
        walk.descend(parent, pending)?;
    }
    walk.first_error.map_or(Ok(()), |error| Err(error.into()))
}

impl<V: Visitor> Walk<'_, V> {
    fn descend(&mut self, mut current: OwnedFd, mut pending: Vec<CString>) -> io::Result<()> {
        let mut levels: Vec<Level> = Vec::new();
        loop {
            if let Some(name) = pending.pop().filter(|_| !self.is_stopped) {
                let opened = open(current.as_fd(), &name, self.permissions);
                let Some((directory, original_mode)) = self.note(opened) else { continue };
                let siblings = replace(&mut pending, self.list(directory.as_fd()));
                let parent = match replace(&mut current, directory) {
                    parent if levels.len() < OPEN_LEVELS => Parent::Open(parent),
                    parent => Parent::Closed(FileId::of(&fs::fstat(parent)?)),
                };
                levels.push(Level { name, parent, siblings, original_mode });
                continue;
            }
            let Some(level) = levels.pop() else { return Ok(()) };
            let parent = match level.parent {
                Parent::Open(parent) => parent,
                Parent::Closed(expected) => find_parent(current.as_fd(), expected)?,
            };
            if let Some(mode) = level.original_mode {
                self.note(restore(current.as_fd(), mode));
            }
            (current, pending) = (parent, level.siblings);
            let left = self.visitor.leave(current.as_fd(), &level.name);
            self.note(left);
        }
    }

    /// Visits a directory's entries, and returns the directories to enter.
    fn list(&mut self, directory: BorrowedFd<'_>) -> Vec<CString> {
        let mut pending = Vec::new();
        for entry in self.note(Dir::read_from(directory)).into_iter().flatten() {
            let Some(entry) = self.note(entry).filter(|_| !self.is_stopped) else { break };
            if ![c".", c".."].contains(&entry.file_name()) {
                self.visit(directory, entry.file_name(), &mut pending);
            }
        }
        pending
    }

    fn visit(&mut self, parent: BorrowedFd<'_>, name: &CStr, pending: &mut Vec<CString>) {
        let Some(entry) = self.note(fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)) else { return };
        let next = self.visitor.visit(parent, name, &entry);
        match self.note(next) {
            Some(Next::Enter) if is_directory(&entry) => pending.push(name.to_owned()),
            Some(Next::Stop) => self.is_stopped = true,
            _ => {}
        }
    }

    fn note<T>(&mut self, result: rustix::io::Result<T>) -> Option<T> {
        // `PERM` is another user's directory, which no command can have written in either.
        let is_harmless = |error: &Errno| [Errno::NOENT, Errno::NOTDIR, Errno::PERM].contains(error);
        let error = result.as_ref().err().copied().filter(|error| !is_harmless(error));
        self.first_error = self.first_error.or(error);
        result.ok()
    }
}

/// Opens a directory for reading. Also returns the permissions to restore, if there are any.
fn open(
    parent: BorrowedFd<'_>,
    name: &CStr,
    permissions: Permissions,
) -> rustix::io::Result<(OwnedFd, Option<Mode>)> {
    let (needed, access) = match permissions {
        Permissions::Restore => (Mode::RUSR | Mode::XUSR, Access::READ_OK | Access::EXEC_OK),
        Permissions::Widen => (Mode::RWXU, Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK),
    };
    let place = fs::openat(parent, name, PLACE | OFlags::NOFOLLOW, Mode::empty())?;
    let found = fs::fstat(&place)?;
    let (mode, mut original_mode) = (Mode::from_raw_mode(found.st_mode), None);
    if !mode.contains(needed) || found.st_uid != geteuid().as_raw() {
        // Unlike its name, this path cannot be swapped for a link meanwhile.
        let path = format!("/proc/self/fd/{}", place.as_raw_fd());
        if fs::access(&path, access).is_err() {
            fs::chmod(&path, mode | needed)?;
            original_mode = Some(mode).filter(|_| permissions == Permissions::Restore);
        }
    }
    Ok((fs::openat(&place, c".", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?, original_mode))
}

/// Leaves alone permissions that the command has changed since.
fn restore(directory: BorrowedFd<'_>, original: Mode) -> rustix::io::Result<()> {
    let is_as_left = Mode::from_raw_mode(fs::fstat(directory)?.st_mode) == original | Mode::RUSR | Mode::XUSR;
    if is_as_left { fs::fchmod(directory, original) } else { Ok(()) }
}

fn find_parent(directory: BorrowedFd<'_>, expected: FileId) -> io::Result<OwnedFd> {
    let parent = fs::openat(directory, c"..", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
    if FileId::of(&fs::fstat(&parent)?) == expected {
        Ok(parent)
    } else {
        Err(io::Error::other("a directory was moved while it was being read"))
    }
}
