//! What a sandboxed command sees, as bubblewrap's options.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use command_fds::CommandFdExt;

use super::limits::priority::Priority;
use super::supervisor::{Handshake, SpawnRequest};
use super::{Sandbox, StartError, launcher};
use crate::domain::commands::Mount;

pub const WORKSPACE: &str = "/workspace";
pub const GIT_HISTORY: &str = "/git-history";
/// The directories that every sandbox sees.
pub const SYSTEM: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];
/// What programs need in order to start, name users and hosts, tell the time and verify certificates.
const FROM_ETC: [&str; 24] = [
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "fonts",
    "group",
    "hosts",
    "ld.so.cache",
    "ld.so.conf",
    "ld.so.conf.d",
    "localtime",
    "maven/logging",
    "maven/m2.conf",
    "mime.types",
    "nsswitch.conf",
    "os-release",
    "passwd",
    "pki/ca-trust",
    "pki/tls/certs",
    "protocols",
    "resolv.conf",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
];

struct BindMount {
    /// The path on the host, with links resolved.
    source: PathBuf,
    target: PathBuf,
    writable: bool,
}

pub struct SandboxLayout {
    network: bool,
    options: Vec<OsString>,
}

impl SandboxLayout {
    pub fn new(sandbox: &Sandbox, directory: &Path, tmp: &Path) -> Result<Self, StartError> {
        let hidden = resolve_hidden(&sandbox.hidden)?;
        let mut layout = Self { network: sandbox.network, options: Vec::new() };
        layout.add("--proc", ["/proc"]);
        // A server that runs as root would otherwise lend its right to change the kernel's settings.
        layout.add("--ro-bind-try", ["/proc/sys", "/proc/sys"]);
        // Otherwise a command could win back its priority there.
        layout.add("--remount-ro", ["/proc"]);
        layout.add("--dev", ["/dev"]);
        layout.add("--bind", [tmp, Path::new("/tmp")]);

        let mut binds =
            sandbox.mounts.iter().map(|mount| bind(mount, &hidden)).collect::<Result<Vec<_>, _>>()?;
        let etc = FROM_ETC.map(|name| Path::new("/etc").join(name));
        for target in SYSTEM.map(PathBuf::from).into_iter().chain(etc).chain(java_settings()) {
            let Ok(source) = target.canonicalize() else { continue };
            if binds.iter().any(|bind| target.starts_with(&bind.target)) || is_within(&source, &hidden) {
                continue;
            }
            if source != target && source.starts_with("/usr") {
                layout.add("--symlink", [source, target]);
            } else {
                binds.push(BindMount { source, target, writable: false });
            }
        }
        binds.push(BindMount { source: directory.to_owned(), target: WORKSPACE.into(), writable: true });
        let history = sandbox.git_history.clone();
        binds.extend(history.map(|source| BindMount { source, target: GIT_HISTORY.into(), writable: false }));

        let covers = covers(&binds, &hidden);
        binds.extend(pins(&binds, &covers));
        binds.sort_by(|a, b| a.target.cmp(&b.target));
        for BindMount { source, target, writable } in binds {
            layout.add(if writable { "--bind" } else { "--ro-bind" }, [source, target]);
        }
        for (target, secret) in &covers {
            if secret.is_dir() {
                layout.add("--tmpfs", [target]);
                layout.add("--remount-ro", [target]);
            } else {
                layout.add("--ro-bind", [Path::new("/dev/null"), target]);
            }
        }
        layout.add("--remount-ro", ["/"]);
        layout.add("--chdir", [WORKSPACE]);
        Ok(layout)
    }

    fn add<const N: usize>(&mut self, option: &str, values: [impl AsRef<OsStr>; N]) {
        self.options.push(option.into());
        self.options.extend(values.iter().map(|value| value.as_ref().to_owned()));
    }

