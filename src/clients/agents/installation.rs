//! Finds an installed agent, its interpreter and the files that they need, from the path that an admin gave.
//!
//! Only programs and folders of libraries are named, never the folder that holds them, which may be someone's home.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Access, access};

use crate::clients::sandbox;
use crate::domain::agents::{Agent, AgentKind};

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;
const MAX_FIRST_LINE_BYTES: u64 = 4096;

/// Why an agent cannot be started from its path.
#[derive(Debug, thiserror::Error)]
pub enum InstallationError {
    #[error(
        "{} was not found at {path}. Install it on the server, and give the path that `command -v {kind}` prints",
        kind.title()
    )]
    Missing { kind: AgentKind, path: String },
    #[error(
        "the server's user cannot run {}: {cause}. Make it executable, or install it where that user can reach it",
        path.display()
    )]
    Unusable { path: PathBuf, cause: io::Error },
    #[error(
        "{} is a version manager's shim, which does not work in the sandbox. Give the path of the program itself, \
         which that manager's `which` command prints",
        .0.display()
    )]
    Shim(PathBuf),
    #[error(
        "{} needs the interpreter {interpreter}, which was not found. Install it, or put it on the server's PATH",
        program.display()
    )]
    NoInterpreter { program: PathBuf, interpreter: String },
    #[error(
        "{} is not a Python program. Give the path of the `aider` that pip, pipx or uv installed",
        .0.display()
    )]
    NotPython(PathBuf),
    #[error(
        "{} is the program of another agent. Choose that agent, or give the path that `command -v {kind}` prints",
        path.display()
    )]
    OtherAgent { kind: AgentKind, path: PathBuf },
}

pub struct Installation {
    /// With every link resolved.
    pub program: PathBuf,
    pub interpreter: Option<PathBuf>,
    /// What to mount, besides the system's directories. A folder comes before anything in it.
    pub needs: Vec<PathBuf>,
}

impl Installation {
    pub fn find(agent: &Agent) -> Result<Self, InstallationError> {
        let missing = || InstallationError::Missing { kind: agent.kind, path: agent.path.clone() };
        let given = located(agent).ok_or_else(missing)?;
        if given.parent().is_some_and(|directory| directory.ends_with("shims")) {
            return Err(InstallationError::Shim(given));
        }
        let program = runnable(&given).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => missing(),
            _ => InstallationError::Unusable { path: given.clone(), cause },
        })?;
        if AgentKind::ALL.iter().any(|other| *other != agent.kind && given.ends_with(other.as_str())) {
            return Err(InstallationError::OtherAgent { kind: agent.kind, path: given });
        }
        let mut found = Self { needs: vec![package_of(&program)], program, interpreter: None };
        let is_aider = agent.kind == AgentKind::Aider;
        // A virtual environment's own Python is a link that leads out of it, so the given path is asked first.
        let environment = environment_of(&given).or_else(|| environment_of(&found.program));
        if let Some(environment) = environment.filter(|_| is_aider) {
            found.add_environment(&environment)?;
        } else if let Some(name) = interpreter_named_by(&found.program) {
            found.add_interpreter(&name, &given)?;
            found.needs.extend(libraries_of(&found.program).filter(|_| is_aider));
        }
        let name = found.interpreter.as_deref().and_then(Path::file_name).unwrap_or_default();
        if is_aider && !name.to_string_lossy().starts_with("python") {
            return Err(InstallationError::NotPython(given));
        }
        found
            .needs
            .retain(|path| path.exists() && !sandbox::SYSTEM.iter().any(|shown| path.starts_with(shown)));
        found.needs.sort();
        Ok(found)
    }

    fn no_interpreter(&self, interpreter: &Path) -> InstallationError {
        let interpreter = interpreter.display().to_string();
        InstallationError::NoInterpreter { program: self.program.clone(), interpreter }
    }

    fn add_environment(&mut self, environment: &Path) -> Result<(), InstallationError> {
        let python = environment.join("bin/python");
        self.needs.extend(["bin", "lib", "lib64", "pyvenv.cfg"].map(|part| environment.join(part)));
        // The sandbox follows the environment's links as they are written, as far as the first that leaves it.
        let links = std::iter::successors(Some(python.clone()), |link| link_target(link));
        let base = links.take(MAX_LINKS).find(|target| !target.starts_with(environment));
        let base = base.unwrap_or_else(|| python.clone());
        let real = runnable(&base).map_err(|_| self.no_interpreter(&base))?;
        // If that Python is a copy, only these settings say where its standard library is.
        let settings = fs::read_to_string(environment.join("pyvenv.cfg")).unwrap_or_default();
        let home = settings.lines().find_map(|line| line.strip_prefix("home = "));
        self.needs.extend(home.and_then(|home| libraries_of(&Path::new(home.trim()).join("python"))));
        for program in [base, real] {
            self.needs.extend(libraries_of(&program).into_iter().chain([program]));
        }
        self.interpreter = Some(python);
        Ok(())
    }

    /// A bare name is looked for first beside the program, where nvm and its like keep the Node.js that installed it.
    fn add_interpreter(&mut self, name: &Path, given: &Path) -> Result<(), InstallationError> {
        let of_prefix = package_of(&self.program).ancestors().nth(2).map(|prefix| prefix.join("bin"));
        let nearby = given.parent().map(Path::to_owned).into_iter().chain(of_prefix);
        // Joining leaves a full path as it is.
        let mut candidates = nearby.chain(search_path()).map(|directory| directory.join(name));
        let found = candidates.find_map(|candidate| Some((runnable(&candidate).ok()?, candidate)));
        let (real, found) = found.ok_or_else(|| self.no_interpreter(name))?;
        let is_called_by_link = name.is_absolute() || real.file_name() != found.file_name();
        let called = if is_called_by_link { found } else { real.clone() };
        self.needs.extend(libraries_of(&real).into_iter().chain([real, called.clone()]));
        self.interpreter = Some(called);
        Ok(())
    }
}

