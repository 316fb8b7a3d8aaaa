//! One authenticated connection, and the commands that it can send. None of them changes a mailbox.
//!
//! The library only parses responses. Its own commands log their text, passwords included, and have no literals.

use std::io;
use std::sync::Arc;

use async_imap::Client;
use async_imap::imap_proto::{
    AttributeValue, MailboxDatum, Outcome, Response, ResponseCode, Status,
};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::ServerName;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::command::ImapCommand;
use super::idle_timeout::IdleTimeoutStream;
use crate::error::Error;
use crate::net::{AttemptError, NetworkTimeouts};
use crate::secret::Secret;
use crate::store::error::StoreError;

/// What servers say when a command may succeed later, in lower case: the codes of RFC 5530, and Gmail's and
/// Exchange's words for throttling.
const TRANSIENT_RESPONSES: [&str; 7] = [
    "unavailable",
    "[inuse]",
    "[limit]",
    "[serverbug]",
    "throttled",
    "too many simultaneous",
    "not connected",
];

pub(super) type AttemptResult<T> = Result<T, AttemptError>;

#[derive(Clone)]
pub(super) enum MailCredentials {
    Password(Secret),
    /// An OAuth 2 access token.
    Token(Secret),
}

pub(super) struct MailServer {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub credentials: MailCredentials,
    pub tls_connector: TlsConnector,
    pub timeouts: NetworkTimeouts,
}

pub(super) struct ImapConnection {
    server: Arc<MailServer>,
    client: Client<TlsStream<IdleTimeoutStream<TcpStream>>>,
    command_count: u64,
    /// The name and the `UIDVALIDITY` of the open mailbox.
    open_mailbox: Option<(String, u32)>,
}

/// The requested items of one message.
#[derive(Default)]
pub(super) struct FetchedMessage {
    pub uid: u32,
    pub size_bytes: u32,
    pub internal_date: String,
    pub section: Vec<u8>,
}

/// A `NO` or `BAD` response that a retry would not change.
struct CommandRejection {
    message: String,
    is_bad_charset: bool,
}

impl MailServer {
    fn format_name(&self) -> String {
        format!("the IMAP server {}:{}", self.host, self.port)
    }

    fn timeout_error(&self) -> AttemptError {
        AttemptError::transient(self.timeouts.timeout_error(&self.format_name()))
    }

    fn convert_io_error(&self, source: &io::Error) -> AttemptError {
        let name = self.format_name();
        let tls_error = source
            .get_ref()
            .and_then(|inner| inner.downcast_ref::<rustls::Error>());
        let reason = match (tls_error, source.kind()) {
            (Some(rustls::Error::InvalidCertificate(reason)), _) => {
                return Error::validation_error(format!("the certificate of {name} is not trusted: {reason}"))
                    .with_hint("for a private CA, set SSL_CERT_FILE, or the connection's extra ca_bundle, to its PEM file")
                    .into();
            }
            (Some(rustls::Error::InvalidMessage(_)), _) => {
                return Error::validation_error(format!("{name} does not use TLS"))
                    .with_hint("use its TLS port, usually 993; STARTTLS is not supported")
                    .into();
            }
            (_, io::ErrorKind::TimedOut) => return self.timeout_error(),
            (_, io::ErrorKind::UnexpectedEof) => "the connection was closed".to_owned(),
            // The parser's error quotes its buffer, which may hold a message.
            (_, io::ErrorKind::Other) => "the response is invalid or too large".to_owned(),
            _ => source.to_string(),
        };
        AttemptError::transient(Error::infrastructure_error(format!(
            "request to {name} failed: {reason}"
        )))
    }

    /// The server's text, without the secret, which some servers echo.
    fn format_outcome(&self, outcome: &Outcome<'_>) -> String {
        let (MailCredentials::Password(secret) | MailCredentials::Token(secret)) =
            &self.credentials;
        let text = outcome.information.as_deref().unwrap_or_default();
        text.replace(secret.expose(), "***")
    }

    fn unavailable_error(&self, message: &str) -> AttemptError {
        let message = format!("{} is unavailable: {message:?}", self.format_name());
        AttemptError::transient(Error::infrastructure_error(message))
    }

