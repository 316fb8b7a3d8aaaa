//! Sorts one partition's lines by keys that were encoded with them.
//!
//! That is several times faster than an ORDER BY over the entire result: partitions are small, and a report's rows are
//! often sorted already. Each line has a record: the line's length, the key's length, and a key that compares as bytes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rayon::prelude::*;

const RECORD_HEADER_BYTES: usize = 8;
const KEY_PREFIX_BYTES: usize = 16;
/// The most that all threads together sort in memory at a time.
const MAX_SORT_BYTES: usize = 1 << 28;
const MERGE_READ_BUFFER_BYTES: usize = 1 << 18;
const MERGE_WRITE_BUFFER_BYTES: usize = 1 << 20;

/// Lines that were appended to a partition's file in one write.
pub(super) struct Extent {
    /// The byte range in the partition's file.
    pub line_range: Range<u64>,
    /// The byte range of the lines' records in the record file.
    pub record_range: Range<u64>,
}

/// Consecutive extents that are sorted in memory together.
struct SortRun<'a> {
    extents: &'a [Extent],
    /// The byte range of the sorted records and lines in the spill file.
    spill_range: Range<u64>,
}

/// One line and its record.
struct SortEntry<'a> {
    /// The start of the key. Most comparisons end within it, and then do not have to load the record.
    key_prefix: u128,
    record: &'a [u8],
    line: &'a [u8],
}

/// Reads a byte range of a file without moving the file's cursor.
struct RangeReader<'a> {
    file: &'a File,
    range: Range<u64>,
}

/// Appends the record of a line of `line_length` bytes.
#[inline]
pub(super) fn append_record(
    records: &mut Vec<u8>,
    line_length: usize,
    write_key: impl FnOnce(&mut Vec<u8>),
) {
    records.extend_from_slice(&[0; RECORD_HEADER_BYTES]);
    let key_start = records.len();
    write_key(records);
    let header = (line_length as u64) << 32 | (records.len() - key_start) as u64;
    records[key_start - RECORD_HEADER_BYTES..key_start].copy_from_slice(&header.to_le_bytes());
}

/// The key of the first record, or no bytes if there is no record.
#[inline]
pub(super) fn get_first_sort_key(records: &[u8]) -> &[u8] {
    let Some((header, rest)) = records.split_first_chunk() else {
        return &[];
    };
    let (_, key_length) = decode_lengths(*header);
    &rest[..key_length]
}

/// Appends `lines` to `output` in the order of their keys.
pub(super) fn sort_in_memory(lines: &[u8], records: &[u8], output: &mut Vec<u8>) {
    for entry in sort_entries(lines, records) {
        output.extend_from_slice(entry.line);
    }
}

/// Sorts the `extents` of `line_file` in place. If they are too large for memory, sorted runs go to `spill_directory`.
pub(super) fn sort_file(
    line_file: &File,
    record_file: &File,
    extents: &[Extent],
    spill_directory: &Path,
    buffer_bytes: usize,
) -> io::Result<()> {
    let run_bytes = buffer_bytes.min(MAX_SORT_BYTES) / 2 / rayon::current_num_threads();
    sort_file_in_runs(
        line_file,
        record_file,
        extents,
        spill_directory,
        run_bytes as u64,
    )
}

fn sort_file_in_runs(
    line_file: &File,
    record_file: &File,
    extents: &[Extent],
    spill_directory: &Path,
    run_bytes: u64,
) -> io::Result<()> {
    let Some(first_extent) = extents.first() else {
        return Ok(());
    };
    let start_offset = first_extent.line_range.start;
    let runs = split_into_runs(extents, run_bytes);
    if runs.len() == 1 {
        let (lines, records) = read_extents(line_file, record_file, extents)?;
        let mut sorted = Vec::with_capacity(lines.len());
        sort_in_memory(&lines, &records, &mut sorted);
        return line_file.write_all_at(&sorted, start_offset);
    }
    let spill_file = tempfile::tempfile_in(spill_directory)?;
    runs.par_iter()
        .try_for_each(|run| spill_sorted_run(line_file, record_file, run, &spill_file))?;
    let readers = runs
        .into_iter()
        .map(|run| {
            BufReader::with_capacity(
                MERGE_READ_BUFFER_BYTES,
                RangeReader {
                    file: &spill_file,
                    range: run.spill_range,
                },
            )
        })
        .collect();
    let mut output = BufWriter::with_capacity(MERGE_WRITE_BUFFER_BYTES, line_file);
    output.seek(SeekFrom::Start(start_offset))?;
    merge_runs(readers, &mut output)?;
    output.flush()
}

/// The length of a record's line, and that of its key.
#[inline]
fn decode_lengths(header: [u8; RECORD_HEADER_BYTES]) -> (usize, usize) {
    let header = u64::from_le_bytes(header);
    ((header >> 32) as usize, header as u32 as usize)
}

fn sort_entries<'a>(mut lines: &'a [u8], mut records: &'a [u8]) -> Vec<SortEntry<'a>> {
    let mut entries = Vec::new();
    while let Some(header) = records.first_chunk() {
        let (line_length, key_length) = decode_lengths(*header);
        let (record, remaining_records) = records.split_at(RECORD_HEADER_BYTES + key_length);
        let (line, remaining_lines) = lines.split_at(line_length);
        records = remaining_records;
        lines = remaining_lines;
        let prefix_length = key_length.min(KEY_PREFIX_BYTES);
        let mut key_prefix = [0; KEY_PREFIX_BYTES];
        key_prefix[..prefix_length]
            .copy_from_slice(&record[RECORD_HEADER_BYTES..][..prefix_length]);
        entries.push(SortEntry {
            key_prefix: u128::from_be_bytes(key_prefix),
            record,
            line,
        });
    }
    entries.sort_unstable_by(|left, right| {
        left.key_prefix.cmp(&right.key_prefix).then_with(|| {
            left.record[RECORD_HEADER_BYTES..].cmp(&right.record[RECORD_HEADER_BYTES..])
        })
    });
    entries
}

