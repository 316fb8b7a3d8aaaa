//! Buffers each partition's lines until the result is complete: in memory while they are few, then in a file.

use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io::{self, IoSlice, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use rayon::prelude::*;

use super::external_sort::{Extent, get_first_sort_key, sort_file, sort_in_memory};
use super::group_by_partition::GroupedLines;
use super::partition::PartitionKey;
use super::staging::{FileStaging, PartitionFile};
use crate::error::{Error, Result};
use crate::store::ObjectBody;

/// The buffers are flushed when they have this many bytes per partition, on average.
const FLUSH_BYTES_PER_PARTITION: usize = 1 << 17;
/// The buffers are also flushed when they have this many bytes in total.
const MAX_BUFFERED_BYTES: usize = 3 << 26;
/// Fewer partitions than this are flushed by the calling thread, which leaves the thread pool to the encoders.
const MIN_PARTITIONS_FOR_PARALLEL_FLUSH: usize = 16;

/// The lines of all partitions of a result.
pub(super) struct PartitionBuffers<'a> {
    writer: PartitionWriter<'a>,
    buffers: HashMap<PartitionKey, PartitionBuffer>,
    buffered_bytes: usize,
    max_row_count: u64,
}

/// The lines of one partition.
struct PartitionBuffer {
    /// The name of the partition's staged file.
    file_index: usize,
    row_count: u64,
    lines: Vec<Bytes>,
    records: Vec<Bytes>,
    /// The lines that have been flushed to the file.
    extents: Vec<Extent>,
    /// The sort key of the last row, or `None` once a row has arrived out of order.
    last_sort_key: Option<Vec<u8>>,
}

/// Writes buffers to their files.
struct PartitionWriter<'a> {
    staging: &'a FileStaging<'a>,
    /// The bytes that each file starts with.
    header: Vec<u8>,
    /// The one file with the sort records of all partitions.
    record_file: OnceLock<Result<File>>,
    record_file_length: AtomicU64,
}

impl<'a> PartitionBuffers<'a> {
    pub fn new(staging: &'a FileStaging<'a>, header: Vec<u8>) -> Self {
        let mut buffers = HashMap::new();
        // A single file is written even if it gets no rows.
        if staging.layout.is_single_file {
            buffers.insert(PartitionKey::new(), PartitionBuffer::new(0));
        }
        let writer = PartitionWriter {
            staging,
            header,
            record_file: OnceLock::new(),
            record_file_length: AtomicU64::new(0),
        };
        Self {
            writer,
            buffers,
            buffered_bytes: 0,
            max_row_count: 0,
        }
    }

    pub fn partition_count(&self) -> usize {
        self.buffers.len()
    }

    /// The number of rows in the largest partition.
    pub fn max_row_count(&self) -> u64 {
        self.max_row_count
    }

    pub fn append_lines(&mut self, group: GroupedLines) -> Result<()> {
        self.buffered_bytes += group.lines.len()
            + group.records.len()
            + group.partitions.len() * 2 * size_of::<Bytes>();
        let lines = Bytes::from(group.lines);
        let records = Bytes::from(group.records);
        for slice in group.partitions {
            let file_index = self.buffers.len();
            let buffer = self
                .buffers
                .entry(slice.key)
                .or_insert_with(|| PartitionBuffer::new(file_index));
            buffer.row_count += slice.row_count;
            self.max_row_count = self.max_row_count.max(buffer.row_count);
            buffer.lines.push(lines.slice(slice.line_range));
            if !records.is_empty() {
                let last_sort_key = slice.last_sort_key.map(|range| &records[range]);
                buffer.append_records(records.slice(slice.record_range), last_sort_key);
            }
        }
        if self.buffered_bytes
            >= (self.buffers.len() * FLUSH_BYTES_PER_PARTITION)
                .min(MAX_BUFFERED_BYTES)
                .min(self.writer.get_buffer_bytes())
        {
            self.flush_all()?;
        }
        Ok(())
    }

    /// Each partition's file, with its lines sorted if they have sort records, in the order of the partition keys.
    pub fn into_files(self) -> Result<Vec<PartitionFile>> {
        let mut buffers = Vec::from_iter(self.buffers);
        buffers.sort_by(|(left, _), (right, _)| left.cmp(right));
        self.writer.staging.context.thread_pool().install(|| {
            buffers
                .into_par_iter()
                .map(|(key, buffer)| {
                    let row_count = buffer.row_count;
                    Ok(PartitionFile {
                        key,
                        body: self.writer.finish_file(buffer)?,
                        row_count,
                    })
                })
                .collect()
        })
    }

    fn flush_all(&mut self) -> Result<()> {
        self.buffered_bytes = 0;
        if self.buffers.len() >= MIN_PARTITIONS_FOR_PARALLEL_FLUSH {
            return self.writer.staging.context.thread_pool().install(|| {
                self.buffers
                    .par_iter_mut()
                    .try_for_each(|(_, buffer)| self.writer.flush_buffer(buffer))
            });
        }
        for buffer in self.buffers.values_mut() {
            self.writer.flush_buffer(buffer)?;
        }
        Ok(())
    }
}

