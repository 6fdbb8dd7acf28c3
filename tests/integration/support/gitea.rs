//! A real Gitea on loopback, from the program that `SLUICEGATE_TEST_GITEA` names.

use std::net::TcpStream;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tempfile::TempDir;

use super::gitea_runner::Runner;
use super::{
    PASSWORD, Reply, Request, Running, Value, eventually, free_address, json, required_variable, text,
};

/// Gitea refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Gitea {
    pub url: String,
    /// It is registered when a test first needs it.
    pub(super) runner: OnceLock<Runner>,
    _running: Running,
    _directory: TempDir,
}

impl Gitea {
    pub const ADMIN: &str = "robot";

    pub fn start() -> Self {
        let directory = TempDir::new().unwrap();
        let address = free_address();
        let settings = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {}\nROOT_URL = http://{address}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 30000\n\
             [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n\
             [webhook]\nALLOWED_HOST_LIST = loopback\nDELIVER_TIMEOUT = 30\n[cron.update_checker]\nENABLED = false\n",
            address.port()
        );
        let (home, file) = (directory.path(), directory.path().join("app.ini"));
        std::fs::write(&file, settings).unwrap();
        let is_root = file.metadata().unwrap().uid() == 0;
        let gitea = |arguments: &str| {
            let mut command = Command::new(required_variable("SLUICEGATE_TEST_GITEA"));
            command
                .env_clear()
                .env("PATH", "/usr/local/bin:/usr/bin:/bin")
                .env("HOME", home)
                .env("USER", "gitea");
            command
                .current_dir(home)
                .arg("--config")
                .arg(&file)
                .arg("--work-path")
                .arg(home)
                .args(arguments.split('|'));
            if is_root {
                [home, &file].into_iter().for_each(|path| chown(path, Some(NOBODY), Some(NOBODY)).unwrap());
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        let admin = format!(
            "admin|user|create|--admin|--username={}|--password={PASSWORD}|--email=robot@example.com",
            Self::ADMIN
        );
        for arguments in ["migrate", &admin] {
            let output = gitea(arguments).output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
        let running = Running::spawn(&mut gitea("web"));
        eventually("Gitea to listen", || TcpStream::connect(address).ok());
        Self {
            url: format!("http://{address}"),
            runner: OnceLock::new(),
            _running: running,
            _directory: directory,
        }
    }

    pub fn call(&self, login: &str, method: &str, path: &str, body: Value) -> Reply {
        let request = Request::new(method, format!("{}/api/v1{path}", self.url))
            .header("authorization", format!("Basic {}", STANDARD.encode(format!("{login}:{PASSWORD}"))));
        if body.is_null() {
            request
        } else {
            request.header("content-type", "application/json").body(body.to_string())
        }
        .send()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call(Self::ADMIN, "GET", path, Value::Null).is(200)
    }

    /// With no more scopes than the manual asks for.
    pub fn token(&self) -> String {
        let token = json!({ "name": "gate", "scopes": ["write:repository", "write:issue", "read:user"] });
        text(
            &self.call(Self::ADMIN, "POST", &format!("/users/{}/tokens", Self::ADMIN), token).is(201)["sha1"],
        )
        .to_owned()
    }

    /// Adds a user who may write to the repository.
    pub fn collaborator(&self, repository: &str, login: &str) {
        let user = json!({ "username": login, "email": format!("{login}@example.com"), "password": PASSWORD, "must_change_password": false });
        self.call(Self::ADMIN, "POST", "/admin/users", user).is(201);
        self.call(
            Self::ADMIN,
            "PUT",
            &format!("{repository}/collaborators/{login}"),
            json!({ "permission": "write" }),
        )
        .is(204);
    }
}
