//! Finds the blocks of a bzip2 file without decoding them.
//!
//! A stream is a 4-byte header, its blocks, an end marker, and padding to a byte boundary. A block starts with a marker.
//! Markers are 48 bits at any bit offset, and each is followed by a 32-bit checksum.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use memchr::memmem::Finder;

const BLOCK_MARKER: u64 = 0x3141_5926_5359;
const END_MARKER: u64 = 0x1772_4538_5090;
const HEADER_BITS: u64 = 32;
/// The size of a marker with its checksum.
const MARKER_BITS: u64 = 80;
/// A block has at most 900,000 symbols of 20 bits, and their code tables.
const MAX_BLOCK_BITS: u64 = 32 << 20;
const SCAN_CHUNK_BYTES: usize = 1 << 18;
/// The bytes that are read to parse a marker.
const WINDOW_BYTES: usize = 16;

pub(super) struct CompressedBlock {
    stream_header: [u8; 4],
    bit_range: Range<u64>,
    checksum: u32,
}

struct Marker {
    bit_offset: u64,
    is_end: bool,
    checksum: u32,
}

impl CompressedBlock {
    /// Returns a valid stream that has only this block.
    pub fn read_as_stream(&self, handle: &File) -> io::Result<Vec<u8>> {
        let bit_count = self.bit_range.end - self.bit_range.start;
        // A marker follows the block, so the two further bytes exist.
        let mut source = vec![0; (bit_count / 8) as usize + 2];
        handle.read_exact_at(&mut source, self.bit_range.start / 8)?;
        let shift = self.bit_range.start % 8;
        let align_byte = |pair: &[u8; 2]| (u16::from_be_bytes(*pair) << shift >> 8) as u8;
        let mut stream = self.stream_header.to_vec();
        stream.extend(source.array_windows().map(align_byte));

        // The last byte has 0 to 7 bits of the block. The checksum of a stream with one block is that block's.
        let tail_bit_count = bit_count % 8;
        let tail = u128::from(stream.pop().unwrap_or_default()) >> (8 - tail_bit_count);
        let trailer =
            tail << MARKER_BITS | u128::from(END_MARKER) << 32 | u128::from(self.checksum);
        let trailer_bit_count = tail_bit_count + MARKER_BITS;
        let trailer_bytes = (trailer << (128 - trailer_bit_count)).to_be_bytes();
        stream.extend(&trailer_bytes[..trailer_bit_count.div_ceil(8) as usize]);
        Ok(stream)
    }
}

/// Whether `head` is a stream header and a marker.
pub(super) fn has_stream_signature(head: &[u8]) -> bool {
    let is_marker = |marker: u64| head[4..].starts_with(&marker.to_be_bytes()[2..]);
    is_stream_header(head) && (is_marker(BLOCK_MARKER) || is_marker(END_MARKER))
}

fn is_stream_header(bytes: &[u8]) -> bool {
    matches!(bytes, [b'B', b'Z', b'h', b'1'..=b'9', ..])
}

/// Returns the blocks, if the markers account for the entire file and each stream's checksum matches its blocks.
pub(super) fn find_blocks(handle: &File, size_bytes: u64) -> Option<Vec<CompressedBlock>> {
    let mut markers = find_markers(handle, size_bytes).ok()?.into_iter();
    let mut blocks = Vec::new();
    let mut stream_offset = 0;
    while stream_offset < size_bytes {
        let mut stream_header = [0; 4];
        handle
            .read_exact_at(&mut stream_header, stream_offset)
            .ok()?;
        let mut marker = markers.next()?;
        if !is_stream_header(&stream_header) || marker.bit_offset != stream_offset * 8 + HEADER_BITS
        {
            return None;
        }
        let mut stream_checksum = 0_u32;
        while !marker.is_end {
            let next_marker = markers.next()?;
            if !(MARKER_BITS..MAX_BLOCK_BITS)
                .contains(&(next_marker.bit_offset - marker.bit_offset))
            {
                return None;
            }
            stream_checksum = stream_checksum.rotate_left(1) ^ marker.checksum;
            blocks.push(CompressedBlock {
                stream_header,
                bit_range: marker.bit_offset..next_marker.bit_offset,
                checksum: marker.checksum,
            });
            marker = next_marker;
        }
        if marker.checksum != stream_checksum {
            return None;
        }
        stream_offset = (marker.bit_offset + MARKER_BITS).div_ceil(8);
    }
    (stream_offset == size_bytes).then_some(blocks)
}

/// Returns every occurrence of a marker's bits, in order.
fn find_markers(handle: &File, size_bytes: u64) -> io::Result<Vec<Marker>> {
    // At any shift, the five bytes after a marker's first byte hold only bits of the marker.
    let mut searches = Vec::new();
    for marker in [BLOCK_MARKER, END_MARKER] {
        for shift in 0..8 {
            let bytes = (marker << (16 - shift)).to_be_bytes();
            searches.push((marker, shift, Finder::new(&bytes[1..6]).into_owned()));
        }
    }
    let mut markers = Vec::new();
    let mut chunk = vec![0; SCAN_CHUNK_BYTES + WINDOW_BYTES];
    for chunk_offset in (0..size_bytes).step_by(SCAN_CHUNK_BYTES) {
        let length = (size_bytes - chunk_offset).min(chunk.len() as u64) as usize;
        handle.read_exact_at(&mut chunk[..length], chunk_offset)?;
        chunk[length..].fill(0);
        for (marker, shift, finder) in &searches {
            for offset in finder.find_iter(&chunk[1..length.min(SCAN_CHUNK_BYTES + 5)]) {
                let window = chunk[offset..].first_chunk().expect("the chunk is padded");
                let bits = u128::from_be_bytes(*window) << shift;
                if (bits >> 80) as u64 == *marker {
                    markers.push(Marker {
                        bit_offset: (chunk_offset + offset as u64) * 8 + shift,
                        is_end: *marker == END_MARKER,
                        checksum: (bits >> 48) as u32,
                    });
                }
            }
        }
    }
    markers.sort_by_key(|marker| marker.bit_offset);
    Ok(markers)
}