impl PartitionBuffer {
    fn new(file_index: usize) -> Self {
        Self {
            file_index,
            row_count: 0,
            lines: Vec::new(),
            records: Vec::new(),
            extents: Vec::new(),
            last_sort_key: Some(Vec::new()),
        }
    }

    /// `last_sort_key` is the last key in `records`, or `None` if they are not sorted.
    fn append_records(&mut self, records: Bytes, last_sort_key: Option<&[u8]>) {
        match (&mut self.last_sort_key, last_sort_key) {
            (Some(previous), Some(last)) if previous.as_slice() <= get_first_sort_key(&records) => {
                last.clone_into(previous);
            }
            _ => self.last_sort_key = None,
        }
        self.records.push(records);
    }

    fn needs_sorting(&self) -> bool {
        self.last_sort_key.is_none()
    }
}

impl PartitionWriter<'_> {
    fn get_buffer_bytes(&self) -> usize {
        self.staging.context.config().resources.buffer_bytes()
    }

    /// Moves the buffered bytes to the file. No partition's file stays open, so any number of them can be staged.
    fn flush_buffer(&self, buffer: &mut PartitionBuffer) -> Result<()> {
        if buffer.lines.is_empty() {
            return Ok(());
        }
        let lines = std::mem::take(&mut buffer.lines);
        let records = std::mem::take(&mut buffer.records).concat();
        let path = self.build_file_path(buffer)?;
        let record_file = self.get_or_create_record_file()?;
        let mut slices = Vec::with_capacity(lines.len() + 1);
        if buffer.extents.is_empty() && !self.header.is_empty() {
            slices.push(IoSlice::new(&self.header));
        }
        slices.extend(lines.iter().map(|bytes| IoSlice::new(bytes)));
        let lines_start = buffer
            .extents
            .last()
            .map_or(self.header.len() as u64, |extent| extent.line_range.end);
        let lines_length: u64 = lines.iter().map(|bytes| bytes.len() as u64).sum();
        let records_start = self
            .record_file_length
            .fetch_add(records.len() as u64, Ordering::Relaxed);
        buffer.extents.push(Extent {
            line_range: lines_start..lines_start + lines_length,
            record_range: records_start..records_start + records.len() as u64,
        });
        append_to_file(&path, &mut slices)
            .and_then(|()| record_file.write_all_at(&records, records_start))
            .map_err(|source| Error::from_io("write", &path, source))
    }

    fn finish_file(&self, mut buffer: PartitionBuffer) -> Result<ObjectBody> {
        if buffer.extents.is_empty() {
            return Ok(ObjectBody::Bytes(self.build_content(&buffer).into()));
        }
        self.flush_buffer(&mut buffer)?;
        let path = self.build_file_path(&buffer)?;
        if buffer.needs_sorting() {
            let record_file = self.get_or_create_record_file()?;
            let directory = self.staging.get_or_create_directory()?;
            OpenOptions::new()
                .read(true)
                .write(true)
                .open(&path)
                .and_then(|line_file| {
                    sort_file(
                        &line_file,
                        record_file,
                        &buffer.extents,
                        directory,
                        self.get_buffer_bytes(),
                    )
                })
                .map_err(|source| Error::from_io("sort", &path, source))?;
        }
        Ok(ObjectBody::File(path))
    }

    /// The content of a file whose lines are all in memory.
    fn build_content(&self, buffer: &PartitionBuffer) -> Vec<u8> {
        let mut content = Vec::with_capacity(
            self.header.len() + buffer.lines.iter().map(Bytes::len).sum::<usize>(),
        );
        content.extend_from_slice(&self.header);
        if buffer.needs_sorting() {
            sort_in_memory(
                &buffer.lines.concat(),
                &buffer.records.concat(),
                &mut content,
            );
        } else {
            for bytes in &buffer.lines {
                content.extend_from_slice(bytes);
            }
        }
        content
    }

    fn get_or_create_record_file(&self) -> Result<&File> {
        let result = self.record_file.get_or_init(|| {
            let directory = self.staging.get_or_create_directory()?;
            tempfile::tempfile_in(directory)
                .map_err(|source| Error::from_io("write in", directory, source))
        });
        result.as_ref().map_err(Clone::clone)
    }

    fn build_file_path(&self, buffer: &PartitionBuffer) -> Result<PathBuf> {
        Ok(self
            .staging
            .get_or_create_directory()?
            .join(buffer.file_index.to_string()))
    }
}

fn append_to_file(path: &Path, mut slices: &mut [IoSlice<'_>]) -> io::Result<()> {
    let mut file = OpenOptions::new().append(true).create(true).open(path)?;
    while !slices.is_empty() {
        match file.write_vectored(slices)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            byte_count => IoSlice::advance_slices(&mut slices, byte_count),
        }
    }
    Ok(())
}
