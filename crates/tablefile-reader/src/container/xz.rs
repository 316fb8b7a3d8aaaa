//! The xz container.

use std::io::{BufReader, Read};

use lzma_rust2::{XzReader, XzReaderMt, xz_uncompressed_size};

use super::traits::{Container, ContainerContent, ContainerKind};
use crate::error::Result;
use crate::input_file::InputFile;

/// The largest LZMA dictionary. `xz -9` uses 64 MiB, and 7-Zip's highest preset 256 MiB.
pub(super) const MAX_DECODER_MEMORY_KIB: u32 = 2 << 20;
/// A parallel LZMA decoder buffers entire blocks, of any size, so larger content is decoded as a stream.
pub(super) const MAX_PARALLEL_CONTENT_BYTES: u64 = 1 << 30;

pub(super) struct XzContainer;

impl Container for XzContainer {
    fn name(&self) -> &'static str {
        "xz"
    }

    fn kind(&self) -> ContainerKind {
        ContainerKind::Compression
    }

    fn suffixes(&self) -> &'static [&'static str] {
        &[".xz"]
    }

    fn matches_signature(&self, head: &[u8]) -> bool {
        head.starts_with(b"\xFD7zXZ\0")
    }

    fn open_content(&self, file: &InputFile) -> Result<ContainerContent> {
        let open_reader = || file.open_handle().map(BufReader::new);
        let thread_count = rayon::current_num_threads() as u32;
        // The parallel decoder accepts one stream. The sequential one reports what is wrong with any other file.
        if xz_uncompressed_size(open_reader()?).is_ok_and(|size| size <= MAX_PARALLEL_CONTENT_BYTES)
            && let Ok(decoder) = XzReaderMt::new(open_reader()?, false, thread_count)
            && decoder.block_count() > 1
        {
            return Ok(ContainerContent::Stream(Box::new(decoder)));
        }
        let decoder = create_xz_decoder(open_reader()?);
        Ok(ContainerContent::Stream(Box::new(decoder)))
    }
}

/// Decodes any number of concatenated xz streams.
pub(crate) fn create_xz_decoder(compressed: impl Read) -> impl Read {
    XzReader::new_mem_limit(compressed, true, MAX_DECODER_MEMORY_KIB)
}
