//! Git's side of a fake host, which is git itself: a bare repository, served by `git http-backend`.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use actix_web::{HttpRequest, HttpResponse};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tempfile::TempDir;

use super::hosted::header;

/// What every test host's repository begins with, besides a workflow.
pub const FILES: [(&str, &str); 2] = [("app.txt", "broken\n"), (".gitignore", "build/\n")];

/// It has no repository until it is filled.
pub struct BareRepository(TempDir);

impl Default for BareRepository {
    fn default() -> Self {
        Self::new()
    }
}

impl BareRepository {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("repository.git")
    }

    /// Returns all that git printed, if it succeeded.
    fn output(&self, arguments: &[&str]) -> Option<String> {
        let mut command = Command::new("git");
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(self.path()).args(arguments);
        let output = command.output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        self.output(arguments).unwrap_or_else(|| panic!("git {arguments:?} failed")).trim().to_owned()
    }

    /// Makes the repository, with `FILES` and a workflow at this path on `main`, and returns that commit.
    pub fn fill(&self, workflow: &str) -> String {
        std::fs::create_dir_all(self.path()).unwrap();
        self.git(&["init", "--bare", "--initial-branch=main"]);
        self.git(&["config", "http.receivepack", "true"]);
        self.git(&["config", "uploadpack.allowAnySHA1InWant", "true"]);
        self.commit_files("main", &[FILES[0], FILES[1], (workflow, "on: push\n")], "Begin")
    }

    /// Commits a file to a branch, which is made from `main` if need be, and returns the commit.
    pub fn commit(&self, branch: &str, path: &str, contents: &str) -> String {
        self.commit_files(branch, &[(path, contents)], "Some work")
    }

    fn commit_files(&self, branch: &str, files: &[(&str, &str)], message: &str) -> String {
        let (parent, draft) =
            (self.head_of(branch).or_else(|| self.head_of("main")), TempDir::new().unwrap());
        for (path, contents) in files {
            let file = draft.path().join(path);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, contents).unwrap();
        }
        let mut commit =
            vec!["-c", "user.name=A", "-c", "user.email=a@example.com", "commit-tree", "-m", message];
        if let Some(parent) = &parent {
            self.git(&["read-tree", parent]);
            commit.extend(["-p", parent.as_str()]);
        }
        let work_tree = format!("--work-tree={}", draft.path().display());
        self.git(&["--git-dir=.", &work_tree, "add", "--ignore-removal", "."]);
        let tree = self.git(&["write-tree"]);
        commit.push(&tree);
        let commit = self.git(&commit);
        self.git(&["update-ref", &format!("refs/heads/{branch}"), &commit]);
        commit
    }

    pub fn head_of(&self, branch: &str) -> Option<String> {
        Some(self.output(&["rev-parse", "--verify", &format!("refs/heads/{branch}")])?.trim().to_owned())
    }

    pub fn branches(&self) -> Vec<String> {
        self.git(&["branch", "--format=%(refname:short)"]).lines().map(str::to_owned).collect()
    }

    pub fn file(&self, branch: &str, path: &str) -> Option<String> {
        self.output(&["cat-file", "blob", &format!("refs/heads/{branch}:{path}")])
    }

    /// Answers git over HTTP, for `user` with one of the tokens. `rest` is the path after the repository's name.
    pub fn serve(
        &self,
        user: &str,
        tokens: &[&str],
        request: &HttpRequest,
        rest: &str,
        body: &[u8],
    ) -> HttpResponse {
        let is_sent = |token: &&str| {
            header(request, "authorization")
                == format!("Basic {}", STANDARD.encode(format!("{user}:{token}")))
        };
        if !tokens.iter().any(is_sent) {
            return HttpResponse::Unauthorized().finish();
        }
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(body).and_then(|()| input.rewind()).unwrap();
        let variables = [
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("PATH_INFO", rest),
            ("REQUEST_METHOD", request.method().as_str()),
            ("QUERY_STRING", request.query_string()),
            ("CONTENT_TYPE", header(request, "content-type")),
            ("HTTP_CONTENT_ENCODING", header(request, "content-encoding")),
            ("GIT_PROTOCOL", header(request, "git-protocol")),
        ];
        let mut backend = Command::new("git");
        let output = backend
            .arg("http-backend")
            .env("GIT_PROJECT_ROOT", self.path())
            .envs(variables)
            .stdin(input)
            .output()
            .unwrap()
            .stdout;
        let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
        let mut response = HttpResponse::Ok();
        for (name, value) in
            str::from_utf8(&output[..end]).unwrap().lines().filter_map(|line| line.split_once(": "))
        {
            match name {
                "Status" => response.status(value[..3].parse().unwrap()),
                _ => response.insert_header((name, value)),
            };
        }
        response.body(output[end + 4..].to_vec())
    }
}
