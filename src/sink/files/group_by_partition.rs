//! Encodes a group of rows so that each partition's lines are adjacent.

use std::ops::Range;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::external_sort::{append_record, get_first_sort_key};
use super::partition::{PartitionKey, Partitioner};
use crate::error::Result;
use crate::sink::encode::RowEncoder;

/// The lines of a group of rows and, if they are to be sorted, their sort records.
pub(super) struct GroupedLines {
    pub lines: Vec<u8>,
    pub records: Vec<u8>,
    pub partitions: Vec<PartitionSlice>,
}

/// One partition's part of [`GroupedLines`].
pub(super) struct PartitionSlice {
    pub key: PartitionKey,
    pub row_count: u64,
    pub line_range: Range<usize>,
    pub record_range: Range<usize>,
    /// The range of the last row's sort key in the records, or `None` if the rows are not sorted.
    pub last_sort_key: Option<Range<usize>>,
}

/// The rows of a group, by partition.
pub(super) struct RowGrouping {
    /// The row indexes, counted through all batches. A partition's rows are adjacent, and keep their order.
    pub row_indexes: Vec<u32>,
    /// The row count of each partition, in the order of `row_indexes`.
    ///
    /// The hash is fast and not collision-resistant: a group has too few rows for chosen collisions to cost much.
    pub row_counts: IndexMap<PartitionKey, usize, FxBuildHasher>,
}

/// Lines and sort records in the order of their rows.
struct EncodedRows {
    lines: Vec<u8>,
    records: Vec<u8>,
    /// The start of each row in `lines` and in `records`, and then the end of the last.
    offsets: Vec<(usize, usize)>,
}

/// Encodes all rows, with sort records of the columns at `sort_columns` if that is set.
pub(super) fn encode_grouped_lines(
    encoders: &[RowEncoder<'_>],
    partitioner: &Partitioner<'_>,
    sort_columns: Option<&[usize]>,
) -> Result<GroupedLines> {
    let RowGrouping {
        row_indexes,
        row_counts,
    } = group_rows(encoders, partitioner)?;
    let EncodedRows {
        lines,
        records,
        offsets,
    } = encode_rows(encoders, row_indexes.len(), sort_columns);

    let needs_reordering = !row_indexes.is_sorted();
    let mut reordered_lines = Vec::with_capacity(if needs_reordering { lines.len() } else { 0 });
    let mut reordered_records =
        Vec::with_capacity(if needs_reordering { records.len() } else { 0 });
    let mut partitions = Vec::with_capacity(row_counts.len());
    let mut remaining_rows = row_indexes.as_slice();
    let mut lines_end = 0;
    let mut records_end = 0;
    for (key, row_count) in row_counts {
        let partition_rows = remaining_rows
            .split_off(..row_count)
            .expect("the row counts add up to all rows");
        let lines_start = lines_end;
        let records_start = records_end;
        let mut is_sorted = true;
        let mut previous_sort_key: &[u8] = &[];
        for row_index in partition_rows {
            let (line_start, record_start) = offsets[*row_index as usize];
            let (line_end, record_end) = offsets[*row_index as usize + 1];
            let line = &lines[line_start..line_end];
            let record = &records[record_start..record_end];
            if needs_reordering {
                reordered_lines.extend_from_slice(line);
                reordered_records.extend_from_slice(record);
            }
            lines_end += line.len();
            records_end += record.len();
            if sort_columns.is_some() && is_sorted {
                let sort_key = get_first_sort_key(record);
                is_sorted = previous_sort_key.is_empty() || previous_sort_key <= sort_key;
                previous_sort_key = sort_key;
            }
        }
        partitions.push(PartitionSlice {
            key,
            row_count: row_count as u64,
            line_range: lines_start..lines_end,
            record_range: records_start..records_end,
            last_sort_key: is_sorted.then(|| records_end - previous_sort_key.len()..records_end),
        });
    }
    if needs_reordering {
        Ok(GroupedLines {
            lines: reordered_lines,
            records: reordered_records,
            partitions,
        })
    } else {
        Ok(GroupedLines {
            lines,
            records,
            partitions,
        })
    }
}

/// Groups the rows by partition with a counting sort.
pub(super) fn group_rows(
    encoders: &[RowEncoder<'_>],
    partitioner: &Partitioner<'_>,
) -> Result<RowGrouping> {
    let mut row_counts = IndexMap::<PartitionKey, usize, FxBuildHasher>::default();
    let mut partition_indexes =
        Vec::with_capacity(encoders.iter().map(RowEncoder::row_count).sum());
    let mut key = PartitionKey::new();
    for encoder in encoders {
        for row_index in 0..encoder.row_count() {
            partitioner.read_key(encoder, row_index, &mut key)?;
            let partition_index = match row_counts.get_index_of(&key) {
                Some(index) => index,
                None => row_counts.insert_full(key.clone(), 0).0,
            };
            row_counts[partition_index] += 1;
            partition_indexes.push(partition_index as u32);
        }
    }
    let mut next_offsets = Vec::with_capacity(row_counts.len());
    let mut offset = 0;
    for row_count in row_counts.values() {
        next_offsets.push(offset);
        offset += row_count;
    }
    let mut row_indexes = vec![0; partition_indexes.len()];
    for (row_index, partition_index) in (0..).zip(partition_indexes) {
        row_indexes[next_offsets[partition_index as usize]] = row_index;
        next_offsets[partition_index as usize] += 1;
    }
    Ok(RowGrouping {
        row_indexes,
        row_counts,
    })
}

/// Rows are encoded in their own order: another thread has just written them, so each jump would be a cache miss.
fn encode_rows(
    encoders: &[RowEncoder<'_>],
    row_count: usize,
    sort_columns: Option<&[usize]>,
) -> EncodedRows {
    let estimated_bytes: usize = encoders.iter().map(RowEncoder::estimate_line_bytes).sum();
    let mut lines = Vec::with_capacity(estimated_bytes);
    let mut records = Vec::with_capacity(if sort_columns.is_some() {
        estimated_bytes
    } else {
        0
    });
    let mut offsets = Vec::with_capacity(row_count + 1);
    offsets.push((0, 0));
    for encoder in encoders {
        for row_index in 0..encoder.row_count() {
            let line_start = lines.len();
            encoder.write_line(row_index, &mut lines);
            if let Some(column_indexes) = sort_columns {
                append_record(&mut records, lines.len() - line_start, |output| {
                    encoder.write_sort_key(row_index, column_indexes, output);
                });
            }
            offsets.push((lines.len(), records.len()));
        }
    }
    EncodedRows {
        lines,
        records,
        offsets,
    }
}
