//! The bzip2 container. Its blocks are independent, so they are decoded in parallel.

mod blocks;

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};

use bzip2::bufread::{BzDecoder, MultiBzDecoder};
use rayon::prelude::*;

use self::blocks::{CompressedBlock, find_blocks, has_stream_signature};
use super::traits::{Container, ContainerContent, ContainerKind};
use crate::error::Result;
use crate::input_file::InputFile;

/// Bounds memory: a block is usually 900 kB of content, and at most 46 MB.
const BLOCKS_PER_BATCH: usize = 16;

pub(super) struct Bzip2Container;

struct ParallelDecoder {
    handle: File,
    remaining_blocks: std::vec::IntoIter<CompressedBlock>,
    decoded_blocks: std::vec::IntoIter<Vec<u8>>,
    current_block: Cursor<Vec<u8>>,
}

impl Container for Bzip2Container {
    fn name(&self) -> &'static str {
        "bzip2"
    }

    fn kind(&self) -> ContainerKind {
        ContainerKind::Compression
    }

    fn suffixes(&self) -> &'static [&'static str] {
        &[".bz2"]
    }

    fn matches_signature(&self, head: &[u8]) -> bool {
        has_stream_signature(head)
    }

    fn open_content(&self, file: &InputFile) -> Result<ContainerContent> {
        let handle = file.open_handle()?;
        let decoder: Box<dyn Read> = match find_blocks(&handle, file.read_size()?) {
            Some(blocks) => Box::new(ParallelDecoder {
                handle,
                remaining_blocks: blocks.into_iter(),
                decoded_blocks: Vec::new().into_iter(),
                current_block: Cursor::default(),
            }),
            // The file is damaged, or compressed data happens to contain a marker.
            None => Box::new(MultiBzDecoder::new(BufReader::new(handle))),
        };
        Ok(ContainerContent::Stream(decoder))
    }
}

impl ParallelDecoder {
    fn decode_next_block(&mut self) -> io::Result<Option<Vec<u8>>> {
        if self.decoded_blocks.len() == 0 {
            let batch: Vec<_> = self
                .remaining_blocks
                .by_ref()
                .take(BLOCKS_PER_BATCH)
                .collect();
            let decode_block = |block: &CompressedBlock| {
                let mut content = Vec::new();
                BzDecoder::new(&*block.read_as_stream(&self.handle)?).read_to_end(&mut content)?;
                Ok(content)
            };
            let contents = batch.par_iter().with_max_len(1).map(decode_block);
            self.decoded_blocks = contents.collect::<io::Result<Vec<_>>>()?.into_iter();
        }
        Ok(self.decoded_blocks.next())
    }
}

impl Read for ParallelDecoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current_block.position() == self.current_block.get_ref().len() as u64 {
            match self.decode_next_block()? {
                Some(content) => self.current_block = Cursor::new(content),
                None => return Ok(0),
            }
        }
        self.current_block.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::input_file::write_test_file;

    fn compress_bytes(content: &[u8]) -> Vec<u8> {
        let mut compressed = Vec::new();
        bzip2::bufread::BzEncoder::new(content, bzip2::Compression::fast())
            .read_to_end(&mut compressed)
            .unwrap();
        compressed
    }

    /// Returns the number of blocks that were found, and the content.
    fn decode_bytes(compressed: &[u8]) -> (Option<usize>, io::Result<Vec<u8>>) {
        let temp_dir = TempDir::new().unwrap();
        let file = write_test_file(temp_dir.path(), "a.bz2", compressed);
        let blocks = find_blocks(&file.open_handle().unwrap(), compressed.len() as u64);
        let Ok(ContainerContent::Stream(mut decoder)) = Bzip2Container.open_content(&file) else {
            unreachable!()
        };
        let mut content = Vec::new();
        let result = decoder.read_to_end(&mut content).map(|_| content);
        (blocks.map(|blocks| blocks.len()), result)
    }

    #[test]
    fn parallel_decoder_reads_every_block_of_concatenated_streams() {
        let mut expected = Vec::new();
        let mut compressed = compress_bytes(b"");
        // Each long stream has two blocks, and their lengths give markers at varied bit offsets.
        for line_count in (0..12).flat_map(|index| [index + 1, 9_000 + index]) {
            let lines = (0..line_count).map(|line: u64| format!("{}\n", line.pow(3) + line_count));
            let content = lines.collect::<String>().into_bytes();
            compressed.extend(compress_bytes(&content));
            expected.extend(content);
        }
        let (block_count, actual) = decode_bytes(&compressed);
        assert_eq!(block_count, Some(36));
        assert!(actual.unwrap() == expected);
    }

    #[test]
    fn damaged_file_has_the_result_of_the_sequential_decoder() {
        let compressed = [compress_bytes(b"a,b\n1,2\n"), compress_bytes(b"3,4\n")].concat();
        for offset in 1..compressed.len() {
            let mut flipped = compressed.clone();
            flipped[offset] ^= 0x10;
            for damaged in [&compressed[..offset], &flipped] {
                let mut content = Vec::new();
                let result = MultiBzDecoder::new(damaged).read_to_end(&mut content);
                let expected = result.ok().map(|_| content);
                assert_eq!(decode_bytes(damaged).1.ok(), expected, "offset {offset}");
            }
        }
    }
}
