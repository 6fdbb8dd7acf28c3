//! A real nginx on loopback, set up as docs/operating.md says but without TLS.

use std::net::{SocketAddr, TcpStream};
use std::process::Command;

use tempfile::TempDir;

use super::{Running, eventually};

/// What a proxy does with the path that it serves a site under.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Forwarding {
    Unchanged,
    Stripped,
}

impl Forwarding {
    pub const BOTH: [Self; 2] = [Self::Unchanged, Self::Stripped];
}

pub struct Nginx {
    _running: Running,
    _directory: TempDir,
}

impl Nginx {
    /// Passes `/gate/` on to the origin `upstream`, and answers 404 to everything else.
    pub fn start(address: SocketAddr, upstream: &str, forwarding: Forwarding) -> Self {
        let directory = TempDir::new().unwrap();
        let slash = if forwarding == Forwarding::Stripped { "/" } else { "" };
        let kinds = ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"];
        let temporary = kinds.map(|kind| format!("{kind}_temp_path {kind};")).join(" ");
        // One process, so that killing it leaves no worker behind.
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr;
            events {{}}
            http {{
                access_log off; {temporary}
                server {{
                    listen {address};
                    location / {{ return 404; }}
                    location /gate/ {{
                        proxy_pass {upstream}{slash};
                        proxy_http_version 1.1;
                        proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
                        client_max_body_size 25m;
                    }}
                }}
            }}"
        );
        std::fs::write(directory.path().join("nginx.conf"), config).unwrap();
        let mut command = Command::new("nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(directory.path());
        let mut running = Running::spawn(&mut command);
        eventually("nginx to listen", || {
            assert!(running.exit_status().is_none(), "nginx exited: {}", running.output());
            TcpStream::connect(address).ok()
        });
        Self { _running: running, _directory: directory }
    }
}
