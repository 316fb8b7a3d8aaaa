//! gzip and zstd on all threads. Both formats allow concatenated streams, so segments are compressed independently.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tablefile_reader::{GZIP_SUFFIX, ZSTD_SUFFIX};

use crate::error::{Error, Result};
use crate::store::ObjectBody;

/// The size is fixed, so that equal rows give equal bytes whatever the thread count.
const SEGMENT_BYTES: usize = 4 << 20;

/// A compression codec.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    /// Snappy, for Parquet only.
    Snappy,
    /// gzip.
    Gzip,
    /// Zstandard.
    Zstd,
    /// No compression.
    None,
}

impl Compression {
    pub(super) fn from_filename(lowercase_filename: &str) -> Self {
        [Self::Gzip, Self::Zstd]
            .into_iter()
            .find(|codec| lowercase_filename.ends_with(codec.file_suffix()))
            .unwrap_or(Self::None)
    }

    /// The compression of a text file that starts with `head`.
    pub(in crate::sink) fn from_signature(head: &[u8]) -> Self {
        match head {
            [0x1F, 0x8B, ..] => Self::Gzip,
            [0x28, 0xB5, 0x2F, 0xFD, ..] => Self::Zstd,
            _ => Self::None,
        }
    }

    /// The suffix of a text file with this compression.
    pub(super) fn file_suffix(self) -> &'static str {
        match self {
            Self::Gzip => GZIP_SUFFIX,
            Self::Zstd => ZSTD_SUFFIX,
            Self::Snappy | Self::None => "",
        }
    }

    /// The codec's name in the `COMPRESSION` option of DuckDB's `COPY`.
    pub(in crate::sink) fn to_duckdb_codec(self) -> &'static str {
        match self {
            Self::Snappy => "snappy",
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::None => "uncompressed",
        }
    }
}

/// Compresses `bytes` as one stream.
pub fn compress_bytes(bytes: Vec<u8>, compression: Compression) -> Result<Vec<u8>> {
    if compression == Compression::None {
        return Ok(bytes);
    }
    compress_segment(&bytes, compression).map_err(Error::infrastructure_error)
}

/// Compresses `body`. A file is replaced with a compressed one in the same directory.
pub fn compress_body(body: ObjectBody, compression: Compression) -> Result<ObjectBody> {
    if compression == Compression::None {
        return Ok(body);
    }
    match body {
        ObjectBody::Bytes(bytes) => {
            let compressed =
                compress_segment(&bytes, compression).map_err(Error::infrastructure_error)?;
            Ok(ObjectBody::Bytes(compressed.into()))
        }
        ObjectBody::File(path) => {
            let compressed_path = path.with_extension("compressed");
            compress_file(&path, &compressed_path, compression)
                .and_then(|()| std::fs::remove_file(&path))
                .map_err(|source| Error::from_io("write", &compressed_path, source))?;
            Ok(ObjectBody::File(compressed_path))
        }
    }
}

fn compress_file(
    input_path: &Path,
    output_path: &Path,
    compression: Compression,
) -> io::Result<()> {
    let input = File::open(input_path)?;
    let mut output = File::create(output_path)?;
    let batch_bytes = (SEGMENT_BYTES * rayon::current_num_threads()) as u64;
    let mut buffer = Vec::new();
    while (&input).take(batch_bytes).read_to_end(&mut buffer)? > 0 {
        let segments: io::Result<Vec<_>> = buffer
            .par_chunks(SEGMENT_BYTES)
            .map(|segment| compress_segment(segment, compression))
            .collect();
        for segment in segments? {
            output.write_all(&segment)?;
        }
        buffer.clear();
    }
    Ok(())
}

fn compress_segment(bytes: &[u8], compression: Compression) -> io::Result<Vec<u8>> {
    match compression {
        Compression::Gzip => {
            let mut encoder =
                flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
            encoder.write_all(bytes)?;
            encoder.finish()
        }
        Compression::Zstd => zstd::bulk::compress(bytes, zstd::DEFAULT_COMPRESSION_LEVEL),
        Compression::Snappy | Compression::None => Err(io::Error::other(format!(
            "{compression:?} is not a codec for text files"
        ))),
    }
}
