//! The layers of docs/architecture.md, held against the source.

mod domain;
mod paths;

use std::path::Path;
use std::sync::LazyLock;

use walkdir::WalkDir;

/// Top row first.
const ROWS: [&[&str]; 8] = [
    &["app", "cli"],
    &["pages", "api"],
    &["manage", "explain"],
    &["engine", "runner"],
    &["policy", "outbox", "web"],
    &["state"],
    &["store", "clients"],
    &["domain"],
];

/// The only imports within a row. Subcommands start the app, and explanations read with `manage`'s permissions.
const SIDEWAYS: [(&str, &str); 2] = [("cli", "app"), ("explain", "manage")];

const SQL: &str = "diesel diesel_migrations libsqlite3_sys pq_sys r2d2 crate::store::schema";

const IO: &str = "std::env std::fs std::os std::process std::thread std::time::Instant std::time::SystemTime \
    std::io::stdin std::io::stdout std::io::stderr print! println! eprint! eprintln! \
    std::net::TcpListener std::net::TcpStream std::net::ToSocketAddrs std::net::UdpSocket \
    actix_session actix_web lettre reqwest rustix tempfile temporalio_client tokio tokio_rustls tracing walkdir";

/// A path that a file names.
struct Mention {
    file: String,
    /// The top-level module that the file is in.
    layer: String,
    path: String,
}

impl Mention {
    /// `names` has spaces between.
    fn is_under_any(&self, names: &str) -> bool {
        let mut rests = names.split_whitespace().filter_map(|name| self.path.strip_prefix(name));
        rests.any(|rest| rest.is_empty() || rest.starts_with("::"))
    }
}

static MENTIONS: LazyLock<Vec<Mention>> = LazyLock::new(read_mentions);

fn read_mentions() -> Vec<Mention> {
    let (root, mut mentions) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::new());
    for entry in WalkDir::new(&root).sort_by_file_name() {
        let entry = entry.unwrap();
        let file = entry.path().strip_prefix(&root).unwrap().to_str().unwrap();
        let Some(stem) = file.strip_suffix(".rs").filter(|stem| !matches!(*stem, "lib" | "main")) else {
            continue;
        };
        let module = format!("crate::{}", stem.trim_end_matches("/mod").replace('/', "::"));
        let layer = stem.split('/').next().unwrap();
        for path in paths::named_in(&std::fs::read_to_string(entry.path()).unwrap(), &module) {
            mentions.push(Mention { file: file.to_owned(), layer: layer.to_owned(), path });
        }
    }
    assert!(mentions.iter().any(|mention| mention.is_under_any(SQL)), "the source was not read");
    mentions
}

#[track_caller]
fn assert_none(is_wrong: impl Fn(&Mention) -> bool) {
    let wrong = MENTIONS.iter().filter(|mention| is_wrong(mention));
    let wrong = Vec::from_iter(wrong.map(|mention| format!("src/{} names {}", mention.file, mention.path)));
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

fn row(layer: &str) -> Option<usize> {
    ROWS.iter().position(|row| row.contains(&layer))
}

#[test]
fn a_module_imports_only_from_rows_below_its_own() {
    assert_none(|mention| {
        let from = mention.layer.as_str();
        let own = row(from).unwrap_or_else(|| panic!("`{from}` is in no row"));
        let to = mention.path.split("::").nth(1).unwrap_or_default();
        let is_allowed = to == from || row(to).is_some_and(|row| row > own) || SIDEWAYS.contains(&(from, to));
        mention.is_under_any("crate") && !is_allowed
    });
}

#[test]
fn only_the_store_speaks_sql() {
    assert_none(|mention| mention.layer != "store" && mention.is_under_any(SQL));
}

#[test]
fn the_domain_does_no_io() {
    let is_the_clock = |mention: &Mention| {
        mention.file == "domain/time/clock.rs" && mention.is_under_any("std::time::Instant")
    };
    assert_none(|mention| mention.layer == "domain" && mention.is_under_any(IO) && !is_the_clock(mention));
}
