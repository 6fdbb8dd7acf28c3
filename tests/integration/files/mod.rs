//! `export`, `plan` and `apply`, through the binary.

mod applying;
mod each;
mod failure_handling;
mod mistakes;
mod repeats;
mod round_trip;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::support::*;

/// A directory to run the binary in.
pub struct Shell<'a> {
    database: &'a Database,
    pub directory: TempDir,
    pub variables: BTreeMap<String, String>,
}

impl<'a> Shell<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self { database, directory: TempDir::new().unwrap(), variables: BTreeMap::new() }
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Whether it succeeded, and all that it printed.
    pub fn run(&self, line: &str) -> (bool, String) {
        let mut command = command(self.database);
        let output = command
            .current_dir(&self.directory)
            .envs(&self.variables)
            .args(line.split(' '))
            .output()
            .unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let (succeeded, said) = self.run(line);
        assert!(succeeded, "{line}: {said}");
        said
    }

    #[track_caller]
    pub fn fails(&self, line: &str) -> String {
        let (succeeded, said) = self.run(line);
        assert!(!succeeded, "{line}: {said}");
        said
    }

    #[track_caller]
    fn apply(&self, text: &str) -> String {
        self.write("gate.yaml", text);
        self.ok("apply gate.yaml")
    }

    #[track_caller]
    pub fn export(&self) -> BTreeMap<String, String> {
        self.ok("export exported --overwrite");
        files_in(&self.directory.path().join("exported"))
    }

    fn set(&mut self, variable: &str, value: &str) {
        self.variables.insert(variable.to_owned(), value.to_owned());
    }
}

fn files_in(directory: &Path) -> BTreeMap<String, String> {
    let read = |file: fs::DirEntry| {
        (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap())
    };
    fs::read_dir(directory).unwrap().map(|file| read(file.unwrap())).collect()
}

#[track_caller]
pub fn assert_says(said: &str, parts: &[&str]) {
    for part in parts {
        assert!(said.contains(part), "`{part}` is not in:\n{said}");
    }
}

/// The YAML blocks of a page of the manual, as one file.
fn examples(page: &str) -> String {
    page.split("```yaml\n").skip(1).map(|block| block.split("```").next().unwrap()).collect()
}