    /// bubblewrap starts the launcher through the descriptor `binary`, so the sandbox needs no path to it. The
    /// launcher gets `channel`, and hears there what to run.
    pub fn around_launcher(&self, binary: OwnedFd, channel: OwnedFd) -> io::Result<SpawnRequest> {
        let words = self.options.iter().map(|option| option.as_bytes());
        let options = words.flat_map(|word| word.iter().copied().chain([0])).collect();
        let ((options_end, to), (from, info_end)) = (io::pipe()?, io::pipe()?);

        let mut command = Command::new("bwrap");
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.arg("--unshare-all").args(self.network.then_some("--share-net"));
        command.args(["--die-with-parent", "--new-session", "--cap-drop", "ALL", "--hostname", "localhost"]);
        command.arg("--info-fd").arg(info_end.as_raw_fd().to_string());
        command.arg("--args").arg(options_end.as_raw_fd().to_string());
        command.arg("--").arg(format!("/proc/self/fd/{}", binary.as_raw_fd())).arg(launcher::ARGUMENT);
        command.preserved_fds(vec![options_end.into(), info_end.into(), binary]);
        Ok(SpawnRequest {
            command,
            handshake: Some(Handshake { options, to, from }),
            channel: Some(channel),
            priority: Priority::Lowest,
        })
    }
}

/// A distribution's Java cannot start without its files in `/etc`. Those for remote management may hold passwords.
fn java_settings() -> impl Iterator<Item = PathBuf> {
    let entries =
        |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_java = |folder: &PathBuf| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("java") && name.contains("openjdk")
    };
    entries("/etc".into()).filter(is_java).flat_map(entries).filter(|path| !path.ends_with("management"))
}

fn is_within(path: &Path, others: &[PathBuf]) -> bool {
    others.iter().any(|other| path.starts_with(other))
}

fn resolve_hidden(paths: &[PathBuf]) -> Result<Vec<PathBuf>, StartError> {
    let mut resolved = Vec::new();
    for path in paths {
        match path.canonicalize() {
            Ok(path) => resolved.push(path),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => return Err(StartError::Path { path: path.clone(), cause }),
        }
    }
    Ok(resolved)
}

fn bind(Mount { path, writable }: &Mount, hidden: &[PathBuf]) -> Result<BindMount, StartError> {
    let refuse = |why: &str| StartError::Mount { path: path.clone(), why: why.to_owned() };
    if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
        return Err(refuse("must be an absolute path without `..`"));
    }
    let source = path.canonicalize().map_err(|cause| refuse(&format!("cannot be opened: {cause}")))?;
    if source.parent().is_none() || source.starts_with("/proc") || path.starts_with(WORKSPACE) {
        return Err(refuse("would replace /, /proc or /workspace, which are the sandbox's own"));
    }
    if is_within(&source, hidden) {
        return Err(refuse("is part of the server's own data, which no command may see"));
    }
    Ok(BindMount { source, target: path.clone(), writable: *writable })
}

/// Lists each place in the sandbox where a hidden path would show, with that path. Only the outermost are kept.
fn covers<'a>(binds: &[BindMount], hidden: &'a [PathBuf]) -> Vec<(PathBuf, &'a Path)> {
    let place = |bind: &BindMount, secret: &'a PathBuf| {
        Some((bind.target.join(secret.strip_prefix(&bind.source).ok()?), secret.as_path()))
    };
    let mut covers: Vec<_> =
        binds.iter().flat_map(|bind| hidden.iter().filter_map(move |secret| place(bind, secret))).collect();
    covers.sort();
    covers.dedup_by(|inner, outer| inner.0.starts_with(&outer.0));
    covers
}

/// Makes mount points, which cannot be renamed, of the writable directories above each cover. A command could
/// otherwise move what is hidden to a path that the next sandbox leaves open.
fn pins(binds: &[BindMount], covers: &[(PathBuf, &Path)]) -> Vec<BindMount> {
    let pin = |target: &Path| {
        let innermost =
            binds.iter().filter(|bind| target.starts_with(&bind.target)).max_by_key(|bind| &bind.target)?;
        let source = innermost.source.join(target.strip_prefix(&innermost.target).ok()?);
        (innermost.writable && innermost.target != target).then(|| BindMount {
            source,
            target: target.to_owned(),
            writable: true,
        })
    };
    covers.iter().flat_map(|(target, _)| target.ancestors().skip(1)).filter_map(pin).collect()
}