    fn build_login_command(&self) -> ImapCommand {
        match &self.credentials {
            MailCredentials::Password(password) => ImapCommand::new("LOGIN")
                .with_string(&self.user)
                .with_string(password.expose()),
            MailCredentials::Token(token) => {
                let response = format!(
                    "user={}\x01auth=Bearer {}\x01\x01",
                    self.user,
                    token.expose()
                );
                ImapCommand::new("AUTHENTICATE XOAUTH2")
                    .with_continuation(BASE64_STANDARD.encode(response))
            }
        }
    }

    fn login_error(&self, rejection: &CommandRejection) -> Error {
        let (subject, hint) = match self.credentials {
            MailCredentials::Password(_) => (
                "password",
                "Gmail needs an app password, and Microsoft 365 an OAuth token",
            ),
            MailCredentials::Token(_) => (
                "token",
                "an access token expires, usually after an hour, and needs the scope for IMAP",
            ),
        };
        let message = format!(
            "{} rejected the {subject} of {:?}: {:?}",
            self.format_name(),
            self.user,
            rejection.message
        );
        Error::infrastructure_error(message)
            .with_hint(hint)
            .with_source(StoreError::PermissionDenied)
    }
}

impl ImapConnection {
    pub async fn open_connection(server: Arc<MailServer>) -> AttemptResult<Self> {
        let server_name = ServerName::try_from(server.host.clone()).map_err(|_| {
            Error::validation_error(format!("{:?} is not a valid host name", server.host))
        })?;
        let connect = async {
            let socket = TcpStream::connect((server.host.as_str(), server.port)).await?;
            socket.set_nodelay(true)?;
            let stream = IdleTimeoutStream::new(socket, server.timeouts.idle_timeout());
            server.tls_connector.connect(server_name, stream).await
        };
        let stream = timeout(server.timeouts.login_timeout(), connect)
            .await
            .map_err(|_| server.timeout_error())?
            .map_err(|source| server.convert_io_error(&source))?;
        let mut connection = Self {
            server: Arc::clone(&server),
            client: Client::new(stream),
            command_count: 0,
            open_mailbox: None,
        };
        // Some servers discard what arrives before their greeting.
        let greeting = timeout(
            server.timeouts.login_timeout(),
            connection.client.read_response(),
        )
        .await
        .map_err(|_| server.timeout_error())?
        .map_err(|source| server.convert_io_error(&source))?;
        if let Some(Response::Data {
            status: Status::Bye,
            outcome,
        }) = greeting.as_ref().map(|data| data.parsed())
        {
            return Err(server.unavailable_error(&server.format_outcome(outcome)));
        }
        match connection
            .run_command(&server.build_login_command(), |_| {})
            .await?
        {
            None => Ok(connection),
            Some(rejection) => Err(server.login_error(&rejection).into()),
        }
    }

