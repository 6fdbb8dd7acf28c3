//! What holds for every command, bare or in a sandbox.

use std::path::Path;

use command_fds::CommandFdExt;
use futures_util::FutureExt;
use sluicegate::clients::sandbox::{self, Job, MAX_VALUE_BYTES, ProcessEvent, Sandbox, StartError};
use tempfile::tempdir;

use super::{assert_passes, handed_down, this_test_again};
use crate::support::{Running, block_on, eventually};

macro_rules! both_ways {
    ($($test:ident),+ $(,)?) => {
        mod bare {
            $(#[test] fn $test() { super::$test(None) })+
        }
        mod sandboxed {
            $(#[test] #[ignore = "needs bubblewrap"] fn $test() { super::$test(Some(Default::default())) })+
        }
    };
}

both_ways!(
    output_and_the_exit_code_arrive,
    large_binary_input_arrives_whole_or_may_be_ignored,
    the_environment_is_only_what_was_given_and_shows_in_no_command_line,
    no_process_outlives_an_exit_a_kill_or_a_drop,
    no_process_outlives_a_killed_server,
    no_file_that_the_server_inherited_is_passed_on,
    a_command_outlives_the_thread_that_started_it,
    what_cannot_start_says_why,
);

pub fn shell(script: &str, directory: &Path, sandbox: Option<Sandbox>) -> Job {
    let argv = ["sh", "-c", script].map(String::from).into();
    Job { argv, env: Vec::new(), stdin: Vec::new(), directory: directory.into(), sandbox }
}

pub fn start(job: Job) -> sandbox::RunningCommand {
    block_on(sandbox::start(job)).unwrap()
}

/// Stdout, stderr and the exit code. Each wait is first abandoned once, as a `select!` would.
pub fn finish(mut running: sandbox::RunningCommand) -> (Vec<u8>, String, Option<i32>) {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    block_on(async {
        loop {
            let event = match running.next().now_or_never() {
                Some(event) => event,
                None => running.next().await,
            };
            match event {
                ProcessEvent::Stdout(bytes) => stdout.extend(bytes),
                ProcessEvent::Stderr(bytes) => stderr.extend(bytes),
                ProcessEvent::Exited(code) => return (stdout, String::from_utf8(stderr).unwrap(), code),
            }
        }
    })
}

/// What a job that must succeed prints.
#[track_caller]
pub fn printed(job: Job) -> String {
    let (stdout, stderr, code) = finish(start(job));
    assert_eq!(code, Some(0), "{stderr}");
    String::from_utf8(stdout).unwrap()
}

pub fn failure(job: Job) -> StartError {
    block_on(sandbox::start(job)).err().expect("the job should not start")
}

/// A number of seconds that no other process sleeps.
pub fn nap() -> String {
    format!("300.{}", rand::random::<u64>())
}

fn command_lines_holding(part: &str) -> Vec<String> {
    let lines = std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    lines.map(|line| String::from_utf8_lossy(&line).into_owned()).filter(|line| line.contains(part)).collect()
}

#[track_caller]
pub fn await_sleepers(nap: &str, count: usize) {
    eventually("the sleepers", || {
        (command_lines_holding(nap).iter().filter(|line| line.starts_with("sleep\0")).count() == count)
            .then_some(())
    });
}

#[track_caller]
pub fn await_end(nap: &str) {
    eventually("every process to end", || command_lines_holding(nap).is_empty().then_some(()));
}

fn output_and_the_exit_code_arrive(sandbox: Option<Sandbox>) {
    let directory = tempdir().unwrap();
    let run = |script| finish(start(shell(script, directory.path(), sandbox.clone())));
    assert_eq!(
        run("echo out; echo err >&2; echo a >here; echo b >>~/here; exit 3"),
        (b"out\n".into(), "err\n".into(), Some(3))
    );
    assert_eq!(std::fs::read_to_string(directory.path().join("here")).unwrap(), "a\nb\n");
    assert_eq!(run("kill -9 $$").2, sandbox.as_ref().map(|_| 137));
    assert_eq!(run("exit 127").2, Some(127));
}

fn large_binary_input_arrives_whole_or_may_be_ignored(sandbox: Option<Sandbox>) {
    let (directory, stdin) = (tempdir().unwrap(), (0..=255).cycle().take(3 << 20).collect::<Vec<u8>>());
    let run = |script| {
        finish(start(Job { stdin: stdin.clone(), ..shell(script, directory.path(), sandbox.clone()) }))
    };
    assert!(run("cat").0 == stdin);
    assert_eq!(run("echo unread"), (b"unread\n".into(), String::new(), Some(0)));
}

fn the_environment_is_only_what_was_given_and_shows_in_no_command_line(sandbox: Option<Sandbox>) {
    let (directory, nap, token) = (tempdir().unwrap(), nap(), format!("--token {}", nap()));
    let env = vec![("TOKEN".to_owned(), token.clone()), ("BIG".to_owned(), "x".repeat(MAX_VALUE_BYTES))];
    let job = |script: &str| Job { env: env.clone(), ..shell(script, directory.path(), sandbox.clone()) };
    let listing = printed(Job { argv: vec!["env".into()], ..job("") });
    let mut names: Vec<_> =
        listing.lines().map(|line| line.split_once('=').unwrap().0).filter(|name| *name != "PWD").collect();
    names.sort_unstable();
    assert_eq!(names, ["BIG", "HOME", "LANG", "PATH", "TOKEN"]);
    assert!(env.iter().all(|(name, value)| listing.contains(&format!("{name}={value}\n"))));

    let _running = start(job(&format!("sleep {nap}")));
    await_sleepers(&nap, 1);
    assert_eq!(command_lines_holding(&token), [""; 0]);
}

fn no_process_outlives_an_exit_a_kill_or_a_drop(sandbox: Option<Sandbox>) {
    let (directory, nap) = (tempdir().unwrap(), nap());
    let script = format!(
        "trap '' TERM; sleep {nap} & (sleep {nap} >/dev/null 2>&1 &); until [ -e go ]; do sleep 0.05; done"
    );
    let launch = || start(shell(&script, directory.path(), sandbox.clone()));
    let exit = |running| {
        std::fs::write(directory.path().join("go"), "").unwrap();
        assert_eq!(finish(running).2, Some(0));
    };
    // At once, while a sandbox is still being built.
    (0..20).for_each(|_| drop(launch()));
    await_end(&nap);
    for end in [&drop as &dyn Fn(sandbox::RunningCommand), &|running| block_on(running.kill()), &exit] {
        let running = launch();
        await_sleepers(&nap, 2);
        end(running);
        await_end(&nap);
    }
}

fn no_process_outlives_a_killed_server(sandbox: Option<Sandbox>) {
    if let Some(script) = handed_down() {
        finish(start(shell(&script, Path::new("."), sandbox)));
        return;
    }
    let (directory, nap) = (tempdir().unwrap(), nap());
    let server =
        Running::spawn(this_test_again(&format!("sleep {nap} & sleep {nap}")).current_dir(directory.path()));
    await_sleepers(&nap, 2);
    drop(server);
    await_end(&nap);
}

fn no_file_that_the_server_inherited_is_passed_on(sandbox: Option<Sandbox>) {
    if let Some(script) = handed_down() {
        // The last is the listing's own.
        assert_eq!(printed(shell(&script, tempdir().unwrap().path(), sandbox)), "0 1 2 3\n");
        return;
    }
    let open = vec![tempfile::tempfile().unwrap().into()];
    assert_passes(this_test_again("ls /proc/self/fd | xargs").preserved_fds(open));
}

fn a_command_outlives_the_thread_that_started_it(sandbox: Option<Sandbox>) {
    let directory = tempdir().unwrap();
    let job = shell("echo up; until [ -e go ]; do sleep 0.05; done", directory.path(), sandbox);
    let starter = std::thread::spawn(|| {
        let mut running = start(job);
        assert_eq!(block_on(running.next()), ProcessEvent::Stdout(b"up\n".into()));
        running
    });
    let running = starter.join().unwrap();
    std::fs::write(directory.path().join("go"), "").unwrap();
    assert_eq!(finish(running).2, Some(0));
}

fn what_cannot_start_says_why(sandbox: Option<Sandbox>) {
    let directory = tempdir().unwrap();
    std::fs::write(directory.path().join("plain"), "echo").unwrap();
    let job = || shell("true", directory.path(), sandbox.clone());
    let variable = |name: &str, value: &str| Job { env: vec![(name.into(), value.into())], ..job() };
    for (job, part) in [
        (Job { argv: vec!["no-such-program".into()], ..job() }, "`no-such-program` was not found"),
        (Job { argv: vec!["./plain".into()], ..job() }, "not executable"),
        (Job { argv: vec!["--version".into()], ..job() }, "`--version` was not found"),
        (Job { argv: Vec::new(), ..job() }, "No program"),
        (Job { directory: directory.path().join("gone"), ..job() }, "gone cannot be used"),
        (variable("TITLE", "a\0--share-net"), "TITLE holds a NUL"),
        (variable("TITLE", &"x".repeat(MAX_VALUE_BYTES + 1)), "TITLE is over 120 KB"),
        (variable("A=B", ""), "name"),
    ] {
        let said = failure(job).to_string();
        assert!(said.contains(part), "`{said}` does not mention `{part}`");
    }
}
