//! Reads and writes the content of a file with many requests in flight.

use std::collections::VecDeque;
use std::ops::Range;

use futures::{StreamExt, stream};
use russh_sftp::protocol::{FileAttributes, OpenFlags, SftpHandle, StatusCode};

use super::error::{SftpError, allow_status};
use super::handshake::MAX_READ_BYTES_IN_FLIGHT;
use super::session::{PORTABLE_BLOCK_BYTES, Session};
use crate::store::object::ObjectBody;

/// These fill the window of an OpenSSH server, which is 2 MiB.
const MAX_WRITES_IN_FLIGHT: usize = 64;
const BODY_READ_BYTES: u64 = 1 << 20;

/// Reads `range` of the file. The result is shorter if the file is, and empty if it does not exist.
pub(super) async fn read_file_range(
    session: &Session,
    key: &str,
    range: Range<u64>,
) -> Result<Vec<u8>, SftpError> {
    let result = session
        .open_file(key, OpenFlags::READ, &FileAttributes::empty())
        .await;
    let Some(handle) = allow_status(result, StatusCode::NoSuchFile)? else {
        return Ok(Vec::new());
    };
    let result = read_blocks(session, &handle.id, range).await;
    let close_result = session.close_handle(handle).await;
    result.and_then(|content| close_result.map(|()| content))
}

async fn read_blocks(
    session: &Session,
    handle: &SftpHandle,
    range: Range<u64>,
) -> Result<Vec<u8>, SftpError> {
    let mut content = Vec::with_capacity((range.end - range.start) as usize);
    let mut blocks = stream::iter(split_range(range, session.read_block_bytes.into()))
        .map(|block_range| read_block(session, handle, block_range))
        .buffered((MAX_READ_BYTES_IN_FLIGHT / session.read_block_bytes) as usize);
    while let Some(block) = blocks.next().await {
        content.extend_from_slice(&block?);
    }
    Ok(content)
}

/// A server may return fewer bytes than requested, so only the status `Eof` or no data ends the block early.
async fn read_block(
    session: &Session,
    handle: &SftpHandle,
    range: Range<u64>,
) -> Result<Vec<u8>, SftpError> {
    let size = (range.end - range.start) as usize;
    let _permits = session.read_permits.acquire_many(size as u32).await;
    let mut block = Vec::new();
    while block.len() < size {
        let offset = range.start + block.len() as u64;
        let request = session
            .protocol
            .read(handle.clone(), offset, (size - block.len()) as u32);
        match allow_status(session.send_request(request).await, StatusCode::Eof)? {
            Some(response) if response.data.is_empty() => break,
            Some(response) if block.is_empty() => block = response.data,
            Some(response) => block.extend(response.data),
            None => break,
        }
    }
    block.truncate(size);
    Ok(block)
}

/// Creates the file `key` with the content of `body`, and makes it durable if the server can.
pub(super) async fn write_new_file(
    session: &Session,
    key: &str,
    body: &ObjectBody,
    attributes: &FileAttributes,
) -> Result<(), SftpError> {
    // Azure rejects a file that is opened for both reading and writing.
    let flags = OpenFlags::WRITE | OpenFlags::CREATE | OpenFlags::TRUNCATE;
    let handle = session.open_file(key, flags, attributes).await?;
    let result = write_blocks(session, &handle.id, body).await;
    let close_result = session.close_handle(handle).await;
    result.and(close_result)
}

/// The writes are sent in order, because a server that is backed by an object store accepts no other.
async fn write_blocks(
    session: &Session,
    handle: &SftpHandle,
    body: &ObjectBody,
) -> Result<(), SftpError> {
    let mut pending_writes = VecDeque::new();
    for range in split_range(0..body.read_size()?, BODY_READ_BYTES) {
        let mut offset = range.start;
        for block in body
            .read_range(range)?
            .chunks(PORTABLE_BLOCK_BYTES as usize)
        {
            if pending_writes.len() == MAX_WRITES_IN_FLIGHT
                && let Some(oldest_write) = pending_writes.pop_front()
            {
                session.send_request(oldest_write).await?;
            }
            pending_writes.push_back(session.protocol.write_nowait(handle, offset, block)?);
            offset += block.len() as u64;
        }
    }
    for write in pending_writes {
        session.send_request(write).await?;
    }
    if session.has_fsync {
        let result = session
            .send_request(session.protocol.fsync(handle.clone()))
            .await;
        allow_status(result, StatusCode::OpUnsupported)?;
    }
    Ok(())
}

fn split_range(range: Range<u64>, block_bytes: u64) -> impl Iterator<Item = Range<u64>> {
    let end = range.end;
    range
        .step_by(block_bytes as usize)
        .map(move |start| start..end.min(start + block_bytes))
}
