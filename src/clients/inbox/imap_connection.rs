//! One IMAP connection: its encryption, its commands and their responses, each bounded in time and size.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use imap_proto::{Response, Status};
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::rustls::pki_types::ServerName;

use crate::domain::integration::Encryption;
use crate::domain::mail::account::Imap;
use crate::domain::mail::message::MAX_MESSAGE_BYTES;

const SILENCE: Duration = Duration::from_secs(60);
const MAX_RESPONSE_BYTES: usize = MAX_MESSAGE_BYTES + 64 * 1024;
/// One command is under way at a time, so one tag serves.
const TAG: &str = "s";

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub(super) struct ImapConnection(BufReader<Box<dyn Stream>>);

/// The server's answer to a command that it refused.
pub(super) struct ImapRefusal {
    pub said: String,
    pub is_temporary: bool,
}

async fn in_time<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let silent = |_| io::Error::other(format!("no answer came within {} seconds", SILENCE.as_secs()));
    tokio::time::timeout(SILENCE, work).await.map_err(silent)?
}

async fn encrypted(stream: Box<dyn Stream>, host: &str) -> io::Result<Box<dyn Stream>> {
    let config = ClientConfig::with_platform_verifier().map_err(io::Error::other)?;
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    Ok(Box::new(in_time(TlsConnector::from(Arc::new(config)).connect(name, stream)).await?))
}

impl ImapConnection {
    pub async fn connect(imap: &Imap) -> io::Result<Self> {
        let host = imap.host.trim_matches(['[', ']']);
        let mut stream: Box<dyn Stream> = Box::new(in_time(TcpStream::connect((host, imap.port))).await?);
        if imap.security == Encryption::Tls {
            stream = encrypted(stream, host).await?;
        }
        let mut connection = Self(BufReader::new(stream));
        let greeting = connection.receive().await?;
        if !matches!(Response::parse(&greeting), Ok((_, Response::Data { status: Status::Ok, .. }))) {
            return Err(io::Error::other("it did not greet as an IMAP server does"));
        }
        if imap.security == Encryption::StartTls {
            let refused =
                |refusal: ImapRefusal| io::Error::other(format!("it refused STARTTLS ({})", refusal.said));
            connection.ask("STARTTLS", &[], |_| ()).await?.map_err(refused)?;
            // Whatever was buffered is dropped: it came in the clear.
            connection = Self(BufReader::new(encrypted(connection.0.into_inner(), host).await?));
        }
        Ok(connection)
    }

    /// Sends a command followed by `strings`, and shows `each` the responses that come before its answer.
    pub async fn ask(
        &mut self,
        command: &str,
        strings: &[&str],
        mut each: impl FnMut(Response<'_>) + Send,
    ) -> io::Result<Result<(), ImapRefusal>> {
        // Text that is not ASCII goes as a literal, for which the server must be asked first.
        let mut pieces = Vec::new();
        let mut piece = format!("{TAG} {command}");
        for string in strings {
            if string.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
                piece += &format!(" \"{}\"", string.replace('\\', r"\\").replace('"', "\\\""));
            } else {
                pieces.push(format!("{piece} {{{}}}", string.len()));
                piece = (*string).to_owned();
            }
        }
        let mut pieces = pieces.into_iter().chain([piece]);
        self.send(pieces.next()).await?;
        loop {
            let bytes = self.receive().await?;
            match Response::parse(&bytes).map(|(_, response)| response) {
                Ok(Response::Continue(_)) => self.send(pieces.next()).await?,
                Ok(Response::Done { status: Status::Ok, .. }) => return Ok(Ok(())),
                Ok(Response::Data { status: Status::Bye, outcome }) => {
                    let said = outcome.information.unwrap_or_default();
                    return Err(io::Error::other(format!("it ended the session ({said})")));
                }
                _ if bytes.starts_with(format!("{TAG} ").as_bytes()) => {
                    let line = String::from_utf8_lossy(&bytes);
                    let (_, answer) = line.trim().split_once(' ').unwrap_or_default();
                    let (status, said) = answer.split_once(' ').unwrap_or((answer, ""));
                    let refusal = ImapRefusal {
                        said: said.to_owned(),
                        is_temporary: said.starts_with("[UNAVAILABLE]"),
                    };
                    return Ok(if status == "OK" { Ok(()) } else { Err(refusal) });
                }
                Ok(response) => each(response),
                // Passing over a message that cannot be read would lose it.
                Err(_) if bytes.split(|byte| *byte == b' ').nth(2).is_some_and(|word| word == b"FETCH") => {
                    return Err(io::Error::other("it described a message in a way that could not be read"));
                }
                Err(_) => {}
            }
        }
    }

    async fn send(&mut self, line: Option<String>) -> io::Result<()> {
        let line = line.ok_or_else(|| io::Error::other("it asked for more than the command has"))? + "\r\n";
        in_time(self.0.write_all(line.as_bytes())).await?;
        in_time(self.0.flush()).await
    }

    /// One response, with the literals in it.
    async fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut response = Vec::new();
        let too_large = || io::Error::other("it sent a response that is too large");
        loop {
            let (start, room) = (response.len(), MAX_RESPONSE_BYTES.saturating_sub(response.len()));
            in_time((&mut self.0).take(room as u64).read_until(b'\n', &mut response)).await?;
            if !response[start..].ends_with(b"\n") {
                let full = response.len() >= MAX_RESPONSE_BYTES;
                return Err(if full { too_large() } else { io::Error::other("it closed the connection") });
            }
            let Some(literal) = announced_literal(&response[start..]) else { return Ok(response) };
            let start = response.len();
            if literal > MAX_RESPONSE_BYTES - start {
                return Err(too_large());
            }
            response.resize(start + literal, 0);
            in_time(self.0.read_exact(&mut response[start..])).await?;
            // IMAP forbids NUL, and a server that passes one on would let any sender stop the folder.
            response[start..].iter_mut().filter(|byte| **byte == 0).for_each(|byte| *byte = b' ');
        }
    }
}

/// The size in the `{123}` that ends a line.
fn announced_literal(line: &[u8]) -> Option<usize> {
    let digits = line.strip_suffix(b"}\r\n")?.rsplit(|byte| *byte == b'{').next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

/// A folder's name in IMAP's variant of UTF-7.
pub(super) fn folder_name(name: &str) -> String {
    let characters: Vec<char> = name.chars().collect();
    let run = |run: &[char]| {
        let text = String::from_iter(run);
        if text.is_ascii() {
            return text.replace('&', "&-");
        }
        let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        format!("&{}-", STANDARD_NO_PAD.encode(bytes).replace('/', ","))
    };
    characters.chunk_by(|one, next| one.is_ascii() == next.is_ascii()).map(run).collect()
}
