//! Plain-text mail over SMTP.

use lettre::Address;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Mailbox, Message};
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::extension::{ClientId, Extension, MailParameter};
use lettre::transport::smtp::{Error, commands};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::time::timeout;

use super::TimeLimit;
use super::error::{is_bad_handshake, one_line, root_cause};
use super::prelude::*;
use crate::domain::account::Email;
use crate::domain::integration::{Encryption, Smtp};
use crate::domain::text::clip;

pub const MAX_RECIPIENTS: usize = 50;
pub const MAX_BODY_BYTES: usize = 1024 * 1024;
/// A longer subject is cut.
pub const MAX_SUBJECT_CHARS: usize = 250;
/// For each stage: connecting and signing in, naming the recipients, and handing the message over.
const STAGE_TIMEOUT: Duration = Duration::from_secs(30);
const QUIT_TIMEOUT: Duration = Duration::from_secs(2);
const ESCAPED_IN_ID: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');

#[derive(Debug, Clone)]
pub struct Mail {
    pub to: Vec<Email>,
    pub subject: String,
    pub body: String,
    /// The local part of the Message-ID. Keep it the same across attempts, so that receivers can drop a repeat.
    pub message_id: String,
    /// The sending run's marker, for the header `X-Sluicegate-Cause`.
    pub cause: Option<String>,
}

/// Sends to every recipient or, if the server refuses one, to none.
pub async fn send(smtp: &Smtp, password: Option<&Secret>, mail: &Mail) -> ClientResult<()> {
    let message = compose(smtp, mail)?;
    let mut session = SmtpSession::open(smtp, password).await?;
    let sent = session.deliver(&message).await;
    session.close().await;
    sent
}

/// Connects and signs in, and sends nothing.
pub async fn test(smtp: &Smtp, password: Option<&Secret>) -> ClientResult<String> {
    address(&smtp.from)?;
    SmtpSession::open(smtp, password).await?.close().await;
    let security = match smtp.security {
        Encryption::StartTls => "with STARTTLS",
        Encryption::Tls => "with TLS",
        Encryption::Plain => "without encryption",
    };
    let account = smtp.username.as_ref().map(|name| format!(" and signed in as {name}")).unwrap_or_default();
    Ok(format!("Connected to {}:{} {security}{account}.", smtp.host, smtp.port))
}

fn address(email: &Email) -> ClientResult<Address> {
    let unusable =
        |_| ClientError::permanent(format!("{email} is not an address that mail can carry. Correct it."));
    email.as_str().parse().map_err(unusable)
}

fn compose(smtp: &Smtp, mail: &Mail) -> ClientResult<Message> {
    if !(1..=MAX_RECIPIENTS).contains(&mail.to.len()) {
        let count = mail.to.len();
        return Err(ClientError::permanent(format!(
            "The mail has {count} recipients. Give it 1 to {MAX_RECIPIENTS}."
        )));
    }
    if mail.body.len() > MAX_BODY_BYTES {
        return Err(ClientError::permanent(format!(
            "The mail's body is over {} KB. Shorten it.",
            MAX_BODY_BYTES / 1024
        )));
    }
    let header = |name, value: &str| HeaderValue::new(HeaderName::new_from_ascii_str(name), one_line(value));
    let from = address(&smtp.from)?;
    let id = format!("<{}@{}>", utf8_percent_encode(&mail.message_id, ESCAPED_IN_ID), from.domain());
    let mut message = Message::builder()
        .from(Mailbox::new(None, from))
        .subject(clip(&one_line(&mail.subject), MAX_SUBJECT_CHARS))
        .message_id(Some(id))
        .header(ContentType::TEXT_PLAIN)
        .raw_header(header("MIME-Version", "1.0"))
        // Keeps out-of-office replies from answering, and so from starting another run.
        .raw_header(header("Auto-Submitted", "auto-generated"));
    for recipient in &mail.to {
        message = message.to(Mailbox::new(None, address(recipient)?));
    }
    if let Some(cause) = &mail.cause {
        message = message.raw_header(header(crate::domain::chain::HEADER, cause));
    }
    let body = mail.body.replace("\r\n", "\n").replace('\r', "\n").replace('\0', "\u{fffd}");
    message.body(body).map_err(|error| {
        ClientError::permanent(format!("The mail could not be written: {error}. Check its addresses."))
    })
}

/// The SMTP server that is being called. It displays as error messages name it.
#[derive(Clone, Copy)]
struct SmtpServer<'a> {
    smtp: &'a Smtp,
    password: Option<&'a Secret>,
}

impl std::fmt::Display for SmtpServer<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "The mail server {}:{}", self.smtp.host, self.smtp.port)
    }
}

