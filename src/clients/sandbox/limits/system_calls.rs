//! The system calls through which a command could take memory, disk or priority without being measured, or leave its
//! network.
//!
//! Each is answered as an older kernel, a simpler file system or a container would answer it, so that programs take
//! the other way that they already have.

use std::collections::BTreeMap;

use rustix::process::Resource;
use seccompiler::SeccompCmpOp::{Eq, Ge, Le, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, Result, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch,
};

/// x86-64 offers most calls under a second number, which has this bit.
const X32: i64 = 0x4000_0000;
/// The second numbers of `ioctl`, `ptrace` and `process_vm_writev`, which do not follow that rule.
const X32_OTHERS: [i64; 3] = [X32 | 514, X32 | 521, X32 | 540];
/// `FS_IOC_RESVSP`, `FS_IOC_RESVSP64` and `FS_IOC_ZERO_RANGE`, which do what `fallocate` does.
const RESERVING_IOCTLS: [u32; 3] = [0x4030_5828, 0x4030_582a, 0x4030_5839];
const TERABYTE: u64 = 1 << 40;

/// A comparison of the argument at a position.
type Test = (u8, SeccompCmpArgLen, SeccompCmpOp, u64);

fn int(position: u8, comparison: SeccompCmpOp, value: u32) -> Test {
    (position, SeccompCmpArgLen::Dword, comparison, value.into())
}

fn long(position: u8, comparison: SeccompCmpOp, value: u64) -> Test {
    (position, SeccompCmpArgLen::Qword, comparison, value)
}

/// Of the bits in `mask`, exactly those in `set` are set.
fn bits(position: u8, mask: i32, set: i32) -> Test {
    int(position, MaskedEq(mask.cast_unsigned().into()), set.cast_unsigned())
}

fn has(position: u8, flag: i32) -> Test {
    bits(position, flag, flag)
}

pub fn filter(longest_file: u64) -> Result<()> {
    answer(
        libc::EPERM,
        vec![
            // In a user namespace of its own, a command could mount file systems in memory.
            (libc::SYS_unshare, vec![has(0, libc::CLONE_NEWUSER)]),
            (libc::SYS_clone, vec![has(0, libc::CLONE_NEWUSER)]),
            // The descriptors of only one thread of each process are measured.
            (libc::SYS_unshare, vec![has(0, libc::CLONE_FILES)]),
            (libc::SYS_clone, vec![bits(0, libc::CLONE_THREAD | libc::CLONE_FILES, libc::CLONE_THREAD)]),
            // These sockets lead to a virtual machine's host, and most kernels let them out of a network namespace.
            (libc::SYS_socket, vec![int(0, Eq, libc::AF_VSOCK.cast_unsigned())]),
            // The sandbox's first process is bubblewrap's, and is under none of these rules.
            (libc::SYS_ptrace, vec![int(1, Eq, 1)]),
            (libc::SYS_process_vm_writev, vec![int(0, Eq, 1)]),
        ],
    )?;
    let mut missing = vec![
        // A filter cannot read this call's flags.
        (libc::SYS_clone3, vec![]),
        (libc::SYS_close_range, vec![has(2, libc::CLOSE_RANGE_UNSHARE.cast_signed())]),
        // A ring can hold files without descriptors, and makes calls that pass no filter.
        (libc::SYS_io_uring_setup, vec![]),
        (libc::SYS_memfd_secret, vec![]),
    ];
    missing.extend(X32_OTHERS.map(|call| (call, vec![])));
    answer(libc::ENOSYS, missing)?;

    // Reserving space could fill a whole disk between two looks. A length over the limit is left for the kernel to
    // refuse, with the signal that says why.
    let mut reserving = vec![
        (libc::SYS_fallocate, vec![int(1, Eq, 0), long(3, Le, longest_file)]),
        (libc::SYS_fallocate, vec![int(1, Ne, 0), bits(1, libc::FALLOC_FL_PUNCH_HOLE, 0)]),
    ];
    reserving.extend(RESERVING_IOCTLS.map(|request| (libc::SYS_ioctl, vec![int(1, Eq, request)])));
    answer(libc::EOPNOTSUPP, reserving)?;

    // .NET asks for a sparse file of two terabytes as it starts. It can do without, but the kernel's signal would kill it.
    answer(libc::EFBIG, vec![(libc::SYS_ftruncate, vec![long(1, Ge, TERABYTE.max(longest_file + 1))])])?;

    // These succeed and do nothing, because programs that make them give up if they fail.
    answer(
        0,
        vec![
            (libc::SYS_ioprio_set, vec![]),
            // Many test scripts begin with `ulimit -c unlimited`. A call that reads the limit is left alone.
            (libc::SYS_prlimit64, vec![int(1, Eq, Resource::Core as u32), long(3, Eq, 0)]),
            // It would hide a process's descriptors from the server.
            (libc::SYS_prctl, vec![int(0, Eq, libc::PR_SET_DUMPABLE.cast_unsigned()), int(1, Eq, 0)]),
        ],
    )
}

/// Has each call return this error number when all its tests hold.
fn answer(error: i32, calls: Vec<(i64, Vec<Test>)>) -> Result<()> {
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();
    for (call, tests) in calls {
        let mut conditions = Vec::new();
        for (position, width, comparison, value) in tests {
            conditions.push(SeccompCondition::new(position, width, comparison, value)?);
        }
        let rule = if conditions.is_empty() { None } else { Some(SeccompRule::new(conditions)?) };
        for number in [call, call | X32] {
            rules.entry(number).or_default().extend(rule.clone());
        }
    }
    let architecture = TargetArch::try_from(std::env::consts::ARCH)?;
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        SeccompAction::Errno(error.cast_unsigned()),
        architecture,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