/// Splits `extents` into runs of which each but the last has at least `run_bytes`.
fn split_into_runs(extents: &[Extent], run_bytes: u64) -> Vec<SortRun<'_>> {
    let mut runs = Vec::new();
    let mut first_index = 0;
    let mut spill_start = 0;
    let mut spill_end = 0;
    for (index, extent) in extents.iter().enumerate() {
        spill_end += measure_range(&extent.line_range) + measure_range(&extent.record_range);
        if spill_end - spill_start >= run_bytes || index + 1 == extents.len() {
            runs.push(SortRun {
                extents: &extents[first_index..=index],
                spill_range: spill_start..spill_end,
            });
            first_index = index + 1;
            spill_start = spill_end;
        }
    }
    runs
}

/// Writes the lines of `run` to `spill_file` in order, each after its record.
fn spill_sorted_run(
    line_file: &File,
    record_file: &File,
    run: &SortRun<'_>,
    spill_file: &File,
) -> io::Result<()> {
    let (lines, records) = read_extents(line_file, record_file, run.extents)?;
    let mut sorted = Vec::with_capacity(lines.len() + records.len());
    for entry in sort_entries(&lines, &records) {
        sorted.extend_from_slice(entry.record);
        sorted.extend_from_slice(entry.line);
    }
    spill_file.write_all_at(&sorted, run.spill_range.start)
}

/// The lines and the records of `extents`.
fn read_extents(
    line_file: &File,
    record_file: &File,
    extents: &[Extent],
) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let lines = read_ranges(line_file, extents.iter().map(|extent| &extent.line_range))?;
    let records = read_ranges(
        record_file,
        extents.iter().map(|extent| &extent.record_range),
    )?;
    Ok((lines, records))
}

fn read_ranges<'a>(
    file: &File,
    ranges: impl Iterator<Item = &'a Range<u64>> + Clone,
) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; ranges.clone().map(measure_range).sum::<u64>() as usize];
    let mut offset = 0;
    for range in ranges {
        let length = measure_range(range) as usize;
        file.read_exact_at(&mut bytes[offset..offset + length], range.start)?;
        offset += length;
    }
    Ok(bytes)
}

fn measure_range(range: &Range<u64>) -> u64 {
    range.end - range.start
}

fn merge_runs(mut runs: Vec<impl BufRead>, output: &mut impl Write) -> io::Result<()> {
    let mut heap = BinaryHeap::new();
    for (run_index, run) in runs.iter_mut().enumerate() {
        let mut key = Vec::new();
        if let Some(line_length) = read_record(run, &mut key)? {
            heap.push(Reverse((key, run_index, line_length)));
        }
    }
    let mut line = Vec::new();
    while let Some(Reverse((mut key, run_index, line_length))) = heap.pop() {
        let run = &mut runs[run_index];
        line.resize(line_length, 0);
        run.read_exact(&mut line)?;
        output.write_all(&line)?;
        if let Some(next_line_length) = read_record(run, &mut key)? {
            heap.push(Reverse((key, run_index, next_line_length)));
        }
    }
    Ok(())
}

/// Reads a run's next key into `key` and returns the length of its line, or `None` at the end of the run.
fn read_record(run: &mut impl BufRead, key: &mut Vec<u8>) -> io::Result<Option<usize>> {
    if run.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut header = [0; RECORD_HEADER_BYTES];
    run.read_exact(&mut header)?;
    let (line_length, key_length) = decode_lengths(header);
    key.resize(key_length, 0);
    run.read_exact(key)?;
    Ok(Some(line_length))
}

impl Read for RangeReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let max_length = buffer.len().min(measure_range(&self.range) as usize);
        let length = self
            .file
            .read_at(&mut buffer[..max_length], self.range.start)?;
        self.range.start += length as u64;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_file(bytes: &[u8]) -> File {
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(bytes, 0).unwrap();
        file
    }

    #[test]
    fn sort_order_is_independent_of_run_size() {
        let strings: Vec<_> = (0..3000)
            .map(|index| format!("{}{}\n", "x".repeat(index % 20), index * 7919 % 1000))
            .collect();
        let mut sorted_strings = strings.clone();
        sorted_strings.sort();
        let expected = format!("header\n{}", sorted_strings.concat());
        for run_bytes in [1, 20_000, u64::MAX] {
            let mut lines = b"header\n".to_vec();
            let mut records = Vec::new();
            let mut extents = Vec::new();
            for chunk in strings.chunks(250) {
                let lines_start = lines.len() as u64;
                let records_start = records.len() as u64;
                for string in chunk {
                    lines.extend(string.bytes());
                    append_record(&mut records, string.len(), |output| {
                        output.extend(string.bytes())
                    });
                }
                extents.push(Extent {
                    line_range: lines_start..lines.len() as u64,
                    record_range: records_start..records.len() as u64,
                });
            }
            let line_file = create_file(&lines);
            sort_file_in_runs(
                &line_file,
                &create_file(&records),
                &extents,
                &std::env::temp_dir(),
                run_bytes,
            )
            .unwrap();
            line_file.read_exact_at(&mut lines, 0).unwrap();
            assert!(lines == expected.as_bytes(), "run_bytes = {run_bytes}");
        }
    }
}
