//! One SFTP session: its requests by key, their timeout, and the server's limits.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use russh::ChannelMsg;
use russh_sftp::client::rawsession::{Limits, SftpResult};
use russh_sftp::client::{Config, RawSftpSession};
use russh_sftp::extensions;
use russh_sftp::protocol::{FileAttributes, Handle, OpenFlags, SftpHandle, StatusCode};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::authenticate::authenticate_user;
use super::endpoint::Endpoint;
use super::error::{SftpError, allow_status};
use super::handshake::{MAX_READ_BYTES_IN_FLIGHT, SshConnection, open_connection};
use super::uri::to_server_path;
use crate::error::Error;
use crate::net::NetworkTimeouts;

/// The size of a read or a write that every server must accept (draft-ietf-secsh-filexfer-02, section 3).
pub(super) const PORTABLE_BLOCK_BYTES: u32 = 32 << 10;
const MAX_BLOCK_BYTES: u32 = 255 << 10;
/// A page of a listing can exceed the library's default.
const MAX_RESPONSE_BYTES: u32 = 16 << 20;
const MAX_OPEN_HANDLES: usize = 32;

pub(super) struct Session {
    connection: SshConnection,
    pub protocol: RawSftpSession,
    /// Whether a rename can replace a file.
    pub has_posix_rename: bool,
    pub has_fsync: bool,
    pub read_block_bytes: u32,
    /// One permit for each byte that has been requested and not yet received.
    pub read_permits: Semaphore,
    handle_permits: Semaphore,
    max_handle_count: AtomicUsize,
    idle_timeout: Duration,
    response_count: AtomicU64,
    has_failed: AtomicBool,
}

/// An open file or directory.
pub(super) struct OpenHandle<'a> {
    pub id: SftpHandle,
    _permit: SemaphorePermit<'a>,
}

impl Session {
    pub async fn from_endpoint(
        endpoint: &Endpoint,
        timeouts: NetworkTimeouts,
    ) -> Result<Self, SftpError> {
        let mut connection = open_connection(endpoint, timeouts).await?;
        authenticate_user(&mut connection, endpoint).await?;
        let mut channel = connection.channel_open_session().await?;
        channel.request_subsystem(true, "sftp").await?;
        loop {
            match channel.wait().await.ok_or(russh::Error::Disconnect)? {
                ChannelMsg::Success => break,
                ChannelMsg::Failure => {
                    let message = format!(
                        "{} accepts the login, but has no SFTP subsystem",
                        endpoint.format_server()
                    );
                    return Err(Error::infrastructure_error(message).into());
                }
                _ => {}
            }
        }
        let config = Config {
            max_packet_len: MAX_RESPONSE_BYTES,
            request_timeout_secs: timeouts.transfer_timeout().as_secs() + 1,
            ..Config::default()
        };
        let protocol = RawSftpSession::new_with_config(channel.into_stream(), config);
        let announced = protocol.init().await?.extensions;
        let limits = if announced.contains_key(extensions::LIMITS) {
            protocol.limits().await?.into()
        } else {
            Limits::default()
        };
        let max_handle_count = limits.open_handles.map_or(MAX_OPEN_HANDLES, |count| {
            MAX_OPEN_HANDLES.min(count as usize)
        });
        Ok(Self {
            connection,
            protocol,
            has_posix_rename: announced.contains_key(extensions::POSIX_RENAME),
            has_fsync: announced.contains_key(extensions::FSYNC),
            read_block_bytes: limits.read_len.map_or(PORTABLE_BLOCK_BYTES, |size| {
                size.min(MAX_BLOCK_BYTES.into()) as u32
            }),
            read_permits: Semaphore::new(MAX_READ_BYTES_IN_FLIGHT as usize),
            handle_permits: Semaphore::new(max_handle_count),
            max_handle_count: max_handle_count.into(),
            idle_timeout: timeouts.idle_timeout(),
            response_count: AtomicU64::new(0),
            has_failed: AtomicBool::new(false),
        })
    }

    pub fn is_usable(&self) -> bool {
        !self.has_failed.load(Ordering::Relaxed) && !self.connection.is_closed()
    }

    pub fn mark_failed(&self) {
        self.has_failed.store(true, Ordering::Relaxed);
    }

