//! Whether a delivery could be stored just now.

use std::time::Duration;

use super::{Store, in_time};
use crate::domain::problem::{Code, Result};

const LEAST_FREE_BYTES: u64 = 1024 * 1024;

impl Store {
    /// Reading proves too little: a full disk, a locked file and a read-only standby all answer reads.
    /// `free_bytes` is of the disk that holds the database, if that is this machine's.
    pub async fn check_ready(&self, free_bytes: Option<u64>) -> Result<()> {
        if free_bytes.is_some_and(|free| free < LEAST_FREE_BYTES) {
            let full = Code::Unavailable.because("The disk that holds the database is full.");
            return Err(full.retry_in(Duration::from_secs(5)));
        }
        // Anyone may ask, so this goes through the writer but changes nothing.
        in_time(self.write(|conn| Ok(conn.run("DELETE FROM config_stamp WHERE 1 = 0")?))).await?
    }
}
