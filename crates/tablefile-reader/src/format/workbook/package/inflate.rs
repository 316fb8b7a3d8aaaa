//! Inflates the parts of a package.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::thread::Scope;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::container::ZipReader;
use crate::error::Result;
use crate::format::workbook::backend::corrupt_workbook_error;

const PREFETCH_BUFFER_BYTES: usize = 1 << 18;
/// Enough buffers to keep the inflating thread busy while the shared strings are read.
const MAX_PREFETCHED_BUFFERS: usize = 128;

/// Opens a part of XML as UTF-8.
pub(in crate::format::workbook) fn open_part(
    archive: &mut ZipReader,
    index: usize,
) -> Result<impl Read> {
    Ok(DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(open_binary_part(archive, index)?))
}

pub(in crate::format::workbook) fn open_binary_part(
    archive: &mut ZipReader,
    index: usize,
) -> Result<impl Read> {
    // The limits were checked against the declared size, so no more may be read. One extra byte
    // lets the zip reader reach the end of the part and verify its checksum.
    let max_bytes = get_part_size(archive, index).saturating_add(1);
    Ok(archive
        .by_index(index)
        .map_err(corrupt_workbook_error)?
        .take(max_bytes))
}

/// Returns the uncompressed size in bytes that the archive declares for a part.
pub(in crate::format::workbook) fn get_part_size(archive: &ZipReader, index: usize) -> u64 {
    archive.by_index_data(index).map_or(0, |entry| entry.size())
}

/// Reads a part that another thread inflates.
pub(in crate::format::workbook) struct PrefetchReader {
    filled_buffers: Receiver<io::Result<Vec<u8>>>,
    /// Returns consumed buffers to the inflating thread.
    recycled_buffers: Sender<Vec<u8>>,
    current_buffer: io::Cursor<Vec<u8>>,
}

impl PrefetchReader {
    /// Starts the inflating thread, which stops when the reader is dropped.
    pub fn new<'scope>(
        scope: &'scope Scope<'scope, '_>,
        mut archive: ZipReader,
        index: usize,
    ) -> Self {
        let (filled_sender, filled_receiver) = sync_channel(MAX_PREFETCHED_BUFFERS);
        let (recycled_sender, recycled_receiver) = channel();
        scope.spawn(move || {
            if let Err(error) = send_part(&mut archive, index, &filled_sender, &recycled_receiver) {
                // Sending fails only if the reader was dropped, and then nothing needs the error.
                let _ = filled_sender.send(Err(error));
            }
        });
        Self {
            filled_buffers: filled_receiver,
            recycled_buffers: recycled_sender,
            current_buffer: io::Cursor::default(),
        }
    }
}

impl Read for PrefetchReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_consumed =
            self.current_buffer.position() == self.current_buffer.get_ref().len() as u64;
        if is_consumed && let Ok(next_buffer) = self.filled_buffers.recv() {
            let consumed =
                std::mem::replace(&mut self.current_buffer, io::Cursor::new(next_buffer?));
            // The inflating thread may have finished, and then needs no more buffers.
            let _ = self.recycled_buffers.send(consumed.into_inner());
        }
        self.current_buffer.read(buffer)
    }
}

/// Inflates a part into buffers, until it ends or the receiver is dropped.
fn send_part(
    archive: &mut ZipReader,
    index: usize,
    filled_buffers: &SyncSender<io::Result<Vec<u8>>>,
    recycled_buffers: &Receiver<Vec<u8>>,
) -> io::Result<()> {
    let mut xml = open_part(archive, index).map_err(io::Error::other)?;
    loop {
        let mut buffer = recycled_buffers.try_recv().unwrap_or_default();
        buffer.resize(PREFETCH_BUFFER_BYTES, 0);
        let length = fill_buffer(&mut xml, &mut buffer)?;
        buffer.truncate(length);
        if length == 0 || filled_buffers.send(Ok(buffer)).is_err() {
            return Ok(());
        }
    }
}

/// Reads until `buffer` is full or `reader` ends, and returns the number of bytes read.
pub(in crate::format::workbook) fn fill_buffer(
    reader: &mut impl Read,
    buffer: &mut [u8],
) -> io::Result<usize> {
    let mut length = 0;
    while length < buffer.len() {
        match reader.read(&mut buffer[length..])? {
            0 => break,
            read_length => length += read_length,
        }
    }
    Ok(length)
}
