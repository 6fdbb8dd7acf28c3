//! `limits.memoryMb`.

use super::*;

const OVER: &str = "memory limit of 48 MB";

fn limits() -> Value {
    json!({ "memoryMb": 48 })
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn the_memory_of_all_processes_counts_however_they_detach() {
    let scripts = [
        python_staying("for _ in range(3):\n os.fork() and None\nheld = b'x' * 8 * MB"),
        python_staying(
            "if os.fork() == 0:\n os.setsid()\n os.fork() and os._exit(0)\n held = b'x' * 64 * MB",
        ),
        // A name that is not text, and a process whose first thread has ended.
        python(&format!(
            "libc = ctypes.CDLL(None)\nlibc.prctl(15, b'\\xff) Z')\n\
             def hold():\n time.sleep(0.05)\n held = b'x' * 64 * MB\n time.sleep({STAY})\n os._exit(0)\n\
             threading.Thread(target=hold).start()\nlibc.pthread_exit(None)"
        )),
    ];
    assert_stopped(&OrdinaryServer::start(), &limits(), &scripts, OVER);
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn memory_that_belongs_to_no_process_counts() {
    let scripts = [
        "head -c 64M /dev/zero >/dev/shm/held".to_owned(),
        python_staying(
            "ctypes.CDLL(None).prctl(4, 0)\nheld = os.memfd_create('held')\nfor _ in range(64): os.write(held, b'x' * MB)",
        ),
        python_staying("held = mmap.mmap(-1, 64 * MB)\nfor _ in range(64): held.write(b'x' * MB)"),
        python(
            "libc = ctypes.CDLL(None)\nlibc.shmat.restype = ctypes.c_void_p\nfor _ in range(8):\n \
             at = libc.shmat(libc.shmget(0, 8 * MB, 0o600), None, 0)\n ctypes.memset(at, 1, 8 * MB)\n \
             libc.shmdt(ctypes.c_void_p(at))",
        ),
    ];
    assert_stopped(&OrdinaryServer::start(), &limits(), &scripts, OVER);
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn reserved_addresses_and_tmp_do_not_count_and_shared_pages_count_once() {
    let scripts = [
        python("reserved = mmap.mmap(-1, 1 << 36, mmap.MAP_PRIVATE, 0)\ntime.sleep(0.2)"),
        "head -c 64M /dev/zero >/tmp/cache; sleep 0.2".to_owned(),
        python("held = b'x' * 24 * MB\nos.fork()\nos.fork()\ntime.sleep(0.3)"),
        python(
            "for file, size in (os.open('/dev/shm/held', os.O_CREAT | os.O_RDWR), 15), (os.memfd_create('held'), 15):\n \
             os.ftruncate(file, size * MB)\n globals()[str(file)] = held = mmap.mmap(file, 0)\n \
             for _ in range(size): held.write(b'x' * MB)\ntime.sleep(0.3)",
        ),
    ];
    assert_allowed(&OrdinaryServer::start(), &limits(), &scripts);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_can_neither_mount_a_file_system_nor_hide_a_process() {
    let server = OrdinaryServer::start();
    let mounting = "unshare --user true 2>&1 | grep 'not permitted'".to_owned();
    assert_allowed(&server, &limits(), &[mounting]);
    let unreadable = format!("cp /bin/sleep .; chmod 111 sleep; ./sleep {STAY}");
    assert_stopped(&server, &limits(), &[unreadable], "executed but not read");
}
