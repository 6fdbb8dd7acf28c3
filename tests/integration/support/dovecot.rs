//! A real Dovecot on loopback, from the program that `SLUICEGATE_TEST_DOVECOT` names, behind a relay that can fail.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tempfile::TempDir;

use super::{Running, Value, eventually, free_address, json, required_variable};

pub const PASSWORD: &str = r#"pä"ss\word"#;
const NOBODY: u32 = 65_534;

/// What the relay does to a command that holds the given text.
#[derive(Clone, Copy)]
pub enum Trouble {
    Refuse(&'static str),
    HangUp(&'static str),
    GoSilent(&'static str),
}

#[derive(Default)]
struct Relay {
    trouble: Mutex<Option<Trouble>>,
    is_silent: AtomicBool,
    stopped: AtomicBool,
}

pub struct Dovecot {
    /// Offers STARTTLS.
    pub plain: SocketAddr,
    pub tls: SocketAddr,
    relayed: SocketAddr,
    relay: Arc<Relay>,
    _running: Running,
    directory: TempDir,
}

fn output(program: &str, arguments: &str) -> String {
    let output = Command::new(program).args(arguments.split_whitespace()).output().unwrap();
    assert!(output.status.success(), "{program} failed: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

impl Dovecot {
    pub fn start() -> Self {
        let directory = TempDir::new().unwrap();
        let (home, owner) = (directory.path().display(), directory.path().metadata().unwrap());
        // Dovecot refuses to keep mail as root.
        let (uid, gid) = if owner.uid() == 0 { (NOBODY, NOBODY) } else { (owner.uid(), owner.gid()) };
        let (user, group) = (output("id", &format!("-un {uid}")), output("id", &format!("-gn {uid}")));
        output(
            "openssl",
            &format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout {home}/key.pem \
                 -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -out {home}/cert.pem"
            ),
        );
        let [plain, tls] = [free_address(), free_address()];
        let (plain_port, tls_port) = (plain.port(), tls.port());
        let config = format!(
            "base_dir = {home}/run\nstate_dir = {home}/state\nlog_path = {home}/log\nlisten = 127.0.0.1\nprotocols = imap
            default_internal_user = {user}\ndefault_login_user = {user}\ndefault_internal_group = {group}
            first_valid_uid = 1\nauth_failure_delay = 0\nmail_location = maildir:{home}/mail
            ssl_cert = <{home}/cert.pem\nssl_key = <{home}/key.pem
            passdb {{\n driver = passwd-file\n args = {home}/users\n}}
            userdb {{\n driver = static\n args = uid={uid} gid={gid} home={home}\n}}
            service anvil {{\n chroot =\n unix_listener anvil-auth-penalty {{\n mode = 0\n}}\n}}
            service imap-login {{\n chroot =
              inet_listener imap {{\n port = {plain_port}\n}}
              inet_listener imaps {{\n port = {tls_port}\n}}\n}}\n"
        );
        let file = |name: &str| directory.path().join(name);
        std::fs::write(file("dovecot.conf"), config).unwrap();
        std::fs::write(file("users"), format!("legal:{{PLAIN}}{PASSWORD}\n")).unwrap();
        ["", "key.pem"].iter().for_each(|name| chown(file(name), Some(uid), Some(gid)).unwrap());
        let mut command = Command::new(required_variable("SLUICEGATE_TEST_DOVECOT"));
        let running =
            Running::spawn(command.arg("-Fc").arg(file("dovecot.conf")).env_clear().uid(uid).gid(gid));
        eventually("Dovecot to listen", || {
            assert!(!running.output().contains("Fatal"), "{}", running.output());
            TcpStream::connect(plain).ok()
        });

        let (listener, relay) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Relay>::default());
        let (relayed, shared) = (listener.local_addr().unwrap(), relay.clone());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.stopped.load(Ordering::SeqCst))
            {
                let relay = shared.clone();
                std::thread::spawn(move || relay.pass_on(client, plain));
            }
        });
        Self { plain, tls, relayed, relay, _running: running, directory }
    }

    pub fn certificate(&self) -> PathBuf {
        self.directory.path().join("cert.pem")
    }

    /// A mailbox's members, which lead through the relay.
    pub fn account(&self) -> Value {
        let port = self.relayed.port();
        json!({ "provider": "imap", "host": "127.0.0.1", "port": port, "security": "none", "username": "legal", "secret": PASSWORD })
    }

    pub fn trouble(&self, trouble: Option<Trouble>) {
        *self.relay.trouble.lock() = trouble;
    }

    pub fn has_gone_silent(&self) -> bool {
        self.relay.is_silent.load(Ordering::SeqCst)
    }

    /// Runs commands as a mail program would, and returns all that was answered.
    #[track_caller]
    pub fn run(&self, commands: &[&str]) -> String {
        let mut stream = TcpStream::connect(self.plain).unwrap();
        let (mut lines, mut answered) = (BufReader::new(stream.try_clone().unwrap()).lines(), String::new());
        let login = format!("LOGIN legal {{{}+}}\r\n{PASSWORD}", PASSWORD.len());
        for command in [login.as_str()].iter().chain(commands) {
            stream.write_all(format!("t {command}\r\n").as_bytes()).unwrap();
            let last = lines.by_ref().map(Result::unwrap).find(|line| {
                answered += line;
                line.starts_with("t ")
            });
            let log = || std::fs::read_to_string(self.directory.path().join("log")).unwrap_or_default();
            assert!(last.is_some_and(|last| last.starts_with("t OK")), "{answered}\n{}", log());
        }
        answered
    }

    #[track_caller]
    pub fn deliver(&self, folder: &str, message: &str) {
        self.run(&[&format!("APPEND {folder} {{{}+}}\r\n{message}", message.len())]);
    }
}

impl Relay {
    fn pass_on(&self, mut client: TcpStream, server: SocketAddr) -> std::io::Result<()> {
        let mut server = TcpStream::connect(server)?;
        let (mut from, mut to) = (server.try_clone()?, client.try_clone()?);
        std::thread::spawn(move || std::io::copy(&mut from, &mut to));
        for line in BufReader::new(client.try_clone()?).lines().map_while(Result::ok) {
            let trouble = *self.trouble.lock();
            match trouble {
                Some(Trouble::Refuse(part)) if line.contains(part) => {
                    let tag = line.split(' ').next().unwrap_or_default();
                    client
                        .write_all(format!("{tag} NO [SERVERBUG] Internal error occurred.\r\n").as_bytes())?;
                }
                Some(Trouble::HangUp(part)) if line.contains(part) => break,
                Some(Trouble::GoSilent(part)) if line.contains(part) => {
                    self.is_silent.store(true, Ordering::SeqCst)
                }
                _ => server.write_all(format!("{line}\r\n").as_bytes())?,
            }
        }
        server.shutdown(Shutdown::Both).and(client.shutdown(Shutdown::Both))
    }
}

impl Drop for Dovecot {
    fn drop(&mut self) {
        self.relay.stopped.store(true, Ordering::SeqCst);
        TcpStream::connect(self.relayed).ok();
    }
}