impl SmtpServer<'_> {
    /// For an error that left the message undelivered. `fix` is the advice if the server refused `what` for good.
    fn fault(self, error: &Error, what: &str, fix: &str) -> ClientError {
        let said = quote(&root_cause(error), self.password);
        match error.status() {
            Some(code) if error.is_permanent() => {
                ClientError::permanent(format!("{self} refused {what} ({code} {said}). {fix}"))
            }
            Some(code) => ClientError::transient(
                format!("{self} put off {what} ({code} {said}). Try again later."),
                Duration::ZERO,
            ),
            None if error.is_tls() || is_bad_handshake(error) => ClientError::permanent(format!(
                "{self} could not be reached securely: {said}. Check the port and security settings, and that \
                 this machine trusts the server's certificate."
            )),
            None if error.is_client() => {
                ClientError::permanent(format!("{self} cannot take {what}: {said}. {fix}"))
            }
            None => self.unreachable(&said),
        }
    }

    /// Like `fault`, for use in `map_err`.
    fn refused(self, what: &str, fix: &str) -> impl FnOnce(Error) -> ClientError {
        move |error| self.fault(&error, what, fix)
    }

    fn unreachable(self, cause: &str) -> ClientError {
        let message =
            format!("{self} could not be reached: {cause}. Check the host, port and security settings.");
        ClientError::transient(message, Duration::ZERO)
    }

    async fn stage<T>(self, work: impl Future<Output = ClientResult<T>>) -> ClientResult<T> {
        timeout(TimeLimit::or(STAGE_TIMEOUT).left(), work).await.map_err(|_| self.unreachable(&silence()))?
    }

    async fn connect(self) -> Result<AsyncSmtpConnection, Error> {
        let Smtp { host, port, security, .. } = self.smtp;
        let (host, hello) = (host.trim_matches(['[', ']']), ClientId::default());
        let tls = || TlsParameters::new(host.to_owned());
        let wrapper = (*security == Encryption::Tls).then(tls).transpose()?;
        let mut connection =
            AsyncSmtpConnection::connect_tokio1((host, *port), None, &hello, wrapper, None).await?;
        if *security == Encryption::StartTls {
            connection.starttls(tls()?, &hello).await?;
        }
        Ok(connection)
    }
}

fn silence() -> String {
    format!("no answer came within {}", TimeLimit::or(STAGE_TIMEOUT).in_words())
}

struct SmtpSession<'a> {
    server: SmtpServer<'a>,
    connection: AsyncSmtpConnection,
}

impl<'a> SmtpSession<'a> {
    async fn open(smtp: &'a Smtp, password: Option<&'a Secret>) -> ClientResult<Self> {
        let credentials = match (&smtp.username, password) {
            (Some(name), Some(password)) => {
                Some(Credentials::new(name.clone(), password.expose().to_owned()))
            }
            (None, None) => None,
            _ => {
                return Err(ClientError::permanent(
                    "The mail integration needs both a user name and a password, or neither.",
                ));
            }
        };
        let server = SmtpServer { smtp, password };
        let opening = async {
            let refused = server.refused("the connection", "Check the port and security settings.");
            let mut connection = server.connect().await.map_err(refused)?;
            if let Some(credentials) = &credentials {
                let refused =
                    server.refused("the sign-in", "Check the user name, password and security settings.");
                connection.auth(DEFAULT_MECHANISMS, credentials).await.map_err(refused)?;
            }
            Ok(Self { server, connection })
        };
        server.stage(opening).await
    }

    /// Only a silence or a break after the message's text has begun leaves its fate unknown.
    async fn deliver(&mut self, message: &Message) -> ClientResult<()> {
        let server = self.server;
        server.stage(self.announce(message)).await?;
        let cause =
            match timeout(TimeLimit::or(STAGE_TIMEOUT).left(), self.connection.message(&message.formatted()))
                .await
            {
                Ok(Ok(_)) => return Ok(()),
                Ok(Err(error)) if error.status().is_some() => {
                    return Err(server.fault(&error, "the message", "Check its size and content."));
                }
                Ok(Err(error)) => quote(&root_cause(&error), server.password),
                Err(_) => silence(),
            };
        Err(ClientError::unknown(format!(
            "{server} did not confirm the message: {cause}. Ask a recipient whether it arrived."
        )))
    }

    async fn announce(&mut self, message: &Message) -> ClientResult<()> {
        let (Self { server, connection }, envelope) = (self, message.envelope());
        let is_ascii =
            envelope.to().iter().chain(envelope.from()).all(|address| address.to_string().is_ascii());
        if !is_ascii && !connection.server_info().supports_feature(Extension::SmtpUtfEight) {
            return Err(ClientError::permanent(format!(
                "{server} takes only ASCII addresses. Use another address."
            )));
        }
        let options = if is_ascii { Vec::new() } else { vec![MailParameter::SmtpUtfEight] };
        let sender = format!("the sender {}", server.smtp.from);
        let refused = server.refused(&sender, "Check the integration's sender address and account.");
        connection.command(commands::Mail::new(envelope.from().cloned(), options)).await.map_err(refused)?;
        for recipient in envelope.to() {
            let what = format!("the recipient {recipient}");
            let refused = server.refused(&what, "Correct or remove that address.");
            connection.command(commands::Rcpt::new(recipient.clone(), Vec::new())).await.map_err(refused)?;
        }
        let refused = server.refused("the message", "Check the integration's account.");
        connection.command(commands::Data).await.map(drop).map_err(refused)
    }

    async fn close(mut self) {
        timeout(QUIT_TIMEOUT, self.connection.abort()).await.ok();
    }
}
