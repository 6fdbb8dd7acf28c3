//! What a command can and cannot reach under real bubblewrap.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use sluicegate::clients::sandbox::{self, Job, Sandbox, StartError};
use sluicegate::domain::commands::Mount;
use tempfile::{TempDir, tempdir};

use super::processes::{await_end, await_sleepers, failure, finish, nap, printed, shell, start};
use super::{assert_passes, handed_down, this_test_again};
use crate::support::block_on;

/// A directory with a data directory and a key file in it, both to be hidden.
struct Host(TempDir);

impl Host {
    fn new() -> Self {
        let host = Self(tempdir().unwrap());
        for (file, content) in [
            ("app/data/master.key", "private"),
            ("app/data/workspaces/other/notes", "private"),
            ("app/data/workspaces/own/notes", "own"),
            ("outside.key", "private"),
            ("tools/readme", "public"),
        ] {
            fs::create_dir_all(host.path(file).parent().unwrap()).unwrap();
            fs::write(host.path(file), format!("{content}\n")).unwrap();
        }
        host
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    /// The script finds this directory's path in `$HOST`.
    fn job(&self, script: &str, mounts: &[(&str, bool)]) -> Job {
        let mounts =
            mounts.iter().map(|&(path, writable)| Mount { path: self.path(path), writable }).collect();
        let hidden =
            ["app/data", "app/data/master.key", "outside.key", "absent"].map(|path| self.path(path)).into();
        let sandbox = Sandbox { mounts, hidden, ..Sandbox::default() };
        let env = vec![("HOST".to_owned(), self.0.path().display().to_string())];
        Job { env, ..shell(script, &self.path("app/data/workspaces/own"), Some(sandbox)) }
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_sees_its_workspace_and_a_read_only_system() {
    let script = r#"
        echo "$PWD $HOME $(cat notes) [$(ls -A /tmp)]"
        for path in "$HOST" /etc/shadow /etc/ssl/private /home /root /var /run; do [ -e "$path" ] && echo "sees $path"; done
        for path in / /usr /usr/bin /etc /etc/passwd /proc/sys/kernel/core_pattern /tmp .; do [ -w $path ] && echo "writes $path"; done
        grep CapEff /proc/self/status
        ls /proc/self/fd | xargs"#;
    let expected =
        "/workspace /workspace own []\nwrites /tmp\nwrites .\nCapEff:\t0000000000000000\n0 1 2 3\n";
    assert_eq!(printed(Host::new().job(script, &[])), expected);
}

#[test]
#[ignore = "needs bubblewrap"]
fn mounts_are_writable_only_if_they_say_so_in_whatever_order_they_come() {
    let host = Host::new();
    let script = r#"cd "$HOST"; cat tools/readme; touch tools/new new; true"#;
    assert_eq!(printed(host.job(script, &[("tools", true), ("", false)])), "public\n");
    assert!(host.path("tools/new").exists() && !host.path("new").exists());
}

#[test]
#[ignore = "needs bubblewrap"]
fn what_is_hidden_stays_hidden_inside_any_mount() {
    let host = Host::new();
    symlink(host.path("app"), host.path("tools/link")).unwrap();
    let script = r#"grep -Rhs -e private -e public "$HOST"; cat notes"#;
    assert_eq!(printed(host.job(script, &[("", false)])), "public\nown\n");
    assert_eq!(printed(host.job(script, &[("", true), ("app", false)])), "public\nown\n");
    assert_eq!(printed(host.job(script, &[("tools/link", true)])), "own\n");

    printed(
        host.job(r#"cd "$HOST"; mv app moved; rm -rf app/data outside.key; touch app/new"#, &[("", true)]),
    );
    assert!(["app/data/master.key", "outside.key", "app/new"].iter().all(|path| host.path(path).exists()));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_system_directory_can_hold_something_hidden() {
    let directory = tempdir().unwrap();
    let list = |hidden| {
        printed(shell("ls /usr/share", directory.path(), Some(Sandbox { hidden, ..Sandbox::default() })))
    };
    assert_ne!(list(Vec::new()), "");
    assert_eq!(list(vec!["/usr/share".into()]), "");
}

#[test]
fn a_mount_that_cannot_be_granted_is_named() {
    let host = Host::new();
    symlink(host.path("app/data"), host.path("link")).unwrap();
    for (path, why) in [
        ("app/data/workspaces", "the server's own data"),
        ("link", "the server's own data"),
        ("missing", "cannot be opened"),
        ("tools/../app", "without `..`"),
        ("/", "the sandbox's own"),
    ] {
        let said = failure(host.job("true", &[(path, false)])).to_string();
        assert!(said.contains(path) && said.contains(why), "{said}");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn namespaces_are_private_and_the_network_is_granted() {
    let (directory, listener) = (tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let job = |script: &str, network| {
        shell(script, directory.path(), Some(Sandbox { network, ..Sandbox::default() }))
    };
    for namespace in ["pid", "ipc", "uts", "net"].map(|name| format!("/proc/self/ns/{name}")) {
        let inside = printed(job(&format!("readlink {namespace}"), false));
        assert_ne!(Path::new(inside.trim()), fs::read_link(namespace).unwrap());
    }
    let connect = format!("bash -c ': </dev/tcp/127.0.0.1/{}'", listener.local_addr().unwrap().port());
    assert_eq!([false, true].map(|network| finish(start(job(&connect, network))).2), [Some(1), Some(0)]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_process_that_left_its_session_is_killed_too() {
    let (host, nap) = (Host::new(), nap());
    let running = start(host.job(&format!("setsid -f sleep {nap}; sleep {nap}"), &[]));
    await_sleepers(&nap, 2);
    block_on(running.kill());
    await_end(&nap);
    printed(host.job(&format!("setsid -f sleep {nap}"), &[]));
    await_end(&nap);
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_launcher_leaves_no_trace_and_is_not_touched_by_the_commands_variables() {
    let host = Host::new();
    let held = printed(host.job("readlink /proc/[0-9]*/fd/* /proc/[0-9]*/exe; true", &[]));
    assert!(held.contains("pipe:") && !held.contains("sluicegate"), "{held}");

    // The loader complains once in each program that it starts with this.
    let env = vec![("LD_PRELOAD".to_owned(), "/absent.so".to_owned())];
    let (_, said, _) = finish(start(Job { argv: vec!["true".into()], env, ..host.job("", &[]) }));
    assert_eq!(said.matches("/absent.so").count(), 1, "{said}");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_test_passes_where_bubblewrap_works() {
    assert!(block_on(sandbox::test()).unwrap().starts_with("bubblewrap works"));
}

#[test]
fn a_missing_or_broken_bubblewrap_names_the_fix() {
    if let Some(part) = handed_down() {
        for said in [block_on(sandbox::test()).unwrap_err(), failure(Host::new().job("true", &[]))] {
            assert!(matches!(said, StartError::NoBubblewrap | StartError::Sandbox(_)), "{said}");
            assert!(said.to_string().contains(&part), "{said}");
        }
        return;
    }
    let directory = tempdir().unwrap();
    assert_passes(this_test_again("Install the package bubblewrap").env("PATH", directory.path()));
    // A shell knows none of bubblewrap's options, so it complains and fails as a broken one would.
    symlink("/bin/sh", directory.path().join("bwrap")).unwrap();
    assert_passes(this_test_again("could not be set up (bwrap: ").env("PATH", directory.path()));
}
