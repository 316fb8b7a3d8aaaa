//! The gzip and Zstandard containers.

use super::traits::{Container, ContainerContent, ContainerKind};
use crate::error::Result;
use crate::input_file::InputFile;

/// The file name suffix of gzip.
pub const GZIP_SUFFIX: &str = ".gz";
/// The file name suffix of Zstandard.
pub const ZSTD_SUFFIX: &str = ".zst";

pub(super) struct GzipContainer;

impl Container for GzipContainer {
    fn name(&self) -> &'static str {
        "gzip"
    }

    fn kind(&self) -> ContainerKind {
        ContainerKind::Compression
    }

    fn suffixes(&self) -> &'static [&'static str] {
        &[GZIP_SUFFIX]
    }

    fn matches_signature(&self, head: &[u8]) -> bool {
        head.starts_with(&[0x1F, 0x8B])
    }

    fn open_content(&self, file: &InputFile) -> Result<ContainerContent> {
        let decoder = flate2::read::MultiGzDecoder::new(file.open_handle()?);
        Ok(ContainerContent::Stream(Box::new(decoder)))
    }
}

pub(super) struct ZstdContainer;

impl Container for ZstdContainer {
    fn name(&self) -> &'static str {
        "zstd"
    }

    fn kind(&self) -> ContainerKind {
        ContainerKind::Compression
    }

    fn suffixes(&self) -> &'static [&'static str] {
        &[ZSTD_SUFFIX]
    }

    /// Matches a data frame or a skippable frame.
    fn matches_signature(&self, head: &[u8]) -> bool {
        matches!(
            head,
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..]
        )
    }

    fn open_content(&self, file: &InputFile) -> Result<ContainerContent> {
        let decoder =
            zstd::Decoder::new(file.open_handle()?).map_err(|source| file.io_error(&source))?;
        Ok(ContainerContent::Stream(Box::new(decoder)))
    }
}