    /// Awaits the response to `request`. It may be queued behind others, so it times out only if none gets a response.
    pub async fn send_request<T>(
        &self,
        request: impl Future<Output = SftpResult<T>>,
    ) -> Result<T, SftpError> {
        let mut request = pin!(request);
        while !self.has_failed.load(Ordering::Relaxed) {
            let previous_count = self.response_count.load(Ordering::Relaxed);
            if let Ok(result) = tokio::time::timeout(self.idle_timeout, &mut request).await {
                self.response_count.fetch_add(1, Ordering::Relaxed);
                return Ok(result?);
            }
            if self.response_count.load(Ordering::Relaxed) == previous_count {
                self.mark_failed();
                return Err(SftpError::TimedOut);
            }
        }
        Err(SftpError::Disconnected("the session ended".to_owned()))
    }

    /// The attributes of `key` after following links, or `None` if nothing exists there.
    pub async fn read_attributes(&self, key: &str) -> Result<Option<FileAttributes>, SftpError> {
        let result = self
            .send_request(self.protocol.stat(to_server_path(key)))
            .await;
        Ok(allow_status(result, StatusCode::NoSuchFile)?.map(|response| response.attrs))
    }

    /// The file need not exist.
    pub async fn remove_file(&self, key: &str) -> Result<(), SftpError> {
        let result = self
            .send_request(self.protocol.remove(to_server_path(key)))
            .await;
        allow_status(result, StatusCode::NoSuchFile).map(drop)
    }

    /// The directory need not exist. It fails if the directory is not empty.
    pub async fn remove_directory(&self, key: &str) -> Result<(), SftpError> {
        let result = self
            .send_request(self.protocol.rmdir(to_server_path(key)))
            .await;
        allow_status(result, StatusCode::NoSuchFile).map(drop)
    }

    /// Without `has_posix_rename`, it fails if `new_key` exists.
    pub async fn rename_file(&self, old_key: &str, new_key: &str) -> Result<(), SftpError> {
        let (old_path, new_path) = (to_server_path(old_key), to_server_path(new_key));
        if self.has_posix_rename {
            self.send_request(self.protocol.posix_rename(old_path, new_path))
                .await?;
        } else {
            self.send_request(self.protocol.rename(old_path, new_path))
                .await?;
        }
        Ok(())
    }

    pub async fn open_file(
        &self,
        key: &str,
        flags: OpenFlags,
        attributes: &FileAttributes,
    ) -> Result<OpenHandle<'_>, SftpError> {
        self.open_handle(|| {
            self.protocol
                .open(to_server_path(key), flags, attributes.clone())
        })
        .await
    }

    pub async fn open_directory(&self, key: &str) -> Result<OpenHandle<'_>, SftpError> {
        self.open_handle(|| self.protocol.opendir(to_server_path(key)))
            .await
    }

    /// Some servers store a file only when it is closed, so a writer must check the result.
    pub async fn close_handle(&self, handle: OpenHandle<'_>) -> Result<(), SftpError> {
        self.send_request(self.protocol.close(handle.id.clone()))
            .await?;
        Ok(())
    }

    /// Many servers limit the open handles without announcing it, and report the limit as a general failure or as a
    /// missing permission. So if `open` fails while other handles are open, it is repeated with a lower limit.
    async fn open_handle<F>(&self, open: impl Fn() -> F) -> Result<OpenHandle<'_>, SftpError>
    where
        F: Future<Output = SftpResult<Handle>>,
    {
        let has_other_handles = || {
            self.handle_permits.available_permits() + 1
                < self.max_handle_count.load(Ordering::Relaxed)
        };
        loop {
            let permit = self
                .handle_permits
                .acquire()
                .await
                .expect("the semaphore is never closed");
            let had_other_handles = has_other_handles();
            let error = match self.send_request(open()).await {
                Ok(response) => {
                    return Ok(OpenHandle {
                        id: response.handle,
                        _permit: permit,
                    });
                }
                Err(error) => error,
            };
            let may_be_limit = error.has_status(StatusCode::Failure)
                || error.has_status(StatusCode::PermissionDenied);
            if !may_be_limit || !(had_other_handles || has_other_handles()) {
                return Err(error);
            }
            let decrement = |count: usize| (count > 1).then(|| count - 1);
            if self
                .max_handle_count
                .try_update(Ordering::Relaxed, Ordering::Relaxed, decrement)
                .is_ok()
            {
                permit.forget();
            }
        }
    }
}
