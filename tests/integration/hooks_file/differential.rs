//! Generated hooks and calls go to the real webhook and to Sluicegate, which must run and answer alike.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use super::MISMATCH;
use super::generating::{BodyKind, Call, FILE_VARIABLES, Generator};
use crate::files::Shell;
use crate::support::*;

const HOOKS: usize = 30;
const CALLS_OF_A_HOOK: usize = 10;

/// Records what it is given under the call's number, and prints to both streams.
const SCRIPT: &str = r#"#!/bin/sh
record="records/$CALL"
printf '%s\0' "$@" > "$record.arguments"
cat "/proc/$$/environ" > "$record.variables"
[ -z "$UPLOAD" ] || cat "$UPLOAD" > "$record.UPLOAD"
[ -z "$HOOK_B" ] || cat "$HOOK_B" > "$record.HOOK_B"
printf ' \033[1mcall\033[0m %s\r\n' "$CALL"; echo 'a "warning"' >&2; printf '<é> {{now}}\n\n'
: > "$record.done"
exit "$STATUS"
"#;

/// The variables that a server or a shell sets by itself.
const NOT_PASSED: [&str; 9] =
    ["PATH", "HOME", "LANG", "PWD", "OLDPWD", "SHLVL", "_", "SLUICEGATE_RUN_ID", "SLUICEGATE_CAUSE"];

/// What a command was given, with bytes escaped.
#[derive(Debug, PartialEq)]
struct Given {
    arguments: Vec<String>,
    variables: Vec<String>,
    files: Vec<Option<String>>,
}

#[derive(Debug, PartialEq)]
enum Answer {
    /// The status, the body and the hook's own header.
    Exactly(u16, String, Option<String>),
    /// 404 or 405, in each server's own words.
    NotTaken(u16),
    /// The call could not be read or judged: 500 from webhook, and 400 here.
    Faulty,
}

impl Answer {
    fn of(reply: &Reply) -> Self {
        match (reply.status, reply.header("x-hook")) {
            (404 | 405, _) => Self::NotTaken(reply.status),
            (400 | 500, None) => Self::Faulty,
            (status, own) => Self::Exactly(status, reply.text.clone(), own.map(str::to_owned)),
        }
    }

    fn says_it_runs(&self) -> bool {
        matches!(self, Self::Exactly(.., Some(_)))
    }
}

fn given(records: &Path, number: usize) -> Option<Given> {
    let read = |part: &str| fs::read(records.join(format!("{number}.{part}"))).ok();
    let list = |bytes: Vec<u8>| {
        Vec::from_iter(bytes.split(|byte| *byte == 0).map(|item| item.escape_ascii().to_string()))
    };
    let without_path = |variable: String| match variable.split_once('=') {
        Some((name, _)) if NOT_PASSED.contains(&name) => None,
        Some((name, _)) if FILE_VARIABLES.contains(&name) => Some(name.to_owned()),
        _ => Some(variable),
    };
    let mut variables = Vec::from_iter(list(read("variables")?).into_iter().filter_map(without_path));
    variables.sort();
    let files = FILE_VARIABLES.map(|name| Some(read(name)?.escape_ascii().to_string()));
    Some(Given { arguments: list(read("arguments")?), variables, files: files.into() })
}

/// Makes the calls, and returns each one's answer and what its command was given. `settle` waits for late commands.
fn observe(
    origin: &str,
    calls: &[Call],
    records: &Path,
    settle: impl FnOnce(),
) -> Vec<(Answer, Option<Given>)> {
    fs::create_dir(records).unwrap();
    let mut answers = Vec::new();
    for calls in calls.chunks(CALLS_OF_A_HOOK) {
        answers.extend(send_together(calls.iter().map(|call| call.to(origin))).iter().map(Answer::of));
    }
    for (call, _) in calls.iter().zip(&answers).filter(|(_, answer)| answer.says_it_runs()) {
        let done = records.join(format!("{}.done", call.number));
        eventually(&format!("{origin} to run {}", call.describe()), || done.exists().then_some(()));
    }
    settle();
    let observed =
        answers.into_iter().zip(calls).map(|(answer, call)| (answer, given(records, call.number))).collect();
    fs::remove_dir_all(records).unwrap();
    observed
}

/// Returns how many calls of each kind ran, and how many did not.
fn compare(seed: u64) -> BTreeMap<(BodyKind, bool), usize> {
    let app = TestApp::start();
    let shell = Shell::new(&app.database);
    let (directory, mut generator) = (shell.directory.path(), Generator::new(seed));
    let hooks = Vec::from_iter((0..HOOKS).map(|number| generator.hook(&format!("hook-{number}"), directory)));
    let calls =
        (0..HOOKS * CALLS_OF_A_HOOK).map(|number| generator.call(&hooks[number / CALLS_OF_A_HOOK], number));
    let calls = Vec::from_iter(calls);
    shell.write("hooks.json", format!("{:#}", Value::from_iter(hooks.iter().map(|hook| hook.typed.clone()))));
    shell.write("record.sh", SCRIPT);
    fs::set_permissions(directory.join("record.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    shell.ok("import-hooks hooks.json --team others");
    let address = free_address();
    let mut webhook = Command::new("webhook");
    webhook.args(["-hooks", "hooks.json", "-ip", "127.0.0.1", "-port", &address.port().to_string()]);
    let _running = Running::spawn(
        webhook.current_dir(directory).env_clear().env("PATH", std::env::var("PATH").unwrap()),
    );
    eventually("webhook to listen", || TcpStream::connect(address).ok());

    let records = directory.join("records");
    let theirs = observe(&format!("http://{address}"), &calls, &records, || {});
    let ours = observe(&app.url, &calls, &records, || drop(app.settle()));

    let mut counts = BTreeMap::new();
    for ((call, theirs), ours) in calls.iter().zip(theirs).zip(ours) {
        let about =
            format!("seed {seed}\n{}\n{}", hooks[call.number / CALLS_OF_A_HOOK].typed, call.describe());
        assert_eq!(ours.1, theirs.1, "{about}\n{:?}", ours.0);
        match (&ours.0, &theirs.0) {
            // A wrong proof has its own answer here.
            (Answer::Exactly(401, ..), Answer::Faulty) if call.has_wrong_proof => {}
            (Answer::Exactly(401, ..), Answer::Exactly(_, text, None)) if call.has_wrong_proof => {
                assert!(text == MISMATCH || text.is_empty(), "{about}");
            }
            (ours, theirs) => assert_eq!(ours, theirs, "{about}"),
        }
        *counts.entry((call.kind, theirs.1.is_some())).or_default() += 1;
    }
    counts
}

/// `SLUICEGATE_TEST_SEEDS`, such as `1..50`, chooses other seeds.
#[test]
#[ignore = "needs adnanh/webhook"]
fn generated_hooks_and_calls_run_and_are_answered_as_by_webhook() {
    let seeds = std::env::var("SLUICEGATE_TEST_SEEDS").unwrap_or_else(|_| "0..1".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut counts = BTreeMap::<_, usize>::new();
    for (kind, count) in (first.parse::<u64>().unwrap()..end.parse().unwrap()).flat_map(compare) {
        *counts.entry(kind).or_default() += count;
    }

    println!("Calls by their body, and by whether they ran: {counts:?}");
    let total =
        |ran: bool| counts.iter().filter(|(kind, _)| kind.1 == ran).map(|(_, count)| count).sum::<usize>();
    assert!(total(true) >= 100 && total(false) >= 60, "{counts:?}");
    assert!(counts.len() == 12 && counts.values().all(|count| *count >= 5), "{counts:?}");
}