    /// Opens `mailbox` read-only, unless it is open, and returns its `UIDVALIDITY`.
    pub async fn examine_mailbox(&mut self, mailbox: &str) -> AttemptResult<u32> {
        if let Some((name, uid_validity)) = &self.open_mailbox
            && name == mailbox
        {
            return Ok(*uid_validity);
        }
        let mut uid_validity = 0;
        let on_response = |response: &Response<'_>| {
            if let Response::Data { outcome, .. } = response
                && let Some(ResponseCode::UidValidity(value)) = outcome.code
            {
                uid_validity = value;
            }
        };
        let command = ImapCommand::new("EXAMINE").with_mailbox(mailbox);
        if let Some(rejection) = self.run_command(&command, on_response).await? {
            let message = format!(
                "{} cannot open the mailbox {mailbox:?}: {:?}",
                self.server.format_name(),
                rejection.message
            );
            return Err(Error::validation_error(message)
                .with_hint("give the mailbox's full name, with the server's separator: INBOX/Reports or INBOX.Reports")
                .into());
        }
        self.open_mailbox = Some((mailbox.to_owned(), uid_validity));
        Ok(uid_validity)
    }

    /// Runs a `UID SEARCH`. `None` if the server does not support the command's character set.
    pub async fn search_messages(
        &mut self,
        command: &ImapCommand,
    ) -> AttemptResult<Option<Vec<u32>>> {
        let mut uids = Vec::new();
        let on_response = |response: &Response<'_>| {
            if let Response::MailboxData(MailboxDatum::Search(matches)) = response {
                uids.extend(matches);
            }
        };
        match self.run_command(command, on_response).await? {
            None => Ok(Some(uids)),
            Some(rejection) if rejection.is_bad_charset => Ok(None),
            Some(rejection) => Err(self.rejection_error("SEARCH", &rejection)),
        }
    }

    /// Fetches a section of each message, without marking it as read. A message that was deleted is omitted.
    pub async fn fetch_sections(
        &mut self,
        uids: &[u32],
        section: &str,
    ) -> AttemptResult<Vec<FetchedMessage>> {
        let uid_set = uids
            .iter()
            .map(u32::to_string)
            .collect::<Vec<_>>()
            .join(",");
        let command = ImapCommand::new(format!(
            "UID FETCH {uid_set} (UID RFC822.SIZE INTERNALDATE BODY.PEEK[{section}])"
        ));
        let mut messages = Vec::new();
        let on_response = |response: &Response<'_>| {
            if let Response::Fetch(_, attributes) = response {
                messages.extend(
                    convert_attributes(attributes).filter(|message| uids.contains(&message.uid)),
                );
            }
        };
        match self.run_command(&command, on_response).await? {
            None => Ok(messages),
            Some(rejection) => Err(self.rejection_error("FETCH", &rejection)),
        }
    }

    fn rejection_error(&self, command_name: &str, rejection: &CommandRejection) -> AttemptError {
        let message = format!(
            "{} rejected {command_name}: {:?}",
            self.server.format_name(),
            rejection.message
        );
        Error::infrastructure_error(message).into()
    }

    /// Passes each untagged response to `on_response`. Returns `None` if the command succeeds.
    async fn run_command(
        &mut self,
        command: &ImapCommand,
        on_response: impl FnMut(&Response<'_>),
    ) -> AttemptResult<Option<CommandRejection>> {
        let server = Arc::clone(&self.server);
        let rejection = timeout(
            server.timeouts.transfer_timeout(),
            self.exchange_lines(command, on_response),
        )
        .await
        .map_err(|_| server.timeout_error())?
        .map_err(|source| server.convert_io_error(&source))?;
        if let Some(CommandRejection { message, .. }) = &rejection
            && TRANSIENT_RESPONSES
                .iter()
                .any(|text| message.to_lowercase().contains(text))
        {
            return Err(server.unavailable_error(message));
        }
        Ok(rejection)
    }

    async fn exchange_lines(
        &mut self,
        command: &ImapCommand,
        mut on_response: impl FnMut(&Response<'_>),
    ) -> io::Result<Option<CommandRejection>> {
        self.command_count += 1;
        let mut lines = command.lines().iter().map(String::as_str);
        self.write_line(&format!(
            "A{} {}",
            self.command_count,
            lines.next().unwrap_or_default()
        ))
        .await?;
        loop {
            let response = self
                .client
                .read_response()
                .await?
                .ok_or(io::ErrorKind::UnexpectedEof)?;
            match response.parsed() {
                // Gmail sends the reason for rejecting a token as a challenge, and expects an empty line.
                Response::Continue(_) => self.write_line(lines.next().unwrap_or_default()).await?,
                Response::Done {
                    status: Status::Ok, ..
                } => return Ok(None),
                Response::Done { outcome, .. } => {
                    return Ok(Some(CommandRejection {
                        message: self.server.format_outcome(outcome),
                        is_bad_charset: matches!(outcome.code, Some(ResponseCode::BadCharset(_))),
                    }));
                }
                untagged => on_response(untagged),
            }
        }
    }

    async fn write_line(&mut self, line: &str) -> io::Result<()> {
        let stream = self.client.get_mut();
        stream.write_all(format!("{line}\r\n").as_bytes()).await?;
        stream.flush().await
    }
}

/// `None` for a response with no section, such as a notification that another client has changed a flag.
fn convert_attributes(attributes: &[AttributeValue<'_>]) -> Option<FetchedMessage> {
    let mut message = FetchedMessage::default();
    let mut section = None;
    for attribute in attributes {
        match attribute {
            AttributeValue::Uid(uid) => message.uid = *uid,
            AttributeValue::Rfc822Size(size) => message.size_bytes = *size,
            AttributeValue::InternalDate(date) => message.internal_date = date.to_string(),
            AttributeValue::BodySection { data, .. } => section = data.as_deref(),
            _ => {}
        }
    }
    message.section = section?.to_vec();
    Some(message)
}
