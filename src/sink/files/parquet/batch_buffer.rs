//! Buffers each partition's rows until the result is complete: in memory while they fit, then in a spill file.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use duckdb::arrow::array::RecordBatch;
use duckdb::arrow::error::ArrowError;
use rayon::prelude::*;

use super::arrays::{ColumnArrays, concat_batches};
use crate::error::{Error, Result};
use crate::sink::files::partition::PartitionKey;

/// The rows of all partitions of a result.
pub(super) struct BatchBuffer {
    pub partitions: BTreeMap<PartitionKey, PartitionBatches>,
    pub spill_file: SpillFile,
    memory_bytes: usize,
}

/// The rows of one partition: first those that were spilled, then those in memory.
#[derive(Default)]
pub(super) struct PartitionBatches {
    /// The size of all the partition's rows when they are in memory.
    pub byte_count: usize,
    spilled_ranges: Vec<Range<u64>>,
    batches: Vec<ColumnArrays>,
}

/// An unnamed temporary file of Arrow IPC streams, to which several threads can append.
pub(super) struct SpillFile {
    file: File,
    length: AtomicU64,
}

impl BatchBuffer {
    pub fn new(spill_directory: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(spill_directory).map_err(spill_error)?;
        Ok(Self {
            partitions: BTreeMap::new(),
            spill_file: SpillFile {
                file,
                length: AtomicU64::new(0),
            },
            memory_bytes: 0,
        })
    }

    /// The size of the rows that have not been spilled.
    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    /// Appends `batch`, whose size is `batch_bytes`, and returns the new size of its partition.
    pub fn add_batch(
        &mut self,
        key: PartitionKey,
        batch: ColumnArrays,
        batch_bytes: usize,
    ) -> usize {
        let partition = self.partitions.entry(key).or_default();
        partition.batches.push(batch);
        partition.byte_count += batch_bytes;
        self.memory_bytes += batch_bytes;
        partition.byte_count
    }

    /// Moves all rows to the spill file.
    pub fn spill_all(&mut self) -> Result<(), ArrowError> {
        self.memory_bytes = 0;
        self.partitions
            .par_iter_mut()
            .try_for_each(|(_, partition)| partition.spill_batches(&self.spill_file))
    }
}

impl PartitionBatches {
    pub fn into_batches(self, spill_file: &SpillFile) -> Result<Vec<ColumnArrays>, ArrowError> {
        let mut batches = Vec::new();
        for range in self.spilled_ranges {
            batches.push(spill_file.read_batch(range)?);
        }
        batches.extend(self.batches);
        Ok(batches)
    }

    fn spill_batches(&mut self, spill_file: &SpillFile) -> Result<(), ArrowError> {
        if !self.batches.is_empty() {
            let batch = concat_batches(&std::mem::take(&mut self.batches))?;
            self.spilled_ranges.push(spill_file.append_batch(batch)?);
        }
        Ok(())
    }
}

impl SpillFile {
    pub fn is_empty(&self) -> bool {
        self.length.load(Ordering::Relaxed) == 0
    }

    fn append_batch(&self, arrays: ColumnArrays) -> Result<Range<u64>, ArrowError> {
        let batch = RecordBatch::try_from_iter_with_nullable(
            arrays.into_iter().map(|array| ("", array, true)),
        )?;
        let mut writer = StreamWriter::try_new(
            Vec::with_capacity(batch.get_array_memory_size()),
            &batch.schema(),
        )?;
        writer.write(&batch)?;
        let bytes = writer.into_inner()?;
        let start = self.length.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        self.file.write_all_at(&bytes, start)?;
        Ok(start..start + bytes.len() as u64)
    }

    fn read_batch(&self, range: Range<u64>) -> Result<ColumnArrays, ArrowError> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.file.read_exact_at(&mut bytes, range.start)?;
        match StreamReader::try_new(bytes.as_slice(), None)?.next() {
            Some(batch) => Ok(batch?.columns().to_vec()),
            None => Err(ArrowError::IpcError(format!(
                "the spill file has no batch at the bytes {range:?}"
            ))),
        }
    }
}

pub(super) fn spill_error(source: impl Display) -> Error {
    Error::infrastructure_error(format!("cannot spill rows to temp_dir: {source}"))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use duckdb::arrow::array::Int64Array;

    use super::*;

    fn build_batch(values: &[i64]) -> ColumnArrays {
        vec![Arc::new(Int64Array::from(values.to_vec()))]
    }

    #[test]
    fn spilled_rows_precede_rows_in_memory() {
        let mut buffer = BatchBuffer::new(&std::env::temp_dir()).unwrap();
        buffer.add_batch(PartitionKey::new(), build_batch(&[3]), 8);
        buffer.add_batch(PartitionKey::new(), build_batch(&[1]), 8);
        buffer.spill_all().unwrap();
        assert_eq!(
            buffer.add_batch(PartitionKey::new(), build_batch(&[2]), 8),
            24
        );
        assert_eq!(buffer.memory_bytes(), 8);
        let (_, partition) = buffer.partitions.pop_first().unwrap();
        let batches = partition.into_batches(&buffer.spill_file).unwrap();
        assert_eq!(batches, [build_batch(&[3, 1]), build_batch(&[2])]);
    }
}
