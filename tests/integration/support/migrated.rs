//! Databases that have the schema and no rows. Copying one is quicker than running every migration for each test.

use std::sync::{LazyLock, OnceLock};

use diesel::connection::SimpleConnection;
use diesel::{Connection, PgConnection, SqliteConnection};
use sha2::{Digest, Sha256};
use sluicegate::domain::secret::Secret;
use sluicegate::store::{Location, Store};

use super::database::url_of;

/// The bytes of a SQLite file.
pub(super) static SQLITE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    let [file, copy] = ["migrated", "copy"].map(|name| directory.path().join(name));
    let _open = Store::open(Location::Sqlite(file.clone())).unwrap();
    let mut conn = SqliteConnection::establish(&file.to_string_lossy()).unwrap();
    conn.batch_execute(&format!("PRAGMA busy_timeout = 30000; VACUUM INTO '{}'", copy.display())).unwrap();
    std::fs::read(copy).unwrap()
});

/// The name of a template on the suite's PostgreSQL server. It stays there, for later runs with the same migrations.
pub(super) fn postgres(server: &str) -> &'static str {
    static NAME: OnceLock<String> = OnceLock::new();
    NAME.get_or_init(|| {
        let name = format!("sluicegate_test_template_{}", digest_of_migrations());
        let mut conn = PgConnection::establish(server).unwrap();
        // Another run of the tests may be making it. The lock ends with the connection.
        conn.batch_execute("SELECT pg_advisory_lock(0)").unwrap();
        if PgConnection::establish(&url_of(server, &name)).is_err() {
            let unfinished = format!("{name}_new");
            conn.batch_execute(&format!("DROP DATABASE IF EXISTS {unfinished} WITH (FORCE)")).unwrap();
            conn.batch_execute(&format!("CREATE DATABASE {unfinished}")).unwrap();
            drop(Store::open(Location::postgres(Secret::new(url_of(server, &unfinished))).unwrap()).unwrap());
            conn.batch_execute(&format!("ALTER DATABASE {unfinished} RENAME TO {name}")).unwrap();
        }
        name
    })
}

fn digest_of_migrations() -> String {
    #[derive(rust_embed::Embed)]
    #[folder = "migrations/postgres"]
    struct Migrations;

    let mut digest = Sha256::new();
    Migrations::iter().for_each(|path| digest.update(Migrations::get(&path).unwrap().data));
    hex::encode(&digest.finalize()[..8])
}
