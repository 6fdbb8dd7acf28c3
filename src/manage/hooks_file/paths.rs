//! Where a hook's program is and where it works, given the directory in which webhook ran.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::domain::text::plain;

/// The directory in which webhook ran. It is absolute.
pub enum BaseDirectory {
    Stated(PathBuf),
    /// Nobody said, so the hooks file's own directory stands in for it where a path is relative.
    OfFile(PathBuf),
}

pub struct CommandPaths {
    /// An absolute path, or a name to look for on `PATH`.
    pub program: String,
    /// Without one, the command works in its run's own directory.
    pub directory: Option<String>,
}

/// Leaves out each `.`, but keeps `..`, which may follow a link.
fn joined(directory: &Path, path: &str) -> String {
    PathBuf::from_iter(directory.join(path).components()).display().to_string()
}

impl CommandPaths {
    pub fn read(hook: &Value, base: &BaseDirectory, differences: &mut Vec<String>) -> Result<Self, String> {
        let (program, named) = (plain(&hook["execute-command"]), plain(&hook["command-working-directory"]));
        if program.is_empty() {
            return Err("it has no execute-command".to_owned());
        }
        if [&program, &named].iter().any(|path| path.get(1..3) == Some(r":\")) {
            return Err("its paths are those of Windows; give the ones on this server".to_owned());
        }
        let is_on_path = named.is_empty() && !program.contains('/');
        let is_relative = match named.as_str() {
            "" => !is_on_path && !program.starts_with('/'),
            named => !named.starts_with('/'),
        };
        let (BaseDirectory::Stated(root) | BaseDirectory::OfFile(root)) = base;
        let is_stated = matches!(base, BaseDirectory::Stated(_));
        let directory = joined(root, &named);
        let program = if is_on_path { program } else { joined(Path::new(&directory), &program) };
        if is_relative {
            let hint = if is_stated {
                ""
            } else {
                "; if webhook did not run in the hooks file's directory, give --directory"
            };
            differences.push(format!("its paths are relative, so it runs {program} in {directory}{hint}"));
        }
        Ok(Self { program, directory: (is_relative || is_stated || !named.is_empty()).then_some(directory) })
    }
}
