//! A backup file: a line that names the format, then one zstd frame with a checksum. In the frame are a line of
//! JSON that lists the tables, and then every cell of every row of each, in that order.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use crate::domain::time::Timestamp;
use crate::store::tables::Cell;

const FIRST_LINE: &[u8] = b"Sluicegate backup 1\n";
const MAX_CONTENTS_BYTES: u64 = 1024 * 1024;
/// Bodies are compressed already, and a backup shares the machine with the server.
const LEVEL: i32 = 1;

const NULL: u8 = 0;
const INTEGER: u8 = 1;
const TEXT: u8 = 2;
const BYTES: u8 = 3;

/// The header of a backup: when it was taken, and the tables that it holds.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackupHeader {
    /// Everything that was committed before this is in it.
    pub taken_at: Timestamp,
    pub(super) migrations: Vec<String>,
    pub(super) tables: Vec<BackupTable>,
}

/// One table in a backup's header.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct BackupTable {
    pub name: String,
    pub columns: Vec<String>,
    pub rows: u64,
}

impl BackupHeader {
    pub fn rows(&self) -> u64 {
        self.tables.iter().map(|table| table.rows).sum()
    }
}

pub(super) struct BackupWriter<W: Write>(BufWriter<zstd::Encoder<'static, W>>);

impl<W: Write> BackupWriter<W> {
    pub fn begin(mut file: W, contents: &BackupHeader) -> io::Result<Self> {
        file.write_all(FIRST_LINE)?;
        let mut frame = zstd::Encoder::new(file, LEVEL)?;
        frame.include_checksum(true)?;
        let mut out = BufWriter::new(frame);
        serde_json::to_writer(&mut out, contents)?;
        out.write_all(b"\n").map(|()| Self(out))
    }

    pub fn cell(&mut self, cell: &Cell) -> io::Result<()> {
        let (tag, number, bytes) = match cell {
            Cell::Null => return self.0.write_all(&[NULL]),
            Cell::Integer(number) => (INTEGER, *number, &[][..]),
            Cell::Text(text) => (TEXT, text.len() as i64, text.as_bytes()),
            Cell::Bytes(bytes) => (BYTES, bytes.len() as i64, &bytes[..]),
        };
        [&[tag], &number.to_le_bytes()[..], bytes].into_iter().try_for_each(|part| self.0.write_all(part))
    }

    pub fn end(self) -> io::Result<()> {
        self.0.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?.flush()
    }
}

pub(super) struct BackupReader<R: Read>(BufReader<zstd::Decoder<'static, BufReader<R>>>);

const DAMAGED: &str = "the backup is damaged or cut short";

impl<R: Read> BackupReader<R> {
    pub fn begin(mut file: R) -> anyhow::Result<(Self, BackupHeader)> {
        let mut line = Vec::new();
        file.by_ref().take(FIRST_LINE.len() as u64).read_to_end(&mut line)?;
        ensure!(line == FIRST_LINE, "this is not a file that `sluicegate backup` wrote");
        let (mut frame, mut line) = (BufReader::new(zstd::Decoder::new(file)?), Vec::new());
        frame.by_ref().take(MAX_CONTENTS_BYTES).read_until(b'\n', &mut line).context(DAMAGED)?;
        Ok((Self(frame), serde_json::from_slice(&line).context(DAMAGED)?))
    }

    /// Reads the next cell, and gives it with its size in bytes.
    pub fn cell(&mut self) -> anyhow::Result<(Cell, usize)> {
        self.read_cell().context(DAMAGED)
    }

    fn read_cell(&mut self) -> anyhow::Result<(Cell, usize)> {
        let [tag] = self.array()?;
        if tag == NULL {
            return Ok((Cell::Null, 0));
        }
        let number = i64::from_le_bytes(self.array()?);
        if tag == INTEGER {
            return Ok((Cell::Integer(number), 0));
        }
        // Grown as it is read, so that a wrong length claims no memory.
        let (size, mut bytes) = (usize::try_from(number)?, Vec::new());
        self.0.by_ref().take(size as u64).read_to_end(&mut bytes)?;
        ensure!(bytes.len() == size && matches!(tag, TEXT | BYTES), "a value cannot be read");
        Ok((if tag == TEXT { Cell::Text(String::from_utf8(bytes)?) } else { Cell::Bytes(bytes) }, size))
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact(&mut bytes).map(|()| bytes)
    }

    /// Reading to the end is what compares the checksum.
    pub fn end(mut self) -> anyhow::Result<()> {
        ensure!(self.0.fill_buf().context(DAMAGED)?.is_empty(), DAMAGED);
        Ok(())
    }
}