fn search_path() -> Vec<PathBuf> {
    let own = std::env::var_os("PATH").unwrap_or_default();
    let directories = std::env::split_paths(sandbox::PATH).chain(std::env::split_paths(&own));
    directories.filter(|directory| directory.is_absolute() && !directory.ends_with("shims")).collect()
}

/// The program that a typed path means. A folder stands for the agent's program in it, or in its `bin`.
fn located(Agent { kind, path, .. }: &Agent) -> Option<PathBuf> {
    let given = match path.strip_prefix("~/") {
        Some(rest) => std::env::home_dir()?.join(rest),
        None if path.contains('/') => PathBuf::from(path),
        None => search_path().into_iter().map(|directory| directory.join(path)).find(|it| it.is_file())?,
    };
    if !given.is_dir() {
        return Some(given);
    }
    [given.join("bin"), given].into_iter().map(|folder| folder.join(kind.as_str())).find(|it| it.is_file())
}

/// Resolves the links in the path of a file that this user may run.
fn runnable(path: &Path) -> io::Result<PathBuf> {
    let real = path.canonicalize()?;
    access(&real, Access::EXEC_OK)?;
    if real.is_file() { Ok(real) } else { Err(io::ErrorKind::NotFound.into()) }
}

/// What a program was installed with: npm's packages, a release of Codex with its helpers, or else only itself.
fn package_of(program: &Path) -> PathBuf {
    let modules = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let release = || program.ancestors().nth(2).filter(|folder| folder.join("codex-package.json").is_file());
    modules.or_else(release).unwrap_or(program).to_owned()
}

/// The `lib` beside the `bin` that holds a program.
fn libraries_of(program: &Path) -> Option<PathBuf> {
    program.parent().filter(|folder| folder.ends_with("bin")).map(|bin| bin.with_file_name("lib"))
}

/// The Python virtual environment whose `bin` holds a program.
fn environment_of(program: &Path) -> Option<PathBuf> {
    let root = program.parent()?.parent()?;
    root.join("pyvenv.cfg").is_file().then(|| root.canonicalize().ok())?
}

/// Where a link points, as a full path in which no further link is resolved.
fn link_target(link: &Path) -> Option<PathBuf> {
    let mut target = PathBuf::new();
    for part in link.parent()?.join(fs::read_link(link).ok()?).components() {
        match part {
            Component::ParentDir => drop(target.pop()),
            part => target.push(part),
        }
    }
    Some(target)
}

/// The interpreter in a script's first line: a full path, or the name that it gives to `env`.
fn interpreter_named_by(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(MAX_FIRST_LINE_BYTES).read_to_end(&mut start).ok()?;
    let text = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    let mut words = text.lines().next()?.split_whitespace().filter(|word| !word.starts_with('-'));
    words.find(|word| !word.ends_with("/env")).map(PathBuf::from)
}
