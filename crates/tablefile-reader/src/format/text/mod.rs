//! Text files as UTF-8, read in chunks that can be parsed independently.

mod encoding;
mod file;
mod lines;
mod split;
mod transcoding;

pub(super) use encoding::{ensure_utf8, undecodable_text_error};
pub(super) use file::{CHUNK_BYTES, MAX_WIDE_CHUNK_BYTES, TextChunk, TextFile};
pub(super) use lines::count_lines;
pub(super) use split::{
    LineSplitter, RecordBoundary, RecordSplitter, create_single_chunk, split_text,
};
