//! SHA-256 digests, for detecting changed content and deriving stable names.

use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};

const SHORT_DIGEST_LENGTH: usize = 8;
const READ_BUFFER_BYTES: usize = 1 << 16;

/// An incremental SHA-256 computation.
pub struct Sha256(ring::digest::Context);

impl Default for Sha256 {
    fn default() -> Self {
        Self(ring::digest::Context::new(&ring::digest::SHA256))
    }
}

impl Sha256 {
    /// Appends bytes to the hashed input.
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// The digest as 64 hexadecimal digits.
    pub fn into_hex(self) -> String {
        self.0
            .finish()
            .as_ref()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect()
    }
}

/// The hexadecimal digest of `bytes`.
pub fn compute_digest(bytes: &[u8]) -> String {
    let mut hasher = Sha256::default();
    hasher.add(bytes);
    hasher.into_hex()
}

/// The first eight hexadecimal digits of a string's digest.
pub fn compute_short_digest(string: &str) -> String {
    compute_digest(string.as_bytes())[..SHORT_DIGEST_LENGTH].to_owned()
}

/// The hexadecimal digest of a file's content.
pub fn compute_file_digest(path: &Path) -> Result<String> {
    let to_error = |source| Error::from_io("read", path, source);
    let mut file = std::fs::File::open(path).map_err(to_error)?;
    let mut hasher = Sha256::default();
    let mut buffer = vec![0; READ_BUFFER_BYTES];
    loop {
        let byte_count = file.read(&mut buffer).map_err(to_error)?;
        if byte_count == 0 {
            return Ok(hasher.into_hex());
        }
        hasher.add(&buffer[..byte_count]);
    }
}
