//! The first program inside a sandbox. bubblewrap starts this binary, which opens the listeners that the server
//! asked for, gives them to the server, and then becomes the command.

use std::io::{self, Read};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;

use super::channel::{self, Launch, Report};
use super::limits::{self, Gauge};

/// The one argument that makes this binary a launcher.
pub(super) const ARGUMENT: &str = "launch-in-sandbox";
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(1);

/// Returns `None` unless this process was started as a launcher. A launcher returns only if it fails.
pub fn run_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os();
    let own_path = arguments.next()?;
    if arguments.next()? != ARGUMENT {
        return None;
    }
    if let Err(error) = run(Path::new(&own_path)) {
        eprintln!("the launcher could not reach the server that starts it: {error}");
    }
    Some(ExitCode::FAILURE)
}

fn run(own_path: &Path) -> io::Result<()> {
    // bubblewrap's own processes keep standard input open, so it only carries the two descriptors that matter.
    let mut descriptors = Vec::new();
    channel::receive(io::stdin(), &mut Vec::new(), &mut descriptors)?;
    let [server, input] =
        <[OwnedFd; 2]>::try_from(descriptors).map_err(|_| io::Error::other("it was given no channel"))?;
    let mut server = UnixStream::from(server);
    let mut asked = Vec::new();
    server.read_to_end(&mut asked)?;
    let launch: Launch = serde_json::from_slice(&asked)?;

    let mut command = Command::new(&launch.program);
    command.args(&launch.arguments).env_clear().envs(launch.env.iter().cloned()).stdin(input);
    if let Err(error) = prepare(&launch, &server, own_path) {
        return report(&server, &Report::Failed(error.to_string()), &[]);
    }
    report(&server, &Report::Starting, &[])?;
    let error = command.exec();
    let failure = match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied | io::ErrorKind::NotADirectory => {
            Report::NoProgram
        }
        _ => Report::NotStarted(error.to_string()),
    };
    report(&server, &failure, &[])
}

/// Everything that happens inside the sandbox before the command starts. The command inherits what is set here.
fn prepare(launch: &Launch, server: &UnixStream, own_path: &Path) -> io::Result<()> {
    for address in &launch.listen {
        listen(*address, server)?;
    }
    for (gauge, file) in Gauge::open_all() {
        report(server, &Report::Gauge(gauge), &[file.as_fd()])?;
    }
    withhold_binary(own_path);
    limits::restrain(launch.limits)
}

fn listen(address: SocketAddr, server: &UnixStream) -> io::Result<()> {
    match TcpListener::bind(address) {
        Ok(listener) => report(server, &Report::Listening(address), &[listener.as_fd()]),
        // A machine may have IPv6 turned off, and then no command can ask for this address either.
        Err(_) if address.is_ipv6() => Ok(()),
        Err(error) => Err(io::Error::other(format!("{address} could not be listened on: {error}"))),
    }
}

/// The launcher was started through a descriptor of the server's binary, which the command must not get. The
/// sandbox's first process has a copy too, and closes it as it starts. The server's time limit ends the wait.
fn withhold_binary(own_path: &Path) {
    close_fds::set_fds_cloexec(3, &[]);
    let Some(descriptor) = own_path.file_name() else { return };
    while Path::new("/proc/1/fd").join(descriptor).symlink_metadata().is_ok() {
        std::thread::sleep(LOOK_AGAIN_AFTER);
    }
}

fn report(server: &UnixStream, report: &Report, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    channel::send(server, &serde_json::to_vec(report)?, descriptors)
}
