//! The outward clients, called directly.

mod mail;
mod models;
#[cfg(target_os = "linux")]
pub mod processes;
#[cfg(target_os = "linux")]
mod sandbox;
mod slack;

use std::fmt::Debug;
use std::io::{BufReader, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::time::Duration;

use sluicegate::clients::{ClientError, RetryAdvice};

const SOON: RetryAdvice = RetryAdvice::Retry(Duration::ZERO);
const IN_CHILD: &str = "SLUICEGATE_TEST_IN_CHILD";

#[track_caller]
fn assert_fault<T: Debug>(result: Result<T, ClientError>, recourse: RetryAdvice, part: &str) -> String {
    let fault = result.unwrap_err();
    assert_eq!(fault.recourse, recourse, "{fault}");
    assert!(fault.message.contains(part), "`{fault}` does not mention `{part}`");
    fault.message
}

/// A port that refuses connections, and stays ours for as long as the socket lives.
fn closed_port() -> (tokio::net::TcpSocket, SocketAddr) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

/// Serves one connection with `talk`, then hangs up.
fn one_connection(talk: impl FnOnce(&mut BufReader<TcpStream>) + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || talk(&mut BufReader::new(listener.accept().unwrap().0)));
    address
}

fn hangs_up() -> SocketAddr {
    one_connection(|stream| stream.read_exact(&mut [0]).unwrap())
}

/// The calling test once more, in a process of its own where `handed_down` returns `value`.
fn this_test_again(value: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"]);
    command.env(IN_CHILD, value);
    command
}

fn handed_down() -> Option<String> {
    std::env::var(IN_CHILD).ok()
}

#[track_caller]
fn assert_passes(test: &mut Command) {
    let output = test.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(" 1 passed"), "{output:?}");
}
