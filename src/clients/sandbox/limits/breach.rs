//! Why a command was stopped for what it took of the machine.

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Breach {
    #[error("the command went over its memory limit of {0} MB; an admin can raise its limits.memoryMb")]
    Memory(u32),
    #[error(
        "the command went over its limit of {0} processes and threads; an admin can raise its limits.processes"
    )]
    Processes(u32),
    #[error(
        "the command went over its disk limit of {0} MB, which binds its working directory and /tmp together, and \
         each file that it writes; an admin can raise its limits.diskMb"
    )]
    Disk(u32),
    /// Only the exit code says so, and a command may have chosen that code itself.
    #[error(
        "the command exited with code 153, as a program does that makes a file too long. Its disk limit of {0} MB \
         binds each file; if that is why, an admin can raise its limits.diskMb"
    )]
    FileTooLong(u32),
    #[error(
        "the command was stopped because the server's disk is nearly full, and has lost more than the command's \
         limits.diskMb of {0} MB since it started; free some space there"
    )]
    DiskNearlyFull(u32),
    #[error(
        "the command was stopped because its directories kept changing so that they could not be measured against \
         its limits.diskMb; it must not keep locking or moving them"
    )]
    HiddenDirectories,
    #[error(
        "the command was stopped because it ran a program that may be executed but not read, whose files cannot be \
         measured against its limits; make that program readable"
    )]
    HiddenProcess,
    #[error(
        "the command was stopped because the server could not measure it against its limits; check the server's own \
         limits on threads and open files"
    )]
    Unwatched,
}
